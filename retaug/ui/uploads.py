"""Getting a user's table, zip or folder onto the server, and reading it as they say."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from retaug.common.files import atomic, digest
from retaug.data.formats import grids
from retaug.data.formats.archives import is_archive, unpack
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import Role, TableOptions, read_table
from retaug.store.collections import slug
from retaug.ui import access, query_params, show, user_state

_PREVIEW_ROWS = 5
_WIDTH = 165
_MOST_NOTES = 10
_ENCODINGS = {
    None: "UTF-8",
    "cp1252": "Western (cp1252)",
    "utf-16": "UTF-16",
    "cp1251": "Cyrillic (cp1251)",
    "gb18030": "Chinese",
    "cp932": "Japanese",
}
_HEADERS = {None: "Find out", True: "Yes", False: "No"}


class Source(NamedTuple):
    """A user's file or folder."""

    name: str
    path: Path
    work: dict[Any, Any]  # the audits, fixes and scores that were made of it, and go with it
    upload: "tempfile.TemporaryDirectory[str] | None" = None  # deleted once nothing holds it

    @property
    def key(self) -> str:
        """A name for the widgets that are about this source."""
        return digest(str(self.path))


def source(label: str, name: str, on_server: bool = True) -> Source | None:
    """The file that this tab was given for the purpose `name`, or else a place to give one.

    If `on_server`, the owner may type a path instead.
    """
    kind = f"{name}-upload"
    if kept := user_state.current(kind, query_params.get(kind)):
        query_params.hold(kind, kept.tag)
        given: Source = kept.value
        with show.row("center"):
            st.markdown(f"Your upload: **{show.literal(given.name)}**", width="content")
            st.button("Use another file", f"{name}-another", on_click=_discard, args=(kind,))
        if is_archive(given.path) and not access.is_owner():  # not into the owner's workspace
            folder = given.path.parent / "unpacked" / given.path.stem
            return given._replace(path=unpack(given.path, folder))
        return given
    if query_params.get(kind):
        show.problem("This link was made with an upload that is not here.")
        query_params.put(kind)
    takes_paths = on_server and access.is_owner()
    left, right = (
        st.columns([3, 2], vertical_alignment="bottom") if takes_paths else (st.container(), None)
    )
    if file := left.file_uploader(label, key=f"{name}-file"):
        upload = tempfile.TemporaryDirectory()
        named = Path(file.name)
        path = Path(upload.name, f"{slug(named.stem)}.{slug(named.suffix)}")
        with atomic(path) as draft:
            draft.write_bytes(file.getbuffer())
        user_state.keep(kind, Source(file.name, path, {}, upload))
        st.rerun()
    if not right:
        return None
    with right:
        typed = user_state.text("Or a file or folder on this machine", f"{name}-path")
    if not typed.strip():
        return None
    path = access.typed_path(typed)
    return Source(path.name, path, user_state.mine().setdefault(f"work-{path}", {}))


def clear(name: str) -> None:
    """Empties the place for the purpose `name`, once its file has been taken."""
    _discard(f"{name}-upload")
    user_state.mine().pop(f"{name}-path", None)


def _discard(kind: str) -> None:
    user_state.discard(kind)
    query_params.put(kind)


def options(source: Source, path: Path, roles: tuple[Role, ...]) -> TableOptions:
    """Previews the table at `path`, and offers what was found about it for confirmation."""
    with st.container(horizontal=True):
        chosen = TableOptions(
            encoding=_select("Encoding", _ENCODINGS, f"encoding-{source.key}"),
            header=_select("Has a header row", _HEADERS, f"header-{source.key}"),
            sheet=_typed("Sheet", f"sheet-{source.key}")
            if path.suffix.lower() == ".xlsx"
            else None,
        )
        is_table = path.is_file() and grids.is_table(path)
        preview = _preview(path, path.stat().st_mtime_ns, chosen, roles) if is_table else None
        columns: dict[str, Any] = {}
        for role in roles:
            label = f"{role.capitalize()} column"
            key = f"{role}-{source.key}-{chosen.sheet}"
            if preview:
                offered = {0: "None"} | dict(enumerate(preview.headings, 1))
                guessed = preview.columns[role]
                value = _select(label, offered, key, 0 if guessed is None else guessed + 1)
            else:  # a table inside a zip or a folder may still need its columns named
                value = _typed(label, key)
            columns[f"{role}_column"] = value
    if preview:
        st.dataframe(preview.rows, hide_index=True)
    return replace(chosen, **columns)


def parse(
    source: Source, options: TableOptions, parser: Callable[..., ParsedDataset] = parse_dataset
) -> ParsedDataset:
    """The source's examples. Only its last reading is kept, as a table may be large."""
    key = (source.path.stat().st_mtime_ns, options, parser)
    if source.work.get("parsed", [None])[0] != key:
        with st.spinner("Reading"):
            source.work["parsed"] = key, parser(source.path, options, beside=not source.upload)
    parsed: ParsedDataset = source.work["parsed"][1]
    return parsed


def merged_if_wished(source: Source, parsed: ParsedDataset) -> ParsedDataset:
    """The examples, with a switch that merges their misspelt labels if they have any."""
    if not parsed.misspelt:
        return parsed
    key = f"merge-{source.key}"
    merges = user_state.mine().get(key, False)
    st.toggle("Merge the misspelt labels", merges, **user_state.bound(key, merges))
    return parsed.merged() if merges else parsed


def fingerprint(parsed: ParsedDataset) -> str:
    """A digest that is equal for two readings that gave the same examples."""
    return digest(repr(parsed.examples), repr(parsed.splits))


class _Preview(NamedTuple):
    headings: list[str]
    rows: list[dict[str, str]]
    columns: dict[Role, int | None]


@st.cache_resource(max_entries=16, show_spinner="Reading")
def _preview(path: Path, changed: int, options: TableOptions, roles: tuple[Role, ...]) -> _Preview:
    table = read_table(path, options)
    headings = [f"{number}: {name}" for number, name in enumerate(table.names, 1)]
    rows = [dict(zip(headings, cells, strict=True)) for _, cells in table.rows[:_PREVIEW_ROWS]]
    return _Preview(headings, rows, {role: table.optional_column(role) for role in roles})


def _select(label: str, titles: dict[Any, str], key: str, index: int = 0) -> Any:
    """A box that keeps its place in the list, since a column's title changes with the header."""
    values = list(titles)
    shown = list(titles.values())
    place = user_state.mine().get(key, index)
    if place >= len(values):
        place = index
    st.selectbox(
        label,
        range(len(values)),
        place,
        format_func=shown.__getitem__,
        width=_WIDTH,
        **user_state.bound(key, place, shown),
    )
    return values[place]


def _typed(label: str, key: str) -> str | None:
    return user_state.text(label, key, placeholder="Find out", width=_WIDTH) or None


def skipped(rows: list[grids.Skipped], notes: list[str]) -> None:
    """Says what was assumed in a reading, and lists the rows that it left out."""
    show.lines(map(show.worded, notes[:_MOST_NOTES]))
    if rows:
        show.notice(f"Skipped: {len(rows):,}. Each is listed with its reason.", "warning")
        show.table(
            [{"Where": where, "Why": show.worded(reason)} for where, reason in rows], "skipped"
        )
