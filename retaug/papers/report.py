"""Writes docs/reference/results.md from the shipped models' cards and stored results."""

from collections.abc import Iterable, Iterator, Sequence

from retaug.common.files import SHIPPED_MODELS
from retaug.data.sets.behavior import TESTS
from retaug.evaluation import behavior, comparison, metrics
from retaug.evaluation.results import CONTROLS, Results, load_baselines, load_results
from retaug.exposure import sweep
from retaug.exposure.measuring import Exposure, exposure_of
from retaug.papers import attention, published
from retaug.papers.published import (
    CHECKS,
    CLAIMS,
    QUESTIONS,
    TABLES,
    Claim,
    published_gaps,
    published_scores,
)
from retaug.pretrained import results
from retaug.questions import results as questions
from retaug.store.cards import Card, readable_cards

_HELD = {"better": "held", "worse": "reversed", "too close to call": "too close to call"}
_GAPS = ("d_mc", "d_pw")
_COLUMNS = {
    "arnet": {"bleu4", "cider", *_GAPS},
    "code": {"bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", *_GAPS},
}
_OPENING = """\
# Results

`retaug results` writes this page from the shipped models. Every score comes from running the \
stored weights on the whole test split, with greedy decoding but for the `best` \
models' beam; `retaug evaluate MODEL` measures it again. \
Intervals are 95%. [Method](../background/method.md) says how each is computed, and \
[how this set-up differs](../background/method.md#differences-from-the-papers) from the papers'. \
`icr-raw` and `sar-raw` are [exhibits](../background/method.md#retrieval), and `sar-raw` \
was made to collapse.
"""


def markdown() -> str:
    cards = [
        c for c in readable_cards().values() if c.data.folder.parent == SHIPPED_MODELS.resolve()
    ]
    shipped = {card.name: load_results(card) for card in cards if card.scores}
    parts = [_OPENING, *_claims(shipped), *_tables(shipped), *_behavior(cards), *_sweeps(shipped)]
    parts += [*_controls(shipped), *_attention(), *_pretrained(), *_questions()]
    return "\n".join([*parts, *_seeds(shipped)])


def _claims(shipped: dict[str, Results]) -> Iterator[str]:
    def row(claim: Claim) -> list[str]:
        about = [
            claim.text,
            f"`{claim.variant}` − `{claim.control}`, {metrics.TITLES[claim.metric]}",
        ]
        pair = [shipped.get(f"{claim.dataset}/{name}") for name in (claim.control, claim.variant)]
        if not (pair[0] and pair[1]):
            return [*about, "", "", "not trained"]
        found = comparison.compare(pair[0], pair[1], claim.metric)
        difference = "{:+z.4f} ({:+z.4f} to {:+z.4f})".format(
            *found.across_seeds or found.difference
        )
        return [*about, difference, "{1} and {0}".format(*found.seeds), _HELD[found.verdict]]

    yield "## The papers' claims\n"
    yield (
        "With one seed on each side, an interval covers the choice of test examples only, and a "
        "verdict could change with the seed. With several on one side only, both sides are taken "
        "to vary as that one does. ARNet's models had a second stage of training, which zoneout, "
        "scheduled sampling and dropout lack; only against a control is a gain ARNet's own.\n"
    )
    yield _table(["Claim", "Contrast", "Difference", "Seeds", "Here"], map(row, CLAIMS))
    yield "## What retrieval adds beyond the papers\n"
    yield _table(["Claim", "Contrast", "Difference", "Seeds", "Here"], map(row, QUESTIONS))
    yield "## Whether ARNet's narrower gap means anything\n"
    yield (
        "[Method](../background/method.md#exposure-bias) explains the relative gap "
        "and the cost of a mistake.\n"
    )
    yield _table(["Claim", "Contrast", "Difference", "Seeds", "Here"], map(row, CHECKS))


