"""A decoder applied to photos or code: one explained caption, or captions for a whole split."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from retaug.data.dataset import Example
from retaug.data.text import MAX_WORDS, checked, tokenize
from retaug.errors import RetaugError
from retaug.memory.encoders import Half
from retaug.memory.memory import Memory
from retaug.memory.packed import Vectors
from retaug.memory.targets import text_vectors, word_table
from retaug.memory.tuning import Centering
from retaug.memory.words import END, PAD, START, UNKNOWN, TargetKind
from retaug.networks.attention import Retrieved
from retaug.networks.attributes import Detector, likeliest
from retaug.networks.search import search, writable
from retaug.tasks.explanation import Conditions, Explanation, Token, WordMap, conditions_of
from retaug.tasks.inputs import Encoded
from retaug.tasks.predictor import Lookup, Predictor, Request
from retaug.tasks.splits import Split

RUNNERS_UP = 5
MAX_TARGET = 200  # words of a typed caption, or of a sentence in a memory
_FUNCTION_WORDS = "a an the and or of to in on at with by for from is are it its his her their"
_BATCH = 100


class Batch(NamedTuple):
    rows: range
    source: Tensor
    retrieved: Retrieved | None


class Writer(Predictor):
    """Its network is a `Decoder`."""

    @property
    def detector(self) -> Detector | None:
        return next((m for m in self.network.children() if isinstance(m, Detector)), None)

    @cached_property
    def attributes(self) -> set[str]:
        """The words that it can detect."""
        numbers = self.detector.counted.nonzero()[:, 0].tolist() if self.detector else []
        return {self.words.vocabulary[number] for number in numbers}

    def check(self, request: Request) -> None:
        super().check(request)
        for word, probability in request.attributes.items():
            if word not in self.attributes:
                raise RetaugError(
                    f"{str(word)[:40]!r} is no attribute; use a common word, in lower case."
                    if self.attributes
                    else f"{self.name} detects no attributes; use lstm-a5 or semantic-attention."
                )
            if not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
                raise RetaugError(f"The probability of {word} is {probability!r}; use 0 to 1.")

    def typed_targets(self, kind: TargetKind, texts: Sequence[str]) -> Vectors:
        cleaned = [checked(text) for text in texts]
        for words in (tokenize(text, self.words.style, (MAX_TARGET + 1, 0)) for text in cleaned):
            if len(words) > MAX_TARGET:
                raise RetaugError(f"A caption given to a model has at most {MAX_TARGET} words.")
            unread = kind != "contextual" and self.words.numbers.keys().isdisjoint(words)
            if unread and not self.words.written:
                raise RetaugError(
                    "The model knows no word of that caption; use plainer English words."
                )
        return self._table(kind, [[text] for text in cleaned])

    def knowing_inputs(self, examples: Sequence[Example]) -> "Writer":
        """With the words of these inputs, if it can copy them."""
        if not self.words.written or self.task.has_regions:
            return self
        return self.knowing({span.word for e in examples for span in self.task.spans(e.input)})

    def with_targets(self, keyed: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        kind = self.target_kind
        return replace(keyed, targets={kind: self._table(kind, targets)} if kind else {})

    def source(self, encoded: Encoded) -> Tensor:
        """What the decoder is given of one input, as a batch."""
        if encoded.regions is None:
            return self._read([encoded.content])
        return self._regions(encoded.regions[None])

    def sources(self, split: Split, rows: Sequence[int]) -> Tensor:
        if not self.task.has_regions:
            return self._read([split.examples[row].input for row in rows])
        return self._regions(split.features.take(rows))

    def references(self, captions: Sequence[str]) -> Tensor:
        """As the decoder should write them: cut to length, ended and padded."""
        return self.padded([[*self.words.encode_text(c)[:MAX_WORDS], END] for c in captions])

    @torch.inference_mode()
    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        spans = self.task.spans(encoded.content)
        if (knowing := self.knowing([*request.targets, *(s.word for s in spans)])) is not self:
            return knowing.explain(encoded, request)
        lookup, prefix = self.retrieve(encoded, request), self._known(request.prefix)
        source, attributes = self.source(encoded), {}
        if self.detector:
            found = self.detector(source)
            for word, probability in request.attributes.items():
                found[0, self.words.numbers[word]] = probability
            lookup = lookup._replace(targets=found.cpu().numpy())
            attributes = {self.words.vocabulary[n]: float(found[0, n]) for n in likeliest(found[0])}
        retrieved = self.retrieved(lookup.targets, request.share)
        settings = replace(self.variant.search, beam=request.beam or self.variant.search.beam)
        beams = search(self.network, source, retrieved, settings, prefix, self.function_words)
        assert beams.steps is not None
        best = [word for word in beams.words[0, 0].tolist() if word not in (PAD, END)]
        attention = {name: weights[: len(best)] for name, weights in beams.steps.attention.items()}
        shares = attention["shares"][:, 1].tolist() if "shares" in attention else None
        on_input, on_neighbors = attention.get("input"), attention.get("neighbors")
        if on_input is not None and self.task.has_regions:
            on_input = on_input.view(len(best), math.isqrt(on_input.shape[1]), -1)
        log_probabilities = beams.steps.scores.log_softmax(-1)
        ranked = zip(beams.words[0].tolist(), beams.log_probabilities[0].tolist(), strict=True)
        tokens = [
            self._token(word, log_probabilities[t], t, shares[t] if shares else None)
            for t, word in enumerate(best)
        ]
        if "copy" in attention:
            tokens = self._with_copies(tokens, attention["copy"], lookup, source)
        forced = self.words.sentence(prefix)
        return self.explanation(
            Conditions(encoded, self.words, lookup.targets, request.share, len(self.edits), forced),
            lookup.with_shares(None if on_neighbors is None else on_neighbors.mean(0)),
            output=self.words.sentence(best),
            tokens=tuple(tokens),
            probabilities={
                self.words.sentence(words): math.exp(total)
                for words, total in ranked
                if math.isfinite(total)
            },
            retrieved_share=float(np.mean(shares)) if shares else None,
            hidden=beams.steps.hidden[: len(best)].cpu().numpy(),
            regions=None if on_input is None else on_input.cpu().numpy(),
            word_map=self._word_map(lookup.targets, on_neighbors),
            source=tuple(Token(word, span=(start, end)) for word, start, end in spans),
            unknown_words=self.unknown_words(request.targets),
            attributes=attributes,
            attention={name: weights.cpu().numpy() for name, weights in attention.items()},
        )

    def answer_under(self, seen: Explanation, retrieved: Retrieved) -> tuple[list[str], Tensor]:
        """The answer's words, and their probabilities (batch, words) with each of `retrieved`."""
        texts, count = [token.text for token in seen.tokens], len(retrieved.for_attention)
        words = self.padded([self.words.encode(texts)] * count)[:, None]
        source = torch.cat([self.source(conditions_of(seen).encoded)] * count)
        return texts, self.network(source, retrieved, words).log_probabilities[:, 0].exp()

    def batches(self, split: Split, targets: Vectors | None = None) -> Iterator[Batch]:
        """`targets` replaces those of the split's own neighbors."""
        targets = self.targets(split.neighbors) if targets is None else targets
        for start in range(0, len(split.examples), _BATCH):
            rows = range(start, min(start + _BATCH, len(split.examples)))
            retrieved = self.retrieved(None if targets is None else targets[start : rows.stop])
            yield Batch(rows, self.sources(split, rows), retrieved)

    def captions(
        self, split: Split, targets: Vectors | None = None, blind: bool = False
    ) -> list[str]:
        """`blind` withholds the photo: the decoder gets zeros for its regions."""
        if (knowing := self.knowing_inputs(split.examples)).words is not self.words:
            return knowing.captions(split, targets, blind)
        settings, repeatable = self.variant.search, self.function_words
        found = (
            search(self.network, source * (not blind), retrieved, settings, (), repeatable)
            for _, source, retrieved in self.batches(split, targets)
        )
        return [self.words.sentence(row) for beams in found for row in beams.words[:, 0].tolist()]

    @cached_property
    def function_words(self) -> list[int]:
        return self.words.encode(_FUNCTION_WORDS.split())

    def _regions(self, features: Half) -> Tensor:
        tuning, regions = self.memory.tuning, self.tensor(features).float()
        return regions - self.tensor(tuning.center) if isinstance(tuning, Centering) else regions

    def _with_copies(
        self, tokens: list[Token], copy: Tensor, lookup: Lookup, source: Tensor
    ) -> list[Token]:
        """`copy` has, for each word, the probability of copying each word that was on offer."""
        assert lookup.targets is not None and lookup.given is not None
        code = [] if source.is_floating_point() else source[0].tolist()
        offered = np.array([*lookup.targets.ravel(), *code])
        names = [n.id for n in lookup.given.neighbors] or ["typed"] * len(lookup.targets)
        owners = [*np.repeat(names, lookup.targets.shape[1]).tolist(), *["input"] * len(code)]
        noted = []
        for token, chances in zip(tokens, copy.cpu().numpy(), strict=True):
            own = chances * (offered == self.words.numbers[token.text])
            part = min(float(own.sum()) / max(token.probability or 0, 1e-30), 1)
            origin = owners[own.argmax()] if part else None
            noted.append(replace(token, copied=part, copied_from=origin))
        return noted

    def _read(self, contents: Sequence[object]) -> Tensor:
        return self.padded([self.task.numbered(one, self.words) or [UNKNOWN] for one in contents])

    def _table(self, kind: TargetKind, targets: Sequence[Sequence[str]]) -> Vectors:
        if kind != "words":
            return text_vectors(kind, [captions[0] for captions in targets], self.words)
        known = (
            Counter(n for text in captions for n in set(self.words.encode_text(text)) - {UNKNOWN})
            for captions in targets
        )  # the vocabulary begins with the commonest, so a high number is a telling word
        ranked = [sorted(own, key=lambda n: -own[n] * math.log(n)) for own in known]
        if not self.words.written:
            return np.asarray(word_table(ranked))
        for row, captions in enumerate(targets):
            if len(captions) == 1 and self.variant.retrieval and self.variant.retrieval.in_order:
                ranked[row] = [START, *self.words.encode_text(captions[0])]
        return np.asarray(word_table(ranked, width=None))

    def _known(self, prefix: str) -> list[int]:
        words = tokenize(prefix, self.words.style)
        if len(words) > MAX_WORDS:
            raise RetaugError(f"A caption has at most {MAX_WORDS} words; force fewer.")
        for word in words:
            if word not in self.words.numbers:
                raise RetaugError(f"The model cannot write {word!r}; force a more common word.")
        return self.words.encode(words)

    def _word_map(self, targets: Vectors | None, attention: Tensor | None) -> WordMap | None:
        if self.target_kind != "words" or targets is None or attention is None:
            return None
        distinct = np.setdiff1d(targets, [PAD, START]).astype(int)
        weights = attention.cpu().numpy() @ (targets.reshape(-1, 1) == distinct)
        order = np.argsort(-weights.sum(0), kind="stable")
        words = tuple(self.words.vocabulary[n] for n in distinct[order])
        return WordMap(words, weights[:, order]) if words else None

    def _token(self, word: int, log_probabilities: Tensor, t: int, share: float | None) -> Token:
        probabilities = writable(log_probabilities, t).exp()
        top = probabilities.topk(min(RUNNERS_UP + 1, len(probabilities)))
        ranked = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        others = [(self.words.vocabulary[n], p) for n, p in ranked if n != word and p > 0]
        return Token(
            self.words.vocabulary[word],
            probability=float(probabilities[word]),
            retrieved_share=share,
            runners_up=dict(others[:RUNNERS_UP]),
        )
