"""Two transformers that read their neighbors in a prompt: a captioner and a classifier.

Each has the `answer` method of the `Reader` protocol, just as a user's own model would.
"""

import math
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from retaug.common.errors import RetaugError
from retaug.common.progress import writing
from retaug.pretrained.protocol import Answer, Example
from retaug.pretrained.transformer import (
    INPUT,
    LOCK,
    REST,
    Pretrained,
    Prompt,
    Run,
    Steps,
    attend_quickly,
    checked_template,
    embedded,
    example_pieces,
    filled,
    inert,
    shares,
)

MOST_TOKENS = 30  # of a caption
_PHOTO_INPUTS = {"pixel_values", "pixel_attention_mask"}

# How many words of a text are read, from its start and from its end.
_INPUT_WORDS = (30, 70)
_EXAMPLE_WORDS = (10, 20)
_CAPTION_WORDS = (40, 10)
_LONGEST_WORD = 40  # characters


class EncodedPhoto(NamedTuple):
    marks: str  # that stand for the photo in a prompt
    vectors: Tensor  # (regions, width)


class VisionLanguageModel:
    """Captions a photo, with the neighbors' captions in its prompt."""

    prompt = (
        "Captions of other photos that look similar:\n{examples}\n\n"
        "Write a short caption for this photo, in one sentence."
    )

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained = pretrained
        self.processor = pretrained.processor()
        self.tokenizer = self.processor.tokenizer
        tile = getattr(self.processor.image_processor, "max_image_size", None)
        if tile:
            self.processor.image_processor.do_image_splitting = False  # one tile, and not 17
            self.processor.image_processor.size = tile
        inputs = self._processed(Image.new("RGB", (64, 64)))
        if inputs.keys() - _PHOTO_INPUTS - {"input_ids", "attention_mask"}:
            raise RetaugError(
                f"{pretrained.name} places a photo in a way of its own; choose another."
            )
        self._encoded = lru_cache(maxsize=8)(self._encode)  # so that a swap encodes nothing

    def chat(self, has_examples: bool) -> str:
        """The prompt as a chat, with the processor's mark for the photo and the examples' slot."""
        text = inert(self.tokenizer, checked_template(self.prompt, has_examples, ["{examples}"]))
        content = [{"type": "image"}, {"type": "text", "text": text.replace("{input}", "")}]
        turn = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(turn, add_generation_prompt=True))

    @torch.no_grad()
    def answer(
        self, source: Image.Image, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        with LOCK:
            photo = self._encoded(source.size, source.tobytes())
            prompt = self._filled(photo, examples)
            is_region = np.equal(prompt.tokens, self.pretrained.config.image_token_id)
            prompt.owners[is_region] = INPUT
            vectors = embedded(self.pretrained.model, prompt.tokens)
            vectors[0, is_region] = photo.vectors
            run = Run(self.pretrained, prompt, MOST_TOKENS, vectors)
            if words is None:
                spellings, steps = self._write(run, prompt)
                words = [self.tokenizer.decode(spelling).strip() for spelling in spellings]
            else:
                spellings = [_spelling(self.tokenizer, f" {word}") for word in words]
                steps = run.feed([prompt.tokens[-1], *_joined(spellings)][:-1])
        tokens = _joined(spellings)
        lengths = [len(spelling) for spelling in spellings]
        by_word = steps.probabilities[range(len(tokens)), tokens].split(lengths)
        attention = torch.stack([part.mean(1) for part in steps.attention.split(lengths, 1)], 1)
        regions = attention[..., is_region]  # (layers, words, regions)
        side = math.isqrt(regions.shape[2])
        return Answer(
            words,
            torch.stack([probabilities.prod() for probabilities in by_word]),
            regions=regions.unflatten(2, (side, side)) if side**2 == regions.shape[2] else None,
            **shares(prompt, attention, len(examples)),
        )

    def _filled(self, photo: EncodedPhoto, examples: Sequence[Example]) -> Prompt:
        chat = self.chat(bool(examples)).replace(self.processor.image_token, "{input}")
        captions = [_shortened(example.target, *_CAPTION_WORDS) for example in examples]
        listed = example_pieces([inert(self.tokenizer, caption) for caption in captions], "\n")
        return filled(self.tokenizer, chat, [(photo.marks, REST)], listed)

    def _write(self, run: Run, prompt: Prompt) -> tuple[list[list[int]], Steps]:
        """Writes greedily, to the end of the first sentence. Gives each word's tokens."""
        ends = np.ravel(run.model.generation_config.eos_token_id).tolist()
        ends += self.tokenizer.all_special_ids
        spellings: list[list[int]] = []
        steps = []
        token = prompt.tokens[-1]
        for _ in range(MOST_TOKENS):
            step = run.feed([token])
            token = int(step.probabilities.argmax())
            text = self.tokenizer.decode(token)
            if token in ends or (spellings and "\n" in text):
                break
            opens_word = text[:1].isspace() or self.tokenizer.convert_ids_to_tokens(token)[0] == "▁"
            if opens_word or not spellings:
                spellings.append([])
            spellings[-1].append(token)
            steps.append(step)
            writing.get()(self.tokenizer.decode(_joined(spellings)).strip())
            if text.endswith((".", "!", "?")) and len(spellings) > 1:
                break
        if not spellings:
            raise RetaugError("The model wrote nothing; give it another prompt.")
        return spellings, Steps.joined(steps)

    def _processed(self, photo: Image.Image) -> Any:
        mark = self.processor.image_token
        return self.processor(
            text=mark, images=[photo], add_special_tokens=False, return_tensors="pt"
        )

    def _encode(self, size: tuple[int, int], pixels: bytes) -> EncodedPhoto:
        model = self.pretrained.model
        inputs = self._processed(Image.frombytes("RGB", size, pixels))
        of_photo = {name: inputs[name].to(model.device) for name in _PHOTO_INPUTS & inputs.keys()}
        attend_quickly(model)
        vectors = model.get_image_features(**of_photo).pooler_output[0]
        return EncodedPhoto(self.tokenizer.decode(inputs["input_ids"][0]), vectors)


class LanguageModel:
    """Labels a text: it reads labelled examples, and gives the likelihood of each label."""

    prompt = "Each text is labelled {labels}.\n\n{examples}\n\nText: {input}\nLabel:"

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained = pretrained
        self.tokenizer = pretrained.tokenizer()

    def filled(self, text: str, examples: Sequence[Example], labels: Sequence[str]) -> Prompt:
        tokenizer = self.tokenizer
        template = checked_template(self.prompt, bool(examples), ("{examples}", "{input}"))
        named = " or ".join(labels).replace("{", "(").replace("}", ")")
        template = inert(tokenizer, template.rstrip(" ").replace("{labels}", named))
        shown = [
            f"Text: {_shortened(example.text, *_EXAMPLE_WORDS)}\nLabel: {example.target}"
            for example in examples
        ]
        listed = example_pieces([inert(tokenizer, example) for example in shown], "\n\n")
        start = tokenizer.decode(tokenizer("")["input_ids"][:1])  # if it wants a mark there
        source = [(inert(tokenizer, _shortened(text, *_INPUT_WORDS)), INPUT)]
        return filled(tokenizer, start + template, source, listed)

    @torch.no_grad()
    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        assert words is not None
        with LOCK:
            prompt = self.filled(source, examples, words)
            texts = [inert(self.tokenizer, f" {word}") for word in words]
            labels = [_spelling(self.tokenizer, text) for text in texts]
            run = Run(self.pretrained, prompt, max(map(len, labels)))
            first = run.feed(prompt.tokens[-1:])
            likelihoods = first.probabilities[0, [label[0] for label in labels]].log()
            # "billing error" is never likelier than "billing", unless the line must end there.
            must_end = any(short == long[: len(short)] for short, long in permutations(labels, 2))
            for row, label in enumerate(labels):
                likelihoods[row] += self._rest_of(run, label, must_end)
        attention = shares(prompt, first.attention.expand(-1, len(words), -1), len(examples))
        read = _kept_words(source, *_INPUT_WORDS)
        return Answer(words, likelihoods.softmax(0), read=read, **attention)

    def _rest_of(self, run: Run, label: list[int], must_end: bool) -> Tensor | float:
        """The log-likelihood of a label after its first token."""
        fed = label if must_end else label[:-1]
        if not fed:
            return 0.0
        table = run.branch().feed(fed).probabilities
        rest = table[range(len(label) - 1), label[1:]].log().sum()
        return rest + table[-1, self._line_ends].sum().log() if must_end else rest

    @cached_property
    def _line_ends(self) -> list[int]:
        """The tokens that begin with a line break, and the end of the text."""
        texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return [
            token
            for token, text in enumerate(texts)
            if token == self.tokenizer.eos_token_id or text.lstrip(" ").startswith("\n")
        ]


def _spelling(tokenizer: Any, text: str) -> list[int]:
    return list(tokenizer.encode(text, add_special_tokens=False))


def _joined(spellings: Sequence[Sequence[int]]) -> list[int]:
    return [token for spelling in spellings for token in spelling]


def _kept_words(text: str, first: int, last: int) -> list[tuple[int, int]]:
    """Where a text's first and last words stand, since a verdict often comes at the end."""
    spans = [
        (word.start(), min(word.end(), word.start() + _LONGEST_WORD))
        for word in re.finditer(r"\S+", text)
    ]
    return spans if len(spans) <= first + last else [*spans[:first], *spans[-last:]]


def _shortened(text: str, first: int, last: int) -> str:
    words = [text[start:end] for start, end in _kept_words(text, first, last)]
    is_cut = len(text.split(maxsplit=first + last)) > first + last
    return " ".join([*words[:first], *(["..."] if is_cut else []), *words[first:]])
