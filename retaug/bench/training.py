"""The captioner's training against a textbook loop over the same network, photos and captions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.flop_counter import FlopCounterMode

from retaug.bench.measuring import Measurement, in_turns, timed
from retaug.data.sets import flickr8k
from retaug.model import Model
from retaug.readers.lstm_generator import LstmGenerator, generator_of
from retaug.retrieval.encoders import device
from retaug.retrieval.vocabulary import PAD
from retaug.store.cards import find_card
from retaug.tasks import PHOTOS
from retaug.tasks.splits import Split
from retaug.training.loop import batches_of_similar_length
from retaug.training.objectives import Writing

_BATCHES, _ROUNDS = 8, 3
Losses = Callable[[], Iterator[Tensor]]


def train() -> Iterator[Measurement]:
    card, dataset = find_card(PHOTOS.published_model), flickr8k.read()
    recipe, model, random = card.recipe, Model.of(card), np.random.default_rng(0)
    reader = generator_of(model.reader)
    reader.network.to(device()).requires_grad_().train()
    optimizer = torch.optim.AdamW(reader.network.parameters(), recipe.rate, fused=True)
    # The first batches of a real epoch, so that only their photos need encoding.
    lengths = [reader.references(example.targets).shape[1] for example in dataset.train]
    first = batches_of_similar_length(lengths, recipe.batch, random)[:_BATCHES]
    split = model.look_up(dataset, [dataset.train[row] for rows in first for row in rows])
    objective = Writing(Model(model.card, model.retriever, reader), split, split, recipe)
    captions = [(row, text) for row, one in enumerate(split.examples) for text in one.targets]

    def ours() -> Iterator[Tensor]:
        ends = np.cumsum([len(rows) for rows in first])
        return (objective.loss(range(*pair), 0) for pair in pairwise([0, *ends]))

    def textbook() -> Iterator[Tensor]:
        batches = np.array_split(random.permutation(len(captions)), _BATCHES)  # as large as ours
        return (_textbook_loss(reader, split, [captions[n] for n in batch]) for batch in batches)

    def epoch(losses: Losses) -> None:
        for loss in losses():
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            torch.nn.utils.clip_grad_norm_(reader.network.parameters(), recipe.clip)
            optimizer.step()

    def arithmetic(losses: Losses) -> int:
        with FlopCounterMode(display=False) as counter:
            epoch(losses)
        return int(counter.get_total_flops())

    own, other = (partial(timed, partial(epoch, losses)) for losses in (ours, textbook))
    fast, slow = (len(captions) / seconds for seconds in in_turns(own, other, _ROUNDS))
    values = {"captions a second": fast, "reference": slow, "times faster": fast / slow}
    values["times less arithmetic"] = arithmetic(textbook) / arithmetic(ours)
    yield Measurement("train the captioner / a textbook loop", values)


def _textbook_loss(reader: LstmGenerator, split: Split, batch: Sequence[tuple[int, str]]) -> Tensor:
    """One caption a row, padded to the batch's longest."""
    rows = [row for row, _ in batch]
    words = reader.references([text for _, text in batch])
    features = reader.tensor(split.features.take(rows)).float()
    retrieved = reader.retrieved(reader.targets(split.memory, split.neighbors[rows]))
    scores = reader.network.emit(reader.network(features, retrieved, words[:, None]).hidden)
    return cross_entropy(scores.flatten(0, 2), words.flatten(), ignore_index=PAD)
