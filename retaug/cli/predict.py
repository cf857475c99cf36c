"""retaug caption, retaug classify, retaug comment"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import retaug
from retaug.analysis.batch import COLUMNS, result_row
from retaug.cli.options import Json, ModelName, reads_tables
from retaug.cli.output import complain, say
from retaug.data.formats.batches import Item, java_items, photo_items
from retaug.data.formats.exports import to_csv
from retaug.data.formats.tables import TableOptions
from retaug.errors import RetaugError
from retaug.files import atomic
from retaug.store.cards import find_card
from retaug.tasks import CODE, PHOTOS, REVIEWS
from retaug.tasks.explanation import task_of
from retaug.tasks.task import Task

Neighbor = Annotated[str, Option(help="A training example's id, or nearest, random or none.")]
Target = Annotated[str | None, Option(help="A caption or label to use in place of a neighbor's.")]
K = Annotated[int, Option("--k", "-k", help="How many neighbors to list.")]
Beam = Annotated[int | None, Option(help="The width of the search; by default the model's own.")]
Edits = Annotated[str | None, Option(help="Use the memory edits saved under this name.")]
Csv = Annotated[Path | None, Option(help="Also write the results to this CSV file.")]


def caption(
    photos: Annotated[list[Path], Argument(help="Photos, or folders or zips of them.")],
    model: ModelName = PHOTOS.default_model,
    neighbor: Neighbor = "nearest",
    target: Target = None,
    beam: Beam = None,
    k: K = 5,
    edits: Edits = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Caption photos."""
    items = [item for path in photos for item in photo_items(path)]
    options = {"neighbor": neighbor, "target": target, "beam": beam, "k": k}
    _predict(_model(model, PHOTOS, edits), items, options, csv, as_json)


@reads_tables
def classify(
    text: Annotated[str | None, Argument(help="The text, or - for standard input.")] = None,
    *,
    file: Annotated[Path | None, Option(help="A table, or a folder or zip of texts.")] = None,
    model: ModelName = REVIEWS.default_model,
    neighbor: Neighbor = "nearest",
    target: Target = None,
    k: K = 5,
    edits: Edits = None,
    csv: Csv = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Label a text, or every row of a table."""
    if (text is None) == (file is None):
        raise RetaugError("Give either a text or --file, and not both.")
    items: Iterable[Item]
    if file is None:
        items = [Item("", sys.stdin.read() if text == "-" else str(text))]
    else:
        items, notes = REVIEWS.batch(file, table)
        for note in notes:
            complain(note)
    options = {"neighbor": neighbor, "target": target, "k": k}
    _predict(_model(model, REVIEWS, edits), items, options, csv, as_json)


def comment(
    sources: Annotated[list[Path], Argument(help="Java files, or folders or zips of them.")],
    model: ModelName = CODE.default_model,
    neighbor: Neighbor = "nearest",
    target: Target = None,
    beam: Beam = None,
    k: K = 5,
    edits: Edits = None,
    encoding: Annotated[str | None, Option(help="If it is not UTF-8: cp1252, ...")] = None,
    csv: Csv = None,
    as_json: Json = False,
) -> None:
    """Write a comment for each Java class."""
    items = (item for path in sources for item in java_items(path, encoding))
    options = {"neighbor": neighbor, "target": target, "beam": beam, "k": k}
    _predict(_model(model, CODE, edits), items, options, csv, as_json)


def _model(name: str, task: Task, edits: str | None) -> "retaug.Model":
    if (its := find_card(name).data.task) != task:
        raise RetaugError(f"{name} is a model for {its.used_by}; try --model {task.default_model}")
    model = retaug.load(name)
    return model.load_edits(edits) if edits else model


def _predict(
    model: "retaug.Model",
    items: Iterable[Item],
    options: dict[str, Any],
    csv: Path | None,
    as_json: bool,
) -> None:
    """A bad input costs one line on standard error; the others still get their answers."""
    from retaug._model import attempt, predictor_of
    from retaug.tasks.predictor import Request

    predictor_of(model).check(Request(**options))
    rows, failed = [], False
    for item in items:
        result = attempt(model, item.source, **options)
        row = result_row(item, result)
        if csv:
            rows.append(row)
        if isinstance(result, RetaugError):
            place = "" if isinstance(item.source, Path) else item.path or item.where
            complain(f"{place}: {result}" if place else str(result))
            failed = True
            continue
        if warning := task_of(result).warning(result.input):
            complain(f"{item.input}: {warning}")
        record = {"input": item.input, **({"where": item.where} if item.where else {})}
        name = item.input if isinstance(item.source, Path) or item.path else item.where
        far = ", far from memory" if result.far_from_memory else ""
        answer = f"{result.output} ({row[COLUMNS.index('confidence')]:.2f}{far})"
        say(as_json, record | result.to_dict(), f"{name}: {answer}" if name else answer)
    if csv:
        with atomic(csv) as draft:
            draft.write_bytes(to_csv(COLUMNS, rows))
    if failed:
        raise Exit(1)
