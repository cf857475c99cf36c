"""A word's evidence in a photo, and the decoder that is grounded in it."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from retaug.networks.attention import Retrieved
from retaug.networks.decoder import unrolled
from retaug.networks.search import search
from retaug.networks.settings import Search
from retaug.retrieval.tuning import Centering
from retaug.retrieval.vocabulary import END, PAD, START, Visual
from retaug.store import checkpoints
from tests.made_up import tiny, tiny_card

CAT, DOG, GOOD, BAD = 4, 5, 6, 7  # only the first two can be looked for
WITH_CAT = torch.tensor([[[0.0, -0.2], [0, -0.2], [0.3, -0.2], [0, -0.2]]])  # at the lower left


@pytest.fixture
def network():
    plain, origin = tiny("caption", "everyday+best"), np.zeros(2, np.float32)
    visual = Visual(np.array([CAT, DOG]), np.eye(2, dtype=np.float32))
    vocabulary = replace(plain.reader.vocabulary, visual=visual)
    memory = replace(plain.memory, tuning=Centering(origin, origin))
    card = tiny_card("caption", "everyday+best")
    card = replace(card, data=replace(card.data, source="everyday"))
    return checkpoints.untrained(card, vocabulary, memory)[1].network.requires_grad_(False)


def given(*rows):
    table = torch.tensor([rows])
    return Retrieved(table, table)


def scores(network, retrieved, photo=WITH_CAT, words=(CAT, DOG, END)):
    return network(photo, retrieved, torch.tensor([[words]])).log_probabilities[0, 0]


def test_support_and_its_map_by_hand(network):
    support = network.evidence(WITH_CAT, 8)
    own = 1 / (1 + math.exp(-2)) ** 2  # what the blur leaves a region of itself
    assert support.values[0, [CAT, DOG, GOOD]].tolist() == pytest.approx(
        [45 * 0.3 * own - 0.45 * math.log(4), 45 * -0.2, 0], abs=1e-3
    )
    assert support.judged[0].nonzero()[:, 0].tolist() == [CAT, DOG]
    assert support.doubt[0].nonzero()[:, 0].tolist() == [DOG]
    maps = network.evidence.maps(WITH_CAT[0], torch.tensor([CAT, DOG]))
    assert maps.flatten().tolist() == pytest.approx([0, 0, 1, 0, *[0.25] * 4], abs=1e-4)


def test_a_withheld_photo_gives_no_evidence(network):
    both = torch.cat([0 * WITH_CAT, WITH_CAT])
    assert not any(part[0].any() for part in network.evidence(both, 8))
    before = scores(network, given([CAT, DOG]), both[:1])
    for weight in network.evidence.parameters(recurse=False):
        weight += 1
    assert torch.equal(scores(network, given([CAT, DOG]), both[:1]), before)


def test_a_words_usual_support_comes_from_its_entries(network):
    keys, table = torch.tensor([[0.2, 0.5], [0.4, 0.1]]), torch.tensor([[CAT, BAD], [DOG, CAT]])
    network.evidence.measure(keys, table)
    assert network.evidence.usual.tolist() == pytest.approx(
        [0.47 * 45 * x + 0.55 for x in (0.3, 0.1)]
    )


def test_a_neighbor_that_the_photo_contradicts_reads_as_none(network):
    none, refused, fitting = (scores(network, given([word])) for word in (PAD, DOG, CAT))
    torch.testing.assert_close(refused, none, atol=1e-4, rtol=0)
    assert fitting[0] > none[0] and not torch.allclose(fitting, none, atol=1e-3)
    torch.testing.assert_close(scores(network, given([PAD] * 5, [PAD] * 5)), none)


def test_step_by_step_equals_teacher_forcing(network):
    photos = torch.cat([WITH_CAT, WITH_CAT, WITH_CAT.flip(-1)])
    table = torch.tensor([[[START, BAD, GOOD, END, CAT], [DOG, CAT, PAD, PAD, PAD]]] * 3)
    words = torch.tensor([[[BAD, GOOD, CAT, END], [CAT, END, PAD, PAD]]] * 3)
    retrieved = Retrieved(table, table)
    whole, stepwise = network(photos, retrieved, words), unrolled(network, photos, retrieved, words)
    torch.testing.assert_close(whole.log_probabilities.exp(), stepwise.log_probabilities.exp())
    alone = network(photos[2:], Retrieved(table[2:], table[2:]), words[2:])
    torch.testing.assert_close(whole.hidden[2:], alone.hidden)


def test_a_name_opens_the_caption_against_the_photo_and_every_rule(network):
    named = given([START, DOG, DOG, BAD, END, GOOD])
    no_dog = {START: torch.arange(8) == DOG}
    beams = search(network, WITH_CAT, named, Search(beam=2, most_uses=1), (), (), no_dog)
    assert beams.words[0, 0, :3].tolist() == [DOG, DOG, BAD]
    probabilities = scores(network, named, words=(DOG, DOG, BAD, GOOD)).exp()
    assert probabilities[:3].tolist() == pytest.approx([1, 1, 1]) and probabilities[3] < 0.9


def test_a_word_is_barred_after_the_wrong_article():
    network = tiny("caption", "baseline").reader.network
    network.emit[1].weight.data.zero_()
    network.emit[1].bias.data = torch.tensor([0, 0, 0, 1.0, 9, 8, 7, -9])
    beams = search(
        network, WITH_CAT, None, Search(most_uses=1), (), (), {CAT: torch.arange(8) == DOG}
    )
    assert beams.words[0, 0].tolist() == [CAT, GOOD, DOG, END]
