"""Reads Parquet, with the class names and the photos that Hugging Face stores in it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from retaug.errors import RetaugError
from retaug.files import atomic, digest, lock
from retaug.folders import workspace

_BATCH_BYTES = 200_000_000


def read_columns(
    path: Path, check: Callable[[int, int, int], None]
) -> tuple[dict[str, list[Any]], Path | None]:
    """Also the folder that embedded photos were written to. `check` gets rows, cells and bytes."""
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            _check_decoded(file, check)
            table = file.read()
        columns = table.to_pydict()
        about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    except (ArrowException, OSError, ValueError) as error:
        raise RetaugError(f"{path.name} is not a whole Parquet file; save it again.") from error
    folder = None
    for name, values in columns.items():
        if classes := about.get("info", {}).get("features", {}).get(name):
            named = dict(enumerate(classes.get("names", ()))) if isinstance(classes, dict) else {}
            columns[name] = [named.get(value) for value in values] if named else values
        if any(isinstance(value, dict) and value.keys() == {"bytes", "path"} for value in values):
            folder = workspace() / "unpacked" / digest(path, name)
            columns[name] = _written(values, folder)
    return columns, folder


def _check_decoded(file: Any, check: Callable[[int, int, int], None]) -> None:
    """A repeated value is stored once, so the stated size does not bound the decoded one."""
    groups = [file.metadata.row_group(n) for n in range(file.num_row_groups)]
    cells = sum(group.column(n).num_values for group in groups for n in range(group.num_columns))
    stated = [group.total_byte_size for group in groups]
    check(file.metadata.num_rows, cells, sum(stated))
    size = 0
    for batch in file.iter_batches(_BATCH_BYTES // max([1000, *stated]) + 1, use_threads=False):
        plain = (c.dictionary_decode() if hasattr(c, "dictionary") else c for c in batch.columns)
        size += sum(column.nbytes for column in plain)
        check(0, 0, size)


def _written(photos: list[Any], folder: Path) -> list[str | None]:
    """Named by content, since a photo may come again with each of its captions."""
    contents = [photo and photo["bytes"] for photo in photos]
    names = [f"{digest(content)}.jpg" if content else None for content in contents]
    with lock(folder):
        if not folder.is_dir():
            with atomic(folder) as draft:
                draft.mkdir()
                for name, content in zip(names, contents, strict=True):
                    if name:
                        (draft / name).write_bytes(content)
    return [name or (photo and photo["path"]) for name, photo in zip(names, photos, strict=True)]
