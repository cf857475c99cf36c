"""Against a hub on loopback that has no file listing, with an empty cache."""

import hashlib
import json
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
import transformers
from huggingface_hub import constants
from PIL import Image

from retaug import RetaugError
from retaug.common import hub
from retaug.pretrained.models import pretrained_reader
from retaug.retrieval.encoders import PhotoEncoder
from tests.pretrained import tiny

NAME = "someone/tiny"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = self.server.folder / self.path.rpartition("/")[2]
        status, code = self.server.reply or (
            (200, "") if path.is_file() else (404, "EntryNotFound")
        )
        content = path.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.server.sent.append(self.path)
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.folder, server.reply, server.sent = tmp_path / "offered", None, []
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", address)
        monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # it keeps the address
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, "GatedRepo"), "it is gated"),
        ((404, "RepoNotFound"), "no such model"),
        ((403, ""), "refuses access"),
        ((429, ""), "too many requests"),
        ((503, ""), r"fault of its own \(status 503\)"),
    ],
)
def test_each_reply_has_its_own_cause(server, reply, cause):
    server.reply = reply
    for ask in (pretrained_reader, hub.size, hub.fetch):
        with pytest.raises(RetaugError, match=cause):
            ask(NAME)


def test_a_sharded_model_is_sized_fetched_and_then_read_from_disk(server, tmp_path):
    tiny.saved(server.folder, shard="40KB")
    sizes = [path.stat().st_size for path in sorted(server.folder.glob("*.safetensors"))]
    reader = pretrained_reader(NAME)
    assert len(sizes) > 2 and hub.size(NAME) == sum(sizes)
    assert not any(path.endswith(".safetensors") for path in server.sent)
    assert not hub.is_here(NAME)

    hub.fetch(NAME, (reported := []).append)
    server.reply = (503, "")
    assert hub.is_here(NAME) and reported == sorted(reported)
    assert {0, sizes[0], sum(sizes)} <= set(reported)
    assert pretrained_reader(NAME).pretrained.model.config.hidden_size == 32
    assert reader.tokenizer.encode("ab") == tiny.tokenizer().encode("ab")

    last = max((tmp_path / "cache").glob("*/snapshots/*/*.safetensors"))
    last.unlink()
    assert not hub.is_here(NAME)


def test_what_was_fetched_answers_offline_with_its_own_stop_tokens(server):
    tiny.saved(server.folder)
    (server.folder / "generation_config.json").write_text('{"eos_token_id": [3, 7]}')
    hub.fetch(NAME)
    server.reply = (503, "")
    hub.fetch(NAME)
    reader = pretrained_reader(NAME)
    assert reader.pretrained.model.generation_config.eos_token_id == [3, 7]
    assert reader.tokenizer.encode("ab") == tiny.tokenizer().encode("ab")


def test_an_untrusted_certificate_is_named(server, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    both = str(tmp_path / "key-and-certificate.pem")
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost"
    subprocess.run([*request.split(), "-keyout", both, "-out", both], check=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(both)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    secure = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace("http:", "https:")
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", secure)
    with pytest.raises(RetaugError, match=r"certificate .* is not trusted"):
        hub.fetch(NAME)


LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"]}


@pytest.mark.parametrize(
    ("config", "reason"),
    [
        ({"model_type": "bert", "architectures": ["BertForMaskedLM"]}, "not a causal language"),
        ({"model_type": "mine", "auto_map": {"AutoModel": "mine.Model"}}, "code of its own"),
        ({"model_type": "mamba", "architectures": ["MambaForCausalLM"]}, "no attention"),
        (LLAMA | {"quantization_config": {"quant_method": "gptq"}}, "is quantized"),
        (LLAMA, "tokenizer"),
    ],
)
def test_an_unusable_model_is_refused_before_its_weights_are_downloaded(server, config, reason):
    server.folder.mkdir()
    (server.folder / "config.json").write_text(json.dumps(config))
    (server.folder / "model.safetensors").write_bytes(b"never asked for")
    with pytest.raises(RetaugError, match=reason):
        pretrained_reader(NAME)
    assert not any(path.endswith(".safetensors") for path in server.sent)


def test_pickled_weights_are_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA))
    (tmp_path / "pytorch_model.bin").write_bytes(b"never opened")
    with pytest.raises(RetaugError, match="no safetensors weights"):
        pretrained_reader(str(tmp_path))


def test_an_encoder_that_is_stored_at_16_bits_runs_at_32(tmp_path):
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
    transformers.ResNetModel(config).to(torch.bfloat16).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text("{}")
    assert PhotoEncoder(str(tmp_path)).encode([Image.new("RGB", (9, 9))]).shape == (1, 56**2, 4)
