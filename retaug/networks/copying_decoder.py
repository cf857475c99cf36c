"""The papers' design over the neighbors' keywords, which it can also copy.

The first LSTM layer reads the words so far, and asks both levels of attention. The second reads
their answer. The next word is then written from a softmax over the words that it was trained on,
or copied: from a neighbor or, for code, from the source. No layer waits for the one above it, so
teacher forcing runs on torch's fused kernel.

A neighbor is a row of word ids. One that begins with <start> is in order. If the first neighbor
also holds an <end>, the words before that are a name, with which the caption opens.
"""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, linear, pad

from retaug.networks import decoder
from retaug.networks.attention import Augmentation, Candidates, Retrieved, drop_channels
from retaug.networks.config import NetworkConfig
from retaug.networks.decoder import Attention, Step, Trace
from retaug.networks.evidence import Evidence, Support
from retaug.networks.lstm import prepare_for_long_inputs
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN

_COMMON = 30  # the commonest words, which are never hidden
_NEVER = -1e4
_SURELY = 100.0  # outweighs whatever the photo has against a word of a name
_EMPTY = (1, 8, 12)  # the shape in which the first stage of training meets "no neighbor"


class Source(NamedTuple):
    """What stays the same at every step."""

    lexicon: Tensor  # (words, dimensions): a frozen vector for every word that may come up
    is_new: Tensor  # (words,): those that can only be copied
    vectors: Tensor  # (batch, regions, width)
    keys: Tensor  # (batch, width // 2, regions)
    bias: Tensor  # (batch, 1, regions)
    neighbors: Candidates | None
    copyable: Tensor  # (batch, n): the neighbors' words, then those of any code
    before: Tensor  # (batch, n): the word that each follows, where that is known
    copy_keys: Tensor  # (batch, width // 2, n)
    name_length: Tensor  # (batch,)
    # What the photo's evidence adds to a score, if the decoder is grounded.
    for_writing: Tensor | None = None  # (batch, written words)
    for_copying: Tensor | None = None  # (batch, 1, n)
    log_trust: Tensor | None = None  # (batch, 1, n): in each word's neighbor


class Offered(NamedTuple):
    """The neighbors' words. Each is (batch, n, ...)."""

    words: Tensor
    before: Tensor
    vectors: Tensor
    trust: Tensor  # 0 for padding
    log_trust: Tensor | None = None
    for_copying: Tensor | None = None


class State(NamedTuple):
    source: Source
    layers: Tensor  # (batch, rows, 4, width): each layer's hidden and cell state
    position: int = 0  # of the next word


