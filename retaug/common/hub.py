"""The one door to Hugging Face: which pretrained models retaug names, and how they are fetched.

Files are asked for by name, as `from_pretrained` does, since a mirror may have no file listing.
This module is light, since it runs beside the starting app.
"""

import io
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from retaug.common.errors import EncoderError, RetaugError
from retaug.common.imports import import_once
from retaug.common.progress import console

PREFIX = "hf:"  # of a model's name, where one of retaug's own could stand
PHOTO_ENCODER = "microsoft/resnet-50"
STRONGER_PHOTO_ENCODER = "facebook/dinov2-small"
SHARED_ENCODER = "google/siglip-base-patch16-224"  # of photos and sentences, into one space
SENTENCE_TEACHER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"
CLASSIFIER = "HuggingFaceTB/SmolLM2-135M-Instruct"
ANSWERER = "google/flan-t5-base"

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"  # lists the files of weights that come in several


class Pinned(NamedTuple):
    """The revision of a model from which the shipped keys and the stored scores came."""

    revision: str
    size: int  # of the weights, in bytes
    files: tuple[str, ...] = ()  # an encoder's other files, so that it can be fetched unloaded


_OF_PHOTOS = ("config.json", "preprocessor_config.json")
_OF_TEXTS = (
    "config.json", "config_sentence_transformers.json", "modules.json", "1_Pooling/config.json",
    "sentence_bert_config.json", "special_tokens_map.json", "tokenizer.json",
    "tokenizer_config.json", "vocab.txt",
)  # fmt: skip
_STOP_TOKENS = "generation_config.json"
_OF_READERS = (  # each reader has some of them
    "config.json", "tokenizer.json", "tokenizer_config.json",
    "special_tokens_map.json", "added_tokens.json", "vocab.json", "merges.txt", "spiece.model",
    "tokenizer.model", "chat_template.jinja", "chat_template.json", "preprocessor_config.json",
    "processor_config.json", _STOP_TOKENS,
)  # fmt: skip
_BROKE_OFF = "the download broke off; check the network and the disk"
PINNED = {
    STRONGER_PHOTO_ENCODER: Pinned(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056", 88_249_960, _OF_PHOTOS
    ),
    TEXT_ENCODER: Pinned("1110a243fdf4706b3f48f1d95db1a4f5529b4d41", 90_868_376, _OF_TEXTS),
    PHOTO_ENCODER: Pinned("34c2154c194f829b11125337b98c8f5f9965ff19", 102_482_854, _OF_PHOTOS),
    SHARED_ENCODER: Pinned(
        "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 812_672_320, (*_OF_PHOTOS, "tokenizer.json")
    ),
    CAPTIONER: Pinned("d039ab0d4b9311b617e8ffec1d06c8464364aeb3", 513_028_808),
    CLASSIFIER: Pinned("12fd25f77366fa6b3b4b768ec3050bf629380bac", 269_060_552),
    ANSWERER: Pinned("7bcac572ce56db69c1ea7c8af255c5d7c9672fc2", 990_345_061),
}
ENCODERS = (STRONGER_PHOTO_ENCODER, TEXT_ENCODER, PHOTO_ENCODER, SHARED_ENCODER)


# Loading


def import_transformers() -> None:
    """Imports that package once, whichever thread needs it first, and quiets its reports."""
    import_once("transformers.modeling_utils", "transformers.models.auto.modeling_auto")
    from transformers.utils import logging as reports

    reports.set_verbosity_error()  # the unused classification head is no news
    reports.disable_progress_bar()


def from_hub(name: str, construct: Callable[..., Any], **options: Any) -> Any:
    """Calls a `from_pretrained`. The hub is asked only for what is not on disk."""
    for library in ("huggingface_hub", "sentence_transformers"):  # each retry would get a line
        logging.getLogger(library).setLevel(logging.ERROR)
    if name in ENCODERS:
        fetch(name)
    if name in PINNED:
        options["revision"] = _revision(name)
    with suppress(Exception):  # half a download fails in many ways, and the next call completes it
        return construct(name, local_files_only=True, **options)
    if not Path(name).is_dir():
        _check(name)
    try:
        return construct(name, **options)
    except RetaugError:
        raise
    except Exception as error:  # the libraries share no base class for a model that they cannot use
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:200]
        raise EncoderError(f"Cannot load {name} ({cause}); name another model.") from error


# What is known of a model


def is_here(name: str) -> bool:
    """Whether all of a model's weights are on disk."""
    index = _on_disk(name, _INDEX)
    return all(_on_disk(name, file) for file in (_shards(index) if index else [_WEIGHTS]))


