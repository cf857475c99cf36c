"""The everyday models, and how long each is trained."""

from dataclasses import replace

from retaug.common.hub import SHARED_ENCODER
from retaug.networks.settings import Network, Retrieval, Search
from retaug.tasks.variants import MemorySettings, Recipe, Variant

_CONTROL = Variant(
    "Everyday, without retrieval",
    Network("copying_decoder", dropout=0.15, options={"grounded": True}),
    search=Search(beam=3, length_power=0.75, most_uses=1),
    memory=MemorySettings(SHARED_ENCODER, open_vocabulary=True, things=True),
    recipe="everyday",
)
_BEST = _CONTROL.but("Everyday", retrieval=Retrieval("words", neighbors=8))
_SHORT = "everyday-continued"
VARIANTS = {
    "best": _BEST,
    "best-control": _CONTROL,
    "arnet": replace(_BEST.continued("ARNet", "best", arnet=0.3), recipe=_SHORT),
    "arnet-control": replace(_BEST.continued("Control without ARNet", "best"), recipe=_SHORT),
}
RECIPES = {
    "everyday": Recipe(
        "everyday", epochs=3, batch=64, rate=4e-3, schedule="late", weight_decay=0.05,
        optimizer="soap", region_dropout=0.15, smoothing=0.1, neighbor_dropout=0.04,
        input_dropout=0.07, own_words=0.1, bfloat16=True, wrong_neighbors=0.1, names=0.07,
        wrong_details=0.3, most_photos=2000,
    ),
}  # fmt: skip
RECIPES[_SHORT] = replace(
    RECIPES["everyday"], name=_SHORT, epochs=1, batch=32, rate=1e-3, epoch_share=0.2
)
