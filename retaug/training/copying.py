"""Trains a decoder that copies, on the kinds of memory that it will meet later."""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.data.dataset import Dataset
from retaug.data.english import ARTICLES, name_length
from retaug.data.sets.things import is_held_out
from retaug.data.text import MAX_WORDS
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
_ECHOES = 0.6  # this part of a photo's captions become the one that it was given
_FEW_PHOTOS = 4  # where only some photos are encoded, each comes this often in an epoch
_LONGEST_SUBJECT = 5
_CANDIDATES, _SETBACK = 64, 0.2

Rows = list[list[int]]  # of word ids: an example's captions, without <end>, or its neighbors


class Copying(Writing):
    """Its rows count the real inputs, and then the entries whose photo is made up."""

    def __init__(
        self,
        model: Pipeline[LstmGenerator],
        dataset: Dataset,
        train: Split,
        validation: Split,
        recipe: Recipe,
    ) -> None:
        memory, reader = model.memory, model.reader
        real = [*train.examples] * (_FEW_PHOTOS if len(train.examples) < len(dataset.train) else 1)
        made_up = [*dataset.train[len(train.examples) :], *dataset.captions_alone]
        things = [e for e in dataset.things if e.id in memory.rows]
        taught = [e for e in things if reader.evidence and not is_held_out(e.input)]
        # A thing has one sentence, which would count for little beside a photo's several.
        examples = [*real, *made_up, *(replace(e, targets=e.targets * 3) for e in taught)]
        model = replace(model, reader=reader.knowing_inputs([*examples, *validation.examples]))
        super().__init__(model, replace(train, examples=examples), validation, recipe)
        others = self.lengths[: len(examples) - len(taught)]  # else things would be batched apart
        self.lengths = [*others, *random.Random(0).choices(others, k=len(taught))]
        self.inputs, self.real = len(train.examples), len(real)
        self.synthetic = SyntheticFeatures(train, reader.vocabulary) if made_up else None
        rows = {example.id: row for row, example in enumerate(examples)}
        self.row_of_entry = np.array([rows.get(name, -1) for name in memory.ids])
        self.is_thing = np.isin(memory.ids, [example.id for example in things])

    def batch(self, rows: Sequence[int]) -> tuple[Tensor, Retrieved | None, Tensor]:
        draw = random.Random(int(torch.randint(2**62, ())))
        reader, recipe = self.reader, self.recipe
        source, neighbors = self._inputs(rows)
        if source.is_floating_point():
            withheld = source.new_tensor([draw.random() < recipe.input_dropout for _ in rows])
            source = drop_channels(source, recipe.region_dropout) * (1 - withheld)[:, None, None]
        captions = [self._captions(row) for row in rows]
        if most := recipe.most_captions:
            captions = [draw.sample(own, min(most, len(own))) for own in captions]
        retrieved = None
        if reader.reads_neighbors:
            tables = []
            for n, found in enumerate(neighbors):
                met = found[self.row_of_entry[found] >= 0].tolist()
                captions[n], table = self._varied(captions[n], met, draw)
                tables.append(table)
            retrieved = reader.retrieved(_stacked(tables, neighbors.shape[1]))
        ended = [[[*caption[:MAX_WORDS], END] for caption in own] for own in captions]
        return source, retrieved, reader.tensor(_stacked(ended, max(map(len, ended)))).long()

    def _captions(self, row: int) -> Rows:
        return [[n for n in one if n not in (PAD, END)] for one in self.captions[row].tolist()]

    def _table(self, entries: Sequence[int]) -> Rows:
        table = self.train.memory.target("words", np.array(entries, np.int64)).tolist()
        return [[n for n in row if n != PAD] for row in table]

    def _inputs(self, rows: Sequence[int]) -> tuple[Tensor, NDArray[np.int64]]:
        reader, memory, neighbors = self.reader, self.train.memory, self.train.neighbors
        real = [row % self.inputs for row in rows if row < self.real]
        if self.synthetic is None or len(real) == len(rows):
            return reader.sources(self.train, real), neighbors[real]
        names = [self.train.examples[row].id for row in rows if row >= self.real]
        made_up = self.synthetic.draw([memory.rows[name] for name in names])
        keys = torch.nn.functional.normalize(made_up.mean(1)).numpy()
        distances, found = memory.search(keys, _CANDIDATES, names)
        # A real photo of a thing also retrieves scenes of what looks like it: zebras for a tiger.
        setback = _SETBACK * torch.rand(len(found), 1).numpy() * self.is_thing[found]
        distances[:, 2:] += setback[:, 2:]
        found = np.take_along_axis(found, distances.argsort(1)[:, : neighbors.shape[1]], 1)
        sources = [reader.sources(self.train, real)] if real else []
        sources.append(reader.tensor(made_up.numpy()))
        order = np.argsort(np.argsort(np.array(rows) >= self.real, kind="stable"))
        return torch.cat(sources)[order], np.concatenate([neighbors[real], found])[order]

    def _varied(self, captions: Rows, found: list[int], draw: random.Random) -> tuple[Rows, Rows]:
        """An example's captions and its neighbors' words, as one of many uses might have them."""
        recipe, table, luck = self.recipe, self._table(found), draw.random()
        if (luck := luck - recipe.neighbor_dropout) < 0 or not found:
            return captions, []
        if (luck := luck - recipe.own_words) < 0:
            return self._with_own_words(captions, found, draw)
        if (luck := luck - recipe.names) < 0:
            return self._with_name(captions, table, draw)
        if luck < recipe.wrong_neighbors:
            entries = (self.row_of_entry >= 0).nonzero()[0]
            wrong, share = (
                self._table(draw.choices(entries, k=len(table))),
                draw.choice([0.5, 1, 1]),
            )
            table = [w if draw.random() < share else t for w, t in zip(wrong, table, strict=True)]
        if draw.random() < 0.25:  # a user may ask for fewer
            table = table[: draw.randint(1, len(table))]
        return captions, table

    def _with_own_words(
        self, captions: Rows, found: list[int], draw: random.Random
    ) -> tuple[Rows, Rows]:
        """The nearest entry says what the example does, as one in a user's own memory may."""
        retrieval, chosen = self.reader.variant.retrieval, draw.choice(captions)
        if not (retrieval and retrieval.in_order):
            table = [sorted(set(chosen), reverse=True), *self._table(found[:-1])]
            return captions, table[: draw.choice([1, len(table)])]
        count = min(draw.choice(_SENTENCES), len(found))
        sentences = [draw.choice(self._captions(self.row_of_entry[n])) for n in found[:count]]
        if draw.random() < count**-0.5:
            echoes = math.ceil(_ECHOES * len(captions))
            captions, sentences = [chosen] * echoes + captions[echoes:], [chosen, *sentences[:-1]]
        if draw.random() < 0.3:  # a list of names: just the rarest word or two of each
            rarest = [sorted(one)[-draw.randint(1, 2) :] for one in sentences]
            sentences = [
                [w for w in one if w in some] for one, some in zip(sentences, rarest, strict=True)
            ]
        return captions, [[START, *one] for one in sentences]

    def _with_name(self, captions: Rows, table: Rows, draw: random.Random) -> tuple[Rows, Rows]:
        """The first neighbor has a name, made of rare words, for the subject of the captions."""
        vocabulary, parted = self.reader.vocabulary, []
        for caption in captions:
            words = [vocabulary.words[n] for n in caption]
            length = name_length(words, vocabulary.token_ids)
            if 1 < length < min(len(words), _LONGEST_SUBJECT + 1) and words[0] in ARTICLES:
                parted.append((caption[:length], caption[length:]))
        if not parted:
            return captions, table
        subject, scene = parted[0]
        rarer = range(len(vocabulary.words) // 2, len(vocabulary.words))
        rare = draw.choices(rarer, k=draw.choice([1, 1, 2, 2, 3, 4]))
        named = vocabulary.encode(["named"])
        name = draw.choice(
            [
                rare,
                rare,
                [subject[0], *rare],
                [*rare, subject[-1]],
                [*subject, *named, rare[0]],
                subject,
            ]
        )
        own = [START, *name, END, *(scene if draw.random() < 0.15 else ())]
        return [[*name, *rest] for _, rest in parted], [own, *table[:-1]]


def _stacked(tables: Sequence[Rows], rows: int) -> NDArray[np.int32]:
    """(tables, rows, words), padded."""
    flat = [row for table in tables for row in (*table, *[[]] * (rows - len(table)))]
    return word_table(flat, width=None).reshape(len(tables), rows, -1)


def objective_for(
    model: Pipeline[Any], dataset: Dataset, train: Split, validation: Split, recipe: Recipe
) -> Objective[Any]:
    if model.reader.vocabulary.written:
        return Copying(model, dataset, train, validation, recipe)
    return (Writing if model.task.writes else Labeling)(model, train, validation, recipe)
