"""Inputs that are always at hand: scikit-image's public-domain photos, and invented others.

The digits are drawn from a pen's path, so that they need no download.
"""

import io
from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

# Each stroke is x, y, x, y, ... on a sheet of 100 by 100.
STROKES: dict[str, list[tuple[int, ...]]] = {
    "0": [(55, 15, 34, 32, 27, 64, 42, 85, 64, 70, 73, 36, 60, 16, 48, 22)],
    "1": [(58, 14, 52, 48, 44, 86)],
    "2": [(30, 30, 48, 15, 66, 26, 56, 56, 28, 80, 50, 78, 78, 80)],
    "3": [(32, 22, 56, 15, 65, 30, 44, 47), (44, 47, 68, 58, 60, 80, 27, 80)],
    "4": [(38, 15, 27, 52, 46, 56, 74, 50), (66, 16, 62, 52, 57, 87)],
    "5": [(76, 17, 56, 19, 41, 21), (41, 21, 36, 34, 34, 46), (34, 46, 62, 52, 62, 77, 27, 81)],
    "6": [(62, 14, 38, 40, 33, 72, 52, 84, 68, 64, 55, 52, 37, 66)],
    "7": [(26, 22, 50, 20, 72, 20), (72, 20, 57, 52, 43, 87)],
    "8": [(68, 24, 50, 15, 36, 30, 58, 58, 56, 81, 35, 80, 40, 58, 69, 27)],
    "9": [(66, 24, 47, 16, 31, 35, 44, 49, 66, 30), (66, 22, 60, 54, 51, 88)],
}
_SCALE = 2  # pixels for each unit of a stroke
_PEN = 9  # its radius, in pixels


def drawn(digit: str) -> bytes:
    """That digit as a PNG, dark on white."""
    from scipy.interpolate import CubicSpline

    sheet = Image.new("L", (100 * _SCALE, 100 * _SCALE), "white")
    pen = ImageDraw.Draw(sheet)
    for stroke in STROKES[digit]:
        points = _SCALE * np.reshape(stroke, (-1, 2))
        path = CubicSpline(np.linspace(0, 1, len(points)), points)
        for x, y in path(np.linspace(0, 1, 200)).tolist():
            pen.circle((x, y), _PEN, fill="black")
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return png.getvalue()


class Photo(NamedTuple):
    file: str
    caption: str  # written for this project, to be fed under teacher forcing


PHOTOS = {
    "astronaut": Photo("astronaut.png", "a smiling woman in an orange suit stands beside a flag"),
    "photographer": Photo("camera.png", "a man in a dark coat looks through a camera on a tripod"),
    "coffee": Photo("coffee.png", "a red cup of coffee sits on a wooden table"),
    "cat": Photo("chelsea.png", "a close up of a brown cat with green eyes"),
    "rocket": Photo("rocket.jpg", "a white rocket stands between towers under a dark blue sky"),
}
REVIEWS = {
    "delighted": (
        "What a joy. Three retired postmen set out to deliver a forty-year-old letter, and I "
        "laughed until the last ten minutes, when I cried instead. The script is sharp, the cast "
        "is perfect, and not one scene overstays its welcome. Take your parents."
    ),
    "furious": (
        "Ninety minutes of people walking down corridors and explaining the plot to each other. "
        "The monster looks like a wet sofa, the dialogue is painful, and the twist is on the "
        "poster. I have had more suspense waiting for a kettle. Save your money."
    ),
    "grim but good": (
        "This is an ugly, miserable story about cruel people in a dying mining town, and I could "
        "not look away. Nothing is explained and nobody is forgiven. It is not fun, and it is not "
        "for everyone, but a week later I am still thinking about that final shot."
    ),
    "sarcastic": (
        "A masterpiece, truly. I have never slept so well in a cinema. The director has found a "
        "brilliant way to make a bank robbery feel like queueing at the bank, and I thank him for "
        "the wonderful chance to study the ceiling. Highly recommended to insomniacs."
    ),
    "mixed": (
        "I wanted to love this one. The harbor town is pretty, and the actress who plays the "
        "lighthouse keeper's daughter is a real find. But the story wanders for two hours, the "
        "villain has nothing to do, and the ending arrives like a bill. I doubt I will watch it "
        "again."
    ),
}
CLASSES = {  # each file in java_samples, with a comment to be fed under teacher forcing
    "test": "tests for the date parser",
    "filter": "a token filter that stems welsh words",
    "exception": "thrown when a configuration file is not valid",
    "cache": "a map that keeps only the most recently used entries",
}
# The samples on which the default models go wrong.
FAILURES = ("coffee", "sarcastic", "mixed", "cache", "exception")


class Narrow(NamedTuple):
    """A dataset whose models know too little for most of the samples."""

    sample: str  # that they can describe
    knows: str


NARROW = {
    "flickr8k": Narrow(
        "photographer",
        "Flickr8k shows people and dogs, so its models describe little else: whatever a photo "
        "shows, they are likely to see a person or a dog in it.",
    )
}


def reference(name: str) -> str:
    return PHOTOS[name].caption if name in PHOTOS else CLASSES.get(name, "")


def class_path(name: str) -> Path:
    return Path(__file__).with_name("java_samples") / f"{name}.java"


def photo_path(name: str) -> Path:
    return Path(str(distribution("scikit-image").locate_file(f"skimage/data/{PHOTOS[name].file}")))


def sample(name: str) -> bytes | str:
    if name in CLASSES:
        return class_path(name).read_text("utf-8")
    if name in STROKES:
        return drawn(name)
    return REVIEWS[name] if name in REVIEWS else photo_path(name).read_bytes()
