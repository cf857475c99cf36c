"""A language model, causal or encoder-decoder, that answers from the passages in its prompt."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from retaug.common.errors import RetaugError
from retaug.common.progress import writing
from retaug.pretrained.protocol import Answer, Example
from retaug.pretrained.transformer import (
    ENCODER_DECODER,
    INPUT,
    LOCK,
    REST,
    VISION,
    Piece,
    Pretrained,
    Prompt,
    Run,
    Steps,
    attend_quickly,
    checked_template,
    filled,
    inert,
    shares,
)

MOST_TOKENS = 64  # of an answer that it writes
_MOST_READ = 4096  # tokens, by a model that states no limit, as T5 does not
_MOST_UNKNOWN = 0.2  # of a text's characters


class Decoding:
    """As a `Run`, for an encoder-decoder. Its attention is that of the decoder on the prompt."""

    def __init__(self, model: Any, encoded: Tensor) -> None:
        self.model, self.encoded, self.cache = model, encoded, None
        model.set_attn_implementation("eager")

    def feed(self, tokens: Sequence[int]) -> Steps:
        out = self.model(
            encoder_outputs=(self.encoded,),
            decoder_input_ids=torch.tensor([tokens], device=self.model.device),
            cache=self.cache,
            use_cache=True,
            output_attentions=True,
        )
        self.cache = out.cache
        attention = torch.cat([layer.mean(1) for layer in out.cross_attentions])
        return Steps(out.logits[0].softmax(-1).cpu(), attention.cpu())


class QuestionAnswerer:
    prompt = "{examples}\n\nQuestion: {input}\nAnswer:"

    def __init__(self, pretrained: Pretrained) -> None:
        if pretrained.kind == VISION:
            raise RetaugError(f"{pretrained.name} is for photos; choose a language model.")
        self.pretrained, self.tokenizer = pretrained, pretrained.tokenizer()
        self.is_causal = pretrained.kind != ENCODER_DECODER
        self.chats = self.is_causal and bool(self.tokenizer.chat_template)
        self.encoded = lru_cache(maxsize=32)(self._encode)  # an answer and its sources share these

    def filled(self, question: str, examples: Sequence[Example]) -> Prompt:
        tokenizer = self.tokenizer
        text = checked_template(self.prompt, bool(examples), ("{examples}", "{input}"))
        text, shown = inert(tokenizer, text), list[Piece]()
        for n, example in enumerate(examples, 1):
            shown += [("\n\n", REST), (self._readable(example.text, f"passage {n}"), n)]
        if self.chats:
            turn = [{"role": "user", "content": text}]
            text = tokenizer.apply_chat_template(
                turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        source = [(self._readable(question, "the question"), INPUT)]
        return filled(tokenizer, text, source, shown[1:], add_special_tokens=not self.chats)

    @torch.no_grad()
    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        with LOCK:
            prompt = self.filled(source, examples)
            written, steps = self._write(prompt) if words is None else ([], None)
            words = words or self._text(written).split()
            tokens, members = self._spelt(words)
            if steps is None or tokens != written:  # words are always scored in one spelling
                run, start = self._run(prompt, len(tokens))
                steps = run.feed([start, *tokens[:-1]])
        own = steps.probabilities[range(len(tokens)), tokens].clamp(min=1e-30)
        attention = members / members.sum(1, keepdim=True).clamp(min=1) @ steps.attention
        found = shares(prompt, attention, len(examples))
        sink = found["sink"] if self.is_causal else None
        return Answer(words, (members @ own.log()).exp(), found["attention"], sink)

    def _write(self, prompt: Prompt) -> tuple[list[int], Steps]:
        """Greedily, to the end of the first line."""
        (run, token), written, steps = self._run(prompt, MOST_TOKENS), list[int](), []
        ends = {*np.ravel(run.model.generation_config.eos_token_id), self.tokenizer.eos_token_id}
        for _ in range(MOST_TOKENS):
            step, begun = run.feed([token]), bool(self._text(written))
            if not begun:
                step.probabilities[0, [int(end) for end in ends if end is not None]] = 0
            token = int(step.probabilities.argmax())
            if begun and (token in ends or "\n" in self.tokenizer.decode([token])):
                break
            written.append(token)
            steps.append(step)
            writing.get()(self._text(written))
        if not self._text(written):
            raise RetaugError("The model wrote nothing; ask in other words.")
        return written, Steps.joined(steps)

    def _spelt(self, words: Sequence[str]) -> tuple[list[int], Tensor]:
        """Their tokens, and (words, tokens): 1 where a token belongs to a word."""
        self._readable(" ".join(words), "the answer")
        pieces = [(f" {inert(self.tokenizer, word)}", n) for n, word in enumerate(words)]
        if self.chats or not self.is_causal:  # the answer opens a text
            pieces[0] = pieces[0][0][1:], 0
        tokens, owners = filled(self.tokenizer, "{input}", pieces, [])
        return tokens, (torch.arange(len(words))[:, None] == torch.tensor(owners)).float()

    def _run(self, prompt: Prompt, room: int) -> tuple[Run | Decoding, int]:
        """Also gives the token to feed first."""
        if self.is_causal:
            return Run(self.pretrained, prompt, room), prompt.tokens[-1]
        most = getattr(self.pretrained.config, "max_position_embeddings", _MOST_READ)
        if (length := max(len(prompt.tokens), room)) > most:
            raise RetaugError(
                f"{self.pretrained.name} reads {most:,} tokens at most, and this needs {length:,}; "
                "give it fewer or shorter passages."
            )
        model = self.pretrained.model
        run = Decoding(model, self.encoded(tuple(prompt.tokens)))
        return run, model.generation_config.decoder_start_token_id

    def _encode(self, tokens: tuple[int, ...]) -> Any:
        attend_quickly(model := self.pretrained.model)
        return model.get_encoder()(torch.tensor([tokens], device=model.device)).last_hidden_state

    def _text(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True)).strip()

    def _readable(self, text: str, name: str) -> str:
        """T5 has no token for most scripts, and would lose such a text without a word."""
        found = self.tokenizer(text := inert(self.tokenizer, text), return_offsets_mapping=True)
        pairs = zip(found["input_ids"], found["offset_mapping"], strict=True)
        lost = sum(end - start for n, (start, end) in pairs if n == self.tokenizer.unk_token_id)
        if lost > _MOST_UNKNOWN * len(text):
            raise RetaugError(
                f"{self.pretrained.name} cannot read the script of {name}; choose a model that can."
            )
        return text
