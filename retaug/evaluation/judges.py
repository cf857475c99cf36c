"""The caption metrics that need a model or Java: BERTScore, METEOR and SPICE.

BERTScore (Zhang and others, 2020) is F, without idf, against the closest reference. Its authors'
package is not used because, under transformers 5, it loses the space that RoBERTa needs before a
first word, which moves every score. METEOR and SPICE run their reference tools, and are left out
where those are not installed.
"""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.common.hub import from_hub
from retaug.common.progress import console, tracked
from retaug.evaluation.metrics import UNSEEN, Columns, as_scored, plain
from retaug.retrieval.encoders import device, pretrained


class Judge(NamedTuple):
    model: str
    layer: int
    baseline: float  # the score of unrelated sentences, which is rescaled to 0


ENGLISH = Judge("FacebookAI/roberta-large", layer=17, baseline=0.83122575)  # the authors' choices
_BATCH = 64
_MOST_PIECES = 512


def bertscores(
    systems: Sequence[Sequence[str]], references: Sequence[Sequence[str]], judge: Judge = ENGLISH
) -> NDArray[np.float32]:
    """The scores, as (systems, examples). A sentence that systems share is embedded only once."""
    vectors = _embedded(chain(*systems, *references), judge)
    closest = [
        [
            max(f_score(vectors[plain(caption)], vectors[plain(truth)]) for truth in truths)
            for caption, truths in zip(captions, references, strict=True)
        ]
        for captions in systems
    ]
    return (np.array(closest, np.float32) - judge.baseline) / (1 - judge.baseline)


def f_score(caption: Tensor, reference: Tensor) -> float:
    """F, from the word pieces' unit vectors. The two end marks can be matched, but do not count."""
    if min(len(caption), len(reference)) <= 2:
        return 0.0
    similarity = caption @ reference.T
    precision = similarity[1:-1].amax(1).mean()
    recall = similarity[:, 1:-1].amax(0).mean()
    return float(2 * precision * recall / (precision + recall))


def pieces(sentences: Sequence[str], judge: Judge) -> list[list[int]]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = from_hub(judge.model, hf_hub_download, filename="tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_PIECES)
    return [tokenizer.encode(f" {sentence}".rstrip()).ids for sentence in sentences]


@torch.no_grad()
def _embedded(texts: Iterable[str], judge: Judge) -> dict[str, Tensor]:
    from transformers import AutoModel

    network = pretrained(judge.model, AutoModel.from_pretrained, num_hidden_layers=judge.layer)
    network.to(device())
    sentences = sorted(set(map(plain, texts)))
    token_ids = dict(zip(sentences, pieces(sentences, judge), strict=True))
    by_length: dict[int, list[str]] = {}  # so that nothing is padded
    for sentence, numbers in token_ids.items():
        by_length.setdefault(len(numbers), []).append(sentence)
    batches = [
        alike[i : i + _BATCH] for alike in by_length.values() for i in range(0, len(alike), _BATCH)
    ]
    vectors: dict[str, Tensor] = {}
    for batch in tracked(batches, f"BERTScore of {len(sentences):,} sentences"):
        states = network(torch.tensor([token_ids[s] for s in batch], device=device()))[0]
        vectors |= zip(batch, torch.nn.functional.normalize(states, dim=-1).cpu(), strict=True)
    return vectors


def meteor(
    captions: Sequence[str], references: Sequence[Sequence[str]], unseen: Sequence[int] = ()
) -> dict[str, float]:
    """METEOR of all captions and of the rows `unseen`, in one go: Java takes long to start."""
    from pycocoevalcap.meteor.meteor import Meteor

    if not shutil.which("java"):
        return {}
    scorer = Meteor()
    try:
        scores = {"meteor": scorer.compute_score(*as_scored(captions, references))[0]}
        if unseen:
            part = as_scored([captions[row] for row in unseen], [references[row] for row in unseen])
            scores[f"meteor{UNSEEN}"] = scorer.compute_score(*part)[0]
        return scores
    except (OSError, ValueError):  # macOS has a "java" that only offers to install one
        scorer.lock.release()  # else the scorer's finalizer waits for ever
        return {}


def spice(captions: Sequence[str], references: Sequence[Sequence[str]]) -> Columns:
    from pycocoevalcap.spice import get_stanford_models as corenlp
    from pycocoevalcap.spice.spice import Spice

    # Spice() would download CoreNLP by itself, unasked.
    jar = Path(corenlp.SPICEDIR, corenlp.SPICELIB, f"{corenlp.JAR}.jar")
    if not (shutil.which("java") and jar.is_file()):
        return {}
    try:
        _, each = Spice().compute_score(*as_scored(captions, references))
    except (OSError, subprocess.CalledProcessError):
        console.print("SPICE is not measured: it needs Java 8, and to write in its own folder.")
        return {}
    return {"spice": np.array([scores["All"]["f"] for scores in each], np.float32)}
