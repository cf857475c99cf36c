"""Where each word came from: its probability, divided among the input and the neighbors.

Everything here asks the reader one question, through `Explanation.under`: how probable is this very
answer in other contexts? The earlier words always stay as they were written.

`effects` takes all neighbors away, and `neighbor_effects` one at a time. `sources` tries every
subset. A source's part is its Shapley value: what it adds to the word's probability, on average
over all the orders in which the sources could be given. So the parts add up, and neighbors that
repeat each other share the credit.
"""

import math
from collections import Counter
from dataclasses import dataclass
from math import comb
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from retaug.common.errors import RetaugError
from retaug.explanation import Explanation
from retaug.readers.base import Array, Context, RetrievalPath

if TYPE_CHECKING:
    import pandas as pd

INPUT = "input"
_FEWEST_ORDERS = 2  # one would give no error


@dataclass(frozen=True, eq=False)
class Sources:
    """What each word owes to each source. `prior` and its `values` add up to its probability."""

    words: tuple[str, ...]  # those written; or the label, as one word
    names: tuple[str, ...]  # "input", then the id of each neighbor that was read
    values: Array  # (words, names); negative where a source counts against the word
    prior: Array  # (words,): the probability with nothing given but the earlier words
    errors: Array | None  # the values' standard errors; None where they are exact
    subsets: int  # how many sets of sources were scored
    met_withheld: bool  # whether the model was trained with its input withheld at times

    @property
    def probabilities(self) -> Array:
        return np.asarray(self.prior + self.values.sum(1))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each word. Its prior and its sources add up to its probability."""
        import pandas as pd

        table = np.column_stack([self.prior, self.values, self.probabilities])
        words = pd.Index(self.words, name="word")
        return pd.DataFrame(table, words, ["prior", *self.names, "probability"])

    def _repr_html_(self) -> str:
        """A notebook shows the table."""
        return str(self.to_frame().to_html(float_format="{:.2f}".format))

    def added_to(self, record: dict[str, Any]) -> dict[str, Any]:
        """An explanation's `to_dict()`, with these for each written token, or for the label."""
        tables = {"sources": self.values, "source_errors": self.errors}
        by_word = [
            {
                key: dict(zip(self.names, table[n].tolist(), strict=True))
                for key, table in tables.items()
                if table is not None
            }
            | {"prior": float(self.prior[n])}
            for n in range(len(self.words))
        ]
        if any("probability" in token for token in record["tokens"]):
            pairs = zip(record["tokens"], by_word, strict=True)
            return record | {"tokens": [token | parts for token, parts in pairs]}
        return record | by_word[0]


def sources(explanation: Explanation, budget: int | None = None) -> Sources:
    """The sources of an answer. They are exact if all subsets fit into `budget`, and else come
    from as many random orders as do."""
    reader = explanation.reader
    budget = budget or reader.budget(explanation.encoded)
    players = len(explanation.context) + explanation.task.withholds_input
    values, prior, errors, subsets = (
        _exact(explanation) if 2**players <= max(budget, 8) else _sampled(explanation, budget)
    )
    names = (INPUT, *_distinct(explanation.context.ids))
    words = tuple(explanation.words)
    return Sources(words, names, values, prior, errors, subsets, reader.trained_without_input)


def shapley_weights(players: int) -> tuple[np.ndarray, np.ndarray]:
    """Two (subsets, players) tables: who is in each subset, and what its outcome counts toward
    each player's Shapley value."""
    present = (np.arange(2**players)[:, None] >> np.arange(players) & 1).astype(bool)
    # A subset of s others comes before a player in this share of all orders.
    shares = np.array([*(1 / (players * comb(players - 1, s)) for s in range(players)), 0])
    sizes = present.sum(1, keepdims=True)
    return present, np.where(present, shares[sizes - 1], -shares[sizes])


def _exact(explanation: Explanation) -> tuple[Array, Array, None, int]:
    present, weights = shapley_weights(1 + len(explanation.context))
    steps = [(tuple(np.flatnonzero(row[1:]).tolist()), not row[0]) for row in present]
    table, subsets = _scored(explanation, steps)
    return (table.T @ weights).astype(np.float32), table[0].astype(np.float32), None, subsets


