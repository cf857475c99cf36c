"""The Papers page. For each paper: its model as a live diagram, its claims, and its tables."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from urllib.parse import urlencode

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from retaug.data.sets import samples
from retaug.evaluation.results import read_cached
from retaug.papers import attention, claims, published, walkthrough
from retaug.papers.claims import Claim
from retaug.papers.published import ARNET, PAPERS, RETRIEVAL, Paper
from retaug.plots import maps
from retaug.plots.papers import diagrams, forest, tables
from retaug.plots.papers.page import PHOTO, SCRIPT, STYLE
from retaug.store.cards import find_card
from retaug.store.collections import Collection
from retaug.store.datasets import DatasetCatalog
from retaug.trained import TrainedModel, trained
from retaug.ui import gallery, navigation, query_params, session, show
from retaug.ui.views import VIEWS

_component = st.components.v2.component("paper_figure", js=SCRIPT, css=STYLE)
_TEST_PHOTO = "test photo"
_KNOWS = (
    "The paper's captioner learned from Flickr8k alone, so it knows people and dogs, and little "
    "else."
)


class Photo(NamedTuple):
    source: bytes | str
    caption: str  # the true one


def page() -> None:
    bar = show.row("center", key="controls")
    with bar:
        name = query_params.choice(
            st.segmented_control,
            "Paper",
            "paper",
            list(PAPERS),
            format_func=lambda name: PAPERS[name].short_title,
            label_visibility="collapsed",
        )
    paper = PAPERS[name]
    st.markdown(f"{paper.proposal} [{paper.citation}]({paper.url})")
    with st.container(gap="xsmall"), show.problems():
        (_retrieval_diagram if paper is RETRIEVAL else _arnet_diagram)(bar)
    _claims(paper)
    st.subheader("How our runs differ", anchor=False)
    st.markdown(paper.differences, width=860)
    (_retrieval_results if paper is RETRIEVAL else _arnet_results)()


# The diagrams


def _retrieval_diagram(bar: DeltaGenerator) -> None:
    choice = _pick(bar, samples.REVIEWS)
    if isinstance(choice, Photo):
        _captioner_diagram(choice)
        dataset = "flickr8k"
    else:
        _figure("diagram", _classifier_diagram(choice))
        dataset = "imdb"
    model = walkthrough.ABLATIONS[dataset][True, True]
    with show.row("center"):
        if dataset == "flickr8k":
            st.caption(_KNOWS, width="content")
        view = VIEWS[find_card(model).data.task]
        navigation.link(view.page, f"Try it on a {view.noun} of your own", model=model)


def _captioner_diagram(photo: Photo) -> None:
    ablations = walkthrough.ABLATIONS["flickr8k"]
    models = _models(ablations.values())
    model = models[ablations[True, True]]
    encoded = session.encoded(model.card.data, photo.source)
    neighbor = model.explain(encoded).neighbors[0].id
    pictures = gallery.fetch_photos(model.memory.catalog, [neighbor])
    pending = [picture for picture in pictures.values() if not picture.done()]
    picture = gallery.arrived_photos(pictures).get(neighbor, "")
    _figure("diagram", diagrams.retrieval_diagram(models, encoded, picture))
    gallery.note_failed_photos(pictures, "papers")
    gallery.await_photos(pending, "papers")


@st.cache_data(show_spinner="Reading the review, a word at a time")
def _classifier_diagram(sample: str) -> diagrams.Data:
    ablations = walkthrough.ABLATIONS["imdb"]
    encoded = session.encoded(find_card(ablations[True, True]).data, samples.sample(sample))
    return diagrams.retrieval_diagram(_models(ablations.values()), encoded)


def _arnet_diagram(bar: DeltaGenerator) -> None:
    photo = _pick(bar, reviews=())
    assert isinstance(photo, Photo)
    models = _models(walkthrough.ARNET_PAIR.values())
    encoded = session.encoded(_flickr8k(), photo.source)
    _figure("diagram", diagrams.arnet_diagram(models, encoded, photo.caption))
    st.caption(_KNOWS)


def _pick(bar: DeltaGenerator, reviews: Iterable[str]) -> Photo | str:
    """A photo of a kind that the papers' captioners know, or the name of one of these reviews."""
    collection = _flickr8k()
    catalog = DatasetCatalog(collection)
    photos = [_TEST_PHOTO, PHOTO] if catalog.has_test_split else [PHOTO]

    def titled(name: str) -> str:
        if name == _TEST_PHOTO:
            return "A test photo of Flickr8k"
        return f"{'Photo' if name in photos else 'Review'}: {name}"

    unlabelled: dict[str, Any] = {"label_visibility": "collapsed"}
    options = [*photos, *reviews]
    name = PHOTO
    with bar:
        if len(options) > 1:
            name = query_params.choice(
                st.selectbox,
                "Input",
                "sample",
                options,
                format_func=titled,
                width=230,
                **unlabelled,
            )
        if name == _TEST_PHOTO:
            ids = read_cached(collection.per_encoder("test"))[1]["ids"]
            number = query_params.number("Test photo", "number", len(ids), width=130, **unlabelled)
        gallery.offer_photos(collection)
    if name == _TEST_PHOTO:
        (content,) = catalog.contents([ids[number - 1]])
        return Photo(catalog.source(content.id), content.captions[0])
    return Photo(samples.sample(name), samples.reference(name)) if name == PHOTO else name


