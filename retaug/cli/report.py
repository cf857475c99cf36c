"""The commands that report scores: retaug models, evaluate, compare, results and bench."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import retaug
from retaug.cli.csv_file import csv_results
from retaug.cli.options import (
    AddedMemory,
    Edits,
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
from retaug.evaluation.conditions import control
from retaug.evaluation.metrics import BRIEF, TITLES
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
    edits: Edits = None,
    csv: Annotated[Path | None, Option(help="With --data: write each example's row here.")] = None,
    bertscore: Annotated[bool, Option(help="Add BERTScore; downloads 1.4 GB once.")] = False,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """Run a model afresh on the test split, or on your data with and without retrieval."""
    if data is None and (neighbors or limit or csv):
        raise RetaugError("Other neighbors, a limit and --csv need data; add --data.")
    if data is None:
        changed = None
        if memory or add_memory or edits:
            changed = with_memories(loaded(model), memory, add_memory, edits, table.encoding)
        scores = retaug.evaluate(changed or model, bertscore=bertscore)
        return say(as_json, {"model": model, "metrics": scores}, f"{model}  {scores_text(scores)}")
    if bertscore:
        raise RetaugError("BERTScore is measured on the test split only; leave out --data.")
    inputs = [data, *(memory or ()), *(add_memory or ())]
    with csv_results(csv, ("where", "without_retrieval", "gain"), inputs) as add_row:
        chosen = with_memories(loaded(model), memory, add_memory, edits, table.encoding)
        experiment = retaug.experiment(chosen, data, neighbors=neighbors, table=table, limit=limit)
        _say_experiment(experiment, as_json)
        for case in experiment.cases:
            add_row(case.row())
    return None


def _say_experiment(experiment: "Experiment", as_json: bool) -> None:
    _say_condition(experiment, experiment.usual, {"model": experiment.model}, as_json)
    for count in experiment.by_neighbors:
        _say_condition(experiment, count, {"neighbors": count}, as_json)
    for name in experiment.controls:
        _say_condition(experiment, name, {"control": name}, as_json)
    majority = experiment.majority_written
    if majority:
        text = f"  What most neighbors share is in the answer: {_spread(majority, '.0%')}"
        say(as_json, {"majority_written": majority._asdict()}, text)
    fit = experiment.share_against_effect
    if fit:
        text = f"  Rank correlation of share and effect {_spread(fit['spearman'], '.2f')}"
        say(as_json, {"share_against_effect": fit}, text)
    cases = experiment.cases
    hurt = [case for case in cases if (case.gain or 0) < 0]
    if hurt and not as_json:
        print(f"Retrieval hurt {len(hurt):,} of {len(cases):,} examples, these most:")
    for case in cases if as_json else hurt[:10]:
        text = f"  {case.gain or 0:+.2f}  {case.where}: {case.without_retrieval} -> {case.output}"
        say(as_json, asdict(case), text)


def _say_condition(
    experiment: "Experiment", condition: int | str, record: dict[str, object], as_json: bool
) -> None:
    """One condition's scores, and how far its main one is from the usual. `record` names it."""
    scores = experiment.answers[condition].scores
    names = [name for name in scores if as_json or name in (experiment.metric, *BRIEF)]
    intervals = {name: experiment.interval(condition, name) for name in names}
    record["metrics"] = scores
    record["intervals"] = {name: interval._asdict() for name, interval in intervals.items()}
    if "model" in record:
        parts = [experiment.model]
    elif isinstance(condition, str):
        parts = [f"  {control(condition).title}"]
    else:
        parts = [f"  {condition:>3} neighbors"]
    parts += [f"{TITLES[name]} {_spread(interval)}" for name, interval in intervals.items()]
    if condition != experiment.usual:
        difference = experiment.difference(condition)
        record["difference"] = difference._asdict()
        title = TITLES[experiment.metric]
        parts.append(f"{title} against the usual {_spread(difference, '+z.3f')}")
    say(as_json, record, "  ".join(parts))


def _spread(interval: "Interval", form: str = ".3f") -> str:
    value, low, high = interval
    return f"{value:{form}} ({low:{form}} to {high:{form}})"


@reads_tables
def compare(
    first: Name,
    second: Annotated[
        str | None, Argument(help="Another; with --edits, by default the same.")
    ] = None,
    *,
    metric: Annotated[str | None, Option(help="By default cider, bleu4 or accuracy.")] = None,
    data: Annotated[str | None, Option(help="Your own test cases, as a table.")] = None,
    memory: Memory = None,
    edits: Annotated[str | None, Option(help="Saved edits, for the second model alone.")] = None,
    as_json: Json = False,
    table: TableOptions,
) -> None:
    """The second model's paired difference from the first, with an interval."""
    if not (second or edits):
        raise RetaugError("There is nothing to compare; give a second model, or --edits.")
    second = second or first
    if data or memory or edits:
        before = with_memories(loaded(first), memory, None, None, table.encoding)
        after = with_memories(loaded(second), memory, None, edits, table.encoding)
        comparison = retaug.compare(before, after, metric=metric, data=data, table=table)
    else:
        comparison = retaug.compare(first, second, metric=metric)
    record = asdict(comparison)
    record["difference"] = comparison.difference._asdict()
    record["across_seeds"] = comparison.across_seeds and comparison.across_seeds._asdict()
    say(as_json, record, comparison.summary)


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
