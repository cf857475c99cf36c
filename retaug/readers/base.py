"""What every reader takes, gives and can do. Light: it imports no network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from retaug.common.errors import RetaugError
from retaug.data.text import respelled
from retaug.retrieval.catalog import Content
from retaug.retrieval.vocabulary import UNKNOWN, Vocabulary
from retaug.tasks.task import Encoded, Task

if TYPE_CHECKING:
    from retaug.retrieval.memory import Memory

Array = NDArray[np.float32]
RetrievalPath = Literal["initial_memory", "attention"]  # by which a neighbor reaches an LSTM
MAX_BEAM = 10
TYPED = "typed"  # the id of a target that the user typed


@dataclass(frozen=True, eq=False)
class Context:
    """The neighbors that are read, nearest first, and whether the input is withheld."""

    ids: tuple[str, ...] = ()
    targets: tuple[Any, ...] = field(default=(), repr=False)  # in the reader's own form
    withheld: bool = False

    def __len__(self) -> int:
        return len(self.ids)

    def keeping(self, positions: Iterable[int], withheld: bool = False) -> "Context":
        kept = list(positions)
        ids, targets = (tuple(part[n] for n in kept) for part in (self.ids, self.targets))
        return Context(ids, targets, withheld)


@dataclass(frozen=True)
class Steering:
    """What a user can force on a reader. `Model.explain` documents the options."""

    share: float | None = None
    beam: int | None = None
    prefix: str = ""
    attributes: Mapping[str, float] = field(default_factory=dict)
    prompt: str | None = None
    layer: int | None = None
    cut: RetrievalPath | None = None  # gets no neighbor, so that its effect can be measured

    def __post_init__(self) -> None:
        if not isinstance(self.prefix, str) or not isinstance(self.prompt, str | None):
            raise RetaugError("A prefix and a prompt are given as text; pass strings.")
        if not isinstance(self.attributes, Mapping):
            raise RetaugError("Attributes are given with probabilities, as in {'dog': 0}.")
        if self.share is not None and not (isinstance(self.share, Real) and 0 <= self.share <= 1):
            raise RetaugError(f"The share is {self.share!r}; use a value from 0 to 1.")
        if not isinstance(self.beam, Integral | None):
            raise RetaugError(f"beam is {self.beam!r}; give a whole number.")
        if self.beam is not None and not 1 <= self.beam <= MAX_BEAM:
            raise RetaugError(f"The beam is {self.beam}; use 1 to {MAX_BEAM}.")

    @property
    def used(self) -> list[str]:
        """The options that are set. Any reader can be greedy, so a beam of one is none."""
        unset: tuple[object, ...] = (None, "", {})
        return [n for n, v in vars(self).items() if v not in unset and (n, v) != ("beam", 1)]


UNSTEERED = Steering()


@dataclass(frozen=True)
class Token:
    """A word that a model wrote, or one of a text or of code that it was shown."""

    text: str
    probability: float | None = None
    retrieved_share: float | None = None
    runners_up: dict[str, float] | None = None
    attention: float | None = None  # None for a word that the classifier did not read
    span: tuple[int, int] | None = None  # in Explanation.input
    copied: float | None = None  # the part of its probability that came by copying
    copied_from: str | None = None  # mostly: a neighbor's id, "typed" or "input"
    doubtful: bool | None = None  # no photo or passage supports it; None where that is not judged
    support: float | None = None  # how far the passages raise its log-probability
    unread: bool | None = None  # True for a word of the input that never reached the model


@dataclass(frozen=True, eq=False)
class WordMap:
    """How each written word's retrieved share divides among the words that were retrieved."""

    words: tuple[str, ...]  # most drawn on first
    weights: Array  # (written words, these words); rows sum to 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Output:
    """One answer. What a reader does not have stays empty; a label counts as one word."""

    output: str
    probabilities: dict[str, float]  # of every label, or of each beam's caption; the output first
    refusal: str | None = None  # why the input cannot be read: to be shown in place of the answer
    tokens: tuple[Token, ...] = field(default=(), repr=False)
    retrieved_share: float | None = None  # for a caption, the mean over its words
    # (words, neighbors): how the retrieved share divides. Rows sum to 1.
    neighbor_attention: Array | None = field(default=None, repr=False)
    # (words written or read, width)
    hidden: Array = field(default_factory=lambda: np.empty((0, 0), np.float32), repr=False)
    regions: Array | None = field(default=None, repr=False)  # (words, rows, columns or source)
    word_map: WordMap | None = field(default=None, repr=False)
    source: tuple[Token, ...] = field(default=(), repr=False)  # the code that was read
    beliefs: Array | None = field(default=None, repr=False)  # (pixels, labels)
    attributes: dict[str, float] = field(default_factory=dict)  # the likeliest that were detected
    # All that it weighed, by its own names, with a row for each word.
    attention: dict[str, Array] = field(default_factory=dict, repr=False)
    layers: int = field(default=0, repr=False)  # of a transformer's attention
    sentences: tuple[Any, ...] = field(default=(), repr=False)  # each with a judgement on it


