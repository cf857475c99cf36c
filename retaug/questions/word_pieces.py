"""The text encoder's word pieces, without its network: how many a text has, and which are words."""

from functools import cache
from typing import Any

from retaug.common import hub


def piece_count(text: str) -> int:
    return len(_tokenizer().encode(text, add_special_tokens=False))


def is_word(letters: str) -> bool:
    """Whether it is one piece, as some twenty thousand English words are."""
    return _tokenizer().token_to_id(letters.lower()) is not None


@cache
def _tokenizer() -> Any:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = hub.from_hub(hub.TEXT_ENCODER, hf_hub_download, filename="tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer
