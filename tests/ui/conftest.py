"""Two ways to use the app: `app` runs it in this process, and `visit` in a real Chromium.

The browser is for what only a browser shows. All its tests share one server.
"""

import os
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from retaug import RetaugError
from retaug.bench import measuring as real
from retaug.ui import access, background
from tests.conftest import unavailable
from tests.ui.tabs import Tab

PATIENCE = 90_000  # ms; a first visit imports torch and may download an encoder
TOKEN = "0123456789abcdef" * 3
expect.set_options(timeout=PATIENCE)


@pytest.fixture
def app(monkeypatch):
    """Opens an address, such as "photos?sample=cat", in a browser of its own."""
    monkeypatch.setattr(background, "warm_up", lambda: None)

    def app(address="", owner=True):
        return Tab({}).open(_signed(address, access.token()) if owner else address)

    return app


def _signed(address, token):
    return f"{address}{'&' if '?' in address else '?'}token={token}"


@contextmanager
def serving(home, data, script=None, flags=(), **environment):
    (home / "token").write_text(TOKEN)
    environment |= {"RETAUG_HOME": str(home), "RETAUG_DATA": str(data)}
    with real.serving(script, flags, env=os.environ | environment, cwd=home) as server:
        yield server.url


@pytest.fixture(scope="session")
def chromium():
    with ExitStack() as stack:
        try:
            started = stack.enter_context(real.chromium())
        except RetaugError as error:
            unavailable(str(error))
        yield started


@pytest.fixture
def browser(chromium, monkeypatch):
    """The test fails if any of its pages throws an error, or writes one to the console."""
    errors = []

    def note(message):
        # Under a page's path, Streamlit first asks for its own files there, and gets a 404.
        if message.type == "error" and "/_stcore/" not in message.location["url"]:
            errors.append(f"{message.text} ({message.location['url']})")

    def watched(context):
        context.on("console", note)
        context.on("weberror", lambda thrown: errors.append(thrown.error.stack))
        return context

    def watched_page(**options):
        page = new_page(**options)
        watched(page.context)
        return page

    new_context, new_page = chromium.new_context, chromium.new_page
    monkeypatch.setattr(chromium, "new_context", lambda **options: watched(new_context(**options)))
    monkeypatch.setattr(chromium, "new_page", watched_page)
    yield chromium
    assert errors == []


@pytest.fixture(scope="session")
def bare(chromium, tmp_path_factory):
    """The shared server. It has no datasets."""
    with serving(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("data")) as url:
        yield url


class Visit:
    """One browser tab. Each action waits until the page has run again, and checks that it did
    not raise."""

    def __init__(self, page):
        self.page = page

    def settled(self):
        app = self.page.get_by_test_id("stApp")
        while True:  # a run may start a moment after the action, or start another
            self.page.wait_for_timeout(350)
            if app.get_attribute("data-test-script-state") == "notRunning":
                break
            expect(app).to_have_attribute("data-test-script-state", "notRunning")
        expect(self.page.get_by_test_id("stSkeleton")).to_have_count(0)  # still loading its code
        assert self.page.get_by_test_id("stException").all_inner_texts() == []
        return self

    def open(self, url):
        self.page.goto(url)
        expect(self.page.locator("h1")).to_be_visible()
        return self.settled()

    def click(self, text, nth=0):
        choices = self.page.locator("button, a, label, summary, [role=tab]").filter(visible=True)
        choices.filter(has=self.page.get_by_text(text, exact=True)).nth(nth).click()
        return self.settled()

    def go(self, group, page):
        """By the menu, which keeps the session."""
        self.page.get_by_test_id("stTopNavSection").filter(has_text=group).last.click()
        self.page.get_by_test_id("stTopNavDropdownLink").filter(has_text=page).last.click()
        return self.settled()

    def reload(self):
        return self.open(self.page.url)

    def type(self, label, text):
        field = self.page.get_by_role("textbox", name=label, exact=True)
        field.fill(text)
        field.press("Enter")
        return self.settled()

    def choose(self, label, option):
        box = self.page.get_by_role("combobox", name=label)
        box.click()
        box.fill("")
        box.fill(option)
        self.page.get_by_role("option").filter(has_text=option).last.click()
        self.page.keyboard.press("Escape")
        return self.settled()

    def upload(self, name, content):
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        with self.page.expect_response(lambda response: "upload_file" in response.url):
            self.page.locator("input[type=file]").first.set_input_files(file)
        return self.settled()

    def download(self, selector):
        with self.page.expect_download() as started:
            self.page.locator(f"{selector} button").filter(visible=True).first.click()
        return started.value.path().read_bytes()

    def sees(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()
        return self

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def in_view(self, selector):
        expect(self.page.locator(selector).first).to_be_in_viewport(ratio=0.98)
        return self

    @property
    def answer(self):
        """Of the live view."""
        expect(self.page.locator(".view .written").first).to_be_attached()
        return ", ".join([" ".join(self.texts(".view .written")), *self.texts(".view .sure")])


@pytest.fixture
def visit(browser):
    """Opens an address in a browser of its own. No page may ask another host for anything."""
    contexts, asked = [], []

    def visit(url, owner=True, **options):
        options = {"viewport": {"width": 1366, "height": 768}} | options
        contexts.append(context := browser.new_context(**options))
        context.set_default_timeout(PATIENCE)
        context.on("request", lambda request: asked.append(request.url))
        return Visit(context.new_page()).open(_signed(url, TOKEN) if owner else url)

    yield visit
    for context in contexts:
        context.close()
    assert [url for url in asked if url.startswith("http") and "//127.0.0.1:" not in url] == []
