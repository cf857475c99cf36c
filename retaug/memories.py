"""Another memory for a trained model, made of a user's examples."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.formats.parsed import ParsedDataset
from retaug.pipeline import Pipeline
from retaug.retrieval.catalog import Listed
from retaug.retrieval.keys import Keys
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import Vectors, unit
from retaug.retrieval.targets import caption_vectors
from retaug.retrieval.tuning import Centering
from retaug.tasks import TASKS
from retaug.tasks.splits import features_of, keyed


def with_examples(
    model: Pipeline[Any], parsed: ParsedDataset, add: bool
) -> tuple[Pipeline[Any], list[str]]:
    """Also gives what the user should know: whatever was assumed, skipped or is never read."""
    task, examples = model.task, parsed.examples
    if parsed.task != task.name or not examples:
        found = f"{len(examples):,} {TASKS[parsed.task].examples_noun}"
        raise RetaugError(
            f"{model.name} needs a memory of {task.examples_noun}; those are {found}."
        )
    task.check_memory(examples)
    if not task.has_targets:
        examples = list({example.id: example for example in reversed(examples)}.values())[::-1]
        whole = task.own_dataset("", {"train": examples}, None)
        memory = passage_memory(
            model, examples, features_of(whole, examples, model.memory.encoder).keys()
        )
        notes = [*parsed.notes, *(skipped.note for skipped in parsed.skipped)]
        return model.reading(model.memory.joined(memory) if add else memory), notes
    texts = [text for example in examples for text in example.targets] if task.writes else []
    model = model.knowing(texts) if task.writes else _with_labels(model, examples, add)
    own, folder = model.memory, parsed.photos
    if task.has_regions and not folder:
        memory, examples = _of_sentences(model, examples)
    else:
        memory, examples = keyed(task.own_dataset("", {"train": examples}, folder), own.encoder)
        keys = own.queries(memory.keys[:], [e.input for e in examples], memory.contents)
        memory = replace(memory, keys=Keys(keys))
    if add:  # another folder's 1.jpg is another entry, and replaces none
        held = dict(zip(own.ids, own.contents, strict=True))
        examples = [
            e if held.get(e.id, content) == content else replace(e, id=f"{content}/{e.id}")
            for e, content in zip(examples, memory.contents, strict=True)
        ]
        memory = replace(memory, ids=[example.id for example in examples])
    photos = {e.id: partial(Path.read_bytes, folder / e.input) for e in examples} if folder else {}
    catalog = Listed({example.id: task.shown(example.id, example) for example in examples}, photos)
    memory = replace(memory, tuning=own.tuning, catalog=catalog, added=np.ones(len(memory), bool))
    memory = model.reader.with_targets(memory, [example.targets for example in examples])
    notes = [*parsed.notes, *(one.note for one in parsed.skipped)]
    if unknown := model.reader.unknown_words(texts):
        notes.append(
            f"{model.name} does not know {len(unknown):,} of these words, and reads the captions "
            f"without them: {', '.join(unknown[:20])}{', ...' if unknown[20:] else ''}."
        )
    notes += filter(None, [model.reader.memory_note])
    return model.reading(own.joined(memory) if add else memory), notes


def passage_memory(model: Pipeline[Any], passages: Sequence[Example], keys: Vectors) -> Memory:
    catalog = Listed({one.id: model.task.shown(one.id, one) for one in passages})
    return Memory.of(model.memory.encoder, [one.id for one in passages], keys, catalog=catalog)


def _with_labels(model: Pipeline[Any], examples: Sequence[Example], add: bool) -> Pipeline[Any]:
    """A reader that needs no training takes the examples' labels, if they are not its own."""
    own, labels = model.reader.labels, sorted({example.targets[0] for example in examples})
    new = [label for label in labels if label.lower() not in {name.lower() for name in own}]
    if not new:
        return model
    if not model.reader.takes_any_labels:
        where = next(
            example.origin or example.id for example in examples if example.targets[0] in new
        )
        raise RetaugError(
            f"{model.name} was trained on {', '.join(own)}, and {where} has another label; for "
            "labels of your own, use an hf: model, or train one."
        )
    if len(labels := [*own, *new] if add else labels) < 2:
        raise RetaugError(f"Every example is labelled {labels[0]!r}; bring two labels at least.")
    retriever = replace(
        model.retriever, memory=replace(model.memory, labels=labels), far_distance=None
    )
    return Pipeline(retriever, replace(model.reader, labels=tuple(labels)))


def _of_sentences(model: Pipeline[Any], lines: Sequence[Example]) -> tuple[Memory, list[Example]]:
    if not isinstance(centering := model.memory.tuning, Centering):
        raise RetaugError(
            f"{model.name} finds its neighbors by {model.memory.encoder}, which gives no key for a "
            f"sentence; bring captioned photos, or use {model.task.default_model}."
        )
    examples = list({example.id: example for example in lines}.values())
    keys = centering.sentence_keys(caption_vectors(model.memory.encoder, examples))
    if visual := (vocabulary := model.reader.vocabulary).visual:
        # A name that SigLIP does not know drowns the rest of a sentence, so its words count too.
        words = (vocabulary.encode_text(" ".join(example.targets)) for example in examples)
        keys = unit(keys + np.stack([*map(visual.direction, words)]))
    return Memory.of(model.memory.encoder, [example.id for example in examples], keys), examples