def _tables(shipped: dict[str, Results]) -> Iterator[str]:
    for name, table in TABLES.items():
        present = [shipped[n] for v in table.variants if (n := f"{table.dataset}/{v}") in shipped]
        if not present:
            continue
        rows = []
        for one in (*present, *([] if name == "arnet" else load_baselines(present[0].data))):
            rows.append((f"`{one.name.partition('/')[2]}`" if one.card else one.title, one.scores))
            if unseen := metrics.on_unseen(one.scores):
                rows.append(("*new comments only*", unseen))
            if name != "arnet" and published_scores(one):
                rows.append(("*published*", published_scores(one)))
        shown = [m for m in metrics.TITLES if any(m in scores for _, scores in rows)]
        shown = [m for m in shown if m in _COLUMNS.get(name, set(shown) - set(metrics.EXPOSURE))]
        yield f"## {table.title}\n"
        if (new := present[0].columns.get("unseen")) is not None:
            yield (
                f"Of {len(new):,} test comments, {len(new) - new.sum():,} also occur in training. "
                "The published figures are on another split, and of uncut comments.\n"
            )
        yield _table(
            ["Model", *(metrics.TITLES[m] for m in shown)],
            ([title, *(_number(scores.get(m)) for m in shown)] for title, scores in rows),
        )
        if len(systems := published.systems(present)) > 1:
            beside = published.rows(systems)
            yield (
                f"{published.order(systems)} [Their ideas](../background/systems.md) "
                "have a page of their own.\n"
            )
            yield _table(list(beside[0]), (list(row.values()) for row in beside))
        missing = [f"`{v}`" for v in table.variants if f"{table.dataset}/{v}" not in shipped]
        lacking = f"Not trained: {', '.join(missing)}. " if missing else ""
        yield f"{lacking}A dash is not measured. `retaug reproduce {name}` trains this table.\n"


def _behavior(cards: Sequence[Card]) -> Iterator[str]:
    reviewers = (card for card in cards if card.data.source == behavior.DATASET)
    passed = {card.folder.name: behavior.behavior_of(card).passed for card in reviewers}
    yield "## Behavioral tests for reviews\n"
    yield (
        "The share of each [test's](../background/short-reviews.md#behavioral-tests) cases that a "
        "model passes. In brackets is the number of cases.\n"
    )
    yield _table(
        ["Model", *(f"{test} ({behavior.size(test)})" for test in TESTS)],
        ([f"`{name}`", *(f"{own[test]:.2f}" for test in TESTS)] for name, own in passed.items()),
    )


def _sweeps(shipped: dict[str, Results]) -> Iterator[str]:
    yield "## ARNet's lambda sweeps\n"
    yield (
        "λ = 0 is the control. The bold λ ships, chosen on validation data by "
        "[a fixed rule](../background/method.md#choosing-λ). A cell with several values has one "
        "for each seed. The second table of each sweep is of the first seed, on the test split; "
        "[Method](../background/method.md#exposure-bias) explains its columns. Only its last two "
        "follow the paper's protocol.\n"
    )
    for name, one in shipped.items():
        if one.card and (trials := sweep.read_sweep(one.card)):
            yield f"### `{name}`\n"
            yield _trials(trials, one.data.task.metric, one.card.variant.strength("arnet"))
            if one.data.task.writes:
                yield _methods(one.card, [r.card for r in shipped.values() if r.card])


def _trials(trials: Sequence[sweep.Trial], metric: str, own: float) -> str:
    wanted = [(split, m) for split in ("validation", "test") for m in (metric, "d_pw")]
    shown = [(split, m) for split, m in wanted if m in trials[0].test]

    def row(strength: float) -> list[str]:
        seeds = [trial for trial in trials if trial.strength == strength]
        cells = (", ".join(_number(getattr(t, split)[m]) for t in seeds) for split, m in shown)
        return [f"**{strength:g}**" if strength == own else f"{strength:g}", *cells]

    headings = ["λ", *(f"{metrics.TITLES[m]}, {split}" for split, m in shown)]
    return _table(headings, map(row, sorted({trial.strength for trial in trials})))


