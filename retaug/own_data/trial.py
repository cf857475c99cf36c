"""Puts a memory on trial: what each test case owes to its neighbors, and what changes then do.

Removing the entries that the cases blame must look good on those very cases. So the proof goes by
folds: each case is answered again without the entries that the *other* folds blame.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from retaug.common import hub
from retaug.common.files import digest, workspace
from retaug.data.dataset import Example, families
from retaug.edits import Edit
from retaug.evaluation.intervals import Interval, mean_interval
from retaug.evaluation.metrics import answer_f1
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.own_data.audit import place_of
from retaug.own_data.vote import VoteReader, worth_to_entries
from retaug.readers.base import UNSTEERED, Context
from retaug.tasks.task import Encoded

_FOLDS = 10
HARM = 0.05  # of probability: an entry that costs the true answers less is left alone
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


class Trial:
    """A model's answers to the test cases, and each neighbor's value for the true ones."""

    def __init__(
        self, model: Model, examples: Sequence[Example], progress: Progress, resumable: bool = True
    ) -> None:
        self.model = model
        self.examples = examples
        self.progress = progress
        self.dataset = model.task.own_dataset("", {"test": examples}, None)
        self.journal = _Journal(model, resumable)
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
            progress(row + 1, 2 * len(examples))  # the proof answers each case once more
        # Copies of a case, and the cases of one group, stay in one fold.
        contents = [model.task.content_id(example.input) for example in examples]
        _, family = np.unique(families(contents, [e.group for e in examples]), return_inverse=True)
        self.folds = np.random.default_rng(0).permutation(family.max() + 1)[family] % _FOLDS
        # The vote is cheap enough to ask for every entry too. One that is also a case would
        # carry that case's label into its own fold.
        is_vote = isinstance(model.reader, VoteReader)
        self.worth_to_entries = worth_to_entries(model, set(contents)) if is_vote else {}

    def worth(self, rows: Iterable[int] | None = None) -> dict[str, float]:
        """Each entry's values, summed over these cases; by default over all."""
        sums = defaultdict[str, float](float)
        for row in range(len(self.cases)) if rows is None else rows:
            for name, value in self.values[row].items():
                sums[name] += value
        return dict(sums)

    def removals(self, rows: Iterable[int] | None = None) -> list[Edit]:
        """The edits that remove the entries which these cases, and the other entries, blame."""
        worth = defaultdict(float, self.worth(rows))
        for name, value in self.worth_to_entries.items():
            worth[name] += value
        blamed = sorted((name for name in worth if worth[name] < -HARM), key=worth.__getitem__)
        removable = len(self.model.memory) - self.model.task.fewest_groups
        return [Edit("remove", name) for name in blamed[:removable]]

    def mended(self, edits: Iterable[Edit]) -> Model:
        return self.model.with_edits([*self.model.edits, *edits])

    def prove_removals(self) -> Proof:
        """What removing the blamed entries does, to cases that had no part in blaming them."""
        outputs: dict[int, str] = {}
        for fold in np.unique(self.folds):
            inside = np.flatnonzero(self.folds == fold).tolist()
            removals = self.removals(np.flatnonzero(self.folds != fold))
            outputs |= zip(inside, self._outputs(removals, inside), strict=True)
            self.progress(len(self.cases) + len(outputs), 2 * len(self.cases))
        return self._proof("worth", [outputs[row] for row in range(len(self.cases))])

    def prove(self, basis: str, edits: Iterable[Edit]) -> Proof:
        """What these edits do to all the cases."""
        return self._proof(basis, self._outputs(edits, range(len(self.cases))))

    def _outputs(self, edits: Iterable[Edit], rows: Sequence[int]) -> list[str]:
        """What the model answers to these cases, once its memory has these edits."""
        model = self.mended(edits)
        split = model.look_up(self.dataset, [self.examples[row] for row in rows])
        contexts = (_context(model, neighbors) for neighbors in split.neighbors)
        return list(map(partial(self._output, model), rows, contexts))

    def _proof(self, basis: str, outputs: Sequence[str]) -> Proof:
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
        explanation = with_truth(self.model, source, self.examples[row].targets[0])
        exact = 2 ** (_EXACT_UP_TO + self.model.task.withholds_input)
        budget = max(self.model.reader.budget(source), exact)
        sources = self.model.sources(replace(explanation, context=context), budget=budget)
        return list(sources.values[:, 1:].mean(0).tolist())


def with_truth(model: Model, source: Encoded, truth: str) -> Explanation:
    """The explanation of an input as if the model had given the true answer."""
    if not model.labels:
        options: dict[str, Any] = {"answer": truth}
        return model.explain(source, **options)
    explanation = model.explain(source)
    label = model.labels[model.reader.label_id(truth)]
    return replace(explanation, output=label, probabilities={label: 0} | explanation.probabilities)


def _context(model: Model, neighbors: np.ndarray) -> Context:
    return model.reader.context(model.memory, neighbors[neighbors >= 0].tolist())


def _read(model: Model, context: Context) -> list[str]:
    """The texts and labels that a context stands for."""
    return [f"{entry.label} {entry.text}" for entry in model.memory.entries(context.ids)]


class _Journal:
    """Remembers answers by all that was read. A language model's are also kept in the workspace,
    so that a run that was stopped goes on, and one with a mended memory asks only what is new."""

    def __init__(self, model: Model, resumable: bool) -> None:
        self._known: dict[str, Any] = {}
        self._path: Path | None = None
        if resumable and model.name.startswith(hub.PREFIX):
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
