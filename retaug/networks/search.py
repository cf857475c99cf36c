"""Lets a decoder run free. Greedy decoding is a beam of one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from retaug.data.text import MAX_WORDS
from retaug.networks.attention import Retrieved
from retaug.networks.decoder import Decoder, Step, in_rows, stacked
from retaug.networks.settings import Search
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN

_CERTAIN = -1e-5  # such a word is part of a name, which no rule may break


class Beams(NamedTuple):
    words: Tensor  # (batch, beams, steps), best first; each ends in END, then PAD
    log_probabilities: Tensor  # (batch, beams)
    steps: Step | None  # (steps, ...): those of the first input's best beam


def writable(log_probabilities: Tensor, step: int) -> Tensor:
    """Rules out tokens that are no words, and an empty caption."""
    barred = [PAD, UNKNOWN, START] if step else [PAD, UNKNOWN, START, END]
    return log_probabilities.index_fill(
        -1, torch.tensor(barred, device=log_probabilities.device), -torch.inf
    )


@torch.no_grad()
def search(
    decoder: Decoder[Any],
    source: Tensor,
    retrieved: Retrieved | None,
    settings: Search,
    prefix: Sequence[int] = (),
    function_words: Sequence[int] = (),
    never_after: Mapping[int, Tensor] | None = None,
) -> Beams:
    """Keeps the steps only for a single input: a batch's scores would take much memory.

    `never_after` has, for a word, a mask of those that may not follow it.
    """
    beam, steps = settings.beam, []
    state = decoder.start(source, retrieved, beam)
    words = torch.full((len(source), beam, 1), START, device=source.device)
    lineage = words[..., :0]  # the row in which each beam stood at each step
    totals = torch.full(words.shape[:2], -torch.inf, device=source.device)
    totals[:, 0] = 0  # the beams start out alike, so only one may branch
    ended = torch.zeros_like(totals, dtype=torch.bool)
    forced = {**dict(enumerate(prefix)), MAX_WORDS: END}  # a beam might never end by itself
    repeatable = words.new_tensor(function_words)
    for t in range(MAX_WORDS + 1):
        state, step = decoder.step(state, words[..., -1])
        steps += [step] * (len(source) == 1)
        scores = writable(step.scores.log_softmax(-1), t)
        size = scores.shape[-1]
        if t in forced:
            scores[..., torch.arange(size) != forced[t]] = -torch.inf
        elif settings.most_uses:
            barred = torch.zeros_like(scores, dtype=torch.bool)
            barred.scatter_(-1, _spent(words, settings.most_uses, repeatable), True)
            for word, mask in (never_after or {}).items():
                barred[words[..., -1] == word] |= mask
            scores.masked_fill_(barred & (scores < _CERTAIN), -torch.inf)
        if ended.any():
            scores[ended] = -torch.inf
            scores[..., PAD][ended] = 0
        totals, best = (totals[..., None] + scores).flatten(1).topk(beam)
        parents, chosen = best // size, best % size
        if beam > 1:
            words, lineage = in_rows(words, parents), in_rows(lineage, parents)
            state = decoder.reorder(state, parents)
        words = torch.cat([words, chosen[..., None]], dim=-1)
        lineage = torch.cat([lineage, parents[..., None]], dim=-1)
        ended = (chosen == END) | (chosen == PAD)
        if (ended | totals.isinf()).all():
            break
    if power := settings.length_power:  # the likeliest caption is mostly the shortest
        order = (totals / (words[..., 1:] != PAD).sum(-1) ** power).argsort(descending=True)
        words, totals, lineage = (in_rows(part, order) for part in (words, totals, lineage))
    return Beams(words[..., 1:], totals, _along(stacked(steps), lineage[0, 0]) if steps else None)


def _spent(words: Tensor, most_uses: int, repeatable: Tensor) -> Tensor:
    """The words so far that may not come next; <pad> stands in place of the others."""
    used_up = (words[..., None] == words[..., None, :]).sum(-1) >= most_uses
    barred = used_up & ~torch.isin(words, repeatable)
    barred[..., -1] = True
    barred[..., 2:] |= (words[..., :-2] == words[..., -2:-1]) & (
        words[..., 1:-1] == words[..., -1:]
    )
    return words * barred


def _along(steps: Step, rows: Tensor) -> Step:
    path = 0, rows, torch.arange(len(rows), device=rows.device)
    attention = {name: weights[path] for name, weights in steps.attention.items()}
    return Step(steps.scores[path], steps.hidden[path], attention)