def _methods(card: Card, cards: Sequence[Card]) -> str:
    distances = ("d_pw", "d_pw_strangers", "d_pw_ratio")

    def row(one: Exposure) -> list[str]:
        accuracy = one.classifier_accuracy
        return [
            one.title,
            *(_number(one.scores[name].value) for name in distances),
            "{:.0%} ({:.0%} to {:.0%})".format(*accuracy) if accuracy else "–",
            "{:.2f} ({:.2f} to {:.2f})".format(*one.recovery.cost),
            *(_number(n.value) for n in (one.published_gap.d_pw, one.published_gap.d_mc)),
        ]

    others = map(exposure_of, sweep.alternatives(card, cards))
    rows = [*map(row, (*others, *sweep.sweep_exposures(card).values()))]
    if paper := published_gaps(card):
        for side, *gaps in zip(("without", "with"), paper.d_pw, paper.d_mc, strict=True):
            title = f"*published, on {paper.data}, {side} ARNet*"
            rows.append([title, *["–"] * 5, *(f"{gap:.3f}" for gap in gaps)])
    headings = [
        *("Model", *(metrics.TITLES[name] for name in distances)),
        *("Told apart", "Cost of a mistake (nats)", "d_pw as published", "d_mc as published"),
    ]
    return _table(headings, rows)


def _controls(shipped: dict[str, Results]) -> Iterator[str]:
    readers = [one for one in shipped.values() if "controls" in one.notes]

    def cell(one: Results, control: str) -> str:
        if not (scores := one.notes["controls"].get(control)):
            return "–"
        changed = "" if control in ("true", "copy") else f" ({scores['changed']:.1%})"
        return f"{scores[one.data.task.metric]:.3f}{changed}"

    yield "## What the neighbor does\n"
    yield "CIDEr, accuracy or code's BLEU-4 with each neighbor; in brackets, the outputs changed.\n"
    yield _table(
        ["Model", *CONTROLS.values()],
        ([f"`{one.name}`", *(cell(one, control) for control in CONTROLS)] for one in readers),
    )
    yield (
        "Share against effect, over every written word or label. The effect is the absolute "
        "change in probability with the neighbor absent.\n"
    )
    yield _table(
        ["Model", "Retrieved share, mean ± s.d.", "Mean effect", "Rank correlation"],
        (
            [
                f"`{one.name}`",
                f"{found['mean_share']:.3f} ± {found['share_spread']:.3f}",
                f"{found['mean_effect']:.3f}",
                "{:z.2f} ({:z.2f} to {:z.2f})".format(*found["spearman"]),
            ]
            for one in readers
            if (found := one.notes.get("share_against_effect"))
        ),
    )


def _attention() -> Iterator[str]:
    if rows := attention.rows():
        yield f"## {attention.TITLE}\n"
        yield f"{attention.HOW_TO_READ} `retaug reproduce attention` measures this.\n"
        yield _table(list(rows[0]), (list(row.values()) for row in rows))


def _questions() -> Iterator[str]:
    lead, rows = questions.results()
    yield f"## {questions.TITLE}\n\n{lead}\n"
    yield _table(list(rows[0]), (list(row.values()) for row in rows))


def _pretrained() -> Iterator[str]:
    if not results.stored():
        return
    yield "## Beside a pretrained transformer\n"
    yield (
        f"The tables give the scores {results.HOW_TO_READ} The transformers are "
        "[not trained here](../guides/other-models.md), and may have seen "
        "these inputs. `retaug reproduce "
        "pretrained` measures this.\n"
    )
    for dataset, lead in results.LEADS.items():
        if rows := results.rows(dataset):
            yield f"{lead}:\n"
            yield _table(list(rows[0]), (list(row.values()) for row in rows))


def _seeds(shipped: dict[str, Results]) -> Iterator[str]:
    def row(one: Results) -> list[str]:
        metric = one.data.task.metric
        scores = (_number(metrics.score(metric, seed)) for seed in one.seeds)
        return [f"`{one.name}`", metrics.TITLES[metric], ", ".join(scores)]

    if repeated := [one for one in shipped.values() if len(one.seeds) > 1]:
        yield "## Seeds\n"
        yield _table(["Model", "Metric", "By seed; the first one ships"], map(row, repeated))


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
