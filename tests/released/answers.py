"""What a model answers on fixed inputs, through the public API alone.

answers.json holds what `answers` gave for each shipped model, in the release that first had its
weights. When a model is trained again, its record is taken out.
"""

import json
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import retaug

RECORDED = Path(__file__).with_name("answers.json")
REVIEWS = (
    "Slow at first, and the villain has nothing to do, but the last hour is wonderful.",
    "The monster looks like a wet sofa. Save your money!",
)
CLASSES = (
    "public class LexerTest extends TestCase { void testEmpty() { assertNull(lex(null)); } }",
    "class BadPathException extends IOException { BadPathException(String s) { super(s); } }",
)


def inputs(dataset):
    if dataset in ("flickr8k", "everyday"):
        names = ("skimage/data/camera.png", "skimage/data/chelsea.png")
        return [Path(distribution("scikit-image").locate_file(name)) for name in names]
    if dataset == "pmnist":
        seven = Image.new("L", (100, 100), "white")
        ImageDraw.Draw(seven).line([(25, 20), (72, 20), (45, 85)], "black", 8)
        return [seven]
    return {"imdb": REVIEWS, "habeas": CLASSES}[dataset]


def summary(explained):
    """Words that must be equal, and numbers that must be close."""
    neighbors = explained.neighbors
    if explained.given and explained.given.kind == "nearest":  # the records hold the first five
        neighbors = neighbors[:5]
    numbers = {
        "probability": [explained.probabilities[explained.output]],
        "distances": [neighbor.distance for neighbor in neighbors],
        "neighbor shares": [neighbor.share or 0 for neighbor in neighbors],
        "shares": [
            explained.retrieved_share or 0,
            *(t.retrieved_share or 0 for t in explained.tokens),
        ],
        "tokens": [token.probability or token.attention or 0 for token in explained.tokens],
        "last state": explained.hidden[-1:, :6].ravel(),
    }
    if explained.regions is not None:  # each word's largest weight, and where its attention centers
        weights = explained.regions.reshape(len(explained.regions), -1)
        numbers["attention"] = [*weights.max(1), *weights @ np.linspace(0, 1, weights.shape[1])]
    return {
        "words": [explained.output, *(neighbor.id for neighbor in neighbors)],
        "numbers": {name: [round(float(n), 4) for n in row] for name, row in numbers.items()},
    }


def answers(model, sources):
    """`sources` may be explanations, which spare the encoder."""
    explained = [model.explain(source) for source in sources]
    found = {f"input {n}": summary(one) for n, one in enumerate(explained)}
    if explained[0].given:
        target = model.labels[0] if model.labels else "two men test the water"
        found["typed"] = summary(model.explain(explained[0], target=target))
        found["none"] = summary(model.explain(explained[0], neighbor="none"))
        effects = [[*vars(effect).values()][1:] for effect in model.effects(explained[0])]
        found["effects"] = {
            "words": [],
            "numbers": {"first words": np.round(effects[:3], 4).ravel().tolist()},
        }
        if explained[0].given.neighbors[2:]:
            chosen = [neighbor.id for neighbor in explained[0].given.neighbors[1:3]]
            found["chosen"] = summary(model.explain(explained[0], neighbor=chosen))
    return found, explained


if __name__ == "__main__":
    lines, earlier = [], {}
    for name in retaug.list_models():
        dataset = name.partition("/")[0]
        found, earlier[dataset] = answers(retaug.load(name), earlier.get(dataset, inputs(dataset)))
        lines.append(f"{json.dumps(name)}:{json.dumps(found, separators=(',', ':'))}")
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
