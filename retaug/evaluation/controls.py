"""Other neighbors than an example's own, and what its neighbors give with no model at all."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from retaug.evaluation.metrics import plain
from retaug.model import Model
from retaug.readers.base import Context
from retaug.retrieval.catalog import Content
from retaug.tasks.splits import Split

Condition = Callable[[int], Context]  # for the example at a position in the split


class Controls:
    """Each method gives a condition, or is one."""

    def __init__(self, model: Model, split: Split) -> None:
        self.model, self.split = model, split

    def rows(self, n: int, count: int | None = None) -> list[int]:
        own = self.split.neighbors[n, : self.model.retriever.k if count is None else count]
        return list(own[own >= 0].tolist())

    def nearest(self, count: int | None = None) -> Condition:
        return lambda n: self._context(self.rows(n, count))

    def absent(self, n: int) -> Context:
        return Context()

    def withheld(self, n: int) -> Context:
        return replace(self._context(self.rows(n)), withheld=True)

    def random(self, n: int) -> Context:
        return self._context(
            self.model.retriever.random(self.split.names[n], self.model.retriever.k)
        )

    def wrong(self, count: int) -> Condition:
        """At `count` random places stands a random entry; for a label, one of a wrong class."""

        def condition(n: int) -> Context:
            rows, draw = self.rows(n), random.Random(n)
            unfit = self._of_other_classes[self._truth(n)] if self.model.memory.labels else None
            for place in draw.sample(range(len(rows)), min(count, len(rows))):
                pool = range(len(self.model.memory)) if unfit is None else unfit
                rows[place] = int(draw.choice(pool)) if len(pool) else rows[place]
            return self._context(rows)

        return condition

    def opposite(self, n: int) -> Context:
        """Each neighbor gets the next class along; with two classes that is the opposite one."""
        labels, own = self.model.memory.labels, self.model.memory.target_rows[self.rows(n)]
        return self._typed(n, [labels[number] for number in (own + 1) % len(labels)])

    def oracle(self, n: int) -> Context:
        """The true label, or the entry whose caption is nearest to the true ones."""
        if self.model.memory.labels:
            return self._typed(n, self.split.examples[n].targets[:1])
        return self._context([self._oracle_rows[n]])

    def copied(self) -> list[str] | None:
        """The neighbors' commonest label, a tie going to the nearer, or the nearest caption."""
        if self.model.memory.labels:
            labels = (map(self.model.memory.label, self.rows(n)) for n in self._positions)
            return [str(Counter(own).most_common(1)[0][0]) for own in labels]
        firsts = (entries[0].captions[0] if entries else "" for entries in self._entries)
        return list(firsts) if self._at_hand else None

    def typical(self) -> list[str] | None:
        if not self._at_hand or self.model.retriever.k == 1:
            return None
        captions = ([c for e in own for c in e.captions] for own in self._entries)
        return [most_typical(own) if own else "" for own in captions]

    def majority_written(self, outputs: Sequence[str]) -> list[float]:
        """For each example whose neighbors mostly share a label or content words, the part of
        those that its output has."""
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        parts = []
        for n, output in enumerate(outputs):
            if self.model.memory.labels:
                offers = [{self.model.memory.label(row)} for row in self.rows(n)]
            else:
                read = (
                    e.keywords or plain(" ".join(e.captions[:1])).split() for e in self._entries[n]
                )
                offers = [set(words) - ENGLISH_STOP_WORDS for words in read]
            counts = Counter(word for offer in offers for word in offer)
            written = {output} if self.model.memory.labels else set(plain(output).split())
            if shared := [word for word, count in counts.items() if 2 * count > len(offers)]:
                parts.append(float(np.mean([word in written for word in shared])))
        return parts

    @property
    def _positions(self) -> range:
        return range(len(self.split.examples))

    @cached_property
    def _entries(self) -> list[list[Content]]:
        ids = self.model.memory.ids
        return [[*self.model.examples([ids[row] for row in self.rows(n)])] for n in self._positions]

    @cached_property
    def _at_hand(self) -> bool:
        return self.model.task.writes and all(e.captions for own in self._entries for e in own)

    @cached_property
    def _of_other_classes(self) -> list[np.ndarray]:
        memory = self.model.memory
        return [np.flatnonzero(memory.target_rows != n) for n in range(len(memory.labels))]

    @cached_property
    def _oracle_rows(self) -> list[int]:
        """By TF-IDF over one- and two-word phrases."""
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.metrics import pairwise_distances_argmin

        tfidf, entries = (
            TfidfVectorizer(ngram_range=(1, 2)),
            self.model.examples(self.model.memory.ids),
        )
        captions = tfidf.fit_transform(next(iter(e.captions), e.words) for e in entries)
        truths = tfidf.transform(" ".join(example.targets) for example in self.split.examples)
        return list(pairwise_distances_argmin(truths, captions, metric="cosine").tolist())

    def _truth(self, n: int) -> int:
        return int(self.model.reader.label_id(self.split.examples[n].targets[0]))

    def _context(self, rows: Sequence[int]) -> Context:
        context: Context = self.model.reader.context(self.model.memory, rows) if rows else Context()
        return context

    def _typed(self, n: int, texts: Sequence[str]) -> Context:
        context: Context = self.model.reader.typed_context(self.model.memory, texts, self.rows(n))
        return context


def most_typical(captions: Sequence[str]) -> str:
    """The one that has most in common with the others, by phrases of one to four words."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    counter = TfidfVectorizer(ngram_range=(1, 4), token_pattern=r"\S+", use_idf=False, binary=True)
    phrases = counter.fit_transform(map(plain, captions))
    return captions[int((phrases @ phrases.T).sum(1).argmax())]
