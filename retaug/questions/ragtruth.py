"""How often the judge of claims agrees with the annotators of RAGTruth.

RAGTruth holds long answers of six language models, in which people marked what is baseless or in
conflict with the passages. The answers to every other question serve to choose the judge's
numbers, and the rest to report on.
"""

import json
import lzma
from pathlib import Path
from typing import Any, NamedTuple

from retaug.common.errors import RetaugError
from retaug.common.files import data_folder, write_json
from retaug.common.progress import tracked
from retaug.data.text import checked, clean
from retaug.questions import claims
from retaug.questions.logs import Logged
from retaug.questions.model import Answerer
from retaug.questions.reader import leads_to
from retaug.questions.results import begun
from retaug.questions.sentences import sentences_of
from retaug.questions.terms import Passages

FILE = Path("ragtruth", "trial.jsonl.xz")


class Labelled(NamedTuple):
    logged: Logged
    group: int  # stands for its question
    is_faithful: bool  # the annotators marked nothing


def read(path: Path) -> dict[str, list[Labelled]]:
    """The answers by split. All those to one question are in the same.

    Their texts are cleaned, as `Answerer.explain` would do.
    """
    if not path.is_file():
        raise RetaugError(f"There is no {path}; put RAGTruth's answers there, packed with xz.")
    records = [json.loads(line) for line in lzma.decompress(path.read_bytes()).splitlines()]
    validation = set(sorted({record["group"] for record in records})[::2])
    splits: dict[str, list[Labelled]] = {"validation": [], "test": []}
    for number, record in enumerate(records, 1):
        question, answer = checked(record["user_input"]), checked(record["response"])
        passages = tuple(map(clean, record["retrieved_contexts"]))
        logged = Logged(f"line {number}", question, passages, answer)
        split = "validation" if record["group"] in validation else "test"
        splits[split].append(Labelled(logged, record["group"], not record["spans"]))
    return splits


def reproduce(model: Answerer, path: Path) -> dict[str, Any]:
    """Adds to the rows at `path` until every answer has one, so a stopped run can go on."""
    splits = read(data_folder() / FILE)
    kept = begun(
        path,
        reader=model.name,
        new_words=claims.NEW_WORDS,
        benefit_of_doubt=claims.BENEFIT_OF_DOUBT,
    )
    for split, answers in splits.items():
        rows = kept["rows"].setdefault(split, [])
        for answer in tracked(answers[len(rows) :], f"Judging the {split} answers"):
            rows.append(
                {
                    "where": answer.logged.where,
                    "group": answer.group,
                    "faithful": answer.is_faithful,
                    "support": _support(model, answer.logged),
                    "new_words": _new_words(answer.logged),
                }
            )
            write_json(path, kept)
    return kept


def _support(model: Answerer, row: Logged) -> float | None:
    """That of `model.judge(row)`, without the far slower measuring of what each word owes."""
    sentences = claims.judged_sentences(
        row.question,
        row.passages,
        str(row.answer),
        model.reader.yes_or_no,
        lambda: leads_to(model.explain(row.question, passages=row.passages, answer=row.answer)),
    )
    return claims.least_support(sentences)


def _new_words(row: Logged) -> int:
    """The baseline, which needs no model: how many words of its claims are in no passage."""
    passages = Passages(row.passages)
    said = [sentence for sentence in sentences_of(str(row.answer)) if sentence.kind == "claim"]
    return sum(len(claims.new_terms(sentence.claim, row.question, passages)) for sentence in said)
