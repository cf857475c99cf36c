"""Benchmarks of whole commands: how good a study and an audit are, how time and memory grow with
the data, and how quickly an input past the limits is refused."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import retaug
from retaug.bench.inputs import CUTS, Rows, drawn, photo_crops, sentences, with_flips
from retaug.bench.measuring import Finished, Measurement, empty_workspace, run
from retaug.common.errors import RetaugError
from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Example
from retaug.data.formats import photos
from retaug.data.formats.delimited import MAX_BYTES, MAX_CELLS, MAX_ROWS, to_csv
from retaug.data.formats.parsed import FEWEST_EXAMPLES
from retaug.data.sets import samples
from retaug.data.text import MAX_CHARACTERS
from retaug.store.arrays import FORMAT
from retaug.store.cards import CARD, WEIGHTS, Card, find_card, read_card
from retaug.store.checkpoints import load_memory, save_memory
from retaug.tasks import REVIEWS

_FRESH = 1000  # rows to score on
_WRONG = 0.03  # of the labels


def study() -> Iterator[Measurement]:
    """Each arm's macro F1 on fresh rows with true labels."""
    for name, (cut, size) in CUTS.items():
        rows = drawn(cut(), size + _FRESH)
        with empty_workspace() as folder:
            noisy, _ = with_flips(rows[:size], _WRONG)
            fresh = table(folder / "fresh.csv", rows[size:])
            done = run("study", table(folder / "texts.csv", noisy), "--json")
            if done.code:
                raise RetaugError(f"retaug study failed: {done.errors[-200:]}")
            values = {"seconds": done.seconds}
            for arm in map(json.loads, done.output.splitlines()):
                score = retaug.experiment(arm["model"], fresh, neighbors=[]).scores["f1"]
                values[arm["arm"] + "*" * arm["recommended"]] = score
        values["scikit-learn"] = _five_lines(noisy, rows[size:])
        yield Measurement(f"study {size:,} rows: {name}", values)


def audit() -> Iterator[Measurement]:
    """The ranking's average precision, and the F1 of the rows that are flagged."""
    try:
        from cleanlab.classification import CleanLearning
        from cleanlab.filter import find_label_issues
        from cleanlab.rank import get_label_quality_scores
    except ImportError as error:
        raise RetaugError("It is measured beside cleanlab; pip install cleanlab") from error
    from sklearn.metrics import average_precision_score, f1_score

    from retaug.own_data.audit import held_out_chances
    from retaug.training.folds import regressions_of

    for name, (cut, size) in CUTS.items():
        rows, planted = with_flips(drawn(cut(), size), _WRONG)
        with empty_workspace() as folder:
            ranked = retaug.audit(table(folder / "texts.csv", rows), top=size)
            examples = tuple(Example(text, text, (label,)) for text, label in rows)
            probabilities = held_out_chances(examples, TEXT_ENCODER)
            known = regressions_of(examples, TEXT_ENCODER)
        ranked.sort(key=lambda finding: int(finding.where.split()[-1]))
        usual = CleanLearning(seed=0, find_label_issues_kwargs={"n_jobs": 1})
        issues = usual.find_label_issues(known.keys, known.truth)
        rivals = {
            "retaug": ([f.score for f in ranked], [f.kind == "disputed label" for f in ranked]),
            "cleanlab, same probabilities": (
                -get_label_quality_scores(known.truth, probabilities),
                find_label_issues(known.truth, probabilities, n_jobs=1),
            ),
            "cleanlab": (-issues["label_quality"], issues["is_label_issue"]),
        }
        wrong = np.isin(np.arange(size), list(planted))
        for who, (doubts, flags) in rivals.items():
            values = {
                "ranking": average_precision_score(wrong, doubts),
                "flags": f1_score(wrong, flags),
            }
            yield Measurement(f"audit {name}: {who}", values)


def table(path: Path, rows: Rows) -> Path:
    path.write_bytes(to_csv(("text", "label"), rows))
    return path


