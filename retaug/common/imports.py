"""Importing large packages in a process with several threads, such as the app.

When two threads enter one package by different modules, Python avoids the deadlock by handing one
of them a half-made module, and that thread fails with ImportError.
"""

import threading
from importlib import import_module

_LOCK = threading.RLock()
_imported: set[str] = set()


def are_imported(*modules: str) -> bool:
    return _imported.issuperset(modules)


def import_once(*modules: str) -> None:
    """Imports these modules, while every other thread that asks for any waits its turn."""
    if are_imported(*modules):
        return
    with _LOCK:
        for module in modules:
            import_module(module)
        _imported.update(modules)
