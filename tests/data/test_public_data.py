import json
import random
from dataclasses import replace

import platformdirs
import pytest

from retaug import RetaugError
from retaug.common.files import data_folder
from retaug.data.dataset import families
from retaug.data.sets import downloads, flickr8k, imdb
from retaug.data.sets.downloads import fetch
from retaug.data.sets.public import PUBLIC, fetch_public
from retaug.everyday import coco
from retaug.store.collections import collections
from tests.publisher import noise, publishing, zipped

NAMES = [f"{n}.jpg" for n in range(40)]
CAPTIONS = zipped(
    {
        "Flickr8k.token.txt": "".join(f"{name}#0\tA thing , seen .\n" for name in NAMES),
        **{
            f"Flickr_8k.{split}Images.txt": NAMES[n]
            for n, split in enumerate(("train", "dev", "test"))
        },
    }
)
PHOTOS = {name: noise(n) for n, name in enumerate(NAMES)}


@pytest.fixture
def publisher():
    with publishing() as server:
        yield server


@pytest.fixture
def flickr(publisher, monkeypatch):
    photos = zipped({f"Flicker8k_Dataset/{name}": content for name, content in PHOTOS.items()})
    offered = (
        publisher.offer("Flickr8k_text.zip", CAPTIONS),
        publisher.offer("Flickr8k_Dataset.zip", photos),
    )
    monkeypatch.setattr(flickr8k, "CAPTIONS", offered[0])
    monkeypatch.setattr(flickr8k, "PHOTOS", offered[1])
    monkeypatch.setitem(PUBLIC, "flickr8k", replace(PUBLIC["flickr8k"], downloads=offered))
    return publisher


def test_fetching_shows_progress_and_gives_a_readable_dataset(flickr, capsys):
    with pytest.raises(RetaugError, match="retaug data fetch flickr8k"):
        flickr8k.read()
    fetch_public("flickr8k")
    assert "100%" in capsys.readouterr().err
    dataset = flickr8k.read()
    assert dataset.test[0].targets == ("A thing , seen .",)
    assert dataset.source(dataset.test[0]) == PHOTOS["2.jpg"]


def test_one_photo_comes_by_range_and_is_kept(flickr):
    fetch(flickr8k.CAPTIONS, data_folder() / "flickr8k")
    assert flickr8k.find().photo_bytes("7.jpg") == PHOTOS["7.jpg"]
    assert flickr.sent < 1_000_000  # of 4 MB
    flickr.files.clear()
    assert flickr8k.find().photo_bytes("7.jpg") == PHOTOS["7.jpg"]
    with pytest.raises(RetaugError, match="Cannot download"):
        flickr8k.find().photo_bytes("30.jpg")
    with pytest.raises(RetaugError, match="has no photo"):
        flickr8k.find().photo_bytes("../Flickr8k_text.zip")


@pytest.mark.parametrize(
    ("name", "served", "message"),
    [
        ("changed.zip", b"other", "wrong checksum"),
        ("breaks.zip", b"content", "Cannot download"),
        ("stalls.zip", b"content", "Cannot download"),
    ],
)
def test_a_failed_download_is_not_taken_for_whole(
    publisher, tmp_path, monkeypatch, name, served, message
):
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.5 if "stalls" in name else 30)
    download = publisher.offer(name, b"content")
    publisher.files[f"/{name}"] = served
    with pytest.raises(RetaugError, match=message):
        fetch(download, tmp_path / "into")
    assert not (tmp_path / "into" / name).exists()


def test_a_download_that_broke_off_can_be_tried_again_and_a_404_is_called_so(publisher, tmp_path):
    download = publisher.offer("breaks.zip", content := random.randbytes(200_000))
    with pytest.raises(RetaugError, match="check the network"):
        fetch(download, tmp_path)
    publisher.breaks = False
    assert fetch(download, tmp_path).read_bytes() == content
    with pytest.raises(RetaugError, match="error 404"):
        fetch(replace(download, url=f"{download.url}.gone"), tmp_path)


def test_on_windows_the_datasets_leave_the_workspaces_cache(tmp_path, monkeypatch):
    monkeypatch.delenv("RETAUG_DATA")
    monkeypatch.setattr(platformdirs, "user_data_path", lambda name: tmp_path / name)
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / name / "Cache")
    assert data_folder() == tmp_path / "retaug" / "data"
    (tmp_path / "retaug" / "Cache" / "data" / "imdb").mkdir(parents=True)
    assert [*data_folder().iterdir()] == [tmp_path / "retaug" / "data" / "imdb"]
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "elsewhere")
    assert data_folder() == tmp_path / "elsewhere" / "data"


