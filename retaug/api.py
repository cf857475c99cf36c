"""The public functions, which the command line calls too. Here the core and the subjects meet."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from PIL import Image

from retaug import subjects  # noqa: F401
from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.common.progress import progress_bar
from retaug.data.formats.frames import TableLike, as_place
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.photos import read_photo
from retaug.data.formats.tables import TableOptions
from retaug.data.sets import samples
from retaug.data.sets.public import PUBLIC, is_public
from retaug.evaluation import comparison
from retaug.evaluation.evaluator import look_up_test
from retaug.evaluation.experiment import Experiment, experiment_on
from retaug.evaluation.judges import bertscores
from retaug.evaluation.results import load_results
from retaug.exposure.measuring import assess
from retaug.model import Model
from retaug.own_data import audit as auditing
from retaug.own_data import managing, worth
from retaug.own_data import study as series
from retaug.own_data.cases import answers_on, compare_on, read_both
from retaug.own_data.verdicts import Study
from retaug.own_data.vote import VOTE, load_vote
from retaug.pretrained import models
from retaug.pretrained.models import WrappedModel
from retaug.pretrained.protocol import Reader
from retaug.pretrained.transformer import Pretrained
from retaug.questions.answering import QuestionAnswerer
from retaug.questions.model import Answerer, answerer_card, hub_card
from retaug.questions.task import QUESTIONS
from retaug.store import memories
from retaug.store.cards import Card, find_card, installed
from retaug.store.collections import Collection, collections, read_collection
from retaug.store.datasets import dataset_of
from retaug.tasks import CODE, DIGITS, PHOTOS, REVIEWS, TASKS
from retaug.trained import TrainedModel, no_test_split, trained
from retaug.training import runs
from retaug.training.preparation import Setup, open_dataset, prepare, report_reading
from retaug.training.runs import cross_validate

Place = str | Path


def list_models() -> list[str]:
    """The names that `load` takes: the shipped models, then the user's."""
    return list(installed())


def list_samples() -> dict[str, list[str]]:
    """The names that `sample` takes, for photos, reviews, code and digits."""
    tasks = {"photos": PHOTOS, "reviews": REVIEWS, "code": CODE, "digits": DIGITS}
    return {kind: list(task.samples) for kind, task in tasks.items()}


def sample(name: str) -> Image.Image | str:
    """One of the inputs that the app opens on: a photo, a review, a Java class or a digit."""
    for task in (PHOTOS, REVIEWS, CODE, DIGITS):
        if name in task.samples:
            content = samples.sample(name)
            return content if isinstance(content, str) else read_photo(content, name)
    raise RetaugError(f"There is no sample {name!r}; list them with retaug.list_samples().")


def load(model: Place) -> Model:
    """Opens a model.

    `model` is a name such as "flickr8k/icr-weighted", a model's folder, or "hf:" and the name or
    folder of a Hugging Face model, which is downloaded if it is not here. "vote" is a vote of the
    nearest examples, which takes any labelled table as its memory.
    """
    if model == VOTE:
        return load_vote()
    if isinstance(model, str) and model.startswith(hub.PREFIX):
        card = hub_card(model)
        loaded: Model = (
            WrappedModel.around(card, models.pretrained_reader(model))
            if card.host
            else answerer(reader=model)
        )
        hub.fetch(model.removeprefix(hub.PREFIX))
        return loaded
    return TrainedModel.of(find_card(model))


def wrap(reader: Reader, memory: Place, *, name: str = "my-model") -> WrappedModel:
    """Explains any `Reader`. Its examples come from the memory of the model `memory`."""
    return WrappedModel.around(models.wrapped_card(name, find_card(memory)), reader)


