"""Small datasets and models that the tests make themselves."""

import csv
import random
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from PIL import Image, ImageDraw

from retaug.data.dataset import Dataset
from retaug.retrieval.encoders import Encoder, PhotoEncoder
from retaug.retrieval.memory import Memory
from retaug.retrieval.targets import word_table
from retaug.retrieval.vocabulary import SPECIAL, Vocabulary
from retaug.store import checkpoints
from retaug.store.cards import Card
from retaug.store.collections import Collection
from retaug.tasks import CODE, PHOTOS, REVIEWS, TASKS
from retaug.tasks.splits import Split
from retaug.tasks.task import Encoded
from retaug.tasks.variants import Recipe
from retaug.trained import TrainedModel

TOPICS = {
    "cooking": "soup bread onion butter oven salad garlic dinner kitchen cheese",
    "sport": "football goal coach team match player stadium score league race",
    "weather": "rain storm cloud snow wind thunder fog sunshine frost winter",
}
COLORS = ("red", "green", "blue", "yellow")
WIDTH = 8


def topic_rows(count=90, seed=0):
    draw = random.Random(seed)
    labels = [list(TOPICS)[n % len(TOPICS)] for n in range(count)]
    form = "the {} and the {} with some {} near a {}"
    return [(form.format(*draw.sample(TOPICS[label].split(), 4)), label) for label in labels]


def write_table(path, rows, header=("text", "label")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def draw_photos(folder, count=32):
    """Gives each photo's name and caption."""
    folder.mkdir(parents=True, exist_ok=True)
    captions = {}
    for n in range(count):
        photo, color = Image.new("RGB", (64, 48), "white"), COLORS[n % len(COLORS)]
        ImageDraw.Draw(photo).ellipse((n, 5, n + 30, 40), fill=color)
        photo.save(folder / f"{n}.png")
        captions[f"{n}.png"] = f"a {color} ball on white paper"
    return captions


def write_classes(folder, count=48):
    """Java files whose comment follows from the class's name."""
    nouns = " ".join(TOPICS.values()).split()
    for n in range(count):
        noun, (kind, verb) = nouns[n // 2], (("Reader", "Reads"), ("Writer", "Writes"))[n % 2]
        path = folder / "src" / f"{noun.title()}{kind}.java"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            f"/** {verb} a file. */\npublic class {path.stem} {{ int {noun} = {n}; }}\n"
        )
    return folder


def memory_of(keys, **fields):
    ids = [f"e{row}" for row in range(len(keys))]
    return replace(Memory.of("none", ids, np.array(keys, np.float32)), **fields)


def tiny_card(task, variant_name, **settings):
    """`settings` replace groups of the variant's, or fields of its retrieval or its network's."""
    dataset, _, name = variant_name.rpartition("+")  # as in "everyday+best"
    variant = TASKS[task].variant(name, dataset)
    groups = {name: settings.pop(name) for name in vars(variant) if name in settings}
    if variant.retrieval:
        own = {name: settings.pop(name) for name in vars(variant.retrieval) if name in settings}
        groups["retrieval"] = replace(variant.retrieval, **own)
    network = replace(variant.network, width=WIDTH, options=variant.network.options | settings)
    variant = replace(variant, **{"network": network} | groups)
    data = Collection(Path("tiny"), TASKS[task], TASKS[task].dataset, "none", "digest")
    return Card(data.folder / variant_name, data, variant_name, variant, 0, Recipe("", 1, 3, 0.1))


def tiny(task, variant_name, **settings):
    """An untrained model over three examples at 0, 1 and 5 on a line."""
    torch.manual_seed(0)
    vocabulary = [*SPECIAL, "cat", "dog", "good", "bad"]
    style = "review" if task == "label" else "caption"
    words = Vocabulary(vocabulary, np.eye(len(vocabulary), dtype=np.float32), style)
    card = tiny_card(task, variant_name, **settings)
    if card.variant.memory.open_vocabulary:  # "bad" can only be copied
        words = replace(words, written=len(vocabulary) - 1)
        plain = replace(card.variant.network, options={})  # the core's decoder, for photos too
        card = replace(card, variant=replace(card.variant, network=plain))
    memory = memory_of([[0, 0], [1, 0], [5, 0]])
    if TASKS[task] in (
        PHOTOS,
        CODE,
    ):  # the captions are "cat", "dog" and "dog", or "bad dog" as words
        tables = {"weighted": words.vectors[[4, 5, 5]], "words": word_table([[4], [5], [7, 5]])}
        memory = replace(memory, targets=tables)
    else:
        memory = replace(
            memory,
            labels=["no", "yes"],
            target_rows=np.array([0, 1, 1], np.int32),
            targets={"avg": words.vectors[[7, 6]]},
        )
    model = TrainedModel(card, *checkpoints.untrained(card, words, memory))
    if model.reader.augmentation and model.reader.target_kind != "words":
        targets = memory.target(model.reader.target_kind, slice(None))
        model.reader.augmentation.measure(torch.from_numpy(targets))
    if detector := getattr(model.reader, "detector", None):
        detector.fit([(torch.randn(20, 4, 2), torch.randint(4, 8, (20, 1, 2)))], ())
    return model


def to_dataset(parsed, name):
    return TASKS[parsed.task].split(parsed, name)


def frozen(model):
    model.reader.network.requires_grad_(False)
    return model


def split_of(model, examples, neighbors):
    """Example n lies at n on the line, and has these rows of the memory as its neighbors."""
    task, places = model.task, range(len(examples))
    features = np.stack([photo_at(n).regions if task is PHOTOS else [n, 0] for n in places])
    encoder = PhotoEncoder("none") if task is PHOTOS else Encoder("none")
    stored = SimpleNamespace(encoder=encoder, take=lambda rows: features[list(rows)])
    dataset = Dataset("", [], [], examples, task=task.name, has_labels=bool(model.labels))
    names, rows = [f"input {n}" for n in places], np.array(neighbors).reshape(len(examples), -1)
    return Split(dataset, examples, names, stored, model.memory, rows, np.zeros(len(rows)))


def text_at(place, text="good cat bad dog"):
    return Encoded(REVIEWS, text, f"text at {place}", "none", np.array([place, 0], np.float32))


def photo_at(place):
    regions = np.array([[place, -1], [place, 1], [place - 1, 0], [place + 1, 0]], np.float16)
    key = regions.mean(0).astype(np.float32)
    return Encoded(PHOTOS, Image.new("RGB", (8, 8)), f"photo at {place}", "none", key, regions)
