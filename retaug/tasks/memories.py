"""Another memory for a trained model: new examples, a part of its own, or two together."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from retaug.data.dataset import Example
from retaug.data.formats.intake import Intake
from retaug.data.text import tokenize
from retaug.errors import RetaugError
from retaug.memory.building import caption_vectors
from retaug.memory.catalog import Listed
from retaug.memory.keys import Keys
from retaug.memory.memory import Memory
from retaug.memory.tuning import Centering
from retaug.tasks import TASKS
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import keyed
from retaug.tasks.writer import MAX_TARGET

MAX_ENTRIES = 200_000


def with_examples(model: Predictor, intake: Intake, add: bool) -> tuple[Predictor, list[str]]:
    """Also gives what the user should know: whatever was assumed, skipped or is never read."""
    task, own, examples = model.task, model.memory, intake.examples
    if intake.task != task.name or not examples:
        found = f"{len(examples):,} {TASKS[intake.task].examples_noun}"
        raise RetaugError(
            f"{model.name} needs a memory of {task.examples_noun}; those are {found}."
        )
    if len(examples) > MAX_ENTRIES:
        raise RetaugError(f"A memory that is brought holds {MAX_ENTRIES:,} entries at most.")
    texts = [text for example in examples for text in example.targets] * task.writes
    for example in examples * task.writes:
        if any(
            len(tokenize(t, task.style, (MAX_TARGET + 1, 0))) > MAX_TARGET for t in example.targets
        ):
            raise RetaugError(f"{example.origin} has more than {MAX_TARGET} words; split it up.")
    model = model.knowing(texts)
    if task.has_regions and not intake.photos:
        memory, examples = _of_sentences(model, examples)
    else:
        memory, examples = keyed(
            task.own_dataset("", {"train": examples}, intake.photos), own.encoder
        )
        keys = own.queries(memory.keys[:], [e.input for e in examples], memory.contents)
        memory = replace(memory, keys=Keys(keys))
    folder = intake.photos
    photos = {e.id: partial(Path.read_bytes, folder / e.input) for e in examples} if folder else {}
    catalog = Listed({example.id: task.shown(example.id, example) for example in examples}, photos)
    memory = replace(memory, tuning=own.tuning, catalog=catalog, brought=np.ones(len(memory), bool))
    memory = model.with_targets(memory, [example.targets for example in examples])
    notes = [*intake.notes, *(f"Skipped {where}: {why}" for where, why in intake.skipped)]
    if unknown := model.unknown_words(texts):
        notes.append(
            f"{model.name} does not know {len(unknown):,} of these words, and reads the captions "
            f"without them: {', '.join(unknown[:20])}{', ...' * (len(unknown) > 20)}."
        )
    if task.writes and model.target_kind and not model.words.written:
        part = "ten words" if model.target_kind == "words" else "the first caption"
        notes.append(f"{model.name} reads only {part} of each entry, and cannot copy a word.")
    return model.reading(joined(own, memory) if add else memory), notes


def joined(memory: Memory, added: Memory) -> Memory:
    """An added entry replaces one that has its id."""
    added = replace(added, families=added.families + memory.families.max() + 1)
    kept = [row for name, row in memory.rows.items() if name not in added.rows]
    return memory.edited(added, np.array([*kept, *range(len(memory), len(memory) + len(added))]))


def part_of(memory: Memory, belongs: Callable[[str], bool]) -> Memory:
    nothing = np.empty(0, np.int32)
    none = replace(memory, ids=[], contents=[], families=nothing, target_rows=nothing, targets={})
    none = replace(none, keys=Keys(memory.keys[:0]), brought=None)
    return memory.edited(none, np.flatnonzero(list(map(belongs, memory.ids))))


def _of_sentences(model: Predictor, lines: Sequence[Example]) -> tuple[Memory, list[Example]]:
    if not isinstance(centering := model.memory.tuning, Centering):
        raise RetaugError(
            f"{model.name} finds its neighbors by {model.memory.encoder}, which gives no key for a "
            f"sentence; bring captioned photos, or use {model.task.default_model}."
        )
    examples = list({example.id: example for example in lines}.values())
    keys = centering.sentence_keys(caption_vectors(model.memory.encoder, examples))
    ids, rows = [example.id for example in examples], np.arange(len(examples), dtype=np.int32)
    return Memory(model.memory.encoder, ids, ids, rows, Keys(keys), [], rows, {}), examples
