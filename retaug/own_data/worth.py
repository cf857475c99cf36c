"""Which entries of a memory make the answers wrong, and do the answers improve without them?

An entry's worth is the sum, over the test cases that read it, of its Shapley value for the true
answer. Removing the entries that the cases blame must look good on those very cases. So the proof
goes by folds: each case is answered again without the entries that the *other* folds blame.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.files import digest, workspace
from retaug.data.dataset import Example, families
from retaug.data.formats.delimited import to_csv
from retaug.data.formats.frames import TableLike, as_place
from retaug.data.formats.parsed import FEWEST_EXAMPLES, ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.edits import Edit
from retaug.evaluation.comparison import Comparison
from retaug.evaluation.evaluator import Answers, answers
from retaug.evaluation.experiment import scored_examples, with_known_labels
from retaug.evaluation.intervals import Interval, mean_interval, paired_difference, verdict
from retaug.evaluation.metrics import answer_f1
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.own_data.audit import Audit, Finding, audit, place_of
from retaug.questions.task import QUESTIONS
from retaug.readers.base import UNSTEERED, Context
from retaug.store import memories
from retaug.tasks import REVIEWS
from retaug.tasks.task import Encoded, Task

_FOLDS = 10
_HARM = 0.05  # of probability: an entry that costs the true answers less is left alone
_RIGHT = 0.5  # the F1 from which an answer to a question counts as right
_ENOUGH_CASES = 100  # with fewer, an unclear difference says nothing
_FEWEST_CHANGES = 6  # fewer cases, even if all changed one way, happen by chance in over 1 of 20
_EXACT_UP_TO = 4  # neighbors, even for a reader that is slow
_BASES = {
    "worth": "Each case was answered without the entries that the other cases blame.",
    "doubt": "The labels were doubted without a look at the cases.",
    "hand": "You chose these changes after seeing the cases, so this is no proof; try new cases.",
}
Progress = Callable[[int, int], object]  # takes how many steps are done, and of how many


@dataclass(frozen=True)
class Case:
    """A test case, and what the model answers with the memory as it was given."""

    where: str
    input: str
    truth: str
    output: str
    right: bool


@dataclass(frozen=True)
class Entry:
    id: str
    where: str  # its line, or its file and page
    text: str
    label: str | None
    worth: float  # below 0, it does harm
    read: int  # by how many cases
    broke: tuple[Case, ...]  # wrong answers in which it counted against the truth, the worst first
    doubt: float | None  # the probability that its label is wrong, by the other entries alone
    suggested_label: str | None
    remove: bool  # the suggestion


@dataclass(frozen=True)
class Proof:
    """The score before and after some changes to the memory, paired by case."""

    basis: str  # what chose the changes: "worth", "doubt" or "hand"
    metric: str
    cases: int
    before: float
    after: float
    difference: Interval
    fixed: tuple[Case, ...]
    broken: tuple[Case, ...]

    @property
    def verdict(self) -> str:
        """One of: better, worse, too close to call, too few cases, chosen by hand."""
        if self.basis == "hand":
            return "chosen by hand"
        if self.difference.leaves_out_zero and len(self.fixed + self.broken) >= _FEWEST_CHANGES:
            return "better" if self.difference.low > 0 else "worse"
        return "too few cases" if self.cases < _ENOUGH_CASES else "too close to call"

    @property
    def summary(self) -> str:
        value, low, high = self.difference
        lead = {
            "better": "The answers get better",
            "worse": "The answers get worse",
            "too close to call": "There is no clear difference",
            "too few cases": f"{self.cases:,} cases are too few to tell",
            "chosen by hand": "With your own changes",
        }[self.verdict]
        return (
            f"{lead}: {self.metric} goes from {self.before:.3f} to {self.after:.3f} "
            f"({value:+z.3f}, 95% interval {low:+z.3f} to {high:+z.3f}), "
            f"with {len(self.fixed):,} of {self.cases:,} cases fixed and {len(self.broken):,} "
            f"broken. {_BASES[self.basis]}"
        )


@dataclass(frozen=True, eq=False)
class MemoryAudit:
    """What `retaug.audit` gives when it has test cases."""

    model: Model  # with the memory as it was given
    entries: list[Entry] = field(repr=False)  # all of them, the most harmful first
    proof: Proof  # of the suggestions
    doubt_proof: Proof | None = field(repr=False)  # of removing the disputed labels alone
    labels: Audit | None = field(repr=False)  # the audit that needs no cases
    memory: ParsedDataset = field(repr=False)  # as it was read, without rows that are for the test
    notes: list[str] = field(repr=False)  # on cases that were left out
    _data: ParsedDataset = field(repr=False)
    _trial: "_Trial" = field(repr=False)

    @property
    def cases(self) -> list[Case]:
        return self._trial.cases

    @property
    def edits(self) -> list[Edit]:
        """The suggested removals."""
        return [Edit("remove", entry.id) for entry in self.entries if entry.remove]

    @property
    def mended(self) -> Model:
        """The model without the entries that it is suggested to remove."""
        return _edited(self.model, self.edits)

    @property
    def suffix(self) -> str:
        """The ending of the file that `cleaned` gives."""
        return self._data.suffix if self._data.has_labels else ".csv"

    def edits_to(self, mended: ParsedDataset) -> list[Edit]:
        """The edits that make the memory of the data into that of a mended copy of them."""
        in_memory = {(example.id, example.origin) for example in self.memory.examples}
        kept = [example for example in mended.examples if (example.id, example.origin) in in_memory]
        # Of copies, the first row is the entry.
        before = {example.id: example.targets for example in reversed(self.memory.examples)}
        after = {example.id: example.targets for example in reversed(kept)}
        edits = []
        for entry in self.entries:
            if entry.id in before and entry.id not in after:
                edits.append(Edit("remove", entry.id))
            elif before.get(entry.id) != after.get(entry.id):
                edits.append(Edit("relabel", entry.id, after[entry.id][0]))
        return edits

    def explain(self, case: Case) -> Explanation:
        """The case with its true answer, whose sources are then the entries' values."""
        return _with_truth(self.model, self.model.encode(case.input), case.truth)

    def prove(self, edits: Iterable[Edit]) -> Proof:
        """What these edits do. Any but the suggested ones are labelled as chosen by hand."""
        edits = list(edits)
        if set(edits) == set(self.edits):
            return self.proof
        return self._trial.proof("hand", self._trial.outputs(_edited(self.model, edits)))

    def cleaned(self, edits: Iterable[Edit] | None = None) -> bytes:
        """The table in its own form, with the edits made, by default the suggested ones. For
        documents, it is a CSV file of the passages to remove."""
        by_id = {edit.id: edit.target or None for edit in (self.edits if edits is None else edits)}
        if not self._data.has_labels:
            listed = [entry for entry in self.entries if entry.id in by_id]
            rows = [(e.where, round(e.worth, 3), len(e.broke), e.text) for e in listed]
            return to_csv(("where", "worth", "cases broken", "passage"), rows)
        fixes = {e.origin: by_id[e.id] for e in self.memory.examples if e.id in by_id}
        return self._data.fixed(fixes).written(self._data)


