"""The papers' design over the neighbors' words, which it can also copy.

The first LSTM layer reads the words so far, and asks both levels of attention. The second reads
their answer. The next word is then written from a softmax over the words that it was trained on,
or copied: from a neighbor or, for code, from the source. No layer waits for the one above it, so
teacher forcing runs on torch's fused kernel.

A neighbor is a row of word ids. A row that begins with <start> is a sentence, in order; any other
is a set of keywords.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, pad

from retaug.networks import decoder
from retaug.networks.attention import Augmentation, Candidates, Retrieved, drop_channels
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Step, Trace
from retaug.networks.lstm import prepare_for_long_inputs
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN

_NEVER_HIDDEN = 30  # the commonest words
_NEVER = -1e4  # the score of padding


class Lexicon(NamedTuple):
    """Every word that may come up."""

    vectors: Tensor  # (words, dimensions), frozen
    is_new: Tensor  # (words,): those that can only be copied


@dataclass(frozen=True)
class Input:
    """The photo or the code, ready for level 1."""

    lexicon: Lexicon
    code: Tensor  # (batch, tokens): word ids; a photo has none
    vectors: Tensor  # (batch, regions or tokens, width)
    keys: Tensor  # (batch, width // 2, regions or tokens)
    bias: Tensor  # (batch, 1, regions or tokens)
    first_hidden: Tensor  # (batch, layers, width)


@dataclass(frozen=True)
class Offer:
    """The neighbors' words, all in one row."""

    words: Tensor  # (batch, n)
    before: Tensor  # (batch, n): the word that each follows in its sentence; <pad> for a keyword
    vectors: Tensor  # (batch, n, width)
    weights: Tensor  # (batch, n): of each in the first cell state; 0 for padding


class Neighbors(NamedTuple):
    """An offer, ready for attention and for copying."""

    offer: Offer
    candidates: Candidates
    copyable: Tensor  # (batch, m): the neighbors' words, then those of any code
    before: Tensor  # (batch, m)
    copy_keys: Tensor  # (batch, width // 2, m)


class State(NamedTuple):
    input: Input
    neighbors: Neighbors | None
    layers: Tensor  # (batch, rows, 4, width): each layer's hidden and cell state
    position: int = 0  # of the next word


