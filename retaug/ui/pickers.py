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
from retaug.tasks import DIGITS, PHOTOS, TASKS
from retaug.tasks.task import Task
from retaug.tasks.variants import FAMILIES
from retaug.ui import access, query_params, show

C = TypeVar("C", bound=AnyCard)
MOST_COMPARED = 8
_LONGEST_QUOTE = 80  # characters of a name in an address


def cards(*tasks: Task, dataset: str | None = None) -> dict[str, Card]:
    """The trained models that this visitor may see, `ranked`."""
    return ranked(access.cards(), *tasks, dataset=dataset)


def ranked(offered: Mapping[str, C], *tasks: Task, dataset: str | None = None) -> dict[str, C]:
    """The models of these tasks and this dataset, in a picker's order.

    The user's own come first, and a dataset's stand together by family.
    """

    def rank(card: C) -> tuple[bool, str, int]:
        return card.data.source != OWN, card.data.name, FAMILIES.index(card.family)

    return {
        card.name: card
        for card in sorted(offered.values(), key=rank)
        if (not tasks or card.data.task in tasks) and dataset in (None, card.data.name)
    }


def title(card: AnyCard) -> str:
    """A model's line in a picker. Typing any part of it finds the model."""
    return f"{card.name}: {card.title}{_tag(card)}"


def _tag(card: AnyCard) -> str:
    """A model's family, where that tells more than its name. Digits have too few to need one."""
    tells_more = card.family not in card.name and card.data.task is not DIGITS
    return f" [{card.family}]" if tells_more else ""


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
    titles = {card.name: title(card) for card in offered.values()}
    chosen = query_params.choice(
        st.selectbox, label, name, list(offered), usual, drops, format_func=titles.get, **more
    )
    return offered[chosen]


def several_models(offered: Mapping[str, C], default: Sequence[str], **more: Any) -> list[C]:
    """A box for some models of one dataset."""
    titles = {name: name.rpartition("/")[2] + _tag(card) for name, card in offered.items()}
    more |= {"format_func": titles.get, "max_selections": MOST_COMPARED}
    chosen = query_params.several("Variants", "models", list(offered), default, **more)
    return [offered[name] for name in chosen]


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