def read_both(
    data: TableLike, test: TableLike, options: TableOptions, task: Task | None = None
) -> tuple[ParsedDataset, ParsedDataset]:
    """The entries and the cases. Without a `task`, cases that are questions make it documents."""
    if task is None:
        task = QUESTIONS if holds_questions(as_place(test), options) else REVIEWS
    cases = task.parse_examples(Path(as_place(test, task.columns)), options)
    return memories.read(data, task, options), cases


def holds_questions(path: str | Path, options: TableOptions) -> bool:
    try:
        QUESTIONS.parse_examples(Path(path), options)
    except RetaugError:
        return False
    return True


def answers_on(model: Model, test: ParsedDataset) -> Answers:
    """What the model answers to a user's test cases, with its memory as it is."""
    dataset = model.task.own_dataset("", {"test": _usable(model, test).examples}, test.photos)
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
    names = [model.name + (" with edits" if model.edits else "") for model in (first, second)]
    return Comparison(*names, metric, difference, None, (0, 0), verdict(difference, metric))


def _usable(model: Model, test: ParsedDataset) -> ParsedDataset:
    """The cases to score. Its notes name those whose label the model lacks."""
    if test.task != model.task.name or not test.examples:
        raise RetaugError(f"There is no test case for {model.name}; give inputs with true answers.")
    test = replace(test, examples=scored_examples(test))
    skipped = []
    if model.labels:
        test, skipped = with_known_labels(test, model)
    return replace(test, notes=[row.note for row in skipped])


