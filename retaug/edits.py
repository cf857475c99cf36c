"""Changes a memory without any training: by a list of edits, or by swapping in a user's examples.

Both give a new memory and alter nothing. They give a new reader too, since new captions can bring
words that it has yet to learn the spelling of, and new examples can bring new labels.
"""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import count
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from PIL import Image

from retaug.common.errors import RetaugError
from retaug.common.specialties import specialized
from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import read_photo, squash
from retaug.readers.base import BaseReader
from retaug.retrieval.catalog import Content, Listed
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors
from retaug.tasks import TASKS
from retaug.tasks.splits import keyed
from retaug.tasks.task import Encoded, Task, encode

MAX_EDITS = 1000  # that add or relabel; any number of entries can be removed
_ADDED = "added-"  # and the content id make an addition's id
_UNKNOWN_WORDS_NAMED = 20
Reader = TypeVar("Reader", bound=BaseReader)


@dataclass(frozen=True)
class Edit:
    action: Literal["add", "remove", "relabel"]
    id: str
    target: str = ""  # a label or a caption
    text: str = field(default="", repr=False)  # of an added text
    jpeg: str = field(default="", repr=False)  # of an added photo, small, in base 64
    key: tuple[float, ...] = field(default=(), repr=False)
    encoder: str = ""  # that gave the key

    def photo(self) -> Image.Image | None:
        return read_photo(base64.b64decode(self.jpeg)) if self.jpeg else None


def addition(encoded: Encoded, target: str) -> Edit:
    """The edit that adds this input to a memory."""
    key = tuple(encoded.key.tolist())
    edit = Edit("add", _ADDED + encoded.content_id, target, key=key, encoder=encoded.encoder)
    if isinstance(encoded.content, str):
        return replace(edit, text=encoded.content)
    jpeg = io.BytesIO()
    squash(encoded.content).save(jpeg, "JPEG", quality=85)
    return replace(edit, jpeg=base64.b64encode(jpeg.getvalue()).decode())


def fitting(reader: BaseReader, memory: Memory, edits: Sequence[Edit]) -> list[int]:
    """The places of the edits that a model can take.

    The others name an example that its memory lacks, or give a target that it cannot read.
    """
    if not edits:
        return []
    reader = reader.with_new_words(edit.target for edit in edits)
    ids = set(memory.ids)
    places = []
    for place, edit in enumerate(edits):
        if edit.action != "add" and edit.id not in ids:
            continue
        if edit.action == "remove":
            ids.remove(edit.id)
        else:
            try:
                _check_target(reader, memory, edit.target)
            except RetaugError:
                continue
            ids.add(edit.id)
        places.append(place)
    return places


def edited(reader: Reader, memory: Memory, edits: Sequence[Edit]) -> tuple[Reader, Memory]:
    """Applies the edits in order, and refuses any that does not fit."""
    task = reader.task
    task.check_memory([])
    if sum(edit.action != "remove" for edit in edits) > MAX_EDITS:
        raise RetaugError(
            f"A memory takes {MAX_EDITS:,} edits that add or relabel; for more, bring the new data."
        )
    reader = reader.with_new_words(edit.target for edit in edits)
    rows = dict(memory.rows)  # past the memory's end, a row stands for one of the new entries
    entries: list[_Entry] = []
    # An added example was never trained on, so it may be retrieved even for its own twin.
    new_families = count(int(memory.families.max(initial=0)) + 1)
    for edit in edits:
        if edit.action != "add" and edit.id not in rows:
            raise RetaugError(f"The memory has no example {edit.id!r}; use the id of one in it.")
        if edit.action == "remove":
            del rows[edit.id]
            continue
        _check_target(reader, memory, edit.target)
        if edit.action == "add":
            shown = Content(edit.id, edit.text or None)
            entry = _Entry(shown, edit.id, next(new_families), _key(task, memory, edit))
        elif rows[edit.id] >= len(memory):
            entry = entries[rows[edit.id] - len(memory)]
        else:
            entry = _stored_entry(memory, edit.id)
        if edit.action == "relabel" or edit.target:
            entry = _relabelled(task, memory, entry, edit)
        rows[edit.id] = len(memory) + len(entries)
        entries.append(entry)

    new = _memory_of(entries, edits, reader, memory)
    changed = memory.joined(new, kept=np.array(list(rows.values()), int))
    if len(set(changed.families.tolist())) < task.fewest_groups:
        raise RetaugError("The memory needs examples of two groups at least; add one first.")
    return reader, changed


