"""The public face of a trained model."""

from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from retaug.analysis.attribution import Attribution, attribute
from retaug.analysis.discrepancy import Paths, own_paths
from retaug.analysis.effects import Effect, NeighborEffect, effects, neighbor_effects
from retaug.analysis.recovery import Mistake, own_mistake
from retaug.data.formats.intake import Intake
from retaug.data.formats.layouts import take_in
from retaug.data.formats.photos import PhotoLike
from retaug.data.formats.sentences import from_sentences, sentences_or_examples
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.errors import EncoderError, RetaugError
from retaug.memory.catalog import Content
from retaug.store import checkpoints, memories
from retaug.store import edits as saved
from retaug.store.cards import Card
from retaug.store.encodings import encode_input
from retaug.studies.exposure import Exposure, exposure_of
from retaug.studies.ladder import rung_exposures
from retaug.studies.results import load_results
from retaug.tasks.edits import Edit, addition, edited
from retaug.tasks.explanation import Explanation, conditions_of
from retaug.tasks.guest import Guest
from retaug.tasks.inputs import Encoded
from retaug.tasks.labeler import Labeler
from retaug.tasks.memories import part_of, with_examples
from retaug.tasks.predictor import Predictor, Request
from retaug.tasks.writer import Writer

Input = PhotoLike | Explanation | Encoded


class Model:
    """A trained variant with its memory; get one from `load` or `train`.

    It never changes, so threads may share it. Editing the memory gives a new Model.
    """

    def __init__(
        self, card: Card, unedited: Predictor, edits: Sequence[Edit] = (), notes: Sequence[str] = ()
    ) -> None:
        self._notes = tuple(notes)
        self._card, self._unedited, self._predictor = card, unedited, edited(unedited, edits)

    def __repr__(self) -> str:
        return f"<retaug.Model {self.name}>"

    @property
    def name(self) -> str:
        return self._card.name

    @property
    def title(self) -> str:
        return self._card.variant.title

    @property
    def labels(self) -> list[str]:
        """A classifier's classes; empty for a captioner."""
        return list(self._predictor.memory.labels)

    @property
    def prompt(self) -> str | None:
        """A pretrained transformer's, with {examples} where the neighbors go."""
        return self._predictor.prompt if isinstance(self._predictor, Guest) else None

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, skipped or left unread of a memory that `with_memory` gave it."""
        return self._notes

    @property
    def scores(self) -> dict[str, float]:
        """On the test split, as stored; edits and other memories play no part in them."""
        return dict(load_results(self._card).scores) if self._card.scores else {}

    @property
    def controls(self) -> dict[str, dict[str, float]]:
        """Stored test scores with other neighbors than the true one; empty without retrieval."""
        return deepcopy(dict(self._stored.get("controls", {})))

    @property
    def share_against_effect(self) -> dict[str, Any]:
        """How well the retrieved share predicts the neighbor's effect, over the test split."""
        return deepcopy(dict(self._stored.get("share_against_effect", {})))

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
            k: How many neighbors to list.
            neighbor: What the network gets: "nearest", "random", "none", an example's id, or a
                list of ids.
            target: A caption or label, or a list of them, to give it in place of any neighbor's.
            share: Forces the retrieved share, from 0 to 1.
            seed: Picks the random neighbor.
            beam: The width of a captioner's search; 1 is greedy. By default the model's own.
            prefix: Words that a caption is forced to begin with.
            read: How many nearest or random neighbors the network gets. By default, as many
                nearest ones as it was trained with, or one random one.
            attributes: For a captioner that detects attributes, probabilities to use in place
                of its own: {"dog": 0, "cat": 1} strikes one and adds another.
            prompt: For a pretrained transformer, a text in place of its `prompt`.
            layer: Which of its layers' attention to give, from 0; by default the mean of all.
        """
        request = Request(k, neighbor, target, share, seed, beam, prefix, read, attributes or {})
        return self._predictor.explain(
            self._encoded(source), replace(request, prompt=prompt, layer=layer)
        )

    def effects(self, seen: Explanation) -> list[Effect]:
        """Each written word's probability, or the label's, with and without the neighbor."""
        return effects(self._as_for(seen), seen)

    def neighbor_effects(self, seen: Explanation) -> list[NeighborEffect]:
        """For each neighbor that was read, what the answer loses when it alone is left out."""
        return neighbor_effects(self._as_for(seen), seen)

    def attribution(self, seen: Explanation) -> Attribution:
        """Integrated gradients for each word of a text, and deletion curves that test them."""
        if not isinstance(self._predictor, Labeler) or not isinstance(seen.input, str):
            raise RetaugError(f"{self.name} is none of retaug's models of texts; choose one.")
        return attribute(self._predictor, self._own(seen))

    def paths(self, seen: Explanation, reference: str) -> Paths:
        """A captioner's states when it is fed `reference`, and when it ran free."""
        return own_paths(self._writer_for(seen), seen, reference)

    def mistake(self, seen: Explanation, reference: str, place: int, word: str) -> Mistake:
        """What follows when it is fed `reference` with `word` at `place`, counted from 0."""
        return own_mistake(self._writer_for(seen), seen, reference, place, word)

    def exposure(self) -> Exposure:
        """A captioner's gap and its recovery from a wrong word, over the test split."""
        writer_of(self)
        return exposure_of(self._card)

    def ladder(self) -> dict[float, Exposure]:
        """The same for each lambda that was tried for this ARNet; empty if none was."""
        return rung_exposures(self._card)

    def example(self, example_id: str) -> Content:
        """The text and label, or the captions, of an example in the memory."""
        return next(self._predictor.entries([example_id]))

    def photo(self, example_id: str) -> Image.Image | None:
        """An example's photo; None if the dataset is not at hand."""
        return self._predictor.memory.catalog.photo(example_id)

    def with_memory(
        self,
        source: "Model | str | Path | Sequence[str]",
        *,
        add: bool = False,
        table: TableOptions | None = None,
    ) -> "Model":
        """This model with another memory, and no training. Its `notes` say what was left out.

        Args:
            source: A list of sentences, or a file with one to a line; any data that `train`
                reads; the name of a saved memory; "flickr8k" or "coco", the two parts of
                everyday/best's own; or another model, for its memory.
            add: Whether the new entries join the memory, or replace it.
            table: How to read a table.
        """
        own, public = self._predictor, PUBLIC.get(self._card.data.source)
        if isinstance(source, Model):
            other = predictor_of(source)
            if not np.array_equal(other.words.vectors, own.words.vectors):
                raise RetaugError(f"{other.name} knows other words than {own.name}; pass its data.")
            if add:
                raise RetaugError("A model's memory cannot be added to another; pass its data.")
            return Model(
                self._card, replace(own.reading(other.memory), words=other.words, edits=())
            )
        if public and source in (list(public.parts) or [self._card.data.source]):
            part = part_of(own.memory, public.parts[str(source)]) if public.parts else own.memory
            if not len(part):
                raise RetaugError(f"This memory has no entry of {source}; load the model afresh.")
            return self if add else Model(self._card, replace(own.reading(part), edits=()))
        return with_intake(self, read_memory(source, own.task.has_regions, table), add)

    def add_example(self, source: Input, target: str) -> "Model":
        return self._with(addition(self._encoded(source), target))

    def remove_example(self, example_id: str) -> "Model":
        return self._with(Edit("remove", example_id))

    def relabel_example(self, example_id: str, target: str) -> "Model":
        """`target` is one of the labels, or a new caption."""
        return self._with(Edit("relabel", example_id, target))

    def undo(self) -> "Model":
        return with_edits(self, self._predictor.edits[:-1])

    def changes(self, sources: Iterable[Input]) -> list[tuple[Explanation, Explanation]]:
        """Before and after the edits, for each source that now gets another neighbor or target."""
        before = map(with_edits(self, ()).explain, sources)
        touched = {edit.id for edit in self._predictor.edits}
        return [
            pair
            for pair in ((seen, self.explain(seen)) for seen in before)
            if any(n.id in touched for seen in pair if seen.given for n in seen.given.neighbors)
        ]

    def save_edits(self, name: str) -> None:
        """Into the workspace, replacing any saved under that name."""
        saved.save(self._card.data, name, self._predictor.edits)

    def load_edits(self, name: str) -> "Model":
        """This model with exactly the saved edits, which fit every model of its dataset."""
        return with_edits(self, saved.load(self._card.data, name))

    @property
    def _stored(self) -> dict[str, Any]:
        return {} if isinstance(self._predictor, Guest) else load_results(self._card).notes

    def _with(self, edit: Edit) -> "Model":
        return with_edits(self, (*self._predictor.edits, edit))

    def _encoded(self, source: Input) -> Encoded:
        task, encoder = self._card.data.task, self._card.data.encoder
        source = conditions_of(source).encoded if isinstance(source, Explanation) else source
        if not isinstance(source, Encoded):
            return encode_input(self._card.data, source)
        fits = (source.task, source.encoder) == (task, encoder)
        return source if fits else self._encoded(source.content)

    def _as_for(self, seen: Explanation) -> Predictor:
        """Knowing the words that were new in that explanation."""
        return replace(self._predictor, words=conditions_of(self._own(seen)).words)

    def _writer_for(self, seen: Explanation) -> Writer:
        return replace(writer_of(self), words=self._as_for(seen).words)

    def _own(self, seen: Explanation) -> Explanation:
        if seen.model != self.name:
            raise RetaugError(f"That is {seen.model}'s explanation; pass one of {self.name}'s.")
        return seen


