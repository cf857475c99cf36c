"""Encodes each input once, in chunks that survive a kill, and reads it back from disk as needed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from retaug.data.dataset import Dataset, Example
from retaug.files import atomic, digest
from retaug.folders import workspace
from retaug.memory.encoders import Half, encode_photos, encode_texts, keys_of
from retaug.progress import tracked

_CHUNK = 512
_PHOTO_BATCH, _TAKEN = 8, 64


class Features:
    """An encoder's output for each example, streamed from disk.

    Inputs are found by a digest of their content, so a new split of old data encodes nothing.
    """

    def __init__(self, dataset: Dataset, examples: Sequence[Example], encoder: str) -> None:
        folder = workspace() / "cache" / "features" / digest(encoder)
        names = [digest(dataset.raw(example)) for example in examples]
        places = _index(folder)
        missing = [
            pair
            for pair in dict(zip(names, examples, strict=True)).items()
            if pair[0] not in places
        ]
        for start in tracked(range(0, len(missing), _CHUNK), f"Encoding {len(missing):,} inputs"):
            chunk = dict(missing[start : start + _CHUNK])
            features = _encode(dataset, list(chunk.values()), encoder)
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
        keys = np.empty((len(rows), self.take(rows[:1]).shape[-1]), np.float32)
        for start in range(0, len(rows), _TAKEN):
            keys[start : start + _TAKEN] = keys_of(self.take(rows[start : start + _TAKEN]))
        return keys


def _index(folder: Path) -> dict[str, tuple[Path, int]]:
    return {
        name: (path, row)
        for path in sorted(folder.glob("*.npy"))
        if path.with_suffix(".txt").is_file()
        for row, name in enumerate(path.with_suffix(".txt").read_text("ascii").split())
    }


def _encode(dataset: Dataset, examples: Sequence[Example], encoder: str) -> Half:
    if dataset.task != "caption":
        return encode_texts(encoder, [str(dataset.raw(example)) for example in examples])
    batches = (examples[i : i + _PHOTO_BATCH] for i in range(0, len(examples), _PHOTO_BATCH))
    return np.concatenate(
        [encode_photos(encoder, [dataset.photo(example) for example in batch]) for batch in batches]
    )
