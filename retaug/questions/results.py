"""The stored results of questions: how often the judge is right, and how far the sources hold."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.common import hub
from retaug.evaluation.intervals import Interval, Rows, bootstrap, mean_interval
from retaug.questions.task import PASSAGES
from retaug.store.arrays import FORMAT, load_json

TITLE = "Questions"
RAGTRUTH = PASSAGES.shared / "ragtruth.json"
XQUAD = PASSAGES.shared / "xquad.json"
COUNTS = (0, 1, 2, 4, 8)  # of passages
RIGHT = 0.5  # the least F1 of an answer that is right
FALSE_ALARMS = 0.2  # the share of the faithful validation answers that a judge may mark

Row = dict[str, Any]


class Table(NamedTuple):
    name: str
    title: str
    how_to_read: str
    rows: list[dict[str, str]]


def tables() -> list[Table]:
    """Those that ship."""
    return [ragtruth_table(load_json(RAGTRUTH)), xquad_table(load_json(XQUAD))]


def begun(path: Path, **settings: object) -> dict[str, Any]:
    """What a stopped run with these settings left at `path`, or else a record without rows."""
    earlier = load_json(path) if path.is_file() else {}
    if settings.items() <= earlier.items():
        return earlier
    return {"format": FORMAT, **settings, "rows": {}}


# Whether an answer is supported


class Judged(NamedTuple):
    """RAGTruth's answers, as one judge sees them."""

    is_faithful: NDArray[np.bool_]
    suspicion: NDArray[np.float64]  # an answer is marked if this is above 0

    @classmethod
    def by_claims(cls, rows: Sequence[Row]) -> "Judged":
        supports = [np.inf if row["support"] is None else row["support"] for row in rows]
        return cls(np.array([row["faithful"] for row in rows]), -np.array(supports))

    @classmethod
    def by_new_words(cls, rows: Sequence[Row], allowed: int) -> "Judged":
        counts = np.array([row["new_words"] for row in rows], np.float64)
        return cls(np.array([row["faithful"] for row in rows]), counts - allowed)

    def found(self) -> float:
        return float(np.mean(self.suspicion[~self.is_faithful] > 0))

    def false_alarms(self) -> float:
        return float(np.mean(self.suspicion[self.is_faithful] > 0))

    def area(self) -> float:
        """Under the ROC curve: how often an unfaithful answer comes before a faithful one."""
        unfaithful = self.suspicion[~self.is_faithful, None]
        faithful = self.suspicion[self.is_faithful]
        return float(np.mean(unfaithful > faithful) + np.mean(unfaithful == faithful) / 2)


def what_a_count_is_worth(reader: str) -> str:
    """Both of the judge's rates, for the summary of a log that this reader judged."""
    stored = load_json(RAGTRUTH)
    judged = Judged.by_claims(stored["rows"]["test"])
    rates = (
        "On RAGTruth, a public set of long answers, the judge marks "
        f"{judged.found():.0%} of those that people found unfaithful, "
        f"and {judged.false_alarms():.0%} of the faithful ones by mistake."
    )
    if reader == stored["reader"]:
        return rates
    return f"{rates} That is with {stored['reader']}; it was not measured with {reader}."


def ragtruth_table(stored: dict[str, Any]) -> Table:
    validation = stored["rows"]["validation"]
    test = stored["rows"]["test"]
    allowed = 0
    while Judged.by_new_words(validation, allowed).false_alarms() > FALSE_ALARMS:
        allowed += 1
    judges = {
        "retaug's judge of claims": Judged.by_claims(test),
        f"Counting new words: more than {allowed}": Judged.by_new_words(test, allowed),
    }
    measures = {
        "Unfaithful answers marked": Judged.found,
        "Faithful answers marked": Judged.false_alarms,
        "Area under the ROC curve": Judged.area,
    }
    groups = np.array([row["group"] for row in test])
    questions = [np.flatnonzero(groups == group) for group in np.unique(groups)]

    def of_sample(title: str, judged: Judged, drawn: Rows) -> float:
        rows = np.concatenate([questions[number] for number in drawn])
        return measures[title](Judged(judged.is_faithful[rows], judged.suspicion[rows]))

    rows = []
    for name, judged in judges.items():
        row = {"Judge": name}
        for title in measures:
            value, low, high = bootstrap(partial(of_sample, title, judged), len(questions))
            row[title] = f"{value:.2f} ({low:.2f} to {high:.2f})"
        rows.append(row)
    how_to_read = (
        f"{len(test)} long answers of language models to {len(questions)} of RAGTruth's questions, "
        f"judged with {stored['reader'].removeprefix(hub.PREFIX)}. In "
        f"{sum(not row['faithful'] for row in test)} of them, RAGTruth's annotators found "
        "something baseless or in conflict with the passages. Both judges were set to mark at "
        f"most {FALSE_ALARMS:.0%} of the faithful among {len(validation)} answers to other "
        "questions. The area tells how well the answers are ranked, and 0.5 is chance. The 95% "
        "intervals come from resampling the questions."
    )
    return Table("ragtruth", "Is the answer supported?", how_to_read, rows)


# Which passage an answer used


def xquad_table(stored: dict[str, Any]) -> Table:
    test = stored["rows"]["test"]
    rows = []
    for count in COUNTS:
        scores = np.array([row["f1"][str(count)] for row in test])
        title = f"F1 with {count or 'no'} passage{'s' if count > 1 else ''}"
        rows.append(_row(title, mean_interval(scores), len(scores)))
    for measure in ("effect", "attention", "similarity"):
        hits = [row["first"][measure] for row in test if "first" in row]
        rows += _rate(f"The passage with the answer is first by {measure}", hits)
    for given in ("without", "with"):
        hits = [row["marked"][given] for row in test if "marked" in row]
        rows += _rate(f"The right answer is marked as unsupported {given} that passage", hits)
    how_to_read = (
        f"{stored['reader'].removeprefix(hub.PREFIX)} answers a random sample of XQuAD's "
        "English questions, from the nearest of 120 paragraphs. "
        "XQuAD is taken from SQuAD, which Flan was trained on, so the reader may have met these "
        "questions or others on the same subjects. "
        "Below the F1 scores, it reads four passages. Passages are ranked for its right answers "
        f"(an F1 of {RIGHT} or more), and their effects are estimated from two orders. "
        "The least gain, by which a short answer counts as drawn from the passages, was "
        f"chosen on {sum('gain' in row for row in stored['rows']['validation'])} questions about "
        "other articles, with two passages each."
    )
    return Table("xquad", "Which passage did the answer use?", how_to_read, rows)


def _rate(title: str, hits: Sequence[bool]) -> list[dict[str, str]]:
    """With Wilson's interval, since resampling would call a few hits out of a few certain."""
    from scipy.stats import binomtest

    if not hits:
        return []
    rate = binomtest(sum(hits), len(hits))
    return [_row(title, Interval(rate.statistic, *rate.proportion_ci(method="wilson")), len(hits))]


def _row(title: str, interval: Interval, questions: int) -> dict[str, str]:
    return {
        "Measure": title,
        "Value": f"{interval.value:.2f}",
        "95% interval": f"{interval.low:.2f} to {interval.high:.2f}",
        "Questions": str(questions),
    }
