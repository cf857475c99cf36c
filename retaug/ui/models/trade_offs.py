"""Beyond the gap: the price of narrowing it, real mistakes, and the paper's figures."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from retaug import plots
from retaug.evaluation.metrics import TITLES
from retaug.exposure import sweep
from retaug.exposure.measuring import Exposure, exposure_path, read_exposure
from retaug.papers.published import published_gaps
from retaug.plots.maps import state_maps
from retaug.store.cards import Card
from retaug.ui import query_params, show
from retaug.ui.models.gaps import View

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
    methods = list({one.title: one for one in (*view.exposures, *stored)}.values())
    name, panel = query_params.tabs("more", _TABS)
    with panel:
        if name == "price":
            _price(view, methods)
        elif name == "recovery":
            _recovery(view, methods)
        elif name == "paper":
            _paper(view)
        else:
            every = {one.title: one for one in (*methods, *view.sweep.values())}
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


def _row(one: Exposure) -> dict[str, object]:
    titles = TITLES | {"classifier_accuracy": "Told apart"}
    return {"Model": one.title} | {titles[n]: round(s.value, 3) for n, s in one.scores.items()}
