"""Real training on small made-up data, with the real encoders."""

import json
import time
from functools import partial

import numpy as np
import pytest

import retaug
from retaug import RetaugError
from retaug.evaluation import comparison
from retaug.evaluation.judges import bertscores
from retaug.evaluation.results import load_results
from retaug.own_data import jobs
from retaug.own_data import study as series
from retaug.own_data.verdicts import read_study
from retaug.store.arrays import load_arrays
from retaug.tasks import PHOTOS
from retaug.tasks.variants import Recipe
from retaug.training import loop, objectives
from retaug.training.preparation import Setup, open_dataset, prepare
from retaug.training.runs import Run
from tests.evaluation.test_caption_judges import SMALL
from tests.made_up import topic_rows, write_table


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "topics.csv", topic_rows(45))


def weights(model):
    return load_arrays(model.card.folder / "weights.safetensors")[0]


def same(first, second):
    return all(
        np.array_equal(array, weights(second)[name]) for name, array in weights(first).items()
    )


def test_a_model_learns_three_classes_and_opens_in_another_installation(
    table, tmp_path, monkeypatch
):
    model = retaug.train(table, "sar-avg")
    assert model.name == "topics/sar-avg" and model.name in retaug.list_models()
    assert model.scores["accuracy"] > 0.9 and model.card.started_from == "imdb/sar-avg"
    assert retaug.evaluate(model) == model.scores
    explanation = model.explain("the snow and the wind with some rain")
    assert explanation.output == model.example(explanation.neighbors[0].id).label == "weather"
    assert model.explain("Quarterly revenue exceeded forecasts").far_from_memory

    folder = retaug.export("topics", tmp_path / "away")
    table.unlink()
    monkeypatch.setenv("RETAUG_HOME", str(tmp_path / "elsewhere"))
    moved = retaug.load(folder / "sar-avg")
    assert moved.explain(explanation.input).probabilities == explanation.probabilities
    assert (
        moved.example(explanation.neighbors[0].id).text
        == model.example(explanation.neighbors[0].id).text
    )


def test_a_resumed_run_equals_an_unbroken_one_and_seeds_differ(table, monkeypatch):
    unbroken = retaug.train(table, epochs=3)
    loss, steps = objectives.Labeling.loss, []

    def dying(self, rows, progress):
        steps.append(progress)
        if progress > 0.5 and len(steps) < 30 and "died" not in steps:
            steps.append("died")
            raise KeyboardInterrupt
        return loss(self, rows, progress)

    monkeypatch.setattr(objectives.Labeling, "loss", dying)
    with pytest.raises(KeyboardInterrupt):
        retaug.train(table, epochs=3, name="broken")
    assert "topics/broken" not in retaug.list_models()
    resumed = retaug.train(table, epochs=3, name="broken")
    assert steps[steps.index("died") + 1] == pytest.approx(1 / 3)
    losses = [[entry["loss"] for entry in model.card.history] for model in (resumed, unbroken)]
    assert same(resumed, unbroken) and losses[0] == losses[1]
    assert not same(retaug.train(table, epochs=3, seed=1), unbroken)
    with pytest.raises(RetaugError, match="other settings"):
        retaug.train(table, epochs=4)


def test_other_data_under_the_same_name_get_their_own_folder(table):
    first = retaug.train(table, epochs=1)
    second = retaug.train(write_table(table, topic_rows(45, seed=1)), epochs=1)
    assert (first.name, second.name) == ("topics/baseline", "topics-2/baseline")


def test_arnet_and_its_control_continue_one_baseline(balls, tmp_path):
    baseline = retaug.train(balls, epochs=2)
    arnet, control = (retaug.train("balls", name, epochs=1) for name in ("arnet", "arnet-control"))
    assert arnet.card.started_from == control.card.started_from == baseline.name
    assert weights(arnet).keys() == weights(baseline).keys()  # the reconstructor is not kept
    faint, strong = (
        retaug.train("balls", "arnet", epochs=1, reconstruction=weight, warm_up=1, name=str(weight))
        for weight in (1e-12, 10.0)
    )
    # In spite of the warm-up, the control has had the same batches and dropout.
    assert faint.card.history[1]["loss"] == pytest.approx(control.card.history[0]["loss"])
    sizes = [
        np.square(m.explain(balls / "0.png", prefix="a red ball").hidden[:3]).sum()
        for m in (faint, strong)
    ]
    assert sizes[1] < 0.9 * sizes[0]  # smaller states are easier to reconstruct
    assert "ball" in arnet.explain(balls / "0.png").output
    assert retaug.compare(control, arnet, metric="d_pw").seeds == (1, 1)
    exported = retaug.export("balls", tmp_path / "away")
    balls.rename(tmp_path / "gone")
    assert retaug.evaluate(exported / "arnet") == pytest.approx(arnet.scores, abs=1e-3)


