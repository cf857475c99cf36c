"""The public functions. The command line calls these very ones."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from retaug._guests import GuestCard, guest, guest_card, pretrained_card, pretrained_reader
from retaug._model import Model, card_of, open_model, predictor_of, read_memory
from retaug.analysis import evaluation
from retaug.analysis.bertscore import bertscores
from retaug.analysis.experiment import Experiment
from retaug.analysis.experiment import experiment as run_experiment
from retaug.data.formats.layouts import take_in
from retaug.data.formats.tables import TableOptions
from retaug.data.sets.public import PUBLIC
from retaug.errors import RetaugError
from retaug.pretrained.getting import PREFIX
from retaug.protocol import Reader
from retaug.store import checkpoints, memories, sharing
from retaug.store.cards import Card, find_card, installed
from retaug.store.collections import Collection, collections, read_collection
from retaug.store.datasets import dataset_of
from retaug.studies import audit as auditing
from retaug.studies import comparison, series
from retaug.studies.results import load_results
from retaug.studies.surveying import on_dataset, sampled
from retaug.studies.verdicts import Study
from retaug.tasks import TASKS
from retaug.tasks.guest import Guest
from retaug.training import runs
from retaug.training.fitting import cross_validate
from retaug.training.preparation import Setup, open_dataset, prepare, report_reading

Place = str | Path


def list_models() -> list[str]:
    """The names that `load` takes: the shipped models, then the user's."""
    return list(installed())


def load(model: Place) -> Model:
    """`model` is a name such as "flickr8k/icr-weighted", a model's folder, or "hf:" and the name
    or folder of a Hugging Face model, which is downloaded if it is not here."""
    if isinstance(model, str) and model.startswith(PREFIX):
        return Model(card := pretrained_card(model), guest(card, pretrained_reader(model)))
    return open_model(find_card(model))


def wrap(reader: Reader, memory: Place, *, name: str = "my-model") -> Model:
    """Explains any `Reader`. Its examples come from the memory of the model `memory`."""
    return Model(card := guest_card(name, find_card(memory)), guest(card, reader))


def train(
    dataset: Place,
    variant: str = "baseline",
    *,
    seed: int = 0,
    recipe: str = "default",
    epochs: int | None = None,
    reconstruction: float | None = None,
    warm_up: int | None = None,
    name: str | None = None,
    out: Place | None = None,
    encoder: str | None = None,
    vectors: Place | None = None,
    table: TableOptions | None = None,
) -> Model:
    """Trains, stores and scores a model. Called again, it resumes, or returns the finished one.

    Args:
        dataset: "flickr8k", "imdb", a dataset that was used before, or a file or folder.
        recipe: "default", or "paper" for the published settings.
        epochs: Overrides the recipe's.
        reconstruction: Overrides an ARNet variant's lambda.
        warm_up: Overrides the epochs in which its ARNet learns against a frozen decoder.
        name: The model's folder; by default the variant, with any other recipe or seed.
        out: A folder for models; by default the workspace's.
        encoder: A Hugging Face model or a folder, for the keys.
        vectors: A fastText .bin or .vec file.
    """
    setup = _setup(out, encoder, vectors)
    data = open_dataset(dataset, table or TableOptions(), setup.out)
    run = runs.Run(
        variant, seed, recipe, epochs, name, reconstruction=reconstruction, warm_up=warm_up
    )
    draft = Collection(Path(), TASKS[data.task], data.name, "", "")
    planned = runs.plan_card(data, draft, run)  # refuses bad settings before anything is written
    return open_model(runs.train(data, prepare(data, setup, planned.variant), run))


def evaluate(model: Place | Model, *, bertscore: bool = False) -> dict[str, float]:
    """Runs the stored weights afresh on the test split, with the memory unedited.

    A small table has no test split, and is cross-validated afresh, which trains its folds again.
    `bertscore` adds that metric for a captioner. It takes minutes, and a download of 1.4 GB.
    """
    predictor = checkpoints.load(card := _card(model))
    if bertscore and not card.data.task.writes:
        raise RetaugError(f"{card.name} writes no words, so it has no BERTScore.")
    dataset = dataset_of(card.data)
    if card.data.cross_validated:
        return cross_validate(dataset, card)
    split = evaluation.look_up_test(card, predictor, dataset)
    result = evaluation.evaluate(predictor, dataset, split, full=False)
    if bertscore:
        found = bertscores([result.notes["outputs"]], [e.targets for e in dataset.test])
        result.scores["bertscore"] = float(found.mean())
    return result.scores


