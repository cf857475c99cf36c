"""What every transformer reader needs: a model that is checked and loaded, a prompt in which each
token has an owner, and a run that gives probabilities and attention.

It knows nothing of photos, labels or questions; `readers` and `retaug.questions` do.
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
from torch.nn.functional import pad

from retaug.common import hub
from retaug.common.errors import RetaugError
from retaug.retrieval.encoders import device

# The kinds of model, by the class of transformers that loads each.
CAUSAL = "AutoModelForCausalLM"
VISION = "AutoModelForImageTextToText"
ENCODER_DECODER = "AutoModelForSeq2SeqLM"

# The owners of a prompt's tokens. The examples count from 1.
REST = -1
INPUT = 0

MAX_PROMPT = 2000  # characters
LOCK = threading.RLock()  # a run switches its network's kind of attention

Piece = tuple[str, int]  # a text, and its owner


# Loading


class Pretrained:
    """A model's configuration at once, and its weights when they are first needed.

    So a model that cannot be used is refused before its weights are downloaded.
    """

    def __init__(self, name: str) -> None:
        hub.import_transformers()
        self.name = name
        self.config = hub.from_hub(name, _config)
        self.kind = _kind(name, self.config)
        if getattr(self.config, "quantization_config", None):
            raise RetaugError(f"{name} is quantized; choose the model that it was made from.")
        _check_size(name, self.config)
        self.last_read: tuple[Tensor, Any] | None = None  # a prompt's vectors, and its cache

    @property
    def length(self) -> int | None:
        """How many tokens it reads at most, if it says so. A sliding window is no such limit."""
        config = self.config if self.kind == ENCODER_DECODER else self.config.get_text_config()
        return getattr(config, "max_position_embeddings", None)

    def tokenizer(self) -> Any:
        return hub.from_hub(self.name, partial(_preprocessor, "AutoTokenizer"))

    def processor(self) -> Any:
        return hub.from_hub(self.name, partial(_preprocessor, "AutoProcessor"))

    @cached_property
    def model(self) -> Any:
        import transformers

        hub.fetch(self.name)
        network = hub.from_hub(
            self.name,
            getattr(transformers, self.kind).from_pretrained,
            attn_implementation="eager",  # every model has it, and some cannot change theirs later
            dtype=torch.float32,
            use_safetensors=True,
            trust_remote_code=False,
        )
        try:
            return network.to(device())
        except torch.OutOfMemoryError as error:  # other programs may hold a part of it
            raise RetaugError(
                f"The GPU has too little free memory for {self.name}; free some, or set "
                "RETAUG_DEVICE to cpu."
            ) from error


def _config(name: str, **options: Any) -> Any:
    from transformers import CONFIG_MAPPING, AutoConfig, PreTrainedConfig

    stated = PreTrainedConfig.get_config_dict(name, **options)[0]
    if "auto_map" in stated and stated.get("model_type") not in CONFIG_MAPPING:
        raise RetaugError(f"{name} needs code of its own, which retaug never runs; choose another.")
    return AutoConfig.from_pretrained(name, trust_remote_code=False, **options)


def _kind(name: str, config: Any) -> str:
    """The kind of this model. Refuses one that cannot read a prompt, or shows no attention."""
    from transformers.models.auto import modeling_auto as known

    family = config.model_type
    built_as = (config.architectures or [family])[0]
    if known.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.get(family) == built_as:
        return ENCODER_DECODER
    if family in known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        kind = VISION
        network = known.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
    elif known.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(family) == built_as:
        kind = CAUSAL
        network = known.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    else:
        raise RetaugError(
            f"{name} is a {built_as}, and not a causal language model or a vision-language model, "
            "so it cannot read examples in a prompt; choose another."
        )
    arguments = inspect.signature(network.forward).parameters.keys()
    heads = getattr(config.get_text_config(), "num_attention_heads", None)
    if not (heads and arguments >= {"cache", "inputs_embeds"}):
        raise RetaugError(f"{name} keeps no attention over its prompt; choose another.")
    return kind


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


def _preprocessor(auto_class: str, name: str, **options: Any) -> Any:
    """A tokenizer or a processor. Where files are missing, transformers gives an empty one without
    a word, so it is tried out."""
    import transformers

    construct = getattr(transformers, auto_class).from_pretrained
    loaded = construct(name, trust_remote_code=False, **options)
    tokenizer = getattr(loaded, "tokenizer", loaded)
    echo = tokenizer.decode(tokenizer.encode("a"), skip_special_tokens=True)
    if not tokenizer.is_fast or "a" not in echo:
        raise RetaugError(f"{name} has no tokenizer that retaug can use; choose another.")
    takes_photos = loaded.chat_template and hasattr(loaded, "image_token")
    if auto_class == "AutoProcessor" and not takes_photos:
        raise RetaugError(f"{name} takes no chat with a photo in it; choose another.")
    return loaded


# Prompts


class Prompt(NamedTuple):
    tokens: list[int]
    owners: NDArray[np.int64]  # of each token: REST, INPUT, or an example's number


def checked_template(template: str, has_examples: bool, slots: Sequence[str]) -> str:
    """A template that has each slot once. With no examples, their paragraph is left out."""
    if len(template) > MAX_PROMPT or any(template.count(slot) != 1 for slot in slots):
        raise RetaugError(
            f"A prompt holds {' and '.join(slots)} once, and at most {MAX_PROMPT:,} characters."
        )
    if has_examples:
        return template
    paragraphs = template.split("\n\n")
    return "\n\n".join(text for text in paragraphs if "{examples}" not in text or "{input}" in text)


def example_pieces(texts: Sequence[str], separator: str) -> list[Piece]:
    """Each example's text with its number, and a separator between two."""
    pieces: list[Piece] = []
    for number, text in enumerate(texts, 1):
        pieces += [(separator, REST), (text, number)]
    return pieces[1:]


