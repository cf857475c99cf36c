"""A vision-language model as a captioner, with the neighbors' captions in its prompt."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from retaug.errors import RetaugError
from retaug.progress import writing
from retaug.protocol import Answer, Example
from retaug.readers.transformer import prompts
from retaug.readers.transformer.loading import Pretrained
from retaug.readers.transformer.prompts import INPUT, REST, Prompt, inert, shortened
from retaug.readers.transformer.running import LOCK, Run, Steps, attend_quickly, embedded, shares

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
        text = inert(self.tokenizer, prompts.trimmed(self.prompt, examples, ["{examples}"]))
        content = [{"type": "image"}, {"type": "text", "text": text.replace("{input}", "")}]
        turn = [{"role": "user", "content": content}]
        return str(self.processor.apply_chat_template(turn, add_generation_prompt=True))

    def listed(self, examples: Sequence[Example]) -> list[prompts.Piece]:
        lines = (inert(self.tokenizer, shortened(one.target, 40, 10)) for one in examples)
        return [p for n, line in enumerate(lines, 1) for p in (("\n", REST), (line, n))][1:]

    @torch.no_grad()
    def answer(
        self, source: Image.Image, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        with LOCK:
            photo = self._encoded(source.size, source.tobytes())
            chat = self.chat(bool(examples)).replace(self.processor.image_token, "{input}")
            prompt = prompts.filled(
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
