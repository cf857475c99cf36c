"""Lets a generator run free. Greedy decoding is a beam of one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from retaug.data.text import MAX_WORDS
from retaug.memory.words import END, PAD, START, UNKNOWN
from retaug.networks.attention import Retrieved
from retaug.networks.lstm import State
from retaug.networks.lstm_decoder import Generator, Look, Step, Trace, traced


class Beams(NamedTuple):
    words: Tensor  # (batch, beams, steps), best first; each ends in END, then PAD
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
    source, last = generator.start(features, retrieved, beam)
    inputs = torch.arange(len(features), device=features.device)[:, None]
    words = inputs.new_full((len(features), beam, 1), START)
    lineage = words[..., :0]  # the row in which each beam stood at each step
    totals = source.vectors.new_full((len(features), beam), -torch.inf)
    totals[:, 0] = 0  # the beams start out alike, so only one may branch
    ended = torch.zeros_like(totals, dtype=torch.bool)
    forced = {**dict(enumerate(prefix)), MAX_WORDS: END}  # a beam might never end by itself
    steps = [last]
    for t in range(MAX_WORDS + 1):
        steps.append(last := generator.step(source, generator.read(words[..., -1]), last))
        scores = writable(generator.emit(last.output).log_softmax(-1), t)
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
            last = _in_rows(last, (inputs, parents))
        words = torch.cat([words, chosen[..., None]], dim=-1)
        lineage = torch.cat([lineage, parents[..., None]], dim=-1)
        ended = (chosen == END) | (chosen == PAD)
        if (ended | totals.isinf()).all():
            break
    if power := generator.variant.length_power:  # the likeliest caption is mostly the shortest
        order = inputs, (totals / (words[..., 1:] != PAD).sum(-1) ** power).argsort(descending=True)
        words, totals, lineage = words[order], totals[order], lineage[order]
    return Beams(words[..., 1:], totals, _along(traced(steps), lineage))


def _in_rows(step: Step, rows: tuple[Tensor, Tensor]) -> Step:
    """As much of it as the next step reads."""
    context = step.look.context
    state = State(step.state.hidden[rows], step.state.memory[rows])
    return Step(state, Look(None if context is None else context[rows]), step.output)


def _along(trace: Trace, lineage: Tensor) -> Trace:
    followed = {
        name: part.take_along_dim(lineage[..., None], dim=1)
        for name, part in trace._asdict().items()
        if part is not None and part.ndim == 4
    }
    return trace._replace(**followed)
