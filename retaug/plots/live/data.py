"""An explanation as the data that view.js draws. It is all ready for JSON, and none is markup."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from retaug.analysis.sources import Sources
from retaug.data.text import FUNCTION_WORDS
from retaug.explanation import Explanation
from retaug.plots.live.cards import bare, cards, input_tokens, pieces
from retaug.plots.shares import Part, attention_parts
from retaug.plots.style import data_uri, differing, shrunk
from retaug.questions.claims import JudgedSentence, status_of
from retaug.questions.task import QUESTIONS
from retaug.questions.verdicts import SentenceEffect, headline, rests_on_no_passage
from retaug.readers.base import Token
from retaug.retrieval.vocabulary import END, SPECIAL
from retaug.tasks import CODE, PHOTOS

Data = dict[str, Any]
_PHOTO_SIDE = 560  # pixels
_OTHER_LABELS = 4  # that are named beside the likeliest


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
    usual: Explanation | None = None,
    photos: Mapping[str, str] = {},
    sentences: Mapping[str, Sequence[SentenceEffect]] = {},
) -> Data:
    """The view of one answer, with its neighbors.

    `before` is the answer as it was before a change. `photos` has the neighbors' data URIs.
    `usual` has the neighbors that this very input gets unless they are swapped.
    """
    before = None if before is explanation else before
    return _input(explanation) | {
        "answers": [_answer(explanation, sources, before)],
        "before": before and _before(before, explanation),
        "cards": cards(explanation, usual or before, photos, sentences),
        "reads": explanation.given is not None,
    }


def comparison_data(rows: Sequence[Row]) -> Data:
    """The view of several answers. Words that differ from the first row's are marked."""
    first = rows[0].explanation
    answers = [
        _answer(row.explanation, row.sources, first) | {"title": row.title, "note": row.note}
        for row in rows
    ]
    # A warning is given once, above the rows, and names its models unless it holds for all.
    warned: dict[str, list[str]] = {}
    for answer in answers:
        for warning in answer["warnings"]:
            warned.setdefault(warning, []).append(answer["title"])
        answer["warnings"] = []
    warnings = [
        warning if len(titles) == len(rows) else f"For “{'”, “'.join(titles)}”: {warning}"
        for warning, titles in warned.items()
    ]
    return _input(first) | {"answers": answers, "warnings": warnings}


def _input(explanation: Explanation) -> Data:
    content = explanation.input
    task = explanation.task
    return {
        "input_noun": task.input_noun,
        "output_noun": task.output_noun,
        "writes": not explanation.reader.labels,
        "of_passages": task is QUESTIONS,
        "withholds_input": task.withholds_input,
        "is_code": task is CODE,
        "photo": None if isinstance(content, str) else data_uri(shrunk(content, _PHOTO_SIDE)),
    }


def _answer(explanation: Explanation, sources: Sources | None, other: Explanation | None) -> Data:
    words = [] if explanation.refusal else _words(explanation, sources, other or explanation)
    labels = explanation.probabilities if explanation.reader.labels else {}
    return {
        "model": explanation.model,
        "refusal": explanation.refusal,
        "words": words,
        "spelt": explanation.output if explanation.output != " ".join(explanation.words) else None,
        "judgement": _judgement(explanation) if explanation.task is QUESTIONS else None,
        "first_word": _first_word(words),
        "other_labels": list(labels.items())[1 : 1 + _OTHER_LABELS],
        "pieces": pieces(explanation) if isinstance(explanation.input, str) else None,
        "warnings": [] if explanation.refusal else _warnings(explanation),
        "conditions": _conditions(explanation),
        "sampled_subsets": sources and sources.errors is not None and sources.subsets,
        "trained_without_input": not sources or sources.met_withheld,
    }


def _judgement(explanation: Explanation) -> Data:
    """Whether the passages support each sentence. A row ends where its sentence does, and so
    also has what stands before that sentence and claims nothing."""
    sentences = [sentence for sentence in explanation.sentences if sentence.words]
    ends = [_end_of(sentence, explanation.words) for sentence in sentences[:-1]]
    ends.append(len(explanation.tokens))
    rows = [
        {
            "status": sentence.status,
            "start": start,
            "end": end,
            "nearest": sentence.nearest,
            "passage": sentence.rank and explanation.context.ids[sentence.rank - 1],
        }
        for sentence, start, end in zip(sentences, [0, *ends], ends, strict=False)
    ]
    return {
        "status": status_of(explanation.sentences),
        "headline": headline(explanation.sentences, rests_on_no_passage(explanation)),
        "sentences": rows,
    }


def _end_of(sentence: JudgedSentence, words: Sequence[str]) -> int:
    """The place after a sentence's last word, which may be a citation's."""
    last_judged = sentence.words[-1]
    ending = sentence.text.split()[-1]
    places = range(last_judged, min(last_judged + len(sentence.text.split()), len(words)))
    return 1 + next((place for place in places if ending in words[place]), last_judged)


