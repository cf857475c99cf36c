"""Writes docs/reference/results.md from the shipped models' cards and stored results."""

from collections.abc import Iterable, Iterator, Sequence

from retaug.common.files import SHIPPED_MODELS
from retaug.data.sets.behavior import TESTS
from retaug.evaluation import behavior, comparison, metrics
from retaug.evaluation.conditions import CONTROLS
from retaug.evaluation.results import Results, load_baselines, load_results
from retaug.exposure import sweep
from retaug.exposure.measuring import Exposure, exposure_of
from retaug.papers import attention, claims, published
from retaug.papers.claims import Claim
from retaug.papers.published import TABLES, published_gaps, published_scores
from retaug.pretrained import results as pretrained
from retaug.questions import results as questions
from retaug.store.cards import Card, readable_cards

_GAPS = ("d_mc", "d_pw")
_COLUMNS = {
    "arnet": {"bleu4", "cider", *_GAPS},
    "code": {"bleu1", "bleu2", "bleu3", "bleu4", "meteor", "rouge_l", *_GAPS},
}
_OPENING = """\
# Results

`retaug results` writes this page from the shipped models. Every score comes from running the \
stored weights on the whole test split, and `retaug evaluate MODEL` measures it again. \
The `best` models search with a beam, and the others decode greedily. \
Intervals are 95%. [Method](../background/method.md) says how each is computed, and \
[how this set-up differs](../background/method.md#differences-from-the-papers) from the papers'. \
`icr-raw` and `sar-raw` show [what can go wrong](../background/method.md#retrieval), and `sar-raw` \
was made to collapse.
"""


def markdown() -> str:
    """The whole page."""
    folder = SHIPPED_MODELS.resolve()
    cards = [card for card in readable_cards().values() if card.data.folder.parent == folder]
    shipped = {card.name: load_results(card) for card in cards if card.scores}
    parts = [
        _OPENING,
        *_claims(shipped),
        *_tables(shipped),
        *_behavior(cards),
        *_sweeps(shipped),
        *_controls(shipped),
        *_attention(),
        *_pretrained(),
        *_questions(),
        *_seeds(shipped),
    ]
    return "\n".join(parts)


def _claims(shipped: dict[str, Results]) -> Iterator[str]:
    yield "## The papers' claims\n"
    yield (
        "A claim *held* if its interval leaves out zero on the paper's side, and is *reversed* if "
        "it does so on the other. With one seed for each model, an interval covers only the choice "
        "of test examples, and another seed could change the verdict. If only one model has "
        "several seeds, the other is taken to vary as much.\n"
    )
    yield "### Retrieval\n"
    yield _claims_table(claims.RETRIEVAL, shipped)
    shift = claims.shift_finding()
    rise = "{:+z.3f} ({:+z.3f} to {:+z.3f})".format(*shift.difference)
    yield f"{shift.claim.text}: **{shift.verdict}**, at {rise}. {shift.basis}\n"
    yield "### ARNet\n"
    yield (
        "ARNet's models had a second stage of training, which zoneout, scheduled sampling and "
        "dropout lack. So a gain is ARNet's own only against a control.\n"
    )
    yield _claims_table(claims.ARNET, shipped)
    yield "## What retrieval adds beyond the papers\n"
    yield _claims_table(claims.BEYOND_THE_PAPERS, shipped)
    yield "## Whether ARNet's narrower gap means anything\n"
    yield (
        "[Method](../background/method.md#exposure-bias) explains the relative gap "
        "and the cost of a mistake.\n"
    )
    yield _claims_table(claims.GAP_CHECKS, shipped)


