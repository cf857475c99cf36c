"""What an explanation costs beyond its encoder."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from PIL import ImageOps

from retaug.api import load
from retaug.bench.measuring import Measurement, in_turns, ratio, timed
from retaug.common.hub import PHOTO_ENCODER, SHARED_ENCODER, TEXT_ENCODER
from retaug.data.formats.photos import read_photo
from retaug.data.sets import samples
from retaug.retrieval import encoders
from retaug.retrieval.siglip import photo_tower
from retaug.tasks import PHOTOS, REVIEWS

_ROUNDS = 31


def explain() -> Iterator[Measurement]:
    photo, review = read_photo(samples.photo_path("astronaut")), samples.REVIEWS["mixed"]
    captioner, classifier, other = map(
        load, (PHOTOS.published_model, REVIEWS.published_model, "flickr8k/arnet")
    )
    explanation = captioner.explain(photo)
    # The bare passes get their input ready-made: no resizing, no tokenizing.
    resnet, minilm = encoders.photo_network(PHOTO_ENCODER), encoders.text_network(TEXT_ENCODER)
    pieces = minilm.tokenizer([review], return_tensors="pt").to(minilm.device)
    whole = partial(captioner.explain, photo)
    everyday, own = load(PHOTOS.default_model), ImageOps.mirror(photo)  # so that it is no sample
    siglip = torch.no_grad()(photo_tower(SHARED_ENCODER))
    siglip = partial(siglip, encoders.pixels(SHARED_ENCODER, [own]))
    pairs: dict[str, tuple[Callable[[], object], Callable[[], object]]] = {
        "explain a photo / its encoder's bare pass": (
            whole,
            partial(torch.no_grad()(resnet), encoders.pixels(PHOTO_ENCODER, [photo])),
        ),
        "the same for everyday/best": (partial(everyday.explain, own), siglip),
        "the sources of its words / its encoder's bare pass": (
            partial(everyday.sources, everyday.explain(own)),
            siglip,
        ),
        "explain a review / its encoder's bare pass": (
            partial(classifier.explain, review),
            partial(torch.no_grad()(minilm[0].auto_model), **pieces),
        ),
        "swap a photo's neighbor / explain it": (
            partial(captioner.explain, explanation, neighbor="random"),
            whole,
        ),
        "add a variant to Compare / explain the photo": (
            partial(other.explain, explanation),
            whole,
        ),
    }
    for name, (work, reference) in pairs.items():
        yield ratio(name, *in_turns(partial(timed, work), partial(timed, reference), _ROUNDS))
