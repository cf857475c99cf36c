"""The earlier captioners that ARNet's paper compares with. None of them reads a neighbor.

`Stepwise` holds what they share, so that each only states its equations. Five follow here, in the
order of their papers. The two that read a photo's attributes are in attributes.py.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from retaug.networks import decoder
from retaug.networks.attention import AdditiveAttention, Retrieved
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Step, Trace, in_every_row
from retaug.networks.lstm import LstmState, advance, prepare_for_long_inputs
from retaug.retrieval.vocabulary import PAD

Recurrent = tuple[Tensor, ...]  # each (batch, rows, width); the hidden state comes first
Advanced = tuple[Recurrent, Tensor, Attention]  # in the middle, what the next word is scored from

_FORGET_BIAS = 3  # from torch's usual start, the cell loses half of the photo at every word
_BASELINE_DECAY = 0.9
_REVIEW_STEPS = 8


class State(NamedTuple):
    given: tuple[Tensor, ...]  # what stays the same at every step
    recurrent: Recurrent


class Stepwise(nn.Module, ABC):
    """A whole `Decoder`, once a subclass gives `start` and `advance`."""

    word_vectors: Tensor

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        vocabulary_size, word_size = config.word_vectors.shape
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        self.embed = nn.Linear(word_size, config.width)
        self.emit = nn.Sequential(
            nn.Dropout(config.dropout), nn.Linear(config.width, vocabulary_size)
        )

    @abstractmethod
    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State: ...

    @abstractmethod
    def advance(self, state: State, word: Tensor) -> Advanced:
        """One step. `word` is the last word's embedding."""

    def penalty(self, trace: Trace, real: Tensor) -> Tensor | float:
        """The system's own addition to the loss. `real` (batch, rows, steps) is 0 at padding."""
        return 0.0

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        recurrent, output, attention = self.advance(state, self.embed(self.word_vectors[words]))
        return State(state.given, recurrent), Step(self.emit(output), recurrent[0], attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        return State(state.given, tuple(decoder.in_rows(part, rows) for part in state.recurrent))

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        state = self.start(source, retrieved, words.shape[1])
        steps = []
        for word in self.embed(self.word_vectors[decoder.shifted(words)]).unbind(2):
            recurrent, output, attention = self.advance(state, word)
            state = State(state.given, recurrent)
            steps.append(Step(output, recurrent[0], attention))
        outputs, hidden, attention = decoder.stacked(steps)
        real = words != PAD
        trace = Trace(*decoder.likelihoods(self.emit(outputs[real]), words), hidden, attention)
        if not self.training:
            return trace
        return trace._replace(penalty=self.penalty(trace, real.float()))


class Lstm(nn.Module):
    """One step of an LSTM, for any leading dimensions."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.gates = nn.Linear(inputs + width, 4 * width)

    def forward(self, inputs: Tensor, old: Recurrent | None = None) -> LstmState:
        """The state after one step from `old`, or from zero."""
        if old is None:
            zeros = inputs.new_zeros(*inputs.shape[:-1], self.width)
            old = (zeros, zeros)
        state = LstmState(*old)
        return advance(self.gates(torch.cat([inputs, state.hidden], dim=-1)), state)


class Projection(nn.Linear):
    """Projects a photo's features, and batch-normalizes them.

    In an LSTM's gates, what all photos share would drown out the rest. Unlike torch's own layer,
    this one also takes a last batch of one.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width, bias=False)
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        flat = super().forward(features).view(-1, self.out_features)
        by_batch = self.training and len(flat) > 1
        normalized = nn.functional.batch_norm(flat, self.mean, self.variance, training=by_batch)
        return normalized.view(*features.shape[:-1], -1)


