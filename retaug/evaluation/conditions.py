"""The one table of the conditions under which a model is scored.

A condition is a number of nearest neighbors, a name in `CONTROLS`, or "wrong N". Most give the
model other neighbors than an example's own. Two answer from the neighbors with no model at all.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from retaug.data.text import STOP_WORDS
from retaug.evaluation.metrics import plain
from retaug.readers.base import Context
from retaug.retrieval.catalog import Content

if TYPE_CHECKING:  # they import torch, and Results needs only the titles
    from retaug.model import Model
    from retaug.tasks.splits import Split

Condition = int | str
_WRONG = "wrong "


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """A split's neighbors, and what can be put in their place. `n` is an example's position."""

    model: "Model"
    split: "Split"

    # What the model reads

    def nearest(self, n: int, count: int | None = None) -> Context:
        """The nearest entries; by default as many as the model usually reads."""
        return self._context(self._rows(n, count))

    def true(self, n: int) -> Context:
        """All the neighbors that the split holds."""
        return self.nearest(n, self.split.neighbors.shape[1])

    def absent(self, n: int) -> Context:
        return Context()

    def blind(self, n: int) -> Context:
        return replace(self.nearest(n), withheld=True)

    def random(self, n: int) -> Context:
        retriever = self.model.retriever
        return self._context(retriever.random(self.split.names[n], retriever.k))

    def wrong(self, n: int, count: int) -> Context:
        """The nearest, with `count` of them replaced by random entries, or by ones of a wrong
        class."""
        pool: Sequence[int] = range(len(self.model.memory))
        if self.has_labels():
            truth = self.model.reader.label_id(self.split.examples[n].targets[0])
            pool = self._rows_of_other_classes[truth]
        rows = self._rows(n)
        draw = random.Random(n)
        for place in draw.sample(range(len(rows)), min(count, len(rows))):
            if pool:
                rows[place] = draw.choice(pool)
        return self._context(rows)

    def opposite(self, n: int) -> Context:
        """The nearest, each with the next class along. Of two classes, that is the opposite one."""
        memory = self.model.memory
        classes = (memory.target_rows[self._rows(n)] + 1) % len(memory.labels)
        return self._typed(n, [memory.labels[number] for number in classes])

    def oracle(self, n: int) -> Context:
        """The true label, or the entry whose caption is nearest to the true ones."""
        if self.has_labels():
            return self._typed(n, self.split.examples[n].targets[:1])
        return self._context([self._oracle_rows[n]])

    # What the neighbors say with no model

    def copied(self, n: int) -> str:
        """The neighbors' commonest label, a tie going to the nearer; or the nearest caption."""
        if self.has_labels():
            labels = Counter(self.model.memory.label(row) for row in self._rows(n))
            return str(labels.most_common(1)[0][0])
        return self._entries[n][0].captions[0] if self._entries[n] else ""

    def typical(self, n: int) -> str:
        captions = [caption for entry in self._entries[n] for caption in entry.captions]
        return most_typical(captions) if captions else ""

    def majority_written(self, outputs: Sequence[str]) -> list[float]:
        """For each example whose neighbors mostly share a label or some content words, the part
        of those that its output has."""
        parts = []
        for n, output in enumerate(outputs):
            offers = self._offers(n)
            counts = Counter(word for offer in offers for word in offer)
            shared = [word for word, count in counts.items() if 2 * count > len(offers)]
            written = {output} if self.has_labels() else set(plain(output).split())
            if shared:
                parts.append(float(np.mean([word in written for word in shared])))
        return parts

    # What a condition may need

    def has_labels(self) -> bool:
        return bool(self.model.memory.labels)

    def has_photos(self) -> bool:
        return self.split.encoded([0])[0].regions is not None

    def has_answers(self) -> bool:
        """Whether the neighbors' labels or captions are at hand."""
        return self.has_labels() or all(entry.captions for row in self._entries for entry in row)

    def has_several_captions(self) -> bool:
        return self.model.retriever.k > 1 and not self.has_labels() and self.has_answers()

    def _rows(self, n: int, count: int | None = None) -> list[int]:
        rows = self.split.neighbors[n, : self.model.retriever.k if count is None else count]
        return list(rows[rows >= 0].tolist())

    def _context(self, rows: Sequence[int]) -> Context:
        context: Context = self.model.reader.context(self.model.memory, rows) if rows else Context()
        return context

    def _typed(self, n: int, texts: Sequence[str]) -> Context:
        context: Context = self.model.reader.typed_context(self.model.memory, texts, self._rows(n))
        return context

    def _offers(self, n: int) -> list[set[str]]:
        """Each neighbor's label, or its content words."""
        if self.has_labels():
            return [{str(self.model.memory.label(row))} for row in self._rows(n)]
        return [
            set(entry.keywords or plain(" ".join(entry.captions[:1])).split()) - STOP_WORDS
            for entry in self._entries[n]
        ]

    @cached_property
    def _entries(self) -> list[list[Content]]:
        """Each example's neighbors."""
        ids = self.model.memory.ids
        return [
            list(self.model.examples([ids[row] for row in self._rows(n)]))
            for n in range(len(self.split.examples))
        ]

    @cached_property
    def _rows_of_other_classes(self) -> list[list[int]]:
        memory = self.model.memory
        return [np.flatnonzero(memory.target_rows != n).tolist() for n in range(len(memory.labels))]

    @cached_property
    def _oracle_rows(self) -> list[int]:
        """Each example's oracle, found by TF-IDF over one- and two-word phrases."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.metrics import pairwise_distances_argmin

        tfidf = TfidfVectorizer(ngram_range=(1, 2))
        entries = self.model.examples(self.model.memory.ids)
        captions = tfidf.fit_transform(next(iter(entry.captions), entry.words) for entry in entries)
        truths = tfidf.transform(" ".join(example.targets) for example in self.split.examples)
        return list(pairwise_distances_argmin(truths, captions, metric="cosine").tolist())


class Control(NamedTuple):
    title: str
    gives: Callable[[Neighborhood, int], Context | str]  # what is read, or else the answer itself
    applies: Callable[[Neighborhood], bool] = lambda _: True


CONTROLS = {
    "true": Control("True", Neighborhood.true),
    "random": Control("Random", Neighborhood.random),
    "absent": Control("Absent", Neighborhood.absent),
    "oracle": Control("Oracle (knows the answer)", Neighborhood.oracle),
    "opposite": Control("Opposite label", Neighborhood.opposite, Neighborhood.has_labels),
    "copy": Control("Copied, with no network", Neighborhood.copied, Neighborhood.has_answers),
    "typical": Control(
        "Their most typical caption, with no network",
        Neighborhood.typical,
        Neighborhood.has_several_captions,
    ),
    "blind": Control("True, with the photo withheld", Neighborhood.blind, Neighborhood.has_photos),
}


def with_wrong(count: int) -> str:
    """The name of the condition in which so many of the nearest neighbors are wrong."""
    return f"{_WRONG}{count}"


def control(condition: Condition) -> Control:
    if isinstance(condition, int):
        return Control(f"The {condition} nearest", partial(Neighborhood.nearest, count=condition))
    if condition.startswith(_WRONG):
        count = int(condition.removeprefix(_WRONG))
        return Control(f"With {count} of them wrong", partial(Neighborhood.wrong, count=count))
    return CONTROLS[condition]


def most_typical(captions: Sequence[str]) -> str:
    """The caption that has most in common with the others, by phrases of one to four words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counter = TfidfVectorizer(ngram_range=(1, 4), token_pattern=r"\S+", use_idf=False, binary=True)
    phrases = counter.fit_transform(map(plain, captions))
    return captions[int((phrases @ phrases.T).sum(1).argmax())]
