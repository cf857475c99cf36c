"""Trains a decoder that copies, on the kinds of memory that it will meet later."""

import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from retaug.data.dataset import Dataset
from retaug.networks.attention import Retrieved, drop_channels
from retaug.pipeline import Pipeline
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.targets import word_table
from retaug.retrieval.vocabulary import END, PAD, START
from retaug.tasks.recipes import Recipe
from retaug.tasks.splits import Split
from retaug.training.objectives import Labeling, Objective, Writing
from retaug.training.synthetic_features import SyntheticFeatures

_SENTENCES = (1, 1, 1, 2, 3, 8)  # how many a small memory might give
_REPEATS = 3  # of a photo's five captions, this many become the one that it was given


class Copying(Writing):
    def __init__(
        self,
        model: Pipeline[LstmGenerator],
        dataset: Dataset,
        train: Split,
        validation: Split,
        recipe: Recipe,
    ) -> None:
        examples = [*train.examples, *dataset.captions_alone]
        model = replace(
            model, reader=model.reader.knowing_inputs([*examples, *validation.examples])
        )
        super().__init__(model, replace(train, examples=examples), validation, recipe)
        self.photos = len(train.examples)
        self.synthetic = (
            SyntheticFeatures(dataset, train, model.memory) if dataset.captions_alone else None
        )
        rows = {example.id: row for row, example in enumerate(examples)}
        self.row_of_entry = [rows[name] for name in model.memory.ids]

    def batch(self, rows: Sequence[int]) -> tuple[Tensor, Retrieved | None, Tensor]:
        draw = random.Random(int(torch.randint(2**62, ())))
        reader, recipe, words = self.reader, self.recipe, self.words(rows)
        source, neighbors = self._inputs(rows)
        if source.is_floating_point():
            blind = source.new_tensor([draw.random() < recipe.input_dropout for _ in rows])
            source = drop_channels(source, recipe.region_dropout) * (1 - blind)[:, None, None]
        if (targets := reader.targets(self.train.memory, neighbors)) is None:
            return source, None, words
        tables: list[list[list[int]]] = []
        for own, found, table in zip(words, neighbors, targets.tolist(), strict=True):
            luck = draw.random()
            if luck < recipe.neighbor_dropout:
                table = []
            elif luck < recipe.neighbor_dropout + recipe.own_words:
                table = self._with_own_words(own, found.tolist(), table, draw)
            elif draw.random() < 0.25:  # a user may ask for fewer
                table = table[: draw.randint(1, len(table))]
            tables.append([*table, *[[]] * (neighbors.shape[1] - len(table))])
        flat = word_table([row for table in tables for row in table], width=None)
        return source, reader.retrieved(flat.reshape(*neighbors.shape, -1)), words

    def _inputs(self, rows: Sequence[int]) -> tuple[Tensor, np.ndarray]:
        reader, real = self.reader, [row for row in rows if row < self.photos]
        if self.synthetic is None or len(real) == len(rows):
            return reader.sources(self.train, rows), self.train.neighbors[list(rows)]
        made_up = self.synthetic.draw([row for row in rows if row >= self.photos])
        names = [self.train.examples[row].id for row in rows if row >= self.photos]
        found = self.train.memory.search(
            made_up.mean(1).numpy(), self.train.neighbors.shape[1], names
        )[1]
        sources = [
            *([reader.sources(self.train, real)] if real else []),
            reader.tensor(made_up.numpy()),
        ]
        order = np.argsort(np.argsort(np.array(rows) >= self.photos, kind="stable"))
        return torch.cat(sources)[order], np.concatenate([self.train.neighbors[real], found])[order]

    def _with_own_words(
        self, own: Tensor, found: list[int], table: list[list[int]], draw: random.Random
    ) -> list[list[int]]:
        """The nearest entry says what the example does, as one in a user's own memory may."""
        retrieval = self.reader.variant.retrieval
        chosen = own[draw.randrange(int(own.any(1).sum()))].clone()
        words = [word for word in chosen.tolist() if word not in (PAD, END)]
        if not (retrieval and retrieval.in_order):
            return [sorted(set(words), reverse=True), *table[:-1]][: draw.choice([1, len(table)])]
        count = min(draw.choice(_SENTENCES), len(found))
        others = [draw.choice(self.captions[self.row_of_entry[n]].tolist()) for n in found[:count]]
        sentences = [[word for word in one if word not in (PAD, END)] for one in others]
        if draw.random() < count**-0.5:
            own[:_REPEATS] = chosen
            sentences = [words, *sentences[:-1]]
        if draw.random() < 0.3:  # a list of names: just the rarest word or two of each
            rarest = [sorted(one)[-draw.randint(1, 2) :] for one in sentences]
            sentences = [
                [w for w in one if w in some] for one, some in zip(sentences, rarest, strict=True)
            ]
        return [[START, *one] for one in sentences]


def objective_for(
    model: Pipeline[Any], dataset: Dataset, train: Split, validation: Split, recipe: Recipe
) -> Objective[Any]:
    if model.reader.vocabulary.written:
        return Copying(model, dataset, train, validation, recipe)
    return (Writing if model.task.writes else Labeling)(model, train, validation, recipe)