def answerer(
    passages: "TableLike | None" = None,
    reader: str | Reader = QUESTIONS.default_model,
    *,
    name: str = "my-model",
    table: TableOptions | None = None,
) -> Answerer:
    """A model that answers questions.

    Args:
        passages: Its memory: a list of texts, a PDF, Word, HTML, Markdown or text file, a table,
            a folder or zip of these, or the name of a saved memory.
        reader: "hf:" and a language model, causal or encoder-decoder; or a `Reader` of your own.
        name: Of such a `Reader`.
    """
    if isinstance(reader, str):
        on_hub = reader.removeprefix(hub.PREFIX)
        name = hub.PREFIX + on_hub
        reader = QuestionAnswerer(Pretrained(on_hub))
    model = Answerer.around(answerer_card(name), reader)
    return model if passages is None else model.with_memory(passages, table=table)


def train(
    dataset: TableLike,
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
) -> TrainedModel:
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
    return TrainedModel.of(runs.train(data, prepare(data, setup, planned.variant), run))


def evaluate(
    model: Place | Model,
    *,
    data: "TableLike | None" = None,
    table: TableOptions | None = None,
    bertscore: bool = False,
) -> dict[str, float]:
    """Runs a model afresh on its test split, or on your `data`, with the memory as it is.

    A small table has no test split, and is cross-validated afresh, which trains its folds again.
    `bertscore` adds that metric for a captioner. It takes minutes, and a download of 1.4 GB.
    """
    if data is not None and bertscore:
        raise RetaugError("BERTScore is measured on the test split only; leave out the data.")
    if data is not None:
        model = _loaded(model)
        return answers_on(model, _cases(model, data, table)).scores
    card = _card(model)
    if bertscore and _loaded(model).labels:
        raise RetaugError(f"{card.name} writes no words, so it has no BERTScore.")
    if isinstance(model, TrainedModel) and model.is_changed:
        scores = dict(model.results.scores)
        notes = model.results.notes
    elif card.data.cross_validated:
        return cross_validate(dataset_of(card.data), card)
    else:
        stored = Model.of(card)
        split = look_up_test(card, stored, dataset_of(card.data))
        result = assess(stored, split)
        scores = result.scores
        notes = result.notes
    if bertscore:
        references = [example.targets for example in dataset_of(card.data).test]
        scores["bertscore"] = float(bertscores([notes["outputs"]], references).mean())
    return scores


def experiment(
    model: Place | Model,
    data: TableLike,
    *,
    neighbors: Sequence[int] | None = None,
    table: TableOptions | None = None,
    limit: int | None = None,
) -> Experiment:
    """Scores a model on the examples of a file or folder, with and without retrieval.

    If the data name a test split, only that is scored.
    `data` may also be a public dataset's name, for its test split. `neighbors` are the numbers
    of them to try, by default 0, 1, 2, 4, 8, 16 and the model's own, or 0, 1, 4 and 8 for a
    wrapped or pretrained model. `limit` scores a fixed random sample of that size.
    """
    model = _loaded(model)
    data = as_place(data, model.task.columns)
    if is_public(data):
        return experiment_on(model, PUBLIC[str(data)].read(), neighbors, limit)
    parsed = model.task.parse_examples(Path(data), table or TableOptions())
    report_reading(parsed)
    result = experiment_on(model, parsed, neighbors, limit)
    report_reading(
        ParsedDataset(skipped=[*result.skipped], notes=[result.note] if result.note else [])
    )
    return result


def list_memories() -> list[str]:
    """The names of the saved memories, which `Model.with_memory` takes."""
    return memories.names()


def save_memory(
    name: str,
    source: TableLike,
    *,
    labelled: bool = False,
    passages: bool = False,
    table: TableOptions | None = None,
) -> None:
    """Keeps sentences, captioned photos, Java or, with `labelled`, texts in the workspace.

    With `passages`, the source is cut into passages, for a model that answers questions.
    """
    task = QUESTIONS if passages else REVIEWS if labelled else PHOTOS
    parsed = memories.read(source, task, table)
    report_reading(parsed)
    memories.save(name, parsed)


