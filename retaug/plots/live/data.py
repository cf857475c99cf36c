"""An explanation as the data that view.js draws. It is all ready for JSON, and none is markup."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from retaug.analysis.sources import Sources
from retaug.data.text import FUNCTION_WORDS
from retaug.explanation import Explanation
from retaug.plots.live.cards import bare, cards, input_tokens, pieces
from retaug.plots.shares import attention_parts
from retaug.plots.style import data_uri, differing, shrunk
from retaug.questions.verdicts import SentenceEffect
from retaug.readers.base import Token
from retaug.retrieval.vocabulary import END, SPECIAL
from retaug.tasks import CODE

Data = dict[str, Any]
_PHOTO_SIDE, _OTHER_LABELS = 560, 4


class Row(NamedTuple):
    """One of several models' answers to an input."""

    title: str
    note: str
    explanation: Explanation
    sources: Sources | None = None


def view_data(
    explanation: Explanation,
    sources: Sources | None = None,
    before: Explanation | None = None,
    *,
    photos: Mapping[str, str] = {},
    sentences: Mapping[str, Sequence[SentenceEffect]] = {},
) -> Data:
    """`before` is the answer as it was before a change. `photos` has the neighbors' data URIs."""
    before = None if before is explanation else before
    return _input(explanation) | {
        "answers": [_answer(explanation, sources, before)],
        "before": before and _before(before, explanation),
        "cards": cards(explanation, before, photos, sentences),
        "reads": explanation.given is not None,
    }


def comparison_data(rows: Sequence[Row]) -> Data:
    """Words that differ from the first row's are marked."""
    first = rows[0].explanation
    return _input(first) | {
        "answers": [
            _answer(row.explanation, row.sources, first) | {"title": row.title, "note": row.note}
            for row in rows
        ]
    }


def _input(explanation: Explanation) -> Data:
    content, task = explanation.input, explanation.task
    return {
        "input_noun": task.input_noun,
        "output_noun": task.output_noun,
        "writes": task.writes,
        "of_passages": not task.has_targets,
        "withholds_input": task.withholds_input,
        "is_code": task is CODE,
        "photo": None if isinstance(content, str) else data_uri(shrunk(content, _PHOTO_SIDE)),
    }


def _answer(explanation: Explanation, sources: Sources | None, other: Explanation | None) -> Data:
    words = [] if explanation.refusal else _words(explanation, sources, other or explanation)
    others = {} if explanation.task.writes else explanation.probabilities
    return {
        "model": explanation.model,
        "refusal": explanation.refusal,
        "words": words,
        "spelt": explanation.output if explanation.output != " ".join(explanation.words) else None,
        "first_word": _first_word(words),
        "other_labels": list(others.items())[1 : 1 + _OTHER_LABELS],
        "pieces": pieces(explanation) if isinstance(explanation.input, str) else None,
        "warnings": [] if explanation.refusal else _warnings(explanation),
        "conditions": _conditions(explanation),
        "sampled_subsets": sources and sources.errors is not None and sources.subsets,
        "met_withheld": not sources or sources.met_withheld,
    }


def _first_word(words: Sequence[Data]) -> int:
    """The one to open on: a telling word, new if any is, that is likely enough to have a bar."""
    telling = [n for n, word in enumerate(words) if word["bare"] not in FUNCTION_WORDS]
    telling = [n for n in telling if words[n]["changed"]] or telling
    top = max((words[n]["probability"] for n in telling), default=0)
    return next((n for n in telling if words[n]["probability"] >= top / 2), 0)


def _words(explanation: Explanation, sources: Sources | None, other: Explanation) -> list[Data]:
    label = Token(explanation.output, explanation.probabilities[explanation.output])
    tokens = explanation.tokens if explanation.task.writes else (label,)
    parts, changed = attention_parts(explanation), differing(explanation.words, other.words)
    retrieved = next((part.shares for part in parts if part.kind == "neighbors"), None)
    among = explanation.neighbor_attention
    if among is None and len(explanation.context) == 1:
        among = np.ones((len(tokens), 1), np.float32)
    return [
        {
            "text": token.text,
            "bare": bare(token.text),
            "probability": token.probability,
            "changed": n in changed,
            "doubtful": token.doubtful,
            "runners_up": [r for r in (token.runners_up or {}).items() if r[0] != SPECIAL[END]],
            "attention": [{"kind": p.kind, "name": p.name, "value": p.shares[n]} for p in parts],
            "on_input": _on_input(explanation, n),
            "on_neighbors": None
            if among is None or not retrieved
            else _short(among[n] * retrieved[n]),
            "measured": sources and _measured(sources, n),
        }
        for n, token in enumerate(tokens)
    ]


def _on_input(explanation: Explanation, word: int) -> Any:
    """The attention on a photo's grid of regions, or on a text's tokens by their place."""
    if not isinstance(explanation.input, str):
        return None if explanation.regions is None else _short(explanation.regions[word])
    if explanation.regions is not None:
        return dict(enumerate(_short(explanation.regions[word])))
    tokens = enumerate(input_tokens(explanation))
    return {place: token.attention for place, token in tokens if token.attention} or None


def _measured(sources: Sources, word: int) -> Data:
    """`values` and `errors` have the input first, and then the neighbors that were read."""
    errors = None if sources.errors is None else _short(sources.errors[word])
    prior = float(sources.prior[word])
    return {"prior": prior, "values": _short(sources.values[word]), "errors": errors}


def _short(values: Any) -> Any:
    return np.asarray(values, float).round(5).tolist()


def _before(before: Explanation, after: Explanation) -> Data:
    gone = differing(before.words, after.words)
    return {
        "words": [{"text": word, "changed": n in gone} for n, word in enumerate(before.words)],
        "probability": before.probabilities.get(before.output),
        "same": before.output == after.output,
    }


def _warnings(explanation: Explanation) -> list[str]:
    task, found = explanation.task, []
    if explanation.far_from_memory:
        found.append(
            f"This {task.input_noun} is far from everything in the memory, farther than at least "
            f"{task.far_percentile}% of validation inputs. Distrust the answer."
        )
    if explanation.unknown_words:
        unknown = ", ".join(explanation.unknown_words)
        found.append(f"The model does not know, and so leaves out: {unknown}.")
    return [*found, *filter(None, [task.warning(explanation.input)])]


def _conditions(explanation: Explanation) -> list[str]:
    """What was forced on the model."""
    steering, kind = explanation.steering, explanation.given and explanation.given.kind
    conditions = {
        "random neighbors": kind == "random",
        "no neighbor": kind == "none",
        f"attention on the neighbors forced to {steering.share or 0:.0%}": steering.share
        is not None,
        f"forced to begin with “{steering.prefix}”": steering.prefix,
        "attributes changed": steering.attributes,
        "another prompt": steering.prompt is not None,
        f"edits to the memory: {explanation.memory_edits}": explanation.memory_edits,
    }
    return [text for text, holds in conditions.items() if holds]
