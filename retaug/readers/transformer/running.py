"""Runs a causal transformer on a prompt, and pools its attention by whom each token belongs to."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from retaug.errors import RetaugError
from retaug.readers.transformer.prompts import REST, Prompt
from retaug.retrieval.encoders import device, quiet_transformers

LOCK = threading.RLock()  # a run switches its network's kind of attention


def loaded(construct: Any, folder: Path, **options: Any) -> Any:
    quiet_transformers()
    try:
        return construct.from_pretrained(folder, trust_remote_code=False, **options)
    except Exception as error:  # transformers has no base class for a model that it cannot use
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:200]
        raise RetaugError(f"That model cannot be loaded ({cause}); choose another.") from error


def network(construct: Any, folder: Path) -> Any:
    return loaded(construct, folder, dtype=torch.float32, use_safetensors=True).to(device())


class Steps(NamedTuple):
    """For each token that was fed, what the model expected next and where it looked."""

    probabilities: Tensor  # (tokens, vocabulary)
    attention: Tensor  # (layers, tokens, prompt): the mean over heads


class Run:
    """The prompt but for its last token, read once and without keeping its attention."""

    def __init__(self, model: Any, prompt: Prompt, vectors: Tensor, room: int) -> None:
        self.model, self.prompt = model, prompt
        most = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if most and len(prompt.tokens) + room > most:
            raise RetaugError(f"This model reads {most:,} tokens at most; give it fewer neighbors.")
        model.set_attn_implementation("sdpa")
        read = model(inputs_embeds=vectors[:, :-1], use_cache=True, logits_to_keep=1)
        model.set_attn_implementation("eager")  # the only kind that gives its weights
        self.cache = read.cache

    def feed(self, tokens: Sequence[int]) -> Steps:
        fed = torch.tensor([tokens], device=self.model.device)
        out = self.model(input_ids=fed, cache=self.cache, output_attentions=True)
        if not out.attentions or any(
            a.shape[-1] != self.cache.get_seq_length() for a in out.attentions
        ):
            raise RetaugError("This model does not attend over its whole prompt; choose another.")
        attention = torch.cat([layer.mean(1) for layer in out.attentions])
        return Steps(
            out.logits[0].softmax(-1).cpu(), attention[..., : len(self.prompt.tokens)].cpu()
        )

    def shares(self, attention: Tensor, examples: int) -> dict[str, Tensor]:
        """As `Answer` takes them. The first token is the sink, whoever it belongs to."""
        owners = torch.tensor([REST, *self.prompt.owners[1:]])
        members = (owners[:, None] == torch.arange(1 + examples)).float()
        return {"attention": attention @ members, "sink": attention[..., 0]}
