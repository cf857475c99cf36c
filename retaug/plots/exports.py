"""Takes a result away: a figure's numbers as CSV, and an explanation as one offline page."""

from collections.abc import Iterator
from html import escape, unescape
from typing import TYPE_CHECKING, Any

import plotly.graph_objects as go

from retaug.data.formats.exports import to_csv
from retaug.plots import captions, code, markup
from retaug.plots.explanations import attention_bars, effect_bars
from retaug.plots.neighbors import neighbor_bars, word_map
from retaug.tasks.explanation import Explanation, Neighbor, conditions_of

if TYPE_CHECKING:
    from retaug import Model

_STYLE = (
    "body{font:16px/1.5 system-ui,sans-serif;max-width:56rem;margin:2rem auto;padding:0 1rem}"
    "td,th{text-align:left;vertical-align:top;padding:.3rem .8rem .3rem 0}"
    ".words{display:grid;grid-template-columns:repeat(auto-fill,minmax(9rem,1fr));gap:.6rem}"
    "figure{margin:0}img{max-width:100%}"
)


def numbers_csv(figure: go.Figure) -> bytes:
    names = ("series", "label", "x", "y", "value", "low", "high")
    return to_csv(names, (row for trace in figure.data for row in _rows(trace)))


def _rows(trace: Any) -> Iterator[list[object]]:
    series = unescape(trace.name or "")
    if trace.type == "heatmap":
        for y, values in enumerate(trace.z):
            for x, value in enumerate(values):
                yield [
                    series,
                    unescape(trace.text[y][x]) if trace.text else "",
                    x,
                    y,
                    value,
                    "",
                    "",
                ]
    elif trace.type != "image" and trace.hoverinfo != "skip":  # else it is decoration
        for n, (x, y) in enumerate(zip(trace.x, trace.y, strict=True)):
            label = unescape(trace.hovertext[n].replace("<br>", " ")) if trace.hovertext else ""
            bounds = ["", ""]
            for middle, error in ((x, trace.error_x), (y, trace.error_y)):
                if error.array is not None:
                    bounds = [middle - error.arrayminus[n], middle + error.array[n]]
            yield [series, label, x, y, "", *bounds]


def to_html(seen: Explanation, model: "Model | None" = None) -> str:
    """One page that needs no network. With `model` it adds the neighbors' words and effects."""
    figures = {"Attention": attention_bars(seen)}
    if model and seen.given:
        figures["What the neighbor adds"] = effect_bars(model.effects(seen))
    if seen.given and len(seen.given.neighbors) > 1:
        figures["Each neighbor's part"] = neighbor_bars(seen)
    if seen.word_map:
        figures["Word to word"] = word_map(seen)
    body = [f"<h1>{escape(seen.output)}</h1><p>{escape(_conditions(seen))}</p>", _input(seen)]
    for number, (title, figure) in enumerate(figures.items()):
        figure.update_layout(template="plotly_white")
        drawing = figure.to_html(
            {"displaylogo": False, "showSendToCloud": False},
            include_plotlyjs=not number,
            full_html=False,
        )
        body.append(f"<h2>{title}</h2>{drawing}")
    rows = "".join(_neighbor(neighbor, model) for neighbor in seen.neighbors)
    body.append(f"<h2>Neighbors</h2><table><tr><th>Id<th>Distance<th>Example</tr>{rows}</table>")
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" '
        f'content="width=device-width"><title>{escape(seen.output)}</title>'
        f"<style>{_STYLE}</style><body>{''.join(body)}</body></html>"
    )


def _conditions(seen: Explanation) -> str:
    parts = [seen.model, f"probability {seen.probabilities[seen.output]:.3g}"]
    if seen.given:
        target = f" ({seen.given.target})" if seen.given.target else ""
        parts.append(f"neighbor: {seen.given.kind}{target}")
    if seen.retrieved_share is not None:
        forced = "" if conditions_of(seen).forced_share is None else ", forced"
        parts.append(f"retrieved share {seen.retrieved_share:.0%}{forced}")
    if conditions_of(seen).forced_prefix:
        parts.append(f"forced to begin with “{conditions_of(seen).forced_prefix}”")
    if conditions_of(seen).edits:
        parts.append(f"edits to the memory: {conditions_of(seen).edits}")
    return " · ".join(parts)


def _input(seen: Explanation) -> str:
    if isinstance(seen.input, str):
        return code.shaded_code(seen) if seen.source else markup.shaded_text(seen)
    photo = f'<img alt="The input" src="{markup.data_uri(markup.shrunk(seen.input, 480))}">'
    if seen.regions is None:
        return photo
    words = "".join(
        f'<figure><img alt="" src="{captions.attention_map(seen, n).data[0].source}">'
        f"<figcaption>{escape(token.text)}</figcaption></figure>"
        for n, token in enumerate(seen.tokens)
    )
    return f'{photo}<h2>Where the model looked</h2><div class="words">{words}</div>'


def _neighbor(neighbor: Neighbor, model: "Model | None") -> str:
    words = [neighbor.label or ""]
    if model:
        content = model.example(neighbor.id)
        described = content.description and f"Described by a model: {content.description}"
        words += [
            content.name or (content.text or "")[:400],
            *content.captions[:1],
            described or "",
        ]
    name = f"{neighbor.id} (used)" if neighbor.used else neighbor.id
    cells = (name, f"{neighbor.distance:.3f}", ": ".join(filter(None, words)))
    return f"<tr>{''.join(f'<td>{escape(cell)}' for cell in cells)}</tr>"
