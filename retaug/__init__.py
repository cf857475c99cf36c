"""See what a model takes from its retrieved training examples.

The public API is what the manual shows of `retaug`, `retaug.plots` and `retaug.nn`. Every other
module is private, and may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from retaug.common.errors import RetaugError
from retaug.pretrained.protocol import Answer, Example, Reader

if TYPE_CHECKING:
    from retaug import nn, plots
    from retaug.api import (
        answerer,
        audit,
        compare,
        evaluate,
        experiment,
        export,
        list_memories,
        list_models,
        list_samples,
        load,
        sample,
        save_memory,
        study,
        train,
        wrap,
    )
    from retaug.data.formats.tables import TableOptions
    from retaug.explanation import Explanation
    from retaug.model import Model

__all__ = [
    "Answer",
    "Example",
    "Explanation",
    "Model",
    "Reader",
    "RetaugError",
    "TableOptions",
    "answerer",
    "audit",
    "compare",
    "evaluate",
    "experiment",
    "export",
    "list_memories",
    "list_models",
    "list_samples",
    "load",
    "nn",
    "plots",
    "sample",
    "save_memory",
    "study",
    "train",
    "wrap",
]
_HOMES = {
    "Model": "model",
    "Explanation": "explanation",
    "TableOptions": "data.formats.tables",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `import retaug` does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'retaug' has no attribute {name!r}")
    import_module("retaug.subjects")
    if name in ("nn", "plots"):
        return import_module(f"retaug.{name}")
    return getattr(import_module(f"retaug.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
