"""Digits are named after being read one shuffled pixel at a time. They retrieve nothing."""

from array import array
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.data.dataset import Dataset, Example
from retaug.data.formats import digits
from retaug.data.sets import samples as handwriting
from retaug.networks.settings import Network, Regularizer
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.tasks.task import NO_ENCODER, Contrast, Task
from retaug.tasks.variants import PAPER, Recipe, Variant

if TYPE_CHECKING:
    from retaug.retrieval.encoders import Encoder

_READER = Network("classifier", 128, 0.0, {"attention": False, "first_words": digits.PIXELS})
_PLAIN = Variant("Plain LSTM", _READER)
VARIANTS = {
    "baseline": _PLAIN,
    "dropout": Variant("Dropout", replace(_READER, dropout=0.1)),
    "zoneout": Variant("Zoneout", _READER, regularizer=Regularizer("zoneout", 0.15)),
    "arnet": _PLAIN.continued("ARNet", "baseline", arnet=1e-4),
    "arnet-control": _PLAIN.continued("Control without ARNet", "baseline"),
}
RECIPES = {
    "default": Recipe(
        "default", 3, 32, 0.01, "late", clip=1.0, select_by="accuracy", optimizer="soap",
        every_step=0.5,
    ),
    "continued": Recipe(
        "continued", 1, 32, 5e-4, "late", clip=1.0, select_by="accuracy", optimizer="soap",
        every_step=0.5, epoch_share=0.1,
    ),
    "paper": replace(PAPER, rate=1e-3, clip=1.0, select_by="accuracy"),
}  # fmt: skip


class Digits(Task):
    name = "digit"
    style = "pixels"
    used_by = "the app's Digits page"
    command = "retaug evaluate {}"
    input_noun = "digit"
    output_noun = "label"
    examples_noun = "digits"
    half_weights = True  # rounding to 8 bits would add up over 784 steps
    default_encoder = NO_ENCODER
    default_model = published_model = "pmnist/arnet"
    dataset = "pmnist"
    samples = tuple(handwriting.STROKES)
    contrasts = (Contrast("ARNet", "arnet-control", "arnet"),)
    baselines = ()
    variants = VARIANTS
    recipes = RECIPES
    paper_width = 128

    def read(self, source: Any, name: str = "The picture") -> Image.Image:
        return digits.read_digit(source, name)

    def content_id(self, content: Any) -> str:
        return ""

    def learn_vocabulary(self, dataset: Dataset, donor: Vocabulary | Path | None) -> Vocabulary:
        """A gray level is a word whose vector is that level, so digits need no other network."""
        levels = np.array([0, 33, 0, 0, *range(256)], np.float32)  # 33 is MNIST's mean
        return Vocabulary([*SPECIAL, *map(str, range(256))], levels[:, None], "pixels")

    def encoder(self, name: str) -> "Encoder":
        from retaug.retrieval.encoders import Encoder

        return Encoder(name)

    def check_memory(self, examples: Sequence[Example]) -> None:
        raise RetaugError("A model of digits has no memory to edit or swap; choose another one.")

    def as_source(self, example: Example) -> bytes:
        return digits.as_png(example.input)

    def token_ids(self, content: Image.Image | str, vocabulary: Vocabulary) -> Sequence[int]:
        pixels = digits.permuted(content if isinstance(content, str) else digits.as_text(content))
        return array("h", (pixels.astype(np.int16) + len(SPECIAL)).tobytes())
