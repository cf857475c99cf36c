"""The owner is whoever has the token. Everyone else is a visitor."""

import os
import socket
import stat
import sys
import time
import webbrowser
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

import retaug
from retaug import RetaugError, cli
from retaug.cli import serve
from retaug.data.sets import terms
from retaug.folders import workspace
from retaug.ui import access, owner_link
from tests.ui.conftest import TOKEN

FOLDERS = "Or a file or folder on this machine"


def test_the_browser_remembers_the_token_and_the_address_does_not(visit, bare):
    tab = visit(f"{bare}/your_data").sees(FOLDERS)
    assert TOKEN not in tab.page.url
    lasting = [one for one in tab.page.context.cookies() if one["expires"] > time.time() + 1e7]
    tab.page.context.clear_cookies()
    assert FOLDERS not in tab.reload().sees("Your table or zip").page.content()
    tab.page.context.add_cookies(lasting)  # what is left after the browser was restarted
    tab.reload().sees(FOLDERS)


def test_only_this_workspaces_token_makes_an_owner(app, monkeypatch):
    owner = app("your_data").sees(FOLDERS)
    assert not owner.query and stat.S_IMODE((workspace() / "token").stat().st_mode) == 0o600
    visitor = app("your_data?token=gu%C3%A9ss", owner=False).sees("not this server's")
    assert FOLDERS not in visitor.text
    assert access.token() not in str(visitor.click("Studies").sees("Only the owner").soup)

    monkeypatch.setenv("RETAUG_LOCAL_ACCESS", "0")
    assert FOLDERS not in owner.run().text
    monkeypatch.setenv("RETAUG_LOCAL_ACCESS", "1")
    visitor.click("Bring data").sees(FOLDERS)
    monkeypatch.delenv("RETAUG_LOCAL_ACCESS")
    (workspace() / "token").unlink()
    assert FOLDERS not in owner.reload().text


def test_a_visitor_sees_no_saved_memory_unless_it_is_shared(app, monkeypatch):
    retaug.save_memory("shop", ["a tabby named Zorblax", "a crimson demitasse"])
    assert "Saved: shop" in app("photos").widget("Memory").options
    tab = app("neighbors?memory=saved-shop", owner=False).sees("memory is not here")
    assert "Zorblax" not in tab.text and "Saved: shop" not in tab.widget("Memory").options
    monkeypatch.setenv("RETAUG_SHARE", "other, shop")
    assert "Delete this saved memory" not in tab.reload().sees("Zorblax").text


def test_each_visitor_accepts_the_terms_for_their_own_browser(app, datasets):
    def shown(tab):
        ids = tab.texts(".card > .id")
        captions = [next(iter(model.example(one).captions)).rstrip(" .") for one in ids]
        return len(tab.soup.select(".card img")), sum(one in tab.text for one in captions)

    model, address = retaug.load("everyday/best"), "neighbors?memory=flickr8k"
    first = app(address, owner=False)
    assert shown(first)[0] == 0 and "Test split" not in first.text
    hidden = shown(first)[1]
    photos, captions = shown(first.click("Accept, and show the photos").sees("Test split").run())
    assert photos > 0 and captions > hidden + 10 and not terms.accepted()
    assert shown(app(address, owner=False).sees("Show the photos")) == (0, hidden)
    del first.cookies["retaug-state"]  # as after a restart
    assert "Show the photos" not in first.reload().text


def test_the_link_is_printed_and_opened_without_a_command_line_that_shows_it(monkeypatch, capsys):
    monkeypatch.setattr(webbrowser, "open", (opened := []).append)
    owner_link.announce.__wrapped__()
    link = f"http://localhost:8501/?token={access.token()}"
    assert link in capsys.readouterr().out
    owner_link.open_in_browser("http://localhost:8501")
    page = Path(url2pathname(urlsplit(opened[0]).path))
    assert link in page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o600


@pytest.fixture
def started(monkeypatch):
    """The environment that `retaug app` would start its server in."""

    def started(*flags, **environment):
        monkeypatch.setattr(os, "environ", os.environ | environment)
        monkeypatch.setattr(os, "execv", lambda *_: None)
        monkeypatch.setattr(sys, "argv", ["retaug", "app", *flags])
        with pytest.raises(SystemExit) as ending:
            cli.main()
        assert not ending.value.code
        return os.environ

    return started


def test_no_host_name_is_allowed_but_the_machines_own(started, bare):
    hosts = "STREAMLIT_SERVER_ALLOWED_HOSTS"
    assert hosts not in started(RETAUG_LOCAL_ACCESS="0")
    allowed = started("--server.address", "0.0.0.0")[hosts].split()
    assert {"localhost", "127.0.0.1", socket.gethostname()} <= set(allowed) and "*" not in allowed

    def status(host):
        upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
        headers = upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", "Host": host}
        with closing(HTTPConnection(urlsplit(bare).netloc)) as connection:
            connection.request("GET", "/_stcore/stream", headers=headers)
            return connection.getresponse().status

    assert (status("localhost"), status("class.example")) == (101, 403)


def test_only_what_exists_can_be_shared(started):
    retaug.save_memory("shop", ["a tabby"])
    assert started("--share", "shop")["RETAUG_SHARE"] == "shop"
    with pytest.raises(RetaugError, match="no model, dataset or saved memory 'shp'"):
        serve.serve(share=["shp"])
