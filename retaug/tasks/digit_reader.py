"""The classifier applied to digits, a pixel at a time."""

from array import array
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from retaug.data.formats import digits
from retaug.memory.inputs import Encoded
from retaug.memory.words import SPECIAL
from retaug.tasks.explanation import Explanation
from retaug.tasks.labeler import Labeler
from retaug.tasks.predictor import Request


class DigitReader(Labeler):
    def numbered(self, text: str) -> Sequence[int]:
        return array("h", (digits.permuted(text).astype(np.int16) + len(SPECIAL)).tobytes())

    @torch.no_grad()
    def explain(self, encoded: Encoded, request: Request) -> Explanation:
        self.check(request)
        assert isinstance(encoded.content, Image.Image)
        reading = self.network(self.padded([self.numbered(digits.as_text(encoded.content))]), None)
        probabilities = self.ranked(reading.scores[0])
        return Explanation(
            model=self.card.name,
            output=next(iter(probabilities)),
            tokens=(),
            probabilities=probabilities,
            neighbors=(),
            given=None,
            far_from_memory=False,
            retrieved_share=None,
            hidden=reading.hidden[0].cpu().numpy(),
            regions=None,
            beliefs=self.network.emit(reading.hidden[0]).softmax(-1).cpu().numpy(),
            _encoded=encoded,
            _target=None,
            _forced_share=None,
        )
