"""A new decoder is one module and one row of variants. This file is that module."""

import sys

import pytest
import torch
from torch import nn

import retaug
from retaug.analysis import evaluation
from retaug.networks.decoder import Step, in_rows, unrolled
from retaug.networks.settings import Network, Regularizer, Retrieval, Search
from retaug.tasks import PHOTOS
from retaug.tasks.variants import Variant
from tests.made_up import draw_photos, write_table


class Toy(nn.Module):
    """A GRU that starts from the mean region and the neighbor's target."""

    def __init__(self, plan):
        super().__init__()
        self.words = nn.Embedding(len(plan.word_vectors), plan.width)
        self.first = nn.Linear(plan.channels + plan.target_size, plan.width)
        self.cell = nn.GRUCell(plan.width, plan.width)
        self.score = nn.Linear(plan.width, len(plan.word_vectors))

    def start(self, source, retrieved, rows):
        both = torch.cat([source.mean(1), retrieved.for_cell_state.mean(1)], dim=1)
        return self.first(both).tanh()[:, None].expand(-1, rows, -1)

    def step(self, state, words):
        state = self.cell(self.words(words).flatten(0, 1), state.flatten(0, 1)).view_as(state)
        return state, Step(self.score(state), state, {})

    def reorder(self, state, rows):
        return in_rows(state, rows)

    def forward(self, source, retrieved, words):
        return unrolled(self, source, retrieved, words)


NETWORK = Toy


def test_it_trains_with_arnet_is_stored_and_feeds_every_analysis(tmp_path, monkeypatch):
    row = Variant(
        "Toy",
        Network("toy", width=32),
        Retrieval("avg", multi_level=False),
        Regularizer("arnet", 0.001),
        Search(beam=2),
    )
    monkeypatch.setitem(sys.modules, "retaug.networks.toy", sys.modules[__name__])
    monkeypatch.setitem(PHOTOS.variants, "toy", row)
    monkeypatch.setattr(evaluation, "meteor", lambda *_: {})  # Java takes long to start
    monkeypatch.setattr(PHOTOS, "small_below", 0)  # so that its vocabulary is its own
    folder = tmp_path / "balls"
    write_table(folder / "captions.csv", draw_photos(folder).items(), ("image", "caption"))
    retaug.train(folder, "toy", epochs=15)

    model = retaug.load("balls/toy")
    seen = model.explain(folder / "0.png")
    assert seen.output.endswith("ball on white paper") and len(seen.probabilities) == 2
    effect = model.effects(seen)[1]
    assert effect.probability == pytest.approx(seen.tokens[1].probability, abs=1e-5)
    assert effect.without_attention == effect.probability != effect.without_neighbor
    assert model.paths(seen, "a dog").gaps[-1] > 0 and "d_pw" in model.scores
    assert "random" in model.controls and seen.output in retaug.plots.to_html(seen, model)
