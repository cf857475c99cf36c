"""A new decoder is one class, a row of NETWORKS and a row of variants."""

import pytest
import torch
from torch import nn

import retaug
from retaug.networks.decoder import Step, in_rows, unrolled
from retaug.networks.settings import NETWORKS, Network, Regularizer, Retrieval, Search
from retaug.tasks import PHOTOS
from retaug.tasks.variants import Variant


class Toy(nn.Module):
    """A GRU that starts from the mean region and the neighbor's target."""

    def __init__(self, config):
        super().__init__()
        self.words = nn.Embedding(len(config.word_vectors), config.width)
        self.first = nn.Linear(config.channels + config.target_size, config.width)
        self.cell = nn.GRUCell(config.width, config.width)
        self.score = nn.Linear(config.width, len(config.word_vectors))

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


def test_it_trains_with_arnet_is_stored_and_feeds_every_analysis(balls, monkeypatch):
    row = Variant(
        "Toy",
        Network("toy", width=32),
        Retrieval("avg", multi_level=False),
        Regularizer("arnet", 0.001),
        Search(beam=2),
    )
    monkeypatch.setitem(NETWORKS, "toy", f"{__name__}:Toy")
    monkeypatch.setitem(PHOTOS.variants, "toy", row)
    monkeypatch.setattr(PHOTOS, "small_below", 0)  # so that its vocabulary is its own
    retaug.train(balls, "toy", epochs=15)

    model = retaug.load("balls/toy")
    explanation = model.explain(balls / "0.png")
    assert (
        explanation.output.endswith("ball on white paper") and len(explanation.probabilities) == 2
    )
    effect = model.effects(explanation)[1]
    assert effect.probability == pytest.approx(explanation.tokens[1].probability, abs=1e-5)
    assert effect.without_attention == effect.probability != effect.without_neighbor
    assert model.paths(explanation, "a dog").gaps[-1] > 0 and "d_pw" in model.scores
    assert "random" in model.controls and explanation.output in retaug.plots.to_html(
        explanation, model
    )
