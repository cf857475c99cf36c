"""The frozen encoders that give keys and, for photos, regions; and a cache of what they gave.

An encoder is safe to share between threads. `Features` encodes each input of a dataset once, in
chunks that survive a kill.
"""

import json
import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from retaug.common import hub
from retaug.common.errors import EncoderError
from retaug.common.files import atomic, digest, workspace
from retaug.common.hub import from_hub, import_transformers
from retaug.common.progress import tracked
from retaug.data.formats.photos import squash
from retaug.data.text import TEXT_PIECES
from retaug.retrieval.packed import Vectors

GRID = 7
# Loading is not re-entrant, and a tokenizer shared by threads fails with "Already borrowed".
LOCK = threading.RLock()

# Encoders round to 16 bits, so that a fresh input gets the same features as a cached one.
Half = NDArray[np.float16]


def device() -> torch.device:
    """RETAUG_DEVICE if it is set; else a GPU that can really compute, or the processor."""
    return _device(os.environ.get("RETAUG_DEVICE", ""))


@cache
def _device(asked: str) -> torch.device:
    try:
        chosen = torch.device(asked or ("cuda" if torch.cuda.is_available() else "cpu"))
        (torch.ones(1, device=chosen) + 1).item()  # torch also lists GPUs that it has no code for
    except (RuntimeError, AssertionError, ImportError) as error:
        if asked:
            raise EncoderError(
                f"RETAUG_DEVICE is {asked!r}, which torch cannot use; set it to cpu."
            ) from error
        return torch.device("cpu")
    return chosen


def in_bfloat16(wanted: bool = True) -> torch.autocast:
    """Arithmetic at 16 bits, if the processor has it. Any other would take far longer."""
    has_it = bool(torch.cpu.get_capabilities().get("avx512_bf16", False))
    return torch.autocast("cpu", torch.bfloat16, enabled=wanted and has_it)


@dataclass(frozen=True)
class Encoder:
    """The base encoder gives no features, for a task that retrieves nothing."""

    name: str  # on Hugging Face, or a folder
    batch: ClassVar[int] = 512  # inputs that are held at once

    def encode(self, inputs: Sequence[Any]) -> Half:
        """The features of each input."""
        return np.empty((len(inputs), 0), np.float16)

    def keys(self, features: Half) -> Vectors:
        return features.astype(np.float32)

    def regions(self, features: Half) -> Half | None:
        return None

    def probe(self) -> Vectors:
        """The key of an input that never changes."""
        return np.asarray(self.keys(self.encode(["Two dogs run through the snow."]))[0])


class TextEncoder(Encoder):
    """A sentence embedding is its own key."""

    def encode(self, inputs: Sequence[str]) -> Half:
        openings = [" ".join(text.split(maxsplit=TEXT_PIECES)[:TEXT_PIECES]) for text in inputs]
        openings = [text[: 100 * TEXT_PIECES] for text in openings]  # a text may have no spaces
        with LOCK:
            network = text_network(self.name)
            vectors = network.encode(openings, batch_size=16, show_progress_bar=False)
        return np.asarray(vectors, np.float16)


class PhotoEncoder(Encoder):
    """The features are the network's last map, row by row, and the key is their mean."""

    batch = 8

    @torch.no_grad()
    def encode(self, inputs: Sequence[Image.Image]) -> Half:
        with LOCK:
            network = photo_network(self.name)
        maps: torch.Tensor = network(
            pixels(self.name, inputs)
        ).last_hidden_state  # (photos, channels, 7, 7)
        if maps.ndim == 3:
            maps = _patch_map(self.name, maps)
        return maps.flatten(2).transpose(1, 2).contiguous().half().cpu().numpy()

    def keys(self, features: Half) -> Vectors:
        return torch.from_numpy(features).float().mean(1).numpy()

    def regions(self, features: Half) -> Half:
        return features

    def probe(self) -> Vectors:
        return np.asarray(self.keys(self.encode([Image.radial_gradient("L").convert("RGB")]))[0])


def _patch_map(encoder: str, tokens: torch.Tensor) -> torch.Tensor:
    """A transformer's patches, pooled to a ResNet's grid, each with the class token beside it."""
    side = math.isqrt(tokens.shape[1] - 1)
    if tokens.shape[1] != 1 + side**2:
        raise EncoderError(
            f"{encoder} gives no map of regions; name a convolutional network, or a vision "
            "transformer with one class token."
        )
    tokens = tokens.cpu()  # Apple's GPU pools only by whole factors
    patches = tokens[:, 1:].transpose(1, 2).unflatten(2, (side, side))
    regions = torch.nn.functional.adaptive_avg_pool2d(patches, GRID)
    return torch.cat([regions, tokens[:, 0, :, None, None].expand_as(regions)], dim=1)


