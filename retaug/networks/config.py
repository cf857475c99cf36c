"""What every network is built from, and finding a network by its kind."""

from importlib import import_module
from typing import NamedTuple

from torch import Tensor, nn

from retaug.common.errors import RetaugError
from retaug.networks.settings import Network, Retrieval


class NetworkConfig(NamedTuple):
    width: int
    dropout: float
    zoneout: float
    retrieval: Retrieval | None
    word_vectors: Tensor  # (vocabulary, dimensions), frozen
    written_words: int  # how many of them, from the first, a decoder has to score
    channels: int | None  # of a photo's regions; None where the input is a sequence of words
    target_size: int  # of f(y)
    class_targets: Tensor  # (classes, target_size); a decoder has no classes


def build(settings: Network, config: NetworkConfig) -> nn.Module:
    """Each module names its class `NETWORK`. A card can name no code outside this package."""
    try:
        module = import_module(f"{__package__}.{settings.kind}")
        network: nn.Module = module.NETWORK(config, **settings.options)
    except (ImportError, AttributeError, TypeError) as error:
        raise RetaugError(
            f"This release has no network {settings.kind!r} with those options; upgrade retaug."
        ) from error
    return network
