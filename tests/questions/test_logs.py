"""Logs as evaluation tools, and programs of one's own, save them."""

import json

import numpy as np
import pandas as pd
import pytest

from retaug import RetaugError, TableOptions
from retaug.questions.logs import Logged, read_log, read_questions

ROWS = [["Who's there?", ["Ann; Bob", 'He said "no".\nThen left.'], "Ann"], ["Why?", [], ""]]


@pytest.mark.parametrize("form", ["jsonl", "csv", "titled", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "names", [["user_input", "retrieved_contexts", "response"], ["Question", "Contexts", "Answer"]]
)
def test_a_log_reads_the_same_however_it_was_saved(tmp_path, form, names):
    frame, path = (
        pd.DataFrame(ROWS, columns=names),
        tmp_path / f"log.{form.replace('titled', 'csv')}",
    )
    {
        "jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        "csv": lambda: frame.to_csv(path),
        "titled": lambda: path.write_text("My log\n\n" + frame.to_csv(sep=";", index=False)),
        "parquet": lambda: frame.to_parquet(path),
        "xlsx": lambda: frame.to_excel(path),
    }[form]()
    found = [row._replace(where="") for row in read_log(path, TableOptions()).rows]
    assert found == [Logged("", question, tuple(texts), said) for question, texts, said in ROWS]


def test_a_log_without_its_columns_or_with_nested_passages_says_so(tmp_path):
    (path := tmp_path / "log.jsonl").write_text(json.dumps({"question": "Why?", "hits": ["a"]}))
    with pytest.raises(RetaugError, match="no column retrieved_contexts or contexts"):
        read_log(path, TableOptions())
    for damaged in ([[1, 2]], '["One.", "Tw'):
        path.write_text(json.dumps({"question": "Why?", "contexts": damaged}))
        assert "give a list of texts" in read_log(path, TableOptions()).skipped[0].reason


ASKED = "Who built the mill?"
TEXTS = ["Ada built the mill; it's 'old'.", 'The pond is "deep", at <9 m>.']


def saved(tmp_path, form, **row):
    path = tmp_path / f"log.{form}"
    if form == "csv":
        pd.DataFrame([row]).to_csv(path, index=False)
    else:
        path.write_text(json.dumps(row))
    return path


def read(tmp_path, form="jsonl", **row):
    return read_log(saved(tmp_path, form, **row), TableOptions())


def documents(form):
    return "[" + ", ".join(form.replace("TEXT", repr(text)) for text in TEXTS) + "]"


@pytest.mark.parametrize("form", ["json", "jsonl", "csv"])
@pytest.mark.parametrize(
    "contexts",
    [
        [{"source": "a.pdf", "text": text} for text in TEXTS],
        [{"metadata": {"text": "no"}, "pageContent": text} for text in TEXTS],
        [{"node": {"id_": "7", "text": text}, "score": 0.5} for text in TEXTS],
        [{"document.content": text, "document.id": "7"} for text in TEXTS],
        [[text, 0.5] for text in TEXTS],
        [f"page_content='{text}' metadata={{'page': 1}}" for text in TEXTS],
        [str(TEXTS)],
        [json.dumps(TEXTS)],
        [TEXTS],
        str(np.array(TEXTS)),
        str(np.array([{"text": text} for text in TEXTS])),
        repr(np.array(TEXTS, object)),
        documents("Document(metadata={'at': datetime.date(2020, 1, 2)}, page_content=TEXT)"),
        documents("(Document(page_content=TEXT), -0.5)"),
        documents("NodeWithScore(node=TextNode(kind=<Kind.NODE: '1'>, text=TEXT), score=1)"),
    ],
)
def test_passages_in_any_wrapping(tmp_path, form, contexts):
    (row,) = read(tmp_path, form, question=ASKED, contexts=contexts).rows
    assert row.passages == tuple(TEXTS)


@pytest.mark.parametrize(
    "texts", [["[1] A note.", "(Oddly) a|b.", "f(x=1) is 2."], ['{"open": 9}'], ["Twice."] * 2, []]
)
def test_passages_that_only_look_wrapped_stay(tmp_path, texts):
    assert read(tmp_path, question=ASKED, contexts=texts).rows[0].passages == tuple(texts)


@pytest.mark.parametrize("form", ["json", "jsonl", "csv"])
@pytest.mark.parametrize(
    ("names", "contexts"),
    [
        ("input retrieval_context actual_output expected_output", "|".join(TEXTS)),
        ("input retrievalContext actualOutput expectedOutput", TEXTS),
        ("input reference output expected", TEXTS),
        ("query source_nodes response reference_answer", TEXTS),
        ("attributes.input.value retrieval.documents attributes.output.value references", TEXTS),
        ("inputs.question outputs.context outputs.answer reference.answer", TEXTS),
        ("question contexts model_output answer", TEXTS),
        ("question contexts rag_answer answer", TEXTS),
        ("questions contexts answers ground_truths", TEXTS),
    ],
)
def test_each_tools_names(tmp_path, form, names, contexts):
    names = names.split()
    log = read(tmp_path, form, **dict(zip(names, [ASKED, contexts, "Bob", ["Ada"]], strict=True)))
    assert log.rows[0][1:] == (ASKED, tuple(TEXTS), "Bob", ("Ada",))
    assert all(repr(name) in log.note for name in names)
    assert log.note.endswith(f"the log's own, from {names[2]!r}.")


def test_a_column_for_each_passage(tmp_path):
    log = read(tmp_path, question=ASKED, context_10=TEXTS[1], context_2=TEXTS[0], context_11="")
    assert log.rows[0].passages == tuple(TEXTS)


def test_the_reader_answers_only_where_the_log_has_no_answers(tmp_path):
    log = read(tmp_path, question=ASKED, contexts=TEXTS, run_id="abc", latency=0.5)
    assert log.rows[0].answer is None and "the reader writes its own" in log.note
    for empty in ("", None, " ", []):
        assert read(tmp_path, question=ASKED, contexts=TEXTS, response=empty).rows[0].answer == ""
    for answer in ("Bob did.", 1850):
        with pytest.raises(RetaugError, match="whether 'gpt' holds the answers"):
            read(tmp_path, question=ASKED, contexts=TEXTS, gpt=answer)
    with pytest.raises(RetaugError, match="'old_answer' and 'new_answer'"):
        read(tmp_path, question=ASKED, contexts=TEXTS, old_answer="Bob", new_answer="Ada")


def test_several_right_answers(tmp_path):
    path = saved(tmp_path, "csv", question=ASKED, contexts=TEXTS, ground_truth=["Ada", "a miller"])
    assert read_log(path, TableOptions()).rows[0].references == ("Ada", "a miller")
    assert read_questions(path, TableOptions()).examples[0].targets == ("Ada", "a miller")
