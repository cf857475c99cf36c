"""The numbers inside the papers' own models on one input, step by step, for their diagrams."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from retaug.explanation import Explanation
from retaug.readers.base import UNSTEERED, Array
from retaug.readers.lstm import LstmReader
from retaug.readers.lstm_generator import generator_of

# The retrieval paper's model of each dataset and its ablations, by the paths that a neighbor takes:
# (initial memory, multi-level attention).
ABLATIONS = {
    dataset: {
        (True, True): f"{dataset}/{whole}",
        (True, False): f"{dataset}/{prefix}-memory-only",
        (False, True): f"{dataset}/{prefix}-attention-only",
        (False, False): f"{dataset}/baseline",
    }
    for dataset, prefix, whole in (("flickr8k", "icr", "icr-weighted"), ("imdb", "sar", "sar-avg"))
}
ARNET_PAIR = {"control": "flickr8k/arnet-control", "arnet": "flickr8k/arnet"}


@dataclass(frozen=True)
class Step:
    """The network at one word: one that a captioner writes, or that a classifier has just read."""

    word: str
    level_1: Array  # the weights of the photo's regions, or of the words so far
    retrieved_share: float | None  # level 2's b2; None for a model without that level
    hidden: Array
    choices: dict[str, float]  # the likeliest words, or the labels, with their probabilities


@dataclass(frozen=True)
class Walkthrough:
    retrieved: Array | None  # r; None for a model without retrieval
    first_cell_state: Array
    steps: list[Step]


@torch.no_grad()
def of_caption(explanation: Explanation) -> Walkthrough:
    reader = generator_of(explanation.reader)
    given = reader.inputs([explanation.encoded], [explanation.context], UNSTEERED)
    start = reader.network.start(*given, rows=1)
    assert explanation.hidden is not None
    steps = []
    for t, token in enumerate(explanation.tokens):
        choices = {token.text: token.probability or 0.0, **(token.runners_up or {})}
        weights = explanation.attention["input"][t]
        steps.append(
            Step(token.text, weights, token.retrieved_share, explanation.hidden[t], choices)
        )
    cell_state = start.lstm.cell_state[0, 0].cpu().numpy()
    return Walkthrough(_retrieved_vector(explanation), cell_state, steps)


@torch.no_grad()
def of_review(explanation: Explanation) -> Walkthrough:
    """The classifier attends only once, at the last word. So each step is its answer to the review
    cut off after that word, with the whole review's neighbor."""
    reader = explanation.reader
    assert isinstance(reader, LstmReader) and isinstance(explanation.input, str)
    steps = []
    for token in explanation.tokens:
        assert token.span
        start, end = token.span
        so_far = replace(explanation.encoded, held=explanation.input[:end])
        (output,) = reader.generate([so_far], [explanation.context], UNSTEERED)
        assert output.hidden is not None
        weights = np.array([read.attention or 0 for read in output.tokens], np.float32)
        word = explanation.input[start:end]
        share = output.retrieved_share
        steps.append(Step(word, weights, share, output.hidden[-1], output.probabilities))
    retrieved = _retrieved_vector(explanation)
    retrieval = reader.variant.retrieval
    if retrieved is not None and retrieval and retrieval.initial_memory:
        return Walkthrough(retrieved, retrieved, steps)
    return Walkthrough(retrieved, np.zeros_like(steps[0].hidden), steps)


def _retrieved_vector(explanation: Explanation) -> Array | None:
    """r = W f(y), of the one neighbor that was read."""
    reader = explanation.reader
    assert isinstance(reader, LstmReader)
    retrieved = reader.retrieved(reader.stacked([explanation.context]))
    if retrieved is None or reader.augmentation is None:
        return None
    return np.asarray(reader.augmentation(retrieved.for_attention)[0, 0].cpu())
