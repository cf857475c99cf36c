"""HabeasCorpus's prepared pairs of Java code and class comment."""

import json
import lzma
from functools import lru_cache
from pathlib import Path

from retaug.common.errors import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import Dataset, Example
from retaug.data.formats import java

TERMS = (
    "HabeasCorpus: Movshovitz-Attias and Cohen, ACL 2013. Its sources are under the Apache-2.0 "
    "and BSD-3-Clause licences."
)
HOW_TO_GET = (
    "clone github.com/habeascorpus/habeascorpus-data-withComments and run: retaug train "
    "FOLDER/eclipse_workspace"
)


def is_complete() -> bool:
    return all(path.is_file() for path in _paths())


def read() -> Dataset:
    if not is_complete():
        raise RetaugError(f"The prepared HabeasCorpus is not here; {HOW_TO_GET}")
    train, validation, test = map(_pairs, _paths())
    return Dataset("habeas", train, validation, test, task="comment", terms=TERMS)


def at_hand() -> dict[str, Example]:
    return _by_id(*_paths()) if is_complete() else {}


@lru_cache(maxsize=1)
def _by_id(*paths: Path) -> dict[str, Example]:
    return {example.id: example for path in reversed(paths) for example in _pairs(path)}


def _paths() -> list[Path]:
    return [data_folder() / "habeas" / f"{name}.jsonl.xz" for name in ("train", "dev", "test")]


@lru_cache(maxsize=3)
def _pairs(path: Path) -> list[Example]:
    try:
        with lzma.open(path) as file:
            rows = [
                (r["id"], r["code"], java.description(r["comment"])) for r in map(json.loads, file)
            ]
    except (lzma.LZMAError, EOFError, ValueError, KeyError, TypeError) as error:
        raise RetaugError(f"{path} is damaged; restore it from a copy.") from error
    return [Example(name, code, (comment,)) for name, code, comment in rows if comment]
