"""What a model answers on fixed inputs, through the public API alone.

`python -m tests.released.answers` wrote answers.json at commit 72261a4, the release of format 1.
It leaves out the ARNet models and their controls, whose released weights came from a wrong loss.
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
    if dataset == "flickr8k":
        names = ("skimage/data/camera.png", "skimage/data/chelsea.png")
        return [Path(distribution("scikit-image").locate_file(name)) for name in names]
    if dataset == "pmnist":
        seven = Image.new("L", (100, 100), "white")
        ImageDraw.Draw(seven).line([(25, 20), (72, 20), (45, 85)], "black", 8)
        return [seven]
    return {"imdb": REVIEWS, "habeas": CLASSES}[dataset]


def summary(seen):
    """Words that must be equal, and numbers that must be close."""
    numbers = {
        "probability": [seen.probabilities[seen.output]],
        "distances": [neighbor.distance for neighbor in seen.neighbors],
        "neighbor shares": [neighbor.share or 0 for neighbor in seen.neighbors],
        "shares": [seen.retrieved_share or 0, *(t.retrieved_share or 0 for t in seen.tokens)],
        "tokens": [token.probability or token.attention or 0 for token in seen.tokens],
        "last state": seen.hidden[-1, :6],
    }
    if seen.regions is not None:  # each word's largest weight, and where its attention centers
        weights = seen.regions.reshape(len(seen.regions), -1)
        numbers["attention"] = [*weights.max(1), *weights @ np.linspace(0, 1, weights.shape[1])]
    return {
        "words": [seen.output, *(neighbor.id for neighbor in seen.neighbors)],
        "numbers": {name: [round(float(n), 4) for n in row] for name, row in numbers.items()},
    }


def answers(model, sources):
    """`sources` may be explanations, which spare the encoder."""
    seen = [model.explain(source) for source in sources]
    found = {f"input {n}": summary(one) for n, one in enumerate(seen)}
    if seen[0].given:
        target = model.labels[0] if model.labels else "two men test the water"
        found["typed"] = summary(model.explain(seen[0], target=target))
        found["none"] = summary(model.explain(seen[0], neighbor="none"))
        found["random"] = summary(model.explain(seen[0], neighbor="random", seed=3))
        effects = [[*vars(effect).values()][1:] for effect in model.effects(seen[0])]
        found["effects"] = {
            "words": [],
            "numbers": {"first words": np.round(effects[:3], 4).ravel().tolist()},
        }
    return found, seen


if __name__ == "__main__":
    lines, earlier = [], {}
    for name in retaug.list_models():
        dataset = name.partition("/")[0]
        found, earlier[dataset] = answers(retaug.load(name), earlier.get(dataset, inputs(dataset)))
        lines.append(f"{json.dumps(name)}:{json.dumps(found, separators=(',', ':'))}")
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
