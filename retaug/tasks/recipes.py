"""How long and how fast to train. Every variant in a table gets the same budget."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    name: str
    epochs: int
    batch: int  # examples; a photo brings all its captions
    rate: float
    schedule: Literal["cosine", "plateau", "late"] = "cosine"
    weight_decay: float = 0.0
    clip: float = 5.0
    word_dropout: float = 0.0  # of a classifier's word vectors
    select_by: Literal["cider", "bleu4", "accuracy"] = "cider"
    optimizer: Literal["adam", "soap"] = "adam"
    region_dropout: float = 0.0  # of a photo's channels
    smoothing: float = 0.0  # of the labels
    neighbor_dropout: float = 0.0  # the share of examples that get no neighbor
    input_dropout: float = 0.0  # the share of examples that get no photo
    own_words: float = 0.0  # the share whose nearest neighbor has the very words to be written
    bfloat16: bool = False  # for the arithmetic, where the processor has it
    most_neighbors: int | None = None  # in training; in use, the variant may read more
    every_step: float = 0.0  # the weight of asking for the label all along the sequence
    calibrated: bool = False  # the scores' scale, and any vote's, are fitted to validation data
    epoch_share: float = 1.0  # of the batches, after which an epoch ends
    wrong_neighbors: float = 0.0  # the share of examples that get some or only random neighbors
    names: float = 0.0  # the share whose subject is named by the first neighbor
    most_photos: int | None = None  # that are encoded; the other training photos are made up
    most_validation: int | None = None  # examples
    most_captions: int | None = None  # of a photo, in one batch


PAPER = Recipe("paper", epochs=100, batch=32, rate=4e-4, schedule="plateau", select_by="bleu4")
