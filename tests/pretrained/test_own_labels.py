"""A labelled table as the memory of a classifier that needs no training."""

import pytest

import retaug
from tests.made_up import TOPICS, topic_rows, write_table
from tests.pretrained.test_wrapped import Counter

TEXT = "the coach and the team lost the match"


@pytest.fixture
def table(tmp_path):
    return write_table(tmp_path / "topics.csv", topic_rows(30))


def test_a_wrapped_classifier_answers_with_the_tables_labels(table):
    wrapped = retaug.wrap(Counter(), "imdb/sar-avg")
    explanation = wrapped.with_memory(table).explain(TEXT)
    votes = {"sport": 5 / 7, "cooking": 1 / 7, "weather": 1 / 7}  # four neighbors, and one each
    assert explanation.probabilities == pytest.approx(votes)
    assert wrapped.labels == ["negative", "positive"]
    both = wrapped.with_memory(table, add=True)
    assert both.labels == [*wrapped.labels, *TOPICS]
    assert both.explain(topic_rows(31)[30][0]).output == "cooking"
    assert both.explain("The best film that I ever saw.").output in wrapped.labels


def test_a_trained_classifier_names_the_line_and_the_way_out(table):
    with pytest.raises(retaug.RetaugError, match=r"line 2 has another label; .* use an hf: model"):
        retaug.load("imdb/sar-avg").with_memory(table)
