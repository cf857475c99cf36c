"""Reviews, and any other texts, get labels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from retaug.data import text
from retaug.data.dataset import Dataset, Example, check_entries
from retaug.data.formats.batches import Item, table_items, text_items
from retaug.data.formats.layouts import opened
from retaug.data.formats.tables import TableOptions, read_table
from retaug.data.sets import samples
from retaug.networks.settings import Network, Retrieval
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import Vocabulary, learn_vocabulary
from retaug.tasks.task import Contrast, Task, text_of
from retaug.tasks.variants import PAPER, MemorySettings, Recipe, Variant, ablations

_ENDS = 100_000, 100_000  # tokens that are kept of a huge text; a network reads far fewer
_PLAIN = Variant("No retrieval", Network("classifier", width=128))
_COLLAPSING = Retrieval("avg", normalized=False, exclude_group=False, head_start=20.0)
_BEST_CONTROL = Variant(
    "Best, without retrieval",
    Network("classifier", options={"bidirectional": True, "first_words": 150, "last_words": 350}),
    memory=MemorySettings(tuned=True),
    recipe="best",
)
VARIANTS = {
    "baseline": _PLAIN,
    "sar-signs": _PLAIN.but("Retrieval, signs", retrieval=Retrieval("signs")),
    "sar-avg": _PLAIN.but("Retrieval, mean words", retrieval=Retrieval("avg")),
    "sar-weighted": _PLAIN.but("Retrieval, norm-weighted words", retrieval=Retrieval("weighted")),
    "sar-contextual": _PLAIN.but("Retrieval, sentence vector", retrieval=Retrieval("contextual")),
    **ablations("sar", _PLAIN, Retrieval("avg")),
    "sar-raw": _PLAIN.but("Retrieval, collapsed on purpose", retrieval=_COLLAPSING),
    "best": _BEST_CONTROL.but("Best", retrieval=Retrieval("avg", neighbors=64, vote=True)),
    "best-control": _BEST_CONTROL,
}
SHORT_TOKENS = 50  # the most that a text has which is read as a sentence
# What the stage that learns from sentences changes in the recipe.
SECOND_STAGE: dict[str, Any] = {
    "epochs": 6, "batch": 128, "rate": 4e-3,
    "word_dropout": 0.15, "neighbor_dropout": 0.3, "input_dropout": 0.05,
}  # fmt: skip


def with_sentences(variant: Variant, short: int = SHORT_TOKENS) -> Variant:
    """The variant with a second LSTM and a memory of sentences, for up to `short` tokens."""
    network = replace(variant.network, options=variant.network.options | {"short_words": short})
    return replace(variant, network=network, memory=replace(variant.memory, sentences=short > 0))


_ON_IMDB = VARIANTS | {name: with_sentences(VARIANTS[name]) for name in ("best", "best-control")}
_NO_LSTM = Network("vote")
_VOTE = Retrieval("signs", neighbors=50, initial_memory=False, multi_level=False, vote=True)
CHEAP = {
    "copy": Variant("Copy the neighbor", _NO_LSTM, replace(_VOTE, neighbors=1), parts=("vote",)),
    "vote": Variant("A vote of the neighbors", _NO_LSTM, _VOTE, parts=("vote",)),
    "tfidf": Variant("Regression on TF-IDF", _NO_LSTM, parts=("phrases",)),
    "sentence": Variant("Regression on the sentence vector", _NO_LSTM, parts=("sentence vector",)),
}
_DEFAULT = Recipe("default", 4, 64, 2e-3, clip=1.0, word_dropout=0.2, select_by="accuracy")
RECIPES = {
    "default": _DEFAULT,
    "paper": replace(PAPER, rate=1e-3, select_by="accuracy"),
    "best": replace(
        _DEFAULT, name="best", word_dropout=0.25, neighbor_dropout=0.5, most_neighbors=32,
        calibrated=True,
    ),
}  # fmt: skip


class Reviews(Task):
    name = "label"
    style = "review"
    used_by = "`retaug classify`"
    command = 'retaug classify "your text" --model {}'
    input_noun = "text"
    output_noun = "label"
    examples_noun = "texts"
    default_model = "imdb/best"
    published_model = "imdb/sar-avg"
    dataset = "imdb"
    small_below = 20_000
    samples = tuple(samples.REVIEWS)
    contrasts = (Contrast("Retrieval", "baseline", "sar-avg"),)
    baselines = ("copy", "tfidf")
    variants = VARIANTS
    cheap = CHEAP
    recipes = RECIPES
    dataset_variants = {"imdb": _ON_IMDB}  # noqa: RUF012
    paper_options = {"first_words": 500, "last_words": 0}  # noqa: RUF012

    def read(self, source: Any, name: str = "The file") -> str:
        return text.checked_review(text_of(source, name))

    def folded(self, variant: Variant) -> Variant:
        """A few rows teach an LSTM little, so `best` also gets what the simple baselines know."""
        if variant.recipe != "best":
            return variant
        retrieval = variant.retrieval and replace(variant.retrieval, neighbors=16)
        plain = replace(variant, retrieval=retrieval, memory=MemorySettings())
        return replace(plain, parts=("phrases", "sentence vector"))

    def content_id(self, content: str) -> str:
        return text.text_id(content)

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        texts = [example.input for example in dataset.train]
        return learn_vocabulary(texts, "review", donor, unlabelled=dataset.unlabelled)

    def spans(self, content: str) -> list[text.Span]:
        return text.spans(content, "review", _ENDS)

    def token_ids(self, content: str, vocabulary: Vocabulary) -> Sequence[int]:
        return vocabulary.encode(
            text.tokenize(content, "review", _ENDS if len(content) > _ENDS[0] else None)
        )

    def relabelled(self, entry: Content, target: str) -> Content:
        return entry  # the memory itself holds the labels

    def check_memory(self, examples: Sequence[Example]) -> None:
        check_entries(len(examples))  # a label may be of any length

    def own_dataset(
        self, name: str, splits: Mapping[str, Sequence[Example]], photos: Path | None
    ) -> Dataset:
        return replace(super().own_dataset(name, splits, photos), has_labels=True)

    def warning(self, content: str) -> str:
        return text.script_warning(content) or text.emoji_warning(content)

    def batch(self, path: Path, options: TableOptions) -> tuple[Iterable[Item], list[str]]:
        if (path := opened(path)).is_dir():
            return text_items(path, options.encoding), []
        table = read_table(path, options)
        return table_items(table), table.notes
