"""A stand-in for a dataset's publisher, on loopback."""

import hashlib
import io
import threading
import zipfile
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

from retaug.data.sets.downloads import Download

STALLS = b"this file never arrives"


def noise(seed):
    """A PNG of about 100 KB."""
    pixels = np.random.default_rng(seed).integers(256, size=(180, 180, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


class Publisher(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.sent, self.closing = {}, 0, threading.Event()
        self.breaks = True

    def offer(self, name, content):
        self.files[f"/{name}"] = content
        url = f"http://127.0.0.1:{self.server_port}/{name}"
        return Download(url, f"md5:{hashlib.md5(content).hexdigest()}")


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if self.server.files.get(self.path) == STALLS or "stalls" in self.path:
            self.server.closing.wait(20)
            return b""
        if self.path not in self.server.files:
            self.send_error(404)
            return b""
        content = whole = self.server.files[self.path]
        self.send_response(206 if "Range" in self.headers else 200)
        if "Range" in self.headers:
            first, last = self.headers["Range"].removeprefix("bytes=").split("-")
            start, end = int(first), int(last or len(whole) - 1)
            content = whole[start : end + 1]
            self.send_header("Content-Range", f"bytes {start}-{end}/{len(whole)}")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return (
            content[: len(content) // 2]
            if "breaks" in self.path and self.server.breaks
            else content
        )

    def do_GET(self):
        content = self.do_HEAD()
        self.server.sent += len(content)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def publishing():
    with Publisher() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