def _claims_table(claimed: Sequence[Claim], shipped: dict[str, Results]) -> str:
    rows = []
    for claim in claimed:
        contrast = f"`{claim.variant}` − `{claim.control}`, {metrics.TITLES[claim.metric]}"
        row = [f"`{claim.dataset}`", claim.text, contrast]
        control = shipped.get(f"{claim.dataset}/{claim.control}")
        variant = shipped.get(f"{claim.dataset}/{claim.variant}")
        if control and variant:
            compared = comparison.compare(control, variant, claim.metric)
            difference = compared.across_seeds or compared.difference
            row.append("{:+z.4f} ({:+z.4f} to {:+z.4f})".format(*difference))
            row.append("{1} and {0}".format(*compared.seeds))
            row.append(claims.VERDICTS[compared.verdict])
        else:
            row += ["", "", "not trained"]
        rows.append(row)
    return _table(["Data", "Claim", "Contrast", "Difference", "Seeds", "Here"], rows)


def _tables(shipped: dict[str, Results]) -> Iterator[str]:
    for name, table in TABLES.items():
        names = {variant: f"{table.dataset}/{variant}" for variant in table.variants}
        models = [shipped[model] for model in names.values() if model in shipped]
        if not models:
            continue
        yield f"## {table.title}\n"
        is_new = models[0].columns.get("unseen")
        if is_new is not None:
            yield (
                f"Of {len(is_new):,} test comments, {len(is_new) - is_new.sum():,} also occur in "
                "training. The published figures are on another split, and of uncut comments.\n"
            )
        yield _scores_table(name, models)
        systems = published.systems(models)
        if len(systems) > 1:
            yield (
                f"{published.order(systems)} [Their ideas](../background/systems.md) "
                "have a page of their own.\n"
            )
            yield _records(published.rows(systems))
        missing = [f"`{variant}`" for variant, model in names.items() if model not in shipped]
        untrained = f"Not trained: {', '.join(missing)}. " if missing else ""
        yield f"{untrained}A dash is not measured. `retaug reproduce {name}` trains this table.\n"


def _scores_table(name: str, models: Sequence[Results]) -> str:
    # ARNet's table shares its baseline with the other paper, whose figures do not belong in it.
    stands_alone = name == "arnet"
    baselines = [] if stands_alone else load_baselines(models[0].data)
    rows = []
    for model in (*models, *baselines):
        title = f"`{model.name.partition('/')[2]}`" if model.card else model.title
        rows.append((title, model.scores))
        if unseen := metrics.on_unseen(model.scores):
            rows.append(("*new comments only*", unseen))
        if not stands_alone and published_scores(model):
            rows.append(("*published*", published_scores(model)))
    measured = {metric for _, scores in rows for metric in scores}
    wanted = _COLUMNS.get(name, measured - set(metrics.EXPOSURE))
    shown = [metric for metric in metrics.TITLES if metric in measured & wanted]
    return _table(
        ["Model", *(metrics.TITLES[metric] for metric in shown)],
        ([title, *(_number(scores.get(metric)) for metric in shown)] for title, scores in rows),
    )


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
        ([f"`{name}`", *(f"{passed[name][test]:.2f}" for test in TESTS)] for name in passed),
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
    cards = [model.card for model in shipped.values() if model.card]
    for card in cards:
        if trials := sweep.read_sweep(card):
            yield f"### `{card.name}`\n"
            yield _trials(trials, card.data.task.metric, card.variant.strength("arnet"))
            if "d_pw" in card.scores:
                yield _methods(card, cards)


def _trials(trials: Sequence[sweep.Trial], metric: str, chosen: float) -> str:
    """The scores of each lambda."""
    names = [name for name in (metric, "d_pw") if name in trials[0].test]
    columns = [(split, name) for split in ("validation", "test") for name in names]
    rows = []
    for strength in sorted({trial.strength for trial in trials}):
        seeds = [trial for trial in trials if trial.strength == strength]
        row = [f"**{strength:g}**" if strength == chosen else f"{strength:g}"]
        for split, name in columns:
            row.append(", ".join(_number(getattr(seed, split)[name]) for seed in seeds))
        rows.append(row)
    return _table(["λ", *(f"{metrics.TITLES[name]}, {split}" for split, name in columns)], rows)


