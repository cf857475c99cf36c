"""Studies and audits of small tables with some wrong labels, beside what others would use."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import retaug
from retaug.bench.cuts import CUTS, Rows, drawn, with_flips
from retaug.bench.measuring import Measurement, empty_workspace, run
from retaug.common.errors import RetaugError
from retaug.common.hub import TEXT_ENCODER
from retaug.data.dataset import Example
from retaug.data.formats.delimited import to_csv

_FRESH, _WRONG = 1000, 0.03


def study() -> Iterator[Measurement]:
    """Each arm's macro F1 on fresh rows with true labels."""
    for name, (cut, size) in CUTS.items():
        rows = drawn(cut(), size + _FRESH)
        with empty_workspace() as folder:
            noisy, fresh = (
                with_flips(rows[:size], _WRONG)[0],
                table(folder / "fresh.csv", rows[size:]),
            )
            done = run("study", table(folder / "texts.csv", noisy), "--json")
            if done.code:
                raise RetaugError(f"retaug study failed: {done.errors[-200:]}")
            values = {"seconds": done.seconds}
            for arm in map(json.loads, done.output.splitlines()):
                found = retaug.experiment(arm["model"], fresh, neighbors=[]).scores["f1"]
                values[arm["arm"] + "*" * arm["recommended"]] = found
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
            probabilities, known = (
                held_out_chances(examples, TEXT_ENCODER),
                regressions_of(examples, TEXT_ENCODER),
            )
        ranked.sort(key=lambda one: int(one.where.split()[-1]))
        usual = CleanLearning(seed=0, find_label_issues_kwargs={"n_jobs": 1})
        own = usual.find_label_issues(known.keys, known.truth)
        found = {
            "retaug": ([f.score for f in ranked], [f.kind == "disputed label" for f in ranked]),
            "cleanlab, same probabilities": (
                -get_label_quality_scores(known.truth, probabilities),
                find_label_issues(known.truth, probabilities, n_jobs=1),
            ),
            "cleanlab": (-own["label_quality"], own["is_label_issue"]),
        }
        wrong = np.isin(np.arange(size), list(planted))
        for who, (doubts, flags) in found.items():
            values = {
                "ranking": average_precision_score(wrong, doubts),
                "flags": f1_score(wrong, flags),
            }
            yield Measurement(f"audit {name}: {who}", values)


def table(path: Path, rows: Rows) -> Path:
    path.write_bytes(to_csv(("text", "label"), rows))
    return path


def _five_lines(rows: Rows, fresh: Rows) -> float:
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
