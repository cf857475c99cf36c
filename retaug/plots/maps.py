"""Maps of a memory and of hidden states. Those of states have equal axes and are never scaled."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.analysis.projections import Points, pca, turned
from retaug.common.errors import RetaugError
from retaug.plots.style import (
    ACCENT,
    FORCED,
    FREE,
    INPUT,
    NEUTRAL,
    RETRIEVED,
    category,
    faded,
    figure,
    plain,
    wrapped,
)

if TYPE_CHECKING:
    from retaug.exposure.discrepancy import Paths
    from retaug.exposure.measuring import Exposure

PROJECTIONS = {"pca": "PCA", "tsne": "t-SNE", "umap": "UMAP"}
_HIDDEN = {"visible": False}
_NEVER_FADED = {"unselected_marker_opacity": 1}
_FORCED_MARKER = {"color": FORCED, "size": 6}
_FREE_MARKER = {"color": FREE, "size": 6, "symbol": "circle-open", "line_width": 1.5}


def memory_map(
    points: Points,
    groups: Mapping[str, NDArray[np.int64]],
    hover: Mapping[int, str],
    marked: Mapping[str, tuple[Points, Sequence[int]]],
    outline: Points | None = None,
) -> go.Figure:
    """A memory's entries as points. `groups` are the rows to draw, by label.

    `marked` has the places and rows of some neighbors, and then those of what they are near to.
    `outline` is that of a lasso.
    """
    drawn = sum(map(len, groups.values()))
    # In a crowd, faint dots keep the last label from painting over the others.
    size, opacity = (7, 0.7) if drawn < 1500 else (4, 0.6) if drawn < 10_000 else (3, 0.3)
    traces = [
        go.Scattergl(
            **_xy(points[rows]),
            name=plain(name),
            mode="markers",
            marker={"size": size, "opacity": opacity, "color": category(n) if name else ACCENT},
            showlegend=bool(name),
            customdata=rows.tolist(),
            hovertext=[plain(hover[row]) for row in rows.tolist()],
            hoverinfo="text",
        )
        for n, (name, rows) in enumerate(groups.items())
    ]
    styles = ((RETRIEVED, "circle", 10), (INPUT, "star", 20))
    for (name, (places, rows_marked)), (color, symbol, size) in zip(
        marked.items(), styles, strict=False
    ):
        edge = {"color": "white", "width": 1.5}
        marker = {"color": color, "symbol": symbol, "size": size, "line": edge}
        style = {
            "mode": "markers",
            "marker": marker,
            "hoverinfo": "name",
            "customdata": rows_marked,
        }
        traces.append(go.Scattergl(**_xy(places), name=name, **style, unselected_marker_opacity=1))
    if outline is not None:
        ring = np.concatenate([outline, outline[:1]])
        line = {"color": NEUTRAL, "dash": "dot"}
        traces.append(
            go.Scattergl(**_xy(ring), name="Lasso", mode="lines", line=line, hoverinfo="skip")
        )
    return figure(traces, 480, xaxis=_HIDDEN, yaxis=_HIDDEN, legend_itemsizing="constant")


def state_map(
    exposure: "Exposure",
    like: "Exposure | None" = None,
    *,
    projection: str = "pca",
    published: bool = False,
) -> go.Figure:
    """The end states of the first test examples, turned to match the map of `like`."""
    return state_maps([like or exposure, exposure], projection, published=published)[1]


def state_maps(
    exposures: Sequence["Exposure"],
    projection: str = "pca",
    *,
    published: bool = False,
    references: Sequence[str] = (),
    marked: int | None = None,
) -> list[go.Figure]:
    """A map of the end states for each model, all in one frame and turned to match the first.

    `references` are shown under the pointer, and `marked` is the row of an example to ring.
    """
    maps = [_end_states(exposure, projection, published) for exposure in exposures]
    maps = [turned(points, maps[0]) if len(points) == len(maps[0]) else points for points in maps]
    figures = []
    for exposure, points in zip(exposures, maps, strict=True):
        forced, free = np.split(points, 2)
        fed = [*references, *["the reference"] * len(forced)]
        hover = [
            f"<b>Example {row + 1}</b><br>Fed: {wrapped(fed[row])}<br>Wrote: {wrapped(output)}"
            for row, output in enumerate(exposure.outputs)
        ]
        shared = {"mode": "markers", "hovertext": hover, "hoverinfo": "text", **_NEVER_FADED}
        traces = [
            _links(forced, free),
            go.Scatter(**_xy(forced), name="Teacher forcing", marker=_FORCED_MARKER, **shared),
            go.Scatter(**_xy(free), name="Free running", marker=_FREE_MARKER, **shared),
        ]
        if marked is not None:
            ring = {"color": ACCENT, "size": 14, "symbol": "circle-open", "line_width": 3}
            style = {"marker": ring, "line_color": ACCENT, "hoverinfo": "skip", **_NEVER_FADED}
            pair = np.stack([forced[marked], free[marked]])
            traces.append(go.Scatter(**_xy(pair), showlegend=False, **style))
        kept = _kept(exposure, np.linalg.norm(forced - free, axis=1), projection, published)
        figures.append(figure(traces, 360, **_frame(maps, kept, ticks=projection == "pca")))
    return figures


def path_map(paths: "Paths") -> go.Figure:
    """Both runs in the PCA of their own states; each point is named by the word it emits."""
    return path_maps([paths])[0]


def path_maps(by_model: Sequence["Paths"]) -> list[go.Figure]:
    """The maps of several models that were fed one reference, in one frame and turned alike."""
    from scipy.linalg import orthogonal_procrustes

    states = [np.concatenate([paths.forced, paths.free]) for paths in by_model]
    states = [run / np.linalg.norm(run, axis=1, keepdims=True).clip(1e-12) for run in states]
    maps = [*map(pca, states)]
    fed = min(len(paths.forced) for paths in by_model)
    maps = [points @ orthogonal_procrustes(points[:fed], maps[0][:fed])[0] for points in maps]
    figures = []
    for paths, whole, points in zip(by_model, states, maps, strict=True):
        forced, free = np.split(points, [len(paths.forced)])
        traces = [
            _path("Teacher forcing", forced, paths.forced_words, _FORCED_MARKER, "top center"),
            _path("Free running", free, paths.free_words, _FREE_MARKER, "bottom center"),
        ]
        share = points.var(0).sum() / max(whole.var(0).sum(), 1e-12)
        kept = f"PCA keeps {share:.0%} of the states' variance"
        figures.append(figure(traces, 480, **_frame(maps, kept, ticks=True)))
    return figures


def _path(
    name: str, points: Points, words: Sequence[str], marker: dict[str, Any], position: str
) -> go.Scatter:
    return go.Scatter(
        **_xy(points),
        name=name,
        mode="lines+markers+text",
        marker=marker | {"size": 9},
        line={"color": faded(marker["color"], 0.4), "width": 1.5},
        text=[plain(word) for word in words],
        textposition=position,
        textfont_color=marker["color"],
        hovertext=[plain(" ".join(words[: n + 1])) for n in range(len(words))],
        hoverinfo="text",
        cliponaxis=False,
    )


def _end_states(exposure: "Exposure", projection: str, published: bool) -> Points:
    maps = {"pca": exposure.gap.points, **exposure.maps}
    maps = {"pca": exposure.published_gap.points} if published else maps
    if projection not in maps:
        raise RetaugError(f"{exposure.title} has no such map; use {' or '.join(maps)}.")
    return np.array(maps[projection], np.float32)


def _kept(exposure: "Exposure", lines: Points, projection: str, published: bool) -> str:
    """How much of each pair's true distance its line still shows."""
    distances = exposure.distances[: len(lines)]
    if projection != "pca":  # these have no unit of length, so only the order can be kept
        from pandas import Series

        correlation = Series(lines).rank().corr(Series(distances).rank())
        return f"{PROJECTIONS[projection]}: rank correlation with the gap {correlation:z.2f}"
    gap = (exposure.published_gap if published else exposure.gap).d_pw.value
    gap = float(np.mean(distances)) if distances and not published else gap
    # Between states of length 1, the cosine distance is half the squared Euclidean one.
    return f"PCA keeps about {np.mean(lines**2) / 2 / gap if gap else 1:.0%} of the gap"


def _frame(maps: Sequence[Points], title: str, ticks: bool) -> dict[str, Any]:
    low, high = np.concatenate(maps).min(0), np.concatenate(maps).max(0)
    margin = 0.06 * (high - low).max() + 1e-3
    axis = {
        "showticklabels": ticks,
        "showgrid": ticks,
        "zeroline": False,
        "dtick": 0.2 if ticks else None,
    }
    x, y = (
        axis | {"range": [a, b]}
        for a, b in zip((low - margin).tolist(), (high + margin).tolist(), strict=True)
    )
    return {
        "xaxis": x | {"title": {"text": title, "font_size": 13}},
        "yaxis": y | {"scaleanchor": "x", "scaleratio": 1},
    }


def _links(starts: Points, ends: Points) -> go.Scatter:
    pieces = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
    line = {"color": faded(NEUTRAL, 0.22), "width": 1}
    return go.Scatter(**_xy(pieces), mode="lines", line=line, hoverinfo="skip", showlegend=False)


def _xy(points: Points) -> dict[str, Any]:
    x, y = points.astype(float).round(3).T.tolist() if len(points) else ([], [])
    return {"x": x, "y": y}
