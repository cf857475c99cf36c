"""Writes that really fail halfway, under the system's limit on file size.

Passing the limit is an error, as on a full disk; or, with its signal on, it kills the process.
"""

import os
import signal
import subprocess
import sys

import pytest

import retaug
from retaug.common import files, hub
from retaug.common.files import APP_ROOT, workspace
from retaug.data.sets.downloads import fetch
from retaug.retrieval.encoders import TextEncoder
from tests.made_up import topic_rows, write_table
from tests.publisher import publishing

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file size")
either = pytest.mark.parametrize("fate", ["killed", "full disk"])


def cut_short(fate, before, write, limit=2000, drafts=True):
    handling = "SIG_DFL" if fate == "killed" else "SIG_IGN"
    script = (
        f"import resource, signal\n{before}\nsignal.signal(signal.SIGXFSZ, signal.{handling})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))\n{write}"
    )
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=APP_ROOT, capture_output=True, text=True)
    if fate == "killed":
        assert done.returncode == -signal.SIGXFSZ, done.stderr
    else:
        assert "RetaugError: Cannot write" in done.stderr
    assert bool(list(workspace().parent.rglob(".retaug-draft-*"))) == (fate == "killed" and drafts)


@either
def test_half_a_download_is_completed(fate, tmp_path):
    with publishing() as publisher:
        download = publisher.offer("data.zip", content := os.urandom(100_000))
        before = "from retaug.data.sets.downloads import *"
        cut_short(fate, before, f"fetch({download!r}, Path({str(tmp_path)!r}))")
        assert fetch(download, tmp_path).read_bytes() == content


def test_half_a_cache_write_is_not_read(monkeypatch):
    features = """
import numpy as np
from retaug.data.dataset import Dataset, Example
from retaug.retrieval.encoders import TextEncoder
from retaug.tasks.splits import features_of
examples = [Example("", "x" * n, ("",)) for n in range(1, 50)]
TextEncoder.encode = lambda _, texts: np.array([[len(t)] * 99 for t in texts], np.float16)
dataset = Dataset("", examples, [], [], task="label", has_labels=True)
keys = lambda: features_of(dataset, examples, "lengths").keys()
"""
    cut_short("killed", features, "keys()")
    monkeypatch.setattr(TextEncoder, "encode", TextEncoder.encode)  # to be restored
    exec(features, names := {})
    assert names["keys"]()[:, -1].tolist() == list(range(1, 50))


def test_half_saved_edits_leave_the_earlier_ones():
    model = retaug.load("imdb/sar-avg")
    ids = model.memory.ids
    model.remove_example(ids[0]).save_edits("mine")
    before = (
        "import retaug\nedited = retaug.load('imdb/sar-avg')\n"
        f"for name in {ids[:3]}: edited = edited.remove_example(name)"
    )
    cut_short("full disk", before, "edited.save_edits('mine')", limit=200)
    assert [edit.id for edit in model.load_edits("mine").edits] == [ids[0]]


def test_training_goes_on_from_its_last_whole_snapshot(tmp_path, capsys):
    table = write_table(tmp_path / "topics.csv", topic_rows(30))
    unbroken = retaug.train(table, epochs=2)
    train = "retaug.train('topics', epochs=2, name='broken')"
    first_epoch = f"""
import contextlib, retaug
from retaug.training.loop import Snapshot
save = Snapshot.save
def once(*state):
    save(*state)
    raise KeyboardInterrupt
Snapshot.save = once
with contextlib.suppress(KeyboardInterrupt): {train}
Snapshot.save = save
"""
    cut_short("killed", first_epoch, train)
    resumed = retaug.train("topics", epochs=2, name="broken")
    assert "Resuming after 1 finished epochs" in capsys.readouterr().err
    assert resumed.card.weights_digest == unbroken.card.weights_digest


def test_an_abandoned_draft_is_swept_away_but_not_a_live_one(tmp_path):
    for name in ("old", "live"):
        (tmp_path / f".retaug-draft-{name}").mkdir()
    os.utime(tmp_path / ".retaug-draft-old", (0, 0))
    files.write_json(tmp_path / "new.json", {})
    assert {path.name for path in tmp_path.iterdir()} == {".retaug-draft-live", "new.json"}


def test_half_an_encoder_is_completed(tmp_path):
    def construct(name, local_files_only=False):
        if local_files_only:  # what sentence-transformers raises if its last file is missing
            raise TypeError
        return "whole"

    assert hub.from_hub(str(tmp_path), construct) == "whole"
