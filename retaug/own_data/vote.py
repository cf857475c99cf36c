"""The model "vote": a text gets the label that its nearest neighbors have. Nothing is trained."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from typing import NamedTuple

import numpy as np

from retaug.analysis.sources import shapley_weights
from retaug.model import Model
from retaug.pretrained.models import HOSTS, ExternalCard
from retaug.readers.base import TYPED, Array, Context, DatasetReader, Output, Steering, Token
from retaug.retrieval.memory import Memory
from retaug.retrieval.packed import unit
from retaug.retrieval.retriever import Query
from retaug.store import checkpoints
from retaug.store.cards import find_card
from retaug.tasks import REVIEWS
from retaug.tasks.task import Encoded

VOTE = "vote"
_VOTERS = 8
_TEMPERATURE = 0.05  # a neighbor whose cosine is higher by this much counts e times as much
_AT_ONCE = 2048  # entries


class Ballot(NamedTuple):
    label: int
    key: bytes  # float32; as bytes, a ballot can be hashed and compared


@dataclass(frozen=True, eq=False)
class VoteReader(DatasetReader):
    """A label's probability is its share of the votes, each weighed by exp(cosine / 0.05).

    It never reads the text itself, so withholding that changes nothing.
    """

    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        outputs = []
        for source, context in zip(sources, contexts, strict=True):
            ranked = self.ranked(self._shares(source, [context])[0].tolist())
            spans = self.task.spans(source.content)
            tokens = tuple(Token(word, span=(start, end)) for word, start, end in spans)
            outputs.append(Output(output=next(iter(ranked)), probabilities=ranked, tokens=tokens))
        return outputs

    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        shares = self._shares(source, contexts)[:, [self.label_id(word) for word in words]]
        return np.asarray(np.log(shares.clip(1e-30)), np.float32)

    def _shares(self, source: Encoded, contexts: Sequence[Context]) -> np.ndarray:
        """(contexts, labels). With no neighbor, all labels are equally likely."""
        query = source.key / np.linalg.norm(source.key)
        cast = [ballot for context in contexts for ballot in context.targets]
        weights = {
            ballot: np.exp(float(np.frombuffer(ballot.key, np.float32) @ query) / _TEMPERATURE)
            for ballot in set(cast)
        }
        votes = np.full((len(contexts), len(self.labels)), 1e-30)
        rows = np.repeat(np.arange(len(contexts)), [len(context) for context in contexts])
        columns = np.array([ballot.label for ballot in cast], int)
        np.add.at(votes, (rows, columns), [weights[ballot] for ballot in cast])
        return np.asarray(votes / votes.sum(1, keepdims=True))

    def context(self, memory: Memory, rows: Sequence[int]) -> Context:
        keys = unit(memory.keys[np.array(rows, np.int64)]).astype(np.float32)
        labels = memory.target_rows[list(rows)].tolist()
        ballots = map(Ballot, labels, (key.tobytes() for key in keys))
        return Context(tuple(memory.ids[row] for row in rows), tuple(ballots))

    def typed_context(self, memory: Memory, texts: Sequence[str], rows: Sequence[int]) -> Context:
        """The nearest neighbors vote for the typed labels, in turn."""
        labels = cycle([self.label_id(text) for text in texts])
        ballots = [Ballot(next(labels), key) for _, key in self.context(memory, rows).targets]
        return Context((TYPED,) * len(ballots), tuple(ballots))

    def with_targets(self, entries: Memory, targets: Sequence[Sequence[str]]) -> Memory:
        classes = np.array([self.label_id(labels[0]) for labels in targets], np.int32)
        return replace(entries, labels=self.labels, target_rows=classes)

    def budget(self, source: Encoded) -> int:
        return int(2 ** (_VOTERS + 1))

    @property
    def options(self) -> set[str]:
        return set()

    @property
    def batch_size(self) -> int:
        return 256

    @property
    def takes_any_labels(self) -> bool:
        return True

    @property
    def trained_without_input(self) -> bool:
        return True


def worth_to_entries(model: Model, without: Collection[str]) -> dict[str, float]:
    """Each entry's worth to the vote, if the other entries serve as its cases.

    Those whose id is in `without` do not serve. All subsets of many cases are voted on at once.
    """
    memory = model.memory
    serving = np.array([row for name, row in memory.rows.items() if name not in without], int)
    worth = np.zeros(len(memory))
    for start in range(0, len(serving), _AT_ONCE):
        rows = serving[start : start + _AT_ONCE]
        keys = memory.keys[rows]
        queries = [Query(key, memory.ids[row]) for key, row in zip(keys, rows, strict=True)]
        voters = model.retriever.nearest(queries, _VOTERS).rows  # (cases, voters)
        their_keys = unit(memory.keys[voters.ravel()]).reshape(*voters.shape, -1)
        cosines = np.einsum("cvd,cd->cv", their_keys, unit(keys)).astype(float)
        votes = np.exp(cosines / _TEMPERATURE)
        agrees = memory.target_rows[voters] == memory.target_rows[rows, None]
        present, weights = shapley_weights(voters.shape[1])
        shares = np.full((len(rows), len(present)), 1 / len(model.labels))
        shares[:, 1:] = ((votes * agrees) @ present[1:].T) / (votes @ present[1:].T)
        np.add.at(worth, voters, shares @ weights)
    return dict(zip(memory.ids, worth.tolist(), strict=True))


def vote_card() -> ExternalCard:
    host = find_card(HOSTS[REVIEWS.name])
    idea = f"The {_VOTERS} nearest examples vote with their labels, and a nearer one counts more."
    return ExternalCard(VOTE, "A vote of the neighbors", idea, host.data, host, neighbors=_VOTERS)


def load_vote(encoder: str | None = None) -> Model:
    """Over IMDB's reviews until it gets another memory. With another `encoder`, over nothing."""
    card = vote_card()
    assert card.host is not None
    vocabulary, retriever = checkpoints.load_retriever(card.host)
    labels = tuple(retriever.memory.labels)
    if encoder:
        empty = Memory.of(encoder, [], np.empty((0, 1), np.float32), labels=labels)
        retriever = replace(retriever, memory=empty, far_distance=None)
        card = replace(card, data=replace(card.data, encoder=encoder))
    reader = VoteReader(VOTE, REVIEWS, vocabulary, labels)
    return Model(card, replace(retriever, k=_VOTERS, exclude_group=True), reader)