# For the front ends. As methods, these would become part of the public API.


def open_model(card: Card) -> Model:
    return Model(card, checkpoints.load(card))


def card_of(model: Model) -> Card:
    return model._card


def predictor_of(model: Model) -> Predictor:
    return model._predictor


def writer_of(model: Model) -> Writer:
    if isinstance(model._predictor, Guest):
        raise RetaugError(f"{model.name} gives no hidden states; use one of the LSTMs.")
    if not isinstance(model._predictor, Writer):
        raise RetaugError(f"{model.name} writes no words; use a captioner.")
    return model._predictor


def with_edits(model: Model, edits: Sequence[Edit]) -> Model:
    """In place of those that it has."""
    return Model(model._card, model._unedited, edits, model.notes)


def with_intake(model: Model, intake: Intake, add: bool) -> Model:
    predictor, notes = with_examples(replace(model._predictor, edits=()), intake, add)
    return Model(model._card, predictor, (), (*model.notes * add, *notes))


def read_memory(
    source: str | Path | Sequence[str], sentences: bool, table: TableOptions | None = None
) -> Intake:
    """`sentences` says whether a file without photos holds captions, and not labelled texts."""
    if not isinstance(source, str | Path):
        return from_sentences((f"sentence {n}", line) for n, line in enumerate(source, 1))
    if source in memories.names():
        return memories.load(str(source))
    if not Path(source).exists():
        raise RetaugError(
            f"This model has no memory {str(source)[:80]!r}; give a file, a folder or a saved one."
        )
    return (sentences_or_examples if sentences else take_in)(Path(source), table or TableOptions())


def attempt(model: Model, source: Input | RetaugError, **options: Any) -> Explanation | RetaugError:
    """`explain` for one of a batch, where a bad input must not stop the others."""
    try:
        return source if isinstance(source, RetaugError) else model.explain(source, **options)
    except EncoderError:
        raise
    except RetaugError as error:
        return error
