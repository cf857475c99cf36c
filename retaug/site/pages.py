"""The pages of a site: the samples with the papers and the hidden states, or a user's inputs.

Each page is one HTML file that needs no other. Its view is the app's, with stored answers.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import plotly.graph_objects as go
from markdown_it import MarkdownIt
from plotly.offline import get_plotlyjs

from retaug import api
from retaug.common.progress import progress_bar
from retaug.data.sets import samples
from retaug.explanation import Explanation
from retaug.exposure import comparison
from retaug.exposure.measuring import read_exposure
from retaug.model import Model
from retaug.plots.live.data import Row, comparison_data
from retaug.plots.live.page import GET_THE_APP, document, embedded
from retaug.plots.live.stored import stored_view
from retaug.plots.maps import state_maps
from retaug.plots.papers.page import papers_html
from retaug.plots.shares import numbered
from retaug.plots.style import NEUTRAL, clipped, faded
from retaug.questions import documents_sample, stored_answers
from retaug.questions.task import QUESTIONS
from retaug.site.publishing import QUOTED, Publishable, public_ids
from retaug.store.cards import find_card
from retaug.tasks import CODE, PHOTOS, REVIEWS
from retaug.tasks.task import Task

_LONGEST_LABEL = 44  # characters of a choice
_OPENING = "See where each word comes from"
_TASKS = {  # the name in the menu, and the sentence under the heading
    PHOTOS: (
        "Photos",
        "This model writes from the photo and from similar training examples, its neighbors.",
    ),
    REVIEWS: (
        "Reviews",
        "The model labels a text from its words and from the labels of similar texts, its "
        "neighbors.",
    ),
    CODE: (
        "Code",
        "The model writes a Java class's comment from its code and from the comments of similar "
        "classes, its neighbors.",
    ),
    QUESTIONS: ("Questions", "A language model answers from the passages that a search finds."),
}
_COMPARED = {  # by sample
    "photographer": ("everyday/best-control", "everyday/best", PHOTOS.published_model),
    "grim but good": ("imdb/baseline", REVIEWS.published_model, REVIEWS.default_model),
}
_WITHOUT_AND_WITH_ARNET = ("everyday/arnet-control", "everyday/arnet")
# Only once both places are laid out, or the maps would get different scales.
_DRAW_MAPS = """document.querySelectorAll(".map").forEach((place, n) =>
  Plotly.newPlot(place, figures[n].data, figures[n].layout,
    { displayModeBar: false, responsive: true }));"""


class Page(NamedTuple):
    label: str  # among the choices of its section
    body: str  # HTML
    about: str = ""  # what it holds, for the footer
    own_examples: frozenset[str] = frozenset()  # the ids of those from the user's memory


@dataclass(frozen=True)
class Section:
    """An entry of the menu."""

    name: str
    lead: str
    pages: Sequence[Page]


def sample_sections(with_datasets: bool) -> list[Section]:
    """The default site."""
    sections = []
    for task in (PHOTOS, REVIEWS, CODE):
        model = api.load(task.default_model)
        answers = [(_label(name), model.explain(samples.sample(name))) for name in task.samples]
        sections.append(answer_section(model, answers, with_datasets))
    answerer = stored_answers.over_samples()
    answers = [(question, answerer.explain(question)) for question in documents_sample.QUESTIONS]
    pages = [_answer_page(label, answer, (), with_datasets) for label, answer in answers]
    pages = [
        page._replace(about="The documents are invented.", own_examples=frozenset())
        for page in pages
    ]
    sections.append(Section(*_TASKS[QUESTIONS], pages))
    return [*sections, _comparisons(), _papers(), _hidden_states()]


def answer_section(
    model: Model, answers: Sequence[tuple[str, Explanation]], with_datasets: bool
) -> Section:
    """A page for each answer, which comes with its label."""
    public = public_ids(model)
    pages = [_answer_page(label, answer, public, with_datasets) for label, answer in answers]
    return Section(*_TASKS[model.task], pages)


def files(sections: Sequence[Section], notes: str) -> dict[str, str]:
    """Each page's HTML, by its file's name. `notes` is Markdown that stands above every page."""
    markdown = MarkdownIt("js-default").disable("image")  # HTML in it stays text
    above = f'<div class="notes">{markdown.render(notes)}</div>' if notes.strip() else ""
    names = [_file_names(section, is_first=n == 0) for n, section in enumerate(sections)]
    menu = {first: section.name for section, (first, *_) in zip(sections, names, strict=True)}
    result = {}
    for section, section_names in zip(sections, names, strict=True):
        pages = dict(zip(section_names, section.pages, strict=True))
        choices = {name: page.label for name, page in pages.items()}
        heading = _OPENING if section is sections[0] else section.name
        for name, page in pages.items():
            result[name] = document(
                f"{page.label} · {heading}",
                f"{_links('menu', menu, section_names[0])}{above}<h1>{escape(heading)}</h1>"
                f'<p class="lead">{escape(section.lead)}</p>{_links("choices", choices, name)}'
                f"<main>{page.body}</main><footer>{GET_THE_APP}<p>{escape(page.about)}</p></footer>",
            )
    return result


# Answers


def _answer_page(
    label: str, explanation: Explanation, public: Container[str], with_datasets: bool
) -> Page:
    catalog = None if with_datasets else Publishable(explanation.memory.catalog, public)
    with progress_bar(clipped(label, _LONGEST_LABEL)) as progress:
        data = stored_view(explanation, catalog=catalog, progress=progress)
    listed = numbered(explanation)
    own = frozenset(name for name in listed if name not in public)
    about = [f"The model is {explanation.model}."]
    if own:
        about.append(f"{len(own)} of the neighbors shown are from the author's own memory.")
    if len(own) < len(listed):
        about.append(_dataset_note(explanation.task, with_datasets))
    body = embedded(data, explanation.refusal or explanation.output)
    return Page(label, body, " ".join(about), own)


def _dataset_note(task: Task, with_datasets: bool) -> str:
    if with_datasets:
        return "What the neighbors show of a public dataset is under that dataset's own terms."
    if task is REVIEWS:
        return f"Of each training review, only the first {QUOTED} characters are here."
    return "The dataset itself is not here: a neighbor shows the words that the model got of it."


def _label(sample: str) -> str:
    return sample.capitalize() + (" (fails)" if sample in samples.FAILURES else "")


# The other sections


def _comparisons() -> Section:
    pages = []
    for sample, names in _COMPARED.items():
        rows = []
        for model in map(api.load, names):
            explanation = model.explain(samples.sample(sample))
            rows.append(Row(model.title, model.card.idea, explanation, model.sources(explanation)))
        label = f"A {rows[0].explanation.task.input_noun}"
        pages.append(Page(label, embedded(comparison_data(rows), rows[0].explanation.output)))
    lead = "One input, with and without retrieval. Marked words differ from the first row's."
    return Section("Compare", lead, pages)


def _papers() -> Section:
    lead = "The two papers behind retaug: how each model works, and which claims held."
    return Section("Papers", lead, [Page("Both papers", papers_html())])


def _hidden_states() -> Section:
    first, second = map(find_card, _WITHOUT_AND_WITH_ARNET)
    exposures = read_exposure(first), read_exposure(second)
    changes = comparison.changes(*exposures, (first, second))
    answer = comparison.answer(changes, exposures[0].metric, PHOTOS.output_noun)
    figures = [_in_any_theme(figure).to_json() for figure in state_maps(exposures)]
    places = (
        f'<div><h2>{escape(each.title)}</h2><div class="map"></div></div>' for each in exposures
    )
    body = (
        f'<p class="lead"><b>With {escape(exposures[1].title)}, {escape(answer)}</b></p>'
        f'<div class="figures">{"".join(places)}</div><script>{get_plotlyjs()}</script>'
        f"<script>const figures = [{','.join(figures)}];{_DRAW_MAPS}</script>"
    )
    lead = (
        "In training, a model is fed a person's words (teacher forcing). In use, it is fed its own "
        "(free running). Each line joins the two hidden states in which it ends one test photo's "
        "caption. Two dimensions lose most of each distance, so judge by the numbers."
    )
    return Section("Hidden states", lead, [Page("Map", body)])


def _in_any_theme(figure: go.Figure) -> go.Figure:
    clear = faded(NEUTRAL, 0)
    axis = {"gridcolor": faded(NEUTRAL, 0.2), "zeroline": False}
    return figure.update_layout(
        template="none", paper_bgcolor=clear, plot_bgcolor=clear, font_color=NEUTRAL,
        xaxis=axis, yaxis=axis, dragmode=False,
    )  # fmt: skip


# Navigation


def _file_names(section: Section, is_first: bool) -> list[str]:
    """Numbered, since a label may be any text of the user's."""
    stem = section.name.lower().replace(" ", "-")
    later = (f"{stem}-{number}.html" for number in range(2, len(section.pages) + 1))
    return ["index.html" if is_first else f"{stem}.html", *later]


def _links(kind: str, labels: Mapping[str, str], current: str) -> str:
    """A row of links, by file name; nothing if there is no choice."""
    if len(labels) < 2:
        return ""
    links = []
    for name, label in labels.items():
        mark = ' aria-current="page"' if name == current else ""
        links.append(f'<a href="{name}"{mark}>{escape(clipped(label, _LONGEST_LABEL))}</a>')
    return f'<nav class="{kind}">{"".join(links)}</nav>'
