"""Which entries of a memory make the answers wrong, and do the answers improve without them?

An entry's worth is the sum, over the test cases that read it, of its Shapley value for the true
answer. `trial.py` measures those values and the effect of changes; here they become the result.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.formats.delimited import to_csv
from retaug.data.formats.parsed import FEWEST_EXAMPLES, ParsedDataset
from retaug.edits import Edit
from retaug.explanation import Explanation
from retaug.model import Model
from retaug.own_data.audit import Audit, audit, place_of
from retaug.own_data.cases import usable_cases
from retaug.own_data.trial import HARM, Case, Progress, Proof, Trial, with_truth
from retaug.questions.task import QUESTIONS

# Rows times labels. Beyond this, the regressions on phrases would take longer than all the rest.
_MOST_FOR_PHRASES = 50_000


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
    _trial: Trial = field(repr=False)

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
        return self._trial.mended(self.edits)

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
        return with_truth(self.model, self.model.encode(case.input), case.truth)

    def prove(self, edits: Iterable[Edit]) -> Proof:
        """What these edits do. Any but the suggested ones are labelled as chosen by hand."""
        edits = list(edits)
        if set(edits) == set(self.edits):
            return self.proof
        return self._trial.prove("hand", edits)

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


def audit_memory(
    model: Model,
    data: ParsedDataset,
    test: ParsedDataset,
    progress: Progress,
    resumable: bool = True,
) -> MemoryAudit:
    """Gives the model `data` as its memory, and holds each entry against the cases of `test`.

    A `resumable` run keeps a language model's answers in the workspace.
    """
    kept = [example for example in data.examples if data.splits.get(example.origin) != "test"]
    memory = replace(data, examples=kept)
    model = model.with_memory(memory)
    if not model.reader.reads_neighbors:
        raise RetaugError(f"{model.name} reads no neighbor; choose a retrieval model.")
    if not model.labels and model.task is not QUESTIONS:
        noun = model.task.output_noun
        raise RetaugError(f"A {noun} has no one true answer; audit these data without a test.")
    test = usable_cases(model, test)
    trial = Trial(model, test.examples, progress, resumable)
    labels = _audit_labels(model, kept)
    entries = _entries(trial, kept, labels)
    doubt_proof = None
    if labels:
        disputed = [Edit("remove", entry.id) for entry in entries if entry.suggested_label]
        doubt_proof = trial.prove("doubt", disputed)
    proof = trial.prove_removals()
    return MemoryAudit(model, entries, proof, doubt_proof, labels, memory, test.notes, data, trial)


def _audit_labels(model: Model, examples: list[Example]) -> Audit | None:
    """The audit that needs no cases, if there are labels and enough rows."""
    if not model.labels or len(model.memory) < FEWEST_EXAMPLES:
        return None
    dataset = model.task.own_dataset("", {"train": examples}, None)
    by_phrases = len(examples) * len(model.labels) <= _MOST_FOR_PHRASES
    return audit(dataset, model.memory.encoder, by_phrases)


def _entries(trial: Trial, examples: Sequence[Example], labels: Audit | None) -> list[Entry]:
    """Those to remove, then others that broke a case, then the rest; each part by its worth."""
    worth = trial.worth()
    removed = {edit.id for edit in trial.removals()}
    read = Counter(name for values in trial.values for name in values)
    harm = defaultdict[str, list[tuple[float, int]]](list)
    for row, (case, values) in enumerate(zip(trial.cases, trial.values, strict=True)):
        for name, value in values.items():
            if not case.right and value < -HARM:
                harm[name].append((value, row))
    places = defaultdict[str, list[str]](list)  # copies of a text are one entry
    for example in examples:
        places[example.id].append(place_of(example))
    by_place = {finding.where: finding for finding in (labels.ranking if labels else ())}
    judged = {name: by_place[rows[0]] for name, rows in places.items() if rows[0] in by_place}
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
    return sorted(
        entries, key=lambda e: (not e.remove, not (e.remove or e.broke), e.worth, -(e.doubt or 0))
    )
