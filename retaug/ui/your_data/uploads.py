"""Getting a user's table, zip or folder onto the server, and confirming how to read it."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

from retaug.data.formats import grids
from retaug.data.formats.archives import is_archive, unpack
from retaug.data.formats.tables import Role, TableOptions, read_table
from retaug.files import atomic, digest
from retaug.store.collections import slug
from retaug.tasks.task import Task
from retaug.ui import access, show, user_state

_PREVIEW, _WIDTH = 5, 165
_ENCODINGS = {
    None: "UTF-8",
    "cp1252": "Windows Western",
    "utf-16": "UTF-16",
    "cp1251": "Windows Cyrillic",
    "gb18030": "Chinese",
    "cp932": "Japanese",
}
_HEADERS = {None: "Find out", True: "Yes", False: "No"}


class _Upload(NamedTuple):
    name: str
    path: Path
    folder: "tempfile.TemporaryDirectory[str]"  # deleted once no desk holds it


def source(label: str, name: str, on_server: bool = True) -> tuple[Path, bool] | None:
    """The file or folder that was given last, and whether it is the server's own."""
    mine, slot = user_state.mine(), f"{name}-upload"
    upload: _Upload | None = mine.get(slot)
    if upload:
        with show.row("center"):
            st.markdown(f"Your upload: **{show.literal(upload.name)}**", width="content")
            st.button("Use another file", f"{name}-another", on_click=mine.pop, args=(slot, None))
        if is_archive(upload.path) and not access.is_owner():  # so that it goes with the desk too
            return unpack(upload.path, upload.path.parent / "unpacked" / upload.path.stem), False
        return upload.path, False
    left, right = st.columns([3, 2]) if on_server and access.is_owner() else (st.container(), None)
    if file := left.file_uploader(label, key=f"{name}-file"):
        folder, given = tempfile.TemporaryDirectory(), Path(file.name)
        path = Path(folder.name, f"{slug(given.stem)}.{slug(given.suffix)}")
        with atomic(path) as draft:
            draft.write_bytes(file.getbuffer())
        mine[slot] = _Upload(file.name, path, folder)
        st.rerun()
    if not right:
        return None
    with right:
        typed = user_state.text("Or a file or folder on this machine", f"{name}-path")
    return (access.typed_path(typed), True) if typed.strip() else None


def roles(task: Task) -> tuple[Role, ...]:
    """The columns that a table of its examples needs."""
    return ("photo", "text") if task.has_regions else () if task.writes else ("text", "label")


def options(path: Path, roles: tuple[Role, ...], name: str) -> TableOptions:
    """Previews a table, and offers what was found about it for confirmation."""
    name = f"{name}-{digest(str(path))}"  # another file starts afresh
    with st.container(horizontal=True):
        chosen = TableOptions(
            encoding=_select("Encoding", _ENCODINGS, f"{name}-encoding"),
            header=_select("Has a header row", _HEADERS, f"{name}-header"),
            sheet=_typed("Sheet", f"{name}-sheet") if path.suffix.lower() == ".xlsx" else None,
        )
        is_table = path.is_file() and path.suffix.lower() in grids.SUFFIXES
        preview = _preview(path, path.stat().st_mtime_ns, chosen, roles) if is_table else None
        columns: dict[str, Any] = {}
        for role in roles:
            label, key = f"{role.capitalize()} column", f"{name}-{role}-{hash(chosen)}"
            if preview:
                offered = {0: "None"} | dict(enumerate(preview.rows[0], 1))
                found = preview.columns[role]
                value = _select(label, offered, key, 0 if found is None else found + 1)
            else:  # a table inside a zip or a folder may still need its columns named
                value = _typed(label, key)
            columns[f"{role}_column"] = value
    if preview:
        st.dataframe(preview.rows, hide_index=True)
    return replace(chosen, **columns)


class _Preview(NamedTuple):
    rows: list[dict[str, str]]
    columns: dict[Role, int | None]


@st.cache_resource(max_entries=16, show_spinner="Reading")
def _preview(path: Path, changed: int, options: TableOptions, roles: tuple[Role, ...]) -> _Preview:
    table = read_table(path, options)
    headings = [f"{number}: {name}" for number, name in enumerate(table.names, 1)]
    rows = [dict(zip(headings, cells, strict=True)) for _, cells in table.rows[:_PREVIEW]]
    return _Preview(rows, {role: table.optional_column(role) for role in roles})


def _select(label: str, titles: dict[Any, str], key: str, index: int = 0) -> Any:
    values = {title: value for value, title in titles.items()}
    offered = list(values)
    return values[
        st.selectbox(label, offered, width=_WIDTH, **user_state.bound(key, offered[index]))
    ]


def _typed(label: str, key: str) -> str | None:
    return user_state.text(label, key, placeholder="Find out", width=_WIDTH) or None


def skipped(rows: list[grids.Skipped], notes: list[str]) -> None:
    for note in notes[:10]:
        show.quiet(show.worded(note))
    if rows:
        show.notice(f"Skipped: {len(rows):,}. Each is listed with its reason.", "warning")
        show.table(
            [{"Where": where, "Why": show.worded(reason)} for where, reason in rows], "skipped"
        )
