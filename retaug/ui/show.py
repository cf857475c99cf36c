"""Puts things on the page. Streamlit reads text as Markdown, so a user's text goes through here."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import fields
from functools import partial
from html import escape
from typing import Any, Literal

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.common.errors import RetaugError, with_flag
from retaug.common.files import APP_ROOT, data_folder, workspace
from retaug.data.formats.delimited import Rows, is_formula, to_csv
from retaug.data.formats.tables import TableOptions
from retaug.evaluation.metrics import BRIEF, TITLES
from retaug.plots.style import numbers_csv

_PLAIN_TABLE_ROWS = 2000
# What stands here for an option that the command line has as a flag.
_CONTROLS = {"header": "Has a header row", "merge_misspelt": "Merge the misspelt labels"}


def worded(message: str) -> str:
    """A message of the library, with a control for its flag and without the server's folders."""
    for option in fields(TableOptions):
        control = _CONTROLS.get(option.name, option.name.replace("_", " ").capitalize())
        message = message.replace(with_flag("", option.name), f" “{control}”.")
    for root in (workspace(), data_folder(), APP_ROOT, tempfile.gettempdir()):
        message = re.sub(rf"(?<!\w){re.escape(str(root))}([/\\][^\s/\\]+)*[/\\]", "", message)
    return message


def problem(message: str) -> None:
    notice(worded(message), "error")


def row(align: Literal["center", "bottom"] = "bottom", **more: Any) -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment=align, **more)


def notice(text: str, kind: Literal["error", "warning", "info"] = "info") -> None:
    role = "alert" if kind == "error" else "status"
    st.html(f'<div class="notice {kind}" role="{role}">{escape(text)}</div>')


def quiet(text: str) -> None:
    st.html(f'<div class="quiet">{escape(text)}</div>')


def lines(texts: Iterable[str]) -> None:
    """Several quiet lines that belong together."""
    if shown := "".join(f"<div>{escape(text)}</div>" for text in texts):
        st.html(f'<div class="quiet">{shown}</div>')


def section(title: str, how_to_read: str) -> None:
    with st.container(gap=None):
        st.subheader(title, anchor=False)
        st.caption(how_to_read)


def literal(text: str) -> str:
    """The text as Markdown that shows just that, for a label that takes nothing else."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


@contextmanager
def problems() -> Iterator[None]:
    """Shows an error of retaug's in its own part of the page, and lets the rest be drawn."""
    try:
        yield
    except RetaugError as error:
        problem(str(error))


def download(label: str, content: Any, name: str, **more: Any) -> None:
    """A download button. `content` may be a function, which is called only on a click."""
    if callable(content):  # in another thread, which must know whose terms were accepted
        content = partial(copy_context().run, content)
    icon = None if more.get("type") == "tertiary" else ":material/download:"
    st.download_button(
        label, content, name, key=f"get-{name}", on_click="ignore", icon=icon, **more
    )


def figure(drawing: go.Figure, name: str, **more: Any) -> None:
    """A figure with its downloads. `name` is the files' name, and unique on the page."""
    config = {"displayModeBar": "hover" if "on_select" in more else False}
    with st.container(key=f"figure-{name}", gap=None):
        st.plotly_chart(drawing, config=config, key=more.pop("key", f"plot-{name}"), **more)
        with _saves(name):
            for form in ("svg", "png"):  # the script in streamlit_dom.html does the work
                st.button(form.upper(), f"save-{form}-{name}", type="tertiary")
            download("CSV", lambda: numbers_csv(drawing), f"{name}.csv", type="tertiary")


def table(rows: Sequence[Mapping[str, object]], name: str, **more: Any) -> None:
    """A sortable table with its CSV. Streamlit's own export is off: it lets formulas through."""
    names = list(dict.fromkeys(column for row in rows for column in row))
    numbers = {title: st.column_config.NumberColumn(format="%.3f") for title in TITLES.values()}
    settings = numbers | more.pop("column_config", {})

    def as_csv() -> bytes | str:
        return to_csv(names, ([row.get(column, "") for column in names] for row in rows))

    with st.container(gap=None):
        shown = rows[:_PLAIN_TABLE_ROWS]
        st.dataframe(shown, hide_index=True, column_config=settings, placeholder="", **more)
        with _saves(name):
            if len(shown) < len(rows):
                st.caption(f"The first {len(shown):,} of {len(rows):,} rows; the file has all.")
            guarded_cells([names, *(row.values() for row in rows)])
            download("CSV", as_csv, f"{name}.csv", type="tertiary")


def guarded_cells(rows: Rows) -> None:
    """Says, beside the download of these rows, how many cells are kept from being formulas."""
    if count := sum(is_formula(cell) for row in rows for cell in row):
        cells = f"{count:,} cells get" if count > 1 else "1 cell gets"
        st.caption(f"In the file, {cells} an apostrophe, so that no spreadsheet runs a formula.")


def titled(scores: Mapping[str, float], *, brief: bool = False) -> dict[str, float]:
    """The scores by their metrics' titles, in the order of a table's columns."""
    return {TITLES[name]: scores[name] for name in (BRIEF if brief else TITLES) if name in scores}


def _saves(name: str) -> Any:
    return st.container(key=f"saves-{name}", horizontal=True, horizontal_alignment="right")
