"""The two papers' tables and claims. Each published figure is one run.

The systems that ARNet's tables compare with, beside their published scores on COCO.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from retaug.evaluation import comparison
from retaug.evaluation.results import Results
from retaug.store.cards import Card
from retaug.tasks.variants import SYSTEMS


class Table(NamedTuple):
    dataset: str
    title: str
    variants: tuple[str, ...]
    seeds: int = 3  # of the variants that a study contrasts


class Claim(NamedTuple):
    dataset: str
    text: str
    control: str
    variant: str
    metric: str


class PublishedGaps(NamedTuple):
    """Each without ARNet and with it, and under another protocol than our scores."""

    data: str
    d_pw: tuple[float, float]
    d_mc: tuple[float, float]


_ABLATIONS = ("memory-only", "attention-only", "raw")
_TARGETS = ("avg", "weighted", "contextual")
_ATTENTIVE = ("baseline", "zoneout", "sampling", "arnet-control", "arnet")
_ENCDECS = ("encdec", "encdec-zoneout", "encdec-sampling", "encdec-control", "encdec-arnet")
TABLES = {
    "everyday": Table(
        "everyday",
        "The everyday captioner",
        ("best-control", "best", "arnet-control", "arnet"),
        seeds=1,
    ),
    "best-captions": Table("flickr8k", "The best captioner", ("best-control", "best")),
    "best-reviews": Table("imdb", "The best classifier", ("best-control", "best")),
    "best-code": Table("habeas", "The best code model", ("best",)),
    "captions": Table(
        "flickr8k",
        "Retrieval for captions",
        ("baseline", *(f"icr-{name}" for name in (*_TARGETS, *_ABLATIONS))),
    ),
    "arnet": Table(
        "flickr8k",
        "ARNet, zoneout and scheduled sampling",
        (*_ATTENTIVE, *_ENCDECS, "icr-arnet"),
    ),
    "systems": Table("flickr8k", "The systems that ARNet is compared with", tuple(SYSTEMS)),
    "reviews": Table(
        "imdb",
        "Retrieval for reviews",
        ("baseline", *(f"sar-{name}" for name in ("signs", *_TARGETS, *_ABLATIONS))),
    ),
    "code": Table(
        "habeas",
        "Code comments",
        (*_ENCDECS, *_ATTENTIVE, "reviewnet", "icr-weighted"),
        seeds=1,
    ),
    "digits": Table(
        "pmnist",
        "Permuted digits",
        ("baseline", "dropout", "zoneout", "arnet-control", "arnet"),
        seeds=1,
    ),
}

_CAPTION_METRICS = (
    "bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", "cider", "spice", "bertscore",
)  # fmt: skip
_CAPTIONS = {
    "baseline":           (.5541, .3848, .2554, .1691, .1948, .4421, .4526, .1353, .4945),
    "icr-avg":            (.6044, .4199, .2838, .1921, .1995, .4537, .4815, .1400, .5141),
    "icr-weighted":       (.6080, .4251, .2857, .1896, .2002, .4583, .4897, .1364, .5250),
    "icr-contextual":     (.5831, .4023, .2689, .1788, .1992, .4476, .4643, .1373, .5064),
    "icr-memory-only":    (.5971, .4188, .2817, .1877, .2016, .4548, .4822, .1377, .5263),
    "icr-attention-only": (.5908, .4134, .2782, .1873, .2030, .4534, .4926, .1371, .5260),
}  # fmt: skip
_REVIEWS = {
    "baseline": 0.8930,
    "sar-signs": 0.8914,
    "sar-avg": 0.8983,
    "sar-weighted": 0.8978,
    "sar-contextual": 0.8963,
    "sar-memory-only": 0.8935,
    "sar-attention-only": 0.8949,
}
_CODE = {  # BLEU-4, ROUGE-L
    "encdec":          (.047, .188),
    "encdec-zoneout":  (.047, .181),
    "encdec-sampling": (.051, .194),
    "encdec-arnet":    (.058, .213),
    "baseline":        (.088, .256),
    "zoneout":         (.086, .220),
    "sampling":        (.089, .270),
    "reviewnet":       (.057, .200),
    "arnet":           (.120, .289),
}  # fmt: skip
_ATTENTIVE_ON_COCO = PublishedGaps("COCO", d_pw=(0.760, 0.595), d_mc=(0.773, 0.491))
_GAPS = {
    ("everyday", "arnet"): _ATTENTIVE_ON_COCO,
    ("flickr8k", "arnet"): _ATTENTIVE_ON_COCO,
    ("flickr8k", "encdec-arnet"): PublishedGaps("COCO", d_pw=(0.719, 0.561), d_mc=(0.747, 0.514)),
    ("habeas", "arnet"): PublishedGaps("code", d_pw=(0.712, 0.465), d_mc=(0.594, 0.322)),
    ("habeas", "encdec-arnet"): PublishedGaps("code", d_pw=(0.722, 0.699), d_mc=(0.643, 0.641)),
}
_DIGITS = {"baseline": 0.914, "dropout": 0.925, "zoneout": 0.931, "arnet": 0.933}
# By dataset and variant. ARNet's captions are on COCO, another scale, so only its claims are here.
_SCORES = {
    **{
        ("flickr8k", n): dict(zip(_CAPTION_METRICS, row, strict=True))
        for n, row in _CAPTIONS.items()
    },
    **{("imdb", name): {"accuracy": accuracy} for name, accuracy in _REVIEWS.items()},
    **{
        ("habeas", name): dict(zip(("bleu4", "rouge_l"), row, strict=True))
        for name, row in _CODE.items()
    },
    **{("pmnist", name): {"accuracy": accuracy} for name, accuracy in _DIGITS.items()},
}

_PAIRS = (
    ("the attentive decoder's", "arnet-control", "arnet"),
    ("the encoder-decoder's", "encdec-control", "encdec-arnet"),
)
CLAIMS = (
    *(
        Claim("flickr8k", text, control, variant, "cider")
        for text, control, variant in (
            ("Retrieval improves captions", "baseline", "icr-weighted"),
            ("Norm-weighted words beat mean words", "icr-avg", "icr-weighted"),
            ("They beat sentence vectors too", "icr-contextual", "icr-weighted"),
            ("The initial memory alone helps", "baseline", "icr-memory-only"),
            ("Multi-level attention alone helps", "baseline", "icr-attention-only"),
            ("ARNet improves the attentive decoder", "arnet-control", "arnet"),
            ("ARNet improves the encoder-decoder", "encdec-control", "encdec-arnet"),
            ("ARNet beats zoneout", "zoneout", "arnet"),
            ("ARNet beats scheduled sampling", "sampling", "arnet"),
        )
    ),
    *(Claim("flickr8k", f"ARNet narrows {whose} gap", a, b, "d_pw") for whose, a, b in _PAIRS),
    *(
        Claim("imdb", text, control, variant, "accuracy")
        for text, control, variant in (
            ("Retrieval improves sentiment", "baseline", "sar-avg"),
            ("Mean words beat signs", "sar-signs", "sar-avg"),
            ("Both paths beat the initial memory alone", "sar-memory-only", "sar-avg"),
            ("Both paths beat attention alone", "sar-attention-only", "sar-avg"),
        )
    ),
    *(
        Claim("habeas", f"Code: {text}", control, variant, metric)
        for text, control, variant, metric in (
            ("ARNet improves the attentive decoder", "arnet-control", "arnet", "bleu4"),
            ("ARNet improves the encoder-decoder", "encdec-control", "encdec-arnet", "bleu4"),
            ("ARNet beats zoneout", "zoneout", "arnet", "bleu4"),
            ("ARNet beats scheduled sampling", "sampling", "arnet", "bleu4"),
            ("attention improves comments", "encdec", "baseline", "bleu4"),
            *((f"ARNet narrows {whose} gap", a, b, "d_pw") for whose, a, b in _PAIRS),
        )
    ),
    *(
        Claim("pmnist", f"Digits: {text}", control, variant, "accuracy")
        for text, control, variant in (
            ("ARNet beats the plain LSTM", "arnet-control", "arnet"),
            ("ARNet beats dropout", "dropout", "arnet"),
            ("ARNet beats zoneout", "zoneout", "arnet"),
            ("dropout beats the plain LSTM", "baseline", "dropout"),
            ("zoneout beats the plain LSTM", "baseline", "zoneout"),
        )
    ),
)
# What neither paper tried.
QUESTIONS = (
    Claim("everyday", "Retrieval improves the everyday captioner", "best-control", "best", "cider"),
    Claim("flickr8k", "Retrieval improves the best captioner", "best-control", "best", "cider"),
    Claim("flickr8k", "Retrieval improves the best captioner", "best-control", "best", "bleu4"),
    Claim("imdb", "Retrieval improves the best classifier", "best-control", "best", "accuracy"),
    Claim("habeas", "Retrieval improves code comments", "baseline", "icr-weighted", "bleu4"),
)
# Whether a narrower gap is more than states that crowd together, or wording.
CHECKS = tuple(
    Claim("everyday", f"Everyday: ARNet {does}", "arnet-control", "arnet", metric)
    for does, metric in (
        ("narrows the gap", "d_pw"),
        ("lowers the relative gap", "d_pw_ratio"),
        ("lowers the cost of a mistake", "mistake_cost"),
        ("improves the captions", "cider"),
    )
) + tuple(
    Claim(dataset, f"{prefix}ARNet lowers {whose} {what}", control, variant, metric)
    for dataset, prefix in (("flickr8k", ""), ("habeas", "Code: "))
    for whose, control, variant in _PAIRS
    for what, metric in (("relative gap", "d_pw_ratio"), ("cost of a mistake", "mistake_cost"))
)


def published_gaps(card: Card) -> PublishedGaps | None:
    """For this kind of ARNet, if the paper has it."""
    return _GAPS.get((card.data.source, card.variant_name))


def published_scores(results: Results) -> dict[str, float]:
    variant = results.card.variant_name if results.card else ""
    return _SCORES.get((results.data.source, variant), {})


# As ARNet's paper cites them, from the lowest BLEU-4 to the highest.
COCO = {
    "nic":                {"bleu1": .666, "bleu4": .203},
    "soft-attention":     {"bleu1": .707, "bleu4": .243, "meteor": .239},
    "m-rnn":              {"bleu1": .670, "bleu4": .250},
    "hard-attention":     {"bleu1": .718, "bleu4": .250, "meteor": .230},
    "reviewnet":          {"bleu4": .290, "meteor": .237, "cider": .886},
    "semantic-attention": {"bleu1": .709, "bleu4": .304, "meteor": .243},
    "lstm-a5":            {"bleu1": .730, "bleu4": .325, "meteor": .251, "cider": .986},
}  # fmt: skip
_PUBLISHED_TITLES = {"bleu1": "BLEU-1", "bleu4": "BLEU-4", "meteor": "METEOR", "cider": "CIDEr"}


def systems(models: Sequence[Results]) -> dict[str, Results]:
    named = {one.name.partition("/")[2]: one for one in models if one.data.task.has_regions}
    return {name: named[name] for name in COCO if name in named}


def rows(found: dict[str, Results]) -> list[dict[str, str]]:
    def ours(one: Results, metric: str) -> str:
        return "{:.3f} ({:.3f} to {:.3f})".format(*comparison.interval(one, metric))

    return [
        {"Model": name, "BLEU-4 here": ours(one, "bleu4"), "CIDEr here": ours(one, "cider")}
        | {
            f"{title} on COCO, published": f"{COCO[name][metric]:.3f}"
            if metric in COCO[name]
            else "–"
            for metric, title in _PUBLISHED_TITLES.items()
        }
        for name, one in found.items()
    ]


def order(found: dict[str, Results]) -> str:
    """Whether the published order by BLEU-4 holds, pair by pair."""
    pairs = [(a, b) for a, b in combinations(found, 2) if COCO[a]["bleu4"] < COCO[b]["bleu4"]]
    verdicts = [comparison.compare(found[a], found[b], "bleu4").verdict for a, b in pairs]
    held, turned = verdicts.count("better"), verdicts.count("worse")
    whole = "does not hold" if turned else "holds" if held == len(pairs) else "is not contradicted"
    return (
        f"The published order by BLEU-4 {whole} here. Of {len(pairs)} pairs of systems, {held} "
        f"keep their order, {turned} reverse it, and {len(pairs) - held - turned} are too close to "
        "call. Each was trained once. The published scores are on COCO, another dataset, and "
        "each paper had its own encoder and search; here all share one."
    )
