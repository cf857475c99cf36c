"""Whole commands on a user's kind of data: a study, the audit's aim, and ten times the size."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from retaug.bench.measuring import Finished, Measurement, empty_workspace, run
from retaug.bench.synthetic import photo_crops
from retaug.data.formats.exports import to_csv
from retaug.data.formats.intake import FEWEST_EXAMPLES
from retaug.data.sets import imdb
from retaug.errors import RetaugError

_TEXTS, _NOISE = 5000, 0.05


def study() -> Iterator[Measurement]:
    seconds = _run_on("study", lambda folder: _table(folder, _short_texts(_TEXTS))).seconds
    yield Measurement(f"study {_TEXTS:,} short texts, from file to verdict", {"seconds": seconds})


def audit() -> Iterator[Measurement]:
    rows = _short_texts(_TEXTS)
    planted = set(random.Random(1).sample(range(_TEXTS), int(_NOISE * _TEXTS)))
    for row in planted:
        rows[row] = rows[row][0], "positive" if rows[row][1] == "negative" else "negative"
    findings = map(json.loads, _run_on("audit", lambda f: _table(f, rows)).output.splitlines())
    disputed = (found for found in findings if found["kind"] == "disputed label")
    flagged = {int(found["where"].removeprefix("line ")) - 2 for found in disputed}
    hits = len(flagged & planted)
    values = {"precision": hits / max(len(flagged), 1), "recall": hits / len(planted)}
    yield Measurement(f"audit them with {_NOISE:.0%} of the labels flipped", values)


def growth() -> Iterator[Measurement]:
    def table(count: int) -> Finished:
        return _run_on("audit", lambda folder: _table(folder, _short_texts(count)))

    def photos(count: int) -> Finished:
        return _run_on("audit", lambda folder: _photos(folder, count))

    for kind, audited, usual in (("rows", table, 800), ("photos", photos, 80)):
        least, small, large = map(audited, (FEWEST_EXAMPLES, usual, 10 * usual))
        each = (small.seconds - least.seconds) / (usual - FEWEST_EXAMPLES)
        start_up = least.seconds - FEWEST_EXAMPLES * each
        yield Measurement(
            f"audit {10 * usual:,} {kind} / {usual:,}",
            {
                "seconds": large.seconds,
                "time ratio": large.seconds / small.seconds,
                "past start-up": (large.seconds - start_up) / (small.seconds - start_up),
                "megabytes": large.megabytes,
                "memory ratio": large.megabytes / small.megabytes,
            },
        )


def _short_texts(count: int) -> list[tuple[str, str]]:
    """Pang and Lee's sentence polarity data (ACL 2005)."""
    return random.Random(0).sample(imdb.packaged_reviews("rotten_tomatoes"), count)


def _table(folder: Path, rows: Sequence[tuple[str, str]]) -> Path:
    (path := folder / "texts.csv").write_bytes(to_csv(("text", "label"), rows))
    return path


def _photos(folder: Path, count: int) -> Path:
    (folder := folder / "photos").mkdir()
    names = [f"{n}.jpg" for n in range(count)]
    for name, jpeg in zip(names, photo_crops(), strict=False):
        (folder / name).write_bytes(jpeg)
    rows = [(name, "a part of a photo") for name in names]
    (folder / "captions.csv").write_bytes(to_csv(("image", "caption"), rows))
    return folder


def _run_on(command: str, write: Callable[[Path], Path]) -> Finished:
    with empty_workspace() as folder:
        done = run(command, write(folder), "--json")
    if done.code:
        raise RetaugError(f"retaug {command} failed: {done.errors[-200:]}")
    return done
