"""Giving a model another memory: a part of its own, a saved one, or one that the user brings.

In an address a memory has a name from `on_offer`. A "+" before it adds it to the model's own.
"""

from dataclasses import replace
from typing import NamedTuple

import streamlit as st

from retaug import Model, RetaugError
from retaug.common.hub import SHARED_ENCODER
from retaug.data.formats.layouts import from_sentences, opened, parse_dataset, sentences_or_examples
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.sets.public import PUBLIC
from retaug.questions.passages import from_texts, read_passages
from retaug.questions.task import PASSAGES
from retaug.store import memories
from retaug.store.cards import AnyCard
from retaug.store.collections import Collection
from retaug.ui import access, query_params, session, show, uploads, user_state

OWN, YOURS, _SAVED = "own", "yours", "saved-"
_TAG = "entries"  # in the address: which of the memories that this browser brought
_PARTS = {"flickr8k": "Flickr8k alone", "coco": "COCO alone", "things": "Things alone"}
_EXAMPLE = "a tabby cat named Biscuit\nan espresso in a crimson demitasse"


class _UserMemory(NamedTuple):
    parsed: ParsedDataset
    source: uploads.Source | None  # keeps an upload's photos on disk


def on_offer(collection: Collection) -> dict[str, str]:
    """Titles by name."""
    public = PUBLIC.get(collection.source)
    saved = filter(access.sees, memories.names(collection.task))
    return {
        OWN: "The samples" if collection is PASSAGES else "Its own",
        **{name: _PARTS[name] for name in (public.parts if public else ())},
        **({YOURS: "Yours"} if _yours(collection) else {}),
        **{_SAVED + name: f"Saved: {name}" for name in saved},
    }


def with_additions(collection: Collection) -> dict[str, str]:
    titles = on_offer(collection)
    return titles | {f"+{n}": f"{title}, added" for n, title in titles.items() if _can_add(n)}


def chosen(collection: Collection) -> str:
    """The name of the memory in use, which follows the user from page to page."""
    offered = with_additions(collection)
    name = query_params.carried("memory", offered, OWN, f"memory-{collection.name}")
    if yours := name.removeprefix("+") == YOURS and _yours(collection):
        query_params.hold(_TAG, yours.tag)
    return name


def chosen_model(card: AnyCard, edited: bool = True) -> Model:
    """With the memory that the user chose, and their edits. Shows the notes on that memory."""
    chosen(card.data)  # which fills in the address
    model = applied(session.unedited(card), query_params.get("memory"))
    _notes(model)
    with show.problems():
        return session.with_edits(model) if edited else model
    return model


def fingerprint(model: Model) -> object:
    """Of a `chosen_model`: equal for as long as its answers are."""
    return _fingerprint(model, chosen(model.card.data))


def applied(model: Model, name: str) -> Model:
    """A memory that cannot be read is reported, and the model keeps its own."""
    if name in ("", OWN):
        return model
    with show.problems():
        if name not in with_additions(model.card.data):
            raise RetaugError("The link's memory is not here, so the model reads its own.")
        if _can_add(name.removeprefix("+")):
            session.fetch_encoder(model.card.data)
        try:
            return _applied(model, name, _fingerprint(model, name))
        except RetaugError as error:
            raise RetaugError(
                f"{model.name} reads its own memory, not that one. {error}"
            ) from error
    return model


def _fingerprint(model: Model, name: str) -> object:
    card, plain = model.card, name.removeprefix("+")
    version: object = None
    if yours := plain == YOURS and _yours(card.data):
        version = yours.tag
    elif plain.startswith(_SAVED):
        version = memories.folder(plain.removeprefix(_SAVED)).stat().st_mtime_ns
    weights = getattr(card, "weights_digest", "")
    return card.name, card.data.folder, weights, hash(model.edits), name, version


@st.cache_resource(max_entries=16, show_spinner="Giving each entry of the memory its key")
def _applied(_model: Model, name: str, key: object) -> Model:
    plain = name.removeprefix("+")
    if not _can_add(plain):
        return _model.with_memory(plain)
    yours = plain == YOURS and _yours(_model.card.data)
    parsed = yours.value.parsed if yours else memories.load(plain.removeprefix(_SAVED))
    return _model.with_memory(parsed, add=name != plain)


def _notes(model: Model) -> None:
    show.lines(map(show.worded, model.notes[:3]))
    if len(model.notes) > 3:
        with st.expander(f"{len(model.notes) - 3:,} more notes on this memory"):
            show.table([{"Note": show.worded(note)} for note in model.notes[3:]], "notes")


