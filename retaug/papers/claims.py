"""What the two papers claim, each as a difference between two models that ship."""

from typing import NamedTuple

VERDICTS = {"better": "held", "worse": "reversed", "too close to call": "too close to call"}


class Claim(NamedTuple):
    """That `variant` is better than `control` by `metric`, on the dataset's test split."""

    dataset: str
    metric: str
    text: str
    variant: str
    control: str


def _claims(dataset: str, metric: str, *rows: tuple[str, str, str]) -> tuple[Claim, ...]:
    return tuple(Claim(dataset, metric, *row) for row in rows)


def _of_both_decoders(dataset: str, metric: str, text: str) -> tuple[Claim, ...]:
    """ARNet against its control, with and without attention. `text` has {} for the decoder."""
    return _claims(
        dataset,
        metric,
        (text.format("the attentive decoder"), "arnet", "arnet-control"),
        (text.format("the encoder-decoder"), "encdec-arnet", "encdec-control"),
    )


RETRIEVAL = (
    *_claims(
        "flickr8k",
        "cider",
        ("Retrieval improves captions", "icr-weighted", "baseline"),
        ("The initial memory alone helps", "icr-memory-only", "baseline"),
        ("Multi-level attention alone helps", "icr-attention-only", "baseline"),
        ("Norm-weighted words beat mean words", "icr-weighted", "icr-avg"),
        ("Norm-weighted words beat sentence vectors", "icr-weighted", "icr-contextual"),
    ),
    *_claims(
        "imdb",
        "accuracy",
        ("Retrieval improves sentiment", "sar-avg", "baseline"),
        ("Both paths beat the initial memory alone", "sar-avg", "sar-memory-only"),
        ("Both paths beat attention alone", "sar-avg", "sar-attention-only"),
        ("Mean words beat signs", "sar-avg", "sar-signs"),
    ),
)
ARNET = (
    *_of_both_decoders("flickr8k", "d_pw", "ARNet narrows {}'s gap"),
    *_of_both_decoders("flickr8k", "cider", "ARNet improves {}"),
    *_claims(
        "flickr8k",
        "cider",
        ("ARNet beats zoneout", "arnet", "zoneout"),
        ("ARNet beats scheduled sampling", "arnet", "sampling"),
    ),
    *_of_both_decoders("habeas", "d_pw", "ARNet narrows {}'s gap"),
    *_of_both_decoders("habeas", "bleu4", "ARNet improves {}"),
    *_claims(
        "habeas",
        "bleu4",
        ("ARNet beats zoneout", "arnet", "zoneout"),
        ("ARNet beats scheduled sampling", "arnet", "sampling"),
        ("Attention improves comments", "baseline", "encdec"),
    ),
    *_claims(
        "pmnist",
        "accuracy",
        ("ARNet beats the plain LSTM", "arnet", "arnet-control"),
        ("ARNet beats dropout", "arnet", "dropout"),
        ("ARNet beats zoneout", "arnet", "zoneout"),
        ("Dropout beats the plain LSTM", "dropout", "baseline"),
        ("Zoneout beats the plain LSTM", "zoneout", "baseline"),
    ),
)

# What neither paper tried.
BEYOND_THE_PAPERS = (
    Claim("everyday", "cider", "Retrieval improves the everyday captioner", "best", "best-control"),
    Claim("flickr8k", "cider", "Retrieval improves the best captioner", "best", "best-control"),
    Claim("flickr8k", "bleu4", "Retrieval improves the best captioner", "best", "best-control"),
    Claim("imdb", "accuracy", "Retrieval improves the best classifier", "best", "best-control"),
    Claim("habeas", "bleu4", "Retrieval improves code comments", "icr-weighted", "baseline"),
)
# A gap also narrows if all states crowd together, or if only the wording changes. These do not.
GAP_CHECKS = (
    Claim("everyday", "d_pw", "ARNet narrows the gap", "arnet", "arnet-control"),
    Claim("everyday", "d_pw_ratio", "ARNet lowers the relative gap", "arnet", "arnet-control"),
    Claim("everyday", "mistake_cost", "ARNet lowers a mistake's cost", "arnet", "arnet-control"),
    Claim("everyday", "cider", "ARNet improves the captions", "arnet", "arnet-control"),
    *_of_both_decoders("flickr8k", "d_pw_ratio", "ARNet lowers {}'s relative gap"),
    *_of_both_decoders("flickr8k", "mistake_cost", "ARNet lowers {}'s cost of a mistake"),
    *_of_both_decoders("habeas", "d_pw_ratio", "ARNet lowers {}'s relative gap"),
    *_of_both_decoders("habeas", "mistake_cost", "ARNet lowers {}'s cost of a mistake"),
)
