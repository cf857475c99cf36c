"""Gets pretrained models from Hugging Face, once. Light: it runs beside the starting app."""

import logging
from collections.abc import Callable
from typing import Any

from retaug.errors import EncoderError

PHOTO_ENCODER = "microsoft/resnet-50"
STRONGER_PHOTO_ENCODER = "facebook/dinov2-small"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_WEIGHTS = "model.safetensors"
_LAST_FILES = {
    STRONGER_PHOTO_ENCODER: [_WEIGHTS],
    TEXT_ENCODER: [_WEIGHTS, "1_Pooling/config.json"],
    PHOTO_ENCODER: [_WEIGHTS],
}


def from_hub(name: str, construct: Callable[..., Any], **options: Any) -> Any:
    """Asks the hub only for what is not on disk, so that one online run is enough."""
    for library in ("huggingface_hub", "sentence_transformers"):  # each retry would get a line
        logging.getLogger(library).setLevel(logging.ERROR)
    try:
        return construct(name, local_files_only=True, **options)
    except Exception:  # half a download fails in many ways, and the next call completes it
        pass
    try:
        return construct(name, **options)
    except Exception as error:  # the hub's clients share no base class for network failures
        raise _unreachable(name) from error


def fetch_encoders() -> None:
    """Downloads the shipped models' encoders without loading them."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    for name, last in _LAST_FILES.items():
        if all(isinstance(try_to_load_from_cache(name, file), str) for file in last):
            continue
        try:  # the weights come last: beside them, a missing vocabulary would pass for an empty one
            snapshot_download(name, allow_patterns=["*.json", "*.txt"])
            snapshot_download(name, allow_patterns=_WEIGHTS)
        except Exception as error:
            raise _unreachable(name) from error


def _unreachable(name: str) -> EncoderError:
    return EncoderError(
        f"Cannot download the encoder {name} from huggingface.co; check its name and the free "
        "disk space, connect to the network once and try again."
    )
