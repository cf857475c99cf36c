"""Measures the everyday captioner on the trial photos. `python -m tests.everyday.trial` prints the
figures of docs/background/best.md. Settings were chosen on the even photos, in order of name."""

import json
import re
import zipfile
from dataclasses import replace

import numpy as np

import retaug
from retaug.common.files import data_folder, digest
from retaug.evaluation.intervals import mean_interval
from retaug.evaluation.metrics import caption_columns
from retaug.everyday.things import is_held_out, sentences
from retaug.readers.base import UNSTEERED
from retaug.retrieval.encoders import Features
from retaug.tasks import PHOTOS
from retaug.tasks.task import Encoded

ALSO_CALLED = {
    "person": "man woman men women people boy girl child children lady guy kid player skier "
    "surfer baby",
    "bicycle": "bike", "airplane": "plane jet", "couch": "sofa", "tv": "television",
    "refrigerator": "fridge", "teddy bear": "teddy", "donut": "doughnut", "oven": "stove",
    "tennis racket": "racquet", "cat": "kitten", "dog": "puppy", "cow": "cattle",
}  # fmt: skip
AMBIGUOUS = {"hot dog", "teddy bear", "wine glass", "traffic light", "stop sign"}  # by last word
HIDDEN = 5  # regions


def photos(model, folder, part=slice(None)):
    """Each with its references, or with the words that name it."""
    with zipfile.ZipFile(data_folder() / folder / "trial_photos.zip") as archive:
        truth = json.loads(archive.read("references.json" if folder == "coco" else "names.json"))
        names = sorted(truth)[part]
        files = [archive.read(name) for name in names]
    encoder = PHOTOS.encoder(model.memory.encoder)
    features = Features(
        encoder, [*map(digest, files)], lambda n: PHOTOS.for_encoder(PHOTOS.read(files[n]))
    ).take(range(len(files)))
    return [
        (Encoded(PHOTOS, "", name, encoder.name, key, regions), truth[name])
        for name, key, regions in zip(names, encoder.keys(features), features, strict=True)
    ]


def explained(model, trial, **selection):
    return [model.explain(one, **selection) for one, _ in trial]


def cider(outputs, trial):
    """For each photo."""
    return caption_columns([one.output for one in outputs], [truth for _, truth in trial])["cider"]


def mentions(text, names):
    return any(re.search(rf"\b{name}(s|es)?\b", text) for name in names)


def named(explanations, trial):
    """For each photo, whether a caption of four words or more names it."""
    pairs = zip(explanations, trial, strict=True)
    return np.array([mentions(e.output, names) and len(e.tokens) > 3 for e, (_, names) in pairs])


def object_words(explanations):
    """Each written word that names one of COCO's classes: its explanation, place and boxes."""
    boxes = json.loads((data_folder() / "coco" / "trial_boxes.json").read_text("utf-8"))
    classes = {kind for own in boxes.values() for kind in own}
    kinds = {kind.split()[-1]: kind for kind in sorted(classes - AMBIGUOUS)}
    kinds |= {word: kind for kind, words in ALSO_CALLED.items() for word in words.split()}
    for one in (one for one in explanations if one.encoded.content_id in boxes):
        for place, word in enumerate(one.words):
            pair = " ".join(one.words[max(place - 1, 0) : place + 1]).removesuffix("s")
            forms = (word, word.removesuffix("s"), word.removesuffix("es"))
            kind = next((kinds[form] for form in forms if form in kinds), None)
            if kind and pair not in AMBIGUOUS:
                yield one, place, boxes[one.encoded.content_id].get(kind, [])


def lies_in(region, boxes):
    y, x = (np.array(divmod(region, 7)) + 0.5) / 7
    return any(left <= x <= right and top <= y <= bottom for left, top, right, bottom in boxes)


def pointing(explanations):
    """For each word with a box: whether the hottest region lies in it, and the center."""
    words = [word for word in object_words(explanations) if word[2]]
    return np.array([(lies_in(e.regions[n].argmax(), b), lies_in(24, b)) for e, n, b in words])


