"""A language model, causal or encoder-decoder, that answers from the passages in its prompt.

It has the `answer` method of the `Reader` protocol, just as a user's own model would.
"""

import re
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
    Pretrained,
    Prompt,
    Run,
    Steps,
    attend_quickly,
    checked_template,
    example_pieces,
    filled,
    inert,
    shares,
)
from retaug.questions.sentences import sentences_of, without_thinking
from retaug.questions.signs import Spelling

MOST_TOKENS = 64  # of an answer that it writes
MOST_CHAT_TOKENS = 256  # of a chat model's, which has more to say
MOST_THOUGHT = 1024  # tokens before the answer, of a model that thinks aloud
_MOST_READ = 4096  # tokens, by a model that states no limit, as T5 does not
_AT_ONCE = 256  # tokens of an answer, whose attention on each other takes much memory
_MOST_FOREIGN = 0.2  # of a text's characters
_FEW_LETTERS = 3  # of another script, as in a formula


class Decoding:
    """As a `Run`, for an encoder-decoder. Its attention is that of the decoder on the prompt."""

    def __init__(self, model: Any, encoded: Tensor) -> None:
        self.model = model
        self.encoded = encoded
        self.cache = None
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
        return Steps(out.logits[0].float().softmax(-1).cpu(), attention.float().cpu())


