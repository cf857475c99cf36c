"""Trains the everyday captioner on real and made-up photos, with every kind of neighbor that it
will meet: none, wrong ones, a thing in the wrong scene, a user's sentences, and a user's names.

In SigLIP's space a photo's key is, roughly, a linear function of its captions' key plus noise. Both
are measured on the real photos, and one of those lends the noise and the differences between
regions. Some of the entry's words are then planted, each in the whole photo and around one region.

A real photo of a thing also resembles the scenes of other things: a tiger's resembles zebras in the
grass. So a thing's key is first mixed with that of one of the real entries nearest to it.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from retaug.data.text import ARTICLES
from retaug.everyday import names, things
from retaug.everyday.dataset import EverydayDataset
from retaug.model import Model
from retaug.networks.attention import drop_channels
from retaug.retrieval.encoders import in_bfloat16
from retaug.retrieval.keys import nearest
from retaug.retrieval.ngrams import ridge
from retaug.retrieval.retriever import Query
from retaug.retrieval.tuning import Centering, uncentered
from retaug.retrieval.vocabulary import START, Vocabulary
from retaug.tasks.splits import Split, features_of
from retaug.tasks.variants import Recipe
from retaug.training.copying import Copying, Rows, sometimes_fewer

_PLANTED = 10  # of an entry's words
# So strongly that a caption's words have about the support that they have in a real photo.
_IN_WHOLE = 0.08
_IN_REGIONS = 0.2
_LOOK_ALIKES = 8  # of a thing, among the real entries


class SyntheticFeatures:
    def __init__(self, photos: Split, vocabulary: Vocabulary) -> None:
        self._memory = memory = photos.memory
        assert isinstance(memory.tuning, Centering)
        self._center = memory.tuning.center
        keys = memory.tuning.keys(photos.features.keys(), [])
        texts = memory.keys[np.array([memory.rows[example.id] for example in photos.examples])]
        # Shrunk toward a plain scaling, which also holds for subjects that no photo has.
        scale = float((keys * texts).sum(1).mean())
        rest, _ = ridge(texts, keys - scale * texts, 10.0)
        self._to_photo = torch.from_numpy(rest.T + scale * np.eye(len(rest), dtype=np.float32))
        self._noise = torch.from_numpy(keys) - torch.from_numpy(texts) @ self._to_photo
        self._features = photos.features
        self._visual = torch.zeros(len(vocabulary.words), len(rest))
        if visual := vocabulary.visual:
            self._visual[visual.token_ids] = torch.from_numpy(visual.vectors)
        self._is_thing = np.array([*map(things.is_its, memory.ids)])
        real = np.flatnonzero(~self._is_thing)
        _, places = nearest(memory.keys[self._is_thing], memory.keys[real], _LOOK_ALIKES)
        self._look_alikes = np.zeros((len(memory), places.shape[1]), np.int64)
        self._look_alikes[self._is_thing] = real[places]

    def draw(self, entries: list[int]) -> Tensor:
        """(entries, regions, channels), centered as the decoder reads a real photo's."""
        rows = np.array(entries)
        lenders = torch.randint(len(self._noise), (len(entries),))
        texts = self._in_a_scene(rows)
        words = self._visual[self._memory.target("words", rows)[:, :_PLANTED].astype(np.int64)]
        words = words * torch.empty(*words.shape[:2], 1).uniform_(0, 2)
        keys = normalize(texts @ self._to_photo + self._noise[lenders] + _IN_WHOLE * words.sum(1))
        wholes = torch.from_numpy(uncentered(keys.numpy(), self._center) - self._center)
        parts = torch.from_numpy(self._features.take(lenders.tolist())).float()
        side = torch.arange(parts.shape[1] ** 0.5)
        grid = torch.cartesian_prod(side, side)
        spots = (-torch.cdist(grid, grid).square() / 2).exp()
        parts += _IN_REGIONS * spots[torch.randint(len(grid), words.shape[:2])].mT @ words
        return wholes[:, None] + parts - parts.mean(1, keepdim=True)

    def _in_a_scene(self, rows: NDArray[np.int64]) -> Tensor:
        """The entries' keys. A thing's gets up to as much of a look-alike's."""
        keys = self._memory.keys
        chosen = torch.randint(self._look_alikes.shape[1], (len(rows),)).numpy()
        scenes = keys[self._look_alikes[rows, chosen]] * self._is_thing[rows, None]
        shares = torch.rand(len(rows), 1).sqrt()
        return normalize(torch.from_numpy(keys[rows]) + shares * torch.from_numpy(scenes))


