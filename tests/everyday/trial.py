"""Measures the everyday captioner on the photos that served to choose its settings.
`python -m tests.everyday.trial` prints the figures of docs/background/best.md."""

import json
import re
import zipfile
from dataclasses import replace

import numpy as np

import retaug
from retaug.common.files import data_folder, digest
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
    """For each photo, whether its caption names it."""
    pairs = zip(explanations, trial, strict=True)
    return np.array([mentions(explanation.output, names) for explanation, (_, names) in pairs])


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
    scenes = photos(model, "coco")
    objects = photos(model, "objects")
    of_scenes = explained(model, scenes)
    of_objects = explained(model, objects)
    print("CIDEr", cider(of_scenes, scenes).mean())
    for title, explanations in (("scenes", of_scenes), ("things", of_objects)):
        print(title, "mean length", np.mean([len(e.tokens) for e in explanations]))
        print(title, "far from the memory", sum(e.far_from_memory for e in explanations))
    print("named", named(of_objects, objects).sum(), "of", len(objects))
    costs = hiding_costs(of_scenes)
    print("pointing, and the center", pointing(of_scenes).mean(0), "of", len(costs))
    print("hiding the hottest regions, and others", costs.mean(0))
    print("marked, without a box, both, all", doubts(of_scenes))


def against_control(model, control):
    """How many things each names: of all, and of those whose nearest neighbor was held out."""
    objects = photos(model, "objects")
    nearest = [sentences().get(e.neighbors[0].id) for e in explained(model, objects)]
    is_new = np.array([bool(thing and is_held_out(thing.input)) for thing in nearest])
    for captioner in (model, control):
        flags = named(explained(captioner, objects), objects)
        print(captioner.name, "names", flags.sum(), "and", flags[is_new].sum(), "of", is_new.sum())


def own_names(model):
    """Each thing's name is put into a line of a user's, and all the lines are added at once."""
    objects = photos(model, "objects")
    forms = ["a {} named Zorblax", "O'Malley's {}", "Acme {} 2.5 oz", "Biscuit the {}"]
    lines = [forms[n // 2 % 4].format(names[0]) for n, (_, names) in enumerate(objects)]
    explanations = explained(model.with_memory(lines, add=True), [*objects, *photos(model, "coco")])
    opened = np.array([[e.output.startswith(line) for line in lines] for e in explanations])
    right = opened.diagonal()
    wrong = (opened & ~np.eye(*opened.shape, dtype=bool)).any(1)
    longer = [len(e.output) > len(line) for e, line in zip(explanations, lines, strict=False)]
    print("own name", right.sum(), "of", len(right), "with a scene", (right & longer).sum())
    print("another's name", wrong.sum(), "of", len(wrong))


if __name__ == "__main__":
    report(retaug.load("everyday/best"))
    against_control(retaug.load("everyday/best"), retaug.load("everyday/best-control"))
    own_names(retaug.load("everyday/best"))
