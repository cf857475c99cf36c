"""What the commands share: how they print, their common options, and how they load a model.

Results go to standard output, as JSON Lines or as text. Problems go to standard error.
"""

import inspect
import json
import sys
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option, confirm

import retaug
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.progress import one_line
from retaug.data.formats.tables import Role, TableOptions
from retaug.data.sets.public import is_shipped_memory, refuse_namesake


def say(as_json: bool, record: Mapping[str, Any], text: str) -> None:
    """Prints one result: the record with --json, and else the text."""
    print(json.dumps(record) if as_json else one_line(text), flush=True)


def complain(message: str) -> None:
    print(f"retaug: {one_line(message)}", file=sys.stderr)


def scores_text(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items())


Command = Callable[..., None]
Json = Annotated[bool, Option("--json", help="Print JSON Lines, and nothing else.")]
Csv = Annotated[Path | None, Option(help="Also write the results to this CSV file.")]
DatasetName = Annotated[
    str, Argument(help="A name from `retaug data`, one used before, or a table, folder or zip.")
]
Out = Annotated[Path | None, Option(help="A folder for models, in place of the workspace's.")]
Encoder = Annotated[str | None, Option(help="A Hugging Face model or a folder, for the keys.")]
Vectors = Annotated[Path | None, Option(help="A fastText .bin or .vec file to start from.")]
Memory = Annotated[
    list[str] | None,
    Option(help="Another memory: a file of sentences, your data, a saved one, flickr8k or coco."),
]
AddedMemory = Annotated[
    list[str] | None, Option(help="The same, but added to the model's own. Both can be repeated.")
]
Edits = Annotated[str | None, Option(help="Use the memory edits saved under this name.")]
RecipeName = Annotated[str, Option(help="default, or paper for the published settings.")]

_COLUMN = Annotated[str | None, Option(help="A name, a position from 1, or 0 for none.")]
_TABLE_FLAGS = {
    **{f"{role}_column": _COLUMN for role in get_args(Role)},
    "header": Annotated[bool | None, Option(help="Whether the table has a header row.")],
    "encoding": Annotated[str | None, Option(help="If it is not UTF-8: cp1252, ...")],
    "sheet": Annotated[str | None, Option(help="Which sheet of an XLSX file.")],
    "merge_misspelt": Annotated[bool, Option(help="Read negitive as negative, and so on.")],
}


def loaded(name: str) -> "retaug.Model":
    agree_to_download(name)
    return retaug.load(name)


def agree_to_download(name: str) -> None:
    """Asks before an hf: model is fetched, at a terminal. A script has agreed by naming it."""
    place = name.removeprefix(hub.PREFIX)
    if place != name and sys.stdin.isatty() and not hub.is_here(place):
        from retaug.pretrained.transformer import Pretrained

        Pretrained(place)  # refuses one that cannot be used
        if not confirm(f"{place} is a download of {hub.size_text(place)}. Get it?", err=True):
            raise RetaugError("Nothing was downloaded.")


def with_memories(
    model: "retaug.Model",
    memories: list[str] | None,
    added: list[str] | None,
    edits: str | None = None,
    encoding: str | None = None,
) -> "retaug.Model":
    """The first of `memories` replaces the model's own, all others join it, and edits come last."""
    for number, source in enumerate((memories or []) + (added or [])):
        if is_shipped_memory(source):
            refuse_namesake(source)
        joins = number > 0 or not memories
        model = model.with_memory(source, add=joins, table=TableOptions(encoding=encoding))
    if edits:
        model = model.load_edits(edits)
    for note in model.notes:
        complain(note)
    return model


def with_flags(
    name: str, kind: Callable[..., Any], annotations: Mapping[str, Any]
) -> Callable[[Command], Command]:
    """Offers a command's parameter `name` as one flag for each field of the dataclass `kind`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**given: Any) -> None:
            fields = {flag: given.pop(flag) for flag in annotations}
            command(**{name: kind(**fields)}, **given)

        signature = inspect.signature(command)
        keyword = inspect.Parameter.KEYWORD_ONLY
        others = [other for other in signature.parameters.values() if other.name != name]
        flags = [
            inspect.Parameter(flag, keyword, default=getattr(kind, flag), annotation=annotation)
            for flag, annotation in annotations.items()
        ]
        parameters = [*others, *flags]
        vars(gathered)["__signature__"] = signature.replace(parameters=parameters)
        gathered.__annotations__ = {each.name: each.annotation for each in parameters}
        return gathered

    return decorate


reads_tables = with_flags("table", TableOptions, _TABLE_FLAGS)
