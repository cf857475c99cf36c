"""A vision-language model as a captioner, with the neighbors' captions in its prompt.

A causal language model as a classifier: labelled examples, then the likelihood of each label.
"""

import math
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
from retaug.pretrained import transformer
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
    embedded,
    inert,
    shares,
    shortened,
)

MOST_TOKENS = 30
_OF_PHOTO = {"pixel_values", "pixel_attention_mask"}


class EncodedPhoto(NamedTuple):
    marks: str  # that stand for the photo in a prompt
    vectors: Tensor  # (regions, width)


class VisionLanguageModel:
    prompt = (
        "Captions of other photos that look similar:\n{examples}\n\n"
        "Write a short caption for this photo, in one sentence."
    )

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained, self.processor = pretrained, pretrained.processor()
        self.tokenizer = self.processor.tokenizer
        if tile := getattr(self.processor.image_processor, "max_image_size", None):
            self.processor.image_processor.do_image_splitting = False  # one tile, and not 17
            self.processor.image_processor.size = tile
        given = self._processed(Image.new("RGB", (64, 64)))
        if given.keys() - _OF_PHOTO - {"input_ids", "attention_mask"}:
            raise RetaugError(
                f"{pretrained.name} places a photo in a way of its own; choose another."
            )
        self._encoded = lru_cache(maxsize=8)(self._encode)  # so that a swap encodes nothing

    def chat(self, examples: bool) -> str:
        """With the processor's mark for the photo, and the slot for the examples."""
        text = inert(self.tokenizer, transformer.trimmed(self.prompt, examples, ["{examples}"]))
        content = [{"type": "image"}, {"type": "text", "text": text.replace("{input}", "")}]
        turn = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(turn, add_generation_prompt=True))

    def listed(self, examples: Sequence[Example]) -> list[transformer.Piece]:
        lines = (inert(self.tokenizer, shortened(one.target, 40, 10)) for one in examples)
        return [p for n, line in enumerate(lines, 1) for p in (("\n", REST), (line, n))][1:]

    @torch.no_grad()
    def answer(
        self, source: Image.Image, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        with LOCK:
            photo = self._encoded(source.size, source.tobytes())
            chat = self.chat(bool(examples)).replace(self.processor.image_token, "{input}")
            prompt = transformer.filled(
                self.tokenizer, chat, [(photo.marks, REST)], self.listed(examples)
            )
            regions = np.equal(prompt.tokens, self.pretrained.config.image_token_id)
            prompt.owners[regions] = INPUT
            vectors = embedded(self.pretrained.model, prompt.tokens)
            vectors[0, regions] = photo.vectors
            run = Run(self.pretrained, prompt, MOST_TOKENS, vectors)
            if words is None:
                spelt, steps = self._write(run, prompt)
                words = [self.tokenizer.decode(tokens).strip() for tokens in spelt]
            else:
                spelt = [self.tokenizer.encode(f" {w}", add_special_tokens=False) for w in words]
                steps = run.feed([prompt.tokens[-1], *(t for word in spelt for t in word)][:-1])
        tokens, lengths = [token for word in spelt for token in word], [*map(len, spelt)]
        probabilities = steps.probabilities[range(len(tokens)), tokens].split(lengths)
        attention = torch.stack([a.mean(1) for a in steps.attention.split(lengths, 1)], 1)
        side = math.isqrt(count := int(regions.sum()))
        return Answer(
            words,
            torch.stack([own.prod() for own in probabilities]),
            regions=attention[..., regions].unflatten(2, (side, side))
            if side**2 == count
            else None,
            **shares(prompt, attention, len(examples)),
        )

    def _write(self, run: Run, prompt: Prompt) -> tuple[list[list[int]], Steps]:
        """Greedily, to the end of the first sentence. Gives each word's tokens."""
        ends = np.ravel(run.model.generation_config.eos_token_id).tolist()
        spelt, steps, token = list[list[int]](), [], prompt.tokens[-1]
        for _ in range(MOST_TOKENS):
            step = run.feed([token])
            text = self.tokenizer.decode(token := int(step.probabilities.argmax()))
            if token in ends or token in self.tokenizer.all_special_ids or (spelt and "\n" in text):
                break
            if (
                not spelt
                or text[:1].isspace()
                or self.tokenizer.convert_ids_to_tokens(token)[0] == "▁"
            ):
                spelt.append([])
            spelt[-1].append(token)
            steps.append(step)
            writing.get()(self.tokenizer.decode([t for word in spelt for t in word]).strip())
            if text.endswith((".", "!", "?")) and spelt[1:]:
                break
        if not spelt:
            raise RetaugError("The model wrote nothing; give it another prompt.")
        return spelt, Steps.joined(steps)

    def _processed(self, photo: Image.Image) -> Any:
        mark = self.processor.image_token
        return self.processor(
            text=mark, images=[photo], add_special_tokens=False, return_tensors="pt"
        )

    def _encode(self, size: tuple[int, int], pixels: bytes) -> EncodedPhoto:
        given, model = self._processed(Image.frombytes("RGB", size, pixels)), self.pretrained.model
        of_photo = {name: given[name].to(model.device) for name in _OF_PHOTO & given.keys()}
        attend_quickly(model)
        vectors = model.get_image_features(**of_photo).pooler_output[0]
        return EncodedPhoto(self.tokenizer.decode(given["input_ids"][0]), vectors)


_INPUT_WORDS, _EXAMPLE_WORDS = (30, 70), (10, 20)  # from the start, and from the end


class LanguageModel:
    prompt = "Each text is labelled {labels}.\n\n{examples}\n\nText: {input}\nLabel:"

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained, self.tokenizer = pretrained, pretrained.tokenizer()

    def filled(self, text: str, examples: Sequence[Example], labels: Sequence[str]) -> Prompt:
        template = transformer.trimmed(self.prompt, bool(examples), ("{examples}", "{input}"))
        named = " or ".join(labels).replace("{", "(").replace("}", ")")
        template = inert(self.tokenizer, template.rstrip(" ").replace("{labels}", named))
        shown: list[transformer.Piece] = []
        for n, (its, label) in enumerate(examples, 1):
            piece = f"Text: {shortened(its, *_EXAMPLE_WORDS)}\nLabel: {label}"
            shown += [("\n\n" if n > 1 else "", REST), (inert(self.tokenizer, piece), n)]
        start = self.tokenizer.decode(self.tokenizer("")["input_ids"][:1])  # if it wants a mark
        source = [(inert(self.tokenizer, shortened(text, *_INPUT_WORDS)), INPUT)]
        return transformer.filled(self.tokenizer, start + template, source, shown)

    @torch.no_grad()
    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        assert words is not None
        with LOCK:
            prompt = self.filled(source, examples, words)
            spelt = (inert(self.tokenizer, f" {word}") for word in words)
            labels = [self.tokenizer.encode(text, add_special_tokens=False) for text in spelt]
            # "billing error" is never likelier than "billing", unless the line must end there.
            ended = any(one == other[: len(one)] for one, other in permutations(labels, 2))
            run = Run(self.pretrained, prompt, max(map(len, labels)))
            first = run.feed(prompt.tokens[-1:])
            likelihoods = first.probabilities[0, [tokens[0] for tokens in labels]].log()
            for n, tokens in enumerate(labels):
                if fed := tokens if ended else tokens[:-1]:
                    table = run.branch().feed(fed).probabilities
                    likelihoods[n] += table[range(len(tokens) - 1), tokens[1:]].log().sum()
                    likelihoods[n] += table[-1, self._line_ends].sum().log() if ended else 0
        attention = shares(prompt, first.attention.expand(-1, len(words), -1), len(examples))
        read = transformer.kept(source, *_INPUT_WORDS)
        return Answer(words, likelihoods.softmax(0), read=read, **attention)

    @cached_property
    def _line_ends(self) -> list[int]:
        """The tokens that begin with a line break, and the end of the text."""
        texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        end = self.tokenizer.eos_token_id
        return [n for n, text in enumerate(texts) if n == end or text.lstrip(" ")[:1] == "\n"]
