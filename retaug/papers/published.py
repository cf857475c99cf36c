"""The two papers: what each proposes, which of our models make up its tables, and its figures.

Each published figure is one run.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from retaug.evaluation import comparison
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import Results
from retaug.store.cards import Card
from retaug.tasks import PHOTOS
from retaug.tasks.variants import SYSTEMS


class Paper(NamedTuple):
    name: str
    short_title: str
    citation: str
    url: str
    proposal: str  # in two sentences
    differences: str  # how our runs differ from the paper's


RETRIEVAL = Paper(
    "retrieval",
    "Retrieval augmentation",
    "Ramos and others, 2021",
    "https://arxiv.org/abs/2102.13030",
    "A network should do better if it also reads the answer of its nearest training example, its "
    "neighbor. The neighbor reaches the LSTM by two paths: as its first cell state, and through a "
    "second level of attention, which weighs it against the input.",
    "“Too close to call” is no refutation: it says that our runs cannot tell the difference from "
    "chance. We use the paper's datasets, but our LSTMs are smaller, with 256 units for captions "
    "and 128 for reviews where it has 512, and they train for fewer epochs. Our word vectors are "
    "learned from the training text, and a smaller encoder finds a review's neighbor. We also "
    "normalize the two things that level 2 weighs, so that neither wins by its size. And our "
    "baselines score higher than the paper's, which leaves retrieval less to add.",
)
ARNET = Paper(
    "arnet",
    "ARNet",
    "Chen and others, 2018",
    "https://arxiv.org/abs/1803.11439",
    "A decoder is trained on the true previous word but must run on its own, so in use it reaches "
    "states that training never showed it. ARNet, a second LSTM, makes each state keep enough to "
    "recover the one before, which should narrow that gap and improve the captions.",
    "“Too close to call” is no refutation: it says that our runs cannot tell the difference from "
    "chance. The paper's captioners have 512 units and learn from COCO; ours have 256 and learn "
    "from Flickr8k, which is far smaller. Our code models are half as wide as the paper's, and "
    "have another split. We choose ARNet's weight λ on validation data, and compare with a control "
    "that gets the same extra training without ARNet, which the paper does not have. Its distances "
    "are taken in another way, which makes them larger. So compare each claim's direction, and not "
    "its size.",
)
PAPERS = {paper.name: paper for paper in (RETRIEVAL, ARNET)}


class Table(NamedTuple):
    """The models that `retaug reproduce` trains together."""

    dataset: str
    title: str
    variants: tuple[str, ...]
    seeds: int = 3  # of the variants that a study contrasts


class PublishedGaps(NamedTuple):
    """Each distance without ARNet and with it. The paper takes them in another way than we do."""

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
_ARNET_CAPTIONS = {  # CIDEr on COCO
    "encdec":          .961,
    "encdec-zoneout":  .941,
    "encdec-sampling": .975,
    "encdec-arnet":    .988,
    "baseline":        .996,
    "zoneout":         .975,
    "sampling":        1.006,
    "arnet":           1.034,
}  # fmt: skip
# ARNet's paper trains no control: it compares with the plain model.
_PLAIN_MODELS = {"arnet-control": "baseline", "encdec-control": "encdec"}
_ATTENTIVE_ON_COCO = PublishedGaps("COCO", d_pw=(0.760, 0.595), d_mc=(0.773, 0.491))
_GAPS = {
    ("everyday", "arnet"): _ATTENTIVE_ON_COCO,
    ("flickr8k", "arnet"): _ATTENTIVE_ON_COCO,
    ("flickr8k", "encdec-arnet"): PublishedGaps("COCO", d_pw=(0.719, 0.561), d_mc=(0.747, 0.514)),
    ("habeas", "arnet"): PublishedGaps("code", d_pw=(0.712, 0.465), d_mc=(0.594, 0.322)),
    ("habeas", "encdec-arnet"): PublishedGaps("code", d_pw=(0.722, 0.699), d_mc=(0.643, 0.641)),
}
_DIGITS = {"baseline": 0.914, "dropout": 0.925, "zoneout": 0.931, "arnet": 0.933}
# By dataset and variant. ARNet's captions are left out: they are of COCO, on another scale.
_SCORES = {
    "flickr8k": {
        name: dict(zip(_CAPTION_METRICS, row, strict=True)) for name, row in _CAPTIONS.items()
    },
    "imdb": {name: {"accuracy": accuracy} for name, accuracy in _REVIEWS.items()},
    "habeas": {name: {"bleu4": bleu, "rouge_l": rouge} for name, (bleu, rouge) in _CODE.items()},
    "pmnist": {name: {"accuracy": accuracy} for name, accuracy in _DIGITS.items()},
}


def published_gaps(card: Card) -> PublishedGaps | None:
    """The paper's distances for this kind of ARNet, if it has them."""
    return _GAPS.get((card.data.source, card.variant_name))


