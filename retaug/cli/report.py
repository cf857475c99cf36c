"""retaug models, evaluate, compare, results and bench"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import retaug
from retaug.cli.csv_file import csv_results
from retaug.cli.options import (
    AddedMemory,
    Json,
    Memory,
    complain,
    loaded,
    reads_tables,
    say,
    scores_text,
    with_memories,
)
from retaug.common.errors import RetaugError
from retaug.data.formats.tables import TableOptions
from retaug.evaluation.metrics import BRIEF, TITLES
from retaug.evaluation.results import control_title
from retaug.store.cards import installed, read_card

if TYPE_CHECKING:
    from retaug.evaluation.experiment import Experiment
    from retaug.evaluation.intervals import Interval

Name = Annotated[str, Argument(help="A name from `retaug models`, or a model's folder.")]


def models(as_json: Json = False) -> None:
    """List the installed models, with their test scores."""
    failed = False
    for name, folder in installed().items():
        try:
            card = read_card(folder)
        except RetaugError as error:
            complain(str(error))
            failed = True
            continue
        brief = {metric: score for metric, score in card.scores.items() if metric in BRIEF}
        record = {"name": name, "title": card.variant.title, "metrics": card.scores}
        say(as_json, record, f"{name:<30} {card.variant.title:<32} {scores_text(brief)}")
    if failed:
        raise Exit(1)


@reads_tables
def evaluate(
    model: Name,
    *,
    data: Annotated[str | None, Option(help="Your own examples, or a public dataset.")] = None,
    limit: Annotated[int | None, Option(help="With --data: score a sample of this size.")] = None,
    neighbors: Annotated[
        list[int] | None, Option(help="With --data: a number of neighbors to try. Repeat it.")
    ] = None,
    memory: Memory = None,
    add_memory: AddedMemory = None,
    csv: Annotated[Path | None, Option(help="With --data: write each example's row here.")] = None,
    bertscore: Annotated[bool, Option(help="Add BERTScore; downloads 1.4 GB once.")] = False,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Run a model afresh on the test split, or on your data with and without retrieval."""
    if data is None and (neighbors or limit or csv):
        raise RetaugError("Other neighbors, a limit and --csv need data; add --data.")
    if data is None:
        changed = with_memories(loaded(model), memory, add_memory) if memory or add_memory else None
        scores = retaug.evaluate(changed or model, bertscore=bertscore)
        return say(as_json, {"model": model, "metrics": scores}, f"{model}  {scores_text(scores)}")
    if bertscore:
        raise RetaugError("BERTScore is measured on the test split only; leave out --data.")
    inputs = [data, *(memory or ()), *(add_memory or ())]
    with csv_results(csv, ("where", "without_retrieval", "gain"), inputs) as add_row:
        chosen = with_memories(loaded(model), memory, add_memory)
        found = retaug.experiment(chosen, data, neighbors=neighbors, table=table, limit=limit)
        _say_experiment(found, as_json)
        for case in found.cases:
            add_row(case.row())
    return None


def _say_experiment(found: "Experiment", as_json: bool) -> None:
    """Each condition's scores, and how far its main one is from the usual."""

    def scored(condition: int | str, record: dict[str, object], lead: str) -> None:
        scores = found.answers[condition].scores
        intervals = {
            name: found.interval(condition, name) for name in scores if as_json or name in shown
        }
        record |= {"metrics": scores, "intervals": {n: i._asdict() for n, i in intervals.items()}}
        text = "  ".join(f"{TITLES[n]} {_spread(i)}" for n, i in intervals.items() if n in shown)
        if condition != found.usual:
            record["difference"] = (difference := found.difference(condition))._asdict()
            text += f"  {TITLES[found.metric]} against the usual {_spread(difference, '+z.3f')}"
        say(as_json, record, f"{lead}  {text}")

    shown = {found.metric, *BRIEF}
    scored(found.usual, {"model": found.model}, found.model)
    for count in found.by_neighbors:
        scored(count, {"neighbors": count}, f"  {count:>3} neighbors")
    for name in found.controls:
        scored(name, {"control": name}, f"  {control_title(name)}")
    if majority := found.majority_written:
        text = f"  What most neighbors share is in the answer: {_spread(majority, '.0%')}"
        say(as_json, {"majority_written": majority._asdict()}, text)
    if fit := found.share_against_effect:
        text = "  Rank correlation of share and effect {:.2f} ({:.2f} to {:.2f})".format(
            *fit["spearman"]
        )
        say(as_json, {"share_against_effect": fit}, text)
    hurt = [case for case in found.cases if (case.gain or 0) < 0]
    if hurt and not as_json:
        print(f"Retrieval hurt {len(hurt):,} of {len(found.cases):,} examples, these most:")
    for case in found.cases if as_json else hurt[:10]:
        text = f"  {case.gain or 0:+.2f}  {case.where}: {case.without_retrieval} -> {case.output}"
        say(as_json, asdict(case), text)


def _spread(interval: "Interval", form: str = ".3f") -> str:
    return "{0:{3}} ({1:{3}} to {2:{3}})".format(*interval, form)


def compare(
    first: Name,
    second: Name,
    metric: Annotated[str | None, Option(help="By default cider, bleu4 or accuracy.")] = None,
    as_json: Json = False,
) -> None:
    """The second model's paired difference from the first, with an interval."""
    found = retaug.compare(first, second, metric=metric)
    intervals = {"difference": found.difference, "across_seeds": found.across_seeds}
    record = asdict(found) | {name: one and one._asdict() for name, one in intervals.items()}
    say(as_json, record, found.summary)


def results() -> None:
    """Print the shipped models' results as Markdown: this is docs/reference/results.md."""
    from retaug.papers.report import markdown

    print(markdown(), end="")


def bench(
    names: Annotated[list[str] | None, Argument(help="Which to run; by default all.")] = None,
    as_json: Json = False,
) -> None:
    """Measure speed and memory, on this machine. All of them take about 20 minutes."""
    from retaug.bench import measure

    failed = False
    for row in measure(names or []):
        if isinstance(row, RetaugError):
            complain(str(row))
            failed = True
        else:
            say(as_json, asdict(row), row.text)
    if failed:
        raise Exit(1)
