"""Reads the log of a system that answers questions: a table with a row for each answer.

It knows the columns' names in RAGAS, DeepEval, Phoenix, LlamaIndex and LangChain, and the ways in
which they save a list of passages. It judges nothing.
"""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from retaug.common.errors import RetaugError
from retaug.data.dataset import Example
from retaug.data.formats.delimited import listed
from retaug.data.formats.grids import Skipped
from retaug.data.formats.parsed import ParsedDataset
from retaug.data.formats.tables import Table, TableOptions, plain, read_table
from retaug.data.text import check_length
from retaug.questions.passages import QUESTION

# Of two columns with such names, the earlier name wins.
_QUESTION = (
    "user input", "question", "query", "query str", "user query", "user question", "questions",
    "input", "request", "prompt",
)  # fmt: skip
_PASSAGES = (
    "retrieved contexts", "contexts", "retrieval context", "retrieved context",
    "retrieved documents", "retrieved docs", "retrieved passages", "retrieved chunks",
    "source nodes", "source documents", "passages", "context", "documents", "docs", "chunks",
    "reference contexts",
)  # fmt: skip
_ANSWER = (
    "response", "actual output", "model output", "model answer", "model response",
    "generated answer", "predicted answer", "prediction", "completion", "output",
)  # fmt: skip
_REFERENCE = (
    "reference", "ground truth", "ground truths", "expected output", "reference answer",
    "references", "expected answer", "expected response", "expected", "gold answer",
    "gold answers", "correct answer", "right answer",
)  # fmt: skip
_BARE_ANSWER = ("answer", "answers")  # the system's own, unless another column is that
_NUMBERED_PASSAGE = re.compile(r"(retrieved )?(context|passage|document|doc|chunk) ?(\d+)")
_LIKE_AN_ANSWER = re.compile(r"(.* )?(answer|response|output|reply|generation|result)( text)?")
_LIKE_A_REFERENCE = re.compile(r"\b(gold|golden|ground|true|expected|reference|ideal|correct)\b")
_OUTCOMES = {"pass", "fail", "passed", "failed", "true", "false", "ok", "success", "error"}
_BOOKKEEPING = re.compile(
    r"(.* )?(id|ids|uuid|index|time|timestamp|date|at|name|user|session|version|type|kind"
    r"|category|topic|tags?|language|status|sources?|file|url|metadata|split|by|score|rating"
    r"|latency|duration|ms|seconds|tokens|cost|count|rank|k|number|row|page|step|turn)"
    r"|model|column 1|unnamed.*"
)

