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
from retaug.ui.views import VIEWS

OWN = "own"
YOURS = "yours"
_SAVED = "saved-"
_ADDED = "+"
_TAG = "entries"  # in the address: which of the memories that this browser brought
_PARTS = {"flickr8k": "Flickr8k alone", "coco": "COCO alone", "things": "Things alone"}
_EXAMPLE = "a tabby cat named Biscuit\nan espresso in a crimson demitasse"
_NOTES_IN_SIGHT = 3


class _UserMemory(NamedTuple):
    parsed: ParsedDataset
    source: uploads.Source | None  # keeps an upload's photos on disk


# Which memory is chosen


def on_offer(collection: Collection) -> dict[str, str]:
    """The titles of the memories that this collection's models can read, by name."""
    titles = {OWN: "The samples" if collection is PASSAGES else "Its own"}
    if public := PUBLIC.get(collection.source):
        titles |= {name: _PARTS[name] for name in public.parts}
    if _user_memory(collection):
        titles[YOURS] = "Yours"
    saved = filter(access.sees, memories.names(collection.task))
    return titles | {_SAVED + name: f"Saved: {name}" for name in saved}


def with_additions(collection: Collection) -> dict[str, str]:
    """`on_offer`, and each of the user's memories once more, as added to the model's own."""
    titles = on_offer(collection)
    added = {_ADDED + name: f"{title}, added" for name, title in titles.items() if _is_users(name)}
    return titles | added


def chosen(collection: Collection) -> str:
    """The name of the memory in use, which follows the user from page to page."""
    offered = with_additions(collection)
    name = query_params.carried("memory", offered, OWN, f"memory-{collection.name}")
    if brought := _brought(collection, name):
        query_params.hold(_TAG, brought.tag)
    return name


def edited_set(collection: Collection) -> str:
    """Names the documents in use, whose edits must not reach any others. A dataset's edits follow
    its models to any memory, so it has no such name."""
    if collection is not PASSAGES:
        return ""
    name = chosen(collection)
    brought = _brought(collection, name)
    return f"{name}-{brought.tag}" if brought else name


def _keep_edits(collection: Collection, earlier_set: str) -> None:
    """Hands the edits on, when the same documents have grown or got a name."""
    session.history(collection, edited_set(collection))[:] = session.history(
        collection, earlier_set
    )


def _is_users(name: str) -> bool:
    """Whether a user brought or saved this memory. Only such a one can be added."""
    name = name.removeprefix(_ADDED)
    return name == YOURS or name.startswith(_SAVED)


def _user_memory(collection: Collection) -> user_state.Kept | None:
    return user_state.current(f"memory-{collection.task.name}", query_params.get(_TAG))


def _brought(collection: Collection, name: str) -> user_state.Kept | None:
    """The memory that this tab brought, if `name` stands for it."""
    return _user_memory(collection) if name.removeprefix(_ADDED) == YOURS else None


# The model with that memory


def chosen_model(card: AnyCard, edited: bool = True) -> Model:
    """A model with the memory that the user chose, and their edits. Shows that memory's notes."""
    chosen(card.data)  # which fills in the address
    model = applied(session.unedited(card), query_params.get("memory"))
    _show_notes(model)
    if edited:
        with show.problems():
            return session.with_edits(model, edited_set(card.data))
    return model


def applied(model: Model, name: str) -> Model:
    """The model with the memory of this name. If it cannot read that, the page says why."""
    if name in ("", OWN):
        return model
    with show.problems():
        if name not in with_additions(model.card.data):
            raise RetaugError("The link's memory is not here, so the model reads its own.")
        if _is_users(name):
            session.fetch_encoder(model.card.data)
        try:
            return _with_memory(model, name, _fingerprint(model, name))
        except RetaugError as error:
            lead = f"{model.name} reads its own memory, not that one."
            raise RetaugError(f"{lead} {error}") from error
    return model


def fingerprint(model: Model) -> object:
    """A value that stays equal for as long as the answers of a `chosen_model` do."""
    return _fingerprint(model, chosen(model.card.data))


def _fingerprint(model: Model, name: str) -> object:
    card = model.card
    plain = name.removeprefix(_ADDED)
    version: object = None
    if brought := _brought(card.data, name):
        version = brought.tag
    elif plain.startswith(_SAVED):
        version = memories.folder(plain.removeprefix(_SAVED)).stat().st_mtime_ns
    weights = getattr(card, "weights_digest", "")
    return card.name, card.data.folder, weights, hash(model.edits), name, version


@st.cache_resource(max_entries=16, show_spinner="Giving each entry of the memory its key")
def _with_memory(_model: Model, name: str, fingerprint: object) -> Model:
    if not _is_users(name):
        return _model.with_memory(name)
    if brought := _brought(_model.card.data, name):
        parsed = brought.value.parsed
    else:
        parsed = memories.load(name.removeprefix(_ADDED).removeprefix(_SAVED))
    return _model.with_memory(parsed, add=name.startswith(_ADDED))


def _show_notes(model: Model) -> None:
    notes = [show.worded(note) for note in model.notes]
    show.lines(notes[:_NOTES_IN_SIGHT])
    if folded := notes[_NOTES_IN_SIGHT:]:
        with st.expander(f"{len(folded):,} more notes on this memory"):
            show.table([{"Note": note} for note in folded], "notes")


# The Memory button


