"""One input, checked and run through its frozen encoder."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from retaug.tasks.task import Task


@dataclass(frozen=True, eq=False)
class Encoded:
    """Kept with each explanation, so that a swap need not run the encoder again."""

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
    """`stored` has features by content id, for which the encoder need not run."""
    content, encoder = task.read(source), task.encoder(encoder_name)
    prepared = task.for_encoder(content)
    name = task.content_id(prepared if task.has_regions else content)  # a photo is scaled once
    features = stored[name][None] if name in stored else encoder.encode([prepared])
    key, regions = encoder.keys(features)[0], encoder.regions(features)
    return Encoded(task, content, name, encoder_name, key, None if regions is None else regions[0])
