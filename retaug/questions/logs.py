"""Reads the log of a system that answers questions, in the columns that RAGAS uses."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.formats.delimited import listed
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import Table, TableOptions, read_table
from retaug.data.text import check_length
from retaug.questions.passages import QUESTION

_QUESTION, _PASSAGES = ("user_input", "question"), ("retrieved_contexts", "contexts")
_ANSWER, _REFERENCE = ("response", "answer"), ("reference", "ground_truth")


class Logged(NamedTuple):
    where: str
    question: str
    passages: tuple[str, ...]
    answer: str | None = None  # the system's own
    reference: str | None = None


class Log(NamedTuple):
    rows: list[Logged]
    skipped: list[Skipped]


def read_log(path: Path, options: TableOptions) -> Log:
    table = _table(path, options)
    columns = [_column(table, names) for names in (_QUESTION, _PASSAGES)]
    columns += [_column(table, names, needed=False) for names in (_ANSWER, _REFERENCE)]
    log = Log([], [*table.skipped])
    for row, question, passages, answer, reference in zip(table.rows, *columns, strict=True):
        try:
            texts = tuple(listed(passages)) if passages else ()
            if texts == (passages,) and passages.startswith(('["', "['")):  # Excel cuts long cells
                raise RetaugError("its list of passages is cut short or damaged")
            check_length(question, *texts, answer)
            log.rows.append(
                Logged(table.where(row), question, texts, answer or None, reference or None)
            )
        except RetaugError as error:
            log.skipped.append(
                Skipped(
                    table.where(row),
                    str(error) if ";" in str(error) else f"{error}; give a list of texts",
                )
            )
    return log


def read_questions(path: Path, options: TableOptions) -> ParsedDataset:
    """Questions with their right answers, to score a model on."""
    table = _table(path, options)
    columns = _column(table, _QUESTION), _column(table, (*_REFERENCE, "answer"))
    parsed = ParsedDataset(QUESTION, skipped=[*table.skipped])
    for where, question, right in zip(map(table.where, table.rows), *columns, strict=True):
        if question and right:
            parsed.examples.append(Example(where, question, (right,), None, where))
        else:
            parsed.skipped.append(Skipped(where, "it lacks a question or its answer"))
    return parsed


def _table(path: Path, options: TableOptions) -> Table:
    """The names that a header may have are what tells it from a title above it."""
    return read_table(path, replace(options, text_column=_QUESTION[0], label_column=_QUESTION[1]))


def _column(table: Table, names: tuple[str, ...], needed: bool = True) -> list[str]:
    own = ["_".join(name.lower().split()) for name in table.names]
    if (name := next((name for name in names if name in own), None)) is not None:
        if own.count(name) > 1:
            raise RetaugError(f"{table.name} has several columns {name}; rename all but one.")
        return [row.cells[own.index(name)].strip() for row in table.rows]
    if needed:
        raise RetaugError(
            f"{table.name} has no column {' or '.join(names)} (it has {', '.join(table.names)}); "
            "name one so."
        )
    return [""] * len(table.rows)
