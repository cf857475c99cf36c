"""A model as the library, the command line and the app see it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

from retaug.analysis.attribution import Attribution, attribute
from retaug.analysis.sources import (
    Effect,
    NeighborEffect,
    Sources,
    effects,
    neighbor_effects,
    sources,
)
from retaug.common.errors import EncoderError, RetaugError
from retaug.data.dataset import Dataset
from retaug.data.formats.frames import TableLike
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import PhotoLike
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.edits import Edit, addition, edited, fitting
from retaug.evaluation.behavior import Behavior, measure_behavior
from retaug.evaluation.experiment import Experiment, experiment_on, measured_results
from retaug.evaluation.metrics import answer_f1
from retaug.evaluation.results import Results, load_results
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import Paths, own_paths
from retaug.exposure.measuring import Exposure, exposure_of, measured_exposure
from retaug.exposure.recovery import Mistake, own_mistake
from retaug.exposure.sweep import sweep_exposures
from retaug.memories import passage_memory, with_examples
from retaug.pipeline import Pipeline, Selection
from retaug.pretrained.models import AnyCard
from retaug.questions.logs import Logged
from retaug.questions.passages import passage
from retaug.questions.reader import check_size
from retaug.questions.verdicts import SentenceEffect, Verdict, sentence_effects, verdict
from retaug.readers.base import Steering
from retaug.readers.lstm_generator import generator_of
from retaug.retrieval.catalog import Content
from retaug.retrieval.memory import Memory
from retaug.retrieval.vocabulary import Vocabulary
from retaug.store import checkpoints, memories
from retaug.store import edits as saved
from retaug.store.cards import Card
from retaug.store.collections import encode_input
from retaug.tasks.task import Encoded, Task

Input = PhotoLike | Explanation | Encoded
_IDLE_EDITS = "Edits that do not apply to this memory, and are kept"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A task, a retriever and a reader; get one from `load`, `train` or `wrap`.

    It never changes, so threads may share it. An edit or another memory gives a new Model.
    """

    card: AnyCard
    _unedited: Pipeline[Any]
    edits: tuple[Edit, ...] = ()
    notes: tuple[str, ...] = ()  # what was assumed, skipped or left unread of another memory
    has_own_memory: bool = True
    all_edits: tuple[Edit, ...] = ()  # its `edits`, and those that only another model can take
    _pipeline: Pipeline[Any] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_pipeline", edited(self._unedited, self.edits))

    def __repr__(self) -> str:
        return f"<retaug.Model {self.name}>"

    @classmethod
    def of(cls, card: Card) -> "Model":
        return cls(card, checkpoints.load(card))

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def title(self) -> str:
        return self.card.title

    @property
    def task(self) -> Task:
        return self.card.data.task

    @property
    def memory(self) -> Memory:
        return self._pipeline.memory

    @property
    def labels(self) -> list[str]:
        """A classifier's classes; empty for a captioner."""
        return list(self.memory.labels)

    @property
    def options(self) -> set[str]:
        """Those of `explain` that can steer it: share, beam, prefix, attributes, prompt, layer."""
        return set(self._pipeline.reader.options)

    @property
    def attributes(self) -> set[str]:
        """The words that it can detect in a photo."""
        return generator_of(self._pipeline.reader).attributes

    @property
    def vocabulary(self) -> Vocabulary:
        vocabulary: Vocabulary = self._pipeline.reader.vocabulary
        return vocabulary

    @property
    def prompt(self) -> str | None:
        """A pretrained transformer's, with {examples} where the neighbors go."""
        prompt: str | None = self._pipeline.reader.prompt
        return prompt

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
        passages: Sequence[str] | None = None,
        answer: str | None = None,
    ) -> Explanation:
        """Predicts, and keeps all that the prediction yields.

        Args:
            source: A text; Java as a string or a Path; or a photo or digit as a path, bytes or
                a PIL image. Pass an earlier Explanation to spare the encoder a second run.
            k: How many neighbors to list.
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
            passages: For a question, texts that it reads whole and in this order, in place of
                any from its memory.
            answer: For a question, an answer that was made elsewhere, to be explained in place
                of its own.
        """
        pipeline = self._pipeline if passages is None else self._reading(passages)
        if passages is not None and neighbor == "nearest":
            neighbor = list(pipeline.memory.ids)
        selection = Selection(k, neighbor, target, seed, read)
        steering = Steering(share, beam, prefix, attributes or {}, prompt, layer, answer)
        explanation = pipeline.explain(self.encode(source), selection, steering)
        if passages is None:
            return replace(explanation, memory_edits=len(self.edits))
        as_given = sorted(explanation.neighbors, key=lambda one: pipeline.memory.row(one.id))
        return replace(explanation, neighbors=tuple(as_given))

    def attempt(self, source: Input | RetaugError, **options: Any) -> Explanation | RetaugError:
        """`explain` for one of a batch, where a bad input must not stop the others."""
        try:
            return source if isinstance(source, RetaugError) else self.explain(source, **options)
        except EncoderError:
            raise
        except RetaugError as error:
            return error

    def check(self, **options: Any) -> tuple[str, ...]:
        """Refuses options of `explain` that suit no input. Gives a target's unknown words."""
        chosen = {name: options.pop(name) for name in vars(Selection()) if name in options}
        model = self._pipeline.knowing((selection := Selection(**chosen)).targets)
        model.check(selection, Steering(**options))
        return tuple(model.reader.unknown_words(selection.targets))

    def encode(self, source: Input) -> Encoded:
        """The encoder's pass alone. `explain` takes the result in place of the input."""
        source = source.encoded if isinstance(source, Explanation) else source
        if not isinstance(source, Encoded):
            return encode_input(self.card.data, source)
        fits = (source.task, source.encoder) == (self.task, self.card.data.encoder)
        return source if fits else self.encode(source.content)

    def sources(self, explanation: Explanation, *, budget: int | None = None) -> Sources:
        """What each written word, or the label, owes to the input and to each neighbor.

        `budget` is how many subsets of them may be scored. If all fit, the values are exact.
        """
        if budget is not None and not (isinstance(budget, int) and 1 <= budget <= 2**17):
            raise RetaugError(f"The budget is {budget!r}; use 1 to {2**17:,} subsets.")
        return sources(self._own(explanation), budget)

    def effects(self, explanation: Explanation) -> list[Effect]:
        """Each written word's probability, or the label's, with and without the neighbor."""
        return effects(self._own(explanation))

    def neighbor_effects(self, explanation: Explanation) -> list[NeighborEffect]:
        """For each neighbor that was read, what the answer loses when it alone is left out."""
        return neighbor_effects(self._own(explanation))

    def verdict(self, explanation: Explanation) -> Verdict:
        """The passages that an answer rests on, and the words that none of them supports."""
        return verdict(explanation, self.sources(explanation))

    def judge(self, row: Logged) -> Verdict:
        """The verdict on a row of a log."""
        found = self.verdict(self.explain(row.question, passages=row.passages, answer=row.answer))
        f1 = answer_f1(found.output, [row.reference]) if row.reference else None
        return replace(found, where=row.where, f1=f1)

    def sentence_effects(self, explanation: Explanation, passage_id: str) -> list[SentenceEffect]:
        """What each word of an answer loses without each sentence of a passage that was read."""
        return sentence_effects(self._own(explanation), passage_id)

    def attribution(self, explanation: Explanation) -> Attribution:
        """Integrated gradients for each word of a text, and deletion curves that test them."""
        return attribute(self._own(explanation))

    def paths(self, explanation: Explanation, reference: str) -> Paths:
        """A captioner's states when it is fed `reference`, and when it ran free."""
        return own_paths(self._own(explanation), reference)

    def mistake(self, explanation: Explanation, reference: str, place: int, word: str) -> Mistake:
        """What follows when it is fed `reference` with `word` at `place`, counted from 0."""
        return own_mistake(self._own(explanation), reference, place, word)

    @property
    def is_changed(self) -> bool:
        """Whether its memory was edited or swapped, so that its stored scores are not its own."""
        return bool(self.edits) or not self.has_own_memory

    @cached_property
    def results(self) -> Results:
        """On the test split: as stored, or measured now if the memory was changed."""
        card = self.trained_card
        return measured_results(card, self._pipeline) if self.is_changed else load_results(card)

    @property
    def scores(self) -> dict[str, float]:
        """Those of `results`; empty for a model that has no test split."""
        return dict(self.results.scores) if self.card.scores else {}

    @property
    def controls(self) -> dict[str, dict[str, float]]:
        """Test scores with other neighbors than the true ones; empty without retrieval."""
        return deepcopy(dict(self._measures.get("controls", {})))

    @property
    def share_against_effect(self) -> dict[str, Any]:
        """How well the retrieved share predicts the neighbors' effect, on test examples."""
        return deepcopy(dict(self._measures.get("share_against_effect", {})))

    def behavior(self) -> Behavior:
        """Runs the behavioral tests, for a model with the labels negative and positive."""
        return measure_behavior(self._pipeline)

    def exposure(self) -> Exposure:
        """A captioner's gap and its recovery from a wrong word, over the test split."""
        generator_of(self._pipeline.reader)
        card = self.trained_card
        return measured_exposure(card, self._pipeline) if self.is_changed else exposure_of(card)

    def ladder(self) -> dict[float, Exposure]:
        """The same for each lambda of this ARNet's sweep; empty if it had none."""
        if self.is_changed:
            raise RetaugError("The sweep was measured with the model's own memory; load it afresh.")
        return sweep_exposures(self.card) if isinstance(self.card, Card) else {}

    def experiment(
        self,
        data: Dataset | ParsedDataset,
        neighbors: Sequence[int] | None = None,
        limit: int | None = None,
    ) -> Experiment:
        """`retaug.experiment`, for data that were read before."""
        return experiment_on(self._pipeline, data, neighbors, limit)

    @property
    def trained_card(self) -> Card:
        if not isinstance(self.card, Card):
            raise RetaugError(
                f"{self.name} has no test split; score it by itself, with `retaug evaluate --data` "
                "or retaug.experiment."
            )
        return self.card

    def example(self, example_id: str) -> Content:
        """The text and label, or the captions, of an example in the memory."""
        return next(self.examples([example_id]))

    def examples(self, ids: Sequence[str]) -> Iterator[Content]:
        return self._pipeline.entries(ids)

    def photo(self, example_id: str) -> Image.Image | None:
        """An example's photo; None if the dataset is not at hand."""
        return self.memory.catalog.photo(example_id)

    def with_memory(
        self,
        source: "Model | ParsedDataset | TableLike",
        *,
        add: bool = False,
        table: TableOptions | None = None,
    ) -> "Model":
        """This model with another memory, and no training. It keeps its edits, and its `notes`
        say what was left out.

        Args:
            source: A list of sentences, or a file with one to a line; any data that `train`
                reads; the name of a saved memory; "flickr8k" or "coco", parts of
                everyday/best's own; or another model, for its memory.
            add: Whether the new entries join the memory, or replace it.
            table: How to read a table.
        """
        own, public = self._unedited, PUBLIC.get(self.card.data.source)
        notes = list(self.notes) if add else []
        shipped = list(public.parts) if public and public.parts else [self.card.data.source]
        if isinstance(source, Model):
            vocabulary = source.vocabulary
            if not np.array_equal(vocabulary.vectors, self.vocabulary.vectors):
                raise RetaugError(
                    f"{source.name} knows other words than {own.name}; pass its data."
                )
            if add:
                raise RetaugError("A model's memory cannot be added to another; pass its data.")
            model = replace(
                own.reading(source.memory), reader=replace(own.reader, vocabulary=vocabulary)
            )
        elif (
            public
            and isinstance(source, str)
            and source in shipped
            and source not in memories.names()
        ):
            part = own.memory.subset(public.parts[str(source)]) if public.parts else own.memory
            if not len(part):
                raise RetaugError(f"This memory has no entry of {source}; load the model afresh.")
            if add or part is own.memory:
                return self
            model = own.reading(part)
        else:
            if not isinstance(source, ParsedDataset):
                source = memories.read(
                    source, self.task.has_regions, table, not self.task.has_targets
                )
            model, new_notes = with_examples(own, source, add)
            notes += new_notes
        swapped = Model(self.card, model, notes=tuple(notes), has_own_memory=False)
        return swapped.with_fitting_edits(self.all_edits)

    def add_example(self, source: Input, target: str = "") -> "Model":
        """A passage has no `target`."""
        return self._with_edit(addition(self.encode(source), target))

    def remove_example(self, example_id: str) -> "Model":
        return self._with_edit(Edit("remove", example_id))

    def relabel_example(self, example_id: str, target: str) -> "Model":
        """`target` is one of the labels, a new caption, or a passage's new text."""
        return self._with_edit(Edit("relabel", example_id, target))

    def undo(self) -> "Model":
        """This model without the last edit that applies to it."""
        if not self.edits:
            return self
        last = fitting(self._unedited, self.all_edits)[-1]
        return self.with_fitting_edits(self.all_edits[:last] + self.all_edits[last + 1 :])

    def with_edits(self, edits: Iterable[Edit]) -> "Model":
        """This model with other edits. It refuses any that does not fit it."""
        edits = tuple(edits)
        if edits == self.edits == self.all_edits:
            return self
        return replace(self, edits=edits, all_edits=edits)

    def with_fitting_edits(self, edits: Iterable[Edit]) -> "Model":
        """This model with those of the edits that fit it. It keeps the others, and saves them."""
        edits = tuple(edits)
        applied = tuple(edits[place] for place in fitting(self._unedited, edits))
        notes = [note for note in self.notes if not note.startswith(_IDLE_EDITS)]
        if len(applied) < len(edits):
            notes.append(f"{_IDLE_EDITS}: {len(edits) - len(applied)}.")
        return replace(self, edits=applied, all_edits=edits, notes=tuple(notes))

    def _with_edit(self, edit: Edit) -> "Model":
        return replace(self, edits=(*self.edits, edit), all_edits=(*self.all_edits, edit))

    def changes(self, sources: Iterable[Input]) -> list[tuple[Explanation, Explanation]]:
        """Before and after the edits, for each source that now gets another neighbor or target."""
        touched = {edit.id for edit in self.edits}
        pairs = ((one, self.explain(one)) for one in map(self.with_edits(()).explain, sources))
        return [pair for pair in pairs if any(touched & {*one.context.ids} for one in pair)]

    def save_edits(self, name: str, *, overwrite: bool = False) -> None:
        """Into the workspace. Other edits of that name are replaced only with `overwrite`."""
        saved.save(self.card.data, name, self.all_edits, overwrite)

    def load_edits(self, name: str) -> "Model":
        """This model with the saved edits in place of its own. Any that do not fit it are kept."""
        return self.with_fitting_edits(saved.load(self.card.data, name))

    @cached_property
    def _measures(self) -> dict[str, Any]:
        if not (self.card.scores and self.card.neighbors):
            return {}
        if self.is_changed:
            return measured_results(self.trained_card, self._pipeline, full=True).notes
        return self.results.notes

    def _reading(self, texts: Sequence[str]) -> Pipeline[Any]:
        if self.task.has_targets:
            raise RetaugError(f"{self.name} reads no passages; use a model of retaug.answerer.")
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise RetaugError("Passages are given as a list of texts; pass one.")
        check_size(texts)
        own = [passage(text, f"Passage {n}", n) for n, text in enumerate(texts, 1)]
        encoder, keys = self.task.encoder(self.memory.encoder), self._unedited.memory.keys[:0]
        keys = encoder.keys(encoder.encode([one.input for one in own])) if own else keys
        return self._pipeline.reading(passage_memory(self._pipeline, own, keys))

    def _own(self, explanation: Explanation) -> Explanation:
        if explanation.model != self.name:
            raise RetaugError(
                f"That is {explanation.model}'s explanation; pass one of {self.name}'s."
            )
        return explanation