_SENTENCES = (1, 1, 1, 2, 3, 8)  # how many a small memory might give
_ECHOES = 0.6  # this part of a photo's captions become the one that it was given
_COCO_REPEATS = 3  # in an epoch; they are few, and the only real photos of most subjects
_LONGEST_SUBJECT = 5


class EverydayObjective(Copying):
    """Its rows count the real photos, the entries whose photo is made up, and then the things."""

    def __init__(self, model: Model[Any], dataset: EverydayDataset, recipe: Recipe) -> None:
        memory = model.memory
        flickr = dataset.train[: recipe.most_photos]
        coco = [e for e in dataset.captions_alone if e.id in dataset.photographed]
        real = [*flickr, *coco * _COCO_REPEATS]
        with in_bfloat16(recipe.bfloat16):
            features_of(dataset, real, memory.encoder)
        photos = model.look_up(dataset, real)
        made_up = [*dataset.train[len(flickr) :]]
        made_up += [e for e in dataset.captions_alone if e.id not in dataset.photographed]
        taught = [thing for thing in dataset.things if not things.is_held_out(thing.input)]
        # A thing has one sentence, which would count for little beside a photo's several.
        examples = [*real, *made_up, *(replace(e, targets=e.targets * 3) for e in taught)]
        validation = model.look_up(dataset, dataset.validation)
        super().__init__(model, replace(photos, examples=examples), validation, recipe)

        self.real = len(real)
        self.first_thing = len(real) + len(made_up)
        others = self.lengths[: self.first_thing]  # else things would be batched apart
        self.lengths = [*others, *random.Random(0).choices(others, k=len(taught))]
        self.synthetic = SyntheticFeatures(photos, self.reader.vocabulary)
        rows = {example.id: row for row, example in enumerate(examples)}
        self.row_of_entry = np.array([rows.get(name, -1) for name in memory.ids])
        self.entries_of_thing = defaultdict(list)  # by its name; the last is the plain one
        for thing in taught:
            self.entries_of_thing[thing.input].append(memory.rows[thing.id])
        table = torch.from_numpy(memory.target("words", slice(None))).long()
        self.reader.network.evidence.measure(torch.from_numpy(memory.keys[:]), table)

    def _inputs(self, rows: Sequence[int], draw: random.Random) -> tuple[Tensor, NDArray[np.int64]]:
        regions, neighbors = self._photos(rows)
        shown = regions.new_tensor([draw.random() >= self.recipe.input_dropout for _ in rows])
        return drop_channels(regions, self.recipe.region_dropout) * shown[:, None, None], neighbors

    def _photos(self, rows: Sequence[int]) -> tuple[Tensor, NDArray[np.int64]]:
        neighbors = self.train.neighbors
        real = [row for row in rows if row < self.real]
        if len(real) == len(rows):
            return self.reader.sources(self.train, real), neighbors[real]
        ids = [self.train.examples[row].id for row in rows if row >= self.real]
        made_up = self.synthetic.draw([self.train.memory.rows[name] for name in ids])
        retrieved = np.zeros((len(ids), neighbors.shape[1]), np.int64)
        if self.reader.reads_neighbors:
            barred = ["" if things.is_its(name) else name for name in ids]  # a thing finds itself
            queries = [*map(Query, normalize(made_up.mean(1)).numpy(), barred)]
            retrieved = self.model.retriever.nearest(queries, neighbors.shape[1]).read
        sources = [self.reader.sources(self.train, real)] if real else []
        sources.append(self.reader.tensor(made_up.numpy()))
        order = np.argsort(np.argsort(np.array(rows) >= self.real, kind="stable"))
        return torch.cat(sources)[order], np.concatenate([neighbors[real], retrieved])[order]

    def _varied(
        self, row: int, captions: Rows, entries: list[int], draw: random.Random
    ) -> tuple[Rows, Rows]:
        recipe = self.recipe
        entries = [entry for entry in entries if entry >= 0]
        if row >= self.first_thing:
            captions, entries = self._with_thing(row, captions, entries, draw)
        entries = [entry for entry in entries if self.row_of_entry[entry] >= 0]  # not held out
        table = self._table(entries)
        shares = {
            "none": recipe.neighbor_dropout,
            "sentences": recipe.own_words,
            "name": recipe.names,
            "wrong": recipe.wrong_neighbors,
        }
        (case,) = draw.choices([*shares, "true"], [*shares.values(), 1 - sum(shares.values())])
        if case == "none" or not entries:
            return captions, []
        if case == "sentences":
            return self._with_sentences(captions, entries, draw)
        if case == "name":
            return self._with_name(captions, table, draw)
        if case == "wrong":
            table = self._with_wrong(table, draw)
        return captions, sometimes_fewer(table, draw)

    def _with_thing(
        self, row: int, captions: Rows, entries: list[int], draw: random.Random
    ) -> tuple[Rows, list[int]]:
        """A thing's photo reads its own sentence, and should say no more than that. Or it reads
        one with another scene, and then only the plain name is true."""
        thing = self.train.examples[row]
        *scenes, plain = self.entries_of_thing[thing.input]
        offered = self.train.memory.rows[thing.id]
        if draw.random() < self.recipe.wrong_details:
            offered = draw.choice([scene for scene in scenes if scene != offered])
            captions = self._captions(self.row_of_entry[plain])
        ids = self.train.memory.ids
        # It stands where a thing was retrieved, or else last.
        place = next((n for n, entry in enumerate(entries) if things.is_its(ids[entry])), -1)
        entries[place] = offered
        return captions, entries

    def _with_wrong(self, table: Rows, draw: random.Random) -> Rows:
        """Half of the neighbors, or all, are random ones."""
        entries = draw.choices((self.row_of_entry >= 0).nonzero()[0], k=len(table))
        share = draw.choice([0.5, 1, 1])
        pairs = zip(self._table(entries), table, strict=True)
        return [wrong if draw.random() < share else true for wrong, true in pairs]

    def _with_sentences(
        self, captions: Rows, entries: list[int], draw: random.Random
    ) -> tuple[Rows, Rows]:
        """The neighbors are a user's sentences, of which the first may say what the photo shows."""
        count = min(draw.choice(_SENTENCES), len(entries))
        sentences = [draw.choice(self._captions(self.row_of_entry[n])) for n in entries[:count]]
        if draw.random() < count**-0.5:
            echoed = draw.choice(captions)
            echoes = math.ceil(_ECHOES * len(captions))
            captions = [echoed] * echoes + captions[echoes:]
            sentences = [echoed, *sentences[:-1]]
        if draw.random() < 0.3:  # a list of names
            sentences = [_rarest(sentence, draw.randint(1, 2)) for sentence in sentences]
        return captions, [[START, *sentence] for sentence in sentences]

    def _with_name(self, captions: Rows, table: Rows, draw: random.Random) -> tuple[Rows, Rows]:
        """The first neighbor has a name, made of rare words, for the subject of the captions."""
        vocabulary = self.reader.vocabulary
        parted = []
        for caption in captions:
            words = [vocabulary.words[n] for n in caption]
            length = names.name_length(words, vocabulary.token_ids)
            if 1 < length < min(len(words), _LONGEST_SUBJECT + 1) and words[0] in ARTICLES:
                parted.append((caption[:length], caption[length:]))
        if not parted:
            return captions, table
        subject, scene = parted[0]
        rarer = range(len(vocabulary.words) // 2, len(vocabulary.words))
        rare = draw.choices(rarer, k=draw.choice([1, 1, 2, 2, 3, 4]))
        named = [*subject, *vocabulary.encode(["named"]), rare[0]]
        name = draw.choice([rare, rare, [subject[0], *rare], [*rare, subject[-1]], named, subject])
        entry = [START, *name, names.END_OF_NAME, *(scene if draw.random() < 0.15 else ())]
        return [[*name, *rest] for _, rest in parted], [entry, *table[:-1]]


def _rarest(sentence: list[int], count: int) -> list[int]:
    """So many of its words, in their order. The vocabulary begins with the commonest."""
    rarest = sorted(sentence)[-count:]
    return [word for word in sentence if word in rarest]
