"""An LSTM that writes words while attending over source vectors: regions, or a reader's states.

Each source is decoded in several rows at once: its reference captions, or its beams.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.memory.words import PAD, START
from retaug.networks.attention import AdditiveAttention, Augmentation, Offer, Retrieved
from retaug.networks.lstm import State, advance, prepare_for_long_inputs, zoned_out
from retaug.tasks.variants import Variant


class Source(NamedTuple):
    """What stays the same at every step."""

    vectors: Tensor  # (batch, regions, width)
    keys: Tensor | None
    real: Tensor | None  # (batch, regions), where sources differ in length
    offer: Offer | None


class Look(NamedTuple):
    """What attention gave at one step; each is (batch, rows, ...)."""

    context: Tensor | None = None
    regions: Tensor | None = None
    shares: Tensor | None = None
    drawn: Tensor | None = None


class Step(NamedTuple):
    state: State  # (batch, rows, width)
    look: Look
    output: Tensor  # what the next word is scored from


class Trace(NamedTuple):
    """All but the first are (batch, rows, steps, ...), and step t emits word t."""

    initial: Tensor  # (batch, rows, width)
    hidden: Tensor
    output: Tensor
    regions: Tensor | None
    shares: Tensor | None
    drawn: Tensor | None


class Generator(nn.Module):
    """`channels` are those of a photo's regions; with None, an LSTM reads the source's words."""

    word_vectors: Tensor

    def __init__(
        self, variant: Variant, words: Tensor, channels: int | None, dimensions: int
    ) -> None:
        super().__init__()
        width = variant.width
        self.variant = variant
        self.register_buffer("word_vectors", words, persistent=False)
        if channels is None:
            self.reader = nn.LSTM(words.shape[1], width, batch_first=True)
            prepare_for_long_inputs(self.reader)
        else:
            self.project = nn.Linear(channels, width)
        self.first_hidden = nn.Linear(width, width)
        if not variant.initial_memory:
            self.first_memory = nn.Linear(width, width)
        if variant.attention:
            self.query = nn.Linear(width, width // 2)
            self.attention = AdditiveAttention(width)
        if variant.target:
            self.augmentation = Augmentation(variant, dimensions)
        if variant.direct:
            self.context_gate = nn.Linear(width, width)
        # The LSTM's gates, in two parts so that the words' part is computed outside the loop.
        self.word_gates = nn.Linear(words.shape[1], 4 * width)
        self.state_gates = nn.Linear(width * (1 + variant.attention), 4 * width, bias=False)
        self.emit = nn.Sequential(nn.Dropout(variant.dropout), nn.Linear(width, len(words)))

    def start(
        self, features: Tensor, retrieved: Retrieved | None, rows: int
    ) -> tuple[Source, Step]:
        """`features` are regions (batch, regions, channels), or words (batch, steps)."""
        variant = self.variant
        vectors, real, summary = self._encode(features)
        if retrieved and variant.initial_memory:
            memory = self.augmentation.first_memory(*self._candidates(retrieved.for_memory))
        else:
            memory = self.first_memory(summary)
        offer = None
        if retrieved and variant.multi_level:
            candidates, present = self._candidates(retrieved.for_attention)
            offer = self.augmentation.offer(candidates, retrieved.share, present)
        keys = self.attention.key(vectors) if variant.attention else None
        source = Source(vectors, keys, real, offer)
        first = (self.first_hidden(summary), memory)
        state = State(*(part[:, None].expand(-1, rows, -1) for part in first))
        look = self._look(source, state.hidden) if variant.direct else Look()
        return source, Step(state, look, state.hidden)

    def read(self, words: Tensor) -> Tensor:
        """The words' part of the gates, computed once for each distinct word."""
        if words.numel() == 1:  # one explanation's decoding, where finding them costs as much
            gates: Tensor = self.word_gates(self.word_vectors[words])
            return gates
        distinct, places = words.unique(return_inverse=True)
        return nn.functional.embedding(places, self.word_gates(self.word_vectors[distinct]))

    def step(self, source: Source, word_gates: Tensor, last: Step) -> Step:
        """The published decoder looks and then steps. A direct one steps and then looks, and
        what it sees reaches the word's score without passing through the LSTM."""
        variant, old = self.variant, last.state
        look = last.look if variant.direct else self._look(source, old.hidden)
        seen = old.hidden if look.context is None else torch.cat([look.context, old.hidden], dim=-1)
        kept = zoned_out(old.hidden, variant.zoneout, self.training) if variant.zoneout else None
        state = advance(word_gates + self.state_gates(seen), old, kept)
        if not variant.direct:
            return Step(state, look, state.hidden)
        look = self._look(source, state.hidden)
        passed = self.context_gate(state.hidden).sigmoid() * look.context
        return Step(state, look, state.hidden + passed)

    def forward(
        self, features: Tensor, retrieved: Retrieved | None, words: Tensor, sampling: float = 0.0
    ) -> Trace:
        """Teacher forcing along `words` (batch, rows, steps); `emit` scores the outputs."""
        source, first = self.start(features, retrieved, words.shape[1])
        previous = nn.functional.pad(words[..., :-1], (1, 0), value=START)
        steps = [first]
        for t, gates in enumerate(self.read(previous).unbind(2)):
            if sampling and t:
                gates = self.read(self._sampled(previous[..., t], steps[-1].output, sampling))
            steps.append(self.step(source, gates, steps[-1]))
        return traced(steps)

    def _encode(self, features: Tensor) -> tuple[Tensor, Tensor | None, Tensor]:
        """The source vectors, which of them are real, and the one vector that starts decoding."""
        if not features.is_floating_point():
            states, real = self.reader(self.word_vectors[features])[0], features != PAD
            return states, real, states[torch.arange(len(states)), real.sum(1) - 1]
        if self.variant.direct:
            features = nn.functional.layer_norm(features, features.shape[-1:])
        attends = self.variant.attention
        vectors = self.project(features if attends else features.mean(1, keepdim=True))
        return vectors, None, vectors.mean(1)

    def _candidates(self, targets: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.variant.target != "words":
            return targets, None
        words = targets.flatten(1)
        return self.word_vectors[words] * (words != PAD)[..., None], words != PAD

    def _look(self, source: Source, hidden: Tensor) -> Look:
        if source.keys is None:
            return Look()
        query = self.query(hidden)
        context, regions = self.attention(source.vectors, source.keys, query, source.real)
        if source.offer is not None:
            context, shares, drawn = self.augmentation.mix(context, source.offer, query)
            return Look(context, regions, shares, drawn)
        if self.variant.direct:  # as level 2 would have
            context = nn.functional.layer_norm(context, context.shape[-1:])
        return Look(context, regions)

    @torch.no_grad()
    def _sampled(self, true: Tensor, output: Tensor, probability: float) -> Tensor:
        chosen = torch.rand(true.shape, device=true.device) < probability
        own = self.emit(output[chosen]).softmax(-1).multinomial(1)
        return true.masked_scatter(chosen, own)


def traced(steps: Sequence[Step]) -> Trace:
    """`steps` begin with the one that `start` gave."""
    first, *taken = steps
    hidden = torch.stack([step.state.hidden for step in taken], dim=2)
    direct = taken[0].output is not taken[0].state.hidden
    output = torch.stack([step.output for step in taken], dim=2) if direct else hidden
    looks = zip(*(step.look[1:] for step in taken), strict=True)
    stacked = (None if parts[0] is None else torch.stack(parts, dim=2) for parts in looks)
    return Trace(first.state.hidden, hidden, output, *stacked)
