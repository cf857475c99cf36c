"""Fills a prompt, and keeps track of which token came from where."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from retaug.errors import RetaugError

REST, INPUT = -1, 0  # the owners of tokens; the examples count from 1
MAX_PROMPT, _LONGEST = 2000, 40  # characters: of a prompt, and of a word
Piece = tuple[str, int]  # a text, and its owner


class Prompt(NamedTuple):
    tokens: list[int]
    owners: NDArray[np.int64]


def trimmed(template: str, has_examples: bool, needed: Sequence[str]) -> str:
    """With no examples, the paragraph that would introduce them is left out."""
    if len(template) > MAX_PROMPT or any(template.count(slot) != 1 for slot in needed):
        raise RetaugError(
            f"A prompt holds {' and '.join(needed)} once, and at most {MAX_PROMPT:,} characters."
        )
    if has_examples:
        return template
    alone = (p for p in template.split("\n\n") if "{examples}" not in p or "{input}" in p)
    return "\n\n".join(alone)


def filled(
    tokenizer: Any, text: str, source: list[Piece], examples: list[Piece], marks: bool = False
) -> Prompt:
    """`marks` adds the special tokens that the tokenizer wants around a text."""
    slots = {"{input}": source, "{examples}": examples}
    parts = re.split(r"(\{input\}|\{examples\})", text)
    pieces = [piece for part in parts for piece in slots.get(part, [(part, REST)])]
    by_character = np.repeat([owner for _, owner in pieces], [len(text) for text, _ in pieces])
    whole = "".join(text for text, _ in pieces)
    found = tokenizer(whole, add_special_tokens=marks, return_offsets_mapping=True)
    ends = np.array([end for _, end in found["offset_mapping"]], np.int64)
    return Prompt(found["input_ids"], np.where(ends > 0, by_character[ends - 1], REST))


def inert(tokenizer: Any, text: str) -> str:
    """A user's "<image>" must stay text, and not become the model's own mark."""
    for mark in tokenizer.get_added_vocab():
        if mark.strip() and mark in text:
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
    return text


def kept(text: str, first: int, last: int) -> list[tuple[int, int]]:
    """Where its first and last words stand, since a verdict often comes at the end."""
    words = [(m.start(), min(m.end(), m.start() + _LONGEST)) for m in re.finditer(r"\S+", text)]
    return words if len(words) <= first + last else [*words[:first], *words[-last:]]


def shortened(text: str, first: int, last: int) -> str:
    words = [text[start:end] for start, end in kept(text, first, last)]
    gap = ["..."] if len(text.split(maxsplit=first + last)) > first + last else []
    return " ".join([*words[:first], *gap, *words[first:]])