# Where an object keeps a passage's text, or the object that has it.
_TEXT_KEYS = (
    "page content", "text", "content", "document content", "chunk", "chunk text", "passage",
    "body", "snippet", "node", "document", "kwargs", "text resource", "payload", *_PASSAGES,
)  # fmt: skip
_PRINTED = re.compile(
    r"""\s*(?:[\[(]\s*)++(?:["'{]|\w+\(|[\])]\s*$)"""  # a list
    r"""|\s*(?:\{\s*["']|\w+\(\w+=|array\(\[|\[\s*\[)"""  # an object, an array or a list of lists
)
_DOCUMENT_AS_TEXT = re.compile(r"page_content='(.*?)'(?: metadata=\{.*\})?", re.DOTALL)
_ITEM_OR_ENUM = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[)}\]])(?P<gap>\s+(?=["'{\[]|\w+\())?"""
    r"|\xa0|(?P<enum><[^<>]*>)"  # LlamaIndex prints <ObjectType.TEXT: '1'>
)
_DEEPEST = 10
_GIVE_A_LIST = "give a list of texts"


class Logged(NamedTuple):
    where: str
    question: str
    passages: tuple[str, ...]
    answer: str | None = None  # the system's own, which may be empty; None if the log has none
    references: tuple[str, ...] = ()  # right answers


class Log(NamedTuple):
    rows: list[Logged]
    skipped: list[Skipped]
    note: str = ""  # which columns were used, and whose answers are judged


class _Columns(NamedTuple):
    question: int
    passages: list[int]  # one with a list, or one for each passage
    answer: int | None
    reference: int | None

    @property
    def in_use(self) -> list[int]:
        optional = (column for column in (self.answer, self.reference) if column is not None)
        return [self.question, *self.passages, *optional]


def read_log(path: Path, options: TableOptions) -> Log:
    table = _table(path, options)
    columns = _log_columns(table)
    names = _names(table)
    # DeepEval's CSV has a bar between two passages.
    barred = names[columns.passages[0]] == "retrieval context" or "actual output" in names
    rows = []
    skipped = list(table.skipped)
    for row in table.rows:
        cells = [cell.strip() for cell in row.cells]
        try:
            check_length(*(cells[column] for column in columns.in_use))
            passages = [text for n in columns.passages for text in _passages(cells[n], barred)]
            answer = None if columns.answer is None else _answer(cells[columns.answer])
            references = () if columns.reference is None else _references(cells[columns.reference])
        except RetaugError as error:
            skipped.append(Skipped(table.where(row), str(error)))
        else:
            question = cells[columns.question]
            rows.append(Logged(table.where(row), question, tuple(passages), answer, references))
    return Log(rows, skipped, _note(table, columns))


def read_questions(path: Path, options: TableOptions) -> ParsedDataset:
    """Questions with their right answers, to score a model on."""
    table = _table(path, options)
    question_column = _needed(table, _QUESTION)
    reference_column = _needed(table, (*_REFERENCE, *_BARE_ANSWER))
    parsed = ParsedDataset(QUESTION, skipped=list(table.skipped))
    for row in table.rows:
        where = table.where(row)
        question = row.cells[question_column].strip()
        references = _references(row.cells[reference_column].strip())
        if question and references:
            parsed.examples.append(Example(where, question, references, None, where))
        else:
            parsed.skipped.append(Skipped(where, "it lacks a question or its answer"))
    return parsed


# Which column is which.


def _table(path: Path, options: TableOptions) -> Table:
    names = {*_QUESTION, *_PASSAGES, *_ANSWER, *_REFERENCE, *_BARE_ANSWER}
    return read_table(path, options, names, lambda key: _name(key) in _PASSAGES)


def _words(name: str) -> str:
    """A name in lower case, with spaces between its words: "actual output" for actualOutput."""
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))


def _name(column: str) -> str:
    """A column's name as the lists above have it: "input" for attributes.input.value."""
    if re.fullmatch(r"(reference|expected)(_outputs?)?\.(answer|output|response)", column):
        return "reference"  # LangSmith has a dataset's outputs beside a run's
    column = re.sub(r"(\.(value|text|content|message))+$", "", column)
    return _words(column.rpartition(".")[2] or column)


def _names(table: Table) -> list[str]:
    return [_name(column) for column in table.names]


def _values(table: Table, column: int) -> list[str]:
    return [row.cells[column] for row in table.rows if row.cells[column].strip()]


def _named(table: Table, wanted: Sequence[str], taken: Sequence[int] = ()) -> int | None:
    """The column with the earliest of these names."""
    names = _names(table)
    columns = [n for n, name in enumerate(names) if name in wanted and n not in taken]
    if not columns:
        return None
    best = min(columns, key=lambda column: wanted.index(names[column]))
    namesakes = [column for column in columns if names[column] == names[best]]
    if any(row.cells[column] != row.cells[best] for column in namesakes for row in table.rows):
        written = " and ".join(repr(table.names[column]) for column in namesakes)
        raise RetaugError(f"{table.name} has several columns, {written}; rename all but one.")
    return best


