import itertools
import math

import pytest
import torch
from torch import nn

from retaug.models import decoding
from retaug.models.arnet import ARNet
from retaug.models.attention import AdditiveAttention
from retaug.models.decoding import decode
from retaug.models.generator import State
from retaug.models.variants import VARIANTS
from retaug.retrieval.words import END, PAD
from tests.made_up import WIDTH, photo_at, tiny

RETRIEVING = {"caption": "weighted", "label": "avg"}


def test_attention_by_hand():
    attention = AdditiveAttention(2)
    attention.key.weight.data = torch.tensor([[1.0, 0.0]])
    attention.score.weight.data = torch.tensor([[2.0]])
    candidates = torch.tensor([[[0.0, 10.0], [1.0, 20.0], [9.0, 99.0]]])
    mask = torch.tensor([[True, True, False]])
    context, weights = attention(
        candidates, attention.key(candidates), torch.tensor([[[0.5]]]), mask
    )
    second = 1 / (1 + math.exp(2 * math.tanh(0.5) - 2 * math.tanh(1.5)))
    assert weights[0, 0].tolist() == pytest.approx([1 - second, second, 0])
    assert context[0, 0].tolist() == pytest.approx([second, 10 + 10 * second])


def test_a_step_is_an_lstm_step():
    network = tiny("caption", "encdec").network
    cell = nn.LSTMCell(network.word_vectors.shape[1], WIDTH)
    cell.weight_ih, cell.bias_ih = network.word_gates.weight, network.word_gates.bias
    cell.weight_hh, cell.bias_hh = network.state_gates.weight, nn.Parameter(torch.zeros(4 * WIDTH))
    source, state = network.start(torch.randn(1, 4, 2), None, 1)
    ours = network.step(source, network.read(torch.tensor([[5]])), state).state
    theirs = cell(network.word_vectors[[5]], (state.hidden[0], state.memory[0]))
    torch.testing.assert_close((ours.hidden[0], ours.memory[0]), theirs)


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in VARIANTS for name in VARIANTS[task]]
)
def test_every_weight_of_every_variant_is_trained(task, name):
    model = tiny(task, name, target=VARIANTS[task][name].target and RETRIEVING[task])
    retrieved = model.retrieved(model.targets(torch.tensor([0]).numpy()))
    if task == "caption":
        trace = model.network(model.features(photo_at(1)), retrieved, torch.tensor([[[4, 5, END]]]))
        scores = model.network.emit(trace.hidden)
    else:
        scores = model.network(torch.tensor([[4, 5, 6]]), retrieved).scores
    scores.square().sum().backward()
    assert [n for n, weight in model.network.named_parameters() if not weight.grad.any()] == []


def test_padding_changes_nothing():
    model = tiny("label", "sar-avg")
    retrieved = model.retrieved(model.average_target() + 1)
    alone = model.network(torch.tensor([[4, 6]]), retrieved)
    padded = model.network(torch.tensor([[4, 6, PAD, PAD]]), retrieved)
    torch.testing.assert_close((alone.scores, alone.shares), (padded.scores, padded.shares))
    assert padded.weights[0, 2:].tolist() == [0, 0]


def test_a_long_text_is_read_from_both_ends():
    model = tiny("label", "baseline", first_words=2, last_words=3)
    assert (model.window(9), model.window(4)) == ([0, 1, 6, 7, 8], [0, 1, 2, 3])


def test_zoneout_keeps_whole_units_in_training_and_blends_at_test_time():
    network = tiny("caption", "encdec-zoneout", zoneout=0.25).network
    source, _ = network.start(torch.zeros(1, 4, 2), None, 1)
    old = State(torch.ones(1, 500, WIDTH), torch.ones(1, 500, WIDTH))
    gates = network.read(torch.full((1, 500), 4))
    drawn = network.train().step(source, gates, old).state.hidden
    assert (drawn == 1).float().mean() == pytest.approx(0.25, abs=0.03)
    blended = network.eval().step(source, gates, old).state.hidden
    torch.testing.assert_close(blended[0, 0], 0.25 + 0.75 * drawn[0].min(0).values)


def test_scheduled_sampling_feeds_the_models_own_words():
    network = tiny("caption", "sampling").network
    network.emit[1].bias.data[7] = 100  # it always says word 7
    features, truth = torch.ones(1, 4, 2), torch.tensor([[[4, 5, 6]]])
    sampled = network(features, None, truth, sampling=1.0).hidden
    torch.testing.assert_close(sampled, network(features, None, torch.full_like(truth, 7)).hidden)
    assert not torch.allclose(sampled, network(features, None, truth).hidden)


def test_arnet_sums_over_units_averages_over_real_steps_and_detaches_nothing():
    arnet = ARNet(2)
    nn.init.zeros_(arnet.recover.weight), nn.init.zeros_(arnet.recover.bias)
    hidden = torch.tensor([[[3.0, 4.0], [7.0, 7.0], [9.0, 9.0]]], requires_grad=True)
    loss = arnet(torch.tensor([[1.0, 2.0]]), hidden, torch.tensor([[True, True, False]]))
    assert loss.item() == (5 + 25) / 2
    loss.backward()
    assert hidden.grad.tolist() == [[[3, 4], [0, 0], [0, 0]]]


def test_a_wide_beam_finds_the_likeliest_captions_with_their_true_probabilities(monkeypatch):
    monkeypatch.setattr(decoding, "MAX_WORDS", 2)
    model = tiny("caption", "baseline")
    features, exact = model.features(photo_at(2)), {}
    for caption in (*itertools.product(range(4, 8)), *itertools.product(range(4, 8), repeat=2)):
        words = torch.tensor([[*caption, END]])
        scores = model.follow(features, None, words)[1]
        exact[model.words.sentence(caption)] = scores.gather(-1, words[..., None]).sum().item()
    beams = decode(model.network, features, None, beam=20)
    found = zip(beams.words[0].tolist(), beams.log_probabilities[0].tolist(), strict=True)
    assert {model.words.sentence(words): total for words, total in found} == pytest.approx(exact)
    assert beams.log_probabilities[0].tolist() == pytest.approx(sorted(exact.values())[::-1])


@pytest.mark.parametrize(("liking", "length"), [(-100, decoding.MAX_WORDS), (100, 1)])
@pytest.mark.parametrize("beam", [1, 3])
def test_a_caption_ends_and_is_never_empty(liking, length, beam):
    model = tiny("caption", "baseline")
    model.network.emit[1].bias.data[END] = liking
    words = decode(model.network, model.features(photo_at(0)), None, beam).words[0, 0].tolist()
    assert words.index(END) == length and min(words[:length]) > END


@pytest.mark.parametrize("beam", [1, 4])
def test_a_beams_trace_is_what_its_words_give_under_teacher_forcing(beam):
    model = tiny("caption", "icr-weighted")
    model.network.emit[1].bias.data[END] = -100
    features, retrieved = model.features(photo_at(2)), model.retrieved(model.average_target() + 1)
    beams = decode(model.network, features, retrieved, beam)
    torch.testing.assert_close(beams.trace, model.network(features, retrieved, beams.words))
