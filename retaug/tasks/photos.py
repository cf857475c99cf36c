"""Photos get captions."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL import Image

from retaug.common.hub import PHOTO_ENCODER, SHARED_ENCODER, STRONGER_PHOTO_ENCODER
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.batches import Item, photo_items
from retaug.data.formats.layouts import sentences_or_examples
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import photo_id, read_photo, squash
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import samples
from retaug.networks.settings import Network, Retrieval, Search
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import Vocabulary, learn_vocabulary
from retaug.tasks.task import Contrast, Task
from retaug.tasks.variants import (
    PAPER,
    SAMPLING,
    SYSTEMS,
    ZONEOUT,
    MemorySettings,
    Recipe,
    Variant,
    ablations,
)

if TYPE_CHECKING:
    from retaug.retrieval.encoders import Encoder
    from retaug.retrieval.memory import Memory

_PLAIN = Variant("No retrieval", Network("lstm_decoder"))
_ENCDEC = Variant("Encoder-decoder", Network("lstm_decoder", options={"attention": False}))
_WEIGHTED = Retrieval("weighted")
_ICR = _PLAIN.but("Retrieval, norm-weighted words", retrieval=_WEIGHTED)
_BEST_CONTROL = Variant(
    "Best, without retrieval",
    Network("lstm_decoder", dropout=0.3, options={"direct": True}),
    search=Search(beam=5, length_power=0.75),
    memory=MemorySettings(STRONGER_PHOTO_ENCODER, tuned=True),
    recipe="best",
)
VARIANTS = {
    "baseline": _PLAIN,
    "icr-avg": _PLAIN.but("Retrieval, mean words", retrieval=Retrieval("avg")),
    "icr-weighted": _ICR,
    "icr-contextual": _PLAIN.but("Retrieval, sentence vector", retrieval=Retrieval("contextual")),
    **ablations("icr", _PLAIN, _WEIGHTED),
    "zoneout": _PLAIN.but("Zoneout", regularizer=ZONEOUT),
    "sampling": _PLAIN.but("Scheduled sampling", regularizer=SAMPLING),
    "arnet": _PLAIN.continued("ARNet", "baseline", arnet=0.03),
    "arnet-control": _PLAIN.continued("Control without ARNet", "baseline"),
    "encdec": _ENCDEC,
    "encdec-zoneout": _ENCDEC.but("Encoder-decoder, zoneout", regularizer=ZONEOUT),
    "encdec-sampling": _ENCDEC.but("Encoder-decoder, sampling", regularizer=SAMPLING),
    "encdec-control": _ENCDEC.continued("Encoder-decoder, control", "encdec"),
    "encdec-arnet": _ENCDEC.continued("Encoder-decoder, ARNet", "encdec", arnet=0.1),
    "icr-arnet": _ICR.continued("Retrieval with ARNet", "icr-weighted", arnet=0.03),
    "icr-raw": _ICR.but(
        "Retrieval, not normalized", retrieval=replace(_WEIGHTED, normalized=False)
    ),
    **SYSTEMS,
    "best": _BEST_CONTROL.but("Best", retrieval=Retrieval("words", neighbors=8)),
    "best-control": _BEST_CONTROL,
}
RECIPES = {
    "default": Recipe("default", epochs=10, batch=32, rate=2e-3, weight_decay=0.01),
    "continued": Recipe("continued", 2, 32, 3e-3, "late", weight_decay=0.01, optimizer="soap"),
    "paper": PAPER,
    "best": Recipe(
        "best", epochs=7, batch=32, rate=4e-3, weight_decay=0.05, optimizer="soap",
        region_dropout=0.25, smoothing=0.1, neighbor_dropout=0.1,
    ),
}  # fmt: skip


class Photos(Task):
    name = "caption"
    style = "caption"
    used_by = "`retaug caption`"
    command = "retaug caption photo.jpg --model {}"
    input_noun = "photo"
    output_noun = "caption"
    examples_noun = "captioned photos"
    has_bertscore = True
    default_encoder = PHOTO_ENCODER
    default_model = "everyday/best"
    fallback_model = "flickr8k/best"
    published_model = "flickr8k/icr-weighted"
    dataset = "flickr8k"
    small_below = 5_000
    samples = tuple(samples.PHOTOS)
    metric = "cider"
    target_kinds = ("avg", "weighted", "contextual")
    far_percentile = 90  # any photo resembles some other, so 99 would hardly ever warn
    contrasts = (
        Contrast("Retrieval", "baseline", "icr-weighted"),
        Contrast("ARNet", "arnet-control", "arnet"),
    )
    variants = VARIANTS
    recipes = RECIPES
    keywords = 12

    def read(self, source: Any, name: str = "The file") -> Image.Image:
        return read_photo(source, name)

    def content_id(self, content: Image.Image) -> str:
        return photo_id(content)

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        return learn_vocabulary(
            [text for e in dataset.train for text in e.targets], "caption", donor
        )

    def encoder(self, name: str) -> "Encoder":
        from retaug.retrieval.encoders import PhotoEncoder
        from retaug.retrieval.siglip import SharedEncoder

        return (SharedEncoder if name == SHARED_ENCODER else PhotoEncoder)(name)

    def region_channels(self, memory: "Memory") -> int:
        return memory.encoder_channels

    def for_encoder(self, content: Image.Image) -> Image.Image:
        return squash(content)

    def loaded(self, dataset: Dataset, example: Example) -> Image.Image:
        return read_photo(dataset.source(example), example.input)

    def shown(self, example_id: str, example: Example | None) -> Content:
        return Content(example_id, captions=example.targets if example else ())

    def parse_memory(self, path: Path, options: TableOptions) -> ParsedDataset:
        """A file without photos holds captions, and not labelled texts."""
        return sentences_or_examples(path, options)

    def has_inputs(self, parsed: ParsedDataset) -> bool:
        return parsed.photos is not None

    def batch(self, path: Path, options: TableOptions) -> tuple[Iterable[Item], list[str]]:
        return photo_items(path), []
