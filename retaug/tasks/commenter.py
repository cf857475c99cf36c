"""The generator applied to Java: it reads tokens where a captioner sees regions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from retaug.data.formats import java
from retaug.memory.inputs import Encoded
from retaug.memory.splits import Split
from retaug.memory.words import PAD, UNKNOWN
from retaug.tasks.explanation import Explanation, Token
from retaug.tasks.predictor import Request
from retaug.tasks.writer import Captioner


class Commenter(Captioner):
    def features(self, encoded: Encoded) -> Tensor:
        return self._read([str(encoded.content)])

    def inputs(self, split: Split, rows: Sequence[int]) -> Tensor:
        return self._read([split.examples[row].input for row in rows])

    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        read = java.tokens(str(encoded.content))
        source = tuple(Token(word, span=(start, end)) for word, start, end in read)
        return replace(super().explain(encoded, request), source=source)

    def arranged(self, regions: Tensor) -> Tensor:
        return regions

    def _read(self, sources: Sequence[str]) -> Tensor:
        numbers = (self.words.encode(java.words(source)) or [UNKNOWN] for source in sources)
        return pad_sequence([self.tensor(np.array(one)) for one in numbers], True, PAD)
