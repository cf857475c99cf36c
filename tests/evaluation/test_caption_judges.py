"""The caption metrics that need a model or Java."""

import shutil
import subprocess

import bert_score
import numpy as np
import pytest
import torch
from pycocoevalcap.spice import get_stanford_models, spice

from retaug.common.hub import TEXT_ENCODER
from retaug.evaluation import judges, metrics
from tests.evaluation.test_statistics import CAPTIONS, REFERENCES

SMALL = judges.Judge(TEXT_ENCODER, layer=4, baseline=0.25)


def test_bertscore_agrees_with_its_authors_package():
    systems = [CAPTIONS, CAPTIONS[::-1]]
    truths = [[metrics.plain(text) for text in texts] for texts in REFERENCES]
    for captions, ours in zip(systems, judges.bertscores(systems, REFERENCES, SMALL), strict=True):
        _, _, theirs = bert_score.score(captions, truths, SMALL.model, SMALL.layer)
        np.testing.assert_allclose(ours, (theirs - 0.25) / 0.75, atol=1e-5)


def test_bertscore_by_hand():
    mark, cat, dog = torch.eye(3)
    caption, reference = torch.stack([mark, cat, mark]), torch.stack([mark, cat, dog, mark])
    assert judges.f_score(caption, reference) == pytest.approx(2 / 3)
    assert judges.f_score(torch.stack([mark, mark]), reference) == 0


def test_roberta_reads_a_first_word_like_any_other():
    ((_, first, second, _),) = judges.pieces(["dog dog"], judges.ENGLISH)
    assert first == second


def test_spice_is_measured_only_where_its_tools_are(tmp_path, monkeypatch):
    """CoreNLP is a download of 400 MB, so a stand-in answers in the tool's format."""

    def scored(self, truths, written):
        return 0.0, [{"All": {"f": row / 4, "pr": 1.0}} for row in written]

    def failing(self, truths, written):
        raise subprocess.CalledProcessError(1, "java")

    monkeypatch.setattr(get_stanford_models, "SPICEDIR", str(tmp_path))
    monkeypatch.setattr(judges.shutil, "which", str)
    monkeypatch.setattr(spice.Spice, "compute_score", scored)
    assert judges.spice(CAPTIONS, REFERENCES) == {}
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "stanford-corenlp-3.6.0.jar").touch()
    assert metrics.scores(judges.spice(CAPTIONS, REFERENCES)) == {"spice": 0.25}
    monkeypatch.setattr(spice.Spice, "compute_score", failing)
    assert judges.spice(CAPTIONS, REFERENCES) == {}


def test_meteor_knows_a_synonym_where_bleu_does_not():
    if not shutil.which("java"):
        pytest.skip("needs Java")
    references = [["a man purchases an automobile"], ["a man eats an apple"]]
    found = judges.meteor(["a man buys a car"] * 2, references, [1])
    assert found["meteor"] > found["meteor_unseen"] > 0
