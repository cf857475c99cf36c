"""Two decoders' gap between training and use, over the test split, and what narrowing it costs.

It reads stored measures only, so it opens at once.
"""

from collections.abc import Mapping, Sequence
from html import escape
from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import plots
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import load_results
from retaug.exposure.comparison import Change, Changes, answer, changes
from retaug.exposure.measuring import (
    SHOWN,
    Exposure,
    Gap,
    exposure_path,
    measured_exposure,
    read_exposure,
    save_exposure,
)
from retaug.exposure.sweep import CONTROLS, alternatives, sweep_exposures
from retaug.papers.published import published_gaps
from retaug.plots.maps import PROJECTIONS, state_maps
from retaug.plots.scores import gap_curves
from retaug.plots.states import sweep_curve
from retaug.plots.style import plain
from retaug.store.cards import Card
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, inputs, pickers, query_params, show
from retaug.ui.views import VIEWS

_OURS = "everyday/arnet"
# The answer for either of these also gives that for the other.
_HEADLINERS = {_OURS: "our everyday captioner", "flickr8k/arnet": "the paper's own model"}
_MAP_HEIGHT = 290  # so that both maps fit a laptop's window, under the answer


class View(NamedTuple):
    """What the page shows. The second exposure follows the slider, and so may have no weights."""

    cards: tuple[Card, Card]
    exposures: tuple[Exposure, Exposure]
    sweep: dict[float, Exposure]  # by lambda, with the control; empty if there was none
    strength: float
    projection: str  # as chosen, for every map of the page

    @property
    def is_shipped(self) -> bool:
        return self.strength == self.cards[1].variant.strength("arnet")

    @property
    def noun(self) -> str:
        """The word for one input."""
        return VIEWS[self.cards[0].data.task].noun

    @property
    def written(self) -> str:
        """The word for what the models write."""
        return self.cards[0].data.task.output_noun


def pick_pair(decoders: Mapping[str, Card]) -> tuple[Card, Card]:
    """The boxes for a dataset and two of its models: by default the control, and ARNet."""
    linked = query_params.get("left") or query_params.get("right") or _OURS
    datasets = [card.data.name for card in decoders.values()]
    dataset = pickers.dataset(datasets, linked.partition("/")[0]).name
    offered = {name: card for name, card in decoders.items() if card.data.name == dataset}
    with st.popover("Models", icon=":material/tune:"):
        second = pickers.model(offered, "Model", "right", f"{dataset}/arnet", width=420)
        first = pickers.model(
            offered, "Compared with", "left", _control(second, offered).name, width=420
        )
    pickers.missing_models(offered, query_params.get("left"), query_params.get("right"))
    return first, second


def _control(card: Card, decoders: Mapping[str, Card]) -> Card:
    """The model that is most like this one, but lacks its idea."""
    variants = CONTROLS.get(card.variant_name), card.variant.continues, "baseline", "best-control"
    names = (f"{card.data.name}/{variant}" for variant in variants)
    return next((decoders[name] for name in names if name in decoders), card)


# The first screen: the answer, the two maps, and the measures


def overview(
    first: Card,
    second: Card,
    decoders: Mapping[str, Card],
    left: DeltaGenerator,
    right: DeltaGenerator,
) -> View | None:
    """Fills the two columns. It gives None while a model has not been measured."""
    with left:
        unmeasured = {card.name: card for card in (first, second) if not _is_measured(card)}
        for card in unmeasured.values():
            _offer_to_measure(card)
        if unmeasured:
            return None
        headline = st.container(gap=None)
        sweep = _sweep(second, decoders)
        with show.row(gap="medium"):
            projection = query_params.choice(
                st.segmented_control, "Projection", "projection", list(PROJECTIONS),
                format_func=PROJECTIONS.get,
            )  # fmt: skip
            strength = _slider(sweep, second.variant.strength("arnet"))
        exposures = read_exposure(first), sweep.get(strength) or read_exposure(second)
        view = View((first, second), exposures, sweep, strength, projection)
        _maps(view)
    changed = _changes(exposures, view.cards if view.is_shipped else None)
    with headline:
        _answer(view, changed, decoders)
    with right:
        _measures(view, changed)
    return view


def _is_measured(card: Card) -> bool:
    return exposure_path(card).is_file()


def _offer_to_measure(card: Card) -> None:
    """An earlier release trained models without measuring them."""
    show.notice(f"The states of {card.name} were not measured yet. That can take some minutes.")
    if st.button("Measure them on its test split", f"measure-{card.name}"):
        with st.spinner("Running the model on its test split"):
            save_exposure(exposure_path(card), measured_exposure(card))
        st.rerun()


