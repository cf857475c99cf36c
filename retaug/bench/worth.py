"""How well the audit by test cases finds planted faults: wrong labels, and falsified passages.

These use the workspace's cache, so that texts are encoded once and a stopped run goes on.
"""

import random
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from statistics import mean

import retaug
from retaug.bench.inputs import Rows, with_flips
from retaug.bench.measuring import Measurement
from retaug.common.errors import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import Example
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.data.text import text_id
from retaug.edits import Edit
from retaug.model import Model
from retaug.own_data.cases import answers_on
from retaug.own_data.trial import Trial
from retaug.own_data.vote import load_vote
from retaug.own_data.worth import MemoryAudit, audit_memory
from retaug.questions import xquad
from retaug.questions.passages import passage
from retaug.questions.task import QUESTIONS
from retaug.tasks import REVIEWS

_CLASSES = 30
_ENTRIES = 1200
_CASES = 600
_DRAWS = 3
_CLEAN_DRAWS = 20
_COPIES = 10
_WORST = 15


def labels() -> Iterator[Measurement]:
    """The vote's accuracy on BANKING77's rows that are neither entries nor cases."""
    for share in (0, 0.1, 0.25):
        scores = defaultdict(list)
        for seed in range(_DRAWS):
            entries, cases, fresh = _draw(seed)
            noisy, planted = with_flips(entries, share)
            audited = _audit(load_vote(), _table(noisy), _table(cases))
            removed = {
                "as given": [],
                "by worth": [edit.id for edit in audited.edits],
                "by doubt": [entry.id for entry in audited.entries if entry.suggested_label],
                "the wrong ones": [text_id(noisy[row][0]) for row in planted],
            }
            for way, names in removed.items():
                model = audited.model.with_edits(Edit("remove", name) for name in names)
                scores[way].append(_accuracy(model, fresh))
            scores["true labels"].append(_accuracy(load_vote().with_memory(_table(entries)), fresh))
            scores["gain it reported"].append(100 * audited.proof.difference.value)
        means = {way: mean(by_draw) for way, by_draw in scores.items()}
        yield Measurement(f"worth, with {share:.0%} of the labels wrong", means)


def false_gains() -> Iterator[Measurement]:
    """How often the proof claims a gain for a memory in which no error was planted."""
    verdicts = []
    for seed in range(_CLEAN_DRAWS):
        entries, cases, _ = _draw(seed)
        model = load_vote().with_memory(_table(entries))
        verdicts.append(Trial(model, _table(cases).examples, _ignore).prove_removals().verdict)
    counts = {verdict: verdicts.count(verdict) for verdict in ("better", "worse")}
    yield Measurement(f"verdicts on {_CLEAN_DRAWS} clean memories", dict(counts))


def speed() -> Iterator[Measurement]:
    """BANKING77 has only 10,003 rows, so the cases are entries too. None retrieves itself."""
    rows, _ = with_flips(_banking()[:10_000], 0.1)
    entries = _table(rows)
    cases = _table(random.Random(0).sample(_banking()[:10_000], 2000))
    model = load_vote()
    model.with_memory(entries)  # which encodes them
    started = time.process_time()
    _audit(model, entries, cases)
    seconds = time.process_time() - started
    yield Measurement("worth of 10,000 entries, by 2,000 cases", {"processor seconds": seconds})


def passages() -> Iterator[Measurement]:
    """XQuAD's paragraphs, and copies of ten in which a number that is asked for was changed.

    First just those ten questions are asked. Then each of the ten paragraphs gets a second one,
    which its copy answers rightly.
    """
    paragraphs, dataset = xquad.read(data_folder() / xquad.FILE)
    texts = {paragraph.id: paragraph.input for paragraph in paragraphs.examples}
    questions = [*dataset.validation, *dataset.test]
    random.Random(0).shuffle(questions)
    numeric = {q.group: q for q in questions if q.targets[0].isdecimal()}
    falsified = list(numeric.values())[:_COPIES]
    copies = []
    second_questions = []
    for question in falsified:
        number = question.targets[0]
        text = texts[str(question.group)].replace(number, str(int(number) + 7))
        copies.append(passage(text, "copy"))
        on_paragraph = (q for q in questions if q.group == question.group)
        second_questions.append(next(q for q in on_paragraph if number not in q.targets[0]))
    memory = ParsedDataset(QUESTIONS.name, examples=[*paragraphs.examples, *copies])
    model = retaug.load(QUESTIONS.default_model)
    for asked in (falsified, falsified + second_questions):
        cases = [Example(question.id, question.input, question.targets) for question in asked]
        audited = _audit(model, memory, ParsedDataset(QUESTIONS.name, examples=cases))
        worst = [entry.where for entry in audited.entries[:_WORST]]
        removed = [entry.where for entry in audited.entries if entry.remove]
        values = {
            f"copies among the first {_WORST}": worst.count("copy"),
            "copies to remove": removed.count("copy"),
            "all to remove": len(removed),
            "passages read": sum(entry.read > 0 for entry in audited.entries),
        }
        yield Measurement(f"worth of passages, by {len(asked)} questions", dict(values))


@cache
def _banking() -> Rows:
    path = data_folder() / "banking" / "train.csv.xz"
    if not path.is_file():
        raise RetaugError(f"There is no {path}; put BANKING77's train.csv there, packed with xz.")
    distinct = {example.id: example for example in parse_dataset(path, TableOptions()).examples}
    return [(example.input, example.targets[0]) for example in distinct.values()]


def _draw(seed: int) -> tuple[Rows, Rows, Rows]:
    """Some classes' rows, cut into entries, test cases, and fresh rows to judge the outcome on."""
    draw = random.Random(seed)
    rows = _banking()
    classes = draw.sample(sorted({label for _, label in rows}), _CLASSES)
    rows = [(text, label) for text, label in rows if label in classes]
    draw.shuffle(rows)
    return rows[:_ENTRIES], rows[_ENTRIES : _ENTRIES + _CASES], rows[_ENTRIES + _CASES :]


def _table(rows: Rows) -> ParsedDataset:
    examples = [
        Example(text_id(text), text, (label,), origin=f"row {number}")
        for number, (text, label) in enumerate(rows, 1)
    ]
    return ParsedDataset(REVIEWS.name, examples=examples)


def _audit(model: Model, entries: ParsedDataset, cases: ParsedDataset) -> MemoryAudit:
    return audit_memory(model, entries, cases, _ignore)


def _ignore(done: int, total: int) -> None:
    """Takes the place of a progress bar."""


def _accuracy(model: Model, rows: Rows) -> float:
    return 100 * answers_on(model, _table(rows)).scores["accuracy"]
