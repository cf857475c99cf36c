"""A browser tab made of Streamlit's AppTest, which has neither addresses, storage nor downloads."""

import json
import re
import secrets
from functools import partial
from html import escape
from unittest.mock import patch
from urllib.parse import parse_qsl, urlencode

import streamlit as st
from bs4 import BeautifulSoup
from streamlit.components.v2.component_manager import BidiComponentManager
from streamlit.runtime.state.common import TESTING_KEY
from streamlit.testing.v1 import AppTest
from streamlit.testing.v1.element_tree import Block, Widget

from retaug.common.files import APP_ROOT
from retaug.ui import browser

# Not app.py itself: beside a folder named pages, AppTest would skip the menu on every run.
_SCRIPT = (APP_ROOT / "app.py").read_text("utf-8")
_COMPONENTS = BidiComponentManager()  # or each tab would search all packages for components
_TEXTS = ("markdown", "caption", "title", "header", "subheader", "page_link", "warning", "text")


class Tab:
    """Each action runs the page, and checks that it did not raise. What a closed popover or
    expander holds counts as shown. `test` is the AppTest, for whatever has no verb here."""

    def __init__(self, storage):
        self.storage, self._downloads = storage, {}

    def open(self, address):
        """In a new session, as a reload or a pasted link does."""
        self.storage.setdefault("name", secrets.token_hex(8))
        self.test = AppTest.from_string(_SCRIPT, default_timeout=300)
        self.test._bidi_component_manager = _COMPONENTS
        self.test.session_state[browser.REPORTED] = dict(self.storage)
        return self.go(address)

    def go(self, address):
        """In the same session, as the menu or a link on the page does."""
        page, _, query = address.partition("?")
        self.test.switch_page(str(APP_ROOT / "pages" / f"{page or 'start'}.py"))
        self.test.query_params = dict(parse_qsl(query))
        return self.run()

    def reload(self):
        return self.open(self.address)

    def new_tab(self, address):
        """Of the same browser."""
        return Tab(self.storage).open(address)

    def run(self, widget_states=None):
        def note_download(label, content, name, **more):
            self._downloads[name] = content
            return download_button(label, content, name, **more)

        download_button = st.download_button
        with patch.object(st, "download_button", note_download):
            self.test._run(widget_states) if widget_states else self.test.run()
        assert not self.test.exception, "\n".join(
            line for error in self.test.exception for line in (*error.stack_trace, error.message)
        )
        self.soup = BeautifulSoup(_as_html(self.test.main), "html.parser")
        for data in self._components(browser.COMPONENT):
            self.storage.update(data["store"])
        return self

    @property
    def page(self):
        return self.test._registered_pages[self.test._finished_page_script_hash]["url_pathname"]

    @property
    def query(self):
        return self.test.query_params

    @property
    def address(self):
        return f"{self.page}?{urlencode(self.query, doseq=True)}"

    def widget(self, label, nth=0):
        found = [one for one in self._widgets() if _plain(one.label) == label]
        assert found, f"no widget is labelled {label!r} in: {self.text}"
        return found[nth]

    def click(self, text, nth=0):
        """A button, a switch, a pill or a link."""
        actions = []
        for one in self.test.main:
            if one.type == "button_group":
                fitting = (option for option in one.options if _plain(option) == text)
                actions += [partial(_select, one, option) for option in fitting]
            elif one.type in ("button", "checkbox", "toggle") and _plain(one.label) == text:
                actions.append(partial(one.set_value, one.type == "button" or not one.value))
            elif one.type == "page_link" and _plain(one.value) == text:
                actions.append(f"{one.proto.page}?{one.proto.query_string}")
        assert actions, f"nothing to click is called {text!r} in: {self.text}"
        if isinstance(action := actions[nth], str):
            return self.go(action)
        action()
        return self.run()

    def set(self, label, value, nth=0):
        self.widget(label, nth).set_value(value)
        return self.run()

    type = set

    def choose(self, label, option, nth=0):
        """The option with that text, or else the last that contains it."""
        box = self.widget(label, nth)
        fitting = [one for one in box.options if option in one]
        assert fitting, f"{option!r} is not among {box.options}"
        _select(box, option if option in fitting else fitting[-1])
        return self.run()

    def upload(self, name, content, label=""):
        """To the uploader with that in its label, or else the first outside the Memory button."""
        fitting = (one for one in self.test.file_uploader if label in one.label)
        uploader = next(one for one in fitting if label or "-memory-" not in one.key)
        uploader.set_value((name, content, "application/octet-stream"))
        return self.run()

    def download(self, name):
        """The bytes of the file with that name."""
        content = self._downloads[name]
        content = content() if callable(content) else content
        return content.encode() if isinstance(content, str) else content

    def table(self, nth=0):
        return self.test.dataframe[nth].value.to_dict("records")

    def texts(self, selector):
        """Of the page's own HTML. A container with a key has the class st-key-KEY."""
        return [" ".join(one.get_text().split()) for one in self.soup.select(selector)]

    @property
    def text(self):
        return " ".join(self.soup.get_text().split())

    def sees(self, text):
        assert text in self.text, f"{text!r} is not in: {self.text}"
        return self

    @property
    def view(self):
        """The data of the live view, if the page has one."""
        data = next(iter(self._components("live_view")), None)
        return json.loads(data["json"])["first"] if data and "json" in data else data  # Start's

    @property
    def answer(self):
        if not self.view:
            return self.texts(".answer")[0]
        words = self.view["answers"][0]["words"]
        sure = "" if self.view["writes"] else f", {words[0]['probability']:.1%}"
        return " ".join(word["text"] for word in words) + sure

    def _components(self, name):
        mounted = [one.proto for one in self.test.get("bidi_component")]
        return [json.loads(proto.json) for proto in mounted if proto.component_name == name]

    def _widgets(self):
        return [one for one in self.test.main if isinstance(one, Widget) and hasattr(one, "label")]


def _select(box, option):
    """By its text, as a browser does. AppTest wants a value, and would format it."""
    formats, formatted = box.root.session_state[TESTING_KEY], box.format_func
    formats[box.id] = lambda value: option if value is option else formatted(value)
    box.set_value([*box.value, option] if isinstance(box.value, list) else option)


def _plain(markdown):
    return re.sub(r"\\(.)|\*\*", lambda found: found[1] or "", markdown)


def _as_html(node):
    if isinstance(node, Block):
        popover = node.proto.popover.label if node.type == "popover" else ""
        label = escape(_plain(popover or getattr(node, "label", "")))
        inner = "\n".join(map(_as_html, node.children.values()))
        return f'<div class="st-key-{escape(node.key or "")}">{label}\n{inner}</div>'
    if node.type == "html":
        return node.value
    text = node.value if node.type in _TEXTS else getattr(node.proto, "label", "")
    options = node.options if node.type == "button_group" else []
    return f'<p class="st-{node.type}">{escape(_plain(" ".join([text, *options])))}</p>'