def control(collection: Collection) -> None:
    """A button that names the memory in use. Behind it, another is chosen, brought or saved."""
    titles = with_additions(collection)
    name = chosen(collection)
    title = titles[name]
    if name not in _PARTS:  # whose titles begin with a name
        title = title[0].lower() + title[1:]
    label = show.literal(f"Memory: {title}")
    icon = ":material/database:"
    caption = "The memory is where neighbors are looked up. Another one needs no training."
    if collection is PASSAGES:
        label = "Upload your documents" if name == OWN else show.literal(f"Documents: {title}")
        icon = ":material/upload:"
        caption = "Documents are cut into passages, and the reader gets the nearest four."
    with st.popover(label, icon=icon, key="memory"), st.container(width=480):
        st.caption(caption)
        query_params.choice(
            st.selectbox,
            "Documents in use" if collection is PASSAGES else "Memory",
            "memory",
            list(titles),
            OWN,
            drops=(*query_params.PER_ANSWER, _TAG),
            format_func=titles.get,
        )
        with show.problems():
            if collection is PASSAGES:
                _bring_passages(collection)
            else:
                _bring_examples(collection)
        if access.is_owner():
            with show.problems():
                _save_or_delete(collection, name)


def use(
    collection: Collection, parsed: ParsedDataset, source: uploads.Source | None, add: bool = False
) -> None:
    """Makes these examples the user's memory, and chooses it."""
    kept = user_state.keep(f"memory-{collection.task.name}", _UserMemory(parsed, source))
    name = _ADDED + YOURS if add else YOURS
    user_state.note_choice(f"memory-{collection.name}", name)
    query_params.put(*query_params.PER_ANSWER, **{"memory": name, _TAG: kept.tag})


def _bring_examples(collection: Collection) -> None:
    task = collection.task
    view = VIEWS[task]
    typed = ""
    file_label = f"A file of {task.examples_noun}"
    if collection.encoder == SHARED_ENCODER:  # which gives a sentence a key, as it does a photo
        label = "Your own sentences, one to a line"
        typed = user_state.text(label, "sentences", widget=st.text_area, placeholder=_EXAMPLE)
        file_label = f"Or a file of sentences or {task.examples_noun}"
    parsed = from_sentences((f"line {n}", line) for n, line in enumerate(typed.splitlines(), 1))
    was_typed = bool(parsed.examples)
    source = uploads.source(file_label, f"{task.name}-memory", on_server=False)
    if source:
        with st.expander("How to read it"):
            options = uploads.options(source, opened(source.path), view.columns)
        parser = sentences_or_examples if view.sentence_memory else parse_dataset
        parsed = uploads.merged_if_wished(source, uploads.parse(source, options, parser))

    with show.row():
        replaces = st.button("Use in its place", type="primary")
        adds = st.button("Add to its own")
    if not (replaces or adds):
        return
    if source and was_typed:
        raise RetaugError("There are both typed sentences and a file; take one of them away.")
    if not parsed.examples:
        raise RetaugError(f"There is nothing to read yet; give it {task.examples_noun} above.")
    use(collection, parsed, source, adds)
    st.rerun()


def _bring_passages(collection: Collection) -> None:
    """Once a user has brought documents, they say whether more are to join or replace them."""
    label = "Upload a PDF, Word, HTML, Markdown or text file, a table, or a zip of several"
    source = uploads.source(label, "passages")
    if source:
        with st.expander("How to read it"):
            is_prose = source.path.suffix.lower() == ".txt"  # not to be previewed as a table
            previewed = source.path.parent if is_prose else source.path
            options = uploads.options(source, previewed, ())
            label = "Of a table, read only this column"
            column = user_state.text(label, f"only-{source.key}", placeholder="All of them")
            options = replace(options, text_column=column or None)
    typed = user_state.text("Or paste a text", "pasted-passages", widget=st.text_area)
    name = chosen(collection)
    brought = _brought(collection, name)
    with show.row():
        adds = bool(brought) and st.button("Add to my documents", type="primary")
        if brought:
            replaces = st.button("Replace my documents")
        else:
            replaces = st.button("Ask about these", type="primary")
    if not (adds or replaces):
        return

    parts = [from_texts([("The pasted text", typed)])]
    if source:
        with st.spinner("Reading"):
            parts.append(read_passages(source.path, options))
    if not any(part.examples for part in parts):
        raise RetaugError("There is nothing to read yet; upload a file, or paste a text.")
    if brought and adds:
        parts.insert(0, brought.value.parsed)
    parsed = replace(
        parts[-1],
        examples=[passage for part in parts for passage in part.examples],
        skipped=[skipped for part in parts for skipped in part.skipped],
        notes=[note for part in parts for note in part.notes],
    )
    earlier_set = edited_set(collection)
    use(collection, parsed, None, add=adds and name.startswith(_ADDED))
    if adds:
        _keep_edits(collection, earlier_set)
    uploads.clear("passages")
    user_state.mine().pop("pasted-passages", None)
    st.rerun()


def _save_or_delete(collection: Collection, name: str) -> None:
    plain = name.removeprefix(_ADDED)
    if plain.startswith(_SAVED) and st.button("Delete this saved memory", type="tertiary"):
        memories.delete(plain.removeprefix(_SAVED))
        query_params.put(*query_params.PER_ANSWER, memory=OWN)
        st.rerun()
    if brought := _brought(collection, name):
        with show.row():
            key = f"name-{brought.tag}"
            title = user_state.text("Its name", key, placeholder="my-shop").strip()
            if st.button("Save this memory"):
                memories.save(title, brought.value.parsed)
                unsaved = edited_set(collection)
                query_params.put(_TAG, memory=name.replace(YOURS, _SAVED + title))
                _keep_edits(collection, unsaved)
                st.rerun()
