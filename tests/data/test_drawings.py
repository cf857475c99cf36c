"""Digits as people draw them."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from retaug import RetaugError
from retaug.data.formats.digits import read_digit


def seven(side, height, pen, ink="black", paper="white"):
    sheet = Image.new("RGBA", (side, side), paper)
    path = side / 10 + height * np.array([(0, 0), (0.7, 0), (0.25, 1)])
    ImageDraw.Draw(sheet).line(path.ravel().tolist(), ink, pen)
    return sheet


def likeness(picture):
    """To a seven that fills its sheet, give or take a pixel."""
    read, clean = (np.asarray(read_digit(one), float) for one in (picture, seven(200, 150, 14)))
    moved = (np.roll(read, (y, x), (0, 1)) for y in (-1, 0, 1) for x in (-1, 0, 1))
    return max(np.corrcoef(one.ravel(), clean.ravel())[0, 1] for one in moved)


@pytest.mark.parametrize(("height", "pen"), [(60, 1), (90, 8), (400, 2), (2400, 1)])
def test_a_thin_pen_on_a_large_canvas(height, pen):
    sheet = seven(3000, height, pen)
    sheet.putpixel((2990, 2990), (0, 0, 0))  # a speck
    assert likeness(sheet) > 0.85


@pytest.mark.parametrize("ink", ["white", "black"])
def test_ink_on_a_transparent_ground(ink):
    assert likeness(seven(200, 150, 14, ink, (0, 0, 0, 0))) > 0.99


def test_an_empty_canvas_and_grainy_paper_are_refused():
    grain = np.random.default_rng(0).normal(200, 5, (1500, 1500)).astype(np.uint8)
    for empty in (Image.new("RGBA", (600, 600)), grain):
        with pytest.raises(RetaugError, match="shows no digit"):
            read_digit(empty)
