"""A user's small table: its study, its audit, and what comes back of it."""

import csv
import datetime
import io
import json
import math
import shlex
from collections import Counter
from dataclasses import replace

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import retaug
from retaug import RetaugError, TableOptions
from retaug.data.formats.layouts import parse_dataset
from retaug.data.formats.parsed import misspellings
from retaug.evaluation import comparison, metrics
from retaug.evaluation.results import load_results
from retaug.store.cards import find_card
from retaug.training.folds import folds_of, weigh
from tests.cli.conftest import run  # noqa: F401
from tests.made_up import topic_rows, write_table

ARMS = ["baseline", "sar-avg", "best-control", "best", "copy", "vote", "tfidf", "sentence"]


def test_a_study_ends_with_a_model_and_every_arm_is_one(tmp_path, run):  # noqa: F811
    rows = [row for n, row in enumerate(topic_rows(60)) if row[1] != "sport" or n < 24]
    table = write_table(tmp_path / "topics.csv", rows)
    lines = run("study", table, "--json")[1]
    assert [line["model"] for line in lines] == [f"topics/{arm}" for arm in ARMS]
    assert [line["arm"] for line in lines if line["recommended"]] == ["best"]

    study = retaug.study(table)
    assert study.comparisons[1] == retaug.compare("topics/best-control", "topics/best")
    assert (study.comparisons[1].metric, study.comparisons[1].folds) == ("f1", 5)  # 20 to 8
    helped, use, line = study.verdict.split(". ")
    assert helped.startswith("Retrieval") and use.startswith("Use topics/best")
    assert run(*shlex.split(line.partition("retaug ")[2]))[0] == 0

    exported = retaug.export("topics", tmp_path / "out")
    for arm in ARMS[2:]:
        model = retaug.load(exported / arm)
        explanation = model.explain("the snow and the frost")
        assert explanation.output == "weather" and len(load_results(model.card).ids) == len(rows)
        assert "weather" in retaug.plots.to_html(explanation, model)
    words = retaug.load("topics/tfidf").attribution(
        retaug.load("topics/tfidf").explain("the thunder with some")
    )
    assert np.argmax(words.scores) == 1
    assert retaug.load("topics/copy").explain("the snow", target="sport").output == "sport"
    assert retaug.evaluate("topics/vote") == retaug.load("topics/vote").scores

    header = ("id", "text", "output")
    new = write_table(tmp_path / "new.csv", [(7, "the goal and the team", "?")], header)
    run("classify", "--file", new, "--model", "topics/best", "--csv", tmp_path / "scored.csv")
    (row,) = csv.DictReader(io.StringIO((tmp_path / "scored.csv").read_text("utf-8-sig")))
    assert (row["id"], row["your output"], row["output"]) == ("7", "?", "sport")
    where, _, text = row["neighbors"].split(" | ")[0].partition(" (sport): ")
    assert rows[int(where.removeprefix("line ")) - 2][0] == text


def test_no_row_is_scored_by_a_model_that_learned_it(tmp_path):
    """Random labels, each text twice: any leak would show as a score far above a half."""
    draw = np.random.default_rng(0)
    rows = [(f"{text} {n}x", "ab"[draw.integers(2)]) for n, (text, _) in enumerate(topic_rows(100))]
    table = write_table(tmp_path / "noise.csv", [*rows, *rows])
    for arm in ("copy", "tfidf", "best"):
        assert retaug.train(table, arm, epochs=2).scores["accuracy"] < 0.66
    results = load_results(find_card("noise/best"))
    plain = replace(results, data=replace(results.data, cross_validated=False))
    wide, narrow = (comparison.interval(one, "accuracy") for one in (results, plain))
    assert wide.high - wide.low == pytest.approx(math.sqrt(1 + 5 / 4) * (narrow.high - narrow.low))


def test_a_named_test_split_is_kept_apart(tmp_path):
    rows = [(*row, "test" if n < 15 else "train") for n, row in enumerate(topic_rows(60))]
    model = retaug.train(write_table(tmp_path / "t.csv", rows, ("text", "label", "split")), "vote")
    assert (len(load_results(model.card).ids), len(model.memory)) == (15, 45)


