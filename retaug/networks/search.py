"""Free running: a decoder writes a caption, and is fed its own words.

The papers' models decode greedily, which is a beam search with a beam of one.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from retaug.data.text import MAX_WORDS
from retaug.networks.attention import Retrieved
from retaug.networks.decoder import Decoder, Step, in_rows, stacked
from retaug.networks.settings import Search
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN

_CERTAIN = -1e-5  # a word of this log-probability was forced by the decoder, and no rule bars it


class Beams(NamedTuple):
    words: Tensor  # (batch, beams, steps), best first; each ends in END, then PAD
    log_probabilities: Tensor  # (batch, beams)
    steps: Step | None  # (steps, ...) of the best beam; kept only for a batch of one input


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
    """The likeliest captions that begin with `prefix`.

    `function_words` may be used any number of times. `never_after` has, for a word, a mask of
    those that may not follow it.
    """
    beam = settings.beam
    forced = dict(enumerate(prefix))  # by step
    forced[MAX_WORDS] = END  # a beam might never end by itself
    keeps_steps = len(source) == 1  # a batch's scores would take much memory
    steps = []

    state = decoder.start(source, retrieved, beam)
    words = torch.full((len(source), beam, 1), START, device=source.device)
    lineage = words[..., :0]  # the row in which each beam stood at each step
    totals = torch.full(words.shape[:2], -torch.inf, device=source.device)
    totals[:, 0] = 0  # the beams start out alike, so only one may branch
    ended = torch.zeros_like(totals, dtype=torch.bool)
    repeatable = words.new_tensor(function_words)
    for t in range(MAX_WORDS + 1):
        state, step = decoder.step(state, words[..., -1])
        if keeps_steps:
            steps.append(step)

        scores = writable(step.scores.log_softmax(-1), t)  # (batch, beams, vocabulary)
        vocabulary_size = scores.shape[-1]
        if t in forced:
            scores[..., torch.arange(vocabulary_size) != forced[t]] = -torch.inf
        elif settings.most_uses:
            barred = torch.zeros_like(scores, dtype=torch.bool)
            barred.scatter_(-1, _repetitions(words, settings.most_uses, repeatable), True)
            for word, mask in (never_after or {}).items():
                barred[words[..., -1] == word] |= mask
            scores.masked_fill_(barred & (scores < _CERTAIN), -torch.inf)
        if ended.any():  # such a beam goes on with padding, at no cost
            scores[ended] = -torch.inf
            scores[..., PAD][ended] = 0

        totals, best = (totals[..., None] + scores).flatten(1).topk(beam)
        parents = best // vocabulary_size
        chosen = best % vocabulary_size
        if beam > 1:
            words = in_rows(words, parents)
            lineage = in_rows(lineage, parents)
            state = decoder.reorder(state, parents)
        words = torch.cat([words, chosen[..., None]], dim=-1)
        lineage = torch.cat([lineage, parents[..., None]], dim=-1)
        ended = (chosen == END) | (chosen == PAD)
        if (ended | totals.isinf()).all():
            break

    words = words[..., 1:]
    if settings.length_power:  # or the likeliest caption is mostly the shortest
        lengths = (words != PAD).sum(-1)
        order = (totals / lengths**settings.length_power).argsort(descending=True)
        words = in_rows(words, order)
        totals = in_rows(totals, order)
        lineage = in_rows(lineage, order)
    return Beams(words, totals, _along(stacked(steps), lineage[0, 0]) if steps else None)


def _repetitions(words: Tensor, most_uses: int, repeatable: Tensor) -> Tensor:
    """The words so far that may not come next. PAD stands in place of the others."""
    uses = (words[..., None] == words[..., None, :]).sum(-1)
    barred = (uses >= most_uses) & ~torch.isin(words, repeatable)
    barred[..., -1] = True  # no word twice in a row
    # No three words twice: bars what followed the last two words where they stood before.
    same_first = words[..., :-2] == words[..., -2:-1]
    same_second = words[..., 1:-1] == words[..., -1:]
    barred[..., 2:] |= same_first & same_second
    return words * barred


def _along(steps: Step, rows: Tensor) -> Step:
    """The first input's steps, each from the row in which one beam then stood."""
    path = (0, rows, torch.arange(len(rows), device=rows.device))
    attention = {name: weights[path] for name, weights in steps.attention.items()}
    return Step(steps.scores[path], steps.hidden[path], attention)