class Nic(Stepwise):
    """Show and Tell (Vinyals and others, 2015): the photo is the sentence's first word."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.project = Projection(config.channels or 0, config.width)
        self.lstm = Lstm(config.width, config.width)
        forget_bias = self.lstm.gates.bias.data.chunk(4)[1]
        forget_bias.add_(_FORGET_BIAS)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo = self.project(source.mean(1))
        return State((), in_every_row(self.lstm(photo), rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        lstm = self.lstm(word, state.recurrent)
        return lstm, lstm.hidden, {}


class MultimodalRnn(Stepwise):
    """m-RNN (Mao and others, 2015): the photo meets the words at every step, after the recurrence.

    The frozen word vectors are its first embedding layer, and `embed` is its second.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        self.recur = nn.Linear(config.width, config.width, bias=False)
        self.project = nn.Linear(config.channels or 0, config.width)
        self.multimodal = nn.Linear(2 * config.width, config.width, bias=False)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        photo = self.project(source.mean(1, keepdim=True))
        hidden = torch.zeros_like(photo).expand(-1, rows, -1)
        return State((photo,), (hidden,))

    def advance(self, state: State, word: Tensor) -> Advanced:
        (photo,) = state.given
        (old_hidden,) = state.recurrent
        hidden = (self.recur(old_hidden) + word).relu()
        multimodal = self.multimodal(torch.cat([word, hidden], dim=-1)) + photo
        return (hidden,), 1.7159 * (2 / 3 * multimodal).tanh(), {}  # the paper's scaled tanh


class SoftAttention(Stepwise):
    """Show, Attend and Tell (Xu and others, 2015): each word reads a gated mean of the regions."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        self.project = nn.Linear(config.channels or 0, width)
        self.first = nn.Linear(width, 2 * width)  # h0 and m0
        self.query = nn.Linear(width, width // 2)
        self.attention = AdditiveAttention(width)
        self.gate = nn.Linear(width, 1)
        self.lstm = Lstm(2 * width, width)
        self.deep_output = nn.Linear(2 * width, width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        regions = self.project(source)
        first = self.first(regions.mean(1)).tanh().chunk(2, dim=-1)
        return State((regions, self.attention.key(regions)), in_every_row(first, rows))

    def advance(self, state: State, word: Tensor) -> Advanced:
        context, attention = self.look(state)
        gate = self.gate(state.recurrent[0]).sigmoid()
        lstm = self.lstm(torch.cat([word, gate * context], dim=-1), state.recurrent)
        output = word + self.deep_output(torch.cat([lstm.hidden, gate * context], dim=-1))
        return lstm, output, attention | {"gate": gate[..., 0]}

    def look(self, state: State) -> tuple[Tensor, Attention]:
        """The context for the next word, and the regions' weights in it."""
        regions, keys = state.given[:2]
        context, weights = self.attention(regions, keys, self.query(state.recurrent[0]))
        return context, {"input": weights}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        """Over a caption, every region should get as much attention as one word has to give."""
        received = (trace.attention["input"] * real[..., None]).sum(2)
        is_caption = real[..., 0]
        return ((1 - received).square().sum(-1) * is_caption).sum()


