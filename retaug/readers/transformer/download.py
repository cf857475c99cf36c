"""Finds out whether a model fits and how large it is, and downloads it. Loads no weights."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from retaug.errors import RetaugError
from retaug.hub import check_hub
from retaug.progress import console

PREFIX = "hf:"
DEFAULTS = {
    "HuggingFaceTB/SmolVLM-256M-Instruct": "caption",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "label",
}
_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"


def local(name: str) -> Path | None:
    """Its folder, if all its weights are here."""
    from huggingface_hub import try_to_load_from_cache

    folder = Path(name)
    if not folder.is_dir():
        with suppress(ValueError):  # it is no model's name
            folder = Path(str(try_to_load_from_cache(name, "config.json"))).parent
    if not (folder / "config.json").is_file():
        return None
    parts = (
        _json(folder / _INDEX)["weight_map"].values() if (folder / _INDEX).is_file() else [_WEIGHTS]
    )
    return folder if all((folder / part).is_file() for part in parts) else None


def task_of(name: str) -> str:
    """Refuses a model that neither reader can run, from its configuration alone."""
    if name in DEFAULTS:
        return DEFAULTS[name]
    from transformers.models.auto import modeling_auto as known

    config = _json(_file(name, "config.json"))
    kind, classes = config.get("model_type"), config.get("architectures") or [""]
    if kind in known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "caption"
    if known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(kind) == classes[0]:
        return "label"
    if "auto_map" in config:
        raise RetaugError(f"{name} needs code of its own, which retaug never runs; choose another.")
    raise RetaugError(
        f"{name} is a {classes[0] or kind}, and not a causal language model or a vision-language "
        "model, so it cannot read examples in a prompt; choose another."
    )


def download_size(name: str) -> int:
    """In bytes. Refuses weights that could not be loaded."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    size = 0
    if not Path(name).is_dir():
        check_hub(name)
        with suppress(errors.HfHubHTTPError):
            size = get_hf_file_metadata(hf_hub_url(name, _WEIGHTS)).size or 0
        with suppress(RetaugError, KeyError):
            size = size or _json(_file(name, _INDEX))["metadata"]["total_size"]
    if not size:
        raise RetaugError(
            f"{name} has no safetensors weights, and others are unsafe; choose another."
        )
    _check_room(name, size)
    return size


def _check_room(name: str, size: int) -> None:
    if 2 * size > psutil.virtual_memory().total:  # they are stored at 16 bits, and run at 32
        raise RetaugError(
            f"{name} needs {2 * size / 1e9:.0f} GB of memory; choose a smaller model."
        )


def fetch(name: str) -> Path:
    task_of(name)
    if not local(name):
        console.print(f"Downloading {name} ({download_size(name) / 1e6:,.0f} MB), once")
        download(name)
    folder = local(name) or Path(name)
    _check_room(name, sum(part.stat().st_size for part in folder.glob("*.safetensors")))
    return folder


def download(name: str) -> None:
    from huggingface_hub import snapshot_download

    try:  # the weights come last, since they are the sign that all is here
        for patterns in (["*.json", "*.txt", "*.jinja", "*.model"], ["model*.safetensors"]):
            snapshot_download(name, allow_patterns=patterns)
    except Exception as error:  # the hub and the network share no base class
        raise RetaugError(f"The download of {name} broke off; try again.") from error


def _file(name: str, file: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    if folder := Path(name) if Path(name).is_dir() else local(name):
        return folder / file
    check_hub(name)
    try:
        return Path(hf_hub_download(name, file))
    except (errors.HfHubHTTPError, OSError) as error:
        raise RetaugError(f"{name} has no {file}; choose another model.") from error


def _json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text("utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise RetaugError(
            f"{path} is missing or damaged; give a model's folder or name."
        ) from error
