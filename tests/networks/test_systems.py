"""The published captioners, against plain transcriptions of their equations."""

import itertools

import pytest
import torch
from torch import nn

from retaug import RetaugError
from retaug.networks.attributes import Detector
from retaug.networks.decoder import unrolled
from retaug.networks.search import search
from retaug.networks.settings import Search
from retaug.networks.systems import Projection
from retaug.retrieval.vocabulary import END, PAD, START
from retaug.tasks.variants import SYSTEMS
from tests.made_up import WIDTH, frozen, photo_at, tiny

REGIONS = torch.tensor([[0.5, -1.0], [2.0, 1.0], [-1.0, 0.3]])
ZERO = torch.zeros(WIDTH), torch.zeros(WIDTH)


def lstm(layer, read, hidden, cell):
    i, f, g, o = layer.gates(torch.cat([read, hidden])).chunk(4)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell


def weights(attention, vectors, query):
    return torch.cat([attention.score((attention.key(v) + query).tanh()) for v in vectors]).softmax(
        0
    )


def nic(net, word):
    return lstm(net.lstm, word, *lstm(net.lstm, net.project(REGIONS.mean(0)), *ZERO))[0]


def m_rnn(net, word):
    a, b = net.multimodal.weight.chunk(2, dim=1)
    return 1.7159 * torch.tanh(2 / 3 * (a @ word + b @ word.relu() + net.project(REGIONS.mean(0))))


def attending(net, word, pick, state=None):
    regions = net.project(REGIONS)
    hidden, cell = state or net.first(regions.mean(0)).tanh().chunk(2)
    alpha = weights(net.attention, regions, net.query(hidden))
    context = net.gate(hidden).sigmoid() * pick(alpha, regions)
    state = lstm(net.lstm, torch.cat([word, context]), hidden, cell)
    return word + net.deep_output(torch.cat([state[0], context])), alpha, state


def soft_attention(net, word):
    return attending(net, word, torch.matmul)[0]


def hard_attention(net, word):
    return attending(net, word, lambda alpha, regions: regions[alpha.argmax()])[0]


def after_the_photo(net):
    return lstm(net.lstm, net.project(net.detector.components(REGIONS[None])[0]), *ZERO)


def semantic_attention(net, word):
    words = net.embed(net.word_vectors)  # all eight are among the ten likeliest
    alpha = (net.input_key(words) @ word / WIDTH**0.5).softmax(0)
    read = word + net.importance[0].diag() @ (alpha @ words)
    hidden = lstm(net.lstm, read, *after_the_photo(net))[0]
    beta = (net.output_key(words.tanh()) @ hidden / WIDTH**0.5).softmax(0)
    return hidden + net.importance[1].diag() @ (beta @ words.tanh())


def lstm_a5(net, word):
    attributes = 3 * net.embed_attributes(
        net.detector(REGIONS[None])[0] - net.detector.weights[:, -1]
    )
    return lstm(net.lstm, word + attributes, *after_the_photo(net))[0]


def reviewnet(net, word):
    regions = net.project(REGIONS)
    state, thoughts = net.first_review(regions.mean(0)).chunk(2), []
    for review in net.reviews:
        context = weights(review.attention, regions, review.query(state[0])) @ regions
        state = lstm(review.lstm, context, *state)
        thoughts.append(state[0])
    hidden, cell = net.first(regions.mean(0)).chunk(2)
    context = weights(net.attention, thoughts, net.query(hidden)) @ torch.stack(thoughts)
    return lstm(net.lstm, torch.cat([word, context]), hidden, cell)[0]


@pytest.mark.parametrize("name", SYSTEMS)
def test_the_first_step_follows_the_equations(name):
    net = tiny("caption", name).reader.network
    step = net.step(net.start(REGIONS[None], None, 1), torch.tensor([[START]]))[1]
    output = globals()[name.replace("-", "_")](net, net.embed(net.word_vectors[START]))
    torch.testing.assert_close(step.scores[0, 0], net.emit(output))


