"""The parts of Compare: which models and memories it offers, and their answers in rows."""

from collections.abc import Container, Mapping, Sequence

import streamlit as st

from retaug.data.sets.public import PUBLIC
from retaug.model import Model
from retaug.store.cards import AnyCard
from retaug.store.collections import Collection
from retaug.tasks.variants import SYSTEMS
from retaug.ui import live, memory_picker, pickers, query_params, session, show, user_state

_USUAL = ("baseline", "icr-weighted", "sar-avg", "arnet", "best")
_USUAL_OF = {"everyday": ("best-control", "best", "arnet")}
_SETS = {
    "With and without retrieval": ("baseline", "icr-weighted", "sar-avg", "best-control", "best"),
    "ARNet and its alternatives": ("arnet-control", "zoneout", "sampling", "arnet"),
    "From NIC to retrieval": (*SYSTEMS, "icr-weighted"),
}


def on_offer(collection: Collection, cards: Mapping[str, AnyCard]) -> dict[str, AnyCard]:
    """A public dataset's models are joined by the paper's model for their task."""
    paper = collection.task.published_model
    joins = collection.name in PUBLIC and paper in cards
    return pickers.ranked(cards, dataset=collection.name) | ({paper: cards[paper]} if joins else {})


def usual_models(collection: Collection, offered: Mapping[str, AnyCard]) -> list[str]:
    """The models that the page opens with."""
    names = [f"{collection.name}/{name}" for name in _USUAL_OF.get(collection.name, _USUAL)]
    usual = [n for n in dict.fromkeys([*names, collection.task.published_model]) if n in offered]
    return usual if len(usual) > 1 else list(offered)[:2]


def memories(collection: Collection) -> dict[str, str]:
    """Lets the user choose memories, and gives their titles by name."""
    titles = memory_picker.with_additions(collection)
    chosen: list[str] = []
    if len(titles) > 1:
        last = user_state.last_choice(f"memory-{collection.name}", titles) or memory_picker.OWN
        chosen = query_params.several(
            "Memories",
            "memories",
            list(titles),
            [last],
            format_func=titles.get,
            max_selections=4,
            wrap=True,
            width=260,
        )
    return {name: titles[name] for name in chosen or [memory_picker.OWN]}


def ready_made_sets(collection: Collection, installed: Container[str]) -> None:
    """A button for each set of models. One that this dataset lacks comes from the public one."""
    with show.row("center", gap="xsmall"):
        st.caption("Ready-made sets:", width="content")
        for label, variants in _SETS.items():
            for dataset in (collection.name, collection.task.dataset):
                names = [name for v in variants if (name := f"{dataset}/{v}") in installed]
                if len(names) > 1 and (variants[0] not in SYSTEMS or len(names) == len(variants)):
                    where = "" if dataset == collection.name else f" (on {PUBLIC[dataset].title})"
                    chosen = {"dataset": dataset, "models": ",".join(names)}
                    query_params.button(label + where, label, "memories", values=chosen)
                    break


def rows(
    collection: Collection, cards: Sequence[AnyCard], titles: Mapping[str, str], source: bytes | str
) -> None:
    """A row for each model, with each of the memories in `titles`."""
    entries = []
    for card in cards:
        is_papers = card.data.name != collection.name
        # A model that reads no neighbor would give the same answer with every memory.
        for memory in titles if card.neighbors and not is_papers else [memory_picker.OWN]:
            title = "The retrieval paper's model" if is_papers else card.title
            title += "" if memory == memory_picker.OWN else f" · {titles[memory]}"
            with show.problems():
                model = session.with_edits(memory_picker.applied(session.unedited(card), memory))
                explanation = model.explain(session.encoded(card.data, source))
                entries.append(live.Entry(title, _note(model), model, explanation))
    if entries:
        live.comparison(entries)


def _note(model: Model) -> str:
    """What the model is, and how it scored."""
    card = model.card
    scores = show.titled(card.scores, brief=True)
    if not scores:
        return card.idea
    where = "Cross-validated" if card.data.cross_validated else "Test split"
    where += ", with its stored memory and not this one" if model.is_changed else ""
    listed = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
    return f"{card.idea} {where}: {listed}."