def _needed(table: Table, wanted: Sequence[str]) -> int:
    column = _named(table, wanted)
    if column is None:
        names = " or ".join(name.replace(" ", "_") for name in wanted[:2])
        raise RetaugError(
            f"{table.name} has no column {names} (it has {', '.join(table.names)}); name one so."
        )
    return column


def _log_columns(table: Table) -> _Columns:
    question = _needed(table, _QUESTION)
    passages = _passage_columns(table)
    reference = _named(table, _REFERENCE, passages)
    answer = _named(table, _ANSWER)
    bare_answer = _named(table, _BARE_ANSWER)
    if answer is None:
        answer = _named_like_an_answer(table, [question, *passages, reference, bare_answer])
    if answer is None:
        answer = bare_answer
    elif reference is None:
        reference = bare_answer
    columns = _Columns(question, passages, answer, reference)
    if answer is None:
        _refuse_unknown_texts(table, columns)
    return columns


def _passage_columns(table: Table) -> list[int]:
    names = _names(table)
    if not set(names) & set(_PASSAGES):
        matches = ((_NUMBERED_PASSAGE.fullmatch(name), n) for n, name in enumerate(names))
        if numbered := sorted((int(match[3]), n) for match, n in matches if match):
            return [column for _, column in numbered]
        if {"input", "output", "reference"} <= set(names):  # Phoenix's name for what was retrieved
            return [names.index("reference")]
    # DeepEval saves both of its columns of passages, though one may be empty.
    filled = [name for name in _PASSAGES if name in names and _values(table, names.index(name))]
    if "retrieval context" in names and filled:
        return [_needed(table, filled)]
    return [_needed(table, _PASSAGES)]


def _named_like_an_answer(table: Table, taken: Sequence[int | None]) -> int | None:
    """The one other column whose name ends as an answer's does, such as rag_answer."""
    columns = [
        column
        for column, name in enumerate(_names(table))
        if column not in taken
        and _LIKE_AN_ANSWER.fullmatch(name)
        and not _LIKE_A_REFERENCE.search(name)
        and _holds_words(table, column)
    ]
    if len(columns) > 1:
        names = " and ".join(repr(table.names[column]) for column in columns)
        raise RetaugError(
            f"{table.name} may have its answers in {names}; rename the one to judge to response."
        )
    return columns[0] if columns else None


def _holds_words(table: Table, column: int) -> bool:
    """Whether a column has more than scores, or than how each test went."""
    values = {value.lower() for value in _values(table, column)} - _OUTCOMES
    return any(re.search(r"[^\W\d_]{2}", value) for value in values)


def _is_grade(cell: str) -> bool:
    return cell.lower() in _OUTCOMES or bool(re.fullmatch(r"-?\d?(\.\d+)?", cell))


def _refuse_unknown_texts(table: Table, columns: _Columns) -> None:
    """The reader must not answer in place of a system whose answers have an unknown name."""
    known = {*_QUESTION, *_PASSAGES, *_REFERENCE}
    unknown = [
        repr(table.names[column])
        for column, name in enumerate(_names(table))
        if column not in columns.in_use
        and name not in known
        and not _BOOKKEEPING.fullmatch(name)
        and not table.names[column].startswith("metadata.")
        and not all(map(_is_grade, _values(table, column)))
    ]
    if unknown:
        raise RetaugError(
            f"Cannot tell whether {' or '.join(unknown)} holds the answers of {table.name} (it has "
            f"{', '.join(table.names)}); rename the answers' column to response or, if the reader "
            "is to answer, keep only the questions and passages."
        )


def _note(table: Table, columns: _Columns) -> str:
    names = [repr(name) for name in table.names]
    passages = " and ".join(names[column] for column in columns.passages)
    used = f"questions from {names[columns.question]}, passages from {passages}"
    if columns.reference is not None:
        used += f", right answers from {names[columns.reference]}"
    if unused := [name for column, name in enumerate(names) if column not in columns.in_use]:
        used += f"; not used: {', '.join(unused)}"
    if columns.answer is None:
        whose = "The log has no answers, so the reader writes its own, and those are judged."
    else:
        whose = f"The answers that are judged are the log's own, from {names[columns.answer]}."
    return f"{table.name}: {used}. {whose}"