def test_a_coco_photo_is_fetched_once_and_only_after_its_terms(publisher, monkeypatch):
    monkeypatch.setattr(coco, "HOST", f"http://127.0.0.1:{publisher.server_port}")
    old, new, portal = "COCO_val2014_000000000042.jpg", "000000000002.jpg", "000000000001.jpg"
    publisher.offer(f"val2014/{old}", PHOTOS["1.jpg"])
    publisher.offer("train2017/000000999999.jpg", PHOTOS["2.jpg"])
    publisher.offer(f"val2017/{portal}", b"<html>Please log in</html>")
    assert coco.photo_if_allowed(old) is None and not publisher.sent
    downloads.accept()
    assert coco.photo_if_allowed(old) == PHOTOS["1.jpg"]
    assert coco.photo_if_allowed("COCO_val2014_000000999999.jpg") == PHOTOS["2.jpg"]
    for name, cause in ((new, "error 404"), (portal, "is not a photo")):
        with pytest.raises(RetaugError, match=cause):
            coco.photo_if_allowed(name)
    publisher.files.clear()
    assert coco.photo_if_allowed(old) == PHOTOS["1.jpg"]


def test_cocos_captions_and_listed_photos_are_fetched_by_their_numbers(publisher, monkeypatch):
    monkeypatch.setattr(coco, "HOST", f"http://127.0.0.1:{publisher.server_port}")
    paths = {
        "train": ["val2014/COCO_val2014_000000000001.jpg"],
        "validation": ["val2017/000000000002.jpg"],
        "test": ["val2017/000000000003.jpg"],
    }
    listed = {n: (split, path) for n, (split, (path,)) in enumerate(paths.items(), 1)}
    monkeypatch.setattr(coco, "_paths", lambda: paths)
    monkeypatch.setattr(coco, "_listed", lambda: listed)
    notes = [{"image_id": n // 2, "caption": f"Thing {n} "} for n in range(8)]
    members = {
        f"annotations/captions_{part}.json": json.dumps({"annotations": some})
        for part, some in (("train2014", notes[:2]), ("val2014", notes[2:]))
    }
    publisher.offer("annotations/annotations_trainval2014.zip", zipped(members))
    for number, (_, path) in listed.items():
        publisher.offer(path, noise(number) if number < 3 else b"<html>Please log in</html>")
    in_memory = ["COCO_val2014_000000000001.jpg", "000000000000.jpg", "other.jpg"]
    with pytest.raises(RetaugError, match="is not a photo"):
        coco.fetch(in_memory)
    assert coco.held_out("test") == {} and not coco.has_all_photos()

    publisher.offer(paths["test"][0], noise(3))
    coco.fetch(in_memory)
    assert {name: example.targets for name, example in coco.at_hand().items()} == {
        "COCO_val2014_000000000001.jpg": ("Thing 2", "Thing 3"),
        "000000000000.jpg": ("Thing 0", "Thing 1"),
    }
    assert coco.held_out("test")["000000000003.jpg"].targets == ("Thing 6", "Thing 7")
    assert coco.photo_if_allowed("000000000003.jpg") == noise(3)


def test_once_the_terms_are_accepted_a_photo_brings_flickr8ks_captions(flickr):
    assert flickr8k.photo_if_allowed("1.jpg") is None and not flickr.sent
    downloads.accept()
    assert flickr8k.photo_if_allowed("1.jpg") == PHOTOS["1.jpg"]
    assert len(flickr8k.at_hand()) == len(NAMES)


def test_kaggles_copy_can_be_used(tmp_path):
    (tmp_path / "kaggle" / "Images").mkdir(parents=True)
    with pytest.raises(RetaugError, match="no Flickr8k captions"):
        flickr8k.use_copy(tmp_path / "kaggle")
    (tmp_path / "kaggle" / "captions.txt").write_text(
        'image,caption\n1.jpg,"One , two"\n1.jpg,Three\n'
    )
    (tmp_path / "kaggle" / "Images" / "1.jpg").write_bytes(b"pixels")
    flickr8k.use_copy(tmp_path / "kaggle")
    assert [e.targets for e in flickr8k.at_hand().values()] == [("One , two", "Three")]
    assert flickr8k.find().photo_bytes("1.jpg") == b"pixels"


def test_flickr8k_is_what_the_models_were_trained_on(datasets):
    dataset = flickr8k.read()
    assert [len(s) for s in (dataset.train, dataset.validation, dataset.test)] == [6000, 1000, 1000]
    assert dataset.digest == collections()["flickr8k"].data_digest


def test_imdb_is_too_and_its_validation_films_are_unseen(datasets):
    dataset = imdb.read()
    assert (len(dataset.train) + len(dataset.validation), len(dataset.test)) == (25_000, 25_000)
    assert not {e.group for e in dataset.train} & {e.group for e in dataset.validation}
    assert not {e.id for e in dataset.train} & {e.id for e in dataset.validation}
    assert dataset.digest == collections()["imdb"].data_digest


def test_families_join_through_duplicates():
    assert families(["a", "b", "b", "c", "d"], ["x", "x", "y", "y", None]).tolist() == [
        0,
        0,
        0,
        0,
        1,
    ]
