"""The app in Chromium: beside the smallest apps, on a large map, and over a long visit."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

from retaug.bench import inputs
from retaug.bench.measuring import (
    Measurement,
    chromium,
    empty_workspace,
    in_turns,
    ratio,
    serving,
    timed,
)
from retaug.common.errors import RetaugError
from retaug.common.files import APP_ROOT
from retaug.store.cards import readable_cards
from retaug.store.checkpoints import load_shared
from retaug.tasks import TASKS
from retaug.training.recording import draw_map

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

_POINTS = 250_000
_UPLOADS = 500
_BETWEEN_READINGS = 100  # uploads
_PATIENCE = 180_000  # ms
_IDLE = "[data-test-script-state=notRunning]"
_PAGES = dict(zip(TASKS, ("photos", "reviews", "code", "digits", "questions"), strict=True))
_ONE_LINE = '__import__("streamlit").write("One line")'
_ONE_BUTTON = """
import random
import plotly.graph_objects as go
import streamlit as st
st.button("Draw", "draw")
st.plotly_chart(go.Figure(go.Bar(y=[random.random() for _ in range(6)])), key="bars")
"""


def start() -> Iterator[Measurement]:
    def until_drawn(script: Path | None, selector: str) -> float:
        with _tab(browser) as tab:
            started = time.perf_counter()
            with serving(script) as server:
                tab.goto(server.url, wait_until="commit")
                tab.wait_for_selector(selector, state="attached")
                return time.perf_counter() - started

    with empty_workspace() as folder, chromium() as browser:
        bars = partial(until_drawn, None, ".bar.measured i.input")
        least = partial(until_drawn, _script(folder, _ONE_LINE), "text=One line")
        times = in_turns(bars, least, 5)
    yield ratio("server start to Start's measured bars / a one-line app", *times)


def click() -> Iterator[Measurement]:
    redraw = Path(__file__).with_name("redraw.js").read_text("utf-8")
    words = cycle((5, 1))  # two nouns, whose regions differ

    def redrawn(tab: "Page", button: str, marks: str) -> float:
        seconds = float(tab.locator(button).first.evaluate(redraw, marks))
        _settle(tab)
        return seconds

    def word() -> float:
        return redrawn(photos, f"button[data-word='{next(words)}']", ".regions path")

    with (
        empty_workspace() as folder,
        chromium() as browser,
        serving() as app,
        serving(_script(folder, _ONE_BUTTON)) as least,
    ):
        photos = _open(_tab(browser), f"{app.url}/photos")
        other = _open(_tab(browser), least.url)
        simple = partial(redrawn, other, ".st-key-draw button", ".st-key-bars .barlayer path")
        times = in_turns(word, simple, 15)
        yield ratio("click a word to its lit photo / one button and figure", *times)


def large_map() -> Iterator[Measurement]:
    def after_click(number: int) -> float:
        before = tab.locator(".st-key-gallery-near").inner_text()
        started = time.perf_counter()
        tab.locator(".st-key-gallery-near button").nth(number).click()
        changed = "text => document.querySelector('.st-key-gallery-near')?.innerText != text"
        tab.wait_for_function(changed, arg=before)
        tab.wait_for_selector(_IDLE)
        return time.perf_counter() - started

    with empty_workspace(), chromium() as browser, ExitStack() as running:
        collection = inputs.collection(_POINTS)
        app = running.enter_context(serving(flags=("--share", collection.name)))
        mapping = timed(lambda: draw_map(collection, load_shared(collection)[1]))
        yield Measurement(f"make the map of {_POINTS:,} synthetic keys", {"seconds": mapping})
        tab = _tab(browser)
        address = f"{app.url}/neighbors?dataset={collection.name}"
        first = timed(lambda: _open(tab, address))
        again = timed(lambda: _open(tab, address))
        steps = sorted(map(after_click, range(5)))
        values = {"first visit": first, "next visit": again, "open a neighbor": steps[2]}
        yield Measurement("Neighbors with that map, in seconds", values)


def server_memory() -> Iterator[Measurement]:
    def megabytes() -> float:
        return float(app.process.memory_info().rss / 1e6)

    with empty_workspace(), chromium() as browser, serving() as app:
        tab = _tab(browser)
        cards = readable_cards()
        pages = [path.stem for path in (APP_ROOT / "pages").glob("*.py") if path.stem != "start"]
        for address in (
            "",
            *pages,
            *(f"{page}?dataset=imdb" for page in ("neighbors", "results", "compare")),
            *(f"{_PAGES[card.data.task.name]}?model={name}" for name, card in cards.items()),
            "photos",
        ):
            _open(tab, f"{app.url}/{address}")
        name = f"the server after every page and {len(cards)} models"
        yield Measurement(name, {"megabytes": megabytes()})
        after = {}
        for number, jpeg in zip(range(1, _UPLOADS + 1), inputs.photo_crops(), strict=False):
            _upload(tab, f"{number}.jpg", jpeg)
            if number % _BETWEEN_READINGS == 0:
                after[f"after {number}"] = megabytes()
        yield Measurement("the server over uploads of photos, in megabytes", after)


def _script(folder: Path, source: str) -> Path:
    """Writes a small app with retaug's own settings, so that only the scripts differ."""
    shutil.copytree(APP_ROOT / ".streamlit", folder / ".streamlit")
    path = folder / "least.py"
    path.write_text(source, "utf-8")
    return path


def _tab(browser: "Browser") -> "Page":
    tab = browser.new_page(viewport={"width": 1400, "height": 1000})
    tab.set_default_timeout(_PATIENCE)
    return tab


def _open(tab: "Page", url: str) -> "Page":
    tab.goto(url)
    tab.wait_for_selector("h1, .js-plotly-plot")
    _settle(tab)
    return tab


def _settle(tab: "Page") -> None:
    tab.wait_for_selector(_IDLE)
    tab.wait_for_selector("[data-testid=stSkeleton]", state="detached")
    tab.wait_for_selector(".view[aria-busy=true]", state="detached")
    tab.evaluate("new Promise(requestIdleCallback)")
    problems = tab.locator("[data-testid=stException], .notice.error").all_inner_texts()
    if problems:
        raise RetaugError(f"{tab.url} shows an error: {problems[0]}")


def _upload(tab: "Page", name: str, jpeg: bytes) -> None:
    before = tab.locator(".photo img").get_attribute("src")
    tab.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "image/jpeg", "buffer": jpeg}
    )
    tab.wait_for_selector(f".photo img:not([src='{before}'])")
    tab.wait_for_selector(_IDLE)