class CopyingDecoder(nn.Module):
    """In training, the share `hiding` of the words pass for new ones, so that it learns to copy.

    A `grounded` one weighs every word, and every neighbor, by its evidence in the photo.
    """

    word_vectors: Tensor

    def __init__(
        self, config: NetworkConfig, *, hiding: float = 0.15, grounded: bool = False
    ) -> None:
        super().__init__()
        width, half, self.hiding = config.width, config.width // 2, hiding
        self.register_buffer("word_vectors", config.word_vectors, persistent=False)
        self.meaning = nn.Linear(config.word_vectors.shape[1], width)
        # Read and written alike. A new word reads the row of <unknown>.
        self.own_vectors = nn.Parameter(torch.randn(config.written_words, width) / width**0.5)
        self.word_bias = nn.Parameter(torch.zeros(config.written_words))
        if config.channels is None:
            self.reader = nn.LSTM(width, half, batch_first=True)
            prepare_for_long_inputs(self.reader)
        self.whole, self.parts = (nn.Linear(config.channels or half, width) for _ in range(2))
        self.first_hidden = nn.Linear(width, 2 * width)
        self.lower = nn.LSTM(width, width, batch_first=True)
        self.upper = nn.LSTM(2 * width, width, batch_first=True)
        self.query, self.key = nn.Linear(width, half), nn.Linear(width, half, bias=False)
        self.output, self.dropout = nn.Linear(2 * width, width), config.dropout
        self.retrieves = config.retrieval is not None
        if config.retrieval:
            self.augmentation = Augmentation(config.retrieval, width, width)
            self.facts = nn.Sequential(nn.Linear(6, 32), nn.GELU(), nn.Linear(32, 2 * width))
            self.copy_key = nn.Linear(width, half)
            self.copy_query = nn.Linear(width, half + 2)
        grounding = config.grounding if grounded else None
        self.evidence = Evidence(grounding, width, self.retrieves) if grounding else None

    def start(self, source: Tensor, retrieved: Retrieved | None, rows: int) -> State:
        lexicon = self.word_vectors
        if retrieved and retrieved.new_words is not None:
            lexicon = torch.cat([lexicon, retrieved.new_words])
        numbers = torch.arange(len(lexicon), device=source.device)
        is_new = numbers >= len(self.own_vectors)
        if self.training and self.retrieves:
            is_new |= (torch.rand(len(numbers)) < self.hiding).to(source.device) & (
                numbers > _COMMON
            )
        places: Tensor | slice = slice(None)
        if source.is_floating_point():
            code, real = numbers.new_empty(len(source), 0), torch.ones_like(source[..., 0]).bool()
            if not self.training:  # a photo that is scored under many contexts is read once
                source, places = _distinct(source)
            whole = source.mean(1, keepdim=True)
            whole, parts = (layer_norm(x, x.shape[-1:]) for x in (whole, source - whole))
        else:
            code, real = source, source != PAD
            parts = self.reader(self._embed(code, lexicon, is_new))[0]
            whole = parts.masked_fill(~real[..., None], -1).amax(1, keepdim=True)
        vectors = (whole := self.whole(whole)) + self.parts(parts)
        hidden = self.first_hidden(whole[:, 0]).tanh().unflatten(1, (2, -1))[places]
        level_1 = vectors[places], _scaled(self.key(vectors))[places], ~real[:, None] * _NEVER
        nothing = code[:, :0], code[:, :0], level_1[1][..., :0], code.new_zeros(len(code))
        fixed = Source(lexicon, is_new, level_1[0], level_1[1], level_1[2], None, *nothing)
        cell_state = torch.zeros_like(hidden)
        support = None
        if self.evidence:
            found = self.evidence(source, len(lexicon))
            bonus = self.evidence.for_writing(found)[places, : len(self.own_vectors)]
            fixed, support = fixed._replace(for_writing=bonus), Support(*(x[places] for x in found))
        if retrieved:
            offer = partial(self._offered, code=code, lexicon=lexicon, is_new=is_new)
            offered = offer(retrieved.for_attention, support)
            fixed = self._reading(fixed, retrieved, offered, code)
            if retrieved.for_cell_state is not retrieved.for_attention:
                offered = offer(retrieved.for_cell_state, support)
            believed = offered.vectors * offered.trust[..., None]
            r = self.augmentation.cell_state(believed, offered.words != PAD)
            cell_state = cell_state + r[:, None]
        layers = torch.stack([hidden, cell_state], dim=2).flatten(1, 2)
        return State(fixed, layers[:, None].expand(-1, rows, -1, -1))

    def step(self, state: State, words: Tensor) -> tuple[State, Step]:
        state, hidden, output, attention = self._run(state, words[..., None])
        attention = {name: weights[:, :, 0] for name, weights in attention.items()}
        every = torch.ones_like(words, dtype=torch.bool)[..., None]
        written = (
            self._scores(state.source, hidden, output, every).view(*words.shape, -1).softmax(-1)
        )
        probabilities = pad(written, (0, len(state.source.lexicon) - written.shape[-1]))
        if (copy := attention.get("copy")) is not None:
            places = state.source.copyable[:, None].expand_as(copy)
            probabilities = (probabilities * _rest(copy)[..., None]).scatter_add(-1, places, copy)
        return state, Step(probabilities.clamp(min=1e-30).log(), hidden[:, :, 0], attention)

    def reorder(self, state: State, rows: Tensor) -> State:
        return state._replace(layers=decoder.in_rows(state.layers, rows))

    def forward(self, source: Tensor, retrieved: Retrieved | None, words: Tensor) -> Trace:
        first = self.start(source, retrieved, words.shape[1])
        _, hidden, output, attention = self._run(first, decoder.shifted(words))
        scores = self._scores(first.source, hidden, output, words != PAD)
        known = words.masked_fill(words >= len(self.own_vectors), UNKNOWN)
        own, mean = decoder.likelihoods(scores, known)
        if (copy := attention.get("copy")) is not None:
            same = first.source.copyable[:, None, None] == words[..., None]
            # In training, a new word that no neighbor has is written, if only as <unknown>.
            barred = first.source.is_new[words] & (same.any(-1) | (not self.training))
            probabilities = own.exp() * _rest(copy) * ~barred + (copy * same).sum(-1)
            own = probabilities.clamp(min=1e-30).log() * (words != PAD)
        return Trace(own, mean, hidden, attention)

    def _run(self, state: State, words: Tensor) -> tuple[State, Tensor, Tensor, Attention]:
        """Along `words` (batch, rows, steps). Gives the states, and what words are scored from."""
        source, shape = state.source, words.shape
        old = state.layers.flatten(0, 1).transpose(0, 1).contiguous().split(1)
        drop = partial(drop_channels, probability=self.dropout * self.training)
        read = self._embed(words, source.lexicon, source.is_new).flatten(0, 1)
        lower, lower_state = self.lower(drop(read), old[:2])
        query = self.query(lower).reshape(shape[0], shape[1] * shape[2], -1)
        on_input = (query @ source.keys + source.bias).softmax(-1)
        context, attention = on_input @ source.vectors, {"input": on_input}
        if source.neighbors is None:
            context = layer_norm(context, context.shape[-1:])  # as level 2 would have
        else:
            context, shares, on_neighbors = self.augmentation.mix(context, source.neighbors, query)
        context = context.reshape_as(lower)
        upper, upper_state = self.upper(drop(torch.cat([lower, context], -1)), old[2:])
        output = self.output(drop(torch.cat([upper, context], dim=-1)))
        if source.neighbors is not None:
            copy = self._copy(state, upper.reshape(*query.shape[:2], -1), words)
            from_them = copy[..., : on_neighbors.shape[-1]]
            on_neighbors = from_them + on_neighbors * _rest(from_them)[..., None]
            attention |= {"shares": shares, "neighbors": on_neighbors, "copy": copy}
        layers = torch.cat([*lower_state, *upper_state]).transpose(0, 1).unflatten(0, shape[:2])
        attention = {name: weights.unflatten(1, shape[1:]) for name, weights in attention.items()}
        hidden, output = (part.unflatten(0, shape[:2]) for part in (upper, output))
        return State(source, layers, state.position + shape[2]), hidden, output, attention

    def _scores(self, source: Source, hidden: Tensor, output: Tensor, wanted: Tensor) -> Tensor:
        """Of the words that it can write, with a row for each step that is `wanted`."""
        scores = linear(output[wanted], self.own_vectors, self.word_bias).float()
        if self.evidence and source.for_writing is not None:
            bonus = source.for_writing.index_select(0, wanted.nonzero()[:, 0])
            scores = scores.addcmul(self.evidence.gates(hidden[wanted])[:, :1], bonus)
        return scores

    def _copy(self, state: State, hidden: Tensor, last: Tensor) -> Tensor:
        """The probability of copying each copyable word. What is left is that of writing."""
        source = state.source
        assert source.neighbors is not None
        query, goes_on, writes = self.copy_query(hidden).split([hidden.shape[-1] // 2, 1, 1], -1)
        follows = source.before[:, None] == last.flatten(1)[..., None]
        scores = (query @ source.copy_keys).float() + 4 * goes_on.float() * follows
        if self.evidence and source.for_copying is not None and source.log_trust is not None:
            gate = self.evidence.gates(hidden)[..., 1:]
            scores = scores + gate * source.for_copying + 2 * source.log_trust
        if source.name_length.any():  # the caption's first word is in place 1, after <start>
            due = state.position + 1 + torch.arange(last.shape[2], device=last.device)
            due = due.repeat(last.shape[1])[:, None]
            in_turn = torch.arange(scores.shape[2], device=last.device) == due
            scores = scores + _SURELY * (
                follows & in_turn & (due <= source.name_length[:, None, None])
            )
        scores = scores.masked_fill(source.copyable[:, None] == PAD, _NEVER)
        if source.neighbors.share is not None:  # a forced share of 0 must end all copying from them
            weight = scores.new_tensor(2 * source.neighbors.share).log()
            scores[..., : source.neighbors.vectors.shape[1]] += weight
        return torch.cat([4 * writes.float(), scores], dim=-1).softmax(-1)[..., 1:]

    def _embed(self, words: Tensor, lexicon: Tensor, is_new: Tensor) -> Tensor:
        distinct, places = words.unique(return_inverse=True)
        own = self.own_vectors[distinct.masked_fill(is_new[distinct], UNKNOWN)]
        table = self.meaning(lexicon[distinct]) + own * own.shape[1] ** 0.5 / 2
        return nn.functional.embedding(places, table)

    def _reading(
        self, source: Source, retrieved: Retrieved, offered: Offered, code: Tensor
    ) -> Source:
        """With the neighbors' words ready for attention, and for copying."""
        neighbors = self.augmentation.candidates(
            offered.vectors, retrieved.share, offered.words != PAD
        )
        if offered.log_trust is not None:  # a neighbor that is not believed reads as none
            empty = self._offered(
                code.new_zeros(_EMPTY), None, code[:1], source.lexicon, source.is_new
            )
            absent = self.augmentation.candidates(empty.vectors, None).vectors.mean(1, keepdim=True)
            neighbors = neighbors._replace(
                vectors=absent + offered.trust[..., None] * (neighbors.vectors - absent),
                bias=neighbors.bias + offered.log_trust,
            )
        copied = torch.cat([offered.vectors, source.vectors[:, : code.shape[1]]], dim=1)
        return source._replace(
            neighbors=neighbors,
            copyable=torch.cat([offered.words, code], dim=1),
            before=torch.cat([offered.before, pad(code, (1, 0))[:, :-1]], dim=1),
            copy_keys=_scaled(self.copy_key(copied)),
            name_length=((retrieved.for_attention[:, 0] == END).int().argmax(1) - 1).clamp(min=0),
            for_copying=offered.for_copying,
            log_trust=offered.log_trust,
        )

    def _offered(
        self, table: Tensor, support: Support | None, code: Tensor, lexicon: Tensor, is_new: Tensor
    ) -> Offered:
        """`table` is (batch, neighbors, words)."""
        table = table.long()
        in_order = (table[..., :1] == START).expand_as(table)
        before = (pad(table, (1, 0))[..., :-1] * in_order).flatten(1)
        words = table.masked_fill((table == START) | (table == END), PAD).flatten(1)
        present, count = words != PAD, table.any(-1).sum(1, keepdim=True).clamp(min=1)
        votes = (words[:, None] == words[..., None]).sum(-1)
        ranks, places = (torch.arange(n, device=table.device).log1p() for n in table.shape[1:])
        facts = (
            2 * votes / count,
            count.log().expand_as(words),
            ranks[:, None].expand_as(table).flatten(1),
            places.expand_as(table).flatten(1),
            in_order.flatten(1),
            (words[..., None] == code[:, None]).any(-1),
        )
        described = self.facts[0](torch.stack([f.float() for f in facts], -1))
        trust, log_trust, bonus = present.float(), None, None
        if self.evidence and support:
            own = Support(*(part.gather(1, words) for part in support))
            values, judged = own.values, own.judged
            described = described + self.evidence.described(values, judged)
            by_neighbor = self.evidence.log_trust(values.view_as(table), judged.view_as(table))
            unnamed = (table != END).all(-1, keepdim=True)
            log_trust = (by_neighbor * unnamed).expand_as(table).flatten(1)[:, None]
            trust, bonus = trust * log_trust[:, 0].exp(), self.evidence.for_copying(own)[:, None]
        scale, shift = self.facts[1:](described).chunk(2, -1)
        vectors = self._embed(words, lexicon, is_new) * (1 + scale) + shift
        return Offered(words, before, vectors, trust, log_trust, bonus)


def _distinct(photos: Tensor) -> tuple[Tensor, Tensor]:
    """Those that differ from the one before, and each photo's place among them."""
    differs = pad((photos[1:] != photos[:-1]).flatten(1).any(1), (1, 0), value=True)
    return photos[differs], differs.cumsum(0) - 1


def _scaled(keys: Tensor) -> Tensor:
    scaled: Tensor = keys.mT / keys.shape[-1] ** 0.5
    return scaled


def _rest(probabilities: Tensor) -> Tensor:
    return (1 - probabilities.sum(-1)).clamp(min=1e-6)


NETWORK = CopyingDecoder