def _sweep(card: Card, decoders: Mapping[str, Card]) -> dict[float, Exposure]:
    sweep = sweep_exposures(card)
    control = decoders.get(f"{card.data.name}/{CONTROLS.get(card.variant_name)}")
    if sweep and control and _is_measured(control):
        return {0.0: read_exposure(control)} | sweep
    return sweep


def _slider(sweep: dict[float, Exposure], shipped: float) -> float:
    if len(sweep) < 2:
        return shipped
    label = f"λ: how much ARNet counted in training ({shipped:g} ships)"
    names = [f"{strength:g}" for strength in sweep]
    return float(
        query_params.choice(st.select_slider, label, "lambda", names, f"{shipped:g}", width=340)
    )


def _changes(exposures: tuple[Exposure, Exposure], cards: tuple[Card, Card] | None) -> Changes:
    digests = [load_results(card).digest for card in cards or ()]
    return _cached_changes(exposures, cards, repr([side.scores for side in exposures]), digests)


@st.cache_data(max_entries=64, show_spinner=False)
def _cached_changes(
    _exposures: tuple[Exposure, Exposure],
    _cards: tuple[Card, Card] | None,
    scores: str,
    digests: list[str],
) -> Changes:
    return changes(*_exposures, _cards)


def _answer(view: View, changed: Changes, decoders: Mapping[str, Card]) -> None:
    first, second = view.exposures
    sentence = f"With {second.title}, {answer(changed, first.metric, view.written)}"
    if first == second:
        sentence = "Both sides now show the same model."
    elif view.cards[1].name in _HEADLINERS and view.cards[0] == _control(view.cards[1], decoders):
        sentence += "".join(
            _elsewhere(decoders[name], decoders)
            for name in _HEADLINERS
            if name != view.cards[1].name and name in decoders
        )
    st.html(f'<div class="answer small">{escape(sentence)}</div>')


def _elsewhere(card: Card, decoders: Mapping[str, Card]) -> str:
    """A sentence on what ARNet did to the gap of another model."""
    cards = _control(card, decoders), card
    gap = _changes((read_exposure(cards[0]), read_exposure(card)), cards).by_metric["d_pw"]
    return f" In {_HEADLINERS[card.name]}, ARNet leaves the gap {gap.worded('smaller', 'larger')}."


def _maps(view: View) -> None:
    data = view.cards[0].data
    catalog = DatasetCatalog(data)
    ids = load_results(view.cards[0]).ids[:SHOWN]
    needed = "the photos' terms accepted" if gallery.await_terms(data) else "the dataset"
    lacking = f"a person's words, which need {needed}"
    fed = [next(iter(content.captions), lacking) for content in catalog.contents(ids)]
    number = query_params.integer("point", 1, len(ids), 0)
    marked = number - 1 if number else None

    projection = _kept_projection(view, published=False)
    drawings = state_maps(view.exposures, projection, references=fed, marked=marked)
    for n, column in enumerate(st.columns(2)):
        key = f"map-{n}-{data.name}-{projection}-{view.strength}"
        drawing = _titled(drawings[n], view.exposures[n].title)
        with column:
            show.figure(
                drawing.update_layout(height=_MAP_HEIGHT, dragmode=False, modebar_orientation="v"),
                f"states-{n}",
                key=key,
                on_select=lambda key=key: _open(key, catalog.has_test_split),
                selection_mode="points",
            )
    caveat = (
        "Both maps have one scale, but two dimensions lose most of each distance."
        if projection == "pca"
        else f"{PROJECTIONS[projection]} does not keep lengths, so judge by the numbers."
    )
    show.quiet(
        f"A line joins the two states that end one {view.noun}'s {view.written}; click either to "
        f"open it. {caveat}"
    )
    if marked is not None:
        _example(view, marked, fed[marked], ids[marked])


def _kept_projection(view: View, published: bool) -> str:
    """The chosen projection; or PCA, with a notice, if the chosen one was not kept."""
    if all(view.projection in exposure.maps_of(published) for exposure in view.exposures):
        return view.projection
    show.notice(f"No {PROJECTIONS[view.projection]} was kept for this choice, so this is its PCA.")
    return "pca"