def swapped(
    reader: Reader, memory: Memory, parsed: ParsedDataset, add: bool, dataset: str
) -> tuple[Reader, Memory, list[str]]:
    """Puts a user's examples in place of the memory, or with `add` beside it.

    `dataset` names the one that the memory came from. The list holds what the user should know:
    whatever was assumed, skipped or is never read.
    """
    task = reader.task
    check_examples(reader, parsed)
    examples = parsed.examples
    captions = []
    if reader.labels:
        reader = _with_labels(reader, examples, add)
        memory = replace(memory, labels=list(reader.labels))
    else:
        captions = [caption for example in examples for caption in example.targets]
        reader = reader.with_new_words(captions)

    if task.has_inputs(parsed):
        new, examples = _keyed_examples(task, memory, parsed)
    else:
        new, examples = specialized(keyed_sentences, dataset)(reader, memory, examples)
    if add:
        examples = _with_free_ids(examples, new.contents, memory)
    photos = {}
    if parsed.photos:
        photos = {e.id: partial(Path.read_bytes, parsed.photos / e.input) for e in examples}
    new = replace(
        new,
        ids=[example.id for example in examples],
        tuning=memory.tuning,
        catalog=Listed({e.id: task.shown(e.id, e) for e in examples}, photos),
        added=np.ones(len(new), bool),
    )
    new = reader.with_targets(new, [example.targets for example in examples])

    notes = [*parsed.notes, *(skipped.note for skipped in parsed.skipped)]
    notes += filter(None, [_unknown_words_note(reader, captions), reader.memory_note])
    return reader, memory.extended(new) if add else new, notes


def check_examples(reader: BaseReader, parsed: ParsedDataset) -> None:
    """Refuses examples that cannot be this reader's memory."""
    task = reader.task
    if parsed.task != task.name or not parsed.examples:
        raise RetaugError(
            f"{reader.name} needs a memory of {task.examples_noun}; those are "
            f"{len(parsed.examples):,} {TASKS[parsed.task].examples_noun}."
        )
    task.check_memory(parsed.examples)


def keyed_sentences(
    reader: BaseReader, memory: Memory, sentences: Sequence[Example]
) -> tuple[Memory, list[Example]]:
    """Captions without photos have no keys, unless a subject's encoder reads sentences too."""
    raise RetaugError(
        f"{reader.name} finds its neighbors by {memory.encoder}, which gives no key for a "
        f"sentence; bring captioned photos, or use {reader.task.default_model}."
    )


@dataclass(frozen=True)
class _Entry:
    """An entry that an edit made. A relabelled one is made anew too."""

    shown: Content
    content_id: str
    family: int
    key: Vectors
    target: str = ""


def _check_target(reader: BaseReader, memory: Memory, target: str) -> None:
    if reader.reads_neighbors:
        reader.typed_context(memory, [target], [])  # which refuses what it cannot read


def _stored_entry(memory: Memory, example_id: str) -> _Entry:
    row = memory.row(example_id)
    (shown,) = memory.catalog.contents([example_id])
    return _Entry(shown, memory.contents[row], memory.families[row], memory.keys[row])


def _relabelled(task: Task, memory: Memory, entry: _Entry, edit: Edit) -> _Entry:
    shown = task.relabelled(entry.shown, edit.target)
    key = entry.key
    if shown.text != entry.shown.text:  # the key was made of the old text
        key = _key(task, memory, Edit(edit.action, edit.id, text=shown.text or ""))
    return replace(entry, shown=shown, key=key, target=edit.target)


