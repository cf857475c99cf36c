"""Reads MNIST from its four IDX files."""

import gzip
import zlib
from functools import lru_cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import Dataset, Example
from retaug.data.formats.digits import PIXELS
from retaug.data.sets.downloads import Download

TERMS = "MNIST: LeCun, Cortes and Burges."
_HOST = "https://ossci-datasets.s3.amazonaws.com/mnist"
FILES = (
    Download(f"{_HOST}/train-images-idx3-ubyte.gz", "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873"),
    Download(f"{_HOST}/train-labels-idx1-ubyte.gz", "md5:d53e105ee54ea40749a09fcbcd1e9432"),
    Download(f"{_HOST}/t10k-images-idx3-ubyte.gz", "md5:9fb629c4189551a2d022fa330f9573f3"),
    Download(f"{_HOST}/t10k-labels-idx1-ubyte.gz", "md5:ec29112dd5afa0611ce80d1b7f02629c"),
)
_IMAGES = (b"\0\0\x08\x03", 16)  # a header's start, and its length
_LABELS = (b"\0\0\x08\x01", 8)


def is_complete() -> bool:
    return all(path.is_file() for path in _paths())


def read() -> Dataset:
    """The dataset. The last twelfth of its training digits, 5,000, is for validation."""
    train = _examples("train", *_present()[:2])
    cut = len(train) - len(train) // 12
    test = _examples("test", *_present()[2:])
    return Dataset(
        "pmnist", train[:cut], train[cut:], test, task="digit", has_labels=True, terms=TERMS
    )


def _paths() -> list[Path]:
    return [data_folder() / "mnist" / file.name for file in FILES]


def _present() -> list[Path]:
    if not is_complete():
        raise RetaugError("MNIST is not here; get it with: retaug data fetch pmnist")
    return _paths()


@lru_cache(maxsize=2)
def _examples(split: str, images: Path, labels: Path) -> list[Example]:
    pixels = _body(images, *_IMAGES).decode("latin-1")
    digits = _body(labels, *_LABELS)
    if len(pixels) != PIXELS * len(digits):
        raise _damaged(images)
    return [
        Example(f"{split}-{n}", pixels[n * PIXELS : (n + 1) * PIXELS], (str(digit),))
        for n, digit in enumerate(digits)
    ]


def _body(path: Path, start: bytes, header: int) -> bytes:
    try:
        content = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise _damaged(path) from error
    if not content.startswith(start):
        raise _damaged(path)
    return content[header:]


def _damaged(path: Path) -> RetaugError:
    return RetaugError(f"{path} is damaged; delete it and run: retaug data fetch pmnist")
