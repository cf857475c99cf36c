"""One of our decoders as a reader: it writes a caption for a photo, or a comment for code."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.text import LINKING_WORDS, MAX_TARGET, MAX_WORDS, checked, tokenize
from retaug.networks.attention import Retrieved
from retaug.networks.attributes import Detector, likeliest
from retaug.networks.search import Beams, search, writable
from retaug.readers.base import TYPED, Array, BaseReader, Context, Output, Steering, Token, WordMap
from retaug.readers.lstm import BATCH, LstmReader, batches_of
from retaug.retrieval.memory import Memory
from retaug.retrieval.targets import text_vectors, word_table
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN, TargetKind
from retaug.tasks import PHOTOS
from retaug.tasks.splits import Split
from retaug.tasks.task import Encoded

RUNNERS_UP = 5


class Batch(NamedTuple):
    rows: range
    source: Tensor
    retrieved: Retrieved | None


@dataclass(frozen=True, eq=False)
class LstmGenerator(LstmReader):
    """Its network is a `Decoder`."""

    @torch.inference_mode()
    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        settings = replace(self.variant.search, beam=steering.beam or self.variant.search.beam)
        rules = self._prefix(steering.prefix), self.function_words, self._never_after
        outputs: dict[int, Output] = {}
        for batch in batches_of(contexts):
            read = [contexts[n] for n in batch]
            source, retrieved = self.inputs([sources[n] for n in batch], read, steering)
            beams = search(self.network, source, retrieved, settings, *rules)
            outputs |= {n: self._output(beams, row) for row, n in enumerate(batch)}
        if len(sources) == 1:
            detailed = self._detailed(outputs[0], beams, sources[0], contexts[0], retrieved)
            return [self._annotated(detailed, contexts[0], source)]
        return [outputs[n] for n in range(len(sources))]

    @torch.inference_mode()
    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        written = self.padded([self.vocabulary.encode(words)])
        scores = np.empty((len(contexts), len(words)), np.float32)
        for batch in batches_of(contexts):
            given = self.inputs([source] * len(batch), [contexts[n] for n in batch], steering)
            trace = self.network(*given, written.expand(len(batch), 1, -1))
            scores[batch] = trace.log_probabilities[:, 0].cpu().numpy()
        return scores

    def inputs(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> tuple[Tensor, Retrieved | None]:
        """The decoder's arguments, for one of `batches_of`. A withheld photo is all zeros, and
        withheld code one unknown word."""
        places = {encoded: place for place, encoded in enumerate(dict.fromkeys(sources))}
        withheld = contexts[0].withheld
        if self._reads_photos:
            source = self._regions(np.stack([np.asarray(photo.regions) for photo in places]))
            source = torch.zeros_like(source) if withheld else source
        else:
            source = self._code(["" if withheld else code.content for code in places])
        if len(places) == 1:  # no copies, so that a decoder can tell, and read it once
            source = source.expand(len(sources), *source.shape[1:])
        else:
            source = source[[places[encoded] for encoded in sources]]
        if not self.detector:
            return source, self.retrieved(self.stacked(contexts), steering)
        detected = self.detector(source)
        for word, probability in steering.attributes.items():
            detected[:, self.vocabulary.token_ids[word]] = probability
        return source, Retrieved(detected[:, None], detected[:, None])

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        assert self.target_kind
        cleaned = [checked(text) for text in texts]
        for text in cleaned:
            words = tokenize(text, self.vocabulary.style, (MAX_TARGET + 1, 0))
            if len(words) > MAX_TARGET:
                raise RetaugError(f"A caption given to a model has at most {MAX_TARGET} words.")
            self._check_readable(words)
        table = self._table(self.target_kind, [[text] for text in cleaned])
        return Context((TYPED,) * len(texts), tuple(table))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        kind = self.target_kind
        return replace(entries, targets={kind: self._table(kind, targets)} if kind else {})

    def budget(self, source: Encoded) -> int:
        return 512

    @property
    def options(self) -> set[str]:
        return super().options | {"beam", "prefix", *(["attributes"] if self.detector else [])}

    @property
    def memory_note(self) -> str:
        if not self.target_kind:
            return ""
        part = "ten words" if self.target_kind == "words" else "the first caption"
        return f"{self.name} reads only {part} of each entry, and cannot copy a word."

    def check(self, steering: Steering) -> None:
        super().check(steering)
        for word, probability in steering.attributes.items():
            if word not in self.attributes:
                raise RetaugError(
                    f"{str(word)[:40]!r} is no attribute; use a common word, in lower case."
                )
            if not isinstance(probability, Real) or not 0 <= float(probability) <= 1:
                raise RetaugError(f"The probability of {word} is {probability!r}; use 0 to 1.")

    def with_input_words(self, examples: Sequence[Example]) -> Self:
        """This reader with the words of these inputs, if it can copy them."""
        return self

    def unknown_words(self, texts: Iterable[str]) -> tuple[str, ...]:
        if self.target_kind in (None, "contextual"):
            return ()
        words = (word for text in texts for word in self._split(text))
        return tuple(w for w in dict.fromkeys(words) if w not in self.vocabulary.token_ids)

    @property
    def detector(self) -> Detector | None:
        return next((m for m in self.network.children() if isinstance(m, Detector)), None)

    @cached_property
    def attributes(self) -> set[str]:
        """The words that it can detect."""
        token_ids = self.detector.counted.nonzero()[:, 0].tolist() if self.detector else []
        return {self.vocabulary.words[n] for n in token_ids}

    @cached_property
    def function_words(self) -> list[int]:
        return self.vocabulary.encode(sorted(LINKING_WORDS))

    def references(self, captions: Sequence[str]) -> Tensor:
        """As the decoder should write them: cut to length, ended and padded."""
        encoded = (self.vocabulary.encode(self._known_words(caption)) for caption in captions)
        return self.padded([[*token_ids[:MAX_WORDS], END] for token_ids in encoded])

    def sources(self, split: Split, rows: Sequence[int]) -> Tensor:
        if self._reads_photos:
            return self._regions(split.features.take(rows))
        return self._code([split.examples[row].input for row in rows])

    def batches(self, split: Split) -> Iterator[Batch]:
        """For training, and for whatever reads a whole split's hidden states."""
        for start in range(0, len(split.examples), BATCH):
            rows = range(start, min(start + BATCH, len(split.examples)))
            targets = self.targets(split.memory, split.neighbors[start : rows.stop])
            yield Batch(rows, self.sources(split, rows), self.retrieved(targets))

    @property
    def _reads_photos(self) -> bool:
        """Whether its input is a photo's regions; else it is the words of code."""
        return self.task is PHOTOS

    @cached_property
    def _never_after(self) -> dict[int, Tensor]:
        """For a word, a mask of those that the search may not put after it."""
        return {}

    def _split(self, text: str) -> list[str]:
        """A user's text as words."""
        return tokenize(text, self.vocabulary.style)

    def _known_words(self, text: str) -> list[str]:
        """A text as the words that the decoder would write."""
        return tokenize(text, self.vocabulary.style)

    def _check_readable(self, words: Sequence[str]) -> None:
        if self.target_kind != "contextual" and self.vocabulary.token_ids.keys().isdisjoint(words):
            raise RetaugError("The model knows no word of that caption; use plainer English words.")

    def _regions(self, features: np.ndarray) -> Tensor:
        return self.tensor(features).float()

    def _code(self, contents: Sequence[object]) -> Tensor:
        encoded = (self.task.token_ids(code, self.vocabulary) for code in contents)
        return self.padded([token_ids or [UNKNOWN] for token_ids in encoded])

    def _table(self, kind: TargetKind, targets: Sequence[Sequence[str]]) -> Array:
        """f(y) for each entry, given its captions."""
        if kind == "words":
            return self._word_table(targets)
        return text_vectors(kind, [captions[0] for captions in targets], self.vocabulary)

    def _word_table(self, targets: Sequence[Sequence[str]]) -> Array:
        return np.asarray(word_table([*map(self._word_row, targets)]))

    def _word_row(self, captions: Sequence[str]) -> list[int]:
        """An entry's keywords. The vocabulary begins with the commonest words, so a high id is a
        telling one."""
        counts = Counter[int]()
        for caption in captions:
            counts.update(set(self.vocabulary.encode(self._split(caption))) - {UNKNOWN})
        return sorted(counts, key=lambda token_id: -counts[token_id] * math.log(token_id))

    def _prefix(self, prefix: str) -> list[int]:
        words = self._known_words(prefix)
        if len(words) > MAX_WORDS:
            raise RetaugError(f"A caption has at most {MAX_WORDS} words; force fewer.")
        for word in words:
            if word not in self.vocabulary.token_ids:
                raise RetaugError(f"The model cannot write {word!r}; force a more common word.")
        return self.vocabulary.encode(words)

    def _output(self, beams: Beams, row: int) -> Output:
        ranked = zip(beams.words[row].tolist(), beams.log_probabilities[row].tolist(), strict=True)
        sentence = self.vocabulary.sentence
        captions = {
            sentence(words): math.exp(total) for words, total in ranked if total > -math.inf
        }
        return Output(output=sentence(beams.words[row, 0].tolist()), probabilities=captions)

    def _detailed(
        self,
        output: Output,
        beams: Beams,
        encoded: Encoded,
        context: Context,
        retrieved: Retrieved | None,
    ) -> Output:
        """The output, with all that the best beam's steps hold."""
        assert beams.steps is not None
        best = [word for word in beams.words[0, 0].tolist() if word not in (PAD, END)]
        attention = {n: w[: len(best)].cpu().numpy() for n, w in beams.steps.attention.items()}
        shares = attention["shares"][:, 1].tolist() if "shares" in attention else None
        log_probabilities = beams.steps.scores.log_softmax(-1)
        tokens = [
            self._token(word, log_probabilities[t], t, shares[t] if shares else None)
            for t, word in enumerate(best)
        ]
        regions = attention.get("input")
        on_neighbors = attention.get("neighbors")
        if regions is not None and self._reads_photos:
            regions = regions.reshape(len(best), math.isqrt(regions.shape[1]), -1)
        if on_neighbors is not None and len(context):
            output = replace(
                output,
                neighbor_attention=on_neighbors.reshape(len(best), len(context), -1).sum(2),
                word_map=self._word_map(np.array(context.targets), on_neighbors),
            )
        if self.detector and retrieved:
            detected = retrieved.for_attention[0, 0]
            attributes = {self.vocabulary.words[n]: float(detected[n]) for n in likeliest(detected)}
            output = replace(output, attributes=attributes)
        spans = [] if self._reads_photos else self.task.spans(encoded.content)
        return replace(
            output,
            tokens=tuple(tokens),
            retrieved_share=float(np.mean(shares)) if shares else None,
            hidden=beams.steps.hidden[: len(best)].cpu().numpy(),
            regions=regions,
            source=tuple(Token(word, span=(start, end)) for word, start, end in spans),
            attention=attention,
        )

    def _token(self, word: int, log_probabilities: Tensor, t: int, share: float | None) -> Token:
        words = self.vocabulary.words
        probabilities = writable(log_probabilities, t).exp()
        top = probabilities.topk(min(RUNNERS_UP + 1, len(probabilities)))
        ranked = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        others = [(words[n], p) for n, p in ranked if n != word and p > 0]
        return Token(words[word], float(probabilities[word]), share, dict(others[:RUNNERS_UP]))

    def _annotated(self, output: Output, context: Context, source: Tensor) -> Output:
        """A detailed output, with whatever more a subclass knows of its words."""
        return output

    def _word_map(self, targets: Array, attention: Array) -> WordMap | None:
        if self.target_kind != "words":
            return None
        distinct = np.setdiff1d(targets, [PAD, START, END]).astype(int)
        weights = attention @ (targets.reshape(-1, 1) == distinct)
        order = np.argsort(-weights.sum(0), kind="stable")
        words = tuple(self.vocabulary.words[n] for n in distinct[order])
        return WordMap(words, weights[:, order]) if words else None


def generator_of(reader: BaseReader) -> LstmGenerator:
    """For what needs a decoder's hidden states or its gradients."""
    if not isinstance(reader, LstmGenerator):
        lacks = "writes no words" if reader.labels else "gives no hidden states"
        raise RetaugError(f"{reader.name} {lacks}; use one of the LSTM captioners.")
    return reader
