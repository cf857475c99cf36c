"""What a decoder must be able to do, and teacher forcing for any that can.

Search, analysis and training know nothing else of a decoder. Each input is decoded in several rows
at once: its reference captions, or its beams.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

import torch
from torch import Tensor

from retaug.networks.attention import Retrieved
from retaug.retrieval.vocabulary import PAD, START

State = TypeVar("State")
# By name: "input" (level 1), "shares" (level 2), "neighbors", "copy", or a decoder's own.
Attention = dict[str, Tensor]


class Step(NamedTuple):
    """What one step gives. Each field is (batch, rows, ...)."""

    scores: Tensor  # the next word's logits
    hidden: Tensor
    attention: Attention


class Trace(NamedTuple):
    """What teacher forcing gives. Each field is (batch, rows, steps, ...); step t writes word t."""

    log_probabilities: Tensor  # of the given words; 0 at padding
    mean_log_probabilities: Tensor  # over the vocabulary, for label smoothing
    hidden: Tensor
    attention: Attention
    penalty: Tensor | float = 0.0  # a decoder's own addition to the loss, summed over the captions


class Decoder(Protocol[State]):
    """What the search and the training need of a network that writes words.

    `source` is a photo's regions (batch, regions, channels), or words (batch, length).
    """

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        """The state before the first word."""

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        """Reads each row's last word (batch, rows), and scores the next."""

    def reorder(self, state: State, rows: Tensor) -> State:
        """For the beam: each row goes on from the one that `rows` (batch, rows) names."""

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        """Teacher forcing along `words` (batch, rows, steps)."""


def unrolled(
    decoder: Decoder[State],
    source: Tensor,
    retrieved: Retrieved | None,
    words: Tensor,
    sampling: float = 0.0,
) -> Trace:
    """Teacher forcing, a step at a time: a plain `forward` for any decoder.

    With probability `sampling`, a step is fed a word drawn from the step before, in place of the
    true one. That is scheduled sampling, one of ARNet's two rivals.
    """
    state = decoder.start(source, retrieved, words.shape[1])
    steps: list[Step] = []
    for fed in shifted(words).unbind(2):
        if sampling and steps:
            chosen = torch.rand(fed.shape, device=fed.device) < sampling
            drawn = steps[-1].scores.detach()[chosen].softmax(-1).multinomial(1)
            fed = fed.masked_scatter(chosen, drawn)
        state, step = decoder.step(state, fed)
        steps.append(step)
    scores, hidden, attention = stacked(steps)
    return Trace(*likelihoods(scores[words != PAD], words), hidden, attention)


def shifted(words: Tensor) -> Tensor:
    """What each step reads: the word before the one that it writes."""
    return torch.nn.functional.pad(words[..., :-1], (1, 0), value=START)


def likelihoods(scores: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
    """A Trace's first two fields. `scores` has a row for each word that is not padding."""
    real = words != PAD
    log_probabilities = scores.log_softmax(-1)
    of_words = log_probabilities.gather(1, words[real][:, None])
    means = log_probabilities.mean(1)
    zeros = of_words.new_zeros(words.shape)
    return zeros.masked_scatter(real, of_words), zeros.masked_scatter(real, means)


def stacked(steps: Sequence[Step]) -> Step:
    """The steps as one, whose fields are (batch, rows, steps, ...)."""
    scores, hidden, attention = zip(*steps, strict=True)
    return Step(torch.stack(scores, 2), torch.stack(hidden, 2), stacked_attention(attention))


def stacked_attention(steps: Sequence[Attention]) -> Attention:
    return {name: torch.stack([step[name] for step in steps], 2) for name in steps[0]}


def in_every_row(parts: Sequence[Tensor], rows: int) -> tuple[Tensor, ...]:
    """Each part of a first state, from (batch, width) to (batch, rows, width)."""
    return tuple(part[:, None].expand(-1, rows, -1) for part in parts)


def in_rows(values: Tensor, rows: Tensor) -> Tensor:
    """`reorder` for one tensor of (batch, rows, ...)."""
    return values[torch.arange(len(rows), device=rows.device)[:, None], rows]
