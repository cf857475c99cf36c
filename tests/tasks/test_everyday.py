"""The everyday captioner as it ships, and the memories that it can be given."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import retaug
from retaug import RetaugError, hub
from retaug.data.dataset import Example
from retaug.data.sets import coco, everyday, samples
from retaug.data.sets.public import PUBLIC
from retaug.evaluation import held_out
from retaug.retrieval import siglip
from retaug.studies.results import load_results
from retaug.training import recording
from retaug.training.preparation import open_dataset
from tests.conftest import unavailable
from tests.made_up import draw_photos, write_table

CAT, COFFEE, ROCKET = (samples.photo_path(name) for name in ("cat", "coffee", "rocket"))
SHOP = ["a tabby named Zorblax", "an espresso in a crimson demitasse", "a Falcon rocket at dusk"]


@pytest.fixture(scope="module")
def model():
    return retaug.load("everyday/best")


def test_the_samples_need_no_encoder_and_get_their_subject(model, monkeypatch):
    monkeypatch.setattr(siglip, "photo_tower", None)
    assert "cat" in model.explain(CAT).output.split()
    assert {"coffee", "cup"} & set(model.explain(COFFEE).output.split())


def test_a_photo_of_ones_own_loads_one_tower_and_agrees_with_the_shipped_encoding(
    model, monkeypatch
):
    monkeypatch.setattr(siglip, "_text_tower", None)
    photo = np.array(Image.open(CAT))
    photo[:9, :9] = 0
    own, shipped = model.explain(photo), model.explain(CAT)
    assert own.neighbors[0].distance != shipped.neighbors[0].distance
    assert own.neighbors[0].distance == pytest.approx(shipped.neighbors[0].distance, abs=0.03)
    assert "cat" in own.output.split()


@pytest.mark.parametrize("add", [False, True])
def test_a_word_that_it_was_never_trained_on_is_copied_from_a_file(model, tmp_path, add):
    (path := tmp_path / "shop.txt").write_text("\r\n\r\n".join([*SHOP, "..."]), "utf-8-sig")
    own = model.with_memory(path, add=add)
    assert len(own.notes) == 1 and "line 7" in own.notes[0]
    for photo, word, line in ((CAT, "zorblax", SHOP[0]), (COFFEE, "demitasse", SHOP[1])):
        explanation = own.explain(photo)
        (token,) = (token for token in explanation.tokens if token.text == word)
        assert token.copied == pytest.approx(1) and word not in model.explain(explanation).output
        assert own.example(token.copied_from).captions == (line,)
        (effect,) = (one for one in own.effects(explanation) if one.text == word)
        assert effect.without_neighbor == pytest.approx(0) != effect.probability
    person = own.explain(samples.photo_path("photographer"))
    assert person.given.neighbor.id.startswith("own-") != add


def test_several_captions_ids_and_numbers_of_neighbors(model):
    explanation = model.explain(CAT, k=3)
    assert (len(explanation.neighbors), len(explanation.given.neighbors)) == (3, 8)
    two = model.explain(explanation, read=2)
    chosen = model.explain(explanation, neighbor=[one.id for one in explanation.neighbors[:2]])
    assert two.probabilities == chosen.probabilities != explanation.probabilities
    assert model.explain(explanation, read=0).given.kind == "none"
    typed = model.explain(explanation, target=["a quokka on a bed", "a sleepy quokka"])
    assert "quokka" in typed.output and typed.unknown_words == ()
    older = retaug.load("flickr8k/icr-weighted")
    assert older.explain(explanation, target="a quokka on a bed").unknown_words == ("quokka",)
    assert len(older.neighbor_effects(older.explain(explanation, read=3))) == 3


def test_the_shipped_parts_and_flickr8ks_ids_and_edits(model):
    for part, is_coco in (("coco", True), ("flickr8k", False)):
        found = model.with_memory(part).explain(CAT, k=20).neighbors
        assert {coco.is_its(one.id) for one in found} == {is_coco}
    older = retaug.load("flickr8k/best")
    name = older.explain(CAT).neighbors[0].id
    assert model.explain(CAT, neighbor=name).given.neighbor.id == name
    older.relabel_example(name, "a quokka").save_edits("mine")
    assert model.load_edits("mine").example(name).keywords == ("a", "quokka")
    with pytest.raises(RetaugError, match="gives no key for a sentence"):
        older.with_memory(SHOP)


def test_a_saved_memory_outlives_its_source_and_fits_another_encoder(model, tmp_path):
    folder = tmp_path / "balls"
    rows = [(name, f"{text} by zorblax") for name, text in draw_photos(folder, 3).items()]
    write_table(folder / "captions.csv", rows, ("image", "caption"))
    retaug.save_memory("balls", folder)
    retaug.save_memory("shop", write_table(tmp_path / "t.csv", zip(SHOP), ["sentence"]))
    folder.rename(tmp_path / "gone")
    assert retaug.list_memories() == ["balls", "shop"]
    assert "Zorblax" in model.with_memory("shop").explain(CAT).output
    older = retaug.load("flickr8k/best").with_memory("balls")
    assert older.photo("0.png").size == (224, 224) and "zorblax" in " ".join(older.notes)
    with pytest.raises(RetaugError, match="already"):
        retaug.save_memory("shop", SHOP)


def test_many_sentences_are_mapped_close_to_what_the_tower_gives(monkeypatch):
    subjects, places = ("dog", "cat", "bus", "pizza"), ("on a bed", "in the snow", "at night")
    lines = [f"a {subject} {place}" for subject in subjects for place in places]
    exact = siglip.SharedEncoder(hub.SHARED_ENCODER).sentences(lines)
    monkeypatch.setattr(siglip, "_MOST_EXACT", 9)
    mapped = siglip.SharedEncoder(hub.SHARED_ENCODER).sentences(lines)
    assert not np.allclose(exact, mapped, atol=1e-3)
    assert np.mean((mapped @ exact.T).argmax(1) == np.arange(12)) > 0.8


def test_it_trains_from_photos_and_captions_alone(tmp_path, monkeypatch):
    """With an encoder that sees a ball's color, and reads the color's name."""
    names = ("red", "green", "blue", "yellow", "purple")
    seen_as = {(255, 0, 0): 0, (0, 128, 0): 1, (0, 0, 255): 2, (255, 255, 0): 3}

    def encode(self, photos):
        colors = [sorted(photo.getcolors(2**16))[-2][1] for photo in photos]
        return np.eye(8, dtype=np.float16)[[[seen_as.get(color, 4)] * 4 for color in colors]]

    def sentences(self, texts):
        return np.eye(8, dtype=np.float32)[[names.index(text.split()[1]) for text in texts]]

    monkeypatch.setattr(siglip.SharedEncoder, "encode", encode)
    monkeypatch.setattr(siglip.SharedEncoder, "sentences", sentences)
    monkeypatch.setattr(held_out, "meteor", lambda *_: {})  # Java takes long to start
    monkeypatch.setattr(recording, "save_samples", lambda _: None)
    folder = tmp_path / "balls"
    write_table(folder / "captions.csv", draw_photos(folder).items(), ("image", "caption"))
    alone = [Example(f"{n:012}.jpg", "", ("a purple plum on a plate",)) for n in range(12)]
    made_up = replace(
        open_dataset(folder, retaug.TableOptions()),
        name="everyday",
        captions_alone=alone,
        photo_folder=None,
    )
    monkeypatch.setitem(PUBLIC, "everyday", replace(PUBLIC["everyday"], read=lambda: made_up))
    model = retaug.train("everyday", "best", epochs=6)
    assert model.explain(folder / "2.png").output == "a blue ball on white paper"
    plum = Image.new("RGB", (64, 48), "white")
    plum.paste("purple", (10, 10, 40, 40))  # it has seen no photo of that color
    assert model.explain(plum).output == "a purple plum on a plate"


def test_stored_captions_come_from_the_stored_weights(datasets):
    dataset = everyday.read()
    for name in ("everyday/best", "everyday/best-control"):
        model = retaug.load(name)
        fresh = model._pipeline.captions(model._pipeline.look_up(dataset, dataset.test[:12]))
        assert np.mean(np.array(fresh) == load_results(model.card).outputs[:12]) >= 0.8


def test_on_other_peoples_photos_it_beats_the_older_model_and_needs_its_neighbors(
    data_path, datasets, model, tmp_path
):
    with zipfile.ZipFile(data_path / "coco" / "trial_photos.zip") as archive:
        references = dict(list(json.loads(archive.read("references.json")).items())[::4])
        archive.extractall(folder := tmp_path / "trial", references)
    (folder / "references.json").write_text(json.dumps(references))
    found = retaug.experiment(model, folder, neighbors=[1])
    older = retaug.experiment("flickr8k/best", folder, neighbors=[])
    assert list(found.by_neighbors) == [0, 1, 8] and found.by_neighbors[8] == found.scores
    assert found.scores["cider"] > older.scores["cider"] + 0.3
    gains = [case.gain for case in found.cases]
    lost = found.scores["cider"] - found.by_neighbors[0]["cider"]
    assert gains == sorted(gains) and np.mean(gains) == pytest.approx(lost, abs=1e-4) and lost > 0
    assert set(found.controls) == {"blind", "typical"}


def test_the_papers_figure_is_saved_in_each_format(model, tmp_path):
    explanation = model.explain(CAT)
    figure = retaug.plots.overview(explanation, model)
    for ending, mark in (("pdf", b"%PDF"), ("SVG", b"Neighbor 4"), ("png", b"PNG")):
        try:
            retaug.plots.save(figure, path := tmp_path / f"figure.{ending}")
        except RetaugError as error:
            unavailable(str(error))
        assert mark in path.read_bytes()
    with pytest.raises(RetaugError, match="end its name"):
        retaug.plots.save(figure, tmp_path / "figure.eps")


def test_the_code_model_copies_a_name_that_it_has_never_seen():
    source = (
        "public class QuokkaExceptionTest extends TestCase { void testQuokka() { new Quokka(); } }"
    )
    explanation = retaug.load("habeas/best").explain(source)
    (token, *_) = (token for token in explanation.tokens if token.text == "quokka")
    assert (token.copied, token.copied_from) == (pytest.approx(1), "input")