def version(name: str) -> str:
    """Changes whenever a file of the model does, be it the weights or only a chat template."""
    if not Path(name).is_dir():
        config = _on_disk(name, "config.json")
        return _revision(name) or (config.parent.name if config else "")  # the hub's commit
    files = [path for path in sorted(Path(name).resolve().rglob("*")) if path.is_file()]
    return repr([(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files])


def size(name: str) -> int:
    """The size of a model's weights, in bytes."""
    if name in PINNED:
        return PINNED[name].size
    with _reaching(name):
        return sum(_file_size(name, file) for file in _weight_files(name))


def size_text(name: str) -> str:
    return f"{size(name) / 1e6:,.0f} MB"


# Downloading


def fetch(name: str, progress: Callable[[int], None] | None = None) -> None:
    """Downloads all that a model needs to run without the network. Loads nothing.

    `progress` is told how many bytes of the weights are here. Without it, the terminal has a bar.
    """
    from huggingface_hub import hf_hub_download

    if is_here(name):
        # Another program may have fetched a reader's weights alone.
        if name not in ENCODERS and not Path(name).is_dir() and not _on_disk(name, _STOP_TOKENS):
            with suppress(EncoderError):
                _fetch_all_but_weights(name)
        return
    # The weights come last: beside them, a missing vocabulary would pass for an empty one.
    _fetch_all_but_weights(name)
    console.print(f"Downloading {name} ({size_text(name)}), once")
    with _reaching(name, _BROKE_OFF):
        bytes_here = 0
        for file in _weight_files(name):
            bar = _reporting_bar(progress, bytes_here) if progress else None
            path = hf_hub_download(name, file, revision=_revision(name), tqdm_class=bar)
            bytes_here += Path(path).stat().st_size


def _reporting_bar(progress: Callable[[int], None], earlier_bytes: int) -> Any:
    """A class of progress bars that draw nothing, and report to `progress` instead."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc, type-arg, unused-ignore]
        furthest = 0  # one file may have two bars: for what has come, and for what is written

        def display(self, *_: Any, **__: Any) -> None:
            Bar.furthest = max(Bar.furthest, self.n)
            progress(earlier_bytes + Bar.furthest)

    return partial(Bar, file=io.StringIO())


def _fetch_all_but_weights(name: str) -> None:
    from huggingface_hub import hf_hub_download

    _check(name)
    with _reaching(name, _BROKE_OFF):
        for file in PINNED[name].files if name in ENCODERS else _OF_READERS:
            if not _on_disk(name, file) and (name in ENCODERS or _offers(name, file)):
                hf_hub_download(name, file, revision=_revision(name))


def _revision(name: str) -> str | None:
    return PINNED[name].revision if name in PINNED else None


def _on_disk(name: str, file: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name, file) if Path(name, file).is_file() else None
    with suppress(ValueError):  # it is no model's name
        cached = try_to_load_from_cache(name, file, revision=_revision(name))
        if isinstance(cached, str):
            return Path(cached)
    return None


def _weight_files(name: str) -> list[str]:
    from huggingface_hub import hf_hub_download

    if name in PINNED or _on_disk(name, _WEIGHTS):
        return [_WEIGHTS]
    if index := _on_disk(name, _INDEX):
        return _shards(index)
    if not Path(name).is_dir():
        _check(name)
    if _offers(name, _WEIGHTS):
        return [_WEIGHTS]
    if _offers(name, _INDEX):
        return _shards(Path(hf_hub_download(name, _INDEX)))
    raise RetaugError(f"{name} has no safetensors weights, and others are unsafe; choose another.")


def _shards(index: Path) -> list[str]:
    try:
        return sorted(set(json.loads(index.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError) as error:
        raise RetaugError(f"{index} is damaged; delete it, or name another model.") from error


def _offers(name: str, file: str) -> bool:
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return not Path(name).is_dir() and _size_on_hub(name, file) > 0
    except HfHubHTTPError as error:
        if error.response.status_code != 404:
            raise
        return False


def _file_size(name: str, file: str) -> int:
    path = _on_disk(name, file)
    return path.stat().st_size if path else _size_on_hub(name, file)


def _size_on_hub(name: str, file: str) -> int:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    if Path(name).is_dir():
        raise RetaugError(f"The folder {name} lacks {file}; copy the whole model there.")
    url = hf_hub_url(name, file, revision=_revision(name))
    return get_hf_file_metadata(url, timeout=10).size or 0


# Saying what went wrong


def _check(name: str) -> None:
    """Makes one quick request, where the libraries would retry for long and name no cause."""
    with _reaching(name):
        _size_on_hub(name, "config.json")


@contextmanager
def _reaching(
    name: str, silence: str = "huggingface.co does not answer; connect to the network"
) -> Iterator[None]:
    """Turns any failure into one line. `silence` is the cause if the error names none."""
    try:
        yield
    except RetaugError:
        raise
    except Exception as error:  # the hub and the network share no base class
        cause = _cause(error) or silence
        raise EncoderError(f"Cannot download {name}: {cause}, and try again.") from error


def _is_certificate_error(error: BaseException | None) -> bool:
    """Looks through the chain of causes: the libraries wrap it in several errors of their own."""
    import ssl

    while error and not isinstance(error, ssl.SSLCertVerificationError):
        error = error.__cause__ or error.__context__
    return error is not None


def _cause(error: Exception) -> str | None:
    from huggingface_hub import errors

    if _is_certificate_error(error):
        return (
            "the certificate of huggingface.co is not trusted, as happens behind some proxies; "
            "set SSL_CERT_FILE to your network's certificates"
        )
    if isinstance(error, errors.HFValidationError):
        return "it is neither a folder nor a model's name; check it"
    if isinstance(error, errors.GatedRepoError):
        return "it is gated; accept its terms on huggingface.co, log in with `hf auth login`"
    if not isinstance(error, errors.HfHubHTTPError):
        return None
    status = error.response.status_code
    if status == 429:
        return "huggingface.co has had too many requests from here; wait a few minutes"
    if status >= 500:
        return f"huggingface.co has a fault of its own (status {status}); wait a while"
    if status == 404 or isinstance(error, errors.RepositoryNotFoundError):
        return "huggingface.co offers no such model; check its name (for a private one, log in)"
    return f"huggingface.co refuses access (status {status}); check your token and proxy"