def _first_word(words: Sequence[Data]) -> int:
    """The word to open on: a telling one, new if any is, that is likely enough to have a bar."""
    telling = [n for n, word in enumerate(words) if word["bare"] not in FUNCTION_WORDS]
    telling = [n for n in telling if words[n]["changed"]] or telling
    top = max((words[n]["probability"] for n in telling), default=0)
    return next((n for n in telling if words[n]["probability"] >= top / 2), 0)


def _words(explanation: Explanation, sources: Sources | None, other: Explanation) -> list[Data]:
    """Each written word, or the label as one word. Those that `other` lacks are marked."""
    tokens = explanation.tokens
    if explanation.reader.labels:
        tokens = (Token(explanation.output, explanation.probabilities[explanation.output]),)
    parts = attention_parts(explanation)
    changed = differing(explanation.words, other.words)
    is_photo = explanation.task is PHOTOS
    return [
        {
            "text": token.text,
            "bare": bare(token.text),
            "probability": token.probability,
            "changed": n in changed,
            # Of a photo's words, most that would be marked are true.
            "doubtful": None if is_photo else token.doubtful,
            "has_evidence": is_photo and token.doubtful is not None,
            "runners_up": [
                (word, probability)
                for word, probability in (token.runners_up or {}).items()
                if word != SPECIAL[END]
            ],
            "attention": [
                {"kind": part.kind, "name": part.name, "value": part.shares[n]} for part in parts
            ],
            "gated": "gate" in explanation.attention,
            "on_others": _on_others(explanation, n),
            "on_input": _on_input(explanation, n),
            "on_neighbors": _on_neighbors(explanation, parts, n),
            "measured": sources and _measured(sources, n),
        }
        for n, token in enumerate(tokens)
    ]


def _on_neighbors(explanation: Explanation, parts: Sequence[Part], word: int) -> Any:
    """Each neighbor's share of all the attention."""
    retrieved = next((part.shares[word] for part in parts if part.kind == "neighbors"), None)
    if retrieved is None:
        return None
    if explanation.neighbor_attention is not None:
        return _rounded(explanation.neighbor_attention[word] * retrieved)
    return _rounded([retrieved]) if len(explanation.context) == 1 else None


def _on_others(explanation: Explanation, word: int) -> str | None:
    """In words, an attention that goes neither to the input itself nor to neighbors."""
    if "attributes" in explanation.attention:
        weights = explanation.attention["attributes"][word]
        top = list(explanation.attributes)[int(weights.argmax())]
        return f"On detected words: {weights.max():.0%} on “{top}”"
    if "reviews" in explanation.attention:
        weights = explanation.attention["reviews"][word]
        return f"On review steps: {weights.max():.0%} on step {weights.argmax() + 1}"
    return None


def _on_input(explanation: Explanation, word: int) -> Any:
    """The attention on a photo's grid of regions, or on a text's tokens by their place."""
    if not isinstance(explanation.input, str):
        return None if explanation.regions is None else _rounded(explanation.regions[word])
    if explanation.regions is not None:
        return dict(enumerate(_rounded(explanation.regions[word])))
    tokens = enumerate(input_tokens(explanation))
    return {place: token.attention for place, token in tokens if token.attention} or None


def _measured(sources: Sources, word: int) -> Data:
    """A word's sources: the input first, and then the neighbors that were read."""
    errors = None if sources.errors is None else _rounded(sources.errors[word])
    prior = float(sources.prior[word])
    return {"prior": prior, "values": _rounded(sources.values[word]), "errors": errors}


def _rounded(values: Any) -> Any:
    return np.asarray(values, float).round(5).tolist()


def _before(before: Explanation, after: Explanation) -> Data:
    gone = differing(before.words, after.words)
    return {
        "words": [{"text": word, "changed": n in gone} for n, word in enumerate(before.words)],
        "probability": before.probabilities.get(before.output),
        "same": before.output == after.output,
    }


def _warnings(explanation: Explanation) -> list[str]:
    task = explanation.task
    warnings = []
    if explanation.far_from_memory:
        warnings.append(
            f"This {task.input_noun} is far from everything in the memory, farther than nearly all "
            "validation inputs. Distrust the answer."
        )
    if explanation.unknown_words:
        unknown = ", ".join(explanation.unknown_words)
        warnings.append(f"The model does not know, and so leaves out: {unknown}.")
    warnings.append(task.warning(explanation.input))
    return [warning for warning in warnings if warning]


def _conditions(explanation: Explanation) -> list[str]:
    """What was forced on the model."""
    steering = explanation.steering
    kind = explanation.given and explanation.given.kind
    share = steering.share
    noun = "passage" if explanation.task is QUESTIONS else "neighbor"
    conditions = {
        f"random {noun}s": kind == "random",
        f"no {noun}": kind == "none",
        f"attention on the neighbors forced to {share or 0:.0%}": share is not None,
        f"forced to begin with “{steering.prefix}”": steering.prefix,
        "attributes changed": steering.attributes,
        "another prompt": steering.prompt is not None,
        f"edits to the memory: {explanation.memory_edits}": explanation.memory_edits,
    }
    return [text for text, holds in conditions.items() if holds]
