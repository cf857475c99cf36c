"""The commands that train: retaug train, study and reproduce."""

import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import retaug
from retaug.cli.options import (
    DatasetName,
    Encoder,
    Json,
    Out,
    RecipeName,
    Vectors,
    agree_to_download,
    reads_tables,
    say,
    scores_text,
)
from retaug.common.errors import RetaugError
from retaug.common.files import workspace
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.questions.task import QUESTIONS


def _join_processes() -> None:
    """Under torchrun, every process runs the command, and one prints."""
    from retaug.own_data.study import join_processes

    if not join_processes():
        sys.stdout = io.StringIO()


@reads_tables
def train(
    dataset: DatasetName,
    *,
    variant: Annotated[str, Option(help="baseline, icr-weighted, sar-avg, ...")] = "baseline",
    seed: int = 0,
    recipe: RecipeName = "default",
    epochs: Annotated[int | None, Option(help="In place of the recipe's.")] = None,
    reconstruction: Annotated[float | None, Option(help="ARNet's lambda.")] = None,
    warm_up: Annotated[int | None, Option(help="ARNet's epochs on a frozen decoder.")] = None,
    name: Annotated[str | None, Option(help="By default the variant, with its seed.")] = None,
    out: Out = None,
    encoder: Encoder = None,
    vectors: Vectors = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Train and score a model. Run it again to resume."""
    _join_processes()
    model = retaug.train(
        dataset,
        variant,
        seed=seed,
        recipe=recipe,
        epochs=epochs,
        reconstruction=reconstruction,
        warm_up=warm_up,
        name=name,
        out=out,
        encoder=encoder,
        vectors=vectors,
        table=table,
    )
    record = {"name": model.name, "path": str(model.card.folder), "metrics": model.scores}
    say(as_json, record, f"{model.name}  {scores_text(model.scores)}")


@reads_tables
def study(
    dataset: DatasetName,
    *,
    out: Out = None,
    encoder: Encoder = None,
    vectors: Vectors = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Does retrieval help here, and which model is worth using? Run it again to resume."""
    _join_processes()
    result = retaug.study(dataset, out=out, encoder=encoder, vectors=vectors, table=table)
    for arm, scores in result.arms.items():
        record: dict[str, object] = {
            "arm": arm,
            "metrics": scores,
            "dataset": result.dataset,
            "verdict": result.verdict,
        }
        record |= {"model": result.models.get(arm), "recommended": arm == result.recommended}
        say(as_json, record, f"{arm:<14} {scores_text(scores)}")
    if not as_json:
        print("", *(comparison.summary for comparison in result.comparisons), "", sep="\n")
        print(result.verdict)


def reproduce(
    table: Annotated[
        str, Argument(help="everyday, captions, arnet, reviews, code, digits, best-code, ...")
    ],
    recipe: RecipeName = "default",
    out: Out = None,
    as_json: Json = False,
) -> None:
    """Train every model of one table of results. Run it again to resume."""
    from retaug.own_data.study import reproduce_table
    from retaug.papers.published import TABLES

    if table in ("attention", "pretrained"):
        return _measure(table, out, as_json)
    if table == "questions":
        return _questions(out, as_json)
    _join_processes()
    if table not in TABLES:
        raise RetaugError(
            f"There is no table {table!r}; use attention, pretrained, questions, "
            f"{', '.join(TABLES)}."
        )
    wanted = TABLES[table]
    dataset = PUBLIC[wanted.dataset].read()
    for card in reproduce_table(dataset, wanted.variants, wanted.seeds, recipe, out):
        text = f"{card.name:<32} {scores_text(card.scores)}"
        say(as_json, {"name": card.name, "metrics": card.scores}, text)
    return None


def _questions(out: Path | None, as_json: bool) -> None:
    from retaug.questions import ragtruth, results, xquad

    agree_to_download(QUESTIONS.default_model)
    model = retaug.answerer()
    folder = out or workspace()
    for row in results.xquad_table(xquad.reproduce(model, folder / results.XQUAD.name)).rows:
        say(as_json, row, "{Measure}: {Value} ({95% interval}) on {Questions}".format_map(row))
    judged = ragtruth.reproduce(model, folder / results.RAGTRUTH.name)
    for row in results.ragtruth_table(judged).rows:
        say(as_json, row, "; ".join(f"{title}: {cell}" for title, cell in row.items()))


def _measure(table: str, out: Path | None, as_json: bool) -> None:
    from retaug.papers import measuring

    measure = measuring.measure_attention if table == "attention" else measuring.measure_pretrained
    for name, row in measure(out or workspace()):
        say(as_json, {"name": name, **row}, f"{name}: measured on {row['examples']} examples")