def test_folds_keep_families_whole_and_spread_a_rare_class():
    truth, families = np.array([0] * 40 + [1] * 5), np.array([*np.arange(40) // 2, *range(20, 25)])
    folds = folds_of(truth, families, 5)
    assert (folds[:40:2] == folds[1:40:2]).all() and sorted(folds[40:]) == [0, 1, 2, 3, 4]


def test_weighing_prefers_the_model_that_knows():
    draw = np.random.default_rng(0)
    truth, scores = draw.integers(3, size=600), draw.normal(size=(600, 3, 2)).astype(np.float32)
    scores[np.arange(600), truth, 1] += 2
    assert weigh(scores, truth).weights == pytest.approx([0, 2], abs=0.3)  # the true log-odds


def test_precision_and_recall_by_hand():
    table = metrics.confusion(np.array([0, 0, 0, 1]), np.array([0, 1, 1, 1]), 3)
    assert metrics.class_scores(table, 1) == {"Precision": 1 / 3, "Recall": 1, "F1": 0.5}
    assert set(metrics.class_scores(table, 2).values()) == {0}


def test_the_audit_ranks_every_row_and_names_conflicts_and_misspellings(tmp_path):
    rows = topic_rows(120)
    true = {f"line {n + 2}": rows[n][1] for n in (0, 31, 62)}
    for n in (0, 31, 62):
        rows[n] = (rows[n][0], rows[n + 1][1])
    rows[5], rows[8] = (rows[5][0], "wether"), (rows[8][0], "wether")
    table = write_table(tmp_path / "t.csv", [*rows, (rows[0][0], "cooking")])
    ranked = retaug.audit(table, top=1000)
    assert len(ranked) == 121 and ranked == sorted(ranked, key=lambda one: -one.score)
    first = {one.where: one.suggested for one in ranked[:5]}
    assert first == true | {"line 7": "weather", "line 10": "weather"}
    assert all(len(one.neighbors) == 3 for one in ranked)
    kinds = {(one.where, one.kind, one.suggested) for one in retaug.audit(table)}
    assert {(w, "conflicting labels", "cooking") for w in ("line 2", "line 122")} <= kinds
    assert ("line 7", "misspelt label", "weather") in kinds
    assert "duplicate" not in {kind for _, kind, _ in kinds}
    assert "may mean 'weather'" in parse_dataset(table, TableOptions()).notes[-1]
    merged = parse_dataset(table, TableOptions(merge_misspelt=True))
    assert merged.summary().labels.keys() == {"sport", "weather", "cooking"}


@pytest.mark.parametrize(
    ("rare", "common", "alike"),
    [
        ("negitive", "negative", True), ("hma", "ham", True), ("spm", "spam", True),
        ("irrelevant", "relevant", False), ("2 stars", "5 stars", False),
        ("plan b", "plan a", False), ("positive", "negative", False), ("spam", "ham", False),
    ],
)  # fmt: skip
def test_what_counts_as_a_misspelling(rare, common, alike):
    assert misspellings(Counter({rare: 2, common: 60})) == ({rare: common} if alike else {})
    assert misspellings(Counter({rare: 20, common: 60})) == {}


def cleaned(path, fixes):
    parsed = parse_dataset(path, TableOptions())
    return parsed.fixed(fixes).written(parsed)


def test_a_cleaned_text_table_keeps_its_separator_title_and_unlabelled_rows(tmp_path):
    lines = [
        "Export",
        "when;text;label",
        '1.2.2020;"two\nlines";a',
        "",
        "x;gone;a",
        "y;same;b",
        "z;c;",
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(lines))
    assert [e.origin for e in parse_dataset(path, TableOptions()).examples] == [
        f"line {n}" for n in (3, 5, 6)
    ]
    text = cleaned(path, {"line 3": "b", "line 5": None}).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text), delimiter=";")) == [
        ["Export"], ["when", "text", "label"], ["1.2.2020", "two\nlines", "b"], ["y", "same", "b"],
        ["z", "c", ""],
    ]  # fmt: skip
    (path := tmp_path / "t.txt").write_text("__label__a one\n__label__a two\n__label__b three\n")
    assert cleaned(path, {"line 1": None, "line 2": "b"}) == b"__label__b two\n__label__b three\n"


@pytest.mark.parametrize("hint", ["", "sep=,\n"])
def test_a_cleaned_table_keeps_the_spaces_in_its_cells(tmp_path, hint):
    rows = 'text,code,label,note\n"one,\ntwo",  007 ,a, \n "x, y",   ,b,  - item\nz z, 1,a," q"\n'
    (path := tmp_path / "t.csv").write_text(hint + rows)
    text = cleaned(path, {"line 4": "b"}).decode("utf-8-sig")
    assert list(csv.reader(io.StringIO(text)))[1:] == [
        ["one,\ntwo", "  007 ", "a", " "],
        ["x, y", "   ", "b", "'  - item"],
        ["z z", " 1", "b", " q"],
    ]


def test_cleaned_typed_tables_keep_their_types(tmp_path):
    day = datetime.datetime(2020, 2, 1)
    rows = [{"text": t, "label": n, "day": day} for t, n in (("=x y", 0), ("b c", 0), ("d e", 1))]
    expected = [rows[0] | {"label": 1}, rows[2]]

    parquet.write_table(pa.Table.from_pylist(rows), path := tmp_path / "t.parquet")
    found = cleaned(path, {"line 1": "1", "line 2": None})
    assert parquet.read_table(io.BytesIO(found)).to_pylist() == expected

    (path := tmp_path / "t.jsonl").write_text("\n".join(json.dumps(r | {"day": [1]}) for r in rows))
    found = cleaned(path, {"line 1": "1", "line 2": None})
    assert [*map(json.loads, found.splitlines())] == [row | {"day": [1]} for row in expected]

    book = openpyxl.Workbook()
    for cells in (rows[0], *(row.values() for row in rows)):
        book.active.append(list(cells))
    book.active["A2"].data_type, book.active["C2"].number_format = "s", "dd.mm.yyyy"
    book.save(path := tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(
        io.BytesIO(cleaned(path, {"line 2": "1", "line 3": None}))
    ).active
    assert list(sheet.values)[1:] == [tuple(row.values()) for row in expected]
    assert (sheet["A2"].data_type, sheet["C2"].number_format) == ("s", "dd.mm.yyyy")


def test_a_group_column_that_leaves_no_split_is_named(tmp_path):
    rows = [(*row, "AB"[n % 2]) for n, row in enumerate(topic_rows())]
    with pytest.raises(RetaugError, match="column 'Group' puts the rows into 2 groups"):
        retaug.audit(write_table(tmp_path / "t.csv", rows, ("text", "label", "Group")))
