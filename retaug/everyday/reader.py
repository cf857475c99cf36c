"""The everyday captioner's reader. It reads a lone sentence in order, keeps a user's names as they
were typed, and shows where the photo supports each word."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.text import tokenize
from retaug.everyday import names
from retaug.everyday.decoder import EverydayDecoder, grounding_of
from retaug.networks.copying_decoder import CopyingDecoder
from retaug.readers.base import Array, Context, Output
from retaug.readers.copying import CopyingGenerator
from retaug.retrieval.memory import Memory
from retaug.retrieval.tuning import Centering
from retaug.retrieval.vocabulary import START, Vocabulary
from retaug.store.cards import Card
from retaug.store.checkpoints import network_config, reader_fields

_COMMON_WORDS = 500  # so many are no names, though they open a sentence with a capital
_AN = re.compile(r"[aeiou]|h(our|onest|onor|eir)|x-|(suv|rv|lcd|mri)s?$|(8|1[18]$)")
_A = re.compile(r"u(ni[^dmn]|[rst][aeiou]|ku|sb|fo)|eu|ewe|one\b|once")


def article(word: str) -> str:
    """The indefinite article for a word's first sound, as far as its spelling tells."""
    return "an" if _AN.match(word.lower()) and not _A.match(word.lower()) else "a"


def untrained_reader(card: Card, vocabulary: Vocabulary, memory: Memory) -> "EverydayReader":
    assert isinstance(memory.tuning, Centering)
    center = memory.tuning.center
    config = network_config(card, vocabulary, memory)
    if card.variant.network.options.get("grounded"):
        network: CopyingDecoder = EverydayDecoder(config, grounding_of(vocabulary, center))
    else:
        network = CopyingDecoder(config)
    fields = reader_fields(card, vocabulary, memory)
    return EverydayReader(**fields, network=network.eval(), center=center)


@dataclass(frozen=True, eq=False)
class EverydayReader(CopyingGenerator):
    center: Array  # of the training photos' features; the decoder reads regions without it

    @property
    def far_percentile(self) -> int:
        """The validation photos are scenes, and a photo of one thing is farther than most."""
        return 100

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        """Only a user's entry that stands first opens the caption with its name."""
        context = super().context(memory, rows)
        if memory.added is None or not len(context):
            return context
        opens = memory.added[rows[0]] and names.has_names(memory)
        plain = [names.unnamed(row, drop_name=opens) for row in context.targets]
        first = names.name_alone(context.targets[0]) if opens else plain[0]
        return replace(context, targets=(first, *plain[1:]))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        context = super().typed_context(memory, texts, rows)
        return replace(context, targets=tuple(map(names.unnamed, context.targets)))

    def targets(self, memory: Memory, rows: NDArray[np.int64]) -> Array | None:
        targets = super().targets(memory, rows)
        if targets is not None and memory.added is not None:
            for table, neighbors in zip(targets, rows, strict=True):
                read = neighbors[neighbors >= 0].tolist()
                table[: len(read)] = self.context(memory, read).targets or table[:0]
        return targets

    def respelled(self, output: Output, context: Context, memory: Memory) -> Output:
        """Its very words are spelt as in the user's entries."""
        return output

    @cached_property
    def _never_after(self) -> dict[int, Tensor]:
        """After "a" or "an" comes no word that takes the other."""
        token_ids = self.vocabulary.token_ids
        articles = np.array([*map(article, self.vocabulary.words)])
        return {
            token_ids[word]: self.tensor(articles != word)
            for word in ("a", "an")
            if word in token_ids
        }

    @cached_property
    def _common_words(self) -> set[str]:
        return set(self.vocabulary.words[:_COMMON_WORDS])

    def _split(self, text: str) -> list[str]:
        return names.spelled(text, self._common_words)

    def _known_words(self, text: str) -> list[str]:
        """A text's words in lower case, but for the names that it was given."""
        vocabulary = self.vocabulary
        if vocabulary.new_vectors is None:
            return tokenize(text, vocabulary.style)
        words = []
        for word in self._split(text):
            words += [word] if word in vocabulary.token_ids else tokenize(word, vocabulary.style)
        return words

    def _regions(self, features: NDArray[Any]) -> Tensor:
        return super()._regions(features) - self.tensor(self.center)

    def _word_row(self, captions: Sequence[str]) -> list[int]:
        """A lone sentence stays in order, with the end of its name marked."""
        if len(captions) > 1:
            return super()._word_row(captions)
        words = self._split(captions[0])
        token_ids = self.vocabulary.encode(words)
        trained = len(self.vocabulary.vectors)
        known = {word for word, n in zip(words, token_ids, strict=True) if n < trained}
        token_ids.insert(names.name_length(words, known), names.END_OF_NAME)
        return [START, *token_ids]

    def _annotated(self, output: Output, context: Context, source: Tensor) -> Output:
        """A word that is looked for in the photo gets its verdict, and the map of its evidence.
        Any other keeps the decoder's attention."""
        output = super()._annotated(output, context, source)
        if not isinstance(self.network, EverydayDecoder) or output.regions is None:
            return output
        evidence = self.network.evidence
        words = self.padded([self.vocabulary.encode(token.text for token in output.tokens)])
        support = evidence(source, len(self.vocabulary.words)).of(words)
        places = support.judged[0].nonzero()[:, 0].tolist()
        regions = output.regions.copy()
        maps = evidence.maps(source[0], words[0, places]).cpu().numpy()
        regions[places] = maps.reshape(len(places), *regions.shape[1:])
        tokens = list(output.tokens)
        named = names.name_length_in(context.targets[0]) if context.targets else 0
        for place in places:
            if place >= named:  # the user's name is not the photo's to judge
                tokens[place] = replace(tokens[place], doubtful=bool(support.doubt[0, place] > 0))
        return replace(output, tokens=tuple(tokens), regions=regions)
