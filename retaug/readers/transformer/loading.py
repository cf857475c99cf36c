"""Finds out whether a transformer can be used, before its weights are downloaded, and loads it."""

import inspect
from functools import cached_property, partial
from typing import Any

import psutil
import torch

from retaug import hub
from retaug.errors import RetaugError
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
