"""Choosing a dataset or a model. Light: it reads cards, and never weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.data.sets.public import PUBLIC
from retaug.questions.task import PASSAGES
from retaug.store.cards import AnyCard, Card
from retaug.store.collections import OWN, Collection, collections
from retaug.tasks import PHOTOS, TASKS
from retaug.tasks.task import Task
from retaug.tasks.variants import FAMILIES
from retaug.ui import access, query_params, show

C = TypeVar("C", bound=AnyCard)
MOST_COMPARED = 8
_LONGEST_QUOTE = 80  # characters of a name in an address
_RETRIEVAL = "Retrieval paper"
_ARNET = "ARNet paper"
_PAPERS_OWN = {  # the model that a paper proposes, on each dataset that it tried
    "flickr8k/icr-weighted": _RETRIEVAL,
    "imdb/sar-avg": _RETRIEVAL,
    "flickr8k/arnet": _ARNET,
    "habeas/arnet": _ARNET,
    "pmnist/arnet": _ARNET,
}
_INDENT = "\N{EM SPACE}└ "
# Streamlit's usual search takes letters that lie apart, and finds "paper" in "sampling [exposure".
_SEARCH: dict[str, Any] = {"filter_mode": "contains"}


def cards(*tasks: Task, dataset: str | None = None) -> dict[str, Card]:
    """The trained models that this visitor may see, `ranked`."""
    return ranked(access.cards(), *tasks, dataset=dataset)


def ranked(offered: Mapping[str, C], *tasks: Task, dataset: str | None = None) -> dict[str, C]:
    """The models of these tasks and this dataset, in a picker's order.

    The user's own come first. Of a dataset's, the best lead, then comes each paper's own model
    with its variants under it, and then the others by family.
    """

    def rank(card: C) -> tuple[object, ...]:
        head = _head(card)
        if card.family in ("best", "external"):
            group = 0
        else:
            group = 1 + (list(_PAPERS_OWN).index(head) if head else len(_PAPERS_OWN))
        family = FAMILIES.index(card.family)
        return card.data.source != OWN, card.data.name, group, card.name != head, family

    return {
        card.name: card
        for card in sorted(offered.values(), key=rank)
        if (not tasks or card.data.task in tasks) and dataset in (None, card.data.name)
    }


def _head(card: AnyCard) -> str | None:
    """The paper's own model of which this one is a variant: its control, ablation or rival."""
    heads = {
        paper: name
        for name, paper in _PAPERS_OWN.items()
        if name.startswith(f"{card.data.name}/") and card.data.source != OWN
    }
    if card.family == "retrieval":
        return heads.get(_RETRIEVAL)
    if card.family == "exposure bias" or card.name.endswith("/encdec"):
        return heads.get(_ARNET)
    return next(iter(heads.values()), None) if card.family == "plain" else None


def _title(card: AnyCard, offered: Mapping[str, AnyCard]) -> str:
    """A model's line in a box. Typing any part of it finds the model."""
    line = f"{card.name}: {card.title}"
    if card.name in _PAPERS_OWN:
        return f"★ {_PAPERS_OWN[card.name]} · {line}"
    return (_INDENT if _head(card) in offered else "") + line + _tag(card)


def _short_title(card: AnyCard) -> str:
    """A model's line in a box that holds only one dataset's."""
    variant = card.name.rpartition("/")[2]
    if card.name in _PAPERS_OWN:
        return f"★ {variant} [{_PAPERS_OWN[card.name]}]"
    return variant + _tag(card)


def _tag(card: AnyCard) -> str:
    """A model's family, where that tells more than its name and its place."""
    is_plain = card.family in card.name or card.family == "external" or _head(card)
    return "" if is_plain else f" [{card.family}]"


