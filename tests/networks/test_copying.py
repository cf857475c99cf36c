"""The decoder that copies, and the search that keeps it from looping."""

import pytest
import torch

from retaug.networks.attention import Retrieved
from retaug.networks.decoder import unrolled
from retaug.networks.search import search
from retaug.networks.settings import Search
from retaug.retrieval.vocabulary import END, PAD, START
from tests.made_up import frozen, photo_at, tiny

CAT, DOG, GOOD, BAD = 4, 5, 6, 7  # "bad" is not in the softmax
PHOTO = torch.arange(8.0).view(1, 4, 2).sin()


def given(*rows, **more):
    table = torch.tensor([rows])
    return Retrieved(table, table, **more)


@pytest.mark.parametrize(
    ("task", "name", "source", "retrieved"),
    [
        ("caption", "everyday+best", PHOTO, given([START, BAD, DOG], [DOG, CAT, PAD])),
        ("caption", "everyday+best", PHOTO, given([BAD, 8], share=0.3, new_words=torch.ones(1, 8))),
        ("caption", "everyday+best-control", PHOTO, None),
        ("comment", "best", torch.tensor([[GOOD, BAD, PAD]]), given([DOG, PAD])),
    ],
)
def test_step_by_step_equals_teacher_forcing(task, name, source, retrieved):
    network = tiny(task, name).reader.network
    words = torch.tensor([[[DOG, BAD if retrieved else CAT, GOOD, END], [CAT, END, PAD, PAD]]])
    whole, stepwise = network(source, retrieved, words), unrolled(network, source, retrieved, words)
    torch.testing.assert_close(whole.log_probabilities, stepwise.log_probabilities)
    torch.testing.assert_close(whole[2:4], stepwise[2:4])


@pytest.fixture
def even():
    """Writes with the weight of one copyable word, and then any of its 7 words alike."""
    untrained = tiny("caption", "everyday+best")
    for name, weight in untrained.reader.network.named_parameters():
        if name.startswith(("copy_query", "output", "word_bias")):
            weight.data.zero_()
    return untrained


def first_word(network, retrieved):
    state = network.start(PHOTO, retrieved, 1)
    return network.step(state, torch.tensor([[START]]))[1].scores[0, 0].exp()


def test_writing_and_copying_by_hand(even):
    probabilities = first_word(even.reader.network, given([DOG, BAD], [DOG, PAD]))
    assert probabilities[[CAT, DOG, BAD]].tolist() == pytest.approx([1 / 28, 1 / 28 + 2 / 4, 1 / 4])
    for nothing in (given([PAD, PAD]), given([DOG, BAD], share=0.0)):
        assert first_word(even.reader.network, nothing)[[DOG, BAD]].tolist() == pytest.approx(
            [1 / 7, 0]
        )


def test_each_word_says_how_much_was_copied_and_from_whom(even):
    model = frozen(even)  # its neighbors hold "cat", "dog" and "bad dog"
    explanation = model.explain(photo_at(0), prefix="good cat")
    good, cat = explanation.tokens[:2]
    assert (good.copied, good.copied_from, cat.copied_from) == (0, None, "e0")
    assert cat.copied == pytest.approx(7 / 8)
    lost = {
        one.id: one.effect for one in model.neighbor_effects(model.explain(explanation, read=1))
    }
    assert list(lost) == ["e0"] and lost["e0"] > 0


def test_leaving_a_neighbor_out_by_hand(even):
    even.reader.network.word_bias.data[END] = 0
    model = frozen(even)
    explanation = model.explain(photo_at(0), neighbor=["e0", "e1"], beam=1)
    without = model.explain(explanation, neighbor=["e1"], prefix=explanation.output).tokens[
        : len(explanation.tokens)
    ]
    drops = [
        a.probability - b.probability for a, b in zip(explanation.tokens, without, strict=True)
    ]
    first = model.neighbor_effects(explanation)[0]
    assert (first.id, first.effect) == ("e0", pytest.approx(sum(drops) / len(drops), abs=1e-6))
    assert explanation.tokens[0].probability == pytest.approx(1 / 3 + 1 / 21)


def test_no_telling_word_comes_twice_and_no_three_words_do():
    network = tiny("caption", "baseline").reader.network
    network.emit[1].weight.data.zero_()
    network.emit[1].bias.data = torch.tensor([0, 0, 0, 1.0, 9, 8, 7, -9])

    def written(settings):
        return search(network, PHOTO, None, settings, (), [CAT, DOG]).words[0, 0].tolist()

    assert set(written(Search())[:-1]) == {CAT}
    assert written(Search(most_uses=1)) == [CAT, DOG, CAT, DOG, GOOD, CAT, DOG, END]