def filled(
    tokenizer: Any,
    template: str,
    source: list[Piece],
    examples: list[Piece],
    add_special_tokens: bool = False,
) -> Prompt:
    """The template with its slots filled. A token belongs to the owner of its last character."""
    slots = {"{input}": source, "{examples}": examples}
    parts = re.split(r"(\{input\}|\{examples\})", template)
    pieces = [piece for part in parts for piece in slots.get(part, [(part, REST)])]
    by_character = np.repeat([owner for _, owner in pieces], [len(text) for text, _ in pieces])
    whole = "".join(text for text, _ in pieces)
    encoding = tokenizer(whole, add_special_tokens=add_special_tokens, return_offsets_mapping=True)
    ends = np.array([end for _, end in encoding["offset_mapping"]], np.int64)
    return Prompt(encoding["input_ids"], np.where(ends > 0, by_character[ends - 1], REST))


def inert(tokenizer: Any, text: str) -> str:
    """A user's text, in which "<image>" stays text and does not become the model's own mark."""
    for mark in tokenizer.get_added_vocab():
        if mark.strip() and mark in text:
            text = text.replace(mark, f"{mark[0]} {mark[1:]}")
    return text


# Running


class Steps(NamedTuple):
    """For each token that was fed, what the model expected next and where it looked."""

    probabilities: Tensor  # (tokens, vocabulary)
    attention: Tensor  # (layers, tokens, prompt): the mean over heads

    @classmethod
    def joined(cls, steps: Sequence["Steps"]) -> "Steps":
        probabilities, attention = zip(*steps, strict=True)
        return cls(torch.cat(probabilities), torch.cat(attention, 1))


