"""What commands print: JSON Lines or text on standard output, problems on standard error."""

import json
import re
import sys
from collections.abc import Mapping
from typing import Any

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


def say(as_json: bool, record: Mapping[str, Any], text: str) -> None:
    print(json.dumps(record) if as_json else _one_line(text), flush=True)


def complain(message: str) -> None:
    print(f"retaug: {_one_line(message)}", file=sys.stderr)


def scores_text(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items())


def _one_line(text: str) -> str:
    """Also keeps a user's text from sending commands to the terminal."""
    return _CONTROL.sub(" ", text)
