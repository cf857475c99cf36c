"""The stored form of arrays: safetensors at 8 or 16 bits, under one format version.

Lists of strings and other plain values travel as JSON in the file's header.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from retaug.common.errors import RetaugError
from retaug.common.files import atomic, digest
from retaug.retrieval.packed import Packed, pack

FORMAT = 2
_SMALL = 4096  # below this many values, bytes save nothing worth their rounding

Arrays = dict[str, NDArray[Any]]


def save_arrays(
    path: Path, arrays: Mapping[str, NDArray[Any]], exact: bool = False, **notes: Any
) -> None:
    stored: Arrays = {}
    for name, array in arrays.items():
        if array.dtype == np.float32 and array.ndim == 2 and array.size >= _SMALL and not exact:
            packed = pack(array)
            stored |= {f"{name}:low": packed.low, f"{name}:step": packed.step}
            array = packed.levels
        stored[name] = np.ascontiguousarray(array)
    header = json.dumps(
        notes | {"format": FORMAT, "digest": _digest(stored)}, separators=(",", ":")
    )
    with atomic(path) as draft:
        draft.write_bytes(save(stored, {"retaug": header}))


def load_arrays(path: Path, mapped_from: float = np.inf) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays, and notes with the format. A matrix of `mapped_from` rows stays on disk."""
    try:
        with safe_open(path, "numpy") as file:
            notes = _versioned(path, json.loads(file.metadata()["retaug"]))
            names = file.keys()
            packed = {name.removesuffix(":low") for name in names if name.endswith(":low")}
            large = {name for name in packed if file.get_slice(name).get_shape()[0] >= mapped_from}
            stored: dict[str, Any] = {
                name: _mapped(path, name) if name in large else file.get_tensor(name)
                for name in names
            }
        if "digest" in notes and not large and notes.pop("digest") != _digest(stored):
            raise damaged(path)
        for name in packed:
            matrix = Packed(stored.pop(f"{name}:low"), stored.pop(f"{name}:step"), stored[name])
            stored[name] = matrix if name in large else matrix[:]
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error
    return stored, notes


def load_json(path: Path) -> dict[str, Any]:
    try:
        return _versioned(path, json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> RetaugError:
    return RetaugError(f"{path} is missing or damaged; restore it from a copy, or make it again.")


def _digest(stored: Arrays) -> str:
    return digest(*(stored[name].tobytes() for name in sorted(stored)))


def _mapped(path: Path, name: str) -> NDArray[np.uint8]:
    """A matrix of a safetensors file, mapped from the disk.

    safetensors hands NumPy only copies. Its header is a length, then JSON.
    """
    with path.open("rb") as file:
        entry = json.loads(file.read(int.from_bytes(file.read(8), "little")))[name]
        start = file.tell() + entry["data_offsets"][0]
    return np.asarray(np.memmap(path, np.uint8, "r", start, tuple(entry["shape"])))


def _versioned(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    if (version := content["format"]) > FORMAT:
        raise RetaugError(
            f"{path} has format {version}, newer than this release reads ({FORMAT}); "
            "upgrade retaug."
        )
    return content
