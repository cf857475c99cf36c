"""A memory of new examples, for a model that was trained with another."""

from dataclasses import replace

from retaug.data.formats.intake import Intake
from retaug.errors import RetaugError
from retaug.memory.catalog import Listed
from retaug.memory.keys import Keys
from retaug.memory.memory import Memory
from retaug.tasks import TASKS
from retaug.tasks.predictor import Predictor
from retaug.tasks.splits import keyed


def memory_of(model: Predictor, intake: Intake) -> Memory:
    task, own = model.task, model.memory
    if intake.task != task.name or not intake.examples:
        found = f"{len(intake.examples):,} {TASKS[intake.task].examples_noun}"
        raise RetaugError(
            f"{model.name} needs a memory of {task.examples_noun}; those are {found}."
        )
    dataset = task.own_dataset("", {"train": intake.examples}, intake.photos)
    memory, examples = keyed(dataset, own.encoder)
    keys = own.queries(memory.keys[:], [example.input for example in examples], memory.contents)
    photos = {e.id: dataset.photo_bytes(e.input) for e in examples} if dataset.photo_bytes else {}
    catalog = Listed({example.id: task.shown(example.id, example) for example in examples}, photos)
    memory = replace(memory, keys=Keys(keys), tuning=own.tuning, catalog=catalog)
    return model.with_targets(memory, [example.targets for example in examples])
