"""Tiny transformers with random weights, and a token for each byte."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

_SIZES = {
    "vocab_size": 258, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2,
    "num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16, "initializer_range": 0.3,
    "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 1,
}  # fmt: skip
_T5 = {
    "vocab_size": 258, "d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2,
    "decoder_start_token_id": 0,
}  # fmt: skip
_VISION = {
    "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2,
}  # fmt: skip
# Language models that can also see: the settings of the text part, and of the vision part.
SEEING = {
    "gemma3": ({"sliding_window": 16}, _VISION | {"image_size": 224, "patch_size": 14}),
    "gemma4": (
        {
            "sliding_window": 16, "vocab_size_per_layer_input": 258, "global_head_dim": 16,
            "hidden_size_per_layer_input": 8,
        },
        _VISION | {"num_key_value_heads": 2, "head_dim": 16, "position_embedding_size": 16},
    ),
    "qwen3_5": (
        {
            "layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8,
            "linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2,
        },
        {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2},
    ),
    "mistral3": ({"model_type": "mistral"}, _VISION | {"head_dim": 16}),
}  # fmt: skip


def tokenizer():
    pieces = ["<pad>", "</s>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    own = Tokenizer(models.BPE({piece: n for n, piece in enumerate(pieces)}, []))
    own.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    own.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=own, pad_token="<pad>", eos_token="</s>"
    )


def saved(folder, family="llama", shard="1GB", **settings):
    """Gives the folder's path."""
    torch.manual_seed(0)
    sizes = _T5 if family == "t5" else _SIZES
    auto = "AutoModelForSeq2SeqLM" if family == "t5" else "AutoModelForCausalLM"
    if family in SEEING:
        text, vision = SEEING[family]
        sizes = {"text_config": _SIZES | text, "vision_config": dict(vision)}
        auto = "AutoModelForImageTextToText"
    config = transformers.AutoConfig.for_model(family, **sizes | settings)
    getattr(transformers, auto).from_config(config).save_pretrained(folder, max_shard_size=shard)
    tokenizer().save_pretrained(folder)
    return str(folder)
