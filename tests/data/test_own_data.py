"""A user's folders and zips, and how their examples are split."""

import json
import shutil
import zipfile

import pytest
from PIL import Image

from retaug import RetaugError, TableOptions
from retaug.data.formats import archives
from retaug.data.formats.layouts import parse_dataset
from tests.made_up import draw_photos, to_dataset, topic_rows, write_table


def taken(path):
    return parse_dataset(path, TableOptions())


def kaggle(folder, captions):
    write_table(folder / "captions.txt", captions.items(), ("image", "caption"))


def beside(folder, captions):
    for name, caption in captions.items():
        (folder / "Images" / name).with_suffix(".txt").write_text(f"{caption}\n")


def hugging_face(folder, captions):
    lines = (json.dumps({"file_name": name, "text": [text]}) for name, text in captions.items())
    (folder / "Images" / "metadata.jsonl").write_text("\n".join(lines))


def flickr_tokens(folder, captions):
    (folder / "tokens.txt").write_text("".join(f"{n}#0\t{text}\n" for n, text in captions.items()))


def coco(folder, captions):
    content = {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(captions)],
        "annotations": [{"image_id": n, "caption": c} for n, c in enumerate(captions.values())],
    }
    (folder / "annotations").mkdir()
    (folder / "annotations" / "captions_train2017.json").write_text(json.dumps(content))


def karpathy(folder, captions):
    splits = ("train", "restval", "val", "test")
    images = [
        {"filename": name, "split": splits[n % 4], "sentences": [{"raw": caption}]}
        for n, (name, caption) in enumerate(captions.items())
    ]
    (folder / "dataset_coco.json").write_text(json.dumps({"images": images}))


@pytest.mark.parametrize("layout", [kaggle, beside, hugging_face, flickr_tokens, coco, karpathy])
def test_captioned_photos_as_a_folder_and_as_a_zip(tmp_path, layout):
    folder = tmp_path / "mine"
    captions = draw_photos(folder / "Images", 6)
    layout(folder, captions)
    (folder / "Images" / ".DS_Store").write_text("litter")
    zipped = tmp_path / shutil.make_archive(tmp_path / "mine", "zip", tmp_path, "mine")
    for parsed in (taken(folder), taken(zipped)):
        assert {e.id.rpartition("/")[2]: e.targets[0] for e in parsed.examples} == captions
        assert parsed.skipped == []


def test_karpathys_splits_are_kept(tmp_path):
    karpathy(tmp_path / "c", draw_photos(tmp_path / "c" / "val2014"))
    dataset = to_dataset(taken(tmp_path / "c" / "dataset_coco.json"), "coco")
    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == (16, 8, 8)


def test_unusable_photos_are_listed(tmp_path):
    folder = tmp_path / "mine"
    captions = draw_photos(folder / "Images", 4)
    (folder / "Images" / "1.png").write_text("broken")
    del captions["2.png"]
    kaggle(folder, captions | {"../secret.png": "not here"})
    parsed = taken(folder)
    assert [example.id for example in parsed.examples] == ["Images/0.png", "Images/3.png"]
    reasons = dict(parsed.skipped)
    assert "no photo is called" in reasons["captions.txt, line 5"]
    assert "not a photo" in reasons["Images/1.png"]
    assert reasons["Images/2.png"] == "it has no caption"


def test_a_folder_for_each_class(tmp_path):
    rows = topic_rows(6)
    for n, (text, label) in enumerate(rows):
        path = tmp_path / "mine" / ("news-test" if n < 2 else "news-train") / label / f"{n}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    parsed = taken(tmp_path / "mine")
    assert sorted((e.input, e.targets[0]) for e in parsed.examples) == sorted(rows)
    assert list(parsed.splits.values()).count("test") == 2


def test_splits_keep_duplicates_and_groups_together_and_rare_labels_in_training(tmp_path):
    rows = [(text, label, f"group {n // 3}") for n, (text, label) in enumerate(topic_rows(120))]
    rows += [(text.upper(), label, "") for text, label, _ in rows[::4]]
    rows += [("a lone oddity", "rare", "")]
    table = write_table(tmp_path / "t.csv", rows, ("text", "label", "group"))
    dataset = to_dataset(taken(table), "t")
    splits = (dataset.train, dataset.validation, dataset.test)
    assert sum(map(len, splits)) == len(rows) and min(map(len, splits)) >= 10
    for mark in (lambda e: e.id, lambda e: e.group):
        marks = [{mark(example) for example in split} - {None} for split in splits]
        assert sum(map(len, marks)) == len(set().union(*marks))
    assert "rare" in dataset.labels


@pytest.mark.parametrize("seed", range(4))
def test_a_huge_group_stays_in_training_and_so_does_a_label_inside_a_group(tmp_path, seed):
    rows = [
        (f"{text} {n}", label, max(n // 4, 35)) for n, (text, label) in enumerate(topic_rows(200))
    ]
    rows[150 + 5 * seed] = ("an oddity", "rare", rows[150 + 5 * seed][2])
    table = write_table(tmp_path / "t.csv", rows, ("text", "label", "group"))
    dataset = to_dataset(taken(table), "t")
    assert len(dataset.train) >= 144 and "rare" in dataset.labels


def test_other_pixels_under_the_same_names_are_other_data(tmp_path):
    folder = tmp_path / "mine"
    kaggle(folder, draw_photos(folder))
    before = to_dataset(taken(folder), "mine").digest
    Image.new("RGB", (9, 9)).save(folder / "0.png")
    assert to_dataset(taken(folder), "mine").digest != before


def test_two_files_of_captions_are_not_mixed(tmp_path):
    folder = tmp_path / "mine"
    captions = draw_photos(folder, 4)
    kaggle(folder, captions)
    (folder / "list.txt").write_text("\n".join(captions))
    assert [example.targets for example in taken(folder).examples] == [
        (c,) for c in captions.values()
    ]
    flickr_tokens(folder, captions)
    with pytest.raises(RetaugError, match=r"Both captions\.txt and tokens\.txt"):
        taken(folder)
    assert len(taken(folder / "tokens.txt").examples) == 4


def test_a_zipped_table_is_a_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.write(write_table(tmp_path / "t.csv", topic_rows(9)), "export/t.csv")
        archive.writestr("README.txt", "Some words")
    assert len(taken(tmp_path / "t.zip").examples) == 9


def test_the_cleaned_table_keeps_the_other_columns(tmp_path):
    rows = [(7, "fine", "good"), (8, "=bad()", "good"), (9, "poor", "bad")]
    parsed = taken(write_table(tmp_path / "t.csv", rows, ("id", "text", "label")))
    cleaned = parsed.fixed({"line 2": None, "line 3": "bad"}).written(parsed).decode("utf-8-sig")
    assert cleaned.split() == ['"id","text","label"', '"8","\'=bad()","bad"', '"9","poor","bad"']


def test_too_little_data_says_so(tmp_path):
    with pytest.raises(RetaugError, match="Only 5 examples"):
        to_dataset(taken(write_table(tmp_path / "t.csv", topic_rows(5))), "t")
    with pytest.raises(RetaugError, match="1 different labels"):
        to_dataset(taken(write_table(tmp_path / "t.csv", [(t, "x") for t, _ in topic_rows()])), "t")


@pytest.mark.parametrize("name", ["../out.txt", "/tmp/out.txt", "a/../../out.txt", "C:\\out.txt"])
def test_a_zip_stays_in_its_folder(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "bad.zip", "w") as archive:
        archive.writestr(name, "x")
    with pytest.raises(RetaugError, match="leaves its folder"):
        taken(tmp_path / "bad.zip")
    assert not list(tmp_path.rglob("out.txt"))


def test_a_zip_is_refused_past_its_size(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/zeros.txt", "0" * 10_000)
    monkeypatch.setattr(archives, "MAX_UNPACKED_BYTES", 9_999)
    with pytest.raises(RetaugError, match="unpacks to more"):
        taken(tmp_path / "big.zip")
    assert not list(tmp_path.rglob("zeros.txt"))
