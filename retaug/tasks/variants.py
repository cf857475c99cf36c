"""Every variant, as a row of settings."""

from dataclasses import dataclass, replace

from retaug.data.dataset import Task
from retaug.errors import RetaugError
from retaug.memory.hub import STRONGER_PHOTO_ENCODER
from retaug.memory.words import TargetKind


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
    dropout: float = 0.5  # before the output layer
    arnet_from: float = 0.0  # the part of a single run after which ARNet joins it
    neighbors: int = 1  # how many the network reads
    vote: bool = False  # the neighbors' labels also count directly toward a class's score
    tuned_keys: bool = False
    encoder: str | None = None  # in place of the dataset's
    bidirectional: bool = False
    direct: bool = False  # a decoder's context also reaches the output past the LSTM
    beam: int = 1  # of the search, unless another is asked for
    length_power: float = 0.0  # the search ranks its captions by log-probability / length ** this
    budget: str = "default"  # the recipe that trains it, unless the paper's is asked for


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
_BEST = Variant("Best, without retrieval", tuned_keys=True, budget="best")
_BEST_CAPTIONER = replace(
    _BEST, encoder=STRONGER_PHOTO_ENCODER, direct=True, dropout=0.3, beam=5, length_power=0.75
)
_BEST_READER = replace(_BEST, bidirectional=True, first_words=150, last_words=350)
_COMMENTER = Variant("No retrieval", width=128, dropout=0.2)
_PIXEL_READER = Variant("Plain LSTM", width=128, attention=False, dropout=0.0)


def _for_code(prefix: str, name: str, base: Variant) -> dict[str, Variant]:
    def titled(title: str) -> str:
        return f"{base.title}, {title}" if prefix else title[0].upper() + title[1:]

    return {
        name: base,
        f"{prefix}zoneout": replace(base, title=titled("zoneout"), zoneout=0.05),
        f"{prefix}sampling": replace(base, title=titled("scheduled sampling"), sampling=0.25),
        f"{prefix}arnet": replace(
            base, title=titled("ARNet"), reconstruction=0.005, arnet_from=0.5
        ),
    }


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
        "best": replace(_retrieving(_BEST_CAPTIONER, "Best", "words"), neighbors=8),
        "best-control": _BEST_CAPTIONER,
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
        "best": replace(_retrieving(_BEST_READER, "Best", "avg"), neighbors=64, vote=True),
        "best-control": _BEST_READER,
    },
    "comment": {
        **_for_code("", "baseline", _COMMENTER),
        **_for_code(
            "encdec-", "encdec", replace(_COMMENTER, title="Encoder-decoder", attention=False)
        ),
        "icr-weighted": _retrieving(_COMMENTER, "Retrieval, norm-weighted words", "weighted"),
    },
    "digit": {
        "baseline": _PIXEL_READER,
        "dropout": replace(_PIXEL_READER, title="Dropout", dropout=0.1),
        "zoneout": replace(_PIXEL_READER, title="Zoneout", zoneout=0.15),
        "arnet": replace(_PIXEL_READER, title="ARNet", reconstruction=0.001, arnet_from=2 / 3),
    },
}


def find_variant(task: Task, name: str) -> Variant:
    if name not in VARIANTS[task]:
        raise RetaugError(f"There is no variant {name!r}; use one of {', '.join(VARIANTS[task])}.")
    return VARIANTS[task][name]
