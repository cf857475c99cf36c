import itertools
import math

import numpy as np
import pytest
import torch
from torch import nn

from retaug.networks import search
from retaug.networks.arnet import ARNet
from retaug.networks.attention import AdditiveAttention
from retaug.networks.decoder import unrolled
from retaug.networks.lstm import LstmState, run_with_zoneout
from retaug.networks.settings import Regularizer, Search
from retaug.retrieval.vocabulary import END, PAD
from retaug.tasks import TASKS
from tests.made_up import WIDTH, photo_at, tiny

RETRIEVING = {"caption": "weighted", "comment": "weighted", "label": "avg"}


def regions_at(place):
    return torch.from_numpy(photo_at(place).regions[None]).float()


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
    network = tiny("caption", "encdec").reader.network
    cell = nn.LSTMCell(network.word_vectors.shape[1], WIDTH)
    cell.weight_ih, cell.bias_ih = network.word_gates.weight, network.word_gates.bias
    cell.weight_hh, cell.bias_hh = network.state_gates.weight, nn.Parameter(torch.zeros(4 * WIDTH))
    first = network.start(torch.randn(1, 4, 2), None, 1)
    ours = network.step(first, torch.tensor([[5]]))[0].lstm
    theirs = cell(network.word_vectors[[5]], (first.lstm.hidden[0], first.lstm.cell_state[0]))
    torch.testing.assert_close((ours.hidden[0], ours.cell_state[0]), theirs)


