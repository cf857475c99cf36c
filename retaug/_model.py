"""The public face of a trained model."""

from collections.abc import Iterable, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from PIL import Image

from retaug.analysis.attribution import Attribution, attribute
from retaug.analysis.discrepancy import Paths, own_paths
from retaug.analysis.effects import Effect, effects
from retaug.analysis.recovery import Mistake, own_mistake
from retaug.data.formats.layouts import take_in
from retaug.data.formats.photos import PhotoLike
from retaug.data.formats.tables import TableOptions
from retaug.errors import EncoderError, RetaugError
from retaug.memory.catalog import Content
from retaug.store import checkpoints
from retaug.store import edits as saved
from retaug.store.cards import Card
from retaug.studies.exposure import Exposure, exposure_of
from retaug.studies.ladder import rung_exposures
from retaug.studies.results import load_results
from retaug.tasks.edits import Edit, addition, edited
from retaug.tasks.explanation import Explanation, conditions_of
from retaug.tasks.inputs import Encoded, encode
from retaug.tasks.labeler import Labeler
from retaug.tasks.memories import memory_of
from retaug.tasks.predictor import Predictor, Request
from retaug.tasks.writer import Writer

Input = PhotoLike | Explanation | Encoded


class Model:
    """A trained variant with its memory; get one from `load` or `train`.

    It never changes, so threads may share it. Editing the memory gives a new Model.
    """

    def __init__(self, card: Card, unedited: Predictor, edits: Sequence[Edit] = ()) -> None:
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
    def scores(self) -> dict[str, float]:
        """On the test split, as stored; memory edits play no part in them."""
        return dict(self._card.scores)

    @property
    def controls(self) -> dict[str, dict[str, float]]:
        """Stored test scores with other neighbors than the true one; empty without retrieval."""
        return deepcopy(dict(load_results(self._card).notes.get("controls", {})))

    @property
    def share_against_effect(self) -> dict[str, Any]:
        """How well the retrieved share predicts the neighbor's effect, over the test split."""
        return deepcopy(dict(load_results(self._card).notes.get("share_against_effect", {})))

    def explain(
        self,
        source: Input,
        *,
        k: int = 5,
        neighbor: str = "nearest",
        target: str | None = None,
        share: float | None = None,
        seed: int = 0,
        beam: int | None = None,
        prefix: str = "",
    ) -> Explanation:
        """Predicts, and keeps all that the prediction yields.

        Args:
            source: A text; Java as a string or a Path; or a photo or digit as a path, bytes or
                a PIL image. Pass an earlier Explanation to spare the encoder a second run.
            k: How many neighbors to list.
            neighbor: What the network gets: "nearest" (as many as it reads), or just one:
                "random", an example's id, or "none".
            target: A caption or label to give it in place of any neighbor's.
            share: Forces the retrieved share, from 0 to 1.
            seed: Picks the random neighbor.
            beam: The width of a captioner's search; 1 is greedy. By default the model's own.
            prefix: Words that a caption is forced to begin with.
        """
        request = Request(k, neighbor, target, share, seed, beam, prefix)
        return self._predictor.explain(self._encoded(source), request)

    def effects(self, seen: Explanation) -> list[Effect]:
        """Each written word's probability, or the label's, with and without the neighbor."""
        return effects(self._predictor, self._own(seen))

    def attribution(self, seen: Explanation) -> Attribution:
        """Integrated gradients for each word of a text, and deletion curves that test them."""
        if not isinstance(self._predictor, Labeler) or not isinstance(seen.input, str):
            raise RetaugError(f"{self.name} labels no text; choose a model of reviews.")
        return attribute(self._predictor, self._own(seen))

    def paths(self, seen: Explanation, reference: str) -> Paths:
        """A captioner's states when it is fed `reference`, and when it ran free."""
        return own_paths(writer_of(self), self._own(seen), reference)

    def mistake(self, seen: Explanation, reference: str, place: int, word: str) -> Mistake:
        """What follows when it is fed `reference` with `word` at `place`, counted from 0."""
        return own_mistake(writer_of(self), self._own(seen), reference, place, word)

    def exposure(self) -> Exposure:
        """A captioner's gap and its recovery from a wrong word, over the test split."""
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

    def with_memory(self, source: "Model | str | Path") -> "Model":
        """This model, reading another model's memory or the examples of a file or folder."""
        own = self._unedited
        if not isinstance(source, Model):
            memory = memory_of(own, take_in(Path(source), TableOptions()))
        elif predictor_of(source).words.vocabulary == own.words.vocabulary:
            memory = predictor_of(source).memory
        else:
            raise RetaugError(f"{source.name} knows other words than {self.name}; pass its data.")
        return Model(self._card, own.reading(memory))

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

    def _with(self, edit: Edit) -> "Model":
        return with_edits(self, (*self._predictor.edits, edit))

    def _encoded(self, source: Input) -> Encoded:
        task, encoder = self._card.data.task, self._card.data.encoder
        source = conditions_of(source).encoded if isinstance(source, Explanation) else source
        if not isinstance(source, Encoded):
            return encode(task, encoder, source)
        fits = (source.task, source.encoder) == (task, encoder)
        return source if fits else self._encoded(source.content)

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
    if not isinstance(model._predictor, Writer):
        raise RetaugError(f"{model.name} writes no words; use a captioner.")
    return model._predictor


def with_edits(model: Model, edits: Sequence[Edit]) -> Model:
    """In place of those that it has."""
    return Model(model._card, model._unedited, edits)


def attempt(model: Model, source: Input | RetaugError, **options: Any) -> Explanation | RetaugError:
    """`explain` for one of a batch, where a bad input must not stop the others."""
    try:
        return source if isinstance(source, RetaugError) else model.explain(source, **options)
    except EncoderError:
        raise
    except RetaugError as error:
        return error
