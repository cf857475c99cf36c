"""A user's own test cases: reading them, and scoring or comparing models on them."""

from dataclasses import replace
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.data.formats.frames import TableLike, as_place
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.evaluation.comparison import Comparison
from retaug.evaluation.evaluator import Answers, answers
from retaug.evaluation.experiment import scored_examples, with_known_labels
from retaug.evaluation.intervals import paired_difference, verdict
from retaug.model import Model
from retaug.questions.task import QUESTIONS
from retaug.store import memories
from retaug.tasks import REVIEWS
from retaug.tasks.task import Task


def read_both(
    data: TableLike, test: TableLike, options: TableOptions, task: Task | None = None
) -> tuple[ParsedDataset, ParsedDataset]:
    """The entries and the cases. Without a `task`, cases that are questions make it documents."""
    if task is None:
        path = Path(data) if isinstance(data, str | Path) else None
        task = QUESTIONS if are_questions(Path(as_place(test)), path, options) else REVIEWS
    cases = task.parse_examples(Path(as_place(test, task.columns)), options)
    return memories.read(data, task, options), cases


def are_questions(test: Path, data: Path | None, options: TableOptions) -> bool:
    """Whether the cases are questions about documents, and not labelled texts.

    Columns such as "input" and "expected" may hold either. They hold labels if the data have such
    columns too, and most of the answers there repeat.
    """
    if not _references(test, options):
        return False
    references = _references(data, options) if data else []
    return 2 * len(set(references)) >= len(references)


def _references(path: Path, options: TableOptions) -> list[tuple[str, ...]]:
    """The true answers of a table of questions. Any other file has none."""
    try:
        return [example.targets for example in QUESTIONS.parse_examples(path, options).examples]
    except RetaugError:
        return []


def answers_on(model: Model, test: ParsedDataset) -> Answers:
    """What the model answers to a user's test cases, with its memory as it is."""
    dataset = model.task.own_dataset("", {"test": usable_cases(model, test).examples}, test.photos)
    return answers(model, model.look_up(dataset, dataset.test))


def compare_on(first: Model, second: Model, test: ParsedDataset, metric: str | None) -> Comparison:
    """The second model's paired difference from the first, on a user's test cases."""
    before = answers_on(first, test)
    after = answers_on(second, test)
    if before.examples != after.examples:
        raise RetaugError(f"{first.name} and {second.name} do not have the same labels.")
    metric = metric or before.metric
    if metric not in before.scores:
        raise RetaugError(f"Cannot compare by {metric!r}; use one of {', '.join(before.scores)}.")
    difference = paired_difference(metric, [before.columns], [after.columns])
    names = _described(first), _described(second)
    return Comparison(*names, metric, difference, None, (0, 0), verdict(difference, metric))


def _described(model: Model) -> str:
    return f"{model.name} with edits" if model.edits else model.name


def usable_cases(model: Model, test: ParsedDataset) -> ParsedDataset:
    """The cases to score. Its notes name those whose label the model lacks."""
    if test.task != model.task.name or not test.examples:
        raise RetaugError(f"There is no test case for {model.name}; give inputs with true answers.")
    test = replace(test, examples=scored_examples(test))
    if not model.labels:
        return replace(test, notes=[])
    test, skipped = with_known_labels(test, model)
    return replace(test, notes=[row.note for row in skipped])