def _memory_of(
    entries: Sequence[_Entry], edits: Sequence[Edit], reader: BaseReader, memory: Memory
) -> Memory:
    """The new entries alone, in the form of `memory`."""
    keys = np.array([entry.key for entry in entries], np.float32)
    contents = {entry.shown.id: entry.shown for entry in entries}
    photos = {edit.id: partial(base64.b64decode, edit.jpeg) for edit in edits if edit.jpeg}
    new = Memory.of(
        memory.encoder,
        [entry.shown.id for entry in entries],
        keys.reshape(len(entries), memory.keys.shape[1]),
        contents=[entry.content_id for entry in entries],
        families=np.array([entry.family for entry in entries], np.int32),
        added=np.array([entry.shown.id.startswith(_ADDED) for entry in entries], bool),
        catalog=Listed(contents, photos, memory.catalog),
    )
    return reader.with_targets(new, [[entry.target] for entry in entries]) if entries else new


def _key(task: Task, memory: Memory, edit: Edit) -> Vectors:
    key = edit.key if edit.encoder == memory.encoder else _encoded(task, memory.encoder, edit)
    if len(key) != memory.encoder_channels:
        raise RetaugError("These edits are damaged; choose a file that was saved.")
    content_id = edit.id.removeprefix(_ADDED)
    return np.asarray(memory.queries(np.array([key], np.float32), [edit.text], [content_id])[0])


@lru_cache(maxsize=MAX_EDITS)
def _encoded(task: Task, encoder: str, edit: Edit) -> tuple[float, ...]:
    """The key of an edit's input, where the edit has none from this encoder."""
    return tuple(encode(task, encoder, edit.photo() or edit.text).key.tolist())


def _keyed_examples(
    task: Task, memory: Memory, parsed: ParsedDataset
) -> tuple[Memory, list[Example]]:
    """The examples as a memory whose keys lie in the space of `memory`'s."""
    dataset = task.own_dataset("", {"train": parsed.examples}, parsed.photos)
    new, examples = keyed(dataset, memory.encoder)
    keys = memory.queries(new.keys[:], [example.input for example in examples], new.contents)
    return replace(new, keys=Keys(keys)), examples


def _with_free_ids(
    examples: Sequence[Example], content_ids: Sequence[str], memory: Memory
) -> list[Example]:
    """The examples under ids that are free: another folder's 1.jpg must replace no entry."""
    held = dict(zip(memory.ids, memory.contents, strict=True))
    renamed = []
    for example, content_id in zip(examples, content_ids, strict=True):
        is_taken = held.get(example.id, content_id) != content_id
        renamed.append(replace(example, id=f"{content_id}/{example.id}") if is_taken else example)
    return renamed


def _with_labels(reader: Reader, examples: Sequence[Example], add: bool) -> Reader:
    """A reader that needs no training takes the examples' labels, if they are not its own."""
    known = {label.lower() for label in reader.labels}
    labels = sorted({example.targets[0] for example in examples})
    new_labels = [label for label in labels if label.lower() not in known]
    if not new_labels:
        return reader
    if not reader.takes_any_labels:
        first = next(example for example in examples if example.targets[0] in new_labels)
        raise RetaugError(
            f"{reader.name} was trained on {', '.join(reader.labels)}, and "
            f"{first.origin or first.id} has another label; for labels of your own, use an hf: "
            "model, or train one."
        )
    if add:
        labels = [*reader.labels, *new_labels]
    if len(labels) < 2:
        raise RetaugError(f"Every example is labelled {labels[0]!r}; bring two labels at least.")
    return replace(reader, labels=tuple(labels))  # type: ignore[call-arg]  # it has that field


def _unknown_words_note(reader: BaseReader, captions: Sequence[str]) -> str:
    unknown = reader.unknown_words(captions)
    if not unknown:
        return ""
    named = ", ".join(unknown[:_UNKNOWN_WORDS_NAMED])
    more = ", ..." if len(unknown) > _UNKNOWN_WORDS_NAMED else ""
    return (
        f"{reader.name} does not know {len(unknown):,} of these words, and reads the captions "
        f"without them: {named}{more}."
    )
