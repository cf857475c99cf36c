"""Where a subject puts its own version of a class or a function of the core, for its dataset.

The table holds import paths, so filling it loads no network code.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, TypeVar, cast

Part = TypeVar("Part", bound=Callable[..., Any])

# By dataset, and then by the name of the core's part: "package.module:name".
SPECIALTIES: dict[str, dict[str, str]] = {}
# By a result's class: the function, in the same form, that gives a notebook its HTML.
VIEWS: dict[str, str] = {}


def specialized(part: Part, dataset: str) -> Part:
    """That dataset's own version of a class or a function; else `part` itself."""
    path = SPECIALTIES.get(dataset, {}).get(part.__name__)
    return cast(Part, resolve_name(path)) if path else part
