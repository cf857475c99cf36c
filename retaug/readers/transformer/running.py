"""Runs a causal transformer on a prompt, and pools its attention by whom each token belongs to."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from typing import Any, NamedTuple

import torch
from torch import Tensor

from retaug.errors import RetaugError
from retaug.readers.transformer.loading import Pretrained
from retaug.readers.transformer.prompts import REST, Prompt

LOCK = threading.RLock()  # a run switches its network's kind of attention


class Steps(NamedTuple):
    """For each token that was fed, what the model expected next and where it looked."""

    probabilities: Tensor  # (tokens, vocabulary)
    attention: Tensor  # (layers, tokens, prompt): the mean over heads

    @classmethod
    def joined(cls, steps: Sequence["Steps"]) -> "Steps":
        probabilities, attention = zip(*steps, strict=True)
        return cls(torch.cat(probabilities), torch.cat(attention, 1))


def attend_quickly(model: Any) -> None:
    """Without giving the attention's weights, if the model has such a way."""
    with suppress(ValueError):
        model.set_attn_implementation("sdpa")


class Run:
    """The prompt but for its last token, read once. `room` is for the tokens that will follow."""

    def __init__(
        self, pretrained: Pretrained, prompt: Prompt, room: int, vectors: Tensor | None = None
    ) -> None:
        self.model, self.prompt = pretrained.model, prompt
        _check_length(pretrained, len(prompt.tokens) + room)
        vectors = (embedded(self.model, prompt.tokens) if vectors is None else vectors)[:, :-1]
        self.cache, shared = _shared_beginning(pretrained, vectors)
        attend_quickly(self.model)
        rest = vectors[:, shared:]
        self.cache = self.model(
            inputs_embeds=rest, cache=self.cache, use_cache=True, logits_to_keep=1
        ).cache
        self.model.set_attn_implementation("eager")  # the only kind that gives its weights
        pretrained.last_read = vectors, self.cache

    def feed(self, tokens: Sequence[int]) -> Steps:
        if len(tokens) > 1 and any(self.cache.is_linear):  # a recurrent state goes on by one
            return Steps.joined([self.feed([token]) for token in tokens])
        fed = torch.tensor([tokens], device=self.model.device)
        out = self.model(input_ids=fed, cache=self.cache, use_cache=True, output_attentions=True)
        layers = [layer for layer in out.attentions or () if layer is not None]
        if not layers or any(layer.shape[-1] < len(self.prompt.tokens) for layer in layers):
            raise RetaugError("This model does not attend over its whole prompt; choose another.")
        attention = torch.cat([layer.mean(1) for layer in layers])[..., : len(self.prompt.tokens)]
        return Steps(out.logits[0].softmax(-1).cpu(), attention.cpu())

    def branch(self) -> "Run":
        """To be fed apart from this one. Not every kind of cache can be wound back."""
        other = copy(self)
        other.cache = deepcopy(self.cache)
        return other


def embedded(model: Any, tokens: Sequence[int]) -> Tensor:
    vectors: Tensor = model.get_input_embeddings()(torch.tensor([tokens], device=model.device))
    return vectors


def shares(prompt: Prompt, attention: Tensor, examples: int) -> dict[str, Any]:
    """As `Answer` takes them. The first token is the sink, whoever it belongs to."""
    owners = torch.tensor([REST, *prompt.owners[1:]])
    members = (owners[:, None] == torch.arange(1 + examples)).float()
    return {"attention": attention @ members, "sink": attention[..., 0]}


def _check_length(pretrained: Pretrained, length: int) -> None:
    from transformers import DynamicCache

    config = pretrained.config.get_text_config()
    needs = f"and this prompt and its answer need {length:,}; give it less to read."
    if length > (most := getattr(config, "max_position_embeddings", None) or length):
        raise RetaugError(f"{pretrained.name} reads {most:,} tokens at most, {needs}")
    layers = DynamicCache(config=config).layers
    if length > (window := min(getattr(one, "sliding_window", length) for one in layers or [None])):
        raise RetaugError(
            f"The attention of {pretrained.name} slides over a window of {window:,} tokens, {needs}"
        )


def _shared_beginning(pretrained: Pretrained, vectors: Tensor) -> tuple[Any, int]:
    """The last prompt's cache, as far as this one begins alike, and how far that is."""
    from transformers import DynamicLayer

    (before, cache), pretrained.last_read = pretrained.last_read or (vectors, None), None
    if cache is None or any(type(layer) is not DynamicLayer for layer in cache.layers):
        return None, 0
    most = min(before.shape[1], vectors.shape[1] - 1)
    shared = int((before[0, :most] == vectors[0, :most]).all(1).cumprod(0).sum())
    cache.crop(shared - cache.get_seq_length())
    return cache, shared
