"""One input, checked and run through its frozen encoder."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retaug.data.dataset import Task
from retaug.data.formats import java
from retaug.data.formats.digits import read_digit
from retaug.data.formats.grids import read_text
from retaug.data.formats.photos import PhotoLike, photo_id, read_photo, squash
from retaug.data.text import checked, text_id
from retaug.errors import RetaugError


@dataclass(frozen=True, eq=False)
class Encoded:
    """Kept with each explanation, so that a swap need not run the encoder again."""

    task: Task
    content: Image.Image | str = field(repr=False)
    content_id: str
    encoder: str
    key: NDArray[np.float32] = field(repr=False)  # (channels,)
    regions: NDArray[np.float16] | None = field(default=None, repr=False)  # (regions, channels)


def encode(task: Task, encoder: str, source: PhotoLike) -> Encoded:
    from retaug.memory.encoders import encode_photos, encode_texts, keys_of

    if task == "digit":
        return Encoded(task, read_digit(source), "", encoder, np.empty(0, np.float32))
    if task == "caption":
        photo = read_photo(source)
        regions = encode_photos(encoder, [small := squash(photo)])
        return Encoded(task, photo, photo_id(small), encoder, keys_of(regions)[0], regions[0])
    if task == "comment" and isinstance(source, Path):
        source = read_text(source, None)
    if not isinstance(source, str):
        raise RetaugError("This model reads text; pass a string, or choose a captioner.")
    if task == "comment":
        text = java.checked(source)
        name, read = java.source_id(text), java.gist(text)
    else:
        read = text = checked(source)
        name = text_id(text)
    return Encoded(task, text, name, encoder, keys_of(encode_texts(encoder, [read]))[0])
