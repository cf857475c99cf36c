"""Who counts as local."""

import select
import socket
import threading
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from retaug.ui import access

OFFER = "Or a file or folder on this machine"


@contextmanager
def proxy(url):
    """Passes everything on, and adds the header that real proxies add."""

    class Relay(BaseRequestHandler):
        def handle(self):
            near, header = self.request, b"\r\nX-Forwarded-Proto: http\r\n"
            with (
                socket.create_connection(("127.0.0.1", urlsplit(url).port)) as far,
                suppress(OSError),
            ):
                far.sendall(near.recv(65536).replace(b"\r\n", header, 1))
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def test_a_visitor_behind_a_proxy_is_not_local(visit, bare):
    visit(f"{bare}/your_data").sees(OFFER)
    with proxy(bare) as url:
        tab = visit(f"{url}/your_data").sees("Your table or zip")
        assert OFFER not in tab.page.content()
        tab.click("Studies").sees("does not let visitors")


def test_another_host_name_is_refused_unless_the_server_is_for_a_class(bare, stocked):
    def status(url, host):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", "Host": host}
        with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
            connection.request("GET", "/_stcore/stream", headers=headers)
            return connection.getresponse().status

    assert status(bare, "localhost") == status(stocked, "class.example") == 101
    assert status(bare, "class.example") == 403


@pytest.mark.parametrize(
    ("headers", "ip", "local"),
    [
        ({}, None, True),
        ({}, "192.0.2.1", False),
        ({"Host": "localhost.example"}, None, False),
        ({"Origin": "https://class.example"}, None, False),
        ({"Origin": ""}, None, False),
        ({"X-Real-Ip": "192.0.2.1"}, None, False),
    ],
)
def test_any_doubt_refuses(monkeypatch, headers, ip, local):
    headers = {"Host": "localhost:8501", "Origin": "http://localhost:8501"} | headers
    context = SimpleNamespace(headers=headers, ip_address=ip)
    monkeypatch.delenv("RETAUG_LOCAL_ACCESS", raising=False)
    monkeypatch.setattr(
        access, "st", SimpleNamespace(context=context, get_option=lambda _: "localhost")
    )
    assert access.is_allowed() == local
