import csv
import io

import pytest

from retaug import plots
from retaug.plots import style
from retaug.plots.scores import interval_plot
from retaug.plots.style import numbers_csv
from tests.made_up import frozen, photo_at, text_at, tiny


def rows(figure):
    return list(csv.DictReader(io.StringIO(numbers_csv(figure).decode("utf-8-sig"))))


def test_a_repeated_word_keeps_its_own_bars():
    explanation = frozen(tiny("caption", "icr-weighted")).explain(photo_at(0), prefix="cat dog cat")
    photo, retrieved, _ = plots.attention_bars(explanation).data
    assert photo.x[:3] == (0, 1, 2) and photo.hovertext[:3] == ("cat", "dog", "cat")
    assert retrieved.y == tuple(token.retrieved_share for token in explanation.tokens)
    assert [a + b for a, b in zip(photo.y, retrieved.y, strict=True)] == pytest.approx(
        [1] * len(photo.y)
    )
    cells = [
        float(row["Attention for “dog”, word 2"])
        for row in rows(plots.attention_map(explanation, 1))
    ]
    assert cells == explanation.regions[1].ravel().tolist()


def test_a_long_text_shows_what_was_read():
    explanation = frozen(tiny("label", "sar-avg")).explain(text_at(0, "good " * 2000))
    figure = plots.attention_bars(explanation)
    assert figure.data[0].customdata == (*range(1, 101), *range(1701, 2001))
    assert "1,600 words not read" in [note.text for note in figure.layout.annotations]


def test_intervals_and_names_reach_the_csv():
    (row,) = rows(interval_plot({"=a<b>": (0.5, 0.25, 1.0)}, "Score"))
    assert row == {"Name": "'=a<b>", "Score": "0.5", "Low": "0.25", "High": "1.0"}


def test_differences_are_marked():
    marked = style.differences("a red dog runs", "a dog runs fast")
    assert marked.count("<mark") == 1 and ">red</mark>" in marked
    sides = style.differences("dog cat", "cat dog"), style.differences("cat dog", "dog cat")
    assert all(">dog</mark>" in side and ">cat</mark>" not in side for side in sides)


def test_a_model_without_attention_gets_no_attention_bars():
    explanation = frozen(tiny("caption", "encdec")).explain(photo_at(0))
    assert [trace.name for trace in plots.attention_bars(explanation).data] == [
        "Probability of the word"
    ]