def pixels(encoder: str, photos: Sequence[Image.Image]) -> torch.Tensor:
    """Scaled as the encoder's own configuration says, but squashed, never cropped."""
    mean, spread = _normalization(encoder)
    squashed = torch.from_numpy(np.stack([np.asarray(squash(photo)) for photo in photos]))
    return ((squashed / 255 - mean) / spread).permute(0, 3, 1, 2).to(device())


@cache
def _normalization(encoder: str) -> tuple[torch.Tensor, torch.Tensor]:
    import_transformers()
    from transformers.utils import cached_file

    path = from_hub(encoder, cached_file, filename="preprocessor_config.json")
    settings = json.loads(Path(path).read_text("utf-8"))
    settings = settings if settings.get("do_normalize", True) else {}
    return torch.tensor(settings.get("image_mean", 0.0)), torch.tensor(
        settings.get("image_std", 1.0)
    )


@cache
def photo_network(encoder: str) -> Any:
    import_transformers()
    from transformers import AutoModel

    network = pretrained(encoder, AutoModel.from_pretrained)
    return network.to(device(), memory_format=torch.channels_last)


@cache
def text_network(encoder: str) -> Any:
    import_transformers()
    from sentence_transformers import SentenceTransformer

    network = pretrained(encoder, SentenceTransformer, device=str(device()))
    network.max_seq_length = min(TEXT_PIECES, network.max_seq_length)
    return network


def pretrained(name: str, construct: Callable[..., Any], **options: Any) -> Any:
    import_transformers()
    return from_hub(name, construct, **options).float().eval()  # some are stored at 16 bits


_CHUNK = 512
_TAKEN = 64


class Features:
    """An encoder's output for each example, streamed from disk.

    Inputs are found by a digest of their content, so a new split of old data encodes nothing.
    """

    def __init__(self, encoder: Encoder, names: Sequence[str], load: Callable[[int], Any]) -> None:
        """`names` are the inputs' digests, and `load` gives the input at a position."""
        self.encoder = encoder
        # The hub's default models are pinned, but any other can change under its name.
        pinned = encoder.name in hub.PINNED or not encoder.name
        version = [] if pinned else [hub.version(encoder.name)]
        folder = workspace() / "cache" / "features" / digest(encoder.name, *version)
        places = _index(folder)
        missing = list({name: row for row, name in enumerate(names) if name not in places}.items())
        for start in tracked(range(0, len(missing), _CHUNK), f"Encoding {len(missing):,} inputs"):
            chunk = dict(missing[start : start + _CHUNK])
            rows = list(chunk.values())
            size = encoder.batch
            parts = ([load(row) for row in rows[i : i + size]] for i in range(0, len(rows), size))
            features = np.concatenate([encoder.encode(part) for part in parts])
            path = folder / f"{digest(*chunk)}.npy"
            with atomic(path) as draft:
                np.save(draft, features)
            with atomic(path.with_suffix(".txt")) as draft:
                draft.write_text("\n".join(chunk), "ascii")
            places |= {name: (path, row) for row, name in enumerate(chunk)}
        self._places = [places[name] for name in names]

    def take(self, rows: Sequence[int]) -> Half:
        """Maps each chunk just for this, so that neither pages nor open files pile up."""
        places = [self._places[row] for row in rows]
        chunks = {path: np.load(path, mmap_mode="r") for path in {path for path, _ in places}}
        return np.stack([chunks[path][row] for path, row in places])

    def keys(self, part: slice = slice(None)) -> NDArray[np.float32]:
        rows = range(len(self._places))[part]
        parts = (rows[start : start + _TAKEN] for start in range(0, len(rows), _TAKEN))
        return np.concatenate([self.encoder.keys(self.take(part)) for part in parts])


def _index(folder: Path) -> dict[str, tuple[Path, int]]:
    """A chunk that is damaged is left out, and so made anew."""
    places: dict[str, tuple[Path, int]] = {}
    for path in sorted(folder.glob("*.npy")):
        with suppress(OSError, ValueError, EOFError):
            names = path.with_suffix(".txt").read_text("ascii").split()
            if len(np.load(path, mmap_mode="r")) == len(names):
                places |= {name: (path, row) for row, name in enumerate(names)}
    return places
