"""An LSTM that writes words while attending over source vectors. Knows nothing of photos.

Each source is decoded in several rows at once: its reference captions, or its beams.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.models.attention import AdditiveAttention, Augmentation, Retrieved
from retaug.models.variants import Variant
from retaug.retrieval.words import START


class State(NamedTuple):
    hidden: Tensor  # (batch, rows, width)
    memory: Tensor


class Source(NamedTuple):
    """What stays the same at every step."""

    vectors: Tensor  # (batch, regions, width)
    keys: Tensor | None
    r: Tensor | None
    share: float | None


class Step(NamedTuple):
    state: State
    regions: Tensor | None  # (batch, rows, regions)
    shares: Tensor | None  # (batch, rows, 2)


class Trace(NamedTuple):
    initial: Tensor  # (batch, rows, width)
    hidden: Tensor  # (batch, rows, steps, width): step t emits word t
    regions: Tensor | None  # (batch, rows, steps, regions)
    shares: Tensor | None  # (batch, rows, steps, 2)


class Generator(nn.Module):
    word_vectors: Tensor

    def __init__(self, variant: Variant, words: Tensor, channels: int, dimensions: int) -> None:
        super().__init__()
        width = variant.width
        self.variant = variant
        self.register_buffer("word_vectors", words, persistent=False)
        self.project = nn.Linear(channels, width)
        self.first_hidden = nn.Linear(width, width)
        if not variant.initial_memory:
            self.first_memory = nn.Linear(width, width)
        if variant.attention:
            self.query = nn.Linear(width, width // 2)
            self.attention = AdditiveAttention(width)
        if variant.target:
            self.augmentation = Augmentation(variant, dimensions)
        # The LSTM's gates, in two parts so that the words' part is computed outside the loop.
        self.word_gates = nn.Linear(words.shape[1], 4 * width)
        self.state_gates = nn.Linear(width * (1 + variant.attention), 4 * width, bias=False)
        self.emit = nn.Sequential(nn.Dropout(0.5), nn.Linear(width, len(words)))

    def start(
        self, features: Tensor, retrieved: Retrieved | None, rows: int
    ) -> tuple[Source, State]:
        variant = self.variant
        vectors = self.project(features if variant.attention else features.mean(1, keepdim=True))
        mean = vectors.mean(1)
        if retrieved and variant.initial_memory:
            memory = self.augmentation(retrieved.for_memory)
        else:
            memory = self.first_memory(mean)
        source = Source(
            vectors,
            self.attention.key(vectors) if variant.attention else None,
            self.augmentation(retrieved.for_attention)
            if retrieved and variant.multi_level
            else None,
            retrieved.share if retrieved else None,
        )
        first = (part[:, None].expand(-1, rows, -1) for part in (self.first_hidden(mean), memory))
        return source, State(*first)

    def read(self, words: Tensor) -> Tensor:
        """The words' part of the gates, computed once for each distinct word."""
        if words.numel() == 1:  # one explanation's decoding, where finding them costs as much
            gates: Tensor = self.word_gates(self.word_vectors[words])
            return gates
        distinct, places = words.unique(return_inverse=True)
        return nn.functional.embedding(places, self.word_gates(self.word_vectors[distinct]))

    def step(self, source: Source, word_gates: Tensor, state: State) -> Step:
        seen, regions, shares = state.hidden, None, None
        if source.keys is not None:
            query = self.query(state.hidden)
            context, regions = self.attention(source.vectors, source.keys, query)
            if source.r is not None:
                context, shares = self.augmentation.mix(context, source.r, query, source.share)
            seen = torch.cat([context, state.hidden], dim=-1)
        write, keep, news, show = (word_gates + self.state_gates(seen)).chunk(4, dim=-1)
        memory = keep.sigmoid() * state.memory + write.sigmoid() * news.contiguous().tanh()
        hidden = show.sigmoid() * memory.tanh()
        state = State(self._zone_out(state.hidden, hidden), self._zone_out(state.memory, memory))
        return Step(state, regions, shares)

    def forward(
        self, features: Tensor, retrieved: Retrieved | None, words: Tensor, sampling: float = 0.0
    ) -> Trace:
        """Teacher forcing along `words` (batch, rows, steps); `emit` scores the states."""
        source, initial = self.start(features, retrieved, words.shape[1])
        previous = nn.functional.pad(words[..., :-1], (1, 0), value=START)
        state = initial
        steps: list[Step] = []
        for t, gates in enumerate(self.read(previous).unbind(2)):
            if sampling and t:
                gates = self.read(self._sampled(previous[..., t], state.hidden, sampling))
            steps.append(self.step(source, gates, state))
            state = steps[-1].state
        return traced(initial, steps)

    @torch.no_grad()
    def _sampled(self, true: Tensor, hidden: Tensor, probability: float) -> Tensor:
        chosen = torch.rand(true.shape, device=true.device) < probability
        own = self.emit(hidden[chosen]).softmax(-1).multinomial(1)
        return true.masked_scatter(chosen, own)

    def _zone_out(self, old: Tensor, new: Tensor) -> Tensor:
        probability = self.variant.zoneout
        if not probability:
            return new
        if self.training:
            return torch.where(torch.rand_like(new) < probability, old, new)
        return torch.lerp(new, old, probability)


def traced(initial: State, steps: list[Step]) -> Trace:
    return Trace(
        initial.hidden,
        torch.stack([step.state.hidden for step in steps], dim=2),
        _stacked([step.regions for step in steps]),
        _stacked([step.shares for step in steps]),
    )


def _stacked(steps: list[Tensor | None]) -> Tensor | None:
    present = [step for step in steps if step is not None]
    return torch.stack(present, dim=2) if present else None
