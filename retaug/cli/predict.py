"""The commands that answer: retaug caption, classify and comment."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from rich.live import Live
from typer import Argument, Exit, Option

import retaug
from retaug.analysis.sources import INPUT, Sources
from retaug.cli.csv_file import csv_results
from retaug.cli.options import (
    AddedMemory,
    Csv,
    Edits,
    Json,
    Memory,
    complain,
    loaded,
    reads_tables,
    say,
    with_flags,
    with_memories,
)
from retaug.common.errors import EncoderError, RetaugError
from retaug.common.hub import PREFIX
from retaug.common.progress import console, one_line, streaming
from retaug.data.formats.batches import Item
from retaug.data.formats.grids import is_table
from retaug.data.formats.tables import TableOptions
from retaug.own_data.batch import attempt, confidence, result_row
from retaug.store.cards import AnyCard, find_card
from retaug.tasks import CODE, PHOTOS, REVIEWS
from retaug.tasks.task import Task

_NAMED_SOURCES = 2
Beam = Annotated[int | None, Option(help="The width of the search; by default the model's own.")]


@dataclass(frozen=True)
class Flags:
    """The options that all three commands have."""

    model: Annotated[
        str | None, Option(help="A name from `retaug models`, a folder, hf:NAME or vote.")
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
    k: Annotated[
        int, Option("--k", "-k", help="How many nearest to list, beside all that are read.")
    ] = 5
    memory: Memory = None
    add_memory: AddedMemory = None
    edits: Edits = None
    sources: Annotated[
        bool, Option("--sources", help="Measure what the answer owes to the input and neighbors.")
    ] = False
    csv: Csv = None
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
    items = _items(PHOTOS, photos, TableOptions())
    attributes = dict.fromkeys(strike or (), 0) | dict.fromkeys(add or (), 1)
    _predict(PHOTOS, photos, items, flags, beam=beam, attributes=attributes)


@reads_tables
@predicts
def classify(
    text: Annotated[str | None, Argument(help="A text, a table, or - for standard input.")] = None,
    *,
    file: Annotated[Path | None, Option(help="A table, or a folder or zip of texts.")] = None,
    flags: Flags,
    table: TableOptions,
) -> None:
    """Label a text, or every row of a table."""
    if (text is None) == (file is None):
        raise RetaugError("Give either a text or --file, and not both.")
    file = file or _table_named(str(text))
    if file:
        return _predict(REVIEWS, [file], _items(REVIEWS, [file], table), flags, table.encoding)
    text = sys.stdin.read() if text == "-" else str(text)
    if any("\udc80" <= character <= "\udcff" for character in text):
        raise RetaugError("The text is not UTF-8; save it in a file, and give its --encoding.")
    return _predict(REVIEWS, [], [Item("", text)], flags, table.encoding)


def _table_named(text: str) -> Path | None:
    """The table that an argument names, if it does. A file's name is never labelled as a text."""
    exists = bool(text.strip("./")) and os.path.exists(text)  # noqa: PTH110 (Path's fails on a long text)
    has_ending = is_table(Path(text)) or text.lower().endswith(".zip")
    is_one_word = re.fullmatch(r"[^\s:]{1,200}", text)
    if has_ending and (exists or is_one_word):
        return Path(text)
    if exists:
        raise RetaugError(
            f"{text} is a file or folder; label what it holds with --file, or pass this very "
            "text on standard input."
        )
    return None


@predicts
def comment(
    classes: Annotated[list[Path], Argument(help="Java files, or folders or zips of them.")],
    *,
    beam: Beam = None,
    encoding: Annotated[str | None, Option(help="If it is not UTF-8: cp1252, ...")] = None,
    flags: Flags,
) -> None:
    """Write a comment for each Java class."""
    items = _items(CODE, classes, TableOptions(encoding=encoding))
    _predict(CODE, classes, items, flags, encoding, beam=beam)


def _items(task: Task, paths: Sequence[Path], table: TableOptions) -> Iterator[Item]:
    for path in paths:
        items, notes = task.batch(path, table)
        for note in notes:
            complain(note)
        yield from items


