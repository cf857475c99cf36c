"""Giving a model another memory: a part of its own, a saved one, or one that the visitor brings.

In an address a memory has a name from `on_offer`. A "+" before it adds it to the model's own.
"""

import secrets
from pathlib import Path
from typing import NamedTuple

import streamlit as st

from retaug import Model, RetaugError
from retaug.data.formats.layouts import opened, parse_dataset
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.sentences import from_sentences, sentences_or_examples
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.external import AnyCard
from retaug.hub import SHARED_ENCODER
from retaug.store import memories
from retaug.store.collections import Collection
from retaug.ui import access, query_params, session, show, user_state
from retaug.ui.your_data import uploads

OWN, YOURS, _SAVED = "own", "yours", "saved-"
_PARTS = {"flickr8k": "Flickr8k alone", "coco": "COCO alone"}
_EXAMPLE = "a tabby cat named Biscuit\nan espresso in a crimson demitasse"


class _Brought(NamedTuple):
    parsed: ParsedDataset
    tag: str
    upload: object  # keeps an upload's photos on disk


def on_offer(collection: Collection) -> dict[str, str]:
    """Titles by name."""
    public = PUBLIC.get(collection.source)
    return {
        OWN: "Its own",
        **{name: _PARTS[name] for name in (public.parts if public else ())},
        **({YOURS: "Yours"} if _brought(collection) else {}),
        **{
            _SAVED + name: f"Saved: {name}"
            for name in memories.names(collection.task)
            if access.sees(name)
        },
    }


def with_additions(collection: Collection) -> dict[str, str]:
    titles = on_offer(collection)
    return titles | {f"+{n}": f"{title}, added" for n, title in titles.items() if _can_add(n)}


def chosen(collection: Collection) -> str:
    """The name of the memory in use, which follows the user from page to page."""
    offered = with_additions(collection)
    return query_params.carried("memory", offered, OWN, f"memory-{collection.name}")


def chosen_model(card: AnyCard, edited: bool = True) -> Model:
    """With the memory that the user chose, and their edits. Shows the notes on that memory."""
    chosen(card.data)  # which fills in the address
    model = applied(session.unedited(card), query_params.get("memory"))
    notes(model)
    with show.problems():
        return session.with_edits(model) if edited else model
    return model


def applied(model: Model, name: str) -> Model:
    """A memory that cannot be read is reported, and the model keeps its own."""
    card, plain = model.card, name.removeprefix("+")
    if name in ("", OWN):
        return model
    with show.problems():
        if name not in with_additions(card.data):
            raise RetaugError("The link's memory is not here, so the model reads its own.")
        stamp: object = None
        if brought := plain == YOURS and _brought(card.data):
            stamp = brought.tag
        elif plain.startswith(_SAVED):
            stamp = memories.folder(plain.removeprefix(_SAVED)).stat().st_mtime_ns
        if stamp:
            session.fetch_encoder(card.data)
        key = (
            card.name,
            card.data.folder,
            getattr(card, "weights_digest", ""),
            hash(model.edits),
            stamp,
        )
        return _applied(model, name, key)
    return model


@st.cache_resource(max_entries=16, show_spinner="Giving each entry of the memory its key")
def _applied(_model: Model, name: str, key: object) -> Model:
    plain = name.removeprefix("+")
    if not _can_add(plain):
        return _model.with_memory(plain)
    brought = plain == YOURS and _brought(_model.card.data)
    parsed = brought.parsed if brought else memories.load(plain.removeprefix(_SAVED))
    return _model.with_memory(parsed, add=name != plain)


def notes(model: Model) -> None:
    for note in model.notes[:3]:
        show.quiet(show.worded(note))
    if len(model.notes) > 3:
        with st.expander(f"{len(model.notes) - 3:,} more notes on this memory"):
            show.table([{"Note": show.worded(note)} for note in model.notes[3:]], "notes")


def control(collection: Collection) -> None:
    titles, name = with_additions(collection), chosen(collection)
    label = show.literal(f"Memory: {titles[name][0].lower()}{titles[name][1:]}")
    with st.popover(label, icon=":material/database:", key="memory"), st.container(width=480):
        st.caption("The memory is where neighbors are looked up. Another one needs no training.")
        query_params.choice(
            st.selectbox, "Memory", "memory", list(titles), OWN, query_params.PER_ANSWER,
            format_func=titles.get,
        )  # fmt: skip
        with show.problems():
            _bring(collection)
        if access.is_owner():
            with show.problems():
                _keep(collection, name.removeprefix("+"))


def _bring(collection: Collection) -> None:
    task, sentences = collection.task, collection.encoder == SHARED_ENCODER
    slot, typed = f"memory-{task.name}", ""
    if sentences:
        label, kept = "Your own sentences, one to a line", user_state.mine().get("sentences", "")
        typed = st.text_area(label, kept, key="sentences", placeholder=_EXAMPLE)
        user_state.mine()["sentences"] = typed
    what = f"{'Or a' if sentences else 'A'} file of {'sentences or ' * sentences}"
    found, options = uploads.source(what + task.examples_noun, slot, on_server=False), None
    if found:
        with st.expander("How to read it"):
            options = uploads.options(opened(found[0]), uploads.roles(task), slot)
    with show.row():
        replace, add = st.button("Use in its place", type="primary"), st.button("Add to its own")
    if not (replace or add):
        return
    parsed = from_sentences((f"line {n}", line) for n, line in enumerate(typed.splitlines(), 1))
    if found and parsed.examples:
        raise RetaugError("There are both typed sentences and a file; take one of them away.")
    if found:
        parsed = _read(found[0], options or TableOptions(), task.has_regions)
    if not parsed.examples:
        raise RetaugError(f"There is nothing to read yet; give it {task.examples_noun} above.")
    user_state.mine()[slot] = _Brought(
        parsed, secrets.token_hex(8), user_state.mine().get(f"{slot}-upload")
    )
    query_params.put(*query_params.PER_ANSWER, memory="+" * add + YOURS)
    st.rerun()


def _read(path: Path, options: TableOptions, sentences: bool) -> ParsedDataset:
    with st.spinner("Reading"):
        return (sentences_or_examples if sentences else parse_dataset)(path, options, beside=False)


def _keep(collection: Collection, name: str) -> None:
    if name.startswith(_SAVED) and st.button("Delete this saved memory", type="tertiary"):
        memories.delete(name.removeprefix(_SAVED))
        query_params.put("memory", *query_params.PER_ANSWER)
        st.rerun()
    if brought := name == YOURS and _brought(collection):
        with show.row():
            title = user_state.text("Its name", "memory-name", placeholder="my-shop")
            if st.button("Save this memory"):
                memories.save(title := title.strip(), brought.parsed)
                query_params.put(memory=query_params.get("memory").replace(YOURS, _SAVED + title))
                st.rerun()


def _brought(collection: Collection) -> _Brought | None:
    return user_state.mine().get(f"memory-{collection.task.name}")


def _can_add(name: str) -> bool:
    return name == YOURS or name.startswith(_SAVED)
