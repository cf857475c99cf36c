"""Choosing a dataset or a model. Light: reads cards, never weights."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import streamlit as st

from retaug.common.errors import RetaugError
from retaug.data.sets.public import PUBLIC
from retaug.questions.task import PASSAGES
from retaug.store.cards import Card
from retaug.store.collections import OWN, Collection, collections
from retaug.tasks import PHOTOS, TASKS
from retaug.tasks.task import Task
from retaug.tasks.variants import FAMILIES
from retaug.ui import access, query_params, show

if TYPE_CHECKING:  # it imports torch
    from retaug.store.cards import AnyCard

C = TypeVar("C", bound="AnyCard")
MOST_COMPARED = 8


def cards(*tasks: Task, dataset: str | None = None) -> dict[str, Card]:
    return ranked(access.cards(), *tasks, dataset=dataset)


def ranked(found: Mapping[str, C], *tasks: Task, dataset: str | None = None) -> dict[str, C]:
    """The user's own come first, and a dataset's stand together by family."""

    def rank(card: C) -> tuple[bool, str, int]:
        return card.data.source != OWN, card.data.name, FAMILIES.index(card.family)

    return {
        card.name: card
        for card in sorted(found.values(), key=rank)
        if (not tasks or card.data.task in tasks) and dataset in (None, card.data.name)
    }


def title(card: "AnyCard") -> str:
    """Typing any part of it in a picker finds the model."""
    return f"{card.name}: {card.title}{_tag(card)}"


def _tag(card: "AnyCard") -> str:
    """Its family, where that tells more than its name. Digits have too few models to need one."""
    return f" [{card.family}]" if card.family not in card.name and card.data.task.has_memory else ""


def model(
    offered: Mapping[str, C],
    label: str = "Model",
    name: str = "model",
    default: str | None = None,
    **more: Any,
) -> C:
    if not offered:
        raise RetaugError("No model of this kind is installed; train one with: retaug train")
    usual = next(
        (
            name
            for name in (default, *(task.default_model for task in TASKS.values()))
            if name in offered
        ),
        None,
    )
    if name == "model":  # the one that was chosen on another page
        usual = query_params.carried(name, offered, usual or next(iter(offered)))
    titles = {name: title(card) for name, card in offered.items()}
    several = len({card.data.name for card in offered.values()}) > 1  # then ids may not carry over
    more["drops"] = (*query_params.PER_ANSWER, "read") if several else ("word", "prefix")
    chosen = query_params.choice(
        st.selectbox, label, name, list(offered), usual, format_func=titles.get, **more
    )
    return offered[chosen]


def several_models(offered: Mapping[str, C], default: Sequence[str], **more: Any) -> list[C]:
    names = {n: n.rpartition("/")[2] + _tag(card) for n, card in offered.items()}
    more |= {"format_func": names.get, "max_selections": MOST_COMPARED}
    return [
        offered[n]
        for n in query_params.several("Variants", "models", list(offered), default, **more)
    ]


def missing_models(offered: Mapping[str, C], *asked: str) -> None:
    """Says so when a link names a model that this installation lacks."""
    for name in asked:
        if name and name not in offered:
            show.notice(f"There is no model {name[:80]!r} here; choose another.", "error")


def dataset(names: Sequence[str], default: str | None = None) -> Collection:
    """Choosing another dataset starts the page afresh. A link may name just its models."""
    known = {**collections(), PASSAGES.name: PASSAGES}
    found = {n: one for n, one in known.items() if n in names}
    if not found:
        raise RetaugError("No dataset has a model yet; train one with: retaug train")
    if query_params.get("dataset") not in ("", *found):
        show.notice(
            f"There is no dataset {query_params.get('dataset')[:80]!r} here; choose another.",
            "error",
        )
    titles = {n: one.title for n, one in PUBLIC.items()} | {PASSAGES.name: "Questions"}
    linked = [value.partition("/")[0] for value in st.query_params.values() if "/" in value]
    chosen = query_params.choice(
        st.selectbox,
        "Dataset",
        "dataset",
        list(found),
        next((name for name in [*linked, default, PHOTOS.dataset] if name in found), None),
        drops=[name for name in st.query_params if name != "view"],
        format_func=lambda name: titles.get(name, name),
        width=260,
    )
    return found[chosen]


def keys(offered: Sequence[Card], like: Card | None = None) -> Card:
    """A model for one of a dataset's memories, which differ in their keys; at first `like`'s."""
    named: dict[str, Card] = {}
    for card in sorted(
        offered, key=lambda c: (c.data.tuned, not c.variant.retrieval, -c.variant.neighbors)
    ):
        named.setdefault(
            Path(card.data.encoder).name + (", tuned" if card.data.tuned else ""), card
        )
    if len(named) == 1:
        return next(iter(named.values()))
    usual = next((n for n, card in named.items() if like and card.data == like.data), None)
    return named[
        query_params.choice(
            st.selectbox, "Keys", "keys", list(named), usual, drops=["page"], width=240
        )
    ]