def hiding_costs(explanations):
    """For each word with a box: the nats that it loses when its hottest regions are hidden, and
    when as many others are. A hidden region is that of the average photo."""
    draw, costs = np.random.default_rng(0), []
    for one, place, _ in (word for word in object_words(explanations) if word[2]):
        order, scores = np.argsort(-one.regions[place].ravel()), []
        for hidden in (order[:0], order[:HIDDEN], draw.permutation(order[HIDDEN:])[:HIDDEN]):
            regions = one.encoded.regions.copy()
            regions[hidden] = one.reader.center
            source = replace(one.encoded, regions=regions)
            scores.append(one.reader.score(source, [one.context], one.words, UNSTEERED)[0, place])
        costs.append(scores[0] - np.array(scores[1:]))
    return np.array(costs)


def doubts(explanations):
    """Of the words that name a class: how many are marked, have no box, both; and all of them."""
    words = list(object_words(explanations))
    marked = np.array([bool(one.tokens[place].doubtful) for one, place, _ in words])
    absent = np.array([not boxes for _, _, boxes in words])
    return int(marked.sum()), int(absent.sum()), int((marked & absent).sum()), len(words)


def report(model):
    coco, objects = photos(model, "coco"), photos(model, "objects")
    own, of_objects = explained(model, coco), explained(model, objects)
    withheld = [replace(one.context, withheld=True) for one in own]
    found = {
        "own": own,
        "withheld": model.reader.generate([e for e, _ in coco], withheld, UNSTEERED),
    }
    if model.reader.reads_neighbors:
        found |= {name: explained(model, coco, neighbor=name) for name in ("none", "random")}
    scores = {name: cider(outputs, coco) for name, outputs in found.items()}
    right = named(of_objects, objects)
    for title, part in (("all", slice(None)), ("odd", slice(1, None, 2))):
        costs = hiding_costs(own[part])
        print(title, {name: round(float(each[part].mean()), 3) for name, each in scores.items()})
        print("  named", right[part].sum(), "of", len(right[part]))
        print("  pointing, and the center", pointing(own[part]).mean(0), "of", len(costs))
        print("  hiding", costs.mean(0), "more for", np.mean(costs[:, 0] > costs[:, 1]))
        print("  marked, without a box, both, all", doubts(own[part]))
    things = [sentences().get(one.neighbors[0].id) for one in of_objects]
    for held_out in (True, False):
        pairs = [(e, t) for e, t in zip(of_objects, things, strict=True) if t]
        written = [
            mentions(e.output, [t.input]) for e, t in pairs if is_held_out(t.input) == held_out
        ]
        print(
            "held out" if held_out else "trained on",
            "nearest thing written",
            sum(written),
            len(written),
        )


def own_names(model):
    """Each thing's name is put into a line of a user's, and all the lines are added at once."""
    objects, coco = photos(model, "objects"), photos(model, "coco")
    forms = ["a {} named Zorblax", "O'Malley's {}", "Acme {} 2.5 oz", "Biscuit the {}"]
    lines = [forms[n // 2 % 4].format(names[0]) for n, (_, names) in enumerate(objects)]
    found = explained(model.with_memory(lines, add=True), [*objects, *coco])
    opened = np.array([[one.output.startswith(line) for line in lines] for one in found])
    own, other = opened.diagonal(), (opened & ~np.eye(*opened.shape, dtype=bool)).any(1)
    longer = [len(one.output) > len(line) for one, line in zip(found, lines, strict=False)]
    for title, part in (("all", slice(None)), ("odd", slice(1, None, 2))):
        others = [*other[: len(lines)][part], *other[len(lines) :][part]]
        print(
            title,
            "own name",
            own[part].sum(),
            "of",
            len(own[part]),
            "with a scene",
            (own & longer)[part].sum(),
        )
        print("  another's name", sum(others), "of", len(others))


def contrast(name):
    """CIDEr on the COCO photos, and the paired difference from the model's control."""
    models = retaug.load(name), retaug.load(f"{name}-control")
    coco = photos(models[0], "coco")
    own, control = (cider(explained(model, coco), coco) for model in models)
    print(name, own.mean(), "control", control.mean(), mean_interval(own - control))


if __name__ == "__main__":
    for name in ("everyday/best", "everyday/best-control"):
        print(name)
        report(retaug.load(name))
    own_names(retaug.load("everyday/best"))
    contrast("everyday/best")
    contrast("everyday/arnet")
