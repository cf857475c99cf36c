"""Options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from retaug.data.formats.tables import TableOptions

Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else.")]
ModelName = Annotated[str, Option(help="A name from `retaug models`, or a model's folder.")]
DatasetName = Annotated[
    str, Argument(help="A name from `retaug data`, one used before, or a table, folder or zip.")
]
Out = Annotated[Path | None, Option(help="A folder for models, in place of the workspace's.")]
Encoder = Annotated[str | None, Option(help="A Hugging Face model or a folder, for the keys.")]
Vectors = Annotated[Path | None, Option(help="A fastText .bin or .vec file to start from.")]
RecipeName = Annotated[str, Option(help="default, or paper for the published settings.")]

_COLUMN = Annotated[str | None, Option(help="A name, a position from 1, or 0 for none.")]
_TABLE_FLAGS = {
    **{f"{role}_column": _COLUMN for role in ("text", "label", "photo", "split", "group")},
    "header": Annotated[bool | None, Option(help="Whether the table has a header row.")],
    "encoding": Annotated[str | None, Option(help="If it is not UTF-8: cp1252, utf-16, ...")],
    "sheet": Annotated[str | None, Option(help="Which sheet of an XLSX file.")],
}


def reads_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Offers a command's `table` parameter as one flag for each field of TableOptions."""

    @wraps(command)
    def with_flags(**given: Any) -> None:
        table = TableOptions(**{name: given.pop(name) for name in _TABLE_FLAGS})
        command(table=table, **given)

    signature, keyword = inspect.signature(command), inspect.Parameter.KEYWORD_ONLY
    own = [parameter for name, parameter in signature.parameters.items() if name != "table"]
    flags = [
        inspect.Parameter(name, keyword, default=None, annotation=annotation)
        for name, annotation in _TABLE_FLAGS.items()
    ]
    vars(with_flags)["__signature__"] = signature.replace(parameters=[*own, *flags])
    with_flags.__annotations__ = {p.name: p.annotation for p in (*own, *flags)}
    return with_flags
