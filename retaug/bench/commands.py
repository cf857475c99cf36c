"""How a whole command's time and memory grow with ten times the data."""

from collections.abc import Callable, Iterator
from pathlib import Path

from retaug.bench import tables
from retaug.bench.cuts import drawn, sentences
from retaug.bench.measuring import Finished, Measurement, empty_workspace, run
from retaug.bench.synthetic import photo_crops
from retaug.common.errors import RetaugError
from retaug.data.formats.delimited import to_csv
from retaug.data.formats.parsed import FEWEST_EXAMPLES


def growth() -> Iterator[Measurement]:
    def table(count: int) -> Finished:
        return _run_on(
            "audit", lambda folder: tables.table(folder / "texts.csv", drawn(sentences(), count))
        )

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