def control(collection: Collection) -> None:
    titles, name = with_additions(collection), chosen(collection)
    label = show.literal(f"Memory: {titles[name][0].lower()}{titles[name][1:]}")
    with st.popover(label, icon=":material/database:", key="memory"), st.container(width=480):
        st.caption("The memory is where neighbors are looked up. Another one needs no training.")
        query_params.choice(
            st.selectbox, "Memory", "memory", list(titles), OWN, (*query_params.PER_ANSWER, _TAG),
            format_func=titles.get,
        )  # fmt: skip
        with show.problems():
            _bring(collection)
        if access.is_owner():
            with show.problems():
                _save_or_delete(collection, name.removeprefix("+"))


def use(
    collection: Collection, parsed: ParsedDataset, source: uploads.Source | None, add: bool = False
) -> None:
    """Makes these examples the user's memory, and chooses it."""
    kept = user_state.keep(f"memory-{collection.task.name}", _UserMemory(parsed, source))
    user_state.note_choice(f"memory-{collection.name}", name := f"+{YOURS}" if add else YOURS)
    query_params.put(*query_params.PER_ANSWER, **{"memory": name, _TAG: kept.tag})


def _bring(collection: Collection) -> None:
    task, typed = collection.task, ""
    if collection is PASSAGES:
        _bring_passages(collection)
        return
    if sentences := collection.encoder == SHARED_ENCODER:
        label = "Your own sentences, one to a line"
        typed = user_state.text(label, "sentences", widget=st.text_area, placeholder=_EXAMPLE)
    parsed = from_sentences((f"line {n}", line) for n, line in enumerate(typed.splitlines(), 1))
    was_typed = bool(parsed.examples)
    what = "Or a file of sentences or" if sentences else "A file of"
    source = uploads.source(f"{what} {task.examples_noun}", f"{task.name}-memory", on_server=False)
    if source:
        with st.expander("How to read it"):
            options = uploads.options(source, opened(source.path), uploads.roles(task))
        parser = sentences_or_examples if task.has_regions else parse_dataset
        parsed = uploads.merged_if_wished(source, uploads.parse(source, options, parser))
    with show.row():
        instead, add = st.button("Use in its place", type="primary"), st.button("Add to its own")
    if not (instead or add):
        return
    if source and was_typed:
        raise RetaugError("There are both typed sentences and a file; take one of them away.")
    if not parsed.examples:
        raise RetaugError(f"There is nothing to read yet; give it {task.examples_noun} above.")
    use(collection, parsed, source, add)
    st.rerun()


def _bring_passages(collection: Collection) -> None:
    typed = user_state.text("Paste a text", "pasted-passages", widget=st.text_area)
    parsed = from_texts([("The pasted text", typed)])
    label = "Or give a text, a PDF, a table, or a zip of these"
    if source := uploads.source(label, "passages"):
        with st.expander("How to read it"):
            is_prose = source.path.suffix.lower() == ".txt"  # not to be previewed as a table
            shown = source.path.parent if is_prose else source.path
            options = uploads.options(source, shown, ("text",))
    if st.button("Ask about these", type="primary"):
        if source:
            with st.spinner("Reading"):
                read = read_passages(source.path, options)
            parsed = replace(read, examples=[*parsed.examples, *read.examples])
        if not parsed.examples:
            raise RetaugError("There is nothing to read yet; paste a text, or give a file.")
        use(collection, parsed, source)
        st.rerun()


def _save_or_delete(collection: Collection, name: str) -> None:
    if name.startswith(_SAVED) and st.button("Delete this saved memory", type="tertiary"):
        memories.delete(name.removeprefix(_SAVED))
        query_params.put(*query_params.PER_ANSWER, memory=OWN)
        st.rerun()
    if yours := name == YOURS and _yours(collection):
        with show.row():
            title = user_state.text("Its name", f"name-{yours.tag}", placeholder="my-shop").strip()
            if st.button("Save this memory"):
                memories.save(title, yours.value.parsed)
                query_params.put(_TAG, memory=chosen(collection).replace(YOURS, _SAVED + title))
                st.rerun()


def _yours(collection: Collection) -> user_state.Kept | None:
    return user_state.current(f"memory-{collection.task.name}", query_params.get(_TAG))


def _can_add(name: str) -> bool:
    return name == YOURS or name.startswith(_SAVED)
