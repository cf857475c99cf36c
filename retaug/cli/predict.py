"""retaug caption, retaug classify, retaug comment"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from rich.live import Live
from typer import Argument, Exit, Option

import retaug
from retaug.analysis.batch import confidence, result_row
from retaug.cli.options import (
    AddedMemory,
    Json,
    Memory,
    loaded,
    reads_tables,
    with_flags,
    with_memories,
)
from retaug.cli.output import complain, say
from retaug.data.formats.batches import Item
from retaug.data.formats.exports import to_csv
from retaug.data.formats.tables import TableOptions
from retaug.errors import EncoderError, RetaugError
from retaug.files import atomic
from retaug.progress import console, one_line, streaming
from retaug.readers.transformer.download import PREFIX
from retaug.store.cards import find_card
from retaug.tasks import CODE, PHOTOS, REVIEWS
from retaug.tasks.task import Task

Beam = Annotated[int | None, Option(help="The width of the search; by default the model's own.")]


@dataclass(frozen=True)
class Flags:
    model: Annotated[
        str | None, Option(help="A name from `retaug models`, a folder or hf:NAME.")
    ] = None
    prompt: Annotated[str | None, Option(help="For hf:NAME, in place of its own.")] = None
    layer: Annotated[int | None, Option(help="For hf:NAME, whose attention --json gives.")] = None
    neighbor: Annotated[
        list[str] | None, Option(help="An example's id (repeat it for several), random or none.")
    ] = None
    target: Annotated[
        list[str] | None, Option(help="A caption or label in place of a neighbor's; or several.")
    ] = None
    read: Annotated[int | None, Option(help="How many neighbors the model reads.")] = None
    k: Annotated[int, Option("--k", "-k", help="How many neighbors to list.")] = 5
    memory: Memory = None
    add_memory: AddedMemory = None
    edits: Annotated[str | None, Option(help="Use the memory edits saved under this name.")] = None
    csv: Annotated[Path | None, Option(help="Also write the results to this CSV file.")] = None
    as_json: Json = False


predicts = with_flags("flags", Flags, Flags.__annotations__)


@predicts
def caption(
    photos: Annotated[list[Path], Argument(help="Photos, or folders or zips of them.")],
    *,
    beam: Beam = None,
    strike: Annotated[list[str] | None, Option(help="An attribute to take away.")] = None,
    add: Annotated[list[str] | None, Option(help="An attribute to add.")] = None,
    flags: Flags,
) -> None:
    """Caption photos."""
    items = chain(*(PHOTOS.batch(path, TableOptions())[0] for path in photos))
    attributes = dict.fromkeys(strike or (), 0) | dict.fromkeys(add or (), 1)
    _predict(PHOTOS, list(items), flags, beam=beam, attributes=attributes)


@reads_tables
@predicts
def classify(
    text: Annotated[str | None, Argument(help="The text, or - for standard input.")] = None,
    *,
    file: Annotated[Path | None, Option(help="A table, or a folder or zip of texts.")] = None,
    flags: Flags,
    table: TableOptions,
) -> None:
    """Label a text, or every row of a table."""
    if (text is None) == (file is None):
        raise RetaugError("Give either a text or --file, and not both.")
    if file is None:
        text = sys.stdin.read() if text == "-" else str(text)
        if any("\udc80" <= character <= "\udcff" for character in text):
            raise RetaugError("The text is not UTF-8; save it in a file, and give its --encoding.")
        return _predict(REVIEWS, [Item("", text)], flags)
    items, notes = REVIEWS.batch(file, table)
    for note in notes:
        complain(note)
    return _predict(REVIEWS, items, flags)


@predicts
def comment(
    sources: Annotated[list[Path], Argument(help="Java files, or folders or zips of them.")],
    *,
    beam: Beam = None,
    encoding: Annotated[str | None, Option(help="If it is not UTF-8: cp1252, ...")] = None,
    flags: Flags,
) -> None:
    """Write a comment for each Java class."""
    options = TableOptions(encoding=encoding)
    _predict(CODE, chain(*(CODE.batch(path, options)[0] for path in sources)), flags, beam=beam)


def _predict(task: Task, items: Iterable[Item], flags: Flags, **options: Any) -> None:
    """A bad input costs one line on standard error; the others still get their answers."""

    ids = flags.neighbor or ["nearest"]
    options |= {"read": flags.read, "k": flags.k, "prompt": flags.prompt, "layer": flags.layer}
    options |= {"neighbor": ids if ids[1:] else ids[0], "target": flags.target or None}
    model, rows, failed = _model(task, flags.model or task.default_model, flags, options), [], False
    for item in items:
        try:
            with _words_as_they_come():
                result = model.attempt(item.source, **options)
        except EncoderError as error:
            if (
                flags.model
                or flags.memory
                or flags.add_memory
                or task.fallback_model in ("", model.name)
            ):
                raise
            model = _model(task, task.fallback_model, flags, options)
            result = model.attempt(item.source, **options)
            complain(f"{error} {model.name} answers in its place; it knows fewer subjects.")
        if flags.csv:
            rows.append(result_row(item, result, model.memory))
        if isinstance(result, RetaugError):
            place = "" if isinstance(item.source, Path) else item.path or item.where
            complain(f"{place}: {result}" if place else str(result))
            failed = True
            continue
        name = item.input if isinstance(item.source, Path) or item.path else item.where
        if warning := task.warning(result.input):
            complain(f"{name}: {warning}" if name else warning)
        record = {"input": item.input, **({"where": item.where} if item.where else {})}
        far = ", far from memory" if result.far_from_memory else ""
        answer = f"{result.output} ({confidence(result):.2f}{far})"
        say(flags.as_json, record | result.to_dict(), f"{name}: {answer}" if name else answer)
    if flags.csv:
        with atomic(flags.csv) as draft:
            draft.write_bytes(to_csv(list(rows[0]), (row.values() for row in rows)))
    if failed:
        raise Exit(1)


@contextmanager
def _words_as_they_come() -> Iterator[None]:
    if not console.is_terminal:
        yield
        return
    with (
        Live(console=console, transient=True) as line,
        streaming(lambda t: line.update(one_line(t))),
    ):
        yield


def _model(task: Task, name: str, flags: Flags, options: dict[str, Any]) -> "retaug.Model":
    """Refuses bad options once, before a batch."""
    from retaug.external import pretrained_card

    card = pretrained_card(name) if name.startswith(PREFIX) else find_card(name)
    if (its := card.data.task) != task:
        raise RetaugError(f"{name} is a model for {its.used_by}; try --model {task.default_model}")
    model = with_memories(loaded(name), flags.memory, flags.add_memory)
    model = model.load_edits(flags.edits) if flags.edits else model
    if unknown := model.check(**options):
        complain(f"{name} does not know these words, and leaves them out: {', '.join(unknown)}.")
    return model
