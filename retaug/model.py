"""A model is a retriever and a reader: the one finds an input's neighbors, the other answers.

Here is what every model can do. `trained.py` adds what needs one of our own networks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self

import numpy as np
from PIL import Image
from typing_extensions import TypeVar

from retaug.analysis.sources import (
    Effect,
    NeighborEffect,
    Sources,
    effects,
    neighbor_effects,
    sources,
)
from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.frames import TableLike
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import PhotoLike
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.edits import Edit, addition, edited, fitting, swapped
from retaug.explanation import Explanation
from retaug.readers.base import BaseReader, DatasetReader, Output, Steering
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import Retriever
from retaug.selection import Selected, Selection, select
from retaug.store import checkpoints
from retaug.store import edits as saved_edits
from retaug.store import memories as saved_memories
from retaug.store.cards import AnyCard, Card
from retaug.store.collections import encode_input
from retaug.tasks.splits import Split, look_up
from retaug.tasks.task import Encoded, Task

Input = PhotoLike | Explanation | Encoded
Reader = TypeVar("Reader", bound=BaseReader, covariant=True, default=BaseReader)
MAX_BUDGET = 2**17  # subsets of the sources
_IDLE_EDITS = "Edits that do not apply to this memory, and are kept"


@dataclass(frozen=True, eq=False, repr=False)
class Model(Generic[Reader]):
    """A task, a retriever and a reader; get one from `load`, `train`, `wrap` or `answerer`.

    It never changes, so threads may share it. An edit or another memory gives a new Model.
    """

    card: AnyCard
    retriever: Retriever
    reader: Reader
    edits: tuple[Edit, ...] = ()
    all_edits: tuple[Edit, ...] = ()  # its `edits`, and those that only another model can take
    notes: tuple[str, ...] = ()  # what was assumed, skipped or left unread of another memory
    has_own_memory: bool = True
    _before_edits: Self | None = None

    def __repr__(self) -> str:
        return f"<retaug.Model {self.name}>"

    @classmethod
    def of(cls, card: Card) -> Self:
        """The model that is stored with this card."""
        retriever, reader = checkpoints.load(card)
        return cls(card, retriever, reader)  # type: ignore[arg-type]

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def title(self) -> str:
        return self.card.title

    @property
    def task(self) -> Task:
        return self.reader.task

    @property
    def memory(self) -> Memory:
        return self.retriever.memory

    @property
    def labels(self) -> list[str]:
        """A classifier's classes; empty for a captioner."""
        return list(self.reader.labels)

    @property
    def options(self) -> set[str]:
        """The options of `explain` that can steer this model, such as "share" and "beam"."""
        return set(self.reader.options)

    # Answering

    def explain(
        self,
        source: Input,
        *,
        k: int = 5,
        neighbor: str | Sequence[str] = "nearest",
        target: str | Sequence[str] | None = None,
        share: float | None = None,
        seed: int = 0,
        beam: int | None = None,
        prefix: str = "",
        read: int | None = None,
        attributes: Mapping[str, float] | None = None,
        prompt: str | None = None,
        layer: int | None = None,
    ) -> Explanation:
        """Predicts, and keeps all that the prediction yields.

        Args:
            source: A text; Java as a string or a Path; or a photo or digit as a path, bytes or
                a PIL image. Pass an earlier Explanation to spare the encoder a second run.
            k: How many of the nearest examples to list. All that are read are listed too.
            neighbor: What the network gets: "nearest", "random", "none", an example's id, or a
                list of ids.
            target: A caption or label, or a list of them, to give it in place of any neighbor's.
            share: Forces the retrieved share, from 0 to 1.
            seed: Picks the random neighbors, together with the input.
            beam: The width of a captioner's search; 1 is greedy. By default the model's own.
            prefix: Words that a caption is forced to begin with.
            read: How many nearest or random neighbors the network gets. By default, as many
                as it was trained with.
            attributes: For a captioner that detects attributes, probabilities to use in place
                of its own: {"dog": 0, "cat": 1} strikes one and adds another.
            prompt: For a pretrained transformer, a text in place of its `prompt`.
            layer: Which of its layers' attention to give, from 0; by default the mean of all.
        """
        selection = Selection(k, neighbor, target, seed, read)
        steering = Steering(share, beam, prefix, attributes or {}, prompt, layer)
        return self._explain(self.encode(source), selection, steering)

    def check(self, **options: Any) -> tuple[str, ...]:
        """Refuses options of `explain` that suit no input. Gives a target's unknown words."""
        chosen = {name: options.pop(name) for name in vars(Selection()) if name in options}
        selection = Selection(**chosen)
        reader = self._checked_reader(selection, Steering(**options))
        return reader.unknown_words(selection.targets)

    def encode(self, source: Input) -> Encoded:
        """The encoder's pass alone. `explain` takes the result in place of the input."""
        if isinstance(source, Explanation):
            source = source.encoded
        if not isinstance(source, Encoded):
            return encode_input(self.card.data, source)
        fits = source.task is self.task and source.encoder == self.memory.encoder
        return source if fits else self.encode(source.content)

    def look_up(self, dataset: Dataset, examples: Sequence[Example], k: int = 0) -> Split:
        """Many examples at once, each encoded and with its neighbors."""
        return look_up(dataset, examples, self.retriever, k)

    def is_far(self, distance: float, content: object) -> bool:
        """Whether an input, whose nearest neighbor is this distant, is unlike the memory."""
        limit = self.retriever.far_distance
        return limit is not None and bool(self.reader.remoteness(distance, content) > limit)

    # Measuring an answer

    def sources(self, explanation: Explanation, *, budget: int | None = None) -> Sources:
        """What each written word, or the label, owes to the input and to each neighbor.

        `budget` is how many subsets of them may be scored. If all fit, the values are exact.
        """
        if budget is not None and not (isinstance(budget, int) and 1 <= budget <= MAX_BUDGET):
            raise RetaugError(f"The budget is {budget!r}; use 1 to {MAX_BUDGET:,} subsets.")
        return sources(self._own(explanation), budget)

    def effects(self, explanation: Explanation) -> list[Effect]:
        """Each written word's probability, or the label's, with and without the neighbors."""
        return effects(self._own(explanation))

    def neighbor_effects(self, explanation: Explanation) -> list[NeighborEffect]:
        """For each neighbor that was read, what the answer loses when it alone is left out."""
        return neighbor_effects(self._own(explanation))

    # The memory's entries

    def example(self, example_id: str) -> Content:
        """The text and label, or the captions, of an example in the memory."""
        return next(self.examples([example_id]))

    def examples(self, ids: Sequence[str]) -> Iterator[Content]:
        return self.reader.entries(self.memory, ids)

    def photo(self, example_id: str) -> Image.Image | None:
        """An example's photo; None if the dataset is not at hand."""
        return self.memory.catalog.photo(example_id)

    # Another memory

    @property
    def is_changed(self) -> bool:
        """Whether its memory was edited or swapped, so that its stored scores are not its own."""
        return bool(self.edits) or not self.has_own_memory

    def with_memory(
        self,
        source: "Model | Memory | ParsedDataset | TableLike",
        *,
        add: bool = False,
        table: TableOptions | None = None,
    ) -> Self:
        """This model with another memory, and no training. It keeps its edits, and its `notes`
        say what was left out.

        Args:
            source: A list of sentences, or a file with one to a line; any data that `train`
                reads; the name of a saved memory; "flickr8k" or "coco", parts of
                everyday/best's own; or another model, for its memory.
            add: Whether the new entries join the memory, or replace it.
            table: How to read a table.
        """
        if isinstance(source, Memory):  # made from this model's own, and so edited already
            return self._using(self.reader, source)
        unedited = self._unedited
        notes = list(self.notes) if add else []
        if isinstance(source, Model):
            model = unedited._with_memory_of(source, add)
        elif isinstance(source, str) and self._is_shipped_memory(source):
            part = unedited._shipped_part(source)
            if add or part is unedited.memory:
                return self
            model = unedited._using(unedited.reader, part)
        else:
            if not isinstance(source, ParsedDataset):
                source = saved_memories.read(source, self.task, table)
            reader, memory, new_notes = unedited._swapped(source, add)
            model = unedited._using(reader, memory)
            notes += new_notes
        return replace(model, notes=tuple(notes)).with_fitting_edits(self.all_edits)

    # Edits

    def add_example(self, source: Input, target: str = "") -> Self:
        """This model with one more entry in its memory. A passage needs no `target`."""
        return self._with_edit(addition(self.encode(source), target))

    def remove_example(self, example_id: str) -> Self:
        return self._with_edit(Edit("remove", example_id))

    def relabel_example(self, example_id: str, target: str) -> Self:
        """This model with another target for an entry: a label, a caption or a passage's text."""
        return self._with_edit(Edit("relabel", example_id, target))

    def undo(self) -> Self:
        """This model without the last edit that applies to it."""
        if not self.edits:
            return self
        last = self._fitting(self.all_edits)[-1]
        return self.with_fitting_edits(self.all_edits[:last] + self.all_edits[last + 1 :])

    def with_edits(self, edits: Iterable[Edit]) -> Self:
        """This model with other edits. It refuses any that does not fit it."""
        edits = tuple(edits)
        if edits == self.edits == self.all_edits:
            return self
        return self._edited(edits, edits)

    def with_fitting_edits(self, edits: Iterable[Edit]) -> Self:
        """This model with those of the edits that fit it. It keeps the others, and saves them."""
        edits = tuple(edits)
        return self._edited(tuple(edits[place] for place in self._fitting(edits)), edits)

    def changes(self, sources: Iterable[Input]) -> list[tuple[Explanation, Explanation]]:
        """Before and after the edits, for each source that now gets another neighbor or target."""
        touched = {edit.id for edit in self.edits}
        changed = []
        for source in sources:
            before = self._unedited.explain(source)
            after = self.explain(before)
            if touched & {*before.context.ids, *after.context.ids}:
                changed.append((before, after))
        return changed

    def save_edits(self, name: str, *, overwrite: bool = False) -> None:
        """Saves the edits in the workspace. Others of that name are lost only with `overwrite`."""
        saved_edits.save(self.card.data, name, self.all_edits, overwrite)

    def load_edits(self, name: str) -> Self:
        """This model with the saved edits in place of its own. Any that do not fit it are kept."""
        return self.with_fitting_edits(saved_edits.load(self.card.data, name))

    # How all that is done

    def _explain(self, encoded: Encoded, selection: Selection, steering: Steering) -> Explanation:
        reader = self._checked_reader(selection, steering)
        selected = select(selection, encoded, self.retriever, reader)
        (output,) = reader.generate([encoded], [selected.context], steering)
        if output.refusal and output.probabilities:  # then no label is likelier than another
            even = dict.fromkeys(output.probabilities, 1 / len(output.probabilities))
            output = replace(output, probabilities=even)
        listed, given, context = _with_shares(selected, output)
        return Explanation(
            **vars(reader.respelled(output, context, self.memory)),
            model=self.name,
            neighbors=tuple(listed),
            given=given,
            far_from_memory=bool(listed) and self.is_far(listed[0].distance, encoded.content),
            unknown_words=reader.unknown_words(selection.targets),
            memory_edits=len(self.edits),
            reader=reader,
            memory=self.memory,
            encoded=encoded,
            context=context,
            steering=steering,
        )

    def _checked_reader(self, selection: Selection, steering: Steering) -> Reader:
        """The reader, with any new words of a typed target. Refuses what suits no input."""
        reader = self.reader.with_new_words(selection.targets)
        if selection.changes_what_is_read and not reader.reads_neighbors:
            raise RetaugError(
                f"{self.name} reads no neighbor; choose a retrieval model to swap one."
            )
        reader.check(steering)
        for example_id in selection.ids:
            self.memory.row(example_id)
        if selection.targets:
            reader.typed_context(self.memory, selection.targets, [])
        return reader

    def _own(self, explanation: Explanation) -> Explanation:
        if explanation.model != self.name:
            raise RetaugError(
                f"That is {explanation.model}'s explanation; pass one of {self.name}'s."
            )
        return explanation

    def _using(self, reader: Any, memory: Memory) -> Self:
        """This model with that reader and memory, and no edits. The reader must be able to read
        the memory."""
        self.task.check_memory([])
        if memory.encoder != self.memory.encoder:
            raise RetaugError(
                f"{self.name} looks up its inputs by {self.memory.encoder}, but that memory's keys "
                f"are from {memory.encoder}; pass the memory's data, and they are keyed anew."
            )
        reader.check_memory(memory)
        retriever = replace(self.retriever, memory=memory)
        if reader.labels != self.reader.labels:  # the limit was measured on another subject
            retriever = replace(retriever, far_distance=None)
        return type(self)(self.card, retriever, reader, has_own_memory=False)

    def _swapped(self, parsed: ParsedDataset, add: bool) -> tuple[Reader, Memory, list[str]]:
        return swapped(self.reader, self.memory, parsed, add, self.card.data.source)

    def _with_memory_of(self, other: "Model", add: bool) -> Self:
        if add:
            raise RetaugError("A model's memory cannot be added to another; pass its data.")
        reader: BaseReader = self.reader
        if isinstance(reader, DatasetReader) and isinstance(other.reader, DatasetReader):
            vocabulary = other.reader.vocabulary
            if not np.array_equal(vocabulary.vectors, reader.vocabulary.vectors):
                raise RetaugError(
                    f"{other.name} knows other words than {self.name}; pass its data."
                )
            reader = replace(reader, vocabulary=vocabulary)
        elif other.task is not self.task:
            raise RetaugError(f"{other.name} has no {self.task.examples_noun}; pass some.")
        return self._using(reader, other.memory)

    def _is_shipped_memory(self, name: str) -> bool:
        """Whether the name stands for this model's own memory, or a part of it."""
        public = PUBLIC.get(self.card.data.source)
        if public is None or name in saved_memories.names():
            return False
        return name in (public.parts or [self.card.data.source])

    def _shipped_part(self, name: str) -> Memory:
        parts = PUBLIC[self.card.data.source].parts
        part = self.memory.subset(parts[name]) if parts else self.memory
        if not len(part):
            raise RetaugError(f"This memory has no entry of {name}; load the model afresh.")
        return part

    @property
    def _unedited(self) -> Self:
        return self._before_edits or self

    def _fitting(self, edits: Sequence[Edit]) -> list[int]:
        return fitting(self._unedited.reader, self._unedited.memory, edits)

    def _with_edit(self, edit: Edit) -> Self:
        return self._edited((*self.edits, edit), (*self.all_edits, edit))

    def _edited(self, edits: tuple[Edit, ...], all_edits: tuple[Edit, ...]) -> Self:
        unedited = self._unedited
        model = unedited
        if edits:
            model = unedited._using(*edited(unedited.reader, unedited.memory, edits))
        notes = [note for note in self.notes if not note.startswith(_IDLE_EDITS)]
        if len(edits) < len(all_edits):
            notes.append(f"{_IDLE_EDITS}: {len(all_edits) - len(edits)}.")
        return replace(
            model,
            edits=edits,
            all_edits=all_edits,
            notes=tuple(notes),
            has_own_memory=self.has_own_memory,
            _before_edits=unedited,
        )


def _with_shares(selected: Selected, output: Output) -> Selected:
    """Gives each of several neighbors its part of the retrieved share: the mean over the words."""
    listed, given, context = selected
    if not given or len(given.neighbors) < 2 or output.neighbor_attention is None:
        return selected
    shares = output.neighbor_attention.mean(0).tolist()
    read = [replace(n, share=share) for n, share in zip(given.neighbors, shares, strict=True)]
    by_id = {neighbor.id: neighbor for neighbor in (*listed, *read)}
    given = replace(given, neighbor=read[0], neighbors=tuple(read))
    return Selected(list(by_id.values()), given, context)