def compare(
    first: Place | Model,
    second: Place | Model,
    *,
    metric: str | None = None,
    data: "TableLike | None" = None,
    table: TableOptions | None = None,
) -> comparison.Comparison:
    """The second model's paired difference from the first, on their test split or your `data`.

    A model whose memory was changed is scored afresh, and is compared without the other seeds.
    """
    if data is not None:
        first = _loaded(first)
        return compare_on(first, _loaded(second), _cases(first, data, table), metric)
    results = [
        trained(model).results if isinstance(model, Model) else load_results(_card(model))
        for model in (first, second)
    ]
    if any(isinstance(model, Model) and model.is_changed for model in (first, second)):
        results = [replace(model, seeds=model.seeds[:1]) for model in results]
    return comparison.compare(results[0], results[1], metric)


def study(
    dataset: TableLike,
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


@overload
def audit(dataset: TableLike, *, test: None = None, **options: Any) -> list[auditing.Finding]: ...
@overload
def audit(dataset: TableLike, *, test: TableLike, **options: Any) -> worth.MemoryAudit: ...
def audit(  # type: ignore[misc]
    dataset: TableLike,
    *,
    test: "TableLike | None" = None,
    model: Place | Model | None = None,
    encoder: str | None = None,
    table: TableOptions | None = None,
    top: int | None = None,
) -> list[auditing.Finding] | worth.MemoryAudit:
    """Duplicates, leaks between splits, outliers and doubtful labels, the most doubtful first.

    Args:
        test: Cases with their true answers: labelled texts, or for documents the columns
            `question` and `reference`. The data are then a memory, and the result says which of
            its entries make the answers wrong, and what removing them does.
        model: Reads that memory; by default "vote" for a table, and the usual answerer.
        top: Gives just that many rows by their doubt, whether or not they are disputed.
    """
    if top is not None and (not isinstance(top, int) or top < 1):
        raise RetaugError(f"Cannot list the top {top} rows; ask for at least one.")
    if test is not None:
        if top:
            raise RetaugError("With a test, all entries are given; take result.entries[:top].")
        return _audit_memory(dataset, test, model, encoder, table or TableOptions())
    if model is not None:
        raise RetaugError("A model is audited by test cases; give a test too.")
    data = open_dataset(dataset, table or TableOptions())
    if top and not data.has_labels:
        raise RetaugError("Only labels are ranked by doubt; audit these data without --top.")
    audited = auditing.audit(data, encoder)
    return audited.ranking[:top] if top else audited.findings


def export(dataset: Place, destination: Place) -> Path:
    """Copies a dataset's models and all they need into one folder under `destination`."""
    collection = collections().get(str(dataset)) or read_collection(Path(dataset))
    if collection is None:
        raise RetaugError(f"No models of {str(dataset)!r} are here; list them with: retaug models")
    return managing.export(collection, Path(destination))


def _audit_memory(
    data: TableLike,
    test: TableLike,
    model: Place | Model | None,
    encoder: str | None,
    table: TableOptions,
) -> worth.MemoryAudit:
    if encoder and model not in (None, VOTE):
        raise RetaugError("Only the vote takes another encoder; leave that out.")
    reader = load_vote(encoder) if encoder else _loaded(model) if model else None
    entries, cases = read_both(data, test, table, reader.task if reader else None)
    report_reading(entries)
    report_reading(cases)
    reader = reader or load(VOTE if cases.has_labels else QUESTIONS.default_model)
    with progress_bar(f"Asking {reader.name}") as progress:
        audited = worth.audit_memory(reader, entries, cases, progress)
    report_reading(ParsedDataset(notes=audited.notes))
    return audited


def _loaded(model: Place | Model) -> Model:
    return model if isinstance(model, Model) else load(model)


def _cases(model: Model, data: TableLike, table: TableOptions | None) -> ParsedDataset:
    path = Path(as_place(data, model.task.columns))
    parsed = model.task.parse_examples(path, table or TableOptions())
    report_reading(parsed)
    return parsed


def _card(model: Place | Model) -> Card:
    if str(model).startswith(hub.PREFIX) or model == VOTE:
        raise no_test_split(str(model))
    return trained(model).card if isinstance(model, Model) else find_card(model)


def _setup(out: Place | None, encoder: str | None, vectors: Place | None) -> Setup:
    return Setup(
        out=Path(out) if out else None, encoder=encoder, vectors=Path(vectors) if vectors else None
    )
