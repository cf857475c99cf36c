"""Two processes on loopback, started by the real launchers."""

import json
import os
import socket
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

import retaug
from retaug.common.files import APP_ROOT
from tests.made_up import topic_rows, write_table
from tests.training.gradients import gradients

TORCHRUN = "torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port"
ACCELERATE = (
    "accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 "
    "--main_process_port"
)


def launch(launcher, *arguments, code=0):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    loopback = {"GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1], "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-m", *launcher.split(), str(port), "-m", *arguments],
        env=os.environ | loopback,
        cwd=APP_ROOT,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == code, done.stderr
    return done


def test_two_processes_get_the_gradients_that_one_does(tmp_path):
    launch(TORCHRUN, "tests.training.gradients", tmp_path)
    alone = gradients()
    assert len(alone) > 80
    for rank in (0, 1):
        torch.testing.assert_close(load_file(tmp_path / f"{rank}-of-2"), alone)


def test_the_train_command_runs_unchanged_and_speaks_once(tmp_path):
    table = write_table(tmp_path / "topics.csv", topic_rows(45))
    done = launch(ACCELERATE, "retaug", "train", table, "--variant", "sar-avg", "--json")
    (line,) = done.stdout.splitlines()
    assert done.stderr.count("in 2 processes") == 1
    assert done.stderr.count("Epoch 4 of 4") == 6  # five folds, and then all the rows
    # This trains the folds again, in one process, which draws other dropout masks.
    assert json.loads(line)["metrics"] == pytest.approx(retaug.evaluate("topics/sar-avg"), abs=1e-3)
    assert json.loads(line)["metrics"]["accuracy"] > 0.9


def test_the_main_process_problem_is_told_once_and_stops_all(tmp_path):
    table = write_table(tmp_path / "topics.csv", topic_rows(45))
    (vectors := tmp_path / "broken.vec").write_text("not vectors")
    errors = launch(TORCHRUN, "retaug", "train", table, "--vectors", vectors, code=1).stderr
    assert errors.count("retaug: ") == 1 and "fastText" in errors and "processes.py" not in errors
