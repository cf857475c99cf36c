"""A view whose drops are answered in advance, so that a page without a model can offer them.

The model answers once for each subset of the neighbors that it read. The page gets the first
answer's data whole, and for each subset only what differs from it. answers.js reads the result.
"""

import base64
import gzip
import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from retaug.analysis.sources import sources
from retaug.common.errors import RetaugError
from retaug.common.progress import between_steps
from retaug.explanation import Explanation
from retaug.plots.live.data import Data, view_data
from retaug.plots.shares import numbered
from retaug.plots.style import thumbnail
from retaug.readers.base import Array, Context
from retaug.retrieval.catalog import Catalog

Subset = tuple[int, ...]  # the places of the neighbors that are kept
Progress = Callable[[int, int], None]  # is told how many answers are done, and of how many
MOST_FOR_ALL_SUBSETS = 8  # neighbors, which have 256 subsets
_ALWAYS_ALL = 4  # neighbors, however slow the reader
_GROUPED_FROM = 11  # labelled neighbors; view.js then shows them by label
_MOST_GROUPS = 4  # whose every combination is offered


def stored_view(
    explanation: Explanation,
    before: Explanation | None = None,
    *,
    drops: bool = True,
    catalog: Catalog | None = None,
    progress: Progress = lambda done, total: None,
) -> Data:
    """An answer with its measured sources and, with `drops`, the same for fewer neighbors.

    `before` is the answer as it was before a change. The cards show what `catalog` has of each
    neighbor, which by default is the memory's own.
    """
    whole = before if before and _only_drops(before, explanation) else explanation
    usual = before or explanation
    memory = replace(explanation.memory, catalog=catalog) if catalog else explanation.memory
    photos = neighbor_photos(memory.catalog, usual, explanation)
    scores: _Scores = defaultdict(dict)

    def data_of(answer: Explanation) -> Data:
        measured = None if answer.refusal else sources(_Scored(**vars(answer), scores=scores))
        shown = replace(answer, memory=memory)
        return _plain(view_data(shown, measured, None if answer is usual else usual, photos=photos))

    first = data_of(whole)
    opens_on = tuple(
        n for n, name in enumerate(whole.context.ids) if name in explanation.context.ids
    )
    subsets = [*dict.fromkeys([*(_subsets(whole) if drops else ()), opens_on])]
    patches: dict[str, Data] = {}
    for done, kept in enumerate(subsets):
        between_steps.get()()
        progress(done, len(subsets))
        if len(kept) == len(whole.context):
            patches[_key(kept)] = {}
            continue
        with suppress(RetaugError):  # what the model cannot answer is not offered
            patches[_key(kept)] = _patch(first, data_of(_reading_only(whole, kept)))
    return {
        "first": first,
        "subsets": list(patches),
        "opens_on": _key(opens_on),
        "patches": _packed(patches),
    }


def unpacked(stored: Data) -> dict[str, Data]:
    """The view's data for each stored subset, as the page's script puts them together."""
    patches = json.loads(gzip.decompress(base64.b64decode(stored["patches"])))
    return {key: _patched(stored["first"], patch) for key, patch in patches.items()}


def neighbor_photos(catalog: Catalog, *explanations: Explanation) -> dict[str, str]:
    """The data URIs of the listed neighbors' photos, as far as they can be had."""
    photos = {}
    with suppress(RetaugError):  # a card reads well without its photo
        for name in numbered(*explanations):
            photos[name] = thumbnail(catalog, name)
    return photos


# Which subsets are answered


