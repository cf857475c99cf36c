"""Java classes get comments."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from retaug.data.dataset import Dataset, Example
from retaug.data.formats import java
from retaug.data.formats.batches import Item, java_items
from retaug.data.formats.grids import read_text
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import samples
from retaug.data.text import MAX_WORDS, Span
from retaug.networks.settings import Network, Retrieval, Search
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import Vocabulary, learn_vocabulary
from retaug.tasks.task import Contrast, Task, text_of
from retaug.tasks.variants import PAPER, SAMPLING, SYSTEMS, ZONEOUT, MemorySettings, Recipe, Variant

_DIMENSIONS = 100  # of the word vectors; an LSTM reads 300 of them for every comment
_PLAIN = Variant("No retrieval", Network("lstm_decoder", 128, 0.2))
_ENCDEC = Variant("Encoder-decoder", Network("lstm_decoder", 128, 0.2, {"attention": False}))
VARIANTS = {
    "baseline": _PLAIN,
    "zoneout": _PLAIN.but("Zoneout", regularizer=ZONEOUT),
    "sampling": _PLAIN.but("Scheduled sampling", regularizer=SAMPLING),
    "arnet": _PLAIN.continued("ARNet", "baseline", arnet=0.1),
    "arnet-control": _PLAIN.continued("Control without ARNet", "baseline"),
    "encdec": _ENCDEC,
    "encdec-zoneout": _ENCDEC.but("Encoder-decoder, zoneout", regularizer=ZONEOUT),
    "encdec-sampling": _ENCDEC.but("Encoder-decoder, scheduled sampling", regularizer=SAMPLING),
    "encdec-control": _ENCDEC.continued("Encoder-decoder, control", "encdec"),
    "encdec-arnet": _ENCDEC.continued("Encoder-decoder, ARNet", "encdec", arnet=0.1),
    "icr-weighted": _PLAIN.but("Retrieval, norm-weighted words", retrieval=Retrieval("weighted")),
    "reviewnet": replace(SYSTEMS["reviewnet"], network=replace(_PLAIN.network, kind="reviewnet")),
    "best": Variant(
        "Best",
        Network("copying_decoder", dropout=0.1, options={"hiding": 0.1}),
        Retrieval("words", neighbors=4),
        search=Search(beam=5, length_power=2.5, most_uses=2),
        memory=MemorySettings(open_vocabulary=True),
        recipe="best",
    ),
}
RECIPES = {
    "best": Recipe(
        "best", epochs=12, batch=64, rate=5e-3, schedule="late", select_by="bleu4",
        optimizer="soap", neighbor_dropout=0.03, own_words=0.4, bfloat16=True,
    ),
    "default": Recipe("default", epochs=8, batch=32, rate=6e-3, schedule="late", optimizer="soap"),
    "continued": Recipe("continued", 1, 32, 3e-3, "late", optimizer="soap"),
    "paper": PAPER,
}  # fmt: skip


class Code(Task):
    name = "comment"
    style = "comment"
    used_by = "`retaug comment`"
    command = "retaug comment Some.java --model {}"
    input_noun = "code"
    output_noun = "comment"
    examples_noun = "commented classes"
    repeats_targets = True
    default_model = "habeas/best"
    published_model = "habeas/icr-weighted"
    dataset = "habeas"
    small_below = 4_000
    samples = tuple(samples.CLASSES)
    metric = "bleu4"
    target_kinds = ("weighted",)
    contrasts = (
        Contrast("Retrieval", "baseline", "icr-weighted"),
        Contrast("ARNet", "arnet-control", "arnet"),
    )
    variants = VARIANTS
    recipes = RECIPES
    paper_width = 256
    keywords = MAX_WORDS

    def read(self, source: Any, name: str = "The file") -> str:
        is_file = isinstance(source, Path)
        return java.checked(read_text(source, None) if is_file else text_of(source, name))

    def content_id(self, content: str) -> str:
        return java.source_id(content)

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        comments = [example.targets[0] for example in dataset.train]
        code = [java.words(example.input) for example in dataset.train]
        return learn_vocabulary(comments, "comment", donor, code=code, dimensions=_DIMENSIONS)

    def for_encoder(self, content: str) -> str:
        return java.gist(content)

    def as_source(self, example: Example) -> str:
        return java.laid_out(example.input)

    def spans(self, content: str) -> list[Span]:
        return java.tokens(content)

    def token_ids(self, content: str, vocabulary: Vocabulary) -> Sequence[int]:
        return vocabulary.encode(java.words(content))

    def shown(self, example_id: str, example: Example | None) -> Content:
        text, comments = (example.input, example.targets) if example else (None, ())
        return Content(example_id, text, captions=comments, name=PurePosixPath(example_id).stem)

    def warning(self, content: str) -> str:
        return java.shortfall(content)

    def batch(self, path: Path, options: TableOptions) -> tuple[Iterable[Item], list[str]]:
        return java_items(path, options.encoding), []