class Run:
    """A causal model that has read a prompt but for its last token, and can be fed from there.

    `room` is for the tokens that will follow. `vectors` stand in for the tokens' own, where a
    photo is among them.
    """

    def __init__(
        self, pretrained: Pretrained, prompt: Prompt, room: int, vectors: Tensor | None = None
    ) -> None:
        self.model = pretrained.model
        self.prompt = prompt
        _check_length(pretrained, len(prompt.tokens) + room)
        has_photo = vectors is not None
        vectors = (embedded(self.model, prompt.tokens) if vectors is None else vectors)[:, :-1]
        cache, shared = _shared_beginning(pretrained, vectors)
        # Some models, such as Gemma 4, need the tokens themselves beside their vectors.
        tokens = torch.tensor([prompt.tokens[shared:-1]], device=self.model.device)
        unread = {"inputs_embeds": vectors[:, shared:]} if has_photo else {"input_ids": tokens}
        attend_quickly(self.model)
        self.cache = self.model(**unread, cache=cache, use_cache=True, logits_to_keep=1).cache
        self.length = len(prompt.tokens) - 1  # of all that it has read
        self.model.set_attn_implementation("eager")  # the only kind that gives its weights
        pretrained.last_read = vectors, self.cache

    def feed(self, tokens: Sequence[int]) -> Steps:
        if len(tokens) > 1 and any(self.cache.is_linear):  # a recurrent state goes on by one
            return Steps.joined([self.feed([token]) for token in tokens])
        fed = torch.tensor([tokens], device=self.model.device)
        out = self.model(input_ids=fed, cache=self.cache, use_cache=True, output_attentions=True)
        self.length += len(tokens)
        layers = [layer.mean(1) for layer in out.attentions or () if layer is not None]
        if not layers:
            raise RetaugError("This model shows no attention over its prompt; choose another.")
        # A layer with a sliding window has weights for the last tokens only.
        padded = [pad(layer, (self.length - layer.shape[-1], 0)) for layer in layers]
        attention = torch.cat(padded)[..., : len(self.prompt.tokens)]
        return Steps(out.logits[0].softmax(-1).cpu(), attention.cpu())

    def branch(self) -> "Run":
        """A copy that is fed apart from this run. Not every kind of cache can be wound back."""
        other = copy(self)
        other.cache = deepcopy(self.cache)
        return other


def attend_quickly(model: Any) -> None:
    """Switches to an attention that gives no weights, if the model has one."""
    with suppress(ValueError):
        model.set_attn_implementation("sdpa")


def embedded(model: Any, tokens: Sequence[int]) -> Tensor:
    vectors: Tensor = model.get_input_embeddings()(torch.tensor([tokens], device=model.device))
    return vectors


def shares(prompt: Prompt, attention: Tensor, examples: int) -> dict[str, Any]:
    """The attention pooled by owner, as `Answer` takes it. The first token is always the sink."""
    owners = torch.tensor([REST, *prompt.owners[1:]])
    members = (owners[:, None] == torch.arange(1 + examples)).float()  # (prompt, 1 + examples)
    return {"attention": attention @ members, "sink": attention[..., 0]}


def _check_length(pretrained: Pretrained, length: int) -> None:
    if pretrained.length and length > pretrained.length:
        raise RetaugError(
            f"{pretrained.name} reads {pretrained.length:,} tokens at most, and this prompt and "
            f"its answer need {length:,}; give it less to read."
        )


def _shared_beginning(pretrained: Pretrained, vectors: Tensor) -> tuple[Any, int]:
    """The last prompt's cache, as far as this prompt begins alike, and how far that is."""
    from transformers import DynamicLayer

    before, cache = pretrained.last_read or (vectors, None)
    pretrained.last_read = None
    if cache is None or any(type(layer) is not DynamicLayer for layer in cache.layers):
        return None, 0
    most = min(before.shape[1], vectors.shape[1] - 1)
    shared = int((before[0, :most] == vectors[0, :most]).all(1).cumprod(0).sum())
    cache.crop(shared - cache.get_seq_length())
    return cache, shared
