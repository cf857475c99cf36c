"""What the two papers claim, each as a difference that our models can show, and what we find."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from retaug.evaluation.comparison import compare
from retaug.evaluation.intervals import Interval
from retaug.evaluation.results import load_results
from retaug.papers import attention, published
from retaug.papers.published import Paper
from retaug.store.cards import find_card

VERDICTS = {"better": "held", "worse": "reversed", "too close to call": "too close to call"}


class Claim(NamedTuple):
    """That `variant` is better than `control` by `metric`, on the dataset's test split."""

    dataset: str
    metric: str
    text: str
    variant: str
    control: str


class Finding(NamedTuple):
    """How a claim fares here."""

    claim: Claim
    difference: Interval  # over the seeds, where there are several
    published: float | None  # the paper's own difference, if it gives one
    verdict: str  # one of VERDICTS' values
    basis: str  # what was compared, in a sentence or two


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


# The one claim that is about a single model: it compares the two halves of its captions.
SHIFT = Claim(
    "flickr8k",
    "retrieved_share",
    "Attention moves from the photo to the neighbor",
    "icr-weighted",
    "icr-weighted",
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


@cache  # the shipped results never change, and resampling them takes seconds
def findings(paper: Paper) -> tuple[Finding, ...]:
    """All of a paper's claims. Those of one dataset and metric stand together."""
    if paper is published.ARNET:
        return tuple(_finding(paper, claim) for claim in ARNET)
    return (*(_finding(paper, claim) for claim in RETRIEVAL), shift_finding())


def summary(all_findings: Sequence[Finding]) -> str:
    """A sentence that counts the verdicts."""
    counts = Counter(finding.verdict for finding in all_findings)
    parts = [f"{counts['held'] or 'none'} held"]
    for verdict in ("reversed", "too close to call"):
        if counts[verdict]:
            parts.append(f"{counts[verdict]} {'is' if counts[verdict] == 1 else 'are'} {verdict}")
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    return (
        f"Of {len(all_findings)} claims, {listed}. A claim held if its whole interval lies on the "
        "paper's side of zero. Where the diamond lies beyond the interval, the paper found more "
        "than our set-up gives. Where a model has several seeds, the difference is of their mean."
    )


def shift_finding() -> Finding:
    shift = attention.stored_shift()
    rise = Interval(*shift["rise"])
    verdict = "better" if rise.low > 0 else "worse" if rise.high < 0 else "too close to call"
    basis = (
        "The neighbor's mean share of the attention in a caption's second half, minus that in its "
        f"first, for the weights of {SHIFT.variant} that ship, on {shift['examples']} test photos. "
        f"At no place does its mean share pass {max(shift['by_word'])[0]:.0%}. The paper shows the "
        "shift in a figure, and gives no number."
    )
    return Finding(SHIFT, rise, None, VERDICTS[verdict], basis)


def _finding(paper: Paper, claim: Claim) -> Finding:
    control = load_results(find_card(f"{claim.dataset}/{claim.control}"))
    variant = load_results(find_card(f"{claim.dataset}/{claim.variant}"))
    compared = compare(control, variant, claim.metric)
    basis = f"{claim.variant} minus {claim.control}, "
    if compared.across_seeds:
        basis += "as means over their seeds: {1} and {0}.".format(*compared.seeds)
    else:
        basis += "with one seed each: another could change the verdict."
    if paper is published.ARNET and claim.dataset == "flickr8k":
        basis += " The published difference is on COCO, another dataset."
    if claim.metric == "d_pw":
        basis += " The paper takes its distances in another way, which makes them larger."
    return Finding(
        claim,
        compared.across_seeds or compared.difference,
        published.difference_in(paper, claim.dataset, claim.metric, claim.variant, claim.control),
        VERDICTS[compared.verdict],
        basis,
    )
