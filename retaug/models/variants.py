"""Every variant, as a row of settings."""

from dataclasses import dataclass, replace

from retaug.data.dataset import Task
from retaug.errors import RetaugError
from retaug.retrieval.words import TargetKind


@dataclass(frozen=True)
class Variant:
    """Stored in each card. A new setting needs a default that keeps old cards' meaning."""

    title: str
    width: int = 256
    attention: bool = True  # level 1; without it the source is seen once, at the start
    target: TargetKind | None = None  # f(y); None is no retrieval
    initial_memory: bool = False
    multi_level: bool = False
    normalized: bool = True  # standardize f(y), and layer-normalize both level-2 candidates
    exclude_group: bool = True  # never retrieve from the input's own group
    head_start: float = 0.0  # added to the neighbor's level-2 score, to bring about a collapse
    zoneout: float = 0.0
    sampling: float = 0.0  # the probability that scheduled sampling reaches at the end
    continues: str | None = None  # the stage-1 variant whose weights this one starts from
    reconstruction: float = 0.0  # ARNet's lambda
    warm_up_epochs: int = 0  # in which ARNet learns against a frozen decoder
    first_words: int = 100  # a longer text is read from both ends
    last_words: int = 300


def _retrieving(base: Variant, title: str, target: TargetKind) -> Variant:
    return replace(base, title=title, target=target, initial_memory=True, multi_level=True)


def _ablations(prefix: str, full: Variant) -> dict[str, Variant]:
    return {
        f"{prefix}-memory-only": replace(
            full, title="Retrieval, initial memory only", multi_level=False
        ),
        f"{prefix}-attention-only": replace(
            full, title="Retrieval, attention only", initial_memory=False
        ),
    }


def _with_arnet(base: Variant, name: str, title: str) -> Variant:
    return replace(base, title=title, continues=name, reconstruction=0.001, warm_up_epochs=1)


_CAPTIONER = Variant("No retrieval")
_ENCDEC = Variant("Encoder-decoder", attention=False)
_ICR = _retrieving(_CAPTIONER, "Retrieval, norm-weighted words", "weighted")
_READER = Variant("No retrieval", width=128)
_SAR = _retrieving(_READER, "Retrieval, mean words", "avg")

VARIANTS: dict[Task, dict[str, Variant]] = {
    "caption": {
        "baseline": _CAPTIONER,
        "icr-avg": _retrieving(_CAPTIONER, "Retrieval, mean words", "avg"),
        "icr-weighted": _ICR,
        "icr-contextual": _retrieving(_CAPTIONER, "Retrieval, sentence vector", "contextual"),
        **_ablations("icr", _ICR),
        "zoneout": replace(_CAPTIONER, title="Zoneout", zoneout=0.05),
        "sampling": replace(_CAPTIONER, title="Scheduled sampling", sampling=0.25),
        "arnet": _with_arnet(_CAPTIONER, "baseline", "ARNet"),
        "arnet-control": replace(_CAPTIONER, title="Extra epochs, no ARNet", continues="baseline"),
        "encdec": _ENCDEC,
        "encdec-zoneout": replace(_ENCDEC, title="Encoder-decoder, zoneout", zoneout=0.05),
        "encdec-sampling": replace(_ENCDEC, title="Encoder-decoder, sampling", sampling=0.25),
        "encdec-control": replace(
            _ENCDEC, title="Encoder-decoder, extra epochs", continues="encdec"
        ),
        "encdec-arnet": _with_arnet(_ENCDEC, "encdec", "Encoder-decoder, ARNet"),
        "icr-arnet": _with_arnet(_ICR, "icr-weighted", "Retrieval with ARNet"),
        "icr-raw": replace(_ICR, title="Retrieval, not normalized", normalized=False),
    },
    "label": {
        "baseline": _READER,
        "sar-signs": _retrieving(_READER, "Retrieval, signs", "signs"),
        "sar-avg": _SAR,
        "sar-weighted": _retrieving(_READER, "Retrieval, norm-weighted words", "weighted"),
        "sar-contextual": _retrieving(_READER, "Retrieval, sentence vector", "contextual"),
        **_ablations("sar", _SAR),
        "sar-raw": replace(
            _SAR,
            title="Retrieval, collapsed on purpose",
            normalized=False,
            exclude_group=False,
            head_start=20.0,
        ),
    },
}


def find_variant(task: Task, name: str) -> Variant:
    if name not in VARIANTS[task]:
        raise RetaugError(f"There is no variant {name!r}; use one of {', '.join(VARIANTS[task])}.")
    return VARIANTS[task][name]
