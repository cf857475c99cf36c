"""Private. The stored form of arrays: safetensors at 8 or 16 bits, under one format version.

A large float matrix `x` is kept as bytes with a range per row: x = x:low + x:step * bytes.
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

from retaug.errors import RetaugError
from retaug.files import atomic

FORMAT = 1
_SMALL = 4096  # below this many values, bytes save nothing worth their rounding

Arrays = dict[str, NDArray[Any]]


def save_arrays(path: Path, arrays: Mapping[str, NDArray[Any]], **notes: Any) -> None:
    stored: Arrays = {}
    for name, array in arrays.items():
        if array.dtype == np.float32 and array.ndim == 2 and array.size >= _SMALL:
            low = array.min(1, keepdims=True)
            step = np.maximum(array.max(1, keepdims=True) - low, 1e-12) / 255
            stored |= {f"{name}:low": low, f"{name}:step": step}
            array = np.rint((array - low) / step).astype(np.uint8)
        stored[name] = np.ascontiguousarray(array)
    header = json.dumps({"format": FORMAT, **notes}, separators=(",", ":"))
    with atomic(path) as draft:
        draft.write_bytes(save(stored, {"retaug": header}))


def load_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays, with matrices back at 32 bits, and the notes."""
    try:
        with safe_open(path, "numpy") as file:
            notes = _versioned(path, json.loads(file.metadata()["retaug"]))
            stored = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error
    for name in [name.removesuffix(":low") for name in stored if name.endswith(":low")]:
        stored[name] = stored.pop(f"{name}:low") + stored.pop(f"{name}:step") * stored[name]
    return stored, notes


def load_json(path: Path) -> dict[str, Any]:
    try:
        return _versioned(path, json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(path) from error


def damaged(path: Path) -> RetaugError:
    return RetaugError(f"{path} is missing or damaged; restore it from a copy, or make it again.")


def _versioned(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    if (version := content.pop("format")) > FORMAT:
        raise RetaugError(
            f"{path} has format {version}, newer than this release reads ({FORMAT}); "
            "upgrade retaug."
        )
    return content
