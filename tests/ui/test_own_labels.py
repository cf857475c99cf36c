"""In the app, a plugin's classifier takes a labelled table as its memory."""

import sys

import pytest

from tests.made_up import topic_rows, write_table
from tests.ui.test_your_data import TEST, rows_of

PLUGIN = """
import retaug
from tests.pretrained.test_wrapped import Counter
model = retaug.wrap(Counter(), "imdb/sar-avg", name="counter")
"""
ODD = "the coach and the team with some goal near a stadium", "cooking"


@pytest.fixture
def table(tmp_path, monkeypatch):
    (plugin := tmp_path / "plugin.py").write_text(PLUGIN)
    monkeypatch.setattr(sys, "argv", ["app.py", "--plugin", str(plugin)])
    return write_table(tmp_path / "topics.csv", [*topic_rows(30), ODD]).read_bytes()


def test_a_batch_gets_the_tables_labels(app, table):
    tab = app("your_data?view=score&model=counter", owner=False)
    tab.upload("topics.csv", table, "A file of texts")
    tab.click("Use in its place").upload("new.csv", b"text\nthe goal and the team\nsnow and rain\n")
    scored = rows_of(tab.click("Score 2 inputs").download("scored.csv"))
    assert [row["output"] for row in scored] == ["sport", "weather"]
    assert not tab.go("neighbors?dataset=imdb").sees("31 examples").texts("[role=alert]")
    tab.go("reviews?model=imdb/sar-avg").sees("reads its own memory").sees("use an hf: model")


def test_a_failed_case_opens_with_the_memory_that_it_was_tested_with(app, table):
    tab = app("your_data?model=counter").upload("topics.csv", table, "test cases").click(TEST)
    tab.sees("Your table was the memory").sees("1 in all").sees("Answered: sport").click("Open")
    assert (tab.page, tab.query["model"], tab.query["memory"]) == ("reviews", "counter", "yours")
    assert tab.answer == "sport, 71.4%"  # four other rows, and one vote for each label
