"""Private. Measures speed, each time beside its reference in the same run, and the audit's aim."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from retaug._api import load
from retaug.data import imdb, samples
from retaug.data.dataset import Task
from retaug.data.exports import to_csv
from retaug.data.photos import read_photo
from retaug.errors import RetaugError
from retaug.models.cards import DEFAULTS
from retaug.retrieval.encoders import default_encoder, encode_photos, encode_texts

_REPEATS = 15
_TEXTS = 5000
_NOISE = 0.05


@dataclass(frozen=True)
class Measurement:
    name: str
    values: dict[str, float]

    @property
    def text(self) -> str:
        return f"{self.name:<52}" + "  ".join(f"{n} {v:.3g}" for n, v in self.values.items())


def _ratio(name: str, work: Callable[[], object], reference: Callable[[], object]) -> Measurement:
    """Taken in turns, so that a busy moment slows both alike. The first round only warms up."""
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(_REPEATS + 1):
        for seconds, function in zip(times, (work, reference), strict=True):
            started = time.perf_counter()
            function()
            seconds.append(time.perf_counter() - started)
    own, other = (median(seconds[1:]) for seconds in times)
    return Measurement(name, {"seconds": own, "reference": other, "ratio": own / other})


def _explaining() -> Iterator[Measurement]:
    photo, review = read_photo(samples.photo_path("astronaut")), samples.REVIEWS["mixed"]
    tasks: tuple[Task, Task] = ("caption", "label")
    captioner, labeler = (load(DEFAULTS[task]) for task in tasks)
    for_photos, for_texts = map(default_encoder, tasks)
    yield _ratio(
        "explain a photo / its encoder",
        lambda: captioner.explain(photo),
        lambda: encode_photos(for_photos, [photo]),
    )
    yield _ratio(
        "explain a review / its encoder",
        lambda: labeler.explain(review),
        lambda: encode_texts(for_texts, [review]),
    )
    seen = captioner.explain(photo)
    yield _ratio(
        "swap a photo's neighbor / explain it",
        lambda: captioner.explain(seen, neighbor="random"),
        lambda: captioner.explain(photo),
    )


def _short_texts() -> list[tuple[str, str]]:
    """Pang and Lee's sentence polarity data (ACL 2005)."""
    return random.Random(0).sample(imdb.packaged_reviews("rotten_tomatoes"), _TEXTS)


def _run_on(command: str, rows: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
    """As a user would, in an empty workspace so that nothing is cached."""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "texts.csv"
        table.write_bytes(to_csv(("text", "label"), rows))
        done = subprocess.run(
            [sys.executable, "-m", "retaug", command, table, "--json"],
            env=os.environ | {"RETAUG_HOME": str(Path(folder) / "home")},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RetaugError(f"retaug {command} failed: {done.stderr.strip().splitlines()[-1]}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def _study() -> Iterator[Measurement]:
    rows, started = _short_texts(), time.perf_counter()
    _run_on("study", rows)
    name = f"study {_TEXTS:,} short texts, from file to verdict"
    yield Measurement(name, {"seconds": time.perf_counter() - started})


def _audit() -> Iterator[Measurement]:
    rows = _short_texts()
    planted = set(random.Random(1).sample(range(_TEXTS), int(_NOISE * _TEXTS)))
    for row in planted:
        rows[row] = rows[row][0], "positive" if rows[row][1] == "negative" else "negative"
    disputed = (found for found in _run_on("audit", rows) if found["kind"] == "disputed label")
    flagged = {int(found["where"].removeprefix("line ")) - 2 for found in disputed}
    hits = len(flagged & planted)
    values = {"precision": hits / max(len(flagged), 1), "recall": hits / len(planted)}
    yield Measurement(f"audit them with {_NOISE:.0%} of the labels flipped", values)


_BENCHES = {"explain": _explaining, "audit": _audit, "study": _study}


def measure(names: Sequence[str]) -> Iterator[Measurement]:
    for name in names:
        if name not in _BENCHES:
            raise RetaugError(f"There is no benchmark {name!r}; use {', '.join(_BENCHES)}.")
    for name in names or _BENCHES:
        yield from _BENCHES[name]()
