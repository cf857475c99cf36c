"""Gets pretrained models from Hugging Face, once. Light: it runs beside the starting app."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from retaug.errors import EncoderError
from retaug.progress import console

PHOTO_ENCODER = "microsoft/resnet-50"
STRONGER_PHOTO_ENCODER = "facebook/dinov2-small"
SHARED_ENCODER = "google/siglip-base-patch16-224"  # of photos and sentences, into one space
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_WEIGHTS = "model.safetensors"


class Pinned(NamedTuple):
    """The shipped keys came from this very revision."""

    revision: str
    size: int  # of the weights, in bytes


PINNED = {
    STRONGER_PHOTO_ENCODER: Pinned("ed25f3a31f01632728cabb09d1542f84ab7b0056", 88_249_960),
    TEXT_ENCODER: Pinned("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 90_868_376),
    PHOTO_ENCODER: Pinned("34c2154c194f829b11125337b98c8f5f9965ff19", 102_482_854),
    SHARED_ENCODER: Pinned("7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 812_672_320),
}


def from_hub(name: str, construct: Callable[..., Any], **options: Any) -> Any:
    """Asks the hub only for what is not on disk, so that one online run is enough."""
    for library in ("huggingface_hub", "sentence_transformers"):  # each retry would get a line
        logging.getLogger(library).setLevel(logging.ERROR)
    if name in PINNED:
        fetch(name)
        options["revision"] = PINNED[name].revision
    try:
        return construct(name, local_files_only=True, **options)
    except Exception:  # half a download fails in many ways, and the next call completes it
        if not Path(name).is_dir():
            check_hub(name)
    try:
        return construct(name, **options)
    except Exception as error:  # the libraries share no base class for a model that they cannot use
        cause = str(error).strip().partition("\n")[0][:200]
        raise EncoderError(f"Cannot load the encoder {name} ({cause}); name another.") from error


def is_here(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, _WEIGHTS, None, PINNED[name].revision), str)


def size_text(name: str) -> str:
    return f"{round(PINNED[name].size / 2**20, -1):.0f} MB"


def fraction_here(name: str, size: int) -> float:
    """How far its download has come."""
    from huggingface_hub import constants

    blobs = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "blobs").glob("*")
    try:
        return min(max((blob.stat().st_size for blob in blobs), default=0) / size, 1)
    except FileNotFoundError:  # it has just been renamed, being whole
        return 1.0


def fetch(name: str) -> None:
    """Downloads a shipped model's encoder, if it is not here, without loading it."""
    from huggingface_hub import snapshot_download

    if is_here(name):
        return
    check_hub(name)
    console.print(f"Downloading the encoder {name} ({size_text(name)}), once")
    try:  # the weights come last: beside them, a missing vocabulary would pass for an empty one
        for patterns in (["*.json", "*.txt"], [_WEIGHTS]):
            snapshot_download(name, revision=PINNED[name].revision, allow_patterns=patterns)
    except Exception as error:
        raise _failed(name, "the download broke off; check the network and the disk") from error


def check_hub(name: str) -> None:
    """One quick request, where the libraries would retry for half a minute and name no cause."""
    from huggingface_hub import errors, get_hf_file_metadata, hf_hub_url

    try:
        get_hf_file_metadata(hf_hub_url(name, "config.json"), timeout=10)
    except errors.HFValidationError as error:
        raise _failed(name, "it is neither a folder nor a model's name; check it") from error
    except errors.HfHubHTTPError as error:
        raise _failed(name, "huggingface.co offers no such model; check its name") from error
    except Exception as error:
        raise _failed(name, "huggingface.co does not answer; connect to the network") from error


def _failed(name: str, cause: str) -> EncoderError:
    return EncoderError(f"Cannot download {name}: {cause}, and try again.")