@dataclass(frozen=True, eq=False)
class BaseReader(ABC):
    """Answers an input, given neighbors. It knows nothing of how they were found."""

    name: str
    task: Task
    labels = tuple[str, ...]()  # none, if it writes

    @abstractmethod
    def generate(
        self, sources: Sequence[Encoded], contexts: Sequence[Context], steering: Steering
    ) -> list[Output]:
        """Answers each source in its context. Only a batch of one is sure to get the optional
        fields, which would take much memory for many."""

    @abstractmethod
    def score(
        self, source: Encoded, contexts: Sequence[Context], words: Sequence[str], steering: Steering
    ) -> Array:
        """(contexts, words): each word's log-probability after those before it; or a label's."""

    @abstractmethod
    def context(self, memory: "Memory", rows: Sequence[int]) -> Context:
        """What this reader reads of these entries of a memory."""

    @abstractmethod
    def typed_context(self, memory: "Memory", texts: Sequence[str], rows: Sequence[int]) -> Context:
        """Captions or labels in place of those of the nearest `rows`. Refuses unreadable ones."""

    @abstractmethod
    def with_targets(self, entries: "Memory", targets: Sequence[Sequence[str]]) -> "Memory":
        """Gives new entries their captions or their label, in the form that it reads."""

    @property
    @abstractmethod
    def options(self) -> set[str]:
        """The fields of `Steering` that it heeds."""

    @abstractmethod
    def budget(self, source: Encoded) -> int:
        """How many contexts it can score while a user waits."""

    @property
    def reads_neighbors(self) -> bool:
        return True

    @property
    def batch_size(self) -> int:
        """How many inputs `generate` is best given at once."""
        return 1

    @property
    def takes_any_labels(self) -> bool:
        """Whether its `labels` can be replaced, with no training."""
        return False

    @property
    def trained_without_input(self) -> bool:
        """Whether its training is known to have withheld some inputs."""
        return False

    @property
    def prompt(self) -> str | None:
        return None

    @property
    def memory_note(self) -> str:
        """What it leaves unread of the entries that a user adds."""
        return ""

    def check(self, steering: Steering) -> None:
        for option in steering.used:
            if option not in self.options:
                raise RetaugError(f"{self.name} {_LACKS[option]}.")

    def check_memory(self, memory: "Memory") -> None:
        if tuple(memory.labels) != self.labels:
            raise RetaugError(f"That memory lacks the targets that {self.name} reads.")

    def with_new_words(self, texts: Iterable[str]) -> Self:
        """This reader with the words of these captions, if it can take new words in."""
        return self

    def unknown_words(self, texts: Iterable[str]) -> tuple[str, ...]:
        """The words of these captions that never reach it."""
        return ()

    def respelled(self, output: Output, context: Context, memory: "Memory") -> Output:
        """The output, with any name from one of the user's own captions spelt as it is there."""
        if self.task.style != "caption" or memory.added is None:
            return output
        rows = memory.rows
        added = [name for name in context.ids if name in rows and memory.added[rows[name]]]
        captions = [caption for entry in memory.entries(added) for caption in entry.captions]
        beams = {respelled(text, captions): p for text, p in output.probabilities.items()}
        return replace(output, output=respelled(output.output, captions), probabilities=beams)

    @property
    def far_percentile(self) -> int:
        """Of validation inputs' remoteness. Past it, an answer gets a warning."""
        return self.task.far_percentile

    def remoteness(self, distance: float, content: object) -> float:
        """How unlike the memory an input is, given the distance to its nearest neighbor."""
        return distance

    def alike(self, context: Context) -> Sequence[int]:
        """A number for each neighbor, equal for those that it cannot tell apart."""
        return range(len(context))

    def entries(self, memory: "Memory", ids: Sequence[str]) -> Iterator[Content]:
        """These entries, as far as it reads them."""
        return memory.entries(ids)

    def label_id(self, label: str) -> int:
        alike = [n for n, name in enumerate(self.labels) if name.lower() == label.strip().lower()]
        if label not in self.labels and len(alike) != 1:
            raise RetaugError(f"There is no label {label!r}; use one of {', '.join(self.labels)}.")
        return self.labels.index(label) if label in self.labels else alike[0]

    def ranked(self, probabilities: Sequence[float]) -> dict[str, float]:
        """The probabilities by label, the likeliest first."""
        return dict(sorted(zip(self.labels, probabilities, strict=True), key=lambda pair: -pair[1]))


@dataclass(frozen=True, eq=False)
class DatasetReader(BaseReader):
    """A reader that was made for a dataset, and knows its words and its labels."""

    vocabulary: Vocabulary  # it also numbers a memory's keywords
    labels: tuple[str, ...] = field()

    def remoteness(self, distance: float, content: object) -> float:
        """A text's is stretched by its unknown words: an encoder puts any language somewhere."""
        if not self.labels:
            return distance
        token_ids = self.task.token_ids(content, self.vocabulary) or [UNKNOWN]
        return distance * (1 + float(np.mean(np.equal(token_ids, UNKNOWN))))

    def entries(self, memory: "Memory", ids: Sequence[str]) -> Iterator[Content]:
        """These entries, with the keywords that the memory holds of each."""
        if "words" not in memory.targets:
            return memory.entries(ids)
        table = memory.target("words", np.array([*map(memory.row, ids)], np.int64)).tolist()
        keywords = (tuple(self.vocabulary.sentence(row).split()) for row in table)
        return (replace(e, keywords=k) for e, k in zip(memory.entries(ids), keywords, strict=True))


_LACKS = {
    "share": "has no retrieved share; use a model with both levels",
    "beam": "has no beam to widen; leave out the options for the LSTM captioners",
    "prefix": "cannot be made to begin with words; leave out the options for the LSTM captioners",
    "attributes": "detects no attributes; use lstm-a5 or semantic-attention",
    "prompt": "has no prompt; that is a transformer's",
    "layer": "has no layers to choose from; those are a transformer's",
    "cut": "gets its neighbors by one path only",
}
