"""Captioned photos as other tools lay them out."""

import json
import shutil
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from PIL import Image

from retaug import RetaugError, TableOptions
from retaug.data.formats.layouts import parse_dataset
from tests.made_up import write_table

CAPTIONS = {f"{hue}.png": (f"a {hue} wall", f"it's all {hue}") for hue in ("blue", "gold", "red")}
EACH = [(name, caption) for name, captions in CAPTIONS.items() for caption in captions]


def paint(folder, prefix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for name in CAPTIONS:
        Image.new("RGB", (8, 8), name[:-4]).save(folder / f"{prefix}{name}")
    return folder


def read(path):
    parsed = parse_dataset(path, TableOptions())
    return {e.input.rpartition("/")[2]: e.targets for e in parsed.examples}, parsed


def table(rows, names=("image", "caption")):
    return lambda folder: write_table(folder / "t.csv", rows, names)


def file(name, content):
    def write(folder):
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return folder / name

    return write


def coco(*extra):
    notes = [{"image_id": str(list(CAPTIONS).index(name)), "caption": c} for name, c in EACH]
    images = [{"id": n, "file_name": name} for n, name in enumerate(CAPTIONS)]
    return file("c.json", {"images": images, "annotations": [*notes, *extra]})


LAYOUTS = {
    "as NumPy prints": table([(name, str(np.array(c))) for name, c in CAPTIONS.items()]),
    "as Python prints": table([(name, list(c)) for name, c in CAPTIONS.items()]),
    "numbered": table(
        [(n, *c, "") for n, c in CAPTIONS.items()], ["img", "text1", "text2", "text3"]
    ),
    "stems": table([(name[:-4], c) for name, c in EACH], ("image_id", "caption")),
    "another machine's paths": table([(f"D:\\all\\{name}", c) for name, c in EACH]),
    "entities": table([(name, c.replace("'", "&#39;")) for name, c in EACH]),
    "tokens": file("all.token", "".join(f"{name}#0\t{c}\n" for name, c in EACH)),
    "an array": file("a.json", [{"image": name, "caption": c} for name, c in CAPTIONS.items()]),
    "an object": file("a.json", CAPTIONS),
    "COCO with string ids": coco(),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_captions(tmp_path, layout):
    paint(tmp_path / "mine" / "photos" / "walls")
    for path in (LAYOUTS[layout](tmp_path / "mine"), tmp_path / "mine"):
        captions, parsed = read(path)
        assert (captions, parsed.skipped) == (CAPTIONS, [])


@pytest.mark.parametrize("beside", [".txt .json", ".json", ".txt .json .xmp .xml"])
def test_a_record_beside_a_photo_is_no_table(tmp_path, beside):
    folder = paint(tmp_path / "mine")
    for name, captions in CAPTIONS.items():
        record = {"caption": captions, "url": f"https://a.example/{name}", "exif": {"iso": 100}}
        for ending in beside.split():
            content = "\n".join(captions) if ending == ".txt" else json.dumps(record, indent=2)
            (folder / name).with_suffix(ending).write_text(content)
    captions, parsed = read(folder)
    assert (captions, parsed.skipped) == (CAPTIONS, [])


def test_thumbnails_are_left_out_or_listed_once(tmp_path):
    table(EACH)(folder := paint(tmp_path / "mine"))
    for place in ("@eaDir/red.png", "#recycle", "previews/small", "previews/tiny"):
        paint(folder / place, "thumb-")
    captions, parsed = read(folder)
    assert (captions, parsed.skipped) == (CAPTIONS, [("previews", "it has no caption")])


def test_cameras_endings_are_photos(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    names, photo = {"a.mpo": "MPO", "b.HIF": "HEIF", "c.jpe": "JPEG"}, Image.new("RGB", (64, 64))
    for name, form in names.items():
        photo.save(folder / name, form, save_all=form == "MPO", append_images=[photo])
    assert list(read(table([(name, "a dark wall") for name in names])(folder))[0]) == list(names)


def test_gaps_in_coco_cost_only_themselves(tmp_path):
    gaps = {"image_id": 0, "caption": None}, {"image_id": 9, "caption": "a lost wall"}
    captions, parsed = read(coco(*gaps)(paint(tmp_path / "mine")))
    assert captions == CAPTIONS
    assert dict(parsed.skipped) == {
        "c.json, entry 7": "its caption has no words",
        "c.json, entry 8": "no photo is listed with the id 9",
    }


def test_photos_inside_parquet(tmp_path):
    folder = paint(tmp_path / "gone")
    rows = [
        {"image": {"bytes": (folder / n).read_bytes(), "path": None}, "text": c} for n, c in EACH
    ]
    shutil.rmtree(folder)
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "t.parquet")
    parsed = parse_dataset(tmp_path / "t.parquet", TableOptions(), beside=False)
    colors = {
        e.targets: Image.open(parsed.photos / e.input).getpixel((0, 0)) for e in parsed.examples
    }
    assert colors.keys() == set(CAPTIONS.values()) and colors[CAPTIONS["red.png"]] == (255, 0, 0)


def test_accents_are_one_however_they_are_stored(tmp_path):
    folder = paint(tmp_path / "mine", unicodedata.normalize("NFD", "é"))
    table([(f"é{name}", caption) for name, caption in EACH])(folder)
    assert list(read(folder)[0].values()) == list(CAPTIONS.values())


def test_a_linked_folder_is_followed_but_not_in_a_circle(tmp_path):
    (folder := tmp_path / "mine").mkdir()
    table(EACH)(folder)
    (folder / "images").symlink_to(paint(tmp_path / "disk"))
    (folder / "images" / "back").symlink_to(tmp_path)
    captions, parsed = read(folder)
    assert (captions, parsed.skipped) == (CAPTIONS, [])


def test_namesakes_in_nested_folders(tmp_path):
    folder = paint(tmp_path / "mine" / "a").parent
    paint(folder / "a" / "a")
    assert read(table(EACH)(folder))[0] == CAPTIONS  # copies
    Image.new("RGB", (9, 9)).save(folder / "a" / "a" / "red.png")
    rows = [("red.png", "either"), ("/far/a/a/red.png", "inner"), ("/far/b/red.png", "lost")]
    (example,) = read(table(rows)(folder))[1].examples
    assert (example.input, example.targets) == ("a/a/red.png", ("inner",))


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (("test track", "road"), {}),
        (("train", "bus"), {}),
        (("all/train", "all/val"), {"train": 3, "validation": 3}),
    ],
)
def test_a_class_folder_is_no_split(tmp_path, folders, splits):
    for name in folders:
        paint(tmp_path / "mine" / name)
    table([(f"{at}/{name}", c) for at in folders for name, c in EACH])(tmp_path / "mine")
    summary = read(tmp_path / "mine")[1].summary()
    assert (summary.size, summary.splits) == (6, splits)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("2 0.5 0.5 0.1 0.2", "boxes"), ("wall,4,4,90,70", "boxes"), ('{\n "tags": "wall"}', "JSON")],
)
def test_what_is_no_caption_is_refused(tmp_path, content, cause):
    folder = paint(tmp_path / "mine")
    for name in CAPTIONS:
        (folder / name).with_suffix(".txt").write_text(content)
    with pytest.raises(RetaugError, match=cause):
        read(folder)
