"""The copying decoder as a reader. Its vocabulary is open: it takes in any word that it is given,
and says of each written word how much of it was copied, and from where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from torch import Tensor

from retaug.data.dataset import Example
from retaug.readers.base import Array, Context, Output, Steering
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.targets import word_table
from retaug.tasks.task import Encoded


@dataclass(frozen=True, eq=False)
class CopyingGenerator(LstmGenerator):
    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        reader = self._knowing_sources(sources)
        return LstmGenerator.generate(reader, sources, contexts, steering)

    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        reader = self._knowing_sources([source])
        return LstmGenerator.score(reader, source, contexts, words, steering)

    def with_new_words(self, texts: Iterable[str]) -> Self:
        vocabulary = self.vocabulary.with_new(word for text in texts for word in self._split(text))
        return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)

    def with_input_words(self, examples: Sequence[Example]) -> Self:
        return self.with_new_words(self._words_in(example.input for example in examples))

    @property
    def memory_note(self) -> str:
        return ""

    def _knowing_sources(self, sources: Sequence[Encoded]) -> Self:
        if self._reads_photos:  # which have no words, and so need not be opened
            return self
        return self.with_new_words(self._words_in(source.content for source in sources))

    def _words_in(self, contents: Iterable[object]) -> set[str]:
        return {span.word for content in contents for span in self.task.spans(content)}

    def _check_readable(self, words: Sequence[str]) -> None:
        """It can read any word."""

    def _word_table(self, targets: Sequence[Sequence[str]]) -> Array:
        return np.asarray(word_table([*map(self._word_row, targets)], width=None))

    def _annotated(self, output: Output, context: Context, source: Tensor) -> Output:
        if "copy" not in output.attention:
            return output
        code = [] if self._reads_photos else source[0].tolist()
        table = np.asarray(self.stacked([context]))[0]
        offered = np.array([*table.ravel(), *code])
        owners = [*np.repeat(context.ids or [""], table.shape[1]).tolist(), *["input"] * len(code)]
        tokens = []
        for token, copy in zip(output.tokens, output.attention["copy"], strict=True):
            by_place = copy * (offered == self.vocabulary.token_ids[token.text])
            copied = min(float(by_place.sum()) / max(token.probability or 0, 1e-30), 1)
            origin = owners[by_place.argmax()] if copied else None
            tokens.append(replace(token, copied=copied, copied_from=origin))
        return replace(output, tokens=tuple(tokens))
