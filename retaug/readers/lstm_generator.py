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

from retaug.data.dataset import Example
from retaug.data.english import article, name_length, spelled
from retaug.data.text import MAX_TARGET, MAX_WORDS, checked, tokenize
from retaug.errors import RetaugError
from retaug.networks.attention import Retrieved
from retaug.networks.attributes import Detector, likeliest
from retaug.networks.evidence import Evidence
from retaug.networks.search import Beams, search, writable
from retaug.readers.base import TYPED, Array, BaseReader, Context, Output, Steering, Token, WordMap
from retaug.readers.lstm import BATCH, LstmReader, batches_of
from retaug.retrieval.memory import Memory
from retaug.retrieval.retriever import is_matched
from retaug.retrieval.targets import text_vectors, word_table
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN, TargetKind
from retaug.tasks.inputs import Encoded
from retaug.tasks.splits import Split

RUNNERS_UP = 5
_COMMON = 500  # words that are no names, though they open a sentence with a capital
_FUNCTION_WORDS = "a an the and or of to in on at with by for from is are it its his her their"


class Batch(NamedTuple):
    rows: range
    source: Tensor
    retrieved: Retrieved | None


@dataclass(frozen=True, eq=False)
class LstmGenerator(LstmReader):
    """Its network is a `Decoder`."""

    center: Array | None = None  # of the photos' features, where the decoder reads them centered

    @torch.inference_mode()
    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        reader, outputs = self._knowing_code(one.content for one in sources), dict[int, Output]()
        settings = replace(self.variant.search, beam=steering.beam or self.variant.search.beam)
        prefix = reader._known(steering.prefix)
        for batch in batches_of(contexts):
            own = [contexts[n] for n in batch]
            source, retrieved = reader.inputs([sources[n] for n in batch], own, steering)
            rules = prefix, self.function_words, reader._never_after
            beams = search(self.network, source, retrieved, settings, *rules)
            outputs |= {n: reader._output(beams, row) for row, n in enumerate(batch)}
        if len(sources) == 1:
            return [reader._detailed(outputs[0], beams, sources[0], own[0], source, retrieved)]
        return [outputs[n] for n in range(len(sources))]

    @torch.inference_mode()
    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        reader = self._knowing_code(one.content for one in [source])
        written = self.padded([reader.vocabulary.encode(words)])
        scores = np.empty((len(contexts), len(words)), np.float32)
        for batch in batches_of(contexts):
            given = reader.inputs([source] * len(batch), [contexts[n] for n in batch], steering)
            trace = self.network(*given, written.expand(len(batch), 1, -1))
            scores[batch] = trace.log_probabilities[:, 0].cpu().numpy()
        return scores

    def inputs(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> tuple[Tensor, Retrieved | None]:
        """The decoder's arguments, for one of `batches_of`. A withheld photo is all zeros, and
        withheld code one unknown word."""
        places = {one: place for place, one in enumerate(dict.fromkeys(sources))}
        if self.task.has_regions:
            source = self._regions(np.stack([np.asarray(one.regions) for one in places]))
            source = torch.zeros_like(source) if contexts[0].withheld else source
        else:
            source = self._code(["" if contexts[0].withheld else one.content for one in places])
        source = source[[places[one] for one in sources]]
        if not self.detector:
            return source, self.retrieved(self.stacked(contexts), steering)
        detected = self.detector(source)
        for word, probability in steering.attributes.items():
            detected[:, self.vocabulary.token_ids[word]] = probability
        return source, Retrieved(detected[:, None], detected[:, None])

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        """Only a user's entry that stands first opens the caption with its name."""
        context = super().context(memory, rows)
        if not self.keeps_names or memory.added is None or not len(rows):
            return context
        opens = memory.added[rows[0]] and is_matched(memory)
        targets = [_unnamed(row, rival=opens) for row in context.targets]
        return replace(context, targets=(context.targets[0] if opens else targets[0], *targets[1:]))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        kind, cleaned = self.target_kind, [checked(text) for text in texts]
        assert kind
        for words in (tokenize(t, self.vocabulary.style, (MAX_TARGET + 1, 0)) for t in cleaned):
            if len(words) > MAX_TARGET:
                raise RetaugError(f"A caption given to a model has at most {MAX_TARGET} words.")
            unread = kind != "contextual" and self.vocabulary.token_ids.keys().isdisjoint(words)
            if unread and not self.vocabulary.written:
                raise RetaugError(
                    "The model knows no word of that caption; use plainer English words."
                )
        table = self._table(kind, [[text] for text in cleaned])
        return Context(
            (TYPED,) * len(texts), tuple(map(_unnamed, table) if kind == "words" else table)
        )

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
        if not self.target_kind or self.vocabulary.written:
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

    def knowing(self, texts: Iterable[str]) -> Self:
        own = self.vocabulary
        vocabulary = own.with_new(word for text in texts for word in self._split(text))
        return self if vocabulary is own else replace(self, vocabulary=vocabulary)

    def knowing_inputs(self, examples: Sequence[Example]) -> Self:
        return self._knowing_code(example.input for example in examples)

    def unknown_words(self, texts: Iterable[str]) -> tuple[str, ...]:
        if self.target_kind in (None, "contextual"):
            return ()
        words = (word for text in texts for word in self._split(text))
        return tuple(w for w in dict.fromkeys(words) if w not in self.vocabulary.token_ids)

    @property
    def detector(self) -> Detector | None:
        return next((m for m in self.network.children() if isinstance(m, Detector)), None)

    @property
    def evidence(self) -> Evidence | None:
        return next((m for m in self.network.children() if isinstance(m, Evidence)), None)

    @cached_property
    def attributes(self) -> set[str]:
        """The words that it can detect."""
        token_ids = self.detector.counted.nonzero()[:, 0].tolist() if self.detector else []
        return {self.vocabulary.words[n] for n in token_ids}

    @cached_property
    def function_words(self) -> list[int]:
        return self.vocabulary.encode(_FUNCTION_WORDS.split())

    def references(self, captions: Sequence[str]) -> Tensor:
        """As the decoder should write them: cut to length, ended and padded."""
        encoded = (self.vocabulary.encode(self._known_words(caption)) for caption in captions)
        return self.padded([[*token_ids[:MAX_WORDS], END] for token_ids in encoded])

    def sources(self, split: Split, rows: Sequence[int]) -> Tensor:
        if self.task.has_regions:
            return self._regions(split.features.take(rows))
        return self._code([split.examples[row].input for row in rows])

    def batches(self, split: Split) -> Iterator[Batch]:
        """For training, and for whatever reads a whole split's hidden states."""
        for start in range(0, len(split.examples), BATCH):
            rows = range(start, min(start + BATCH, len(split.examples)))
            neighbors = split.neighbors[start : rows.stop]
            targets = self.targets(split.memory, neighbors)
            if targets is not None and self.keeps_names and split.memory.added is not None:
                for table, found in zip(targets, neighbors, strict=True):
                    table[found >= 0] = self.context(
                        split.memory, found[found >= 0].tolist()
                    ).targets
            yield Batch(rows, self.sources(split, rows), self.retrieved(targets))

    @property
    def keeps_names(self) -> bool:
        return bool(self.variant.retrieval and self.variant.retrieval.photo_reach)

    @cached_property
    def _never_after(self) -> dict[int, Tensor]:
        if not self.variant.search.articles:
            return {}
        token_ids, wanted = (
            self.vocabulary.token_ids,
            np.array([*map(article, self.vocabulary.words)]),
        )
        return {
            token_ids[one]: self.tensor(wanted != one) for one in ("a", "an") if one in token_ids
        }

    @cached_property
    def _common(self) -> set[str]:
        return set(self.vocabulary.words[:_COMMON])

    def _split(self, text: str) -> list[str]:
        """A user's text as words."""
        return (
            spelled(text, self._common)
            if self.keeps_names
            else tokenize(text, self.vocabulary.style)
        )

    def _known_words(self, text: str) -> list[str]:
        """In lower case, but for the names that it was given."""
        own = self.vocabulary
        if own.new_vectors is None or not self.keeps_names:
            return tokenize(text, own.style)
        parts = ([w] if w in own.token_ids else tokenize(w, own.style) for w in self._split(text))
        return [word for part in parts for word in part]

    def _knowing_code(self, contents: Iterable[object]) -> Self:
        """With the words of these inputs, if it can copy them."""
        if not self.vocabulary.written or self.task.has_regions:
            return self
        return self.knowing({span.word for one in contents for span in self.task.spans(one)})

    def _regions(self, features: np.ndarray) -> Tensor:
        regions = self.tensor(features).float()
        return regions if self.center is None else regions - self.tensor(self.center)

    def _code(self, contents: Sequence[object]) -> Tensor:
        token_ids = (self.task.token_ids(one, self.vocabulary) for one in contents)
        return self.padded([one or [UNKNOWN] for one in token_ids])

    def _table(self, kind: TargetKind, targets: Sequence[Sequence[str]]) -> Array:
        vocabulary, retrieval = self.vocabulary, self.variant.retrieval
        if kind != "words":
            return text_vectors(kind, [captions[0] for captions in targets], vocabulary)
        known = (
            Counter(
                n
                for text in captions
                for n in set(vocabulary.encode(self._split(text))) - {UNKNOWN}
            )
            for captions in targets
        )  # the vocabulary begins with the commonest, so a high id is a telling word
        ranked = [sorted(own, key=lambda n: -own[n] * math.log(n)) for own in known]
        if not vocabulary.written:
            return np.asarray(word_table(ranked))
        for row, captions in enumerate(targets):
            if len(captions) == 1 and retrieval and retrieval.in_order:
                ranked[row] = self._in_order(self._split(captions[0]))
        return np.asarray(word_table(ranked, width=None))

    def _in_order(self, words: list[str]) -> list[int]:
        token_ids = self.vocabulary.encode(words)
        if self.keeps_names:
            known = {
                w for w, n in zip(words, token_ids, strict=True) if n < len(self.vocabulary.vectors)
            }
            token_ids.insert(name_length(words, known), END)
        return [START, *token_ids]

    def _known(self, prefix: str) -> list[int]:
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
        found = {sentence(words): math.exp(total) for words, total in ranked if total > -math.inf}
        return Output(output=sentence(beams.words[row, 0].tolist()), probabilities=found)

    def _detailed(
        self,
        output: Output,
        beams: Beams,
        encoded: Encoded,
        context: Context,
        source: Tensor,
        retrieved: Retrieved | None,
    ) -> Output:
        """With all that the best beam's steps hold."""
        assert beams.steps is not None
        best = [word for word in beams.words[0, 0].tolist() if word not in (PAD, END)]
        attention = {n: w[: len(best)].cpu().numpy() for n, w in beams.steps.attention.items()}
        shares = attention["shares"][:, 1].tolist() if "shares" in attention else None
        log_probabilities = beams.steps.scores.log_softmax(-1)
        tokens = [
            self._token(word, log_probabilities[t], t, shares[t] if shares else None)
            for t, word in enumerate(best)
        ]
        if "copy" in attention:
            tokens = self._with_copies(tokens, attention["copy"], context, source)
        regions, on_neighbors = attention.get("input"), attention.get("neighbors")
        if self.evidence and regions is not None:
            tokens, regions = self._with_evidence(tokens, regions, context, source)
        if regions is not None and self.task.has_regions:
            regions = regions.reshape(len(best), math.isqrt(regions.shape[1]), -1)
        if on_neighbors is not None and len(context):
            output = replace(
                output,
                neighbor_attention=on_neighbors.reshape(len(best), len(context), -1).sum(2),
                word_map=self._word_map(np.array(context.targets), on_neighbors),
            )
        if self.detector and retrieved:
            detected, words = retrieved.for_attention[0, 0], self.vocabulary.words
            attributes = {words[n]: float(detected[n]) for n in likeliest(detected)}
            output = replace(output, attributes=attributes)
        spans = [] if self.task.has_regions else self.task.spans(encoded.content)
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
        probabilities, words = writable(log_probabilities, t).exp(), self.vocabulary.words
        top = probabilities.topk(min(RUNNERS_UP + 1, len(probabilities)))
        ranked = zip(top.indices.tolist(), top.values.tolist(), strict=True)
        others = [(words[n], p) for n, p in ranked if n != word and p > 0]
        return Token(words[word], float(probabilities[word]), share, dict(others[:RUNNERS_UP]))

    def _with_copies(
        self, tokens: list[Token], copy: Array, context: Context, source: Tensor
    ) -> list[Token]:
        """`copy` has, for each word, the probability of copying each word that was on offer."""
        code = [] if source.is_floating_point() else source[0].tolist()
        table = np.asarray(self.stacked([context]))[0]
        offered = np.array([*table.ravel(), *code])
        owners = [*np.repeat(context.ids or [""], table.shape[1]).tolist(), *["input"] * len(code)]
        noted = []
        for token, probabilities in zip(tokens, copy, strict=True):
            own = probabilities * (offered == self.vocabulary.token_ids[token.text])
            part = min(float(own.sum()) / max(token.probability or 0, 1e-30), 1)
            origin = owners[own.argmax()] if part else None
            noted.append(replace(token, copied=part, copied_from=origin))
        return noted

    def _with_evidence(
        self, tokens: list[Token], attention: Array, context: Context, source: Tensor
    ) -> tuple[list[Token], Array]:
        """A word that is looked for in the photo gets its verdict, and the map of its evidence.
        Any other keeps the decoder's attention."""
        assert self.evidence
        words = self.padded([self.vocabulary.encode(token.text for token in tokens)])[0]
        support = self.evidence(source, len(self.vocabulary.words))
        places = support.judged[0, words].nonzero()[:, 0]
        regions, judged = attention.copy(), words[places]
        regions[places.tolist()] = self.evidence.maps(source[0], judged).cpu().numpy()
        doubts = support.doubt[0, judged] > 0
        verdicts = dict(zip(places.tolist(), doubts.tolist(), strict=True))
        if context.targets and END in (first := context.targets[0].tolist()):
            # The user's name is not the photo's to judge.
            verdicts = {n: doubt for n, doubt in verdicts.items() if n >= first.index(END) - 1}
        return [replace(one, doubtful=verdicts.get(n)) for n, one in enumerate(tokens)], regions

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
        lacks = "gives no hidden states" if reader.task.writes else "writes no words"
        raise RetaugError(f"{reader.name} {lacks}; use one of the LSTM captioners.")
    return reader


def _unnamed(row: Array, rival: bool = False) -> Array:
    """Without the <end> that closes a name; a `rival` of the first neighbor loses the name too."""
    if END not in row:
        return row
    end = row.tolist().index(END)
    kept = np.delete(row, slice(1 if rival else end, end + 1))
    return np.pad(kept, (0, len(row) - len(kept)))