def _methods(card: Card, cards: Sequence[Card]) -> str:
    """The gaps of an ARNet, of its rivals, and of the paper's."""
    distances = ("d_pw", "d_pw_strangers", "d_pw_ratio")

    def row(exposure: Exposure) -> list[str]:
        accuracy = exposure.classifier_accuracy
        return [
            exposure.title,
            *(_number(exposure.scores[name].value) for name in distances),
            "{:.0%} ({:.0%} to {:.0%})".format(*accuracy) if accuracy else "–",
            "{:.2f} ({:.2f} to {:.2f})".format(*exposure.recovery.cost),
            _number(exposure.published_gap.d_pw.value),
            _number(exposure.published_gap.d_mc.value),
        ]

    rivals = map(exposure_of, sweep.alternatives(card, cards))
    rows = [row(exposure) for exposure in (*rivals, *sweep.sweep_exposures(card).values())]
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
    readers = [model for model in shipped.values() if "controls" in model.notes]

    def cell(model: Results, control: str) -> str:
        if not (scores := model.notes["controls"].get(control)):
            return "–"
        changed = "" if control in ("true", "copy") else f" ({scores['changed']:.1%})"
        return f"{scores[model.data.task.metric]:.3f}{changed}"

    yield "## What the neighbor does\n"
    yield (
        "Each model's score with other neighbors than its own: CIDEr for captions, accuracy for "
        "reviews and BLEU-4 for code. In brackets is the share of its outputs that changed.\n"
    )
    yield _table(
        ["Model", *(control.title for control in CONTROLS.values())],
        ([f"`{model.name}`", *(cell(model, control) for control in CONTROLS)] for model in readers),
    )
    yield (
        "The next table asks whether more attention on the neighbor goes with a larger effect, "
        "over every written word or label. The effect is how far its probability moves with no "
        "neighbor.\n"
    )
    yield _table(
        ["Model", "Retrieved share, mean ± s.d.", "Mean effect", "Rank correlation"],
        (
            [
                f"`{model.name}`",
                f"{effect['mean_share']:.3f} ± {effect['share_spread']:.3f}",
                f"{effect['mean_effect']:.3f}",
                "{:z.2f} ({:z.2f} to {:z.2f})".format(*effect["spearman"]),
            ]
            for model in readers
            if (effect := model.notes.get("share_against_effect"))
        ),
    )


def _attention() -> Iterator[str]:
    if rows := attention.rows():
        yield f"## {attention.TITLE}\n"
        yield f"{attention.HOW_TO_READ} `retaug reproduce attention` measures this.\n"
        yield _records(rows)


def _questions() -> Iterator[str]:
    yield f"## {questions.TITLE}\n\n`retaug reproduce questions` measures these.\n"
    for table in questions.tables():
        yield f"### {table.title}\n\n{table.how_to_read}\n"
        yield _records(table.rows)


def _pretrained() -> Iterator[str]:
    if not pretrained.stored():
        return
    yield "## Beside a pretrained transformer\n"
    yield (
        f"The tables give the scores {pretrained.HOW_TO_READ} The transformers are "
        "[not trained here](../guides/other-models.md), and may have seen "
        "these inputs. `retaug reproduce "
        "pretrained` measures this.\n"
    )
    for dataset, lead in pretrained.LEADS.items():
        if rows := pretrained.rows(dataset):
            yield f"{lead}:\n"
            yield _records(rows)


def _seeds(shipped: dict[str, Results]) -> Iterator[str]:
    def row(model: Results) -> list[str]:
        metric = model.data.task.metric
        scores = (_number(metrics.score(metric, seed)) for seed in model.seeds)
        return [f"`{model.name}`", metrics.TITLES[metric], ", ".join(scores)]

    if repeated := [model for model in shipped.values() if len(model.seeds) > 1]:
        yield "## Seeds\n"
        yield _table(["Model", "Metric", "By seed; the first one ships"], map(row, repeated))


def _records(rows: Sequence[dict[str, str]]) -> str:
    """A table of rows that name their columns."""
    return _table(list(rows[0]), (list(row.values()) for row in rows))


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.4f}"


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
