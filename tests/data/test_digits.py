"""Digits: reading MNIST and pictures, and the shipped readers."""

import gzip
import io
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

import retaug
from retaug import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import Example
from retaug.data.formats import digits
from retaug.data.sets import mnist, samples
from retaug.networks.settings import Regularizer
from retaug.plots.labels import moves
from retaug.tasks import TASKS
from retaug.tasks.variants import Recipe
from retaug.training.objectives import Labeling
from tests.made_up import tiny


def write_mnist(count=60):
    """A 0 is dark and a 1 is light."""
    labels = np.arange(count, dtype=np.uint8) % 2
    noise = np.random.default_rng(0).integers(100, size=(count, digits.PIXELS))
    pixels = (150 * labels[:, None] + noise).astype(np.uint8)
    images = np.array([2051, count, 28, 28], ">i4").tobytes() + pixels.tobytes()
    named = np.array([2049, count], ">i4").tobytes() + labels.tobytes()
    (folder := data_folder() / "mnist").mkdir(parents=True)
    for file, content in zip(mnist.FILES, (images, named) * 2, strict=True):
        (folder / file.name).write_bytes(gzip.compress(content))
    return pixels, folder


def test_idx_files_are_read_whole_and_a_cut_one_is_refused():
    pixels, folder = write_mnist()
    dataset = mnist.read()
    assert [len(s) for s in (dataset.train, dataset.validation, dataset.test)] == [55, 5, 60]
    assert dataset.test[3].targets == ("1",)
    assert (digits.permuted(dataset.test[3].input) == pixels[3][digits.ORDER]).all()
    mnist._examples.cache_clear()
    path = folder / mnist.FILES[0].name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(RetaugError, match="damaged"):
        mnist.read()


def test_the_order_is_a_permutation_that_never_changes():
    assert sorted(digits.ORDER) == list(range(784))
    assert digits.ORDER[:4].tolist() == [693, 85, 647, 392]


def test_arnet_and_its_control_continue_the_plain_model():
    write_mnist()
    names = ("baseline", "arnet-control", "arnet")
    plain, control, arnet = (retaug.train("pmnist", name) for name in names)
    assert control.card.started_from == arnet.card.started_from == plain.name
    assert control.card.history[0]["loss"] < arnet.card.history[0]["loss"]
    assert plain.scores["accuracy"] == 1


def pixels_of(picture):
    return np.asarray(digits.read_digit(picture), float)


def test_a_picture_becomes_what_mnist_would_have():
    drawn = Image.open(io.BytesIO(samples.drawn("4")))
    clean = pixels_of(drawn)
    rows, columns = np.nonzero(clean)
    assert np.ptp(rows) == 19 and clean.max() == 255
    assert np.average([rows, columns], 1, clean[rows, columns]) == pytest.approx([14, 14], abs=0.5)
    assert (pixels_of(Image.fromarray(clean.astype(np.uint8))) == clean).all()

    in_a_corner = Image.new("L", (300, 260), "white")
    in_a_corner.paste(drawn, (90, 5))
    see_through = Image.new("LA", drawn.size)
    see_through.putalpha(ImageOps.invert(drawn))
    blue_on_gray = ImageOps.colorize(drawn, "navy", "silver")
    specked = in_a_corner.copy()
    ImageDraw.Draw(specked).circle((8, 250), 3, fill="black")
    framed = ImageOps.expand(ImageOps.expand(drawn, 2, "black"), 10, "white")
    screenshot = ImageOps.expand(ImageOps.invert(drawn), 30, "white")
    shaded = np.linspace(1, 0.7, drawn.width) * (150 + np.asarray(drawn) * 0.4)
    pencil = Image.fromarray(shaded.astype(np.uint8))
    others = (in_a_corner, see_through, blue_on_gray, specked, framed, screenshot, pencil)
    for picture in (ImageOps.invert(drawn), drawn.resize((28, 28)), *others):
        moved = (np.roll(pixels_of(picture), by, (0, 1)) for by in product((-1, 0, 1), repeat=2))
        assert max(np.corrcoef(one.ravel(), clean.ravel())[0, 1] for one in moved) > 0.9


def test_a_thin_line_on_a_large_sheet_survives_and_a_blank_sheet_is_refused():
    sheet = Image.new("L", (2000, 1500), "white")
    with pytest.raises(RetaugError, match="shows no digit"):
        digits.read_digit(sheet)
    ImageDraw.Draw(sheet).line([(700, 300), (1300, 300), (900, 1200)], "black", 8)
    assert 50 < pixels_of(sheet).sum() / 255 < 130  # MNIST's sevens have about 90
    assert retaug.load("pmnist/arnet").explain(sheet).output == "7"


def test_moves_by_hand():
    assert moves(np.array([[3.0, 4], [3, 4], [3, 5]])).tolist() == [5, 0, 1]


@pytest.mark.parametrize("name", TASKS["digit"].variants)
def test_each_shipped_reader_names_the_samples_and_ends_on_its_answer(name):
    model = retaug.load(f"pmnist/{name}")
    explanation = {digit: model.explain(samples.drawn(digit)) for digit in samples.STROKES}
    assert sum(one.output == digit for digit, one in explanation.items()) >= 8
    last = dict(zip(model.labels, explanation["3"].beliefs[-1].tolist(), strict=True))
    assert last == pytest.approx(explanation["3"].probabilities, abs=1e-5)
    assert (
        explanation["3"].hidden.shape == (784, 128)
        and explanation["3"].to_dict()["neighbors"] == []
    )
    with pytest.raises(RetaugError, match="no memory"):
        model.add_example(explanation["3"], "3")


@pytest.mark.parametrize("name", ["zoneout", "dropout"])
def test_each_regularizer_changes_what_is_learned_from_the_same_batches(name):
    write_mnist(24)
    plain, other = (retaug.train("pmnist", variant, epochs=1) for variant in ("baseline", name))
    assert plain.card.weights_digest != other.card.weights_digest


def test_arnets_error_reaches_the_readers_weights():
    model = tiny("digit", "arnet", regularizer=Regularizer("arnet", 0.001, start=2 / 3))
    examples = [Example("", "\1" * digits.PIXELS, ("no",))]
    digit = SimpleNamespace(examples=examples, memory=model.memory, neighbors=np.zeros((1, 0), int))
    objective, gradients = Labeling(model, digit, digit, Recipe("", 1, 1, 0.1)), []
    for progress in (0.1, 0.6, 1):  # ARNet joins at two thirds
        gradients += torch.autograd.grad(
            objective.loss([0], progress), model.reader.network.lstm.weight_hh_l0
        )
    assert torch.equal(gradients[0], gradients[1])
    assert (gradients[2] - gradients[0]).norm() > 0.01 * gradients[0].norm()
