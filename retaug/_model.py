"""The public face of a trained model."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from PIL import Image

from retaug.analysis.attribution import Attribution, attribute
from retaug.analysis.discrepancy import Paths, own_paths
from retaug.analysis.effects import Effect, effects
from retaug.data.formats.photos import PhotoLike
from retaug.errors import EncoderError, RetaugError
from retaug.files import atomic
from retaug.memory.inputs import Encoded, encode
from retaug.store import edits as editing
from retaug.store.checkpoints import AnyPredictor
from retaug.store.contents import Content, Contents
from retaug.store.edits import Edit
from retaug.studies.results import load_results
from retaug.tasks.explanation import Explanation
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Request
from retaug.tasks.writer import Captioner

Input = PhotoLike | Explanation | Encoded


class Model:
    """A trained variant with its memory; get one from `load` or `train`.

    It never changes, so threads may share it. Editing the memory gives a new Model.
    """

    def __init__(self, predictor: AnyPredictor, edits: tuple[Edit, ...] = ()) -> None:
        self._unedited, self._edits = predictor, edits
        self._predictor = editing.edited(predictor, edits)
        self._card = predictor.card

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
        seen = self._predictor.explain(self._encoded(source), request)
        return replace(seen, _edits=len(self._edits))

    def effects(self, seen: Explanation) -> list[Effect]:
        """Each written word's probability, or the label's, with and without the neighbor."""
        return effects(self._predictor, self._own(seen))

    def attribution(self, seen: Explanation) -> Attribution:
        """Integrated gradients for each word of a text, and deletion curves that test them."""
        if self._card.data.task != "label" or not isinstance(self._predictor, Labeler):
            raise RetaugError(f"{self.name} labels no text; choose a model of reviews.")
        return attribute(self._predictor, self._own(seen))

    def paths(self, seen: Explanation, reference: str) -> Paths:
        """A captioner's states when it is fed `reference`, and when it ran free."""
        if not isinstance(self._predictor, Captioner):
            raise RetaugError(f"{self.name} writes no words; use a captioner.")
        return own_paths(self._predictor, self._own(seen), reference)

    def example(self, example_id: str) -> Content:
        """The text and label, or the captions, of an example in the memory."""
        return next(self._examples([example_id]))

    def photo(self, example_id: str) -> Image.Image | None:
        """An example's photo; None if the dataset is not at hand."""
        added = (edit.photo() for edit in self._edits if edit.id == example_id and edit.jpeg)
        return next(added, None) or self._contents.photo(example_id)

    def add_example(self, source: Input, target: str) -> "Model":
        return self._with(editing.addition(self._encoded(source), target))

    def remove_example(self, example_id: str) -> "Model":
        return self._with(Edit("remove", example_id))

    def relabel_example(self, example_id: str, target: str) -> "Model":
        """`target` is one of the labels, or a new caption."""
        return self._with(Edit("relabel", example_id, target))

    def undo(self) -> "Model":
        return Model(self._unedited, self._edits[:-1])

    def changes(self, sources: Iterable[Input]) -> list[tuple[Explanation, Explanation]]:
        """Before and after the edits, for each source that now gets another neighbor or target."""
        before = map(Model(self._unedited).explain, sources)
        touched = {edit.id for edit in self._edits}
        return [
            pair
            for pair in ((seen, self.explain(seen)) for seen in before)
            if any(n.id in touched for seen in pair if seen.given for n in seen.given.neighbors)
        ]

    def save_edits(self, name: str) -> None:
        """Into the workspace, replacing any saved under that name."""
        with atomic(editing.saved_path(self._card.data, name)) as draft:
            draft.write_text(editing.to_json(self._card.data, self._edits), "utf-8")

    def load_edits(self, name: str) -> "Model":
        """This model with exactly the saved edits, which fit every model of its dataset."""
        path = editing.saved_path(self._card.data, name)
        if not path.is_file():
            known = ", ".join(editing.saved_names(self._card.data)) or "none"
            raise RetaugError(f"No edits are saved as {name!r}; those saved are: {known}.")
        return self._with_json(path.read_bytes())

    def _examples(self, ids: Iterable[str]) -> Iterator[Content]:
        memory, contents = self._predictor.memory, self._contents
        captions = {edit.id: (edit.target,) for edit in self._edits if not memory.labels}
        texts = {edit.id: edit.text for edit in self._edits if edit.text}
        for name in ids:
            found, row = contents.find(name), memory.row(name)
            found = replace(found, text=texts.get(name, found.text), label=memory.label(row))
            if name in captions:
                found = replace(found, captions=captions[name], description=None)
            if self._card.variant.target == "words":
                numbers = memory.targets["words"][memory.target_rows[row]].tolist()
                found = replace(found, handed=(*self._predictor.words.sentence(numbers).split(),))
            yield found

    def _check(self, **options: Any) -> None:
        """Refuses bad options of `explain` once, before a batch."""
        self._predictor.check(Request(**options))

    def _attempt(self, source: Input | RetaugError, **options: Any) -> Explanation | RetaugError:
        """`explain` for one of a batch, where a bad input must not stop the others."""
        try:
            return source if isinstance(source, RetaugError) else self.explain(source, **options)
        except EncoderError:
            raise
        except RetaugError as error:
            return error

    def _with_json(self, content: bytes) -> "Model":
        return Model(self._unedited, editing.from_json(self._card.data, content))

    def _with(self, edit: Edit) -> "Model":
        return Model(self._unedited, (*self._edits, edit))

    @property
    def _contents(self) -> Contents:
        return Contents(self._card.data)

    def _encoded(self, source: Input) -> Encoded:
        data = self._card.data
        source = source._encoded if isinstance(source, Explanation) else source
        if not isinstance(source, Encoded):
            return encode(data.task, data.encoder, source)
        fits = (source.task, source.encoder) == (data.task, data.encoder)
        return source if fits else self._encoded(source.content)

    def _own(self, seen: Explanation) -> Explanation:
        if seen.model != self.name:
            raise RetaugError(f"That is {seen.model}'s explanation; pass one of {self.name}'s.")
        return seen
