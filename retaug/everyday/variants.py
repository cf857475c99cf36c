"""The everyday models, and how long each is trained."""

from dataclasses import replace

from retaug.common.hub import SHARED_ENCODER
from retaug.networks.settings import Network, Retrieval, Search
from retaug.tasks.variants import MemorySettings, Recipe, Variant

_FIRST_CONTROL = Variant(
    "Everyday, first stage without retrieval",
    Network("copying_decoder", dropout=0.15),
    search=Search(beam=3, length_power=1.1, most_uses=1),
    memory=MemorySettings(SHARED_ENCODER, open_vocabulary=True, things=True),
    recipe="everyday",
)
_CONTROL = _FIRST_CONTROL.but(
    "Everyday, without retrieval",
    network=replace(_FIRST_CONTROL.network, options={"grounded": True}),
    continues="first-stage-control",
    recipe="grounding",
)
_KEYWORDS = Retrieval("words", neighbors=8)
_BEST = _CONTROL.but("Everyday", retrieval=_KEYWORDS, continues="first-stage")
_SHORT = "everyday-continued"
VARIANTS = {
    "best": _BEST,
    "best-control": _CONTROL,
    "arnet": replace(_BEST.continued("ARNet", "best", arnet=0.3), recipe=_SHORT),
    "arnet-control": replace(_BEST.continued("Control without ARNet", "best"), recipe=_SHORT),
    "first-stage": _FIRST_CONTROL.but("Everyday, first stage", retrieval=_KEYWORDS),
    "first-stage-control": _FIRST_CONTROL,
}
RECIPES = {
    "everyday": Recipe(
        "everyday", epochs=3, batch=64, rate=4e-3, schedule="late", weight_decay=0.05,
        optimizer="soap", region_dropout=0.2, smoothing=0.1, neighbor_dropout=0.03,
        input_dropout=0.05, own_words=0.15, bfloat16=True,
    ),
    "grounding": Recipe(
        "grounding", epochs=1, batch=48, rate=1.5e-3, schedule="late", weight_decay=0.02,
        optimizer="soap", region_dropout=0.1, smoothing=0.1, neighbor_dropout=0.04,
        input_dropout=0.07, own_words=0.1, bfloat16=True, epoch_share=0.5, wrong_neighbors=0.15,
        names=0.1, most_photos=500, most_validation=200, most_captions=3,
    ),
}  # fmt: skip
RECIPES[_SHORT] = replace(RECIPES["grounding"], name=_SHORT, batch=32, rate=1e-3, epoch_share=0.25)
