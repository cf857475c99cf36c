"""A causal language model as a classifier: labelled examples, then the likelihood of each label."""

from collections.abc import Sequence
from functools import cached_property
from itertools import permutations

import torch

from retaug.protocol import Answer, Example
from retaug.readers.transformer import prompts
from retaug.readers.transformer.loading import Pretrained
from retaug.readers.transformer.prompts import INPUT, REST, Prompt, inert, shortened
from retaug.readers.transformer.running import LOCK, Run, shares

_INPUT_WORDS, _EXAMPLE_WORDS = (30, 70), (10, 20)  # from the start, and from the end


class LanguageModel:
    prompt = "Each text is labelled {labels}.\n\n{examples}\n\nText: {input}\nLabel:"

    def __init__(self, pretrained: Pretrained) -> None:
        self.pretrained, self.tokenizer = pretrained, pretrained.tokenizer()

    def filled(self, text: str, examples: Sequence[Example], labels: Sequence[str]) -> Prompt:
        template = prompts.trimmed(self.prompt, bool(examples), ("{examples}", "{input}"))
        named = " or ".join(labels).replace("{", "(").replace("}", ")")
        template = inert(self.tokenizer, template.rstrip(" ").replace("{labels}", named))
        shown: list[prompts.Piece] = []
        for n, (its, label) in enumerate(examples, 1):
            piece = f"Text: {shortened(its, *_EXAMPLE_WORDS)}\nLabel: {label}"
            shown += [("\n\n" if n > 1 else "", REST), (inert(self.tokenizer, piece), n)]
        start = self.tokenizer.decode(self.tokenizer("")["input_ids"][:1])  # if it wants a mark
        source = [(inert(self.tokenizer, shortened(text, *_INPUT_WORDS)), INPUT)]
        return prompts.filled(self.tokenizer, start + template, source, shown)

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
        read = prompts.kept(source, *_INPUT_WORDS)
        return Answer(words, likelihoods.softmax(0), read=read, **attention)

    @cached_property
    def _line_ends(self) -> list[int]:
        """The tokens that begin with a line break, and the end of the text."""
        texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        end = self.tokenizer.eos_token_id
        return [n for n, text in enumerate(texts) if n == end or text.lstrip(" ")[:1] == "\n"]
