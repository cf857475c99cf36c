"""Lets a generator run free. Greedy decoding is a beam of one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from retaug.models.attention import Retrieved
from retaug.models.generator import Generator, State, Trace, traced
from retaug.retrieval.words import END, PAD, START, UNKNOWN

MAX_WORDS = 25


class Beams(NamedTuple):
    words: Tensor  # (batch, beams, steps), likeliest first; each ends in END, then PAD
    log_probabilities: Tensor  # (batch, beams)
    trace: Trace  # a row for each beam


def writable(log_probabilities: Tensor, step: int) -> Tensor:
    """Rules out tokens that are no words, and an empty caption."""
    barred = [PAD, UNKNOWN, START] if step else [PAD, UNKNOWN, START, END]
    return log_probabilities.index_fill(
        -1, torch.tensor(barred, device=log_probabilities.device), -torch.inf
    )


@torch.no_grad()
def decode(
    generator: Generator,
    features: Tensor,
    retrieved: Retrieved | None,
    beam: int = 1,
    prefix: Sequence[int] = (),
) -> Beams:
    source, initial = generator.start(features, retrieved, beam)
    inputs = torch.arange(len(features), device=features.device)[:, None]
    words = inputs.new_full((len(features), beam, 1), START)
    lineage = words[..., :0]  # the row in which each beam stood at each step
    totals = features.new_full((len(features), beam), -torch.inf)
    totals[:, 0] = 0  # the beams start out alike, so only one may branch
    ended = torch.zeros_like(totals, dtype=torch.bool)
    forced = {**dict(enumerate(prefix)), MAX_WORDS: END}  # a beam might never end by itself
    state, steps = initial, []
    for t in range(MAX_WORDS + 1):
        steps.append(generator.step(source, generator.read(words[..., -1]), state))
        state = steps[-1].state
        scores = writable(generator.emit(state.hidden).log_softmax(-1), t)
        size = scores.shape[-1]
        if t in forced:
            scores[..., torch.arange(size) != forced[t]] = -torch.inf
        if ended.any():
            scores[ended] = -torch.inf
            scores[..., PAD][ended] = 0
        totals, best = (totals[..., None] + scores).flatten(1).topk(beam)
        parents, chosen = best // size, best % size
        if beam > 1:
            words, lineage = words[inputs, parents], lineage[inputs, parents]
            state = State(state.hidden[inputs, parents], state.memory[inputs, parents])
        words = torch.cat([words, chosen[..., None]], dim=-1)
        lineage = torch.cat([lineage, parents[..., None]], dim=-1)
        ended = (chosen == END) | (chosen == PAD)
        if (ended | totals.isinf()).all():
            break
    return Beams(words[..., 1:], totals, _along(traced(initial, steps), lineage))


def _along(trace: Trace, lineage: Tensor) -> Trace:
    def followed(part: Tensor) -> Tensor:
        return part.take_along_dim(lineage[..., None], dim=1)

    regions, shares = (None if p is None else followed(p) for p in (trace.regions, trace.shares))
    return Trace(trace.initial, followed(trace.hidden), regions, shares)
