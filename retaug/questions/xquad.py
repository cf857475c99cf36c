"""How well a reader answers XQuAD's questions, and how well its sources and marks can be trusted.

The first third of the articles serves to choose the least support, and the others to report on.
"""

import json
import lzma
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import data_folder, write_json
from retaug.common.progress import tracked
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.evaluation.conditions import Neighborhood
from retaug.evaluation.evaluator import answers_under
from retaug.evaluation.experiment import sampled
from retaug.pretrained.transformer import Pretrained
from retaug.questions.answering import QuestionAnswerer
from retaug.questions.model import Answerer, answerer_card
from retaug.questions.passages import QUESTION, passage
from retaug.questions.results import COUNTS, RIGHT
from retaug.questions.task import LEAST_GAIN, AnswerSteering
from retaug.readers.base import Context
from retaug.store.arrays import FORMAT, load_json

FILE = Path("xquad", "trial.json.xz")
SIZES = {"validation": 30, "test": 120}
Row = dict[str, Any]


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


def reproduce(path: Path, sizes: Mapping[str, int] = SIZES) -> dict[str, Any]:
    """Adds to the rows at `path` until each split has its size, so a stopped run can go on."""
    paragraphs, questions = read(data_folder() / FILE)
    card = answerer_card(hub.PREFIX + hub.ANSWERER)
    model = Answerer.around(card, QuestionAnswerer(Pretrained(hub.ANSWERER)))
    model = model.with_memory(paragraphs)
    kept: dict[str, Any] = (
        load_json(path)
        if path.is_file()
        else {"format": FORMAT, "reader": card.name, "least_support": LEAST_GAIN, "rows": {}}
    )
    for split, size in sizes.items():
        examples, rows = questions.splits[split], kept["rows"].setdefault(split, [])
        drawn = sampled(examples, len(examples) - 1)  # so that a larger sample holds a smaller
        for example in tracked(drawn[len(rows) : size], f"Asking the {split} questions"):
            rows.append(_row(model, questions, example, whole=split == "test"))
            write_json(path, kept)
    return kept


def _row(model: Answerer, questions: Dataset, example: Example, whole: bool) -> Row:
    """Unless it is `whole`, only the support is measured, and among two passages."""
    split = model.look_up(questions, [example], max(COUNTS))
    (source,) = split.encoded([0])
    read = Neighborhood(model, split).nearest(0, 4 if whole else 2)
    row: Row = {"id": example.id}
    if whole:
        found = answers_under(model, split, COUNTS)
        row["f1"] = {str(n): answers.scores["answer_f1"] for n, answers in found.items()}
    if example.group not in read.ids:
        return row

    def support(context: Context) -> float:
        (output,) = model.reader.generate(
            [source], [context], AnswerSteering(answer=example.targets[0])
        )
        return float(min(token.support for token in output.tokens if token.support is not None))

    place = read.ids.index(example.group)
    others = read.keeping(n for n in range(len(read)) if n != place)
    row["support"] = {"with": support(read), "without": support(others)}
    if whole and row["f1"]["4"] >= RIGHT:
        explanation = model.explain(source, neighbor=read.ids)
        row["first"] = {
            "effect": bool(sources(explanation).values[:, 1:].mean(0).argmax() == place),
            "attention": bool(explanation.attention["examples"].mean(0).argmax() == place),
            "similarity": place == 0,
        }
    return row


def best_threshold(rows: Sequence[Row]) -> float:
    """The middle of the range that makes the fewest mistakes."""
    pairs = np.array([[*row["support"].values()] for row in rows if "support" in row])
    tried = np.arange(0, 10, 0.1)[:, None]
    mistakes = (pairs[:, 0] < tried).sum(1) + (pairs[:, 1] >= tried).sum(1)
    return round(float(np.median(tried[mistakes == mistakes.min()])), 1)