def _titled(drawing: go.Figure, title: str) -> go.Figure:
    """The map with its model's name in it, so that a download has that too."""
    heading = {"text": plain(title), "font_size": 15, "x": 0, "y": 0.985, "yanchor": "top"}
    return drawing.update_layout(title=heading, margin_t=46, legend_y=1)


def _open(key: str, has_test_split: bool) -> None:
    for point in st.session_state[key]["selection"]["points"][-1:]:
        number = point["point_index"] + 1
        below = {"sample": inputs.HELD_OUT, "number": number} if has_test_split else {}
        query_params.put(*query_params.PER_ANSWER, point=number, **below)


def _example(view: View, row: int, fed: str, example_id: str) -> None:
    catalog = DatasetCatalog(view.cards[0].data)
    lines = [f"<b>Test example {row + 1}</b>", f"Fed: {escape(fed)}"]
    for exposure in view.exposures:
        distance = f" (distance {exposure.distances[row]:.2f})" if exposure.distances else ""
        lines.append(escape(f"{exposure.title} wrote: {exposure.outputs[row]}{distance}"))
    photo = catalog.photo(example_id) if catalog.has_test_split else None
    with st.container(border=True, horizontal=True):
        if photo:
            with st.container(width=120):
                gallery.input_card(photo)
        st.html("<br>".join(lines))


def _measures(view: View, changed: Changes) -> None:
    score = view.exposures[0].metric
    meanings = {
        "d_pw": (
            "The gap (d_pw)",
            f"The mean cosine distance between a {view.noun}'s two states.",
        ),
        "d_pw_ratio": (
            "The relative gap",
            "The gap, over the distance between unrelated states.",
        ),
        "classifier_accuracy": (
            "Told apart",
            "How often a classifier tells the two kinds; 50% is chance.",
        ),
        score: (
            f"Score ({TITLES[score]})",
            f"How well the {view.written}s match people's. Higher is better.",
        ),
    }
    tiles = (_tile(name, *text, changed.by_metric.get(name)) for name, text in meanings.items())
    st.html(f'<div class="pair" style="grid-template-columns:1fr;gap:.4rem">{"".join(tiles)}</div>')
    show.quiet(_basis(view, changed))


def _tile(metric: str, title: str, meaning: str, change: Change | None) -> str:
    values = "–"
    verdict = "not measured for this choice"
    if change:
        form = ".0%" if metric == "classifier_accuracy" else ".3f"
        values = f"{change.before.value:{form}} → {change.after.value:{form}}"
        verdict = change.worded()
    return (
        f'<div><b>{title}</b> <span class="quiet">{verdict}</span>'
        f'<div class="answer small">{values}</div><div class="quiet">{escape(meaning)}</div></div>'
    )


def _basis(view: View, changed: Changes) -> str:
    """What the numbers are of, and what the verdicts allow for."""
    total = len(load_results(view.cards[0]).ids)
    sentences = [f"The numbers are of one run of each model, on {total:,} test examples."]
    sentences += [
        f"{exposure.title} was measured on the first {len(exposure.distances):,} only."
        for exposure in view.exposures
        if 0 < len(exposure.distances) < total
    ]
    if changed.seeds is None:
        sentences.append("The two could not be paired, so a small difference may go unnoticed.")
    elif max(changed.seeds) == 1:
        sentences.append("Another run could come out differently.")
    else:
        sentences.append("The verdicts are over all seeds ({} and {}).".format(*changed.seeds))
    return " ".join(sentences)


# Below: what else was measured on the test split


def details(view: View, decoders: Mapping[str, Card]) -> None:
    show.section(
        "Is a smaller gap a better model?",
        "All of this is measured on the test split. Bars are 95% intervals, and a difference is "
        "called clear if its own interval leaves out zero.",
    )
    others = alternatives(view.cards[1], list(decoders.values()))
    stored = [read_exposure(card) for card in others if _is_measured(card)]
    methods = list({exposure.title: exposure for exposure in (*view.exposures, *stored)}.values())
    tabs = {
        "lambda": ("As λ grows", _by_strength),
        "price": ("Other cures", _price),
        "each": (f"Each {view.noun}", _distributions),
        "words": ("Word by word", _by_word),
        "recovery": ("After a wrong word", _recovery),
        "paper": ("Beside the paper", _paper),
        "numbers": ("All the numbers", _numbers),
    }
    if len(view.sweep) < 2:
        del tabs["lambda"]
    opened, panel = query_params.tabs("more", {name: title for name, (title, _) in tabs.items()})
    _, draw = tabs[opened]
    with panel:
        draw(view, methods)


