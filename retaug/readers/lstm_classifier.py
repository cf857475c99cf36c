"""One of our classifiers as a reader: it names the label of a text or a digit."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.text import Span
from retaug.networks.classifier import Reading
from retaug.readers.base import TYPED, Array, BaseReader, Context, Output, Steering, Token
from retaug.readers.lstm import LstmReader, batches_of
from retaug.retrieval.memory import Memory
from retaug.retrieval.ngrams import LinearModel
from retaug.retrieval.vocabulary import UNKNOWN
from retaug.tasks.task import Encoded

_WORDS_IN_BUDGET = 250_000
_UNKNOWN_LETTERS = 0.4  # the share past which a text gets no label


@dataclass(frozen=True, eq=False)
class LstmClassifier(LstmReader):
    """Labels with a `Classifier` or a `Vote`. Of a neighbor it reads the label alone."""

    class_targets: Mapping[str, Any] = field(default_factory=dict)  # by kind: (classes, dimensions)
    linear: LinearModel | None = None  # whose scores are added to the network's

    @torch.no_grad()
    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        outputs = {}
        for batch, reading in self._readings(sources, contexts, steering):
            ranked = map(self.ranked, reading.scores.softmax(-1).tolist())
            for n, probabilities in zip(batch, ranked, strict=True):
                outputs[n] = Output(output=next(iter(probabilities)), probabilities=probabilities)
        if len(sources) == 1:
            return [self._detailed(outputs[0], reading, sources[0], contexts[0])]
        return [outputs[n] for n in range(len(sources))]

    @torch.no_grad()
    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        # The neighbors' order does not matter, so contexts with the same labels are read once.
        keys = [(context.withheld, *sorted(context.targets)) for context in contexts]
        distinct = dict(zip(keys, contexts, strict=True))
        scores = np.empty((len(distinct), len(self.labels)), np.float32)
        sources = [source] * len(distinct)
        for batch, reading in self._readings(sources, list(distinct.values()), steering):
            scores[batch] = reading.scores.log_softmax(-1).cpu().numpy()
        places = {key: place for place, key in enumerate(distinct)}
        return np.asarray(scores[[places[key] for key in keys]][:, [*map(self.label_id, words)]])

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        """These entries as a context, whose targets are the labels' ids."""
        rows = list(rows) if self.reads_neighbors else []
        ids = tuple(memory.ids[row] for row in rows)
        return Context(ids, tuple(memory.target_rows[rows].tolist()))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        return Context((TYPED,) * len(texts), tuple(map(self.label_id, texts)))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        classes = np.array([self.label_id(labels[0]) for labels in targets], np.int32)
        return replace(entries, labels=self.labels, target_rows=classes, targets=self.class_targets)

    def stacked(self, contexts: Sequence[Context]) -> Array | None:
        if not len(contexts[0]):
            return super().stacked(contexts)
        table = self.class_targets[str(self.target_kind)][:]
        return np.asarray(table[np.array([context.targets for context in contexts])])

    def alike(self, context: Context) -> Sequence[int]:
        return context.targets

    def budget(self, source: Encoded) -> int:
        return int(np.clip(_WORDS_IN_BUDGET // len(self.token_ids(source.content)), 512, 4096))

    @property
    def trained_without_input(self) -> bool:
        """A withheld text is a short one, and the second stage withholds some."""
        return super().trained_without_input or self.variant.memory.sentences

    @property
    def has_lstm(self) -> bool:
        return self.variant.network.kind != "vote"

    def label_ids(self, examples: Sequence[Example]) -> NDArray[np.int64]:
        return np.array([self.label_id(example.targets[0]) for example in examples])

    def token_ids(self, content: object) -> Sequence[int]:
        """The ids of the words that the network reads."""
        ids = self.task.token_ids(content, self.vocabulary) or [UNKNOWN]
        if not self.has_lstm or len(ids) <= self.network.first_words + self.network.last_words:
            return ids
        return [ids[position] for position in self.network.window(len(ids))]

    def _readings(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> Iterator[tuple[list[int], Reading]]:
        """The network's pass over each batch of positions. A withheld text is one unknown word."""
        texts = {source: self.token_ids(source.content) for source in dict.fromkeys(sources)}
        priors = dict(zip(texts, self._priors(list(texts)), strict=True))
        for batch in batches_of(contexts, [len(texts[source]) for source in sources]):
            batch_sources = [sources[n] for n in batch]
            withheld = contexts[batch[0]].withheld
            words = self.padded(
                [[UNKNOWN] if withheld else texts[source] for source in batch_sources]
            )
            targets = self.stacked([contexts[n] for n in batch])
            reading: Reading = self.network(words, self.retrieved(targets, steering))
            prior = np.stack([priors[source] for source in batch_sources])
            if withheld and self.linear:
                prior = self.linear.bias
            yield batch, reading._replace(scores=reading.scores + self.tensor(prior))

    def _priors(self, sources: Sequence[Encoded]) -> Array:
        if not self.linear:
            return np.zeros((len(sources), len(self.labels)), np.float32)
        keys = np.stack([source.key for source in sources])
        return self.linear.scores([str(source.content) for source in sources], keys)

    def _refusal(self, encoded: Encoded, spans: Sequence[Span]) -> str | None:
        """Why the text gets no label, if it gets none.

        Another language shares many short words with English, so letters are counted too.
        """
        words = [
            str(encoded.content)[start:end]
            for word, start, end in spans
            if word[0].isalpha() and not re.search(r"\d", word)
        ]
        unknown = [word for word in words if self.vocabulary.encode([word.lower()]) == [UNKNOWN]]
        mostly_unknown = 2 * len(unknown) > len(words)
        many_letters = sum(map(len, unknown)) > _UNKNOWN_LETTERS * sum(map(len, words))
        not_only_names = sum(map(str.islower, unknown)) > 1
        many_words = 3 * len(unknown) >= len(words) and not_only_names
        if not mostly_unknown and not (many_letters and many_words):
            return None
        how_many = "Most" if mostly_unknown else "Too many"
        return (
            f"{how_many} of this text's words are unknown to {self.name} "
            f"({len(unknown):,} of {len(words):,}), so it gives no label; check the spelling, or "
            "use the language that it learned."
        )

    def _detailed(
        self, output: Output, reading: Reading, encoded: Encoded, context: Context
    ) -> Output:
        spans = self.task.spans(encoded.content)
        weights = {}
        beliefs = None
        if reading.weights is not None and not context.withheld:
            window = self.network.window(len(spans))
            weights = dict(zip(window, reading.weights[0].tolist(), strict=False))
        elif reading.weights is None and self.has_lstm:  # any state could give an answer
            beliefs = self.network.emit(reading.hidden[0]).softmax(-1).cpu().numpy()
        on_neighbors = reading.neighbor_attention if len(context) else None
        return replace(
            output,
            refusal=None if self.linear else self._refusal(encoded, spans),
            tokens=tuple(
                Token(
                    word,
                    attention=weights.get(position),
                    span=(start, end),
                    unread=(bool(weights) and position not in weights) or None,
                )
                for position, (word, start, end) in enumerate(spans)
            ),
            retrieved_share=None if reading.shares is None else float(reading.shares[0, 1]),
            neighbor_attention=None if on_neighbors is None else on_neighbors.cpu().numpy(),
            hidden=reading.hidden[0].cpu().numpy(),
            beliefs=beliefs,
        )


def classifier_of(reader: BaseReader) -> LstmClassifier:
    """The same reader, for work that needs a classifier's network. Refuses any other."""
    if not isinstance(reader, LstmClassifier):
        raise RetaugError(f"{reader.name} is none of retaug's models of texts; choose one.")
    return reader