def _sampled(explanation: Explanation, budget: int) -> tuple[Array, Array, Array, int]:
    """The Shapley values, estimated from random orders of the sources.

    Only the neighbors' order is drawn: the input is tried at every place in each.
    """
    context = explanation.context
    count = len(context)
    ways = 2 if explanation.task.withholds_input else 1
    draws = max((budget - 2 * ways) // (ways * (count - 1)), _FEWEST_ORDERS)  # the ends are shared
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(count), (draws, 1)), axis=1)
    if ways == 1:  # few orders are affordable, and these two set every pair both ways
        orders[:2] = np.arange(count), np.arange(count)[::-1]
    steps = [
        (tuple(sorted(order[:size])), withheld)
        for order in orders.tolist()
        for withheld in (True, False)
        for size in range(count + 1)
    ]
    table, subsets = _scored(explanation, steps)
    paths = table.reshape(draws, 2, count + 1, -1)
    without = paths[:, 0]  # (orders, sizes, words)
    with_input = paths[:, 1]
    input_first = (np.arange(1, count + 1) / (count + 1))[:, None]  # before the nth neighbor
    gains = input_first * np.diff(with_input, axis=1) + (1 - input_first) * np.diff(without, axis=1)
    gains = np.take_along_axis(gains, orders.argsort(1)[..., None], 1)  # by neighbor again
    kinds = np.array(explanation.reader.alike(context))
    for kind in np.unique(kinds):  # neighbors that cannot be told apart have one value
        gains[:, kinds == kind] = gains[:, kinds == kind].mean(1, keepdims=True)
    samples = np.concatenate([(with_input - without).mean(1, keepdims=True), gains], axis=1)
    values = samples.mean(0).T
    errors = samples.std(0, ddof=1).T / draws**0.5
    return values.astype("f"), table[0].astype("f"), errors.astype("f"), subsets


def _scored(explanation: Explanation, steps: list[tuple[tuple[int, ...], bool]]) -> tuple[Any, int]:
    """The probabilities, as (steps, words), and how many of the steps differ.

    A step is the neighbors that are kept, and whether the input is withheld. An input that its
    task never withholds comes out with a value of 0.
    """
    steps = [(kept, withheld and explanation.task.withholds_input) for kept, withheld in steps]
    places = {step: place for place, step in enumerate(dict.fromkeys(steps))}
    table = explanation.under([explanation.context.keeping(*step) for step in places])
    return table.astype(np.float64)[[places[step] for step in steps]], len(places)


def _distinct(ids: tuple[str, ...]) -> list[str]:
    """The ids, numbered where they clash: typed targets share one, and one may be "input"."""
    counts = Counter((INPUT, *ids))
    return [name if counts[name] == 1 else f"{name} {n}" for n, name in enumerate(ids, 1)]


@dataclass(frozen=True)
class Effect:
    """The probability of one written word, or of the label, with and without the neighbor."""

    text: str
    probability: float
    without_neighbor: float
    without_initial_memory: float = math.nan  # for a reader that has these two paths
    without_attention: float = math.nan


def effects(explanation: Explanation) -> list[Effect]:
    """Each word's probability with its neighbors, without them, and with each path cut."""
    if not explanation.given:
        raise RetaugError(f"{explanation.model} reads no neighbor; choose a retrieval model.")
    columns = explanation.under([explanation.context, Context()]).tolist()
    if "cut" in explanation.reader.options:
        for path in get_args(RetrievalPath):
            columns += explanation.under([explanation.context], cut=path).tolist()
    return [Effect(*row) for row in zip(explanation.words, *columns, strict=True)]


@dataclass(frozen=True)
class NeighborEffect:
    """What the answer loses when one of the neighbors that were read is left out."""

    id: str
    share: float | None  # its part of the retrieved share
    effect: float  # the drop in probability; for a caption, the mean over its words
    words: tuple[float, ...] = ()  # the drop for each of them


def neighbor_effects(explanation: Explanation) -> list[NeighborEffect]:
    """What each word's probability loses when one neighbor is left out and the others stay."""
    if not (explanation.given and explanation.given.neighbors):
        raise RetaugError(
            f"{explanation.model} read no neighbor here; use a retrieval model's own."
        )
    context = explanation.context
    places = range(len(context))
    all_but_one = [context.keeping(n for n in places if n != gone) for gone in places]
    table = explanation.under([context, *all_but_one])
    drops = table[0] - table[1:]  # (neighbors, words)
    return [
        NeighborEffect(neighbor.id, neighbor.share, float(drop.mean()), tuple(drop.tolist()))
        for neighbor, drop in zip(explanation.given.neighbors, drops, strict=True)
    ]
