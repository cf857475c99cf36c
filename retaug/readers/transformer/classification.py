"""A causal language model as a classifier: labelled examples, then the likelihood of each label."""

from collections.abc import Sequence
from pathlib import Path

import torch

from retaug.protocol import Answer, Example
from retaug.readers.transformer import prompts
from retaug.readers.transformer.prompts import INPUT, REST, Prompt, inert, shortened
from retaug.readers.transformer.running import LOCK, Run, loaded, network

_INPUT_WORDS, _EXAMPLE_WORDS = (30, 70), (10, 20)  # from the start, and from the end


class LanguageModel:
    prompt = "Each text is labelled {labels}.\n\n{examples}\n\nText: {input}\nLabel:"

    def __init__(self, folder: Path) -> None:
        from transformers import AutoModelForCausalLM, AutoTokenizer

        self.tokenizer = loaded(AutoTokenizer, folder)
        self.model = network(AutoModelForCausalLM, folder)

    def filled(self, text: str, examples: Sequence[Example], labels: Sequence[str]) -> Prompt:
        template = prompts.trimmed(self.prompt, bool(examples), ("{examples}", "{input}"))
        named = " or ".join(labels).replace("{", "(").replace("}", ")")
        template = inert(self.tokenizer, template.rstrip(" ").replace("{labels}", named))
        shown: list[prompts.Piece] = []
        for n, (its, label) in enumerate(examples, 1):
            piece = f"Text: {shortened(its, *_EXAMPLE_WORDS)}\nLabel: {label}"
            shown += [("\n\n" * (n > 1), REST), (inert(self.tokenizer, piece), n)]
        start = self.tokenizer.decode(self.tokenizer("")["input_ids"][:1])  # if it wants a mark
        source = [(inert(self.tokenizer, shortened(text, *_INPUT_WORDS)), INPUT)]
        return prompts.filled(self.tokenizer, start + template, source, shown)

    def answer(
        self, source: str, examples: Sequence[Example], words: Sequence[str] | None
    ) -> Answer:
        assert words is not None
        with LOCK:
            prompt = self.filled(source, examples, words)
            labels = [self.tokenizer.encode(f" {w}", add_special_tokens=False) for w in words]
            vectors = self.model.get_input_embeddings()(
                torch.tensor([prompt.tokens], device=self.model.device)
            )
            run = Run(self.model, prompt, vectors, max(map(len, labels)))
            first = run.feed(prompt.tokens[-1:])
            likelihoods = first.probabilities[0, [tokens[0] for tokens in labels]].log()
            for n, tokens in enumerate(labels):
                if later := tokens[1:]:
                    probabilities = run.feed(tokens[:-1]).probabilities
                    likelihoods[n] += probabilities[range(len(later)), later].log().sum()
                    run.cache.crop(-len(later))
        shares = run.shares(first.attention.expand(-1, len(words), -1), len(examples))
        return Answer(words, likelihoods.softmax(0), **shares)