@pytest.mark.parametrize(
    ("task", "name"), [*itertools.product(["caption"], SYSTEMS), ("comment", "reviewnet")]
)
def test_a_beam_step_by_step_equals_teacher_forcing_on_its_words(task, name):
    net = tiny(task, name).reader.network
    net.emit[1].bias.data[END] = -1
    source = (
        torch.stack([REGIONS, -REGIONS])
        if task == "caption"
        else torch.tensor([[6, 7, 4], [5, 4, PAD]])
    )
    beams = search(net, source, None, Search(3))
    trace = net(source, None, beams.words)
    torch.testing.assert_close(beams.log_probabilities, trace.log_probabilities.sum(-1))
    torch.testing.assert_close(unrolled(net, source, None, beams.words)[:4], trace[:4])


def test_a_projection_learns_what_photos_share_and_takes_a_batch_of_one():
    project = Projection(1, 1)
    nn.init.ones_(project.weight)
    assert project(torch.tensor([[1.0], [5.0]])).flatten().tolist() == pytest.approx([-1, 1], 1e-4)
    alone = (2 - 0.1 * 3) / (0.9 + 0.1 * 8) ** 0.5  # by the running mean and variance
    assert project(torch.tensor([[2.0]])).item() == pytest.approx(alone, 1e-4)


def test_hard_attentions_estimate_is_the_exact_gradient_on_three_regions():
    net = tiny("caption", "hard-attention", reward=1.0, entropy=0.0, soft=0.0).reader.network
    net.emit[0].p, caption, draws = 0, [4, END], 40_000
    net.deep_output.weight.data *= 10  # so that the choice of a region matters
    expected = 0
    for path in itertools.product(range(3), repeat=2):
        chance, likelihood, state = 1, 0, None
        for read, written, region in zip([START, 4], caption, path, strict=True):
            word = net.embed(net.word_vectors[read])
            output, alpha, state = attending(net, word, lambda _, v, n=region: v[n], state)
            chance *= alpha[region]
            likelihood += net.emit(output).log_softmax(0)[written]
        expected += chance * likelihood
    net.baseline.fill_(expected.item() / 2)
    trace = net.train()(REGIONS[None], None, torch.tensor([[caption] * draws]))
    estimate = (trace.log_probabilities.sum() - trace.penalty) / draws
    for weight in (net.attention.score.weight, net.project.weight):
        exact, drawn = (
            torch.autograd.grad(f, weight, retain_graph=True)[0] for f in (expected, estimate)
        )
        assert (drawn - exact).norm() < 0.1 * exact.norm()


def test_soft_attentions_penalty_by_hand():
    net = tiny("caption", "soft-attention").reader.network.train()
    nn.init.zeros_(net.attention.score.weight)  # a third for each region
    trace = net(REGIONS[None], None, torch.tensor([[[4, END], [PAD, PAD]]]))
    assert trace.penalty.item() == pytest.approx(3 * (1 - 2 / 3) ** 2)


def test_a_training_photo_gets_the_attributes_of_a_detector_that_never_saw_it():
    torch.manual_seed(0)
    photos, words = torch.randn(40, 2, 30), torch.randint(4, 12, (40, 1, 3))
    whole, without = Detector(30, 25, 10), Detector(30, 25, 10)
    whole.fit([(photos, words)], ignored=[5])
    without.load_state_dict(whole.state_dict())
    without.fit([(photos[1:], words[1:])], ignored=[5])
    torch.testing.assert_close(whole(photos[:1], words[:1]), without(photos[:1]))
    assert not torch.allclose(whole(photos[:1]), without(photos[:1]), atol=0.05)
    assert not whole(photos)[:, :4].any() and not whole(photos)[:, 5].any()


@pytest.mark.parametrize(
    ("name", "attributes", "cause"),
    [
        ("nic", {"dog": 0}, "detects no attributes"),
        ("lstm-a5", {"quokka": 1}, "no attribute"),
        ("lstm-a5", {"dog": 2}, "use 0 to 1"),
        ("lstm-a5", ["dog"], "with probabilities"),
    ],
)
def test_attributes_that_cannot_be_used_are_refused(name, attributes, cause):
    with pytest.raises(RetaugError, match=cause):
        frozen(tiny("caption", name)).explain(photo_at(1), attributes=attributes)