def _subsets(explanation: Explanation) -> list[Subset]:
    """All of them where that is affordable; else those that drop a group, or one neighbor.

    The largest come first, since their sources need the scores of all the smaller.
    """
    given = explanation.given
    if not given or not given.neighbors or explanation.refusal:
        return []
    count = len(given.neighbors)
    players = count + explanation.task.withholds_input
    affordable = count <= _ALWAYS_ALL or 2**players <= explanation.reader.budget(
        explanation.encoded
    )
    parts: list[list[int]] = [[place] for place in range(count)]
    if count <= MOST_FOR_ALL_SUBSETS and affordable:
        return _all_unions(parts)
    if count >= _GROUPED_FROM and given.neighbors[0].label is not None:
        groups = defaultdict(list)
        for place, neighbor in enumerate(given.neighbors):
            groups[neighbor.label].append(place)
        parts = list(groups.values())
        if len(parts) <= _MOST_GROUPS:
            return _all_unions(parts)
    everyone = range(count)
    all_but_one = (tuple(place for place in everyone if place not in part) for part in parts)
    return [tuple(everyone), *all_but_one]


def _all_unions(parts: Sequence[Sequence[int]]) -> list[Subset]:
    return [
        tuple(sorted(place for part in chosen for place in part))
        for size in range(len(parts), -1, -1)
        for chosen in combinations(parts, size)
    ]


def _key(kept: Subset) -> str:
    return ",".join(map(str, kept))


def _only_drops(before: Explanation, after: Explanation) -> bool:
    """Whether `after` differs from `before` in nothing but neighbors that it does not read."""
    kept = tuple(name for name in before.context.ids if name in after.context.ids)
    return (
        after.encoded is before.encoded
        and after.memory is before.memory
        and after.steering == before.steering
        and after.context.ids == kept
    )


# Answering


def _reading_only(explanation: Explanation, kept: Subset) -> Explanation:
    """The same reader's answer to the same input, steered alike, with only these neighbors."""
    context = explanation.context.keeping(kept)
    reader = explanation.reader
    (output,) = reader.generate([explanation.encoded], [context], explanation.steering)
    output = reader.respelled(output, context, explanation.memory)
    given = explanation.given
    assert given  # or there would be no subsets
    neighbors = tuple(given.neighbors[place] for place in kept)
    given = replace(given, kind="chosen" if kept else "none", neighbors=neighbors)
    return replace(explanation, **vars(output), context=context, given=given)


# By an answer's words, and then by the neighbors that are read and whether the input is withheld.
_Scores = dict[tuple[str, ...], dict[tuple[tuple[str, ...], bool], Array]]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Scored(Explanation):
    """An explanation that shares one table of scores with all others that have its words."""

    scores: _Scores = field(repr=False)

    def under(self, contexts: Sequence[Context], **steering: Any) -> Array:
        if steering or (self.given and self.given.kind == "typed"):  # typed ones share one id
            return super().under(contexts, **steering)
        table = self.scores[tuple(self.words)]
        keys = [(context.ids, context.withheld) for context in contexts]
        missing = {key: c for key, c in zip(keys, contexts, strict=True) if key not in table}
        if missing:
            table.update(zip(missing, super().under(list(missing.values())), strict=True))
        return np.stack([table[key] for key in keys])


# Storing


def _plain(data: Data) -> Data:
    """The data as JSON has them, with short numbers, and without what only forcing needs."""
    plain: Data = json.loads(json.dumps(data), parse_float=lambda text: round(float(text), 5))
    for word in plain["answers"][0]["words"]:
        word["runners_up"] = []
    return plain


def _patch(old: Any, new: Any) -> Any:
    """What turns `old` into `new`: patches by key or index, or else `new` itself in a list."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        keys: Any = old.keys()
    elif _are_records(old) and _are_records(new) and len(old) == len(new):
        keys = range(len(old))
    else:
        return [new]
    return {key: _patch(old[key], new[key]) for key in keys if old[key] != new[key]}


def _are_records(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _patched(old: Any, patch: Any) -> Any:
    if isinstance(patch, list):
        return patch[0]
    new = old.copy()
    for name, inner in patch.items():
        key = int(name) if isinstance(old, list) else name
        new[key] = _patched(old[key], inner)
    return new


def _packed(patches: Mapping[str, Any]) -> str:
    text = json.dumps(patches, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()