def test_arnet_can_be_tuned_and_nothing_else_can(table):
    tuned = Run("arnet", reconstruction=0.02, warm_up=0).settings(PHOTOS)
    assert (tuned.strength("arnet"), tuned.warm_up_epochs) == (0.02, 0)
    with pytest.raises(RetaugError, match="lambda above 0"):
        Run("arnet", reconstruction=float("nan")).settings(PHOTOS)
    with pytest.raises(RetaugError, match="no ARNet to tune"):
        retaug.train(table, warm_up=1)


def test_a_table_is_reproduced_with_bertscore_for_every_seed_and_only_once(balls, monkeypatch):
    dataset = open_dataset(balls, retaug.TableOptions())
    collection = prepare(dataset, Setup())
    runs = [Run("encdec", epochs=1), Run("encdec", 1, epochs=1, hidden=True)]
    monkeypatch.setattr(series, "bertscores", partial(bertscores, judge=SMALL))
    (card,) = series.reproduce(dataset, collection, runs)
    results, references = load_results(card), [example.targets for example in dataset.test]
    expected = bertscores([results.outputs], references, SMALL).mean()
    assert card.scores["bertscore"] == pytest.approx(expected, abs=1e-5)
    assert len(results.seeds) == 2 and "bertscore" in comparison.paired_metrics(results)
    for step in ("bertscores", "trained_weights"):
        monkeypatch.setattr(series, step, None)
    assert series.reproduce(dataset, collection, runs) == [card]


def wait_for(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError


def test_a_study_in_its_own_process_survives_a_kill(table):
    collection = prepare(open_dataset(table, retaug.TableOptions()), Setup())
    jobs.start(collection)
    wait_for(lambda: jobs.progress(collection).epochs_done >= 2 or not jobs.is_running(collection))
    jobs.cancel(collection)
    before = jobs.progress(collection)
    assert not jobs.is_running(collection) and 2 <= before.epochs_done < before.epochs
    assert read_study(collection) is None

    study = retaug.study(table)
    after = jobs.progress(collection)
    assert after.epochs_done == after.epochs and after.seconds_left == 0
    for name, kept in before.curves.items():
        assert after.curves[name][: len(kept)] == kept  # with their timings, so not run again
    assert study.arms["tfidf"]["accuracy"] == 1 and "simple baseline" in study.verdict


def test_the_audit_finds_what_was_planted(tmp_path):
    rows = [(text, label, "train") for text, label in topic_rows(120)]
    flipped = {f"line {n + 2}": rows[n][1] for n in (0, 31, 62)}  # one of each class
    for n in (0, 31, 62):
        rows[n] = (rows[n][0], rows[n + 1][1], "train")
    rows += [
        (rows[1][0].upper(), "sport", "train"),  # line 122
        (rows[2][0], "weather", "test"),
        (rows[4][0] + " !", "sport", "train"),
        ("Quarterly revenue exceeded forecasts", "sport", "validation"),
    ]
    findings = retaug.audit(write_table(tmp_path / "t.csv", rows, ("text", "label", "split")))
    kinds = {(finding.where, finding.kind) for finding in findings}
    planted = zip(range(122, 126), ("duplicate", "leak", "near duplicate", "outlier"), strict=True)
    assert {(f"line {line}", kind) for line, kind in planted} <= kinds
    disputed = {f.where: f.suggested_label for f in findings if f.kind == "disputed label"}
    disputed.pop("line 125", None)
    assert disputed == flipped


def test_the_published_schedule_decays_after_five_epochs_without_gain():
    recipe = Recipe("paper", 100, 32, 1.0, "plateau")
    scores = [0.1, 0.2] + [0.2] * 10
    history = [{"epoch": n, "validation": score} for n, score in enumerate(scores, 1)]
    assert [loop.learning_rate(recipe, 0, history[:n]) for n in (6, 7, 12)] == pytest.approx(
        [1, 0.8, 0.64]
    )


def test_the_paper_recipe_has_the_published_size(table):
    card = json.loads(
        (retaug.train(table, recipe="paper", epochs=1).card.folder / "card.json").read_text()
    )
    assert (card["variant"]["network"]["width"], card["recipe"]["rate"], card["started_from"]) == (
        512,
        1e-3,
        None,
    )