def experiment(
    model: Place | Model,
    data: Place,
    *,
    neighbors: Sequence[int] | None = None,
    table: TableOptions | None = None,
    limit: int | None = None,
) -> Experiment:
    """Scores a model on all the examples of a file or folder, with and without retrieval.

    `data` may also be a public dataset's name, for its test split. `neighbors` are the numbers
    of them to try, by default 0, 1, 2, 4, 8, 16 and the model's own, or 0, 1, 4 and 8 for a
    wrapped or pretrained model. `limit` scores a fixed random sample of that size.
    """
    predictor = predictor_of(model if isinstance(model, Model) else load(model))
    if isinstance(data, str) and data in PUBLIC and not Path(data).exists():
        return on_dataset(predictor, PUBLIC[data].read(), neighbors, limit)
    report_reading(intake := take_in(Path(data), table or TableOptions()))
    if not isinstance(predictor, Guest):
        intake = replace(intake, examples=sampled(intake.examples, limit))
        return run_experiment(predictor, intake, neighbors)
    task = TASKS[intake.task]
    if intake.has_labels and predictor.memory.brought is None:
        return on_dataset(predictor, task.split(intake, ""), neighbors, limit)
    dataset = task.own_dataset("", {"test": intake.examples}, intake.photos)
    return on_dataset(predictor, dataset, neighbors, limit)


def list_memories() -> list[str]:
    """The names of the saved memories, which `Model.with_memory` takes."""
    return memories.names()


def save_memory(
    name: str,
    source: Place | Sequence[str],
    *,
    labelled: bool = False,
    table: TableOptions | None = None,
) -> None:
    """Keeps sentences, captioned photos, Java or, with `labelled`, texts in the workspace."""
    report_reading(intake := read_memory(source, not labelled, table))
    memories.save(name, intake)


def compare(
    first: Place | Model, second: Place | Model, *, metric: str | None = None
) -> comparison.Comparison:
    """The second model's paired difference from the first, from their stored test results."""
    return comparison.compare(load_results(_card(first)), load_results(_card(second)), metric)


def study(
    dataset: Place,
    *,
    out: Place | None = None,
    encoder: str | None = None,
    vectors: Place | None = None,
    table: TableOptions | None = None,
) -> Study:
    """Does retrieval help here, and which model is worth using? Resumes as `train` does."""
    setup = _setup(out, encoder, vectors)
    data = open_dataset(dataset, table or TableOptions(), setup.out)
    return series.run_study(data, setup)


def audit(
    dataset: Place,
    *,
    encoder: str | None = None,
    table: TableOptions | None = None,
    top: int | None = None,
) -> list[auditing.Finding]:
    """Duplicates, leaks between splits, outliers and doubtful labels, the most doubtful first.

    With `top`, it gives just that many rows by their doubt, whether or not they are disputed.
    """
    if top is not None and (not isinstance(top, int) or top < 1):
        raise RetaugError(f"Cannot list the top {top} rows; ask for at least one.")
    data = open_dataset(dataset, table or TableOptions())
    if top and not data.has_labels:
        raise RetaugError("Only labels are ranked by doubt; audit these data without --top.")
    found = auditing.audit(data, encoder)
    return found.ranking[:top] if top else found.findings


def export(dataset: Place, destination: Place) -> Path:
    """Copies a dataset's models and all they need into one folder under `destination`."""
    collection = collections().get(str(dataset)) or read_collection(Path(dataset))
    if collection is None:
        raise RetaugError(f"No models of {str(dataset)!r} are here; list them with: retaug models")
    return sharing.export(collection, Path(destination))


def _card(model: Place | Model) -> Card:
    if str(model).startswith(PREFIX) or (
        isinstance(model, Model) and isinstance(card_of(model), GuestCard)
    ):
        raise RetaugError("That model has no test split; score it on data, as with --data imdb.")
    return card_of(model) if isinstance(model, Model) else find_card(model)


def _setup(out: Place | None, encoder: str | None, vectors: Place | None) -> Setup:
    return Setup(
        out=Path(out) if out else None, encoder=encoder, vectors=Path(vectors) if vectors else None
    )
