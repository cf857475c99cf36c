"""The words and the memory that a dataset's models share."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

from retaug.files import digest
from retaug.retrieval.keys import LARGE, Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import Ngrams
from retaug.retrieval.tuning import Centering, Tuning, predictor
from retaug.retrieval.vocabulary import Visual, Vocabulary
from retaug.specialties import specialized
from retaug.store.arrays import damaged, load_arrays, save_arrays
from retaug.store.catalogs import DatasetCatalog
from retaug.store.collections import Collection


class Shared(NamedTuple):
    vocabulary: Vocabulary
    memory: Memory
    digest: str


def load_shared(collection: Collection) -> Shared:
    """One copy serves all models of a dataset."""
    reviews = [replace(collection, sentences=False)] if collection.sentences else []
    paths = (collection.words, *(one.per_encoder("memory") for one in (*reviews, collection)))
    for path in paths:
        if not path.is_file():
            raise damaged(path)
    return _shared(collection, paths, max(path.stat().st_mtime_ns for path in paths))


@lru_cache(maxsize=8)
def _shared(collection: Collection, paths: tuple[Path, ...], _changed: int) -> Shared:
    memory = reduce(Memory.with_sentences, map(load_memory, paths[1:]))
    memory = replace(memory, catalog=specialized(DatasetCatalog, collection.source)(collection))
    return Shared(load_vocabulary(paths[0]), memory, digest(*paths))


def save_vocabulary(vocabulary: Vocabulary, path: Path) -> None:
    notes = {
        "vocabulary": vocabulary.words,
        "style": vocabulary.style,
        "written": vocabulary.written,
    }
    visual = vocabulary.visual._asdict() if vocabulary.visual else {}
    arrays = {f"visual/{name}": array for name, array in visual.items()}
    save_arrays(path, {"vectors": vocabulary.vectors, **arrays}, exact=False, **notes)


def load_vocabulary(path: Path) -> Vocabulary:
    arrays, notes = load_arrays(path)
    words = Vocabulary(notes["vocabulary"], arrays["vectors"], notes["style"], notes.get("written"))
    return replace(words, visual=Visual(**found)) if (found := _under("visual/", arrays)) else words


def save_memory(memory: Memory, path: Path) -> None:
    arrays = {f"targets/{kind}": table[:] for kind, table in memory.targets.items()}
    tuning, notes = _flattened(memory.tuning)
    arrays |= {f"tuning/{name}": array for name, array in tuning.items()}
    save_arrays(
        path,
        dict(arrays, keys=memory.keys[:], families=memory.families, target_rows=memory.target_rows),
        encoder=memory.encoder,
        labels=memory.labels,
        ids=memory.ids,
        contents=None if memory.contents == memory.ids else memory.contents,
        **notes,
    )


def load_memory(path: Path) -> Memory:
    arrays, notes = load_arrays(path, mapped_from=LARGE)
    tuning = {name: table[:] for name, table in _under("tuning/", arrays).items()}
    return Memory(
        encoder=notes["encoder"],
        ids=notes["ids"],
        contents=notes["contents"] or notes["ids"],
        labels=notes["labels"],
        families=arrays["families"],
        keys=Keys(arrays["keys"]),
        target_rows=arrays["target_rows"],
        targets=_under("targets/", arrays),
        tuning=_tuning(tuning, notes),
    )


def _flattened(tuning: object) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its arrays and its notes."""
    if not isinstance(tuning, Tuning):
        return vars(tuning) if tuning else {}, {}
    own = tuning.predictor
    arrays = {
        "center": tuning.center,
        "axes": tuning.axes,
        "weights": own.ngram_weights if own.ngram_weights.size else own.key_weights,
        "offset": own.bias,
        "phrases": own.ngrams.hashes,
    }
    return arrays, {"counting": own.ngrams.counting, "longest": tuning.longest}


def _tuning(arrays: Mapping[str, Any], notes: Mapping[str, Any]) -> Tuning | Centering | None:
    if "axes" not in arrays:
        return Centering(**arrays) if arrays else None
    ngrams = Ngrams(notes.get("counting", "trigrams"), arrays["phrases"])
    own = predictor(ngrams, arrays["weights"], arrays["offset"])
    return Tuning(arrays["center"], arrays["axes"], own, notes.get("longest", 0))


def _under(prefix: str, arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}
