"""METEOR and SPICE, by their reference tools. Each is empty where its tools are not installed."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from retaug.evaluation.metrics import UNSEEN, Columns, as_scored
from retaug.progress import console


def meteor(
    captions: Sequence[str], references: Sequence[Sequence[str]], unseen: Sequence[int] = ()
) -> dict[str, float]:
    """Of all captions, and of those in the rows `unseen`: Java takes long to start."""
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