class QuestionAnswerer:
    """Writes an answer greedily, or scores one. A model that also sees photos is given none."""

    prompt = "{examples}\n\nQuestion: {input}\nAnswer:"

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained = pretrained
        self.tokenizer = pretrained.tokenizer()
        self.is_causal = pretrained.kind != ENCODER_DECODER
        self.chats = self.is_causal and bool(self.tokenizer.chat_template)
        self.spelling = Spelling(self._echo)
        self.encoded = lru_cache(maxsize=32)(self._encode)  # an answer and its sources share these
        self._first_step: tuple[list[int], Steps] | None = None  # after the last prompt

    def filled(self, question: str, examples: Sequence[Example]) -> Prompt:
        template = checked_template(self.prompt, bool(examples), ("{examples}", "{input}"))
        template = inert(self.tokenizer, template)
        if self.chats:
            turn = [{"role": "user", "content": template}]
            template = self.tokenizer.apply_chat_template(
                turn, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
            if template.rstrip().endswith("<think>"):  # an answer is scored without a thought
                template += "\n</think>\n\n"
        source = [(self._readable(question, "the question"), INPUT)]
        passages = [
            self._readable(example.text, f"passage {number}")
            for number, example in enumerate(examples, 1)
        ]
        listed = example_pieces(passages, "\n\n")
        return filled(self.tokenizer, template, source, listed, add_special_tokens=not self.chats)

    @torch.no_grad()
    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        with LOCK:
            prompt = self.filled(source, examples)
            if words is None:
                texts = [example.text for example in examples]
                written = self.spelling.restored(self._write(prompt), [*texts, source])
                words = re.findall(r"\S+\n*", re.sub(r"[^\S\n]+\n", "\n", written))
            tokens, members = self._spelt(words)
            steps = self._steps(prompt, tokens)
        likelihoods = steps.probabilities[range(len(tokens)), tokens].clamp(min=1e-30).log()
        attention = members / members.sum(1, keepdim=True).clamp(min=1) @ steps.attention
        pooled = shares(prompt, attention, len(examples))
        sink = pooled["sink"] if self.is_causal else None
        return Answer(words, (members @ likelihoods).exp(), pooled["attention"], sink)

    def _write(self, prompt: Prompt) -> str:
        """The answer, without the thought or the lead-in that may come before it."""
        most = MOST_CHAT_TOKENS if self.chats else MOST_TOKENS
        run, token = self._run(prompt, MOST_TOKENS)
        stops = [*np.ravel(run.model.generation_config.eos_token_id), self.tokenizer.eos_token_id]
        ends = [int(end) for end in stops if end is not None]
        written: list[int] = []
        answer = ""
        thought = 0  # tokens
        while len(written) < min(thought, MOST_THOUGHT) + most and self._has_room(prompt, written):
            probabilities = run.feed([token]).probabilities[0]
            if not self._text(written):
                probabilities[ends] = 0
            token = int(probabilities.argmax())
            if token in ends:
                break
            written.append(token)
            answer = _from_first_claim(self._text(written))
            if "\n" in answer and not self.chats:  # it would go on to make up the next question
                return answer.partition("\n")[0]
            if not answer:
                thought = len(written)
            writing.get()(answer.strip())
        answer = (answer or self._text(written)).strip()
        if not answer:
            raise RetaugError("The model wrote no answer; ask in other words.")
        return answer

    def _has_room(self, prompt: Prompt, written: Sequence[int]) -> bool:
        before = len(prompt.tokens) if self.is_causal else 0
        return before + len(written) < (self.pretrained.length or _MOST_READ)

    def _spelt(self, words: Sequence[str]) -> tuple[list[int], Tensor]:
        """The words' tokens, and (words, tokens): 1 where a token belongs to a word."""
        self._readable(" ".join(words), "the answer")
        opens_line = self.chats or not self.is_causal
        pieces = []
        for place, word in enumerate(words):
            text = self.spelling.readable(inert(self.tokenizer, word))
            pieces.append((text if opens_line else f" {text}", place))
            opens_line = word.endswith("\n")
        tokens, owners = filled(self.tokenizer, "{input}", pieces, [])
        return tokens, (torch.arange(len(words))[:, None] == torch.tensor(owners)).float()

    def _steps(self, prompt: Prompt, tokens: Sequence[int]) -> Steps:
        """What the model expects before each of these tokens. Yes and No share one step."""
        if len(tokens) == 1 and self._first_step and self._first_step[0] == prompt.tokens:
            return self._first_step[1]
        run, start = self._run(prompt, len(tokens))
        fed = [start, *tokens[:-1]]
        parts = [fed[first : first + _AT_ONCE] for first in range(0, len(fed), _AT_ONCE)]
        steps = Steps.joined([run.feed(part) for part in parts])
        if len(tokens) == 1:
            self._first_step = prompt.tokens, steps
        return steps

    def _run(self, prompt: Prompt, room: int) -> tuple[Run | Decoding, int]:
        """A run that has read the prompt, and the token to feed it first."""
        if self.is_causal:
            return Run(self.pretrained, prompt, room), prompt.tokens[-1]
        most = self.pretrained.length or _MOST_READ
        length = max(len(prompt.tokens), room)
        if length > most:
            raise RetaugError(
                f"{self.pretrained.name} reads {most:,} tokens at most, and this needs {length:,}; "
                "give it fewer or shorter passages."
            )
        model = self.pretrained.model
        run = Decoding(model, self.encoded(tuple(prompt.tokens)))
        return run, model.generation_config.decoder_start_token_id

    def _encode(self, tokens: tuple[int, ...]) -> Any:
        model = self.pretrained.model
        attend_quickly(model)
        return model.get_encoder()(torch.tensor([tokens], device=model.device)).last_hidden_state

    def _text(self, tokens: Sequence[int]) -> str:
        """What these tokens say, without a thought, whose marks may be special tokens."""
        text = without_thinking(self.tokenizer.decode(tokens))
        for mark in self.tokenizer.all_special_tokens:
            text = text.replace(mark, "")
        return text.lstrip()

    def _echo(self, text: str) -> str:
        tokens = self.tokenizer.encode(text, add_special_tokens=False)
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _readable(self, text: str, name: str) -> str:
        """A user's text as the model is given it. T5 has no token for most scripts."""
        if self.spelling.foreign_letters(text) > max(_MOST_FOREIGN * len(text), _FEW_LETTERS):
            raise RetaugError(
                f"{self.pretrained.name} cannot read the script of {name}; choose a model that can."
            )
        return self.spelling.readable(inert(self.tokenizer, text))


def _from_first_claim(text: str) -> str:
    """A text from its first line that claims or declines something; empty if it has none."""
    for sentence in sentences_of(text):
        if sentence.kind != "no claim":
            return text[text.rfind("\n", 0, sentence.span[0]) + 1 :]
    return ""
