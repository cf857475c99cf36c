"""Writes a user's table again in its own format, with some rows dropped or labelled anew."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from itertools import product
from typing import Any

from retaug.data.formats.archives import ending
from retaug.data.formats.delimited import guarded, with_leading_spaces
from retaug.data.formats.grids import FASTTEXT, fields, read_text, records_in
from retaug.data.formats.tables import Table

# By line: None drops the row, and a number gives it the label cell of that line, type and all.
Changes = Mapping[int, int | None]


def rewritten(table: Table, changes: Changes) -> bytes:
    if table.grid.separator:
        return _delimited(table, changes)
    if table.grid.sheet:
        return _workbook(table, changes)
    return (_parquet if ending(table.path) == ".parquet" else _json)(table, changes)


def delimited_rows(table: Table, changes: Changes) -> Iterator[list[str]]:
    """With the titles and the header."""
    rows = table.grid.rows if table.grid.separator not in ("", FASTTEXT) else []
    return _changed(dict(rows), table.column("label"), changes)


def _changed(rows: Mapping[int, Any], label: int | str, changes: Changes) -> Iterator[Any]:
    """A row is a list and its label a position, or a record and its label a column's name."""

    def places(row: Any) -> list[tuple[Any, Any]]:
        found = [(label, row, label)] if isinstance(row, list) else fields(row)
        return [(holder, key) for name, holder, key in found if name == label]

    for line, row in rows.items():
        if (donor := changes.get(line, line)) is not None:
            if donor != line:
                row = row[:] if isinstance(row, list) else deepcopy(row)
                for (holder, key), (given, at) in product(places(row), places(rows[donor])[:1]):
                    holder[key] = given[at]
            yield row


def _delimited(table: Table, changes: Changes) -> bytes:
    separator = table.grid.separator
    if separator == FASTTEXT:
        rows = _changed(dict(table.grid.rows), table.column("label"), changes)
        marked = (
            [*(FASTTEXT + one for one in json.loads(labels or "[]")), text.strip()]
            for text, labels in rows
        )
        lines = "".join(" ".join(parts) + "\n" for parts in marked)
        return lines.encode(table.options.encoding or "utf-8")
    text = read_text(table.path, table.options.encoding)
    spaced = with_leading_spaces(table.grid.rows, text, separator)
    rows = _changed(dict(spaced), table.column("label"), changes)
    # Quoting every text keeps it in one cell where a spreadsheet splits at semicolons too.
    quoting: Any = csv.QUOTE_MINIMAL if separator == "\t" else csv.QUOTE_ALL
    writer = csv.writer(out := io.StringIO(), delimiter=separator, quoting=quoting)
    writer.writerows(map(guarded, cells) for cells in rows)
    return out.getvalue().encode(table.options.encoding or "utf-8-sig", errors="replace")


def _json(table: Table, changes: Changes) -> bytes:
    text, key = read_text(table.path, table.options.encoding), table.names[table.column("label")]
    whole = table.grid.unit == "entry"
    parts = records_in(json.loads(text), table.name) if whole else text.split("\n")
    records = {n: parts[n - 1] if whole else json.loads(parts[n - 1]) for n, _ in table.grid.rows}
    kept = [json.dumps(one, ensure_ascii=False) for one in _changed(records, key, changes)]
    return (f"[{', '.join(kept)}]" if whole else "\n".join([*kept, ""])).encode(errors="replace")


def _parquet(table: Table, changes: Changes) -> bytes:
    from pyarrow import parquet

    whole, label = parquet.read_table(table.path), table.column("label")
    places = {n + 1: [n, n] for n in range(len(whole))}  # of a row, and of its label
    rows, labels = ([pair[side] for pair in _changed(places, 1, changes)] for side in (0, 1))
    kept = whole.take(rows).set_column(label, whole.field(label), whole[label].take(labels))
    parquet.write_table(kept, out := io.BytesIO())
    return out.getvalue()


def _workbook(table: Table, changes: Changes) -> bytes:
    """The one sheet, with its values and their number formats."""
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def copied(cells: Sequence[Any]) -> Iterator[Any]:
        for cell in cells:
            copy = WriteOnlyCell(sheet, cell.value)
            if cell.value is not None:
                copy.data_type, copy.number_format = cell.data_type, cell.number_format
            yield copy

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(table.grid.sheet)
    with table.path.open("rb") as file:
        own = openpyxl.load_workbook(file, read_only=True, data_only=True)[table.grid.sheet]
        own.reset_dimensions()
        rows = {line: list(cells) for line, cells in enumerate(own.rows, 1)}
        for cells in _changed(rows, table.column("label"), changes):
            sheet.append(list(copied(cells)))
    book.save(out := io.BytesIO())
    return out.getvalue()