# What a cell holds.


def _answer(cell: str) -> str:
    """The answer, which some tools save as a list of one."""
    texts = _references(cell)
    return "".join(texts) if len(texts) <= 1 else cell


def _references(cell: str) -> tuple[str, ...]:
    try:
        texts = listed(cell) if re.match(r"""\[\s*["'\]]""", cell) else [cell]
    except RetaugError:
        texts = [cell]
    return tuple(text for text in texts if text.strip())


def _passages(cell: str, barred: bool) -> list[str]:
    if cell.lower() in ("", "nan", "none", "null"):
        return []
    if _PRINTED.match(cell) and cell.startswith("["):
        return _texts(_printed_value(cell))
    texts = _texts(cell)
    if not barred or texts != [cell]:
        return texts
    has_table = re.search(r"\|[ :]*---", cell)  # of Markdown, whose bars part no passages
    bar = r"(?<=[^\s|:-])\|(?=[^\s|:-])" if has_table else r"\|"
    return [text.strip() for text in re.split(bar, cell) if text.strip()]


def _texts(value: Any, depth: int = 0) -> list[str]:
    """The passages in a text, an object or a list, each of which may be printed inside another."""
    if depth > _DEEPEST:
        raise RetaugError(f"its passages are nested too deeply; {_GIVE_A_LIST}")
    if isinstance(value, str):
        if document := _DOCUMENT_AS_TEXT.fullmatch(value):
            return [document[1]]
        try:
            return _texts(_printed_value(value), depth + 1) if _PRINTED.match(value) else [value]
        except RetaugError:
            if "page_content=" in value or value.startswith(('["', "['")):
                raise
            return [value]  # a passage that only begins as a list does, or is itself a record
    if isinstance(value, dict):
        fields = {_words(str(key)): field for key, field in value.items()}
        for key in _TEXT_KEYS:
            if fields.get(key) is not None:
                return _texts(fields[key], depth + 1)
        keys = ", ".join(map(str, value))[:100]
        raise RetaugError(f"a passage has no field text (it has {keys}); {_GIVE_A_LIST}")
    if isinstance(value, list):
        items = [item for item in value if isinstance(item, str | list | dict)]  # not their scores
        if items or not value:
            return [text for item in items for text in _texts(item, depth + 1)]
    raise RetaugError(f"its passages are no texts; {_GIVE_A_LIST}")


def _printed_value(text: str) -> Any:
    """The list or object that JSON, Python or NumPy printed. No code is run."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd escapes
            tree = ast.parse(_ITEM_OR_ENUM.sub(_as_python, text.strip()), mode="eval")
        return _from_syntax(tree.body)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = "its list of passages is cut short or damaged"  # Excel cuts long cells
        raise RetaugError(f"{cause}; {_GIVE_A_LIST}") from error


def _as_python(match: re.Match[str]) -> str:
    """NumPy prints no commas, and Python would then join two strings into one."""
    if not match["item"]:
        return "None" if match["enum"] else " "
    item = match["item"].replace("\n", "\\n")
    return f"{item}, " if match["gap"] else item


def _from_syntax(node: ast.expr) -> Any:
    """A literal's value. An object, such as Document(page_content="..."), gives its fields."""
    match node:
        case ast.Constant(value):
            return value
        case ast.List(items) | ast.Tuple(items):
            return [_from_syntax(item) for item in items]
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            return {str(_from_syntax(key)): _from_syntax(value) for key, value in pairs if key}
        case ast.Call(ast.Name("array" | "list"), [first, *_]):
            return _from_syntax(first)
        case ast.Call(keywords=fields) if fields:
            return {field.arg: _from_syntax(field.value) for field in fields}
    return None
