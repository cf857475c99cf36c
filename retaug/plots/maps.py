"""Maps of a memory and of hidden states. Those of states have equal axes and are never scaled."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from retaug.analysis.projections import Points, pca, tsne, turned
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
PATH_PROJECTIONS = {"pca": pca, "tsne": tsne}  # UMAP takes too long to start, for one input
_PATH_HEIGHT = 480
_PLOT_SIZES = np.array([(280, 390), (400, 390), (570, 390)])  # in pixels, from a phone to a desk
# Where a label is tried: above, below, beside and then aslant; first near its point, then farther.
_DIRECTIONS = np.array([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_LABEL_GAPS = (6, 16, 28, 42, 58, 76)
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


def path_maps(by_model: Sequence["Paths"], projection: str = "pca") -> list[go.Figure]:
    """The maps of several models that were fed one reference, in one frame and turned alike.

    `projection` is one of `PATH_PROJECTIONS`.
    """
    from scipy.linalg import orthogonal_procrustes

    states = [np.concatenate([paths.forced, paths.free]) for paths in by_model]
    states = [run / np.linalg.norm(run, axis=1, keepdims=True).clip(1e-12) for run in states]
    maps = [PATH_PROJECTIONS[projection](run) for run in states]
    fed = min(len(paths.forced) for paths in by_model)
    maps = [points @ orthogonal_procrustes(points[:fed], maps[0][:fed])[0] for points in maps]
    figures = []
    for paths, whole, points in zip(by_model, states, maps, strict=True):
        forced, free = np.split(points, [len(paths.forced)])
        traces = [
            _path("Teacher forcing", forced, paths.forced_words, _FORCED_MARKER),
            _path("Free running", free, paths.free_words, _FREE_MARKER),
        ]
        title = "t-SNE keeps neighbors, but not lengths"
        if projection == "pca":
            share = points.var(0).sum() / max(whole.var(0).sum(), 1e-12)
            title = f"PCA keeps {share:.0%} of the states' variance"
        frame = _frame(maps, title, ticks=projection == "pca", margin=0.14)
        words = [*paths.forced_words, *paths.free_words]
        colors = [FORCED] * len(forced) + [FREE] * len(free)
        labels = _labels(points, words, colors, frame)
        figures.append(figure(traces, _PATH_HEIGHT, annotations=labels, **frame))
    return figures


def _path(name: str, points: Points, words: Sequence[str], marker: dict[str, Any]) -> go.Scatter:
    return go.Scatter(
        **_xy(points),
        name=name,
        mode="lines+markers",
        marker=marker | {"size": 9},
        line={"color": faded(marker["color"], 0.4), "width": 1.5},
        hovertext=[plain(" ".join(words[: n + 1])) for n in range(len(words))],
        hoverinfo="text",
    )


def _labels(
    points: Points, words: Sequence[str], colors: Sequence[str], frame: dict[str, Any]
) -> list[dict[str, Any]]:
    """Each point's word, at the nearest place where it covers no other word and no point.

    The figure's width is not known here, so a place has to be free in each of `_PLOT_SIZES`.
    """
    ranges = np.array([frame["xaxis"]["range"], frame["yaxis"]["range"]])
    scales = (_PLOT_SIZES / np.ptp(ranges, axis=1)).min(1)  # pixels for one unit
    # A box is its center in each size, in pixels from the plot's, and half its width and height.
    pixels = (points - ranges.mean(1))[:, None] * scales[:, None]  # (points, sizes, 2)
    centers = list(pixels)
    halves = [np.array([5.0, 5.0])] * len(points)
    labels = []
    for point, pixel, word, color in zip(points, pixels, words, colors, strict=True):
        half = np.array([3.3 * len(word) + 2, 8.0])
        offsets = np.concatenate([_DIRECTIONS * (half + gap) for gap in _LABEL_GAPS])
        tried = pixel + offsets[:, None]  # (offsets, sizes, 2)
        apart = np.abs(tried[:, None] - np.array(centers))  # (offsets, boxes, sizes, 2)
        covered = (apart < (half + np.array(halves))[:, None]).all(-1).sum((1, 2))
        outside = (np.abs(tried) + half > _PLOT_SIZES / 2).any((1, 2))
        best = int(np.argmin(covered + outside))
        centers.append(tried[best])
        halves.append(half)
        is_beside = best < len(_DIRECTIONS)
        labels.append(
            {
                "text": plain(word),
                "x": round(float(point[0]), 3),
                "y": round(float(point[1]), 3),
                "ax": float(offsets[best, 0]),
                "ay": -float(offsets[best, 1]),
                "font": {"color": color, "size": 13},
                "borderpad": 0,
                "arrowwidth": 1,
                "arrowcolor": faded(NEUTRAL, 0 if is_beside else 0.7),
                "standoff": 5,
            }
        )
    return labels


def _end_states(exposure: "Exposure", projection: str, published: bool) -> Points:
    maps = exposure.maps_of(published)
    if projection not in maps:
        raise RetaugError(f"{exposure.title} has no such map; use {' or '.join(maps)}.")
    return np.array(maps[projection], np.float32)


def _kept(exposure: "Exposure", lines: Points, projection: str, published: bool) -> str:
    """How much of each pair's true distance its line still shows."""
    distances = exposure.distances[: len(lines)]
    if projection != "pca" and published:  # whose pairs' distances are not kept
        return f"{PROJECTIONS[projection]} keeps neighbors, but not lengths"
    if projection != "pca":  # these have no unit of length, so only the order can be kept
        from pandas import Series

        correlation = Series(lines).rank().corr(Series(distances).rank())
        return f"{PROJECTIONS[projection]}: rank correlation with the gap {correlation:z.2f}"
    gap = (exposure.published_gap if published else exposure.gap).d_pw.value
    gap = float(np.mean(distances)) if distances and not published else gap
    # Between states of length 1, the cosine distance is half the squared Euclidean one.
    return f"PCA keeps about {np.mean(lines**2) / 2 / gap if gap else 1:.0%} of the gap"


def _frame(maps: Sequence[Points], title: str, ticks: bool, margin: float = 0.06) -> dict[str, Any]:
    """Equal axes that hold all these maps. `margin` is a part of their extent."""
    low = np.concatenate(maps).min(0)
    high = np.concatenate(maps).max(0)
    room = margin * (high - low).max() + 1e-3
    across, up = np.stack([low - room, high + room], axis=1).tolist()
    axis = {
        "showticklabels": ticks,
        "showgrid": ticks,
        "zeroline": False,
        "dtick": 0.2 if ticks else None,
    }
    return {
        "xaxis": axis | {"range": across, "title": {"text": title, "font_size": 13, "standoff": 6}},
        "yaxis": axis | {"range": up, "scaleanchor": "x", "scaleratio": 1},
    }


def _links(starts: Points, ends: Points) -> go.Scatter:
    pieces = np.stack([starts, ends, np.full_like(starts, np.nan)], axis=1).reshape(-1, 2)
    line = {"color": faded(NEUTRAL, 0.22), "width": 1}
    return go.Scatter(**_xy(pieces), mode="lines", line=line, hoverinfo="skip", showlegend=False)


def _xy(points: Points) -> dict[str, Any]:
    x, y = points.astype(float).round(3).T.tolist() if len(points) else ([], [])
    return {"x": x, "y": y}
