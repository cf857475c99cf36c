"""Trains a decoder that copies, on the kinds of memory that it will meet later."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.dataset import Dataset
from retaug.data.text import MAX_WORDS
from retaug.model import Model
from retaug.networks.attention import Retrieved
from retaug.readers.copying import CopyingGenerator
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.targets import word_table
from retaug.retrieval.vocabulary import END, PAD
from retaug.tasks.splits import Split
from retaug.tasks.variants import Recipe
from retaug.training.objectives import Labeling, Objective, Writing

_FEWER = 0.25  # the share of examples that get only some neighbors, as a user may ask for

Rows = list[list[int]]  # of word ids: an example's captions, without <end>, or its neighbors


def objective_for(model: Model[Any], dataset: Dataset, recipe: Recipe) -> Objective[Any]:
    train = model.look_up(dataset, dataset.train)
    validation = model.look_up(dataset, dataset.validation)
    if isinstance(model.reader, CopyingGenerator):
        return Copying(model, train, validation, recipe)
    if isinstance(model.reader, LstmGenerator):
        return Writing(model, train, validation, recipe)
    return Labeling(model, train, validation, recipe)


class Copying(Writing):
    def __init__(
        self, model: Model[LstmGenerator], train: Split, validation: Split, recipe: Recipe
    ) -> None:
        reader = model.reader.with_input_words([*train.examples, *validation.examples])
        super().__init__(replace(model, reader=reader), train, validation, recipe)

    def batch(self, rows: Sequence[int]) -> tuple[Tensor, Retrieved | None, Tensor]:
        draw = random.Random(int(torch.randint(2**62, ())))
        reader = self.reader
        source, neighbors = self._inputs(rows, draw)
        captions = [self._captions(row) for row in rows]
        retrieved = None
        if reader.reads_neighbors:
            tables = []
            for n, entries in enumerate(neighbors.tolist()):
                captions[n], table = self._varied(rows[n], captions[n], entries, draw)
                tables.append(table)
            retrieved = reader.retrieved(_stacked(tables, neighbors.shape[1]))
        ended = [[[*caption[:MAX_WORDS], END] for caption in example] for example in captions]
        return source, retrieved, reader.tensor(_stacked(ended, max(map(len, ended)))).long()

    def _inputs(self, rows: Sequence[int], draw: random.Random) -> tuple[Tensor, NDArray[np.int64]]:
        """What the decoder sees of these examples, and their neighbors' rows in the memory."""
        return self.reader.sources(self.train, rows), self.train.neighbors[list(rows)]

    def _captions(self, row: int) -> Rows:
        padded = self.captions[row].tolist()
        return [[word for word in caption if word not in (PAD, END)] for caption in padded]

    def _table(self, entries: Sequence[int]) -> Rows:
        table = self.train.memory.target("words", np.array(entries, np.int64)).tolist()
        return [[word for word in row if word != PAD] for row in table]

    def _varied(
        self, row: int, captions: Rows, entries: list[int], draw: random.Random
    ) -> tuple[Rows, Rows]:
        """An example's captions and its neighbors' words, as one of many uses might have them."""
        luck = draw.random()
        if luck < self.recipe.neighbor_dropout:
            return captions, []
        if luck < self.recipe.neighbor_dropout + self.recipe.own_words:
            # The nearest entry says what the example does, as one in a user's own memory may.
            keywords = sorted(set(draw.choice(captions)), reverse=True)
            table = [keywords, *self._table(entries[:-1])]
            return captions, table[: draw.choice([1, len(table)])]
        return captions, sometimes_fewer(self._table(entries), draw)


def sometimes_fewer(table: Rows, draw: random.Random) -> Rows:
    return table[: draw.randint(1, len(table))] if draw.random() < _FEWER else table


def _stacked(tables: Sequence[Rows], rows: int) -> NDArray[np.int32]:
    """(tables, rows, words), padded."""
    flat = [row for table in tables for row in (*table, *[[]] * (rows - len(table)))]
    return word_table(flat, width=None).reshape(len(tables), rows, -1)