def _five_lines(rows: Rows, fresh: Rows) -> float:
    """The macro F1 of what one would write with scikit-learn in five lines."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.metrics import f1_score, make_scorer
    from sklearn.pipeline import make_pipeline, make_union

    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    # The ready-made "f1_macro" fails here on two classes.
    tuned = LogisticRegressionCV(
        cv=3, class_weight="balanced", scoring=make_scorer(f1_score, average="macro")
    )
    model = make_pipeline(make_union(words, letters), tuned).fit(*zip(*rows, strict=True))
    texts, labels = zip(*fresh, strict=True)
    return float(f1_score(labels, model.predict(texts), average="macro"))


def growth() -> Iterator[Measurement]:
    """An audit's time and memory with ten times the data."""

    def audit_rows(count: int) -> Finished:
        rows = drawn(sentences(), count)
        return _run_on("audit", lambda folder: table(folder / "texts.csv", rows))

    def audit_photos(count: int) -> Finished:
        return _run_on("audit", lambda folder: _photos(folder, count))

    for kind, audited, usual in (("rows", audit_rows, 800), ("photos", audit_photos, 80)):
        least, small, large = map(audited, (FEWEST_EXAMPLES, usual, 10 * usual))
        per_example = (small.seconds - least.seconds) / (usual - FEWEST_EXAMPLES)
        start_up = least.seconds - FEWEST_EXAMPLES * per_example
        yield Measurement(
            f"audit {10 * usual:,} {kind} / {usual:,}",
            {
                "seconds": large.seconds,
                "time ratio": large.seconds / small.seconds,
                "past start-up": (large.seconds - start_up) / (small.seconds - start_up),
                "megabytes": large.megabytes,
                "memory ratio": large.megabytes / small.megabytes,
            },
        )


def _photos(folder: Path, count: int) -> Path:
    folder = folder / "photos"
    folder.mkdir()
    names = [f"{n}.jpg" for n in range(count)]
    for name, jpeg in zip(names, photo_crops(), strict=False):
        (folder / name).write_bytes(jpeg)
    rows = [(name, "a part of a photo") for name in names]
    (folder / "captions.csv").write_bytes(to_csv(("image", "caption"), rows))
    return folder


def _run_on(command: str, write: Callable[[Path], Path]) -> Finished:
    with empty_workspace() as folder:
        done = run(command, write(folder), "--json")
    if done.code:
        raise RetaugError(f"retaug {command} failed: {done.errors[-200:]}")
    return done


_SECONDS = 30
_MEGABYTES = 1000
Case = tuple[str, list[str | Path], str]  # what, the command, and words of the right message


def refusals() -> Iterator[Measurement]:
    """Inputs past the limits, and broken ones. Each must be refused by its cause, under caps."""
    with empty_workspace() as folder:
        for name, command, cause in (*_inputs(folder), *_models(folder)):
            done = run(*command, seconds=_SECONDS, megabytes=_MEGABYTES)
            if not done.code or cause not in done.errors or done.errors.count("\n") > 1:
                raise RetaugError(f"The refusal of {name} should name its cause: {done.errors}")
            values = {"seconds": done.seconds, "megabytes": done.megabytes}
            yield Measurement(f"refuse {name}", values)


def _inputs(folder: Path) -> Iterator[Case]:
    def file(name: str, content: bytes = b"", size: int | None = None) -> Path:
        with (folder / name).open("wb") as opened:
            opened.write(content)
            opened.truncate(size)
        return folder / name

    Image.new("1", (20_000, 20_000)).save(folder / "vast.png")
    yield "400 megapixels", ["caption", folder / "vast.png"], "megapixels"
    yield "a photo of too many bytes", ["caption", file("a.jpg", size=photos.MAX_BYTES + 1)], "MB"
    cut = file("cut.jpg", samples.photo_path("rocket").read_bytes(), 20_000)
    yield "a cut-off photo", ["caption", cut], "truncated"
    long = file("long.csv", b"text\n" + b"word " * MAX_CHARACTERS)
    yield "a text of too many words", ["classify", "--file", long, "--header"], "characters"
    tall = file("tall.csv", b"text,label\n" + b"a fine film,good\n" * 5 * MAX_ROWS)
    yield "a table of too many rows", ["audit", tall], "rows"
    wide = file("wide.csv", (b"1," * 99 + b"1\n") * (MAX_CELLS // 100 + 1))
    yield "a table of too many cells", ["audit", wide], "cells"
    yield "a table of too many bytes", ["audit", file("a.csv", size=MAX_BYTES + 1)], "MB"


def _models(folder: Path) -> Iterator[Case]:
    def copy(name: str) -> Card:
        shipped = find_card(REVIEWS.published_model)
        for part in (shipped.folder, shipped.data.shared):
            shutil.copytree(part, folder / name / part.name, copy_function=shutil.copyfile)
        return read_card(folder / name / shipped.folder.name)

    def using(card: Card) -> list[str | Path]:
        return ["classify", "A fine film.", "--model", card.folder]

    damaged = copy("damaged")
    weights = damaged.folder / WEIGHTS
    weights.write_bytes(weights.read_bytes()[:-100] + bytes(100))
    yield "a damaged checkpoint", using(damaged), "damaged"
    newer = copy("newer")
    card = newer.folder / CARD
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"format": FORMAT + 1}))
    yield "a newer checkpoint", using(newer), "upgrade"
    mixed = copy("mixed")
    memory = mixed.data.per_encoder("memory")
    save_memory(replace(load_memory(memory), encoder="another"), memory)
    yield "a memory of another encoder", using(mixed), "was built with another"