def _by_strength(view: View, methods: Sequence[Exposure]) -> None:
    show.quiet(
        "Each point is one second stage of training, and λ = 0 is the control. If the gap falls "
        "but the relative gap does not, all states have merely crowded together."
    )
    measures = "d_pw", "d_pw_ratio", view.exposures[0].metric
    for measure, column in zip(measures, st.columns(3, gap="medium"), strict=True):
        with column:
            show.figure(sweep_curve(view.sweep, measure, view.strength), f"lambda-{measure}")


def _price(view: View, methods: Sequence[Exposure]) -> None:
    show.quiet(
        "Each way of training this network: up is a better score, and left a smaller gap. The "
        "second plot has the relative gap, where crowding gains nothing."
    )
    for measure, column in zip(("d_pw", "d_pw_ratio"), st.columns(2, gap="medium"), strict=True):
        with column:
            drawing = plots.gap_against_quality(methods, view.sweep, measure=measure)
            show.figure(drawing, f"quality-{measure}")


def _distributions(view: View, methods: Sequence[Exposure]) -> None:
    first, second = view.exposures
    paired = min(len(first.distances), len(second.distances))
    finding = "For this λ only the mean was kept."
    if paired:
        closer = np.less(second.distances[:paired], first.distances[:paired]).mean()
        finding = f"The second model's are closer for {closer:.0%} of them."
    show.quiet(
        f"For each test {view.noun}, the distance between the two states that end its "
        f"{view.written}. Further left is closer. {finding}"
    )
    show.figure(plots.gap_distributions(view.exposures, view.noun), "distances")


def _by_word(view: View, methods: Sequence[Exposure]) -> None:
    show.quiet(
        f"Both runs start from one state, and part once the model's {view.written} differs from "
        "the person's. This is their mean distance at each word."
    )
    curves = {exposure.title: exposure.gap_by_step for exposure in view.exposures}
    show.figure(gap_curves(curves, f"Word of the {view.written}", "Distance"), "gap")


def _recovery(view: View, methods: Sequence[Exposure]) -> None:
    show.quiet(
        "Another wording is no error, but it counts toward the gap. So here each test "
        f"{view.written} is fed twice: as it is (the clean run), and with one word replaced at "
        f"random. A distance of 1 is as far as two states of one {view.written} usually are; a "
        "loss of 0.7 nats halves the right word's probability."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.recovery_curves(methods), "recovery-distances")
    with right:
        show.figure(plots.recovery_curves(methods, "losses"), "recovery-losses")


def _paper(view: View, methods: Sequence[Exposure]) -> None:
    def ours(name: str, before: Gap, after: Gap) -> dict[str, str]:
        d_pw = before.d_pw.value, after.d_pw.value
        return _gaps(name, d_pw, (before.d_mc.value, after.d_mc.value))

    show.quiet(
        "The ARNet paper's program measures in another way: teacher forcing runs on past the "
        f"{view.written}'s end, through the padding, and dropout stays on. Neither happens in "
        "use, and both widen the gap. d_mc is the distance between the two clouds' centers."
    )
    first, second = view.exposures
    rows = [
        ours("Ours, as above", first.gap, second.gap),
        ours("Ours, in the paper's way", first.published_gap, second.published_gap),
    ]
    paper = published_gaps(view.cards[1])
    if paper:
        name = f"The paper's own, on {paper.data}: without and with ARNet"
        rows.append(_gaps(name, paper.d_pw, paper.d_mc))
    show.table(rows, "published", height="content")
    drawings = state_maps(view.exposures, _kept_projection(view, published=True), published=True)
    for n, column in enumerate(st.columns(2, gap="medium")):
        title = f"{view.exposures[n].title}, in the paper's way"
        with column:
            show.figure(_titled(drawings[n], title), f"published-states-{n}")


def _gaps(name: str, d_pw: tuple[float, float], d_mc: tuple[float, float]) -> dict[str, str]:
    form = "{:.3f} → {:.3f}"
    return {"Measured": name, "The gap (d_pw)": form.format(*d_pw), "d_mc": form.format(*d_mc)}


def _numbers(view: View, methods: Sequence[Exposure]) -> None:
    titles = TITLES | {"classifier_accuracy": "Told apart"}
    exposures = {exposure.title: exposure for exposure in (*methods, *view.sweep.values())}
    rows = [
        {"Model": title}
        | {titles[name]: round(score.value, 3) for name, score in exposure.scores.items()}
        for title, exposure in exposures.items()
    ]
    show.table(rows, "gaps", height="content")