class CopyingDecoder(nn.Module):
    """In training, the share `hiding` of the words pass for new ones, so that it learns to copy."""

    word_vectors: Tensor

    def __init__(self, config: NetworkConfig, *, hiding: float = 0.15) -> None:
        super().__init__()
        width = config.width
        half = width // 2
        self.hiding = hiding
        self.dropout = config.dropout
        self.retrieves = config.retrieval is not None
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        self.meaning = nn.Linear(config.word_vectors.shape[1], width)
        # Read and written alike. A new word reads the row of <unknown>.
        self.own_vectors = nn.Parameter(torch.randn(config.written_words, width) / width**0.5)
        self.word_bias = nn.Parameter(torch.zeros(config.written_words))
        if config.channels is None:
            self.reader = nn.LSTM(width, half, batch_first=True)
            prepare_for_long_inputs(self.reader)
        self.whole = nn.Linear(config.channels or half, width)
        self.parts = nn.Linear(config.channels or half, width)
        self.first_hidden = nn.Linear(width, 2 * width)
        self.lower = nn.LSTM(width, width, batch_first=True)
        self.upper = nn.LSTM(2 * width, width, batch_first=True)
        self.query = nn.Linear(width, half)
        self.key = nn.Linear(width, half, bias=False)
        self.output = nn.Linear(2 * width, width)
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, width)
            self.facts = nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Linear(32, 2 * width))
            self.copy_key = nn.Linear(width, half)
            self.copy_query = nn.Linear(width, half + 2)

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        seen = self._read_input(source, self._lexicon(retrieved))
        cell_state = torch.zeros_like(seen.first_hidden)
        neighbors = None
        if retrieved:
            offer = self._offer(retrieved.for_attention.long(), seen)
            neighbors = self._neighbors(offer, seen, retrieved.share)
            if retrieved.for_cell_state is not retrieved.for_attention:
                offer = self._offer(retrieved.for_cell_state.long(), seen)
            weighed = offer.vectors * offer.weights[..., None]
            r = self.augmentation.cell_state(weighed, offer.words != PAD)
            cell_state = cell_state + r[:, None]
        layers = torch.stack([seen.first_hidden, cell_state], dim=2).flatten(1, 2)
        return State(seen, neighbors, layers[:, None].expand(-1, rows, -1, -1))

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        state, hidden, output, attention = self._run(state, words[..., None])
        attention = {name: weights[:, :, 0] for name, weights in attention.items()}
        every_step = torch.ones_like(words, dtype=torch.bool)[..., None]
        scores = self._writing_scores(state.input, hidden, output, every_step)
        written = scores.view(*words.shape, -1).softmax(-1)
        probabilities = pad(written, (0, len(state.input.lexicon.vectors) - written.shape[-1]))
        if state.neighbors:
            copy = attention["copy"]
            places = state.neighbors.copyable[:, None].expand_as(copy)
            probabilities = (probabilities * _rest(copy)[..., None]).scatter_add(-1, places, copy)
        return state, Step(probabilities.clamp(min=1e-30).log(), hidden[:, :, 0], attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        return state._replace(layers=decoder.in_rows(state.layers, rows))

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        first = self.start(source, retrieved, words.shape[1])
        _, hidden, output, attention = self._run(first, decoder.shifted(words))
        scores = self._writing_scores(first.input, hidden, output, words != PAD)
        writable = words.masked_fill(words >= len(self.own_vectors), UNKNOWN)
        log_probabilities, mean = decoder.likelihoods(scores, writable)
        if first.neighbors:
            copy = attention["copy"]
            same = first.neighbors.copyable[:, None, None] == words[..., None]
            # In training, a new word that no neighbor has is written, if only as <unknown>.
            barred = first.input.lexicon.is_new[words] & (same.any(-1) | (not self.training))
            probabilities = log_probabilities.exp() * _rest(copy) * ~barred + (copy * same).sum(-1)
            log_probabilities = probabilities.clamp(min=1e-30).log() * (words != PAD)
        return Trace(log_probabilities, mean, hidden, attention)

    def _lexicon(self, retrieved: Retrieved | None) -> Lexicon:
        vectors = self.word_vectors
        if retrieved and retrieved.new_words is not None:
            vectors = torch.cat([vectors, retrieved.new_words])
        token_ids = torch.arange(len(vectors), device=vectors.device)
        is_new = token_ids >= len(self.own_vectors)
        if self.training and self.retrieves:
            hidden = (torch.rand(len(token_ids)) < self.hiding).to(vectors.device)
            is_new |= hidden & (token_ids > _NEVER_HIDDEN)
        return Lexicon(vectors, is_new)

    def _embed(self, words: Tensor, lexicon: Lexicon) -> Tensor:
        distinct, places = words.unique(return_inverse=True)
        learned = self.own_vectors[distinct.masked_fill(lexicon.is_new[distinct], UNKNOWN)]
        table = self.meaning(lexicon.vectors[distinct]) + learned * learned.shape[1] ** 0.5 / 2
        return nn.functional.embedding(places, table)

    def _read_input(self, source: Tensor, lexicon: Lexicon) -> Input:
        """`source` is a photo's regions, or the word ids of code."""
        if source.is_floating_point():
            code = source.new_empty(len(source), 0, dtype=torch.long)
            real = torch.ones_like(source[..., 0]).bool()
            photos = once(source)
            mean = photos.mean(1, keepdim=True)
            whole = layer_norm(mean, mean.shape[-1:])
            parts = layer_norm(photos - mean, mean.shape[-1:])
        else:
            code = source
            real = code != PAD
            parts = self.reader(self._embed(code, lexicon))[0]
            whole = parts.masked_fill(~real[..., None], -1).amax(1, keepdim=True)
        whole = self.whole(whole)
        vectors = whole + self.parts(parts)
        first_hidden = self.first_hidden(whole[:, 0]).tanh().unflatten(1, (2, -1))
        keys = _scaled(self.key(vectors))
        bias = ~real[:, None] * _NEVER
        size = len(source)
        return Input(
            lexicon,
            code,
            for_each(vectors, size),
            for_each(keys, size),
            bias,
            for_each(first_hidden, size),
        )

    def _offer(self, table: Tensor, seen: Input) -> Offer:
        """`table` is (batch, neighbors, words). A word's facts scale and shift its vector."""
        is_sentence = table[..., :1] == START
        before = (pad(table, (1, 0))[..., :-1] * is_sentence).flatten(1)
        words = table.masked_fill((table == START) | (table == END), PAD).flatten(1)
        scale, shift = self.facts[1:](self._facts(table, words, seen)).chunk(2, -1)
        vectors = self._embed(words, seen.lexicon) * (1 + scale) + shift
        return Offer(words, before, vectors, (words != PAD).float())

    def _facts(self, table: Tensor, words: Tensor, seen: Input) -> Tensor:
        """(batch, n, 32): what is known of each offered word, beside its meaning."""
        neighbors = table.any(-1).sum(1, keepdim=True).clamp(min=1)
        votes = (words[:, None] == words[..., None]).sum(-1)
        ranks, places = (torch.arange(n, device=table.device).log1p() for n in table.shape[1:])
        facts = (
            2 * votes / neighbors,
            neighbors.log().expand_as(words),
            ranks[:, None].expand_as(table).flatten(1),
            places.expand_as(table).flatten(1),
            (table[..., :1] == START).expand_as(table).flatten(1),
            (words[..., None] == seen.code[:, None]).any(-1),
        )
        described: Tensor = self.facts[0](torch.stack([fact.float() for fact in facts], -1))
        return described

    def _neighbors(self, offer: Offer, seen: Input, share: float | None) -> Neighbors:
        copied = torch.cat([offer.vectors, seen.vectors[:, : seen.code.shape[1]]], dim=1)
        return Neighbors(
            offer,
            candidates=self.augmentation.candidates(offer.vectors, share, offer.words != PAD),
            copyable=torch.cat([offer.words, seen.code], dim=1),
            before=torch.cat([offer.before, pad(seen.code, (1, 0))[:, :-1]], dim=1),
            copy_keys=_scaled(self.copy_key(copied)),
        )

    def _run(self, state: State, words: Tensor) -> tuple[State, Tensor, Tensor, Attention]:
        """Along `words` (batch, rows, steps). Gives the states, and what words are scored from."""
        seen = state.input
        batch, rows, steps = words.shape
        layers = state.layers.flatten(0, 1).transpose(0, 1).contiguous().split(1)
        drop = partial(drop_channels, probability=self.dropout * self.training)

        read = self._embed(words, seen.lexicon).flatten(0, 1)
        lower, lower_state = self.lower(drop(read), layers[:2])
        query = self.query(lower).reshape(batch, rows * steps, -1)
        on_input = (query @ seen.keys + seen.bias).softmax(-1)
        context = on_input @ seen.vectors
        attention = {"input": on_input}
        if state.neighbors:
            mixed = self.augmentation.mix(context, state.neighbors.candidates, query)
            context = mixed.context
        else:
            context = layer_norm(context, context.shape[-1:])  # as level 2 would have

        context = context.reshape_as(lower)
        upper, upper_state = self.upper(drop(torch.cat([lower, context], -1)), layers[2:])
        output = self.output(drop(torch.cat([upper, context], dim=-1)))
        if state.neighbors:
            copy = self._copy(state, upper.reshape(batch, rows * steps, -1), words)
            copied = copy[..., : mixed.neighbor_attention.shape[-1]]
            on_neighbors = copied + mixed.neighbor_attention * _rest(copied)[..., None]
            attention |= {"shares": mixed.shares, "neighbors": on_neighbors, "copy": copy}

        after = torch.cat([*lower_state, *upper_state]).transpose(0, 1).unflatten(0, (batch, rows))
        return (
            state._replace(layers=after, position=state.position + steps),
            upper.unflatten(0, (batch, rows)),
            output.unflatten(0, (batch, rows)),
            {name: weights.unflatten(1, (rows, steps)) for name, weights in attention.items()},
        )

    def _writing_scores(
        self, seen: Input, hidden: Tensor, output: Tensor, wanted: Tensor
    ) -> Tensor:
        """Of the words that it can write, with a row for each step that is `wanted`."""
        return linear(output[wanted], self.own_vectors, self.word_bias).float()

    def _copy(self, state: State, hidden: Tensor, last: Tensor) -> Tensor:
        """The probability of copying each copyable word. What is left is that of writing."""
        assert state.neighbors
        neighbors = state.neighbors
        query, goes_on, writes = self.copy_query(hidden).split([hidden.shape[-1] // 2, 1, 1], -1)
        follows = neighbors.before[:, None] == last.flatten(1)[..., None]
        scores = (query @ neighbors.copy_keys).float() + 4 * goes_on.float() * follows
        scores = scores + self._copying_bonus(state, hidden, follows)
        scores = scores.masked_fill(neighbors.copyable[:, None] == PAD, _NEVER)
        share = neighbors.candidates.share
        if share is not None:  # a forced share of 0 must end all copying from the neighbors
            scores[..., : neighbors.offer.words.shape[1]] += scores.new_tensor(2 * share).log()
        return torch.cat([4 * writes.float(), scores], dim=-1).softmax(-1)[..., 1:]

    def _copying_bonus(self, state: State, hidden: Tensor, follows: Tensor) -> Tensor | float:
        """What a subclass adds to the scores of the copyable words. `follows` marks those that
        come after the last word in their sentence, and is (batch, rows * steps, m)."""
        return 0.0


def once(batch: Tensor) -> Tensor:
    """The batch, or its first row if all are that very row. So a photo that is scored under many
    contexts is read once."""
    return batch[:1] if batch.stride(0) == 0 else batch


def for_each(batch: Tensor, size: int) -> Tensor:
    """The reverse of `once`. It copies nothing."""
    return batch.expand(size, *batch.shape[1:])


def _scaled(keys: Tensor) -> Tensor:
    scaled: Tensor = keys.mT / keys.shape[-1] ** 0.5
    return scaled


def _rest(probabilities: Tensor) -> Tensor:
    return (1 - probabilities.sum(-1)).clamp(min=1e-6)