def _predict(
    task: Task,
    paths: Sequence[Path],
    items: Iterable[Item],
    flags: Flags,
    encoding: str | None = None,
    **options: Any,
) -> None:
    """Answers each input, and prints the answer.

    A bad input costs one line on standard error; the others still get their answers.
    """
    ids = flags.neighbor or ["nearest"]
    options |= {"read": flags.read, "k": flags.k, "prompt": flags.prompt, "layer": flags.layer}
    options |= {"neighbor": ids if ids[1:] else ids[0], "target": flags.target or None}
    memories = (flags.memory or []) + (flags.add_memory or [])
    failed = False
    with csv_results(flags.csv, ("where", "input", "output"), [*paths, *memories]) as add_row:
        items = list(items)  # a file that cannot be read is refused before a model is loaded
        model = _model(task, flags.model or task.default_model, flags, encoding, options)
        for item in items:
            try:
                with _words_as_they_come():
                    result = attempt(model, item.source, **options)
            except EncoderError as error:
                if model.name != task.default_model or not task.fallback_model:
                    raise
                raise EncoderError(
                    f"{error} Or pass --model {task.fallback_model}, which has a smaller encoder "
                    "and knows fewer subjects."
                ) from error
            if flags.csv:
                add_row(result_row(item, result, model.name, model.memory))
            if isinstance(result, RetaugError):
                place = "" if isinstance(item.source, Path) else item.path or item.where
                complain(f"{place}: {result}" if place else str(result))
                failed = True
            else:
                _report(model, item, result, flags)
    if failed:
        raise Exit(1)


def _report(model: "retaug.Model", item: Item, result: "retaug.Explanation", flags: Flags) -> None:
    name = item.input if isinstance(item.source, Path) or item.path else item.where
    warning = model.task.warning(result.input)
    if warning:
        complain(f"{name}: {warning}" if name else warning)
    record = {"input": item.input, **({"where": item.where} if item.where else {})}
    record |= result.to_dict()
    sources = model.sources(result) if flags.sources and not result.refusal else None
    far = ", far from memory" if result.far_from_memory else ""
    answer = result.refusal or f"{result.output} ({confidence(result):.2f}{far})"
    record = sources.added_to(record) if sources else record
    say(flags.as_json, record, f"{name}: {answer}" if name else answer)
    if sources and not flags.as_json:
        for line in _source_lines(sources):
            say(False, {}, line)


def _source_lines(sources: Sources) -> Iterator[str]:
    """Each word's probability as a sum, and the neighbors with the largest parts in it."""
    width = max(map(len, sources.words), default=0)
    for row, word in enumerate(sources.words):
        of_input, *parts = sources.values[row].tolist()
        total = sources.probabilities[row]
        prior = sources.prior[row]
        line = f"  {word:<{width}}  {total:.2f} = prior {prior:.2f}  {INPUT} {of_input:+.2f}"
        line += f"  neighbors {sum(parts):+.2f}" if parts else ""
        largest = sorted(range(len(parts)), key=lambda n: -abs(parts[n]))[:_NAMED_SOURCES]
        named = [f"{sources.names[n + 1]} {parts[n]:+.2f}" for n in largest if round(parts[n], 2)]
        yield f"{line} ({', '.join(named)})" if named else line
    if sources.errors is not None and sources.words:
        yield f"  These are sampled, with standard errors of up to {sources.errors.max():.3f}."


@contextmanager
def _words_as_they_come() -> Iterator[None]:
    if not console.is_terminal:
        yield
        return
    with (
        Live(console=console, transient=True) as line,
        streaming(lambda text: line.update(one_line(text))),
    ):
        yield


def _model(
    task: Task, name: str, flags: Flags, encoding: str | None, options: dict[str, Any]
) -> "retaug.Model":
    """The model with its memory and edits. Bad options are refused once, before a batch."""
    from retaug.own_data.vote import VOTE, vote_card
    from retaug.questions.model import hub_card

    card: AnyCard
    if name == VOTE:
        card = vote_card()
    else:
        card = hub_card(name) if name.startswith(PREFIX) else find_card(name)
    if card.data.task != task:
        command = card.data.task.used_by
        raise RetaugError(f"{name} is a model for {command}; try --model {task.default_model}")
    model = with_memories(loaded(name), flags.memory, flags.add_memory, flags.edits, encoding)
    unknown = model.check(**options)
    if unknown:
        complain(f"{name} does not know these words, and leaves them out: {', '.join(unknown)}.")
    return model