def audit_memory(
    model: Model, data: ParsedDataset, test: ParsedDataset, progress: Progress
) -> MemoryAudit:
    """Gives the model `data` as its memory, and holds each entry against the cases of `test`."""
    kept = [example for example in data.examples if data.splits.get(example.origin) != "test"]
    memory = replace(data, examples=kept)
    model = model.with_memory(memory)
    if not model.reader.reads_neighbors:
        raise RetaugError(f"{model.name} reads no neighbor; choose a retrieval model.")
    if not model.labels and model.task is not QUESTIONS:
        noun = model.task.output_noun
        raise RetaugError(f"A {noun} has no one true answer; audit these data without a test.")
    test = _usable(model, test)
    trial = _Trial(model, test.examples, progress)

    labels = None
    if model.labels and len(model.memory) >= FEWEST_EXAMPLES:
        labels = audit(model.task.own_dataset("", {"train": kept}, None), model.memory.encoder)
    by_place = {finding.where: finding for finding in labels.ranking} if labels else {}
    judged: dict[str, Finding] = {}  # by entry; of copies, the first row is the memory's
    for example in kept if labels else ():
        if example.id in model.memory.rows:
            judged.setdefault(example.id, by_place[place_of(example)])
    doubt_proof = None
    if labels:
        disputed = [Edit("remove", name) for name, row in judged.items() if row.suggested_label]
        doubt_proof = trial.proof("doubt", trial.outputs(_edited(model, disputed)))

    outputs = [case.output for case in trial.cases]
    for fold in np.unique(trial.folds):
        inside = np.flatnonzero(trial.folds == fold).tolist()
        blamed = _to_remove(trial.worth(np.flatnonzero(trial.folds != fold)), judged)
        mended = _edited(model, [Edit("remove", name) for name in sorted(blamed)])
        for row, output in zip(inside, trial.outputs(mended, inside), strict=True):
            outputs[row] = output
    proof = trial.proof("worth", outputs)
    entries = _entries(trial, kept, judged)
    return MemoryAudit(model, entries, proof, doubt_proof, labels, memory, test.notes, data, trial)


def _to_remove(worth: dict[str, float], judged: dict[str, Finding]) -> set[str]:
    """The entries that do harm."""
    return {name for name, value in worth.items() if value < -_HARM}


def _entries(
    trial: "_Trial", examples: Sequence[Example], judged: dict[str, Finding]
) -> list[Entry]:
    worth = trial.worth(range(len(trial.cases)))
    removed = _to_remove(worth, judged)
    read = Counter(name for values in trial.values for name in values)
    harm = defaultdict[str, list[tuple[float, int]]](list)
    for row, (case, values) in enumerate(zip(trial.cases, trial.values, strict=True)):
        for name, value in values.items():
            if not case.right and value < -_HARM:
                harm[name].append((value, row))
    places = defaultdict[str, list[str]](list)  # copies of a text are one entry
    for example in examples:
        places[example.id].append(place_of(example))
    memory = trial.model.memory
    entries = [
        Entry(
            id=entry.id,
            where=", ".join(places[entry.id]) or entry.id,
            text=entry.text or "",
            label=entry.label,
            worth=worth.get(entry.id, 0.0),
            read=read[entry.id],
            broke=tuple(trial.cases[row] for _, row in sorted(harm[entry.id])),
            doubt=judged[entry.id].score if entry.id in judged else None,
            suggested_label=judged[entry.id].suggested_label if entry.id in judged else None,
            remove=entry.id in removed,
        )
        for entry in memory.entries(memory.ids)
    ]
    return sorted(entries, key=lambda entry: (entry.worth, -(entry.doubt or 0)))


def _edited(model: Model, edits: Sequence[Edit]) -> Model:
    return model.with_edits([*model.edits, *edits])


def _with_truth(model: Model, source: Encoded, truth: str) -> Explanation:
    if not model.labels:
        options: dict[str, Any] = {"answer": truth}
        return model.explain(source, **options)
    explanation = model.explain(source)
    label = model.labels[model.reader.label_id(truth)]
    return replace(explanation, output=label, probabilities={label: 0} | explanation.probabilities)


