"""The app. Importing this package makes all later imports take turns, so a page imports it first.

Streamlit runs each tab in a thread. When two threads enter one package by different modules, Python
avoids the deadlock by handing one of them a half-made module, and that tab fails with ImportError.
It can happen in any package, ours or a library's, at the top of a file or deep in a first call.
"""

import importlib._bootstrap
import threading
from typing import Any

_importer: Any = importlib._bootstrap  # noqa: SLF001
_find_and_load = _importer._find_and_load  # noqa: SLF001
_turn = threading.RLock()


def _in_turn(*arguments: Any) -> Any:
    with _turn:
        return _find_and_load(*arguments)


# `import` and `import_module` both load through this, and no public hook sees both.
_importer._find_and_load = _in_turn  # noqa: SLF001
