"""The systems that ARNet's tables compare with, beside their published scores on COCO."""

from collections.abc import Sequence
from itertools import combinations

from retaug.studies import comparison
from retaug.studies.results import Results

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
