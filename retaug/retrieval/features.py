"""Encodes each input once, in chunks that survive a kill, and reads it back from disk as needed."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from retaug import hub
from retaug.files import atomic, digest
from retaug.folders import workspace
from retaug.progress import tracked
from retaug.retrieval.encoders import Encoder, Half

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
            rows, size = list(chunk.values()), encoder.batch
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
