"""ReviewNet (Yang and others, 2016): it goes over its input eight times, and writes from that.

As in ARNet's comparison, the decoder starts from the encoder's summary, and has no second loss.
"""

import torch
from torch import Tensor, nn

from retaug.networks.attention import AdditiveAttention, Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.lstm import LstmState, prepare_for_long_inputs
from retaug.networks.stepwise import Advanced, Lstm, Projection, State, Stepwise, in_every_row
from retaug.retrieval.vocabulary import PAD

_REVIEWS = 8


class Review(nn.Module):
    """One step, with weights of its own. It is half as wide as the decoder."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.attention = nn.Linear(width // 2, width // 2), AdditiveAttention(width)
        self.lstm = Lstm(width, width // 2)

    def forward(self, vectors: Tensor, real: Tensor | None, old: LstmState) -> tuple[Tensor, ...]:
        keys, query = self.attention.key(vectors), self.query(old.hidden)
        context, weights = self.attention(vectors, keys, query, real)
        return *self.lstm(context, old), weights


class ReviewNet(Stepwise):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width, half = config.width, config.width // 2
        if config.channels is None:
            self.reader = nn.LSTM(config.word_vectors.shape[1], width, batch_first=True)
            prepare_for_long_inputs(self.reader)
        else:
            self.project = Projection(config.channels, width)
        self.first_review, self.first = nn.Linear(width, width), nn.Linear(width, 2 * width)
        self.reviews = nn.ModuleList(Review(width) for _ in range(_REVIEWS))
        self.query, self.attention = nn.Linear(width, half // 2), AdditiveAttention(half)
        self.lstm = Lstm(width + half, width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        if source.is_floating_point():
            vectors, real = self.project(source), None
            summary = vectors.mean(1)
        else:
            vectors, real = self.reader(self.word_vectors[source])[0], source != PAD
            summary = vectors[torch.arange(len(source)), real.sum(1) - 1]
        hidden, cell_state = self.first_review(summary)[:, None].chunk(2, dim=-1)
        steps = []
        for review in self.reviews:
            hidden, cell_state, weights = review(vectors, real, LstmState(hidden, cell_state))
            steps.append((hidden, weights))
        thoughts, looked = (torch.cat(parts, dim=1) for parts in zip(*steps, strict=True))
        first = in_every_row(self.first(summary).chunk(2, dim=-1), rows)
        return State((thoughts, self.attention.key(thoughts), looked.detach()), first)

    def advance(self, state: State, word: Tensor) -> Advanced:
        thoughts, keys, looked = state.given  # looked is (batch, reviews, regions)
        context, weights = self.attention(thoughts, keys, self.query(state.recurrent[0]))
        new = self.lstm(torch.cat([word, context], dim=-1), state.recurrent)
        each = looked[:, None].expand(-1, word.shape[1], -1, -1)
        return new, new.hidden, {"input": weights @ looked, "reviews": weights, "looked": each}


NETWORK = ReviewNet
