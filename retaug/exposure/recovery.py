"""Feeds a reference with one wrong word in it, and follows how the decoder gets over that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.common.errors import RetaugError
from retaug.data.text import MAX_WORDS, tokenize
from retaug.evaluation.intervals import Interval, mean_interval
from retaug.explanation import Explanation
from retaug.exposure.discrepancy import by_step, cosine_distance, fed_words, given_to
from retaug.networks.attention import Retrieved
from retaug.networks.search import writable
from retaug.readers.lstm_generator import LstmGenerator
from retaug.retrieval.vocabulary import END, PAD, START, UNKNOWN
from retaug.tasks.splits import Split

_STEPS = 10  # after the wrong word, in a curve


@dataclass(frozen=True, eq=False)
class Mistake:
    """One wrong word and its sequel. `distances` and `losses` follow the `later_words`."""

    place: int  # of the replaced word, from 0
    wrong: str
    later_words: list[str]  # of the reference, with the end token
    # To the clean run's state, over the mean distance between two states of that run: so states
    # that merely crowd together gain nothing.
    distances: NDArray[np.float32]
    losses: NDArray[np.float32]  # of the right word's log-probability, in nats
    clean_ending: str = ""  # what the model writes by itself after the right word
    wrong_ending: str = ""  # and after the wrong one

    @property
    def cost(self) -> float:
        return float(self.losses.sum())


class Case(NamedTuple):
    """A mistake that can be made again."""

    row: int  # in the test split
    place: int
    wrong: str


@dataclass(frozen=True)
class Recovery:
    """Means over a split, for each step after the wrong word."""

    distances: list[Interval]
    losses: list[Interval]
    cost: Interval  # the losses of all later words together
    typical: Case  # of the median cost
    worst: Case


def own_mistake(explanation: Explanation, reference: str, place: int, word: str) -> Mistake:
    """What follows when the explanation's model is fed `reference` with `word` at `place`."""
    reader, source, retrieved = given_to(explanation)
    fed = fed_words(reader.vocabulary, reference)
    if not 0 <= place < len(fed):
        raise RetaugError(
            f"The reference has {len(fed)} words; use a place from 0 to {len(fed) - 1}."
        )
    typed = tokenize(word, reader.vocabulary.style)
    if len(typed) != 1:
        raise RetaugError(f"The replacement has {len(typed)} words; type exactly one.")
    (wrong,) = reader.vocabulary.encode(typed)
    if wrong == UNKNOWN:
        raise RetaugError(f"The model does not know {typed[0][:40]!r}; use a more common word.")
    words = reader.references([" ".join(fed)])
    (mistake,) = _followed(reader, source, retrieved, words, [place], [wrong])
    *before, right = words[0, : place + 1].tolist()
    return replace(
        mistake,
        clean_ending=_ending(reader, source, retrieved, [*before, right]),
        wrong_ending=_ending(reader, source, retrieved, [*before, wrong]),
    )


def tried_costs(
    explanation: Explanation, words: Sequence[str], tries: Sequence[tuple[int, str]]
) -> NDArray[np.float32]:
    """What each of several mistakes in these words would cost. A try is a place and a word."""
    reader, source, retrieved = given_to(explanation)
    fed = reader.references([" ".join(words)])
    mistakes = []
    for place, wrong in tries:
        mistakes += _followed(
            reader, source, retrieved, fed, [place], reader.vocabulary.encode([wrong])
        )
    return costs(mistakes)


def split_mistakes(reader: LstmGenerator, split: Split) -> list[Mistake]:
    """A mistake in each example's first reference. Its place is drawn evenly, and the wrong word
    from all the references' words, in the same way for every model of a dataset."""
    words = reader.references([example.targets[0] for example in split.examples])
    numbers = words.cpu().numpy()
    random = np.random.default_rng(0)
    places = random.integers(np.maximum((numbers != PAD).sum(1) - 1, 1)).tolist()
    pool = numbers[numbers > END]
    wrong = []
    for row, place in zip(numbers, places, strict=True):
        others = pool[pool != row[place]]
        wrong.append(int(random.choice(others)) if len(others) else UNKNOWN)
    mistakes = []
    for rows, source, retrieved in reader.batches(split):
        part = slice(rows.start, rows.stop)
        mistakes += _followed(reader, source, retrieved, words[part], places[part], wrong[part])
    return mistakes


def costs(mistakes: Sequence[Mistake]) -> NDArray[np.float32]:
    return np.array([mistake.cost for mistake in mistakes], np.float32)


def summary(mistakes: Sequence[Mistake]) -> Recovery:
    def case(row: int) -> Case:
        return Case(row, mistakes[row].place, mistakes[row].wrong)

    by_cost = np.argsort(costs(mistakes)).tolist()
    return Recovery(
        distances=by_step([mistake.distances[:_STEPS] for mistake in mistakes]),
        losses=by_step([mistake.losses[:_STEPS] for mistake in mistakes]),
        cost=mean_interval(costs(mistakes)),
        typical=case(by_cost[len(by_cost) // 2]),
        worst=case(by_cost[-1]),
    )


def _followed(
    reader: LstmGenerator,
    source: Tensor,
    retrieved: Retrieved | None,
    words: Tensor,
    places: Sequence[int],
    wrong: Sequence[int],
) -> list[Mistake]:
    """Feeds each row of `words` twice: as it is, and with its wrong word in its place."""
    both = torch.stack([words, words], dim=1)  # (inputs, clean and spoiled, steps)
    both[range(len(words)), 1, places] = words.new_tensor(wrong)
    trace = reader.network(source, retrieved, both)
    spelled = reader.vocabulary.words
    mistakes = []
    for row, place in enumerate(places):
        real = words[row] != PAD
        later = slice(place + 1, None)
        clean, spoiled = trace.hidden[row][:, real].cpu().numpy()
        before, after = trace.log_probabilities[row][:, real].cpu().numpy()
        apart = cosine_distance(clean[:, None], clean[None])
        usual = max(apart.sum() / max(apart.size - len(apart), 1), 1e-6)
        mistakes.append(
            Mistake(
                place=place,
                wrong=spelled[wrong[row]],
                later_words=[spelled[n] for n in words[row, real][later].tolist()],
                distances=(cosine_distance(clean, spoiled) / usual)[later],
                losses=(before - after)[later],
            )
        )
    return mistakes


def _ending(
    reader: LstmGenerator, source: Tensor, retrieved: Retrieved | None, fed: list[int]
) -> str:
    """What the model writes after `fed`, greedily. Unlike a prefix, that may hold unknown words."""
    state = reader.network.start(source, retrieved, 1)
    words = [START, *fed]
    for t in range(MAX_WORDS):
        state, step = reader.network.step(state, reader.padded([[words[t]]]))
        if t >= len(fed):
            words.append(int(writable(step.scores, t).argmax()))
            if words[-1] == END:
                break
    return reader.vocabulary.sentence(words[1 + len(fed) :])
