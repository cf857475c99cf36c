"""Takes a result away: a figure's numbers as CSV, and an explanation as one offline page."""

from collections.abc import Iterator
from html import escape, unescape
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from retaug.data.formats.exports import to_csv
from retaug.explanation import Explanation
from retaug.plots import captions, code, markup
from retaug.plots.explanations import effect_bars, first_figure
from retaug.plots.neighbors import neighbor_bars, word_map
from retaug.plots.prompts import share_grid
from retaug.retrieval.retriever import Neighbor

if TYPE_CHECKING:
    from retaug import Model

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem}"
    "td,th{text-align:left;vertical-align:top;padding:.3rem .8rem .3rem 0}"
    ".words{display:grid;grid-template-columns:repeat(auto-fill,minmax(9rem,1fr));gap:.6rem}"
    ".pair{display:flex;gap:2rem;margin:1rem 0}.pair>div{flex:1}.answer{font-weight:600}"
    "figure{margin:0}img{max-width:100%}"
)


def numbers_csv(figure: go.Figure) -> bytes:
    """A row for each mark, under the names that the figure gives to its axes."""
    marks = [t for t in figure.data if t.type != "image" and t.hoverinfo != "skip"]  # no decoration
    rows = [
        ({"Series": unescape(trace.name or "")} if len(marks) > 1 else {}) | row
        for trace in marks
        for row in _rows(trace, figure.layout)
    ]
    names = list(dict.fromkeys(name for row in rows for name in row))
    return to_csv(names, ([row.get(name, "") for name in names] for row in rows))


def _rows(trace: Any, layout: Any) -> Iterator[dict[str, object]]:
    name, across, up = unescape(trace.name or "Value"), layout.xaxis, layout.yaxis
    if trace.type == "heatmap":
        for y, values in enumerate(trace.z):
            for x, value in enumerate(values):
                down = trace.y[y] if trace.y else y
                along = trace.x[x] if trace.x else x
                yield _cell(up, "Row", down) | _cell(across, "Column", along) | {name: value}
        return
    for n, (x, y) in enumerate(zip(trace.x, trace.y, strict=True)):
        lying = getattr(trace, "orientation", None) == "h"
        row = _cell(across, name if lying else "x", x) | _cell(up, "y", y)
        label = trace.hovertext and unescape(trace.hovertext[n].replace("<br>", " "))
        if label and label not in row.values():
            row["Label"] = label
        for middle, error in ((x, trace.error_x), (y, trace.error_y)):
            if error.array is not None:
                row |= {"Low": middle - error.arrayminus[n], "High": middle + error.array[n]}
        yield row


def _cell(axis: Any, untitled: str, value: Any) -> dict[str, object]:
    """An axis of words gives the word, not the number that stands for it."""
    title = axis.title.text and unescape(axis.title.text)
    if axis.ticktext and isinstance(axis.ticktext[0], str) and value in axis.tickvals:
        named = title or {"x": "Word", "y": "Name"}.get(untitled, untitled)
        return {named: unescape(axis.ticktext[axis.tickvals.index(value)])}
    return {title or untitled: value}


def to_html(
    explanation: Explanation, model: "Model | None" = None, *, before: Explanation | None = None
) -> str:
    """One page that needs no network.

    With `model` it adds the neighbors' words and effects, and with `before` the answer as it was
    before a change.
    """
    figures = {
        "Each word"
        if explanation.task.writes or len(explanation.hidden)
        else "The answer": first_figure(explanation)
    }
    if "examples" in explanation.attention:
        figures["Attention on each part of the prompt"] = share_grid(explanation)
    if model and explanation.given:
        figures["What the neighbor adds"] = effect_bars(model.effects(explanation))
    if explanation.given and len(explanation.given.neighbors) > 1:
        effects = (
            model.neighbor_effects(explanation) if model and not len(explanation.hidden) else []
        )
        figures["Each neighbor's part"] = neighbor_bars(explanation, effects)
    if explanation.word_map:
        figures["Word to word"] = word_map(explanation)
    body = [f"<h1>{escape(explanation.output)}</h1><p>{escape(_conditions(explanation))}</p>"]
    if before and before is not explanation:
        body.append(markup.before_and_after(before, explanation))
    body.append(_input(explanation))
    for number, (title, figure) in enumerate(figures.items()):
        figure.update_layout(template="plotly_white")
        drawing = figure.to_html(
            {"displaylogo": False, "showSendToCloud": False},
            include_plotlyjs=not number,
            full_html=False,
        )
        body.append(f"<h2>{title}</h2>{drawing}")
    rows = "".join(_neighbor(neighbor, model) for neighbor in explanation.neighbors)
    body.append(f"<h2>Neighbors</h2><table><tr><th>Id<th>Distance<th>Example</tr>{rows}</table>")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" '
        f'content="width=device-width"><title>{escape(explanation.output)}</title>'
        f"<style>{_STYLE}</style><body>{''.join(body)}</body></html>"
    )


def _conditions(explanation: Explanation) -> str:
    parts = [explanation.model, f"probability {explanation.probabilities[explanation.output]:.3g}"]
    if explanation.given:
        target = f" ({explanation.given.target})" if explanation.given.target else ""
        parts.append(f"neighbor: {explanation.given.kind}{target}")
    if explanation.retrieved_share is not None:
        forced = "" if explanation.steering.share is None else ", forced"
        parts.append(f"retrieved share {explanation.retrieved_share:.0%}{forced}")
    if explanation.steering.prefix:
        parts.append(f"forced to begin with “{explanation.steering.prefix}”")
    if explanation.memory_edits:
        parts.append(f"edits to the memory: {explanation.memory_edits}")
    return " · ".join(parts)


def _input(explanation: Explanation) -> str:
    if isinstance(explanation.input, str):
        return (
            code.shaded_code(explanation) if explanation.source else markup.shaded_text(explanation)
        )
    photo = f'<img alt="The input" src="{markup.data_uri(markup.shrunk(explanation.input, 480))}">'
    if explanation.regions is None:
        return photo
    words = "".join(
        f'<figure><img alt="" src="{markup.data_uri(captions.lit_photo(explanation, n))}">'
        f"<figcaption>{escape(token.text)}</figcaption></figure>"
        for n, token in enumerate(explanation.tokens)
    )
    return f'{photo}<h2>Where the model looked</h2><div class="words">{words}</div>'


def _neighbor(neighbor: Neighbor, model: "Model | None") -> str:
    words = [neighbor.label or ""]
    if model:
        content = model.example(neighbor.id)
        described = content.description and f"Described by a model: {content.description}"
        words += [
            content.name or (content.text or "")[:400],
            *(content.captions[:1] or [", ".join(content.keywords)]),
            described or "",
        ]
    name = f"{neighbor.id} (used)" if neighbor.used else neighbor.id
    cells = (name, f"{neighbor.distance:.3f}", ": ".join(filter(None, words)))
    return f"<tr>{''.join(f'<td>{escape(cell)}' for cell in cells)}</tr>"
