"""A cell is text. This turns typed values into it, and finds the lists that it may hold."""

import ast
import json
import re
from typing import Any

from retaug.errors import RetaugError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ITEM = rf"{_QUOTED}|-?\d++(?:\.\d++)?"
_PRINTED = re.compile(rf"\[\s*(?:(?:{_ITEM})[\s,]*+)*+\]")  # NumPy prints no commas
_NESTED = re.compile(rf"[\[\s]*+\{{\s*(?:{_QUOTED})\s*:|\[\s*\[\s*[-\d\"']")


def as_cell(value: Any) -> str:
    if value is None or value != value:  # NaN is a typed format's empty cell
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list):
        value = [item for item in value if item is not None]
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()  # half an emoji


def listed(cell: str) -> list[str]:
    """The items of a list as JSON, Python or NumPy prints it; any other cell is one item."""
    if _NESTED.match(cell):
        raise RetaugError("it holds nested data, such as raw JSON, in place of words")
    if not _PRINTED.fullmatch(cell.strip()):
        return [cell]
    try:
        return [as_cell(literal(item)) for item in re.findall(_ITEM, cell)]
    except (ValueError, SyntaxError) as error:
        raise RetaugError("it holds a list that cannot be read") from error


def literal(item: str) -> Any:
    try:
        return json.loads(item)
    except ValueError:
        return ast.literal_eval(item)
