"""The owner is whoever has the token. Everyone else is a visitor."""

import os
import socket
import stat
import sys
import time
import webbrowser
from contextlib import closing
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

import retaug
from retaug import RetaugError, cli
from retaug.bench import measuring as real
from retaug.cli import serve
from retaug.common import hub
from retaug.common.files import workspace
from retaug.data.sets import downloads
from retaug.pretrained.models import pretrained_card
from retaug.ui import access, external_models, owner_link
from tests.ui.conftest import PATIENCE, TOKEN, Visit

FOLDERS = "Or a file or folder on this machine"


def test_the_token_stays_with_this_port_and_leaves_the_address_and_the_history(visit, bare):
    tab = visit(bare)  # Start, as the link in the terminal opens it
    tab.open(f"{bare}/your_data").sees(FOLDERS)
    context = tab.page.context
    history = context.new_cdp_session(tab.page).send("Page.getNavigationHistory")
    assert TOKEN not in str([entry["url"] for entry in history["entries"]])
    ours = [cookie["value"] for cookie in context.cookies() if "retaug" in cookie["name"]]
    assert ours == ["1"]  # this is all that other ports get
    name = tab.page.evaluate("localStorage['retaug-name']")
    context.clear_cookies()  # as when the browser is closed
    assert tab.reload().sees(FOLDERS).page.evaluate("localStorage['retaug-name']") != name
    tab.page.evaluate("localStorage.clear()")
    assert FOLDERS not in tab.reload().sees("Your entries: ").page.content()


def test_two_tabs_that_open_at_once_both_keep_their_work(browser, bare):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        tabs = [Visit(context.new_page()) for _ in range(2)]
        for tab in tabs:
            tab.page.goto(f"{bare}/your_data", wait_until="commit")
        for number, tab in enumerate(tabs):
            table = "text,label\n" + "".join(f"word {n},{'ab'[n % 2]}\n" for n in range(40))
            tab.sees("Your entries: ").upload(f"table{number}.csv", table.encode())
        for number, tab in enumerate(tabs):
            tab.reload().sees(f"table{number}.csv")


def test_only_this_workspaces_token_makes_an_owner(app, monkeypatch):
    owner = app("your_data").sees(FOLDERS)
    assert not owner.query and stat.S_IMODE((workspace() / "token").stat().st_mode) == 0o600
    visitor = app("your_data?token=gu%C3%A9ss", owner=False).sees("not this server's")
    assert FOLDERS not in visitor.text
    assert access.token() not in str(visitor.click("Your studies").sees("Only the owner").soup)

    monkeypatch.setenv("RETAUG_LOCAL_ACCESS", "0")
    assert FOLDERS not in owner.run().text
    monkeypatch.setenv("RETAUG_LOCAL_ACCESS", "1")
    visitor.click("Check your entries").sees(FOLDERS)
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
    assert photos > 0 and captions > hidden + 10 and not downloads.accepted()
    assert shown(app(address, owner=False).sees("Show the photos")) == (0, hidden)
    del first.storage["name"]  # as after a restart
    assert "Show the photos" not in first.reload().text


def test_the_link_is_printed_and_opened_without_a_command_line_that_shows_it(
    monkeypatch, capsys, tmp_path
):
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    monkeypatch.setattr(webbrowser, "open", (opened := []).append)
    owner_link.announce.__wrapped__()
    link = f"http://localhost:8501/?token={access.token()}"
    assert link in capsys.readouterr().out
    owner_link.open_in_browser()
    page = Path(url2pathname(urlsplit(opened[0]).path))
    assert link in page.read_text() and stat.S_IMODE(page.stat().st_mode) == 0o600
    assert page.parent == tmp_path and not page.name.startswith(".")


def test_a_browser_that_blocks_holds_nothing_up_and_a_refused_host_is_explained(tmp_path):
    waiting = tmp_path / "browser"
    waiting.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/opened\nsleep 600\n')
    waiting.chmod(0o700)
    environment = {"BROWSER": str(waiting), "HOME": str(tmp_path), "RETAUG_HOME": str(tmp_path)}
    log = tmp_path / "log"
    with (
        log.open("w") as output,
        real.serving(
            flags=["--server.headless", "false"], env=os.environ | environment, stdout=output
        ) as server,
    ):
        deadline = time.monotonic() + 60
        while not (tmp_path / "opened").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert _handshake(server.url, "localhost") == 101
        assert _handshake(server.url, "class.example:80") == 403
    assert "--server.allowedHosts class.example\n" in log.read_text()


def _handshake(url, host):
    """The status with which the server answers a page that was opened under that host name."""
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    headers = upgrade | {"Sec-WebSocket-Key": "A" * 22 + "==", "Host": host}
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request("GET", "/_stcore/stream", headers=headers)
        return connection.getresponse().status


def test_a_visitor_may_download_the_default_models_and_no_others(app, monkeypatch):
    monkeypatch.setattr(hub, "is_here", lambda name: False)
    monkeypatch.setattr(hub, "size", lambda name: 10**6)
    card = pretrained_card(hub.PREFIX + hub.CLASSIFIER)
    other = replace(card, name="hf:someone/other")
    monkeypatch.setattr(external_models, "cards", lambda: {card.name: card, other.name: other})
    app(f"reviews?model={card.name}", owner=False).sees("Download it")
    assert (
        "Download it" not in app(f"reviews?model={other.name}", False).sees("only its owner").text
    )
    app(f"reviews?model={other.name}").sees("Download it")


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


def test_no_host_name_is_allowed_but_the_machines_own(started):
    hosts = "STREAMLIT_SERVER_ALLOWED_HOSTS"
    assert hosts not in started(RETAUG_LOCAL_ACCESS="0")
    allowed = started("--server.address", "0.0.0.0")[hosts].split()
    assert {"localhost", "127.0.0.1", socket.gethostname()} <= set(allowed) and "*" not in allowed


def test_only_what_exists_can_be_shared(started):
    retaug.save_memory("shop", ["a tabby"])
    assert started("--share", "shop")["RETAUG_SHARE"] == "shop"
    with pytest.raises(RetaugError, match="no model, dataset or saved memory 'shp'"):
        serve.serve(share=["shp"])
