"""A task is what differs between photos, reviews, code and digits: how an input is read, and what
is trained on it. `encode` runs one input through its task's encoder.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.hub import TEXT_ENCODER
from retaug.data import splitting
from retaug.data.dataset import Dataset, Example, check_entries
from retaug.data.formats.batches import Item
from retaug.data.formats.layouts import from_sentences, parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import TableOptions
from retaug.data.text import MAX_TARGET, Span, Style, decoded, tokenize
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import TargetKind, Vocabulary
from retaug.tasks.variants import Recipe, Variant

if TYPE_CHECKING:
    from retaug.retrieval.encoders import Encoder
    from retaug.retrieval.memory import Memory

NO_ENCODER = "none"  # of a task that retrieves nothing
_FEWEST_STEPS = 50  # in an epoch: a small dataset gets smaller batches


class Contrast(NamedTuple):
    """A question of a study: does `topic`, which only the second variant has, help?"""

    topic: str
    control: str
    variant: str


class Task(ABC):
    name: str  # as stored
    input_noun: str
    output_noun: str
    examples_noun: str
    used_by: str  # the command or page that runs its models
    command: str  # a line that runs one of them, with {} for its name
    style: Style  # of the tokenizer
    columns = ("text", "label")  # of examples that are given as a list of pairs
    fewest_groups = 2  # in a memory, since an example never retrieves from its own group
    withholds_input = True  # to measure it; else an answer means nothing without the input
    repeats_targets = False  # so that scores are also given without the repeated ones
    half_weights = False  # stored at 16 bits, not 8

    default_encoder = TEXT_ENCODER
    default_model: str
    fallback_model = ""  # answers if the default's encoder cannot be had
    published_model: str  # reads one neighbor at most, whose effect is then plain to see
    dataset: str  # the public one
    small_below = 0  # with fewer training examples, a user's models start from that dataset's
    samples: Sequence[str]

    metric = "accuracy"
    far_percentile = 99  # of validation inputs' remoteness; past it, an answer gets a warning
    has_bertscore = False  # which only suits plain English
    contrasts: Sequence[Contrast]
    baselines: Sequence[str] = ("copy",)
    target_kinds: Sequence[TargetKind] = ()  # of a first caption
    keywords = 10  # of each entry, for a model that copies
    variants: Mapping[str, Variant]
    cheap: Mapping[str, Variant] = {}  # baselines that a study trains as models; none ships
    dataset_variants: Mapping[str, Mapping[str, Variant]] = {}  # of a dataset with its own table
    recipes: Mapping[str, Recipe]
    paper_width = 512
    paper_options: Mapping[str, int] = {}

    @abstractmethod
    def read(self, source: Any, name: str = "The file") -> Image.Image | str:
        """One input, checked. `name` stands for raw bytes in a message."""

    @abstractmethod
    def content_id(self, content: Any) -> str:
        """An id of what `read` gave. Duplicates have the same one, whatever they are called."""

    @abstractmethod
    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary: ...

    def encoder(self, name: str) -> "Encoder":
        from retaug.retrieval.encoders import TextEncoder

        return TextEncoder(name)

    def region_channels(self, memory: "Memory") -> int | None:
        """The width of the regions that a network attends over; None if it reads tokens."""
        return None

    def for_encoder(self, content: Any) -> Any:
        return content

    def loaded(self, dataset: Dataset, example: Example) -> Image.Image | str:
        """What `read` would give for an example that was checked before."""
        return example.input

    def as_source(self, example: Example) -> bytes | str:
        """An example's input as a user would have brought it."""
        return example.input

    def spans(self, content: Any) -> list[Span]:
        """The tokens of an input that is text."""
        return []

    def token_ids(self, content: Any, vocabulary: Vocabulary) -> Sequence[int]:
        """The tokens that a network reads."""
        return vocabulary.encode(span.word for span in self.spans(content))

    def shown(self, example_id: str, example: Example | None) -> Content:
        """A memory's entry, given the example if it is at hand."""
        return (
            Content(example_id, example.input, origin=example.origin)
            if example
            else Content(example_id)
        )

    def warning(self, content: Any) -> str:
        """A reason to distrust any answer for this input."""
        return ""

    def batch(self, path: Path, options: TableOptions) -> tuple[Iterable[Item], list[str]]:
        """The inputs in a file, folder or zip, and what was assumed in reading them."""
        raise RetaugError(f"Batches of {self.examples_noun} cannot be read; use {self.used_by}.")

    def parse_examples(self, path: Path, options: TableOptions) -> ParsedDataset:
        """A user's inputs with their true answers."""
        return parse_dataset(path, options)

    def parse_memory(self, path: Path, options: TableOptions) -> ParsedDataset:
        """A user's entries for a memory."""
        return parse_dataset(path, options)

    def parse_texts(self, texts: Iterable[str]) -> ParsedDataset:
        """Entries for a memory that are given as a list of texts."""
        return from_sentences((f"sentence {n}", text) for n, text in enumerate(texts, 1))

    def has_inputs(self, parsed: ParsedDataset) -> bool:
        """Whether a user's examples come with their inputs, and are not targets alone."""
        return True

    def relabelled(self, entry: Content, target: str) -> Content:
        """A memory's entry as it is shown with another target."""
        return replace(entry, captions=(target,), description=None)

    def check_memory(self, examples: Sequence[Example]) -> None:
        """Refuses what no model could take as a memory."""
        check_entries(len(examples))
        for example in examples:
            words = (tokenize(text, self.style, (MAX_TARGET + 1, 0)) for text in example.targets)
            if any(len(caption) > MAX_TARGET for caption in words):
                raise RetaugError(
                    f"{example.origin} has more than {MAX_TARGET} words; split it up."
                )

    def example_id(self, dataset: Dataset, example: Example) -> str:
        return self.content_id(self.loaded(dataset, example))

    def own_dataset(
        self, name: str, splits: Mapping[str, Sequence[Example]], photos: Path | None
    ) -> Dataset:
        return splitting.own_dataset(name, self.name, splits, photos)

    def split(self, parsed: ParsedDataset, name: str) -> Dataset:
        whole = self.own_dataset(name, {"train": parsed.examples}, parsed.photos)
        return splitting.split(parsed, whole, lambda example: self.example_id(whole, example))

    def summary(self, dataset: Dataset) -> str:
        sizes = [len(split) for split in dataset.splits.values()]
        kind = self.examples_noun + (
            f" with {len(dataset.labels)} labels" if dataset.labels else ""
        )
        if (folds := splitting.folds_for(dataset)) and not dataset.own_test:
            return f"Read {sum(sizes):,} {kind}: they are cross-validated in {folds} folds."
        if folds:
            return (
                f"Read {sum(sizes):,} {kind}: {sizes[2]:,} for the test, the others for training."
            )
        form = "Read {:,} {}: {:,} for training, {:,} for validation and {:,} for the test."
        return form.format(sum(sizes), kind, *sizes)

    @property
    def arms(self) -> list[str]:
        """The variants that a study trains with several seeds."""
        return list(dict.fromkeys(name for _, *pair in self.contrasts for name in pair))

    @property
    def finalists(self) -> list[str]:
        """The variants that a study trains once, to find the one worth using."""
        return ["best-control", "best", *self.cheap] if self.cheap else []

    def folded(self, variant: Variant) -> Variant:
        """The variant as it is trained on a small table."""
        return variant

    def variants_of(self, dataset: str) -> Mapping[str, Variant]:
        return self.dataset_variants.get(dataset, self.variants)

    def variant(self, name: str, dataset: str = "") -> Variant:
        if name not in (known := {**self.variants_of(dataset), **self.cheap}):
            raise RetaugError(f"There is no variant {name!r}; use one of {', '.join(known)}.")
        return known[name]

    def plan(
        self, name: str, variant: Variant, epochs: int | None, examples: int
    ) -> tuple[Variant, Recipe]:
        """The variant as the recipe `name` sizes it, and the recipe for its stage."""
        if name not in ("default", "paper"):
            raise RetaugError(f"There is no recipe {name!r}; use default or paper.")
        if epochs is not None and (not isinstance(epochs, int) or epochs < 1):
            raise RetaugError(f"Cannot train for {epochs} epochs; ask for at least one.")
        recipe = self.recipes[variant.recipe if name == "default" else name]
        if name == "paper":
            options = variant.network.options | dict(self.paper_options)
            network = replace(variant.network, width=self.paper_width, options=options)
            variant = replace(variant, network=network)
        else:
            recipe = replace(recipe, batch=max(4, min(recipe.batch, examples // _FEWEST_STEPS)))
        return variant, replace(recipe, epochs=epochs or recipe.epochs)


def text_of(source: Any, name: str) -> str:
    text = decoded(source, name) if isinstance(source, bytes) else source
    if not isinstance(text, str):
        raise RetaugError("This model reads text; pass a string, or choose a captioner.")
    return text


@dataclass(frozen=True, eq=False)
class Encoded:
    """An input with its features. Explanations keep it, so that a swap needs no encoder."""

    task: Task
    # Or a way to load it: a batch of photos is seldom needed, and would take much memory.
    held: Image.Image | str | Callable[[], Image.Image | str] = field(repr=False)
    content_id: str
    encoder: str
    key: NDArray[np.float32] = field(repr=False)  # (channels,)
    regions: NDArray[np.float16] | None = field(default=None, repr=False)  # (regions, channels)

    @property
    def content(self) -> Image.Image | str:
        return self.held() if callable(self.held) else self.held


def encode(
    task: Task, encoder_name: str, source: Any, stored: Mapping[str, NDArray[np.float16]] = {}
) -> Encoded:
    """One input with its features. The encoder is spared for the content ids in `stored`."""
    content = task.read(source)
    encoder = task.encoder(encoder_name)
    prepared = task.for_encoder(content)
    name = task.content_id(content if isinstance(content, str) else prepared)  # scaled only once
    features = stored[name][None] if name in stored else encoder.encode([prepared])
    key = encoder.keys(features)[0]
    regions = encoder.regions(features)
    return Encoded(task, content, name, encoder_name, key, None if regions is None else regions[0])