class HardAttention(SoftAttention):
    """The same paper's other model, in which each word sees a single region.

    Training draws that region, and learns from the draw by REINFORCE. In use it is the likeliest.
    """

    baseline: Tensor  # the moving mean of a word's log-likelihood

    def __init__(
        self,
        config: NetworkConfig,
        *,
        reward: float = 0.1,
        entropy: float = 0.002,
        soft: float = 0.5,
    ) -> None:
        super().__init__(config)
        self.reward = reward  # the weight of REINFORCE
        self.entropy = entropy  # the weight of the entropy bonus
        self.soft = soft  # the share of training photos that get soft attention
        self.register_buffer("baseline", torch.zeros(1))

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        given, recurrent = super().start(source, retrieved, rows)
        is_hard = source.new_ones(len(source), 1, 1)
        if self.training:
            is_hard = is_hard.bernoulli(1 - self.soft)
        return State((*given, is_hard), recurrent)

    def look(self, state: State) -> tuple[Tensor, Attention]:
        regions, _, is_hard = state.given
        odds = super().look(state)[1]["input"]
        # Divided by exponential noise, the largest is a draw by these odds.
        drawn = odds / torch.empty_like(odds).exponential_() if self.training else odds
        chosen = nn.functional.one_hot(drawn.argmax(-1), odds.shape[-1]) * is_hard
        weights = chosen + (1 - is_hard) * odds
        return weights @ regions, {"input": weights, "odds": odds, "chosen": chosen}

    def penalty(self, trace: Trace, real: Tensor) -> Tensor:
        """Makes those draws likelier that gave the caption more likelihood than usual."""
        odds = trace.attention["odds"]
        log_odds = odds.clamp(min=1e-12).log() * real[..., None]
        likelihoods = trace.log_probabilities.detach()
        advantage = (likelihoods - self.baseline * real).sum(-1)
        self.baseline.lerp_(likelihoods.sum() / real.sum(), 1 - _BASELINE_DECAY)
        log_odds_of_draws = (trace.attention["chosen"] * log_odds).sum((2, 3))
        reinforce = (advantage * log_odds_of_draws).sum()
        return self.entropy * (odds * log_odds).sum() - self.reward * reinforce


class Review(nn.Module):
    """One of ReviewNet's review steps, with weights of its own. It is half the decoder's width."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(width // 2, width // 2)
        self.attention = AdditiveAttention(width)
        self.lstm = Lstm(width, width // 2)

    def forward(
        self, vectors: Tensor, real: Tensor | None, old: LstmState
    ) -> tuple[LstmState, Tensor]:
        keys = self.attention.key(vectors)
        context, weights = self.attention(vectors, keys, self.query(old.hidden), real)
        return self.lstm(context, old), weights


class ReviewNet(Stepwise):
    """ReviewNet (Yang and others, 2016): it goes over its input eight times, and writes from that.

    As in ARNet's comparison, the decoder starts from the encoder's summary, and has no second loss.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        width = config.width
        review_width = width // 2
        if config.channels is None:  # code is read by an LSTM of its own
            self.reader = nn.LSTM(config.word_vectors.shape[1], width, batch_first=True)
            prepare_for_long_inputs(self.reader)
        else:
            self.project = Projection(config.channels, width)
        self.first_review = nn.Linear(width, 2 * review_width)  # the review's h0 and m0
        self.first = nn.Linear(width, 2 * width)  # the decoder's
        self.reviews = nn.ModuleList(Review(width) for _ in range(_REVIEW_STEPS))
        self.query = nn.Linear(width, review_width // 2)
        self.attention = AdditiveAttention(review_width)
        self.lstm = Lstm(width + review_width, width)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        if source.is_floating_point():
            vectors = self.project(source)
            real = None
            summary = vectors.mean(1)
        else:
            vectors = self.reader(self.word_vectors[source])[0]
            real = source != PAD
            summary = vectors[torch.arange(len(source)), real.sum(1) - 1]

        lstm = LstmState(*self.first_review(summary)[:, None].chunk(2, dim=-1))
        states = []
        weights = []
        for review in self.reviews:
            lstm, step_weights = review(vectors, real, lstm)
            states.append(lstm.hidden)
            weights.append(step_weights)
        thoughts = torch.cat(states, dim=1)  # the paper's name: (batch, reviews, width // 2)
        looked = torch.cat(weights, dim=1)  # (batch, reviews, regions)

        first = in_every_row(self.first(summary).chunk(2, dim=-1), rows)
        return State((thoughts, self.attention.key(thoughts), looked.detach()), first)

    def advance(self, state: State, word: Tensor) -> Advanced:
        thoughts, keys, looked = state.given
        context, weights = self.attention(thoughts, keys, self.query(state.recurrent[0]))
        lstm = self.lstm(torch.cat([word, context], dim=-1), state.recurrent)
        attention = {
            "input": weights @ looked,
            "reviews": weights,
            "looked": looked[:, None].expand(-1, word.shape[1], -1, -1),
        }
        return lstm, lstm.hidden, attention
