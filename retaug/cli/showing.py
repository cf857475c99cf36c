"""retaug data show"""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument

from retaug.cli.options import Json, reads_tables
from retaug.cli.output import complain, say
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import Summary
from retaug.data.formats.tables import TableOptions

_WIDTH, _PLACES = 70, 3


@reads_tables
def show(
    path: Annotated[Path, Argument(help="A table, a folder or an archive.")],
    *,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Show what is read from your data, before anything is trained on it."""
    parsed = parse_dataset(path, table)
    if not as_json:
        for line in _lines(parsed.summary()):
            say(False, {}, line)
        return
    for line in (*parsed.notes, *(one.note for one in parsed.skipped)):
        complain(line)
    for example in parsed.examples:
        split = parsed.splits.get(example.origin)
        say(True, {"input": example.input, "targets": example.targets, "split": split}, "")


def _lines(summary: Summary) -> Iterator[str]:
    yield f"Task: {summary.task}, with {summary.size:,} examples"
    places = defaultdict(list)
    for where, reason in summary.skipped:
        places[reason].append(where)
    sections = {
        "Columns": summary.columns,
        "Labels": [f"{count:>7,}  {label}" for label, count in summary.labels.items()],
        "Splits": [f"{count:>7,}  {split}" for split, count in summary.splits.items()],
        "Examples": [
            f"{e.origin}: {_short(e.input)} -> {' | '.join(map(_short, e.targets))}"
            for e in summary.examples
        ],
        "Notes": summary.notes,
        "Skipped": [
            f"{len(at):>7,}  {'; '.join(at[:_PLACES])}{'; ...' if at[_PLACES:] else ''}: {reason}"
            for reason, at in places.items()
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from (f"{title}:", *(f"  {line}" for line in lines))


def _short(text: str) -> str:
    return text if len(text) <= _WIDTH else f"{text[: _WIDTH - 3]}..."
