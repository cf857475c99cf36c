"""The two papers' tables and claims. Each published figure is one run."""

from typing import NamedTuple

from retaug.studies.results import Results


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


_ABLATIONS = ("memory-only", "attention-only", "raw")
_TARGETS = ("avg", "weighted", "contextual")
_RIVALS = ("zoneout", "sampling", "arnet")
TABLES = {
    "everyday": Table("everyday", "The everyday captioner", ("best-control", "best")),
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
        "ARNet and its rivals",
        (
            *("baseline", "zoneout", "sampling", "arnet-control", "arnet"),
            *("encdec", "encdec-zoneout", "encdec-sampling", "encdec-control", "encdec-arnet"),
            "icr-arnet",
        ),
    ),
    "reviews": Table(
        "imdb",
        "Retrieval for reviews",
        ("baseline", *(f"sar-{name}" for name in ("signs", *_TARGETS, *_ABLATIONS))),
    ),
    "code": Table(
        "habeas",
        "Code comments",
        ("encdec", *(f"encdec-{name}" for name in _RIVALS), "baseline", *_RIVALS, "icr-weighted"),
        seeds=1,
    ),
    "digits": Table(
        "pmnist", "Permuted digits", ("baseline", "dropout", "zoneout", "arnet"), seeds=1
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
_CODE = {  # BLEU-4, ROUGE-L, d_mc, d_pw
    "encdec":          (.047, .188, .643, .722),
    "encdec-zoneout":  (.047, .181),
    "encdec-sampling": (.051, .194),
    "encdec-arnet":    (.058, .213, .641, .699),
    "baseline":        (.088, .256, .594, .712),
    "zoneout":         (.086, .220),
    "sampling":        (.089, .270),
    "arnet":           (.120, .289, .322, .465),
}  # fmt: skip
_DIGITS = {"baseline": 0.914, "dropout": 0.925, "zoneout": 0.931, "arnet": 0.933}
# By dataset and variant. ARNet's captions are on COCO, another scale, so only its claims are here.
_SCORES = {
    **{
        ("flickr8k", n): dict(zip(_CAPTION_METRICS, row, strict=True))
        for n, row in _CAPTIONS.items()
    },
    **{("imdb", name): {"accuracy": accuracy} for name, accuracy in _REVIEWS.items()},
    **{
        ("habeas", name): dict(zip(("bleu4", "rouge_l", "d_mc", "d_pw"), row, strict=False))
        for name, row in _CODE.items()
    },
    **{("pmnist", name): {"accuracy": accuracy} for name, accuracy in _DIGITS.items()},
}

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
    Claim(
        "flickr8k", "ARNet narrows the attentive decoder's gap", "arnet-control", "arnet", "d_pw"
    ),
    Claim(
        "flickr8k",
        "ARNet narrows the encoder-decoder's gap",
        "encdec-control",
        "encdec-arnet",
        "d_pw",
    ),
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
            ("ARNet improves the attentive decoder", "baseline", "arnet", "bleu4"),
            ("ARNet improves the encoder-decoder", "encdec", "encdec-arnet", "bleu4"),
            ("ARNet beats zoneout", "zoneout", "arnet", "bleu4"),
            ("ARNet beats scheduled sampling", "sampling", "arnet", "bleu4"),
            ("attention improves comments", "encdec", "baseline", "bleu4"),
            ("ARNet narrows the attentive decoder's gap", "baseline", "arnet", "d_pw"),
            ("ARNet narrows the encoder-decoder's gap", "encdec", "encdec-arnet", "d_pw"),
        )
    ),
    *(
        Claim("pmnist", f"Digits: {text}", control, variant, "accuracy")
        for text, control, variant in (
            ("ARNet beats the plain LSTM", "baseline", "arnet"),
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


def published_scores(results: Results) -> dict[str, float]:
    variant = results.card.variant_name if results.card else ""
    return _SCORES.get((results.data.source, variant), {})
