"""Finds the records, one for each row of a table, in the shapes that JSON files have."""

from collections.abc import Iterator
from typing import Any

from retaug.data.dataset import split_in
from retaug.data.formats.photos import is_photo_name
from retaug.errors import RetaugError

_DEEPEST = 8


def records_in(content: Any, name: str) -> list[Any]:
    """A row that cannot be read is given as the error that says why."""
    try:
        return _records(content, name)
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise RetaugError(
            f"{name} holds no table that is known; save it as an array of objects, one a row."
        ) from error


def _records(content: Any, name: str) -> list[Any]:
    match content:
        case list():
            return [{"text": row} if isinstance(row, str) else row for row in content]
        case {"images": list(images), "annotations": list(annotations)}:
            return _coco(images, annotations, name)
    if any(map(is_photo_name, content.keys())):
        return [
            {"file_name": photo} | (said if isinstance(said, dict) else {"caption": said})
            for photo, said in content.items()
        ]
    arrays = {key: v for key, v in content.items() if isinstance(v, list) and v}
    tables = {key: rows for key, rows in arrays.items() if isinstance(rows[0], dict)}
    if len(tables) > 1 and all(map(split_in, tables)):
        return [{"split": split_in(key)} | row for key, rows in tables.items() for row in rows]
    if len(tables) == 1:  # {"data": [...]}
        return next(iter(tables.values()))
    if not all(isinstance(value, list | dict) for value in content.values()):
        return [content]
    # What is left is by column, as pandas writes by default.
    columns = {k: dict(enumerate(v)) if k in arrays else v for k, v in content.items()}
    (rows,) = {tuple(column.keys()) for column in columns.values()}
    return [{key: column[row] for key, column in columns.items()} for row in rows]


def flattened(record: dict[str, Any]) -> dict[str, Any]:
    """A column for each nested field, such as data.text. Differing values become a list."""
    found: dict[str, dict[str, Any]] = {}
    for name, holder, key in fields(record):
        found.setdefault(name, {})[repr(holder[key])] = holder[key]
    return {name: [*v.values()] if len(v) > 1 else v.popitem()[1] for name, v in found.items()}


def fields(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each value's column, the object that holds it, and its key there."""
    for key, value in record.items():
        inner = value if isinstance(value, list) else [value]
        if inner and isinstance(inner[0], dict) and prefix.count(".") < _DEEPEST:
            for one in inner:
                yield from fields(one, f"{prefix}{key}.") if isinstance(one, dict) else ()
        elif inner:
            yield prefix + key, record, key


def _coco(images: list[Any], annotations: list[Any], name: str) -> list[Any]:
    if not any("caption" in note for note in annotations):
        raise RetaugError(f"{name} holds boxes or other annotations, but no captions.")
    photos = {str(image["id"]): image["file_name"] for image in images}
    # COCO publishes no captions for its test photos, so its val photos serve as the test.
    split = {"split": "test"} if split_in(name) == "validation" else {}
    return [
        {"file_name": photos[photo], "caption": note.get("caption"), **split}
        if (photo := str(note.get("image_id"))) in photos
        else RetaugError(f"no photo is listed with the id {photo}")
        for note in annotations
    ]
