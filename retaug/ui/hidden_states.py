"""Two decoders' gap between training and use, over the test split, and what narrowing it costs."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug import plots
from retaug.evaluation.metrics import TITLES
from retaug.evaluation.results import load_results
from retaug.exposure import sweep
from retaug.exposure import sweep as lambda_sweep
from retaug.exposure.comparison import Change, Changes, answer, changes
from retaug.exposure.measuring import (
    SHOWN,
    Exposure,
    exposure_path,
    measured_exposure,
    read_exposure,
    save_exposure,
)
from retaug.papers.published import published_gaps
from retaug.plots.maps import PROJECTIONS, state_maps
from retaug.plots.scores import gap_curves
from retaug.plots.states import gap_distributions
from retaug.store.cards import Card
from retaug.store.datasets import DatasetCatalog
from retaug.ui import gallery, inputs, query_params, show
from retaug.ui.views import VIEWS


class View(NamedTuple):
    """What the page shows. The second exposure follows the slider, and so may have no weights."""

    cards: tuple[Card, Card]
    exposures: tuple[Exposure, Exposure]
    sweep: dict[float, Exposure]  # by lambda, with the control; empty if there was none
    strength: float

    @property
    def is_shipped(self) -> bool:
        return self.strength == self.cards[1].variant.strength("arnet")

    @property
    def nouns(self) -> tuple[str, str]:
        """Of an input, and of what is written for it."""
        task = self.cards[0].data.task
        return VIEWS[task].noun, task.output_noun


def over_the_test_split(
    first: Card, second: Card, offered: Sequence[Card], headline: DeltaGenerator
) -> View | None:
    if unmeasured := {c.name: c for c in (first, second) if not exposure_path(c).is_file()}:
        for card in unmeasured.values():
            _offer_to_measure(card)
        return None
    left, right = st.columns([3, 2], gap="medium")
    with left:
        picture, sweep = st.container(), _sweep(second, offered)
        strength = _slider(sweep, second.variant.strength("arnet"))
    exposures = read_exposure(first), sweep.get(strength) or read_exposure(second)
    view = View((first, second), exposures, sweep, strength)
    noun, written = view.nouns
    with picture:
        titles = {"each": f"Each {noun}", "words": "Word by word", "map": "Map of the states"}
        name, panel = query_params.tabs("view", titles)
        with panel:
            {"each": _distributions, "words": _by_word, "map": _maps}[name](view)
    changed = _changes(
        view, (first.folder, second.folder, first.weights_digest, second.weights_digest, strength)
    )
    sentence = f"With {exposures[1].title}, {answer(changed, exposures[0].metric, written)}"
    if exposures[0] == exposures[1]:
        sentence = "Both sides now show the same model."
    headline.html(f'<div class="answer small">{escape(sentence)}</div>')
    with right:
        _numbers(view, changed)
    return view


def _offer_to_measure(card: Card) -> None:
    """An earlier release trained models without measuring them."""
    show.notice(f"The states of {card.name} were not measured yet. That can take some minutes.")
    if st.button("Measure them on its test split", f"measure-{card.name}"):
        with st.spinner("Running the model on its test split"):
            save_exposure(exposure_path(card), measured_exposure(card))
        st.rerun()


def _sweep(card: Card, offered: Sequence[Card]) -> dict[float, Exposure]:
    sweep, name = lambda_sweep.sweep_exposures(card), lambda_sweep.CONTROLS.get(card.variant_name)
    controls = [c for c in offered if c.folder.name == name and exposure_path(c).is_file()]
    return {0.0: read_exposure(controls[0])} | sweep if sweep and controls else sweep


def _slider(sweep: dict[float, Exposure], shipped: float) -> float:
    if len(sweep) < 2:
        return shipped
    label = f"λ: how much ARNet counted in training (0 is not at all; {shipped:g} ships)"
    names = [f"{strength:g}" for strength in sweep]
    return float(query_params.choice(st.select_slider, label, "lambda", names, f"{shipped:g}"))


@st.cache_data(max_entries=64, show_spinner=False)
def _changes(_view: View, identity: object) -> Changes:
    return changes(*_view.exposures, _view.cards if _view.is_shipped else None)


def _distributions(view: View) -> None:
    (noun, written), (first, second) = view.nouns, view.exposures
    paired = min(len(first.distances), len(second.distances))
    closer = np.less(second.distances[:paired], first.distances[:paired])
    show.quiet(
        f"Each test {noun} is run both ways, and we measure the distance between the two states "
        f"that end the {written}. Further left is closer. "
        + (
            f"The second model's are closer for {closer.mean():.0%} of the {noun}s."
            if paired
            else "For this λ only the mean was kept."
        )
    )
    show.figure(gap_distributions(view.exposures, noun), "distances")


def _by_word(view: View) -> None:
    written = view.nouns[1]
    show.quiet(
        f"Both runs start from one state, and part once the model's {written} differs from the "
        "person's. This is their mean distance at each word, with 95% intervals."
    )
    curves = {exposure.title: exposure.gap_by_step for exposure in view.exposures}
    show.figure(gap_curves(curves, f"Word of the {written}", "Distance"), "gap")


def _maps(view: View) -> None:
    noun, data = view.nouns[0], view.cards[0].data
    asked = query_params.choice(
        st.segmented_control, "Projection", "projection", list(PROJECTIONS),
        format_func=PROJECTIONS.get, label_visibility="collapsed",
    )  # fmt: skip
    projection = asked if all(asked in exposure.maps for exposure in view.exposures) else "pca"
    if projection != asked:
        show.notice(f"No {PROJECTIONS[asked]} was kept for this choice, so this is its PCA.")
    show.quiet(
        f"A line joins one {noun}'s two states; click either end to open it. "
        + (
            "Two dimensions lose most of each distance, so judge by the numbers."
            if projection == "pca"
            else "This method keeps neighbors together, but not lengths: the lines of two maps "
            "cannot be compared. A rank correlation of 1 would put them in their true order."
        )
    )
    ids, catalog = load_results(view.cards[0]).ids[:SHOWN], DatasetCatalog(data)
    needed = "the photos' terms accepted" if gallery.await_terms(data) else "the dataset"
    lacking = f"a person's words, which need {needed}"
    fed = [next(iter(exposure.captions), lacking) for exposure in catalog.contents(ids)]
    number = query_params.integer("point", 1, len(ids), 0)
    marked = number - 1 if number else None
    drawn = state_maps(view.exposures, projection, references=fed, marked=marked)
    for n, column in enumerate(st.columns(2)):
        key = f"map-{n}-{data.name}-{projection}-{view.strength}"
        with column:
            st.html(f"<b>{escape(view.exposures[n].title)}</b>")
            show.figure(
                drawn[n].update_layout(dragmode=False, modebar_orientation="v"),
                f"states-{n}",
                key=key,
                on_select=lambda key=key: _open(key, catalog.has_test_split),
                selection_mode="points",
            )
    if marked is not None:
        _example(view, marked, fed[marked], ids[marked])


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
    with st.container(border=True, horizontal=True):
        if catalog.has_test_split and (photo := catalog.photo(example_id)):
            with st.container(width=120):
                gallery.input_card(photo)
        st.html("<br>".join(lines))


def _numbers(view: View, changed: Changes) -> None:
    (noun, written), (first, second) = view.nouns, view.exposures
    meanings = {
        "d_pw": (
            "The gap (d_pw)",
            f"The mean cosine distance between a {noun}'s two states. 0 would be no gap.",
        ),
        "d_pw_ratio": (
            "The relative gap",
            f"The gap over the distance between different {noun}s' states. It stays if all states "
            "just crowd together.",
        ),
        "classifier_accuracy": (
            "Told apart",
            "How often a simple classifier can tell which way a state was reached, on "
            f"{noun}s that are new to it. 50% would be no gap.",
        ),
        first.metric: (
            f"Score ({TITLES[first.metric]})",
            f"How well the {written}s match those of people. Higher is better.",
        ),
    }
    tiles = "".join(
        _tile(name, *text, changed.by_metric.get(name)) for name, text in meanings.items()
    )
    st.html(
        f'<div class="quiet">{escape(first.title)} → {escape(second.title)}</div>'
        f'<div class="pair" style="margin-top:.4rem">{tiles}</div>'
    )
    show.quiet(_basis(view, changed))


def _tile(metric: str, title: str, meaning: str, change: Change | None) -> str:
    form = "{:.0%}" if metric == "classifier_accuracy" else "{:.3f}"
    values = '<div class="answer">–</div><div>not measured for this choice</div>'
    if change:
        before, after = (form.format(side.value) for side in change[:2])
        values = f'<div class="answer">{before} → {after}</div><div>{change.worded()}</div>'
    return f'<div><b>{title}</b>{values}<div class="quiet">{escape(meaning)}</div></div>'


def _basis(view: View, changed: Changes) -> str:
    total, noun = len(load_results(view.cards[0]).ids), view.nouns[0]
    sampled = "".join(
        f" {exposure.title} was measured on the first {len(exposure.distances):,} only."
        for exposure in view.exposures
        if 0 < len(exposure.distances) < total
    )
    if changed.seeds is None:
        luck = "The two sides could not be paired, so a small difference may go unnoticed."
    elif max(changed.seeds) == 1:
        luck = "Each model was trained once, and another run could come out differently."
    else:
        which = "each model" if min(changed.seeds) > 1 else "one of the models"
        luck = f"That allows for the luck of training, since {which} was trained several times."
    classified = f", the classifier on the first {SHOWN}" if total > SHOWN else ""
    return (
        f"Measured on {total:,} test {noun}s{classified}.{sampled} A difference is clear if its "
        f"95% interval leaves out zero. {luck}"
    )


_TABS = {
    "price": "What it costs",
    "recovery": "After a wrong word",
    "paper": "Beside the paper",
    "numbers": "All the numbers",
}


def details(view: View, offered: Sequence[Card]) -> None:
    show.section("Is a smaller gap a better model?", "All of this is measured on the test split.")
    others = sweep.alternatives(view.cards[1], offered)
    stored = [read_exposure(card) for card in others if exposure_path(card).is_file()]
    methods = list({exposure.title: exposure for exposure in (*view.exposures, *stored)}.values())
    name, panel = query_params.tabs("more", _TABS)
    with panel:
        if name == "price":
            _price(view, methods)
        elif name == "recovery":
            _recovery(view, methods)
        elif name == "paper":
            _paper(view)
        else:
            every = {exposure.title: exposure for exposure in (*methods, *view.sweep.values())}
            show.table([*map(_row, every.values())], "gaps", height="content")


def _price(view: View, methods: Sequence[Exposure]) -> None:
    show.quiet(
        "Each way of training this network: up is a better score, and left a smaller gap. The "
        "second plot has the relative gap, where crowding gains nothing. Bars are 95% intervals."
    )
    for measure, column in zip(("d_pw", "d_pw_ratio"), st.columns(2, gap="medium"), strict=True):
        with column:
            drawn = plots.gap_against_quality(methods, view.sweep, measure=measure)
            show.figure(drawn, f"quality-{measure}")


def _recovery(view: View, methods: Sequence[Exposure]) -> None:
    written = view.nouns[1]
    show.quiet(
        f"Another wording is no error, but it counts toward the gap. So here each test {written} "
        "is fed twice: as it is (the clean run), and with one word replaced at random. A distance "
        f"of 1 is as far as two states of one {written} usually are; a loss of 0.7 nats halves "
        "the right word's probability."
    )
    left, right = st.columns(2, gap="medium")
    with left:
        show.figure(plots.recovery_curves(methods), "recovery-distances")
    with right:
        show.figure(plots.recovery_curves(methods, "losses"), "recovery-losses")


def _paper(view: View) -> None:
    show.quiet(
        "The ARNet paper's program measures in another way: teacher forcing runs on past the "
        f"{view.nouns[1]}'s end, through the padding, and dropout stays on. Neither happens in "
        "use, and both widen the gap. d_mc is the distance between the two clouds' centers."
    )
    first, second = view.exposures
    rows = [
        _gaps(name, (a.d_pw.value, b.d_pw.value), (a.d_mc.value, b.d_mc.value))
        for name, a, b in (
            ("Ours, as above", first.gap, second.gap),
            ("Ours, in the paper's way", first.published_gap, second.published_gap),
        )
    ]
    if paper := published_gaps(view.cards[1]):
        name = f"The paper's own, on {paper.data}: without and with ARNet"
        rows.append(_gaps(name, paper.d_pw, paper.d_mc))
    show.table(rows, "published", height="content")
    drawn = state_maps(view.exposures, published=True)
    for n, column in enumerate(st.columns(2, gap="medium")):
        with column:
            st.html(f"<b>{escape(view.exposures[n].title)}</b>, in the paper's way")
            show.figure(drawn[n], f"published-states-{n}")


def _gaps(name: str, d_pw: tuple[float, float], d_mc: tuple[float, float]) -> dict[str, str]:
    form = "{:.3f} → {:.3f}"
    return {"Measured": name, "The gap (d_pw)": form.format(*d_pw), "d_mc": form.format(*d_mc)}


def _row(exposure: Exposure) -> dict[str, object]:
    titles = TITLES | {"classifier_accuracy": "Told apart"}
    return {"Model": exposure.title} | {
        titles[n]: round(s.value, 3) for n, s in exposure.scores.items()
    }
