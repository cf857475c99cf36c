"""How well a reader answers XQuAD's questions, and how well its sources and marks can be trusted.

The first third of the articles serves to choose the least gain, and the others to report on.
"""

import json
import lzma
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common.errors import RetaugError
from retaug.common.files import data_folder, write_json
from retaug.common.progress import tracked
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.evaluation.conditions import Neighborhood
from retaug.evaluation.evaluator import answers_under
from retaug.evaluation.experiment import sampled
from retaug.questions.claims import status_of
from retaug.questions.model import Answerer
from retaug.questions.passages import QUESTION, passage
from retaug.questions.results import COUNTS, RIGHT, Row, begun
from retaug.questions.task import LEAST_GAIN, AnswerSteering
from retaug.readers.base import Output
from retaug.tasks.splits import Split

FILE = Path("xquad", "trial.json.xz")
SIZES = {"validation": 30, "test": 120}
_SUBSETS = 8  # of four passages, for their effects: those of the given order and of its reverse


def read(path: Path) -> tuple[ParsedDataset, Dataset]:
    """The paragraphs, and the questions. A question's group is the id of its paragraph."""
    if not path.is_file():
        raise RetaugError(f"There is no {path}; put XQuAD's English file there, packed with xz.")
    articles = json.loads(lzma.decompress(path.read_bytes()))["data"]
    paragraphs, splits = ParsedDataset(QUESTION), (list[Example](), list[Example]())
    for n, article in enumerate(articles):
        for one in article["paragraphs"]:
            paragraphs.examples.append(own := passage(one["context"], f"article {n + 1}"))
            splits[3 * n >= len(articles)].extend(
                Example(qa["id"], qa["question"], tuple(a["text"] for a in qa["answers"]), own.id)
                for qa in one["qas"]
            )
    return paragraphs, Dataset("", [], *splits, task=QUESTION)


def reproduce(model: Answerer, path: Path, sizes: Mapping[str, int] = SIZES) -> dict[str, Any]:
    """Adds to the rows at `path` until each split has its size, so a stopped run can go on."""
    paragraphs, questions = read(data_folder() / FILE)
    model = model.with_memory(paragraphs)
    kept = begun(path, reader=model.name, least_gain=LEAST_GAIN)
    for name, size in sizes.items():
        examples = questions.splits[name]
        rows = kept["rows"].setdefault(name, [])
        drawn = sampled(examples, len(examples) - 1)  # so that a larger sample holds a smaller
        for example in tracked(drawn[len(rows) : size], f"Asking the {name} questions"):
            split = model.look_up(questions, [example], max(COUNTS))
            if name == "validation":
                rows.append(_validation_row(model, split))
            else:
                rows.append(_test_row(model, split))
            write_json(path, kept)
    return kept


def _validation_row(model: Answerer, split: Split) -> Row:
    """The least gain among the right answer's words, with its paragraph and without."""
    row: Row = {"id": split.examples[0].id}
    for name, output in _right_answer(model, split, count=2).items():
        gains = [token.support for token in output.tokens if token.support is not None]
        row.setdefault("gain", {})[name] = min(gains)
    return row


def _test_row(model: Answerer, split: Split) -> Row:
    (example,) = split.examples
    by_count = answers_under(model, split, COUNTS)
    f1 = {str(count): answers.scores["answer_f1"] for count, answers in by_count.items()}
    row: Row = {"id": example.id, "f1": f1}
    for name, output in _right_answer(model, split, count=4).items():
        row.setdefault("marked", {})[name] = status_of(output.sentences) == "unsupported"
    if "marked" in row and f1["4"] >= RIGHT:
        row["first"] = _is_first(model, split)
    return row


def _right_answer(model: Answerer, split: Split, count: int) -> dict[str, Output]:
    """The right answer, judged "with" the nearest paragraphs and "without" its own among them.

    It is empty if its own was not retrieved.
    """
    (example,) = split.examples
    nearest = Neighborhood(model, split).nearest(0, count)
    if example.group not in nearest.ids:
        return {}
    others = nearest.keeping(n for n, name in enumerate(nearest.ids) if name != example.group)
    steering = AnswerSteering(answer=example.targets[0])
    outputs = model.reader.generate(split.encoded([0, 0]), [nearest, others], steering)
    return dict(zip(("with", "without"), outputs, strict=True))


def _is_first(model: Answerer, split: Split) -> dict[str, bool]:
    """Whether each measure puts the question's own paragraph first, of the four that are read."""
    ids = Neighborhood(model, split).nearest(0, 4).ids
    place = ids.index(str(split.examples[0].group))
    explanation = model.explain(split.encoded([0])[0], neighbor=ids)
    firsts = {
        "effect": sources(explanation, _SUBSETS).values[:, 1:].mean(0).argmax(),
        "attention": explanation.attention["examples"].mean(0).argmax(),
        "similarity": 0,
    }
    return {measure: bool(first == place) for measure, first in firsts.items()}


def best_threshold(rows: Sequence[Row]) -> float:
    """The least gain: the middle of the range that makes the fewest mistakes."""
    pairs = np.array([[*row["gain"].values()] for row in rows if "gain" in row])
    tried = np.arange(0, 10, 0.1)[:, None]
    mistakes = (pairs[:, 0] < tried).sum(1) + (pairs[:, 1] >= tried).sum(1)
    return round(float(np.median(tried[mistakes == mistakes.min()])), 1)
