"""Inputs that are always at hand: scikit-image's public-domain photos, and invented others."""

from importlib.metadata import distribution
from pathlib import Path
from typing import NamedTuple

from retaug.data.sets import handwriting


class Photo(NamedTuple):
    file: str
    caption: str  # written for this project, to be fed under teacher forcing


PHOTOS = {
    "coffee": Photo("coffee.png", "a red cup of coffee sits on a wooden table"),
    "photographer": Photo("camera.png", "a man in a dark coat looks through a camera on a tripod"),
    "astronaut": Photo("astronaut.png", "a smiling woman in an orange suit stands beside a flag"),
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
FAILURES = (
    "astronaut",
    "rocket",
    "sarcastic",
    "mixed",
    "cache",
    "exception",
)  # of the default models
FAMILIAR = {"flickr8k": "photographer"}  # it shows people and dogs, and hardly a coffee cup


def reference(name: str) -> str:
    return PHOTOS[name].caption if name in PHOTOS else CLASSES.get(name, "")


def class_path(name: str) -> Path:
    return Path(__file__).with_name("java_samples") / f"{name}.java"


def photo_path(name: str) -> Path:
    return Path(str(distribution("scikit-image").locate_file(f"skimage/data/{PHOTOS[name].file}")))


def sample(name: str) -> bytes | str:
    if name in CLASSES:
        return class_path(name).read_text("utf-8")
    if name in handwriting.STROKES:
        return handwriting.drawn(name)
    return REVIEWS[name] if name in REVIEWS else photo_path(name).read_bytes()