def published_scores(results: Results) -> dict[str, float]:
    """The paper's scores for this model; empty if it has none on this dataset."""
    variant = results.card.variant_name if results.card else ""
    return _SCORES.get(results.data.source, {}).get(variant, {})


# The earlier systems' scores on COCO, as ARNet's paper cites them,
# from the lowest BLEU-4 to the highest.
COCO = {
    "nic":                {"bleu1": .666, "bleu4": .203},
    "soft-attention":     {"bleu1": .707, "bleu4": .243, "meteor": .239},
    "m-rnn":              {"bleu1": .670, "bleu4": .250},
    "hard-attention":     {"bleu1": .718, "bleu4": .250, "meteor": .230},
    "reviewnet":          {"bleu4": .290, "meteor": .237, "cider": .886},
    "semantic-attention": {"bleu1": .709, "bleu4": .304, "meteor": .243},
    "lstm-a5":            {"bleu1": .730, "bleu4": .325, "meteor": .251, "cider": .986},
}  # fmt: skip


def score_in(paper: Paper, dataset: str, variant: str, metric: str) -> float | None:
    """That paper's score for its counterpart of our model. ARNet's captions are of COCO."""
    if paper is ARNET and dataset == "flickr8k":
        return _ARNET_CAPTIONS.get(variant) if metric == "cider" else None
    return _SCORES.get(dataset, {}).get(variant, {}).get(metric)


def difference_in(
    paper: Paper, dataset: str, metric: str, variant: str, control: str
) -> float | None:
    """That paper's score for `variant`, minus its score for `control` or for the plain model."""
    if metric == "d_pw":
        without, with_arnet = _GAPS[dataset, variant].d_pw
        return with_arnet - without
    first = score_in(paper, dataset, _PLAIN_MODELS.get(control, control), metric)
    second = score_in(paper, dataset, variant, metric)
    return None if first is None or second is None else second - first


def systems(models: Sequence[Results]) -> dict[str, Results]:
    """The earlier captioners among these models, by variant and in the published order."""
    captioners = (model for model in models if model.data.task is PHOTOS)
    by_variant = {model.name.partition("/")[2]: model for model in captioners}
    return {name: by_variant[name] for name in COCO if name in by_variant}


def rows(earlier: dict[str, Results]) -> list[dict[str, str]]:
    """A table of the `systems`, with our scores beside the published ones."""
    table = []
    for name, results in earlier.items():
        row = {"Model": name}
        for metric in ("bleu4", "cider"):
            interval = comparison.interval(results, metric)
            row[f"{TITLES[metric]} here"] = "{:.3f} ({:.3f} to {:.3f})".format(*interval)
        for metric in ("bleu1", "bleu4", "meteor", "cider"):
            score = COCO[name].get(metric)
            row[f"{TITLES[metric]} on COCO, published"] = f"{score:.3f}" if score else "–"
        table.append(row)
    return table


def order(earlier: dict[str, Results]) -> str:
    """A paragraph on whether the `systems` keep their published order by BLEU-4, pair by pair."""
    verdicts = [
        comparison.compare(earlier[lower], earlier[higher], "bleu4").verdict
        for lower, higher in combinations(earlier, 2)
        if COCO[lower]["bleu4"] < COCO[higher]["bleu4"]
    ]
    kept = verdicts.count("better")
    reversals = verdicts.count("worse")
    unclear = len(verdicts) - kept - reversals
    outcome = "does not hold" if reversals else "is not contradicted" if unclear else "holds"
    return (
        f"The published order by BLEU-4 {outcome} here. Of {len(verdicts)} pairs of systems, "
        f"{kept} keep their order, {reversals} reverse it, and {unclear} are too close to call. "
        "Each was trained once. The published scores are on COCO, another dataset, and each paper "
        "had its own encoder and search; here all share one."
    )