@pytest.mark.parametrize(
    ("task", "name"), [(task, name) for task in TASKS for name in TASKS[task].variants]
)
def test_every_weight_of_every_variant_is_trained(task, name):
    retrieval = TASKS[task].variants[name].retrieval
    stored = {"target": RETRIEVING[task]} if retrieval and retrieval.target != "words" else {}
    untrained = tiny(task, name, **stored)
    model = untrained.reader
    rows = torch.tensor([[0, 2]]).numpy()[:, : model.variant.neighbors]
    retrieved = model.retrieved(model.targets(untrained.memory, rows))
    if task in ("caption", "comment"):
        source = regions_at(1) if task == "caption" else torch.tensor([[6, 7, 4]])
        model.network.train(name == "hard-attention")  # only REINFORCE reaches its attention
        trace = model.network(source, retrieved, torch.tensor([[[4, 5, END]]]))
        scores = trace.log_probabilities + trace.penalty
    else:
        scores = model.network(torch.tensor([[4, 5, 6]]), retrieved).scores
    scores.square().sum().backward()
    assert [n for n, weight in model.network.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize("name", ["sar-avg", "best"])
def test_padding_changes_nothing(name):
    model = tiny("label", name).reader
    retrieved = model.retrieved(model.absent_target()[None, None] + 1)
    alone = model.network(torch.tensor([[4, 6]]), retrieved)
    padded = model.network(torch.tensor([[4, 6, PAD, PAD]]), retrieved)
    torch.testing.assert_close((alone.scores, alone.shares), (padded.scores, padded.shares))
    assert padded.weights[0, 2:].tolist() == [0, 0]


def test_padding_changes_no_comment():
    network, words = tiny("comment", "baseline").reader.network, torch.tensor([[[4, END]]])
    alone = network(torch.tensor([[6, 7]]), None, words)
    padded = network(torch.tensor([[6, 7, PAD, PAD]]), None, words)
    torch.testing.assert_close(alone.log_probabilities, padded.log_probabilities)
    assert not padded.attention["input"][..., 2:].any()


def test_a_bidirectional_reader_is_torchs_on_packed_texts():
    network = tiny("label", "best-control").reader.network
    both = nn.LSTM(network.word_vectors.shape[1], WIDTH // 2, batch_first=True, bidirectional=True)
    backward = {f"{name}_reverse": w for name, w in network.backward_lstm.state_dict().items()}
    both.load_state_dict(network.lstm.state_dict() | backward)
    words = torch.tensor([[4, 5, 6, 7], [7, 4, PAD, PAD]])
    packed = nn.utils.rnn.pack_padded_sequence(network.word_vectors[words], [4, 2], True)
    theirs = nn.utils.rnn.pad_packed_sequence(both(packed)[0], True)[0]
    torch.testing.assert_close(network(words, None).hidden[words != PAD], theirs[words != PAD])


@pytest.mark.parametrize("training", [False, True])
def test_the_zoneout_loop_without_zoneout_is_the_fused_lstm(training):
    torch.manual_seed(0)
    lstm, inputs = nn.LSTM(1, 4, batch_first=True).train(training), torch.randn(3, 16, 1)
    first = LstmState(torch.randn(3, 4), torch.randn(3, 4))
    ours = run_with_zoneout(lstm, inputs, first, 0.0)
    theirs = lstm(inputs, (first.hidden[None], first.cell_state[None]))[0]
    gradients = [torch.autograd.grad(run.sum(), list(lstm.parameters())) for run in (ours, theirs)]
    torch.testing.assert_close((ours, gradients[0]), (theirs, gradients[1]), atol=1e-4, rtol=1e-4)
    frozen = run_with_zoneout(lstm, inputs, first, 1.0)
    torch.testing.assert_close(frozen[:, -1], first.hidden)


def test_a_length_power_lets_a_longer_caption_win():
    model = tiny("caption", "best-control").reader
    model.network.emit[1].bias.data[[4, END]] = torch.tensor([6.0, 5.0])
    features = regions_at(1)
    plain = search.search(model.network, features, None, Search(5))
    beams = search.search(model.network, features, None, Search(5, length_power=1.0))
    lengths = [(found.words[0] != PAD).sum(1) for found in (plain, beams)]
    per_word = (beams.log_probabilities[0] / lengths[1]).tolist()
    assert per_word == sorted(per_word, reverse=True) and lengths[1][0] > lengths[0][0]


def test_a_long_text_is_read_from_both_ends():
    model = tiny("label", "baseline", first_words=2, last_words=3).reader.network
    assert (model.window(9), model.window(4)) == ([0, 1, 6, 7, 8], [0, 1, 2, 3])


def test_zoneout_keeps_whole_units_in_training_and_blends_at_test_time():
    network = tiny(
        "caption", "encdec-zoneout", regularizer=Regularizer("zoneout", 0.25)
    ).reader.network
    first = network.start(torch.zeros(1, 4, 2), None, 1)
    old = first._replace(lstm=LstmState(torch.ones(1, 500, WIDTH), torch.ones(1, 500, WIDTH)))
    words = torch.full((1, 500), 4)
    drawn = network.train().step(old, words)[1].hidden
    assert (drawn == 1).float().mean() == pytest.approx(0.25, abs=0.03)
    blended = network.eval().step(old, words)[1].hidden
    torch.testing.assert_close(blended[0, 0], 0.25 + 0.75 * drawn[0].min(0).values)


def test_scheduled_sampling_feeds_the_models_own_words():
    network = tiny("caption", "sampling").reader.network
    network.emit[1].bias.data[7] = 100  # it always says word 7
    features, truth = torch.ones(1, 4, 2), torch.tensor([[[4, 5, 6]]])
    sampled = unrolled(network, features, None, truth, sampling=1.0).hidden
    torch.testing.assert_close(sampled, network(features, None, torch.full_like(truth, 7)).hidden)
    assert not torch.allclose(sampled, network(features, None, truth).hidden)


def test_arnet_sums_over_units_leaves_out_the_first_step_and_detaches_nothing():
    arnet = ARNet(2)
    nn.init.zeros_(arnet.recover.weight), nn.init.zeros_(arnet.recover.bias)
    hidden = torch.tensor([[[3.0, 4.0], [7.0, 7.0], [9.0, 9.0]]], requires_grad=True)
    loss = arnet(hidden, torch.tensor([[True, True, False]]))
    assert loss.item() == 25 / 2  # two real steps, of which the second recovers the first
    assert arnet(hidden[:, :1], torch.tensor([[True]])).item() == 0
    loss.backward()
    assert hidden.grad.tolist() == [[[3, 4], [0, 0], [0, 0]]]


def test_a_wide_beam_finds_the_likeliest_captions_with_their_true_probabilities(monkeypatch):
    monkeypatch.setattr(search, "MAX_WORDS", 2)
    model = tiny("caption", "baseline").reader
    features, exact = regions_at(2), {}
    for caption in (*itertools.product(range(4, 8)), *itertools.product(range(4, 8), repeat=2)):
        words = torch.tensor([[*caption, END]])
        trace = model.network(features, None, words[None])
        exact[model.vocabulary.sentence(caption)] = trace.log_probabilities.sum().item()
    beams = search.search(model.network, features, None, Search(20))
    found = zip(beams.words[0].tolist(), beams.log_probabilities[0].tolist(), strict=True)
    assert {model.vocabulary.sentence(words): total for words, total in found} == pytest.approx(
        exact
    )
    assert beams.log_probabilities[0].tolist() == pytest.approx(sorted(exact.values())[::-1])


@pytest.mark.parametrize(("liking", "length"), [(-100, search.MAX_WORDS), (100, 1)])
@pytest.mark.parametrize("beam", [1, 3])
def test_a_caption_ends_and_is_never_empty(liking, length, beam):
    model = tiny("caption", "baseline").reader
    model.network.emit[1].bias.data[END] = liking
    words = search.search(model.network, regions_at(0), None, Search(beam)).words[0, 0].tolist()
    assert words.index(END) == length and min(words[:length]) > END


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("name", ["icr-weighted", "best"])
def test_a_beams_trace_is_what_its_words_give_under_teacher_forcing(beam, name):
    model = (untrained := tiny("caption", name)).reader
    model.network.emit[1].bias.data[END] = -100
    features, retrieved = (
        regions_at(2),
        model.retrieved(model.targets(untrained.memory, np.array([[2]]))),
    )
    beams = search.search(model.network, features, retrieved, Search(beam))
    trace = model.network(features, retrieved, beams.words)
    attention = {name: weights[0, 0] for name, weights in trace.attention.items()}
    torch.testing.assert_close(beams.steps[1:], (trace.hidden[0, 0], attention))
    torch.testing.assert_close(beams.log_probabilities, trace.log_probabilities.sum(-1))
    stepwise = unrolled(model.network, features, retrieved, beams.words)
    torch.testing.assert_close(stepwise[:4], trace[:4])


def test_a_regularizers_schedule_by_hand():
    late = Regularizer("arnet", 0.005, start=0.5, ramp=0.1, power=2)
    strengths = [late.at(progress) for progress in (0.4, 0.55, 0.6, 1)]
    assert strengths == pytest.approx([0, 0.005 / 4, 0.005, 0.005])
    sampling = TASKS["caption"].variants["sampling"]
    assert (sampling.strength("sampling", 0.4), sampling.strength("arnet")) == (0.1, 0)
