"""What every network is built from, and finding a network by its kind."""

from pkgutil import resolve_name
from typing import NamedTuple

from torch import Tensor, nn

from retaug.common.errors import RetaugError
from retaug.networks.settings import NETWORKS, Network, Retrieval


class NetworkConfig(NamedTuple):
    """The sizes and frozen vectors that follow from a variant and its data."""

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
    """A new network. A card can name only the kinds in `NETWORKS`, and so no other code."""
    try:
        network: nn.Module = resolve_name(NETWORKS[settings.kind])(config, **settings.options)
    except (KeyError, TypeError) as error:
        raise RetaugError(
            f"This release has no network {settings.kind!r} with those options; upgrade retaug."
        ) from error
    return network
