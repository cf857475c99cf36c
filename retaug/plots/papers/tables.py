"""The papers' tables and the retrieval paper's bar figure, with our numbers."""

from collections.abc import Sequence

import plotly.graph_objects as go

from retaug.evaluation.metrics import TITLES
from retaug.exposure.measuring import exposure_of
from retaug.papers import attention, published
from retaug.papers.published import Paper, Table
from retaug.plots.scores import error_bars
from retaug.plots.style import INPUT, NEUTRAL, RETRIEVED, figure
from retaug.store.cards import find_card

Row = dict[str, object]

_DECODERS = {
    "Captions, attentive": "flickr8k/arnet",
    "Captions, encoder-decoder": "flickr8k/encdec-arnet",
    "Code, attentive": "habeas/arnet",
    "Code, encoder-decoder": "habeas/encdec-arnet",
}


def share_bars() -> go.Figure:
    """Level 2's two mean shares at each word of the test captions, with 95% intervals."""
    retrieved = attention.stored_shift()["by_word"]
    photo = [(1 - share, 1 - high, 1 - low) for share, low, high in retrieved]
    bars = [
        go.Bar(
            x=list(range(1, len(shares) + 1)),
            y=[share for share, _, _ in shares],
            name=name,
            marker_color=color,
            error_y=error_bars(shares) | {"color": NEUTRAL},
            hovertemplate="Word %{x}: %{y:.0%}<extra></extra>",
        )
        for name, color, shares in (("Photo", INPUT, photo), ("Neighbor", RETRIEVED, retrieved))
    ]
    xaxis = {"title": "Place of the word in the caption", "dtick": 1}
    yaxis = {"title": "Share of the attention", "tickformat": ".0%", "range": [0, 1]}
    return figure(bars, 280, xaxis=xaxis, yaxis=yaxis)


def score_rows(paper: Paper, table: Table, metrics: Sequence[str]) -> list[Row]:
    """The table's models that the paper has too, and their controls, each with both scores."""
    rows = []
    for variant in table.variants:
        theirs = {m: published.score_in(paper, table.dataset, variant, m) for m in metrics}
        if not any(theirs.values()) and not variant.endswith("-control"):
            continue
        card = find_card(f"{table.dataset}/{variant}")
        # Beside ARNet, what marks the baseline is not its lack of retrieval.
        is_attentive = paper is published.ARNET and card.title == "No retrieval"
        row: Row = {"Model": "Attentive decoder" if is_attentive else card.title}
        for metric in metrics:
            row[f"{TITLES[metric]} here"] = card.scores[metric]
            row[f"{TITLES[metric]} published"] = theirs[metric]
        rows.append(row)
    return rows


def distance_rows() -> list[Row]:
    """d_pw and d_mc of each decoder, without ARNet and with it, in three ways."""
    rows: list[Row] = []
    for decoder, name in _DECODERS.items():
        arnet = find_card(name)
        control = find_card(name.replace("encdec-arnet", "encdec") + "-control")
        pair = [exposure_of(control), exposure_of(arnet)]
        paper = published.published_gaps(arnet)
        assert paper
        for distance in ("d_pw", "d_mc"):
            ways = {
                "Here": [getattr(side.gap, distance).value for side in pair],
                "Here, in the paper's way": [
                    getattr(s.published_gap, distance).value for s in pair
                ],
                "Published": getattr(paper, distance),
            }
            changes = {way: _change(*values) for way, values in ways.items()}
            rows.append({"Decoder": decoder, "Distance": distance, **changes})
    return rows


def _change(without: float, with_arnet: float) -> str:
    return f"{without:.3f} → {with_arnet:.3f} ({with_arnet / without - 1:+z.0%})"