def model(
    offered: Mapping[str, C],
    label: str = "Model",
    name: str = "model",
    default: str | None = None,
    **more: Any,
) -> C:
    """A box for one model. The one that the address calls "model" follows from page to page."""
    if not offered:
        raise RetaugError("No model of this kind is installed; train one with: retaug train")
    preferred = (default, *(task.default_model for task in TASKS.values()), *offered)
    usual = next(candidate for candidate in preferred if candidate and candidate in offered)
    if name == "model":
        usual = query_params.carried(name, offered, usual)
    # Ids and numbers of neighbors do not carry over from one dataset to another.
    spans_datasets = len({card.data.name for card in offered.values()}) > 1
    drops = (*query_params.PER_ANSWER, "read") if spans_datasets else ("word", "prefix")
    titles = {card.name: _title(card, offered) for card in offered.values()}
    more |= {"format_func": titles.get, **_SEARCH}
    chosen = query_params.choice(st.selectbox, label, name, list(offered), usual, drops, **more)
    return offered[chosen]


def several_models(offered: Mapping[str, C], default: Sequence[str], **more: Any) -> list[C]:
    """A box for some models of one dataset."""
    titles = {name: _short_title(card) for name, card in offered.items()}
    more |= {"format_func": titles.get, "max_selections": MOST_COMPARED, **_SEARCH}
    chosen = query_params.several("Variants", "models", list(offered), default, **more)
    return [offered[name] for name in chosen]


def variant(
    label: str,
    name: str,
    collection: Collection,
    variants: Sequence[str],
    default: str | None = None,
    drops: Sequence[str] = (),
) -> str:
    """A box for one of a dataset's results, which go by their variants' names alone."""

    def title(option: str) -> str:
        paper = _PAPERS_OWN.get(f"{collection.name}/{option}")
        return f"★ {option} [{paper}]" if paper else option

    return query_params.choice(
        st.selectbox, label, name, variants, default, drops, format_func=title, width=280, **_SEARCH
    )


def missing_models(offered: Mapping[str, C], *asked: str) -> None:
    """Says so when a link names a model that this installation lacks."""
    for name in asked:
        if name and name not in offered:
            _note_missing("model", name)


def _note_missing(noun: str, name: str) -> None:
    show.notice(f"There is no {noun} {name[:_LONGEST_QUOTE]!r} here; choose another.", "error")


def dataset(names: Sequence[str], default: str | None = None) -> Collection:
    """A box for one of these datasets. Choosing another starts the page afresh."""
    known = {**collections(), PASSAGES.name: PASSAGES}
    offered = {name: collection for name, collection in known.items() if name in names}
    if not offered:
        raise RetaugError("No dataset has a model yet; train one with: retaug train")
    if query_params.get("dataset") not in ("", *offered):
        _note_missing("dataset", query_params.get("dataset"))
    titles = {name: public.title for name, public in PUBLIC.items()} | {PASSAGES.name: "Questions"}
    # A link may name just its models.
    linked = [value.partition("/")[0] for value in st.query_params.values() if "/" in value]
    usual = next((name for name in [*linked, default, PHOTOS.dataset] if name in offered), None)
    chosen = query_params.choice(
        st.selectbox,
        "Dataset",
        "dataset",
        list(offered),
        usual,
        drops=[name for name in st.query_params if name != "view"],
        format_func=lambda name: titles.get(name, name),
        width=260,
    )
    return offered[chosen]


def keys(offered: Sequence[Card], like: Card | None = None) -> Card:
    """A box for one of a dataset's memories, which differ in their keys.

    It gives a model that reads the memory, and opens on the memory of `like`.
    """

    def rank(card: Card) -> tuple[bool, bool, int]:
        return card.data.tuned, not card.variant.retrieval, -card.variant.neighbors

    by_keys: dict[str, Card] = {}
    for card in sorted(offered, key=rank):
        name = Path(card.data.encoder).name + (", tuned" if card.data.tuned else "")
        by_keys.setdefault(name, card)
    if len(by_keys) == 1:
        return next(iter(by_keys.values()))
    usual = next((name for name, card in by_keys.items() if like and card.data == like.data), None)
    chosen = query_params.choice(
        st.selectbox, "Keys", "keys", list(by_keys), usual, drops=["page"], width=240
    )
    return by_keys[chosen]