class _Trial:
    """A model's answers to the test cases, and each neighbor's value for the true ones."""

    def __init__(self, model: Model, examples: Sequence[Example], progress: Progress) -> None:
        self.model = model
        self.examples = examples
        self.dataset = model.task.own_dataset("", {"test": examples}, None)
        self.journal = _Journal(model)
        split = model.look_up(self.dataset, examples)
        self.sources = split.encoded(range(len(examples)))
        self.cases: list[Case] = []
        self.values: list[dict[str, float]] = []  # for each case, by the id of each neighbor
        for row, example in enumerate(examples):
            context = _context(model, split.neighbors[row])
            truth = example.targets[0]
            output = self._output(model, row, context)
            right = self._score(output, truth) >= _RIGHT
            self.cases.append(Case(place_of(example), example.input, truth, output, right))
            question = ["values", example.input, truth, *_read(model, context)]
            values = self.journal.recall(question, partial(self._values, row, context))
            self.values.append(dict(zip(context.ids, values, strict=True)))
            progress(row + 1, len(examples))
        # Copies of a case, and the cases of one group, stay in one fold.
        contents = [model.task.content_id(example.input) for example in examples]
        _, family = np.unique(families(contents, [e.group for e in examples]), return_inverse=True)
        self.folds = np.random.default_rng(0).permutation(family.max() + 1)[family] % _FOLDS

    def worth(self, rows: Iterable[int]) -> dict[str, float]:
        """Each entry's values, summed over these cases."""
        sums = defaultdict[str, float](float)
        for row in rows:
            for name, value in self.values[row].items():
                sums[name] += value
        return dict(sums)

    def outputs(self, model: Model, rows: Sequence[int] | None = None) -> list[str]:
        """What the model, with another memory, answers to these cases; by default to all."""
        rows = range(len(self.examples)) if rows is None else rows
        split = model.look_up(self.dataset, [self.examples[row] for row in rows])
        contexts = (_context(model, neighbors) for neighbors in split.neighbors)
        return list(map(partial(self._output, model), rows, contexts))

    def proof(self, basis: str, outputs: Sequence[str]) -> Proof:
        before = np.array([self._score(case.output, case.truth) for case in self.cases])
        after = np.array(list(map(self._score, outputs, (case.truth for case in self.cases))))
        pairs = list(zip(self.cases, after >= _RIGHT, strict=True))
        return Proof(
            basis,
            "accuracy" if self.model.labels else "F1",
            len(self.cases),
            float(before.mean()),
            float(after.mean()),
            mean_interval(after - before),
            fixed=tuple(case for case, right in pairs if right and not case.right),
            broken=tuple(case for case, right in pairs if case.right and not right),
        )

    def _score(self, output: str, truth: str) -> float:
        if self.model.labels:
            return float(output == self.model.labels[self.model.reader.label_id(truth)])
        return answer_f1(output, [truth])

    def _output(self, model: Model, row: int, context: Context) -> str:
        def answer() -> str:
            return model.reader.generate([self.sources[row]], [context], UNSTEERED)[0].output

        question = ["output", self.examples[row].input, *_read(model, context)]
        return str(self.journal.recall(question, answer))

    def _values(self, row: int, context: Context) -> list[float]:
        """Each neighbor's Shapley value for the true answer: for several words, their mean."""
        if not len(context):
            return []
        source = self.sources[row]
        explanation = _with_truth(self.model, source, self.examples[row].targets[0])
        exact = 2 ** (_EXACT_UP_TO + self.model.task.withholds_input)
        budget = max(self.model.reader.budget(source), exact)
        sources = self.model.sources(replace(explanation, context=context), budget=budget)
        return list(sources.values[:, 1:].mean(0).tolist())


def _context(model: Model, neighbors: np.ndarray) -> Context:
    return model.reader.context(model.memory, neighbors[neighbors >= 0].tolist())


def _read(model: Model, context: Context) -> list[str]:
    """The texts and labels that a context stands for."""
    return [f"{entry.label} {entry.text}" for entry in model.memory.entries(context.ids)]


class _Journal:
    """Remembers answers by all that was read. A language model's are also kept in the workspace,
    so that a run that was stopped goes on, and one with a mended memory asks only what is new."""

    def __init__(self, model: Model) -> None:
        self._known: dict[str, Any] = {}
        self._path: Path | None = None
        if model.name.startswith(hub.PREFIX):
            versions = metadata.version("retaug"), hub.version(model.name.removeprefix(hub.PREFIX))
            name = digest(repr((model.name, versions, model.reader.prompt, model.labels)))
            self._path = workspace() / "cache" / "audits" / f"{name}.jsonl"
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
            for line in self._path.read_text("ascii", errors="replace").splitlines():
                with suppress(ValueError, TypeError):  # a kill may have cut it short
                    self._known |= json.loads(line)

    def recall(self, question: Sequence[str], answer: Callable[[], Any]) -> Any:
        key = digest(*question)
        if key not in self._known:
            self._known[key] = answer()
            if self._path:
                with self._path.open("a", encoding="ascii") as file:
                    file.write("\n" + json.dumps({key: self._known[key]}))
        return self._known[key]
