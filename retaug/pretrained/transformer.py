"""Finds out whether a transformer can be used, before its weights are downloaded, and loads it.

Fills a prompt, and keeps track of which token came from where.

Runs a causal transformer on a prompt, and pools its attention by whom each token belongs to.
"""

import inspect
import re
import threading
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import psutil
import torch
from numpy.typing import NDArray
from torch import Tensor

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.retrieval.encoders import device, quiet_transformers

CAUSAL, VISION = "AutoModelForCausalLM", "AutoModelForImageTextToText"
ENCODER_DECODER = "AutoModelForSeq2SeqLM"


class Pretrained:
    """A model's configuration at once, and its weights when they are first needed."""

    def __init__(self, name: str) -> None:
        quiet_transformers()
        self.name, self.config = name, hub.from_hub(name, _config)
        self.kind = _kind(name, self.config)
        if getattr(self.config, "quantization_config", None):
            raise RetaugError(f"{name} is quantized; choose the model that it was made from.")
        _check_size(name, self.config)
        self.last_read: tuple[torch.Tensor, Any] | None = None  # a prompt's vectors, and its cache

    def tokenizer(self) -> Any:
        return hub.from_hub(self.name, partial(_preprocessor, "AutoTokenizer"))

    def processor(self) -> Any:
        return hub.from_hub(self.name, partial(_preprocessor, "AutoProcessor"))

    @cached_property
    def model(self) -> Any:
        import transformers

        hub.fetch(self.name)
        options = {"dtype": torch.float32, "use_safetensors": True, "trust_remote_code": False}
        construct = getattr(transformers, self.kind).from_pretrained
        # Every model has eager attention, and some cannot change theirs once they are loaded.
        network = hub.from_hub(self.name, construct, attn_implementation="eager", **options)
        try:
            return network.to(device())
        except torch.OutOfMemoryError as error:  # other programs may hold a part of it
            raise RetaugError(
                f"The GPU has too little free memory for {self.name}; free some, or set "
                "RETAUG_DEVICE to cpu."
            ) from error


def _check_size(name: str, config: Any) -> None:
    """Refuses a model that would not fit: it is loaded by the processor, and then moved."""
    stored_at = getattr(config, "dtype", None) or torch.float32
    needed = hub.size(name) * 4 / stored_at.itemsize  # it runs at 32 bits
    needs = f"{name} needs {needed / 1e9:.0f} GB of memory"
    if needed > psutil.virtual_memory().total:
        raise RetaugError(f"{needs}; choose a smaller.")
    if device().type == "cuda":
        capacity = torch.cuda.get_device_properties(device()).total_memory
        if needed > capacity:
            raise RetaugError(
                f"{needs}, and the GPU has {capacity / 1e9:.0f} GB; choose a smaller, or set "
                "RETAUG_DEVICE to cpu."
            )


def _config(name: str, **options: Any) -> Any:
    from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

    stated = PreTrainedConfig.get_config_dict(name, **options)[0]
    if "auto_map" in stated and stated.get("model_type") not in CONFIG_MAPPING:
        raise RetaugError(f"{name} needs code of its own, which retaug never runs; choose another.")
    return AutoConfig.from_pretrained(name, trust_remote_code=False, **options)


def _kind(name: str, config: Any) -> str:
    """The class of transformers that loads it."""
    from transformers.models.auto import modeling_auto as known

    family, built_as = config.model_type, (config.architectures or [config.model_type])[0]
    if known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.get(family) == built_as:
        return ENCODER_DECODER
    if family in known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        kind, network = VISION, known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
    elif known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(family) == built_as:
        kind, network = CAUSAL, known.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    else:
        raise RetaugError(
            f"{name} is a {built_as}, and not a causal language model or a vision-language model, "
            "so it cannot read examples in a prompt; choose another."
        )
    takes = inspect.signature(network.forward).parameters.keys()
    heads = getattr(config.get_text_config(), "num_attention_heads", None)
    if not (heads and takes >= {"cache", "inputs_embeds"}):
        raise RetaugError(f"{name} keeps no attention over its prompt; choose another.")
    return kind


def _preprocessor(auto: str, name: str, **options: Any) -> Any:
    """Where files are missing, transformers gives an empty one without a word."""
    import transformers

    found = getattr(transformers, auto).from_pretrained(name, trust_remote_code=False, **options)
    tokenizer = getattr(found, "tokenizer", found)
    known = tokenizer.encode("a")
    if not tokenizer.is_fast or "a" not in tokenizer.decode(known, skip_special_tokens=True):
        raise RetaugError(f"{name} has no tokenizer that retaug can use; choose another.")
    if auto == "AutoProcessor" and not (found.chat_template and hasattr(found, "image_token")):
        raise RetaugError(f"{name} takes no chat with a photo in it; choose another.")
    return found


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
