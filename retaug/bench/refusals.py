"""Inputs past the limits, and broken ones. Each must be refused by its cause, under caps."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image

from retaug.bench.measuring import Measurement, empty_workspace, run
from retaug.common.errors import RetaugError
from retaug.data.formats import photos
from retaug.data.formats.delimited import MAX_BYTES, MAX_CELLS, MAX_ROWS
from retaug.data.sets import samples
from retaug.data.text import MAX_CHARACTERS
from retaug.store.arrays import FORMAT
from retaug.store.cards import CARD, WEIGHTS, Card, find_card, read_card
from retaug.store.checkpoints import load_memory, save_memory
from retaug.tasks import REVIEWS

_SECONDS, _MEGABYTES = 30, 1000
Case = tuple[str, list[str | Path], str]  # what, the command, and words of the right message


def refusals() -> Iterator[Measurement]:
    with empty_workspace() as folder:
        for name, command, cause in (*_inputs(folder), *_models(folder)):
            done = run(*command, seconds=_SECONDS, megabytes=_MEGABYTES)
            if not done.code or cause not in done.errors or done.errors.count("\n") > 1:
                raise RetaugError(f"The refusal of {name} should name its cause: {done.errors}")
            values = {"seconds": done.seconds, "megabytes": done.megabytes}
            yield Measurement(f"refuse {name}", values)


def _inputs(folder: Path) -> Iterator[Case]:
    def file(name: str, content: bytes = b"", size: int | None = None) -> Path:
        with (folder / name).open("wb") as opened:
            opened.write(content)
            opened.truncate(size)
        return folder / name

    Image.new("1", (20_000, 20_000)).save(folder / "vast.png")
    yield "400 megapixels", ["caption", folder / "vast.png"], "megapixels"
    yield "a photo of too many bytes", ["caption", file("a.jpg", size=photos.MAX_BYTES + 1)], "MB"
    cut = file("cut.jpg", samples.photo_path("rocket").read_bytes(), 20_000)
    yield "a cut-off photo", ["caption", cut], "truncated"
    long = file("long.csv", b"text\n" + b"word " * MAX_CHARACTERS)
    yield "a text of too many words", ["classify", "--file", long, "--header"], "characters"
    tall = file("tall.csv", b"text,label\n" + b"a fine film,good\n" * 5 * MAX_ROWS)
    yield "a table of too many rows", ["audit", tall], "rows"
    wide = file("wide.csv", (b"1," * 99 + b"1\n") * (MAX_CELLS // 100 + 1))
    yield "a table of too many cells", ["audit", wide], "cells"
    yield "a table of too many bytes", ["audit", file("a.csv", size=MAX_BYTES + 1)], "MB"


def _models(folder: Path) -> Iterator[Case]:
    def copy(name: str) -> Card:
        shipped = find_card(REVIEWS.published_model)
        for part in (shipped.folder, shipped.data.shared):
            shutil.copytree(part, folder / name / part.name, copy_function=shutil.copyfile)
        return read_card(folder / name / shipped.folder.name)

    def using(card: Card) -> list[str | Path]:
        return ["classify", "A fine film.", "--model", card.folder]

    weights = (damaged := copy("damaged")).folder / WEIGHTS
    weights.write_bytes(weights.read_bytes()[:-100] + bytes(100))
    yield "a damaged checkpoint", using(damaged), "damaged"
    card = (newer := copy("newer")).folder / CARD
    card.write_text(json.dumps(json.loads(card.read_bytes()) | {"format": FORMAT + 1}))
    yield "a newer checkpoint", using(newer), "upgrade"
    memory = (mixed := copy("mixed")).data.per_encoder("memory")
    save_memory(replace(load_memory(memory), encoder="another"), memory)
    yield "a memory of another encoder", using(mixed), "was built with another"
