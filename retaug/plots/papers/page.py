"""The papers' figures outside the app, as HTML that needs no server and no network."""

import json
import secrets
from contextvars import copy_context
from html import escape
from pathlib import Path

from retaug.data.sets import downloads, samples
from retaug.papers import claims, walkthrough
from retaug.papers.published import ARNET, RETRIEVAL, Paper
from retaug.plots.papers.diagrams import Data, arnet_diagram, retrieval_diagram
from retaug.plots.papers.forest import Link, forest_plot
from retaug.store.cards import find_card
from retaug.trained import TrainedModel

SCRIPT = Path(__file__).with_name("figures.js").read_text("utf-8")
STYLE = Path(__file__).with_name("figures.css").read_text("utf-8")
PHOTO = "photographer"  # the one sample of a kind that the papers' captioners know


def papers_html(link: Link | None = None) -> str:
    """Both papers, with their diagrams and claims, for the body of a page.

    It shows no dataset's content. `link` gives the address that a click on a claim opens.
    """
    names = [*walkthrough.ABLATIONS["flickr8k"].values(), *walkthrough.ARNET_PAIR.values()]
    models = {name: TrainedModel.of(find_card(name)) for name in names}
    photo = models[names[0]].encode(samples.sample(PHOTO))
    without_datasets = copy_context()  # as for a visitor who has not accepted their terms
    without_datasets.run(downloads.by_visitor.set, False)
    diagrams = {
        RETRIEVAL: without_datasets.run(retrieval_diagram, models, photo),
        ARNET: arnet_diagram(models, photo, samples.reference(PHOTO)),
    }
    figures: dict[str, Data] = {}

    def place(figure: Data) -> str:
        host = f"retaug-{secrets.token_hex(6)}"
        figures[host] = figure
        return f'<div id="{host}">{escape(figure["title"])}</div>'

    sections = []
    for paper, diagram in diagrams.items():
        findings = claims.findings(paper)
        sections += [
            _introduction(paper),
            place(diagram),
            f"<h3>Which of its claims held</h3><p>{escape(claims.summary(findings))}</p>",
            place(forest_plot(paper.name, findings, link)),
            f"<h3>How our runs differ</h3><p>{escape(paper.differences)}</p>",
        ]
    literal = json.dumps([figures, STYLE]).replace("<", r"\u003c")  # or a text could end the script
    script = f'<script type="module">{SCRIPT}\nembed(...{literal});</script>'
    return "".join([*sections, script])


def _introduction(paper: Paper) -> str:
    return (
        f'<h2 id="{paper.name}">{escape(paper.short_title)}</h2><p>{escape(paper.proposal)} '
        f'<a href="{paper.url}">{escape(paper.citation)}</a></p>'
    )
