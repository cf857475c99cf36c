"""What commands print: JSON Lines or text on standard output, problems on standard error."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from retaug.progress import one_line


def say(as_json: bool, record: Mapping[str, Any], text: str) -> None:
    print(json.dumps(record) if as_json else one_line(text), flush=True)


def complain(message: str) -> None:
    print(f"retaug: {one_line(message)}", file=sys.stderr)


def scores_text(scores: Mapping[str, float]) -> str:
    return "  ".join(f"{name} {value:.4f}" for name, value in scores.items())
