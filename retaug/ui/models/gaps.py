"""Exposure bias over the test split: two decoders' end states, a ladder, and their rivals."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from retaug import plots
from retaug.analysis.intervals import Interval
from retaug.evaluation.metrics import TITLES
from retaug.plots.scores import gap_curves
from retaug.store.cards import CARD, Card, read_card
from retaug.store.catalogs import DatasetCatalog
from retaug.studies import comparison, lambda_sweep
from retaug.studies.exposure import MAPPED, Exposure, exposure_of, with_map
from retaug.studies.published import published_gaps
from retaug.studies.results import load_results
from retaug.ui import query_params, show
from retaug.ui.views import VIEWS

_PROTOCOLS = {"ours": "Real steps only", "published": "As published"}


class Drawing(NamedTuple):
    projection: str
    pairs: int


def drawing_settings() -> Drawing:
    projection = query_params.choice(
        st.radio, "Projection", "projection", ["pca", "umap"], format_func=str.upper
    )
    return Drawing(
        projection, query_params.slider("Pairs to draw", "pairs", 10, MAPPED, 150, step=10)
    )


def exposure(card: Card) -> Exposure:
    return _exposure(card.folder, (card.folder / CARD).stat().st_mtime_ns)


def over_the_test_split(first: Card, second: Card, cards: Sequence[Card], drawing: Drawing) -> None:
    task, own = first.data.task, second.variant.strength("arnet")
    show.section(
        f"Where each {task.output_noun} ends",
        f"Each line joins one test {VIEWS[task].noun}'s last state under teacher forcing (filled "
        "blue) to its last state running free (open red). Each map is scaled so that its mean "
        "line is as long as the measured gap, d_pw.",
    )
    rungs = lambda_sweep.rung_exposures(second)
    controls = [
        one for one in cards if one.folder.name == lambda_sweep.CONTROLS.get(second.variant_name)
    ]
    rungs = {0.0: exposure(controls[0])} | rungs if rungs and controls else rungs
    switch, slider = st.columns(2, gap="medium")
    with switch:
        protocol = query_params.choice(
            st.segmented_control, "Protocol", "protocol", [*_PROTOCOLS], format_func=_PROTOCOLS.get
        )
    with slider:
        strength = _rung(list(rungs), own) if rungs else own
    published = protocol == "published"
    shown = [exposure(first), rungs.get(strength) or exposure(second)]
    if published:
        show.notice(
            "As in the ARNet paper's program, teacher forcing now runs on through the padding "
            f"after a {task.output_noun}'s end, and dropout is applied to that state. Both inflate "
            f"the gap, and neither happens in use. {published_gaps(second)}"
        )
    _maps([first, second if strength == own else None], shown, drawing, published)
    show.quiet(
        "d_pw is the cosine distance within a pair. Strangers is that distance between different "
        "inputs: if it falls as much as d_pw does, the states have only crowded together, and "
        "their ratio stays. Each is a mean over the whole test split, for one seed."
    )
    if first != second and strength == own and not published:
        _verdict(first, second)

    methods = [*shown, *map(exposure, lambda_sweep.rivals(second, cards))]
    methods = list({one.title: one for one in methods}.values())
    _price(methods, rungs, published)
    _recovery(methods, task.output_noun)
    with st.expander("All the numbers, and the gap at each step"):
        every = {one.title: one for one in (*methods, *rungs.values())}.values()
        show.table([_row(one, published) for one in every], "gaps")
        show.figure(gap_curves({one.title: one.gap_by_step for one in methods}), "gap")


@st.cache_resource(max_entries=64, show_spinner="Measuring the states of the test split")
def _exposure(folder: Path, changed: int) -> Exposure:
    return exposure_of(read_card(folder))


def _rung(strengths: Sequence[float], own: float) -> float:
    label = f"ARNet's weight λ, on the right ({own:g} was chosen on validation data)"
    names = [f"{strength:g}" for strength in strengths]
    return float(query_params.choice(st.select_slider, label, "lambda", names, f"{own:g}"))


def _maps(
    cards: Sequence[Card | None], shown: Sequence[Exposure], drawing: Drawing, published: bool
) -> None:
    """A rung that keeps no weights has no card."""
    stored = [load_results(card) for card in cards if card]
    mapped = list(shown)
    if drawing.projection == "umap" and len(stored) == len(shown) and not published:
        mapped = [with_map(a, b.maps["umap"]) for a, b in zip(shown, stored, strict=True)]
        show.quiet("UMAP stretches each cloud by itself, so these two maps share no scale.")
    elif drawing.projection == "umap":
        show.quiet("This view has no UMAP, so it shows the first two principal components.")
    contents = DatasetCatalog(stored[0].data).contents(stored[0].ids[: drawing.pairs])
    fed = [next(iter(one.captions), "its reference (the dataset is not here)") for one in contents]
    rows = [_numbers(one, published) for one in shown]
    for n, column in enumerate(st.columns(2, gap="medium", border=True)):
        with column:
            card, like = cards[n], mapped[0] if drawing.projection == "pca" or not n else None
            name = f'<span class="quiet">{escape(card.name if card else "")}</span>'
            st.html(f"<b>{escape(shown[n].title)}</b> {name}")
            drawn = plots.state_map(
                mapped[n], like, published=published, pairs=drawing.pairs, references=fed
            )
            show.figure(drawn, f"states-{n}")
            tiles = (_tile(k, found, rows[0][k] if n else None) for k, found in rows[n].items())
            grid = (
                "display:grid;grid-template-columns:repeat(auto-fit,minmax(6.6rem,1fr));gap:.5rem"
            )
            st.html(f'<div style="{grid}">{"".join(tiles)}</div>')


def _numbers(one: Exposure, published: bool) -> dict[str, Interval]:
    gap = one.published_gap if published else one.gap
    distances = {"d_pw": gap.d_pw, "Strangers": gap.d_pw_strangers, "Ratio": gap.d_pw_ratio}
    return distances | {TITLES[one.metric]: one.quality}


def _tile(name: str, found: Interval, left: Interval | None) -> str:
    against = f"{found.value / left.value - 1:+z.0%} vs. left" if left and left.value else "&nbsp;"
    return (
        f'<div><div class="quiet">{name}</div><div class="answer">{found.value:.3f}</div>'
        f'<div class="quiet" title="95% interval">{found.low:.3f} to {found.high:.3f}</div>'
        f'<div class="quiet"><b>{against}</b></div></div>'
    )


def _verdict(first: Card, second: Card) -> None:
    pair = load_results(first), load_results(second)
    wanted = ("d_pw", "d_pw_ratio", "mistake_cost", first.data.task.metric)
    known = [metric for metric in wanted if metric in comparison.paired_metrics(*pair)]
    found = _compared(
        first.folder, second.folder, first.weights_digest + second.weights_digest, known
    )
    parts = (
        "{}: {} ({:+z.3f}, from {:+z.3f} to {:+z.3f}).".format(
            TITLES[one.metric], one.verdict, *one.across_seeds or one.difference
        )
        for one in found
    )
    basis = (
        "by the means of {1} and {0} seeds".format(*found[0].seeds)
        if found[0].across_seeds
        else "by one seed each"
    )
    show.notice(f"Right against left, {basis}, with 95% intervals. {' '.join(parts)}")


@st.cache_data(max_entries=64, show_spinner=False)
def _compared(
    first: Path, second: Path, weights: str, metrics: list[str]
) -> list[comparison.Comparison]:
    pair = load_results(read_card(first)), load_results(read_card(second))
    return [comparison.compare(*pair, metric) for metric in metrics]


def _price(methods: Sequence[Exposure], rungs: dict[float, Exposure], published: bool) -> None:
    show.section(
        "What a smaller gap costs",
        "Every method for this decoder; up and to the left is better. Bars are 95% intervals. The "
        "second plot divides by the strangers' distance, so that crowding gains nothing.",
    )
    for measure, column in zip(("d_pw", "d_pw_ratio"), st.columns(2, gap="medium"), strict=True):
        with column:
            drawn = plots.gap_against_quality(methods, rungs, measure=measure, published=published)
            show.figure(drawn, f"quality-{measure}")


def _recovery(methods: Sequence[Exposure], written: str) -> None:
    show.section(
        "Getting over one wrong word",
        f"The gap mostly measures wording, so here is error itself. Each test {written} is fed "
        "twice: as it is, and with one word replaced at random. A distance of 1 is as far as two "
        f"states of one {written} usually are; a loss of 0.7 nats halves the right word's "
        "probability.",
    )
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.recovery_curves(methods), "recovery-distances")
    with right:
        show.figure(plots.recovery_curves(methods, "losses"), "recovery-losses")


def _row(one: Exposure, published: bool) -> dict[str, object]:
    gap = one.published_gap if published else one.gap
    measured = {name: found.value for name, found in vars(gap).items() if name in TITLES}
    scores = measured | {one.metric: one.quality.value, "mistake_cost": one.recovery.cost.value}
    return {"Model": one.title, **show.titled(scores)}
