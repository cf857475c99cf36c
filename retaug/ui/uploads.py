"""Getting a user's table, zip or folder onto the server, and confirming how to read it."""

import tempfile
from dataclasses import replace
from pathlib import Path

import streamlit as st

from retaug.data import grids
from retaug.data.tables import Role, TableOptions, read_table
from retaug.errors import RetaugError
from retaug.files import atomic
from retaug.models.collections import slug
from retaug.ui import access, show

_PREVIEW = 8
_ENCODINGS = {
    None: "UTF-8",
    "cp1252": "Windows Western",
    "utf-16": "UTF-16",
    "cp1251": "Windows Cyrillic",
    "gb18030": "Chinese",
    "cp932": "Japanese",
}
_HEADERS = {None: "Find out", True: "Yes", False: "No"}


def source(label: str, name: str) -> tuple[Path, bool] | None:
    """The file or folder, and whether it is the server's own."""
    left, right = st.columns([3, 2]) if access.is_allowed() else (st.container(), None)
    file = left.file_uploader(label, key=f"{name}-file")
    typed = (
        right.text_input("Or a file or folder on this machine", key=f"{name}-path") if right else ""
    )
    if file:
        if (
            f"{name}-folder" not in st.session_state
            or st.session_state[f"{name}-id"] != file.file_id
        ):
            # Deleted when it is replaced, or when the session ends.
            st.session_state[f"{name}-folder"] = tempfile.TemporaryDirectory()
            st.session_state[f"{name}-id"] = file.file_id
        given = Path(file.name)
        path = Path(
            st.session_state[f"{name}-folder"].name, f"{slug(given.stem)}.{slug(given.suffix)}"
        )
        if not path.exists():
            with atomic(path) as draft:
                draft.write_bytes(file.getbuffer())
        return path, False
    if not typed.strip():
        return None
    path = Path(typed.strip().strip('"')).expanduser()
    if not path.exists():
        raise RetaugError(f"{path} does not exist; check the path.")
    return path, True


def options(path: Path, roles: tuple[Role, ...], name: str) -> TableOptions:
    """Previews a table, and offers what was found about it for confirmation."""
    is_table = path.is_file() and path.suffix.lower() in grids.SUFFIXES
    with st.container(horizontal=True):
        encoding = st.selectbox(
            "Encoding",
            _ENCODINGS,
            format_func=_ENCODINGS.__getitem__,
            key=f"{name}-encoding",
            width=180,
        )
        header = st.selectbox(
            "Has a header row",
            _HEADERS,
            format_func=_HEADERS.__getitem__,
            key=f"{name}-header",
            width=150,
        )
        sheet = (
            st.text_input("Sheet", key=f"{name}-sheet", width=180)
            if path.suffix.lower() == ".xlsx"
            else ""
        )
        chosen = TableOptions(encoding=encoding, header=header, sheet=sheet or None)
        if not is_table:  # a table inside a zip or folder may still need its columns named
            typed = {
                f"{role}_column": st.text_input(
                    f"{role.capitalize()} column",
                    placeholder="Find out",
                    key=f"{name}-{role}",
                    width=150,
                )
                or None
                for role in roles
            }
            return replace(chosen, **typed)
    table = read_table(path, chosen)
    with st.container(horizontal=True):
        columns = {
            f"{role}_column": st.selectbox(
                f"{role.capitalize()} column",
                range(len(table.names)),
                index=table.optional_column(role),
                format_func=lambda n: f"{n + 1}: {table.names[n]}",
                placeholder="Choose" if role in ("text", "label") else "None",
                key=f"{name}-{role}-{hash((path, chosen))}",
                width=200,
            )
            for role in roles
        }
    headings = [f"{n}: {heading}" for n, heading in enumerate(table.names, 1)]
    rows = [dict(zip(headings, cells, strict=True)) for _, cells in table.rows[:_PREVIEW]]
    st.dataframe(rows, hide_index=True)
    return replace(chosen, **{key: 0 if n is None else n + 1 for key, n in columns.items()})


def skipped(rows: list[grids.Skipped], notes: list[str]) -> None:
    for note in notes[:10]:
        show.quiet(note)
    if rows:
        show.notice(f"Skipped: {len(rows):,}. Each is listed with its reason.", "warning")
        show.table([{"Where": where, "Why": reason} for where, reason in rows], "skipped")
