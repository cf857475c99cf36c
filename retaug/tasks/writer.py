"""The generator applied to photos: one explained caption, or captions for a whole split."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.data.text import MAX_WORDS, checked, tokenize
from retaug.errors import RetaugError
from retaug.memory.inputs import Encoded
from retaug.memory.splits import Split
from retaug.memory.targets import Vectors, text_vectors, word_table
from retaug.memory.words import END, PAD, UNKNOWN, TargetKind
from retaug.networks.attention import Retrieved
from retaug.networks.lstm_decoder import Generator, Trace
from retaug.networks.search import decode, writable
from retaug.tasks.explanation import Explanation, Token, WordMap
from retaug.tasks.predictor import Predictor, Request

RUNNERS_UP = 5
_BATCH = 100


class Batch(NamedTuple):
    rows: range
    features: Tensor
    retrieved: Retrieved | None


class Captioner(Predictor[Generator]):
    def typed_target(self, kind: TargetKind, text: str) -> Vectors:
        known = set(self.words.encode_text(checked(text))) - {UNKNOWN}
        if kind != "contextual" and not known:
            raise RetaugError("The model knows no word of that caption; use plainer English words.")
        if kind == "words":  # the vocabulary begins with the commonest
            return np.asarray(word_table([sorted(known, reverse=True)])[0])
        return np.asarray(text_vectors(kind, [checked(text)], self.words)[0])

    def features(self, encoded: Encoded) -> Tensor:
        return self.tensor(np.asarray(encoded.regions)[None]).float()

    def inputs(self, split: Split, rows: Sequence[int]) -> Tensor:
        return self.tensor(split.features.take(rows)).float()

    def arranged(self, regions: Tensor) -> Tensor:
        """Attention (words, regions) in the input's own shape."""
        return regions.view(len(regions), math.isqrt(regions.shape[1]), -1)

    def numbered(self, caption: str) -> Tensor:
        """A reference as the generator should write it: cut to length, and ended."""
        return self.tensor(np.array([*self.words.encode_text(caption)[:MAX_WORDS], END]))

    @torch.no_grad()
    def follow(
        self, features: Tensor, retrieved: Retrieved | None, words: Tensor
    ) -> tuple[Trace, Tensor]:
        """Teacher-forces `words` (batch, steps); also gives every word's log-probability."""
        trace = self.network(features, retrieved, words[:, None])
        return trace, self.network.emit(trace.output[:, 0]).log_softmax(-1)

    @torch.inference_mode()
    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        consulted = self.consult(encoded, request)
        retrieved = self.retrieved(consulted.targets, request.share)
        prefix, beam = self._known(request.prefix), request.beam or self.card.variant.beam
        beams = decode(self.network, self.features(encoded), retrieved, beam, prefix)
        best = beams.words[0, 0]
        best = best[(best != PAD) & (best != END)]
        trace, said = beams.trace, (0, 0, slice(len(best)))
        log_probabilities = self.network.emit(trace.output[said]).log_softmax(-1)
        shares = None if trace.shares is None else trace.shares[said][:, 1].tolist()
        regions = (
            None if trace.regions is None else self.arranged(trace.regions[said]).cpu().numpy()
        )
        drawn = None if trace.drawn is None else trace.drawn[said]
        neighbors, given, targets = consulted.weighed(None if drawn is None else drawn.mean(0))
        ranked = zip(beams.words[0].tolist(), beams.log_probabilities[0].tolist(), strict=True)
        return Explanation(
            model=self.card.name,
            output=self.words.sentence(best.tolist()),
            tokens=tuple(
                self._token(word, log_probabilities[t], t, shares[t] if shares else None)
                for t, word in enumerate(best.tolist())
            ),
            probabilities={
                self.words.sentence(words): math.exp(total)
                for words, total in ranked
                if math.isfinite(total)
            },
            neighbors=neighbors,
            given=given,
            far_from_memory=self.is_far(encoded, neighbors),
            retrieved_share=float(np.mean(shares)) if shares else None,
            hidden=trace.hidden[said].cpu().numpy(),
            regions=regions,
            _encoded=encoded,
            word_map=self._word_map(targets, drawn),
            _target=targets,
            _forced_share=request.share,
            _forced_prefix=self.words.sentence(prefix),
        )

    def batches(self, split: Split, targets: Vectors | None = None) -> Iterator[Batch]:
        """`targets` replaces those of the split's own neighbors."""
        targets = self.targets(split.neighbors) if targets is None else targets
        for start in range(0, len(split.examples), _BATCH):
            rows = range(start, min(start + _BATCH, len(split.examples)))
            retrieved = self.retrieved(None if targets is None else targets[start : rows.stop])
            yield Batch(rows, self.inputs(split, rows), retrieved)

    def captions(self, split: Split, targets: Vectors | None = None) -> list[str]:
        found = (
            decode(self.network, batch.features, batch.retrieved, self.card.variant.beam)
            for batch in self.batches(split, targets)
        )
        return [self.words.sentence(row) for beams in found for row in beams.words[:, 0].tolist()]

    def padded(self, captions: Sequence[str]) -> Tensor:
        return pad_sequence([self.numbered(text) for text in captions], True, PAD)

    def _known(self, prefix: str) -> list[int]:
        words = tokenize(prefix, self.words.style)
        if len(words) > MAX_WORDS:
            raise RetaugError(f"A caption has at most {MAX_WORDS} words; force fewer.")
        for word in words:
            if word not in self.words.numbers:
                raise RetaugError(f"The model cannot write {word!r}; force a more common word.")
        return self.words.encode(words)

    def _word_map(self, targets: Vectors | None, drawn: Tensor | None) -> WordMap | None:
        if self.card.variant.target != "words" or targets is None or drawn is None:
            return None
        distinct = np.setdiff1d(targets, [PAD]).astype(int)
        weights = drawn.cpu().numpy() @ (targets.reshape(-1, 1) == distinct)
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