def _flickr8k() -> Collection:
    return find_card(walkthrough.ARNET_PAIR["arnet"]).data


def _models(names: Iterable[str]) -> dict[str, TrainedModel]:
    """As they ship: a visitor's edits would make them other models than the paper's."""
    return {name: trained(session.unedited(find_card(name))) for name in names}


def _figure(key: str, data: diagrams.Data) -> None:
    _component(key=f"paper-{key}", data=data)


# The claims


def _claims(paper: Paper) -> None:
    with st.empty(), st.spinner("Comparing the models"):
        findings = claims.findings(paper)
    show.section("Which of its claims held", claims.summary(findings))
    _figure("claims", forest.forest_plot(paper.name, findings, _side_by_side))


def _side_by_side(claim: Claim) -> str:
    """The address of the page that shows a claim's models at work."""
    names = [f"{claim.dataset}/{name}" for name in dict.fromkeys((claim.control, claim.variant))]
    page_name = VIEWS[find_card(names[0]).data.task].side_by_side
    return f"{page_name}?{urlencode({'models': ','.join(names)}, safe='/,')}"


# The tables and figures


def _retrieval_results() -> None:
    shift = attention.stored_shift()
    show.section(
        "Its bar figure",
        "The paper prints level 2's two bars under each word of a caption, and sees the photo lead "
        "at first and the neighbor later. It gives no numbers. Here are our means over the "
        f"captions of {shift['examples']} test photos, where the neighbor's share is at most "
        f"{max(shift['by_word'])[0]:.0%}.",
    )
    show.figure(tables.share_bars(), "shares")
    show.section(
        "Its tables",
        "Each score here is that of the weights that ship, and each published one is of one run. "
        "The variants turn a neighbor into a vector in different ways, or use only one path.",
    )
    captions, reviews = st.columns([3, 2])
    with captions:
        _scores(RETRIEVAL, "captions", "Captions of Flickr8k", "bleu4", "cider")
    with reviews:
        _scores(RETRIEVAL, "reviews", "Reviews of IMDB", "accuracy")


def _arnet_results() -> None:
    pair = _models(walkthrough.ARNET_PAIR.values())
    exposures = [model.exposure() for model in pair.values()]
    show.section(
        "Its two clouds of states",
        "Each photo's last state under teacher forcing and running free, joined by a line. In the "
        "paper's figure the two clouds lie apart without ARNet, and overlap with it. These are "
        "ours, of the first test photos.",
    )
    ways = {"ours": "At the caption's end", "published": "As the paper takes them"}
    look: dict[str, Any] = {"format_func": ways.get, "label_visibility": "collapsed"}
    way = query_params.choice(st.segmented_control, "States", "states", list(ways), **look)
    clouds = maps.state_maps(exposures, "tsne", published=way == "published")
    titles = ("Without ARNet", "With ARNet")
    for column, title, cloud in zip(st.columns(2), titles, clouds, strict=True):
        with column:
            st.markdown(f"**{title}**")
            show.figure(cloud, title.lower().replace(" ", "-"))
    left, right = pair
    navigation.link("hidden_states", "Explore these states", left=left, right=right)

    show.section(
        "Its distances",
        "Each cell goes from the control to ARNet, for the weights that ship. d_pw is the mean "
        "distance between an input's two last states, and d_mc the distance between the two "
        "clouds' centers. The paper takes the forced state after the padding and with dropout on, "
        "so only the column in its way can be set beside its own.",
    )
    show.table(tables.distance_rows(), "distances", height="content")
    show.section(
        "Its tables",
        "Each score here is that of the weights that ship, and each published one is of one run. "
        "The paper's captions are of COCO, where scores are higher: compare only the order.",
    )
    captions, code = st.columns(2)
    with captions:
        _scores(ARNET, "arnet", "Captions: Flickr8k here, COCO in the paper", "cider")
    with code:
        _scores(ARNET, "code", "Code comments", "bleu4")
    with st.columns(2)[0]:
        _scores(ARNET, "digits", "Permuted digits", "accuracy")


def _scores(paper: Paper, table: str, title: str, *metrics: str) -> None:
    st.markdown(f"**{title}**")
    rows = tables.score_rows(paper, published.TABLES[table], metrics)
    number = st.column_config.NumberColumn(format="%.3f")
    columns = {name: number for name in rows[0] if name != "Model"}
    show.table(rows, table, height="content", column_config=columns)
