"""The everyday captioner as it ships, and the memories that it can be given."""

from dataclasses import fields, replace

import numpy as np
import pytest
from PIL import Image

import retaug
from retaug import RetaugError
from retaug.common import hub
from retaug.data.dataset import Example
from retaug.data.formats.batches import Item
from retaug.data.sets import samples
from retaug.data.sets.public import PUBLIC
from retaug.evaluation.evaluator import answers
from retaug.evaluation.results import load_results
from retaug.everyday import coco, things
from retaug.everyday import dataset as everyday
from retaug.own_data.batch import result_row
from retaug.retrieval import siglip
from retaug.training import recording
from retaug.training.preparation import open_dataset
from tests.conftest import unavailable
from tests.everyday import trial
from tests.made_up import draw_photos, write_table

CAT, COFFEE, ROCKET = (samples.photo_path(name) for name in ("cat", "coffee", "rocket"))
SHOP = ["a tabby named Zorblax", "an espresso in a crimson demitasse", "a Falcon rocket at dusk"]


@pytest.fixture(scope="module")
def model():
    return retaug.load("everyday/best")


def test_the_samples_need_no_encoder_and_get_their_subject(model, monkeypatch):
    monkeypatch.setattr(siglip, "photo_tower", None)
    assert "cat" in model.explain(CAT).output.split()
    assert "espresso" in model.explain(COFFEE).output.split()
    assert model.explain(samples.photo_path("astronaut")).output.startswith("an astronaut")


def test_a_thing_is_a_model_written_sentence_that_needs_no_download(model):
    explanation = model.explain(ROCKET)
    nearest = model.example(explanation.neighbors[0].id)
    assert "rocket" in explanation.words and "rocket" in nearest.description.split()
    assert model.photo(nearest.id) is None and not model.memory.catalog.is_photo(nearest.id)
    assert "rocket" not in model.with_memory("coco").explain(explanation).words


def test_one_sentence_of_one_thing_is_read_and_the_rest_are_real_examples(model):
    for photo in (COFFEE, ROCKET):
        explanation = model.explain(photo)
        assert [things.is_its(name) for name in explanation.context.ids].count(False) == 7
    only_things = model.with_memory("things").explain(ROCKET)
    assert len(only_things.context.ids) == 1


def test_a_word_that_the_photo_does_not_support_is_doubtful(model):
    tokens = model.explain(CAT, prefix="a cat on a surfboard").to_dict()["tokens"]
    assert [token.get("doubtful") for token in tokens[:5]] == [None, False, None, None, True]


def test_a_typed_neighbor_is_followed_if_it_fits_the_photo_and_else_refused(model):
    fitting = model.explain(CAT, target="a close up of a cat with green eyes")
    assert "green eyes" in fitting.output and "green" not in model.explain(CAT).output
    assert not {"dog", "beach"} & set(model.explain(CAT, target="a dog runs on the beach").words)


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
    for photo, word, line in ((CAT, "Zorblax", SHOP[0]), (COFFEE, "demitasse", SHOP[1])):
        explanation = own.explain(photo)
        (token,) = (token for token in explanation.tokens if token.text == word)
        assert token.copied == pytest.approx(1) and word not in model.explain(explanation).output
        assert own.example(token.copied_from).captions == (line,)
        (effect,) = (one for one in own.effects(explanation) if one.text == word)
        assert effect.without_neighbor == pytest.approx(0) != effect.probability
    person = own.explain(samples.photo_path("photographer"))
    assert len(person.given.neighbors) == (8 if add else 0)
    assert not any(one.id.startswith("own-") for one in person.given.neighbors)


def test_a_users_name_keeps_its_spelling_in_a_whole_caption_and_is_in_the_csv(model):
    own = model.add_example(CAT, "O'Malley").add_example(COFFEE, "iBrew 2.5 oz on a shelf")
    for photo, name in ((CAT, "O'Malley"), (COFFEE, "iBrew 2.5 oz")):
        explanation = own.explain(photo)
        assert explanation.output.startswith(f"{name} ") and explanation.tokens[0].doubtful is None
        assert len(explanation.given.neighbors) == 8 and "shelf" not in explanation.words
        assert own.explain(photo, prefix=explanation.output).output.startswith(name)
        row = result_row(Item("", ""), explanation, own.name, own.memory)
        assert row["matched_entry"].startswith(name) and row["matched_distance"] == 0
    other = own.explain(ROCKET)
    assert other.output == model.explain(ROCKET).output
    assert result_row(Item("", ""), other, own.name, own.memory)["matched_entry"] == ""


def test_several_captions_ids_and_numbers_of_neighbors(model):
    explanation = model.explain(CAT, k=3)
    assert (len(explanation.neighbors), len(explanation.given.neighbors)) == (8, 8)
    two = model.explain(explanation, read=2)
    chosen = model.explain(explanation, neighbor=[one.id for one in explanation.neighbors[:2]])
    assert two.probabilities == chosen.probabilities != explanation.probabilities
    assert model.explain(explanation, read=0).given.kind == "none"
    typed = model.explain(
        explanation, target=["a tabby named Zorblax", "a sleepy cat named Zorblax"]
    )
    assert "Zorblax" in typed.output and typed.unknown_words == ()
    older = retaug.load("flickr8k/icr-weighted")
    assert older.explain(explanation, target="a quokka on a bed").unknown_words == ("quokka",)
    assert len(older.neighbor_effects(older.explain(explanation, read=3))) == 3


def test_the_shipped_parts_and_flickr8ks_ids_and_edits(model):
    for part in ("coco", "things", "flickr8k"):
        found = model.with_memory(part).explain(CAT, k=20).neighbors
        kinds = {(coco.is_its(one.id), things.is_its(one.id)) for one in found}
        assert kinds == {(part == "coco", part == "things")}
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


def test_it_trains_from_photos_captions_and_things(tmp_path, monkeypatch):
    """With an encoder that sees a ball's color, and reads the color's name."""
    names = ("red", "green", "blue", "yellow", "purple", "black")
    seen_as = {(255, 0, 0): 0, (0, 128, 0): 1, (0, 0, 255): 2, (255, 255, 0): 3, (0, 0, 0): 5}

    def encode(self, photos):
        colors = [sorted(photo.getcolors(2**16))[-2][1] for photo in photos]
        return np.eye(8, dtype=np.float16)[[[seen_as.get(color, 4)] * 4 for color in colors]]

    def sentences(self, texts):
        return 3 * of_names(self, [text.split()[1] for text in texts])

    def of_names(self, words):
        looks = [{"plum": "purple", "eel": "black"}.get(word, word) for word in words]
        return np.eye(8, dtype=np.float32)[[(*names, look).index(look) for look in looks]] / 3

    monkeypatch.setattr(siglip.SharedEncoder, "names", of_names)
    monkeypatch.setattr(siglip.SharedEncoder, "encode", encode)
    monkeypatch.setattr(siglip.SharedEncoder, "exact", sentences)
    monkeypatch.setattr(recording, "save_samples", lambda _: None)
    folder = tmp_path / "balls"
    write_table(folder / "captions.csv", draw_photos(folder).items(), ("image", "caption"))
    alone = [Example(f"{n:012}.jpg", "", ("a purple plum on a plate",)) for n in range(12)]
    photos = replace(
        open_dataset(folder, retaug.TableOptions()), name="everyday", photo_folder=None
    )
    made_up = everyday.EverydayDataset(
        **{field.name: getattr(photos, field.name) for field in fields(photos)},
        captions_alone=alone,
        things=[
            Example(f"thing-{name}-{n}", name, (f"{text}{scene}",))
            for name, text in (("eel", "an eel"), ("plum", "a plum"))
            for n, scene in enumerate((" on a plate", " in a bowl", " on paper", ""), 1)
        ],
    )
    monkeypatch.setitem(PUBLIC, "everyday", replace(PUBLIC["everyday"], read=lambda: made_up))
    model = retaug.train("everyday", "best", epochs=6)
    assert model.explain(folder / "2.png").output == "a blue ball on white paper"
    plum = Image.new("RGB", (64, 48), "white")
    plum.paste("purple", (10, 10, 40, 40))  # it has seen no photo of that color
    assert model.explain(plum).output.endswith("plum on a plate")
    plum.paste("black", (10, 10, 40, 40))
    assert model.explain(plum).neighbors[0].id.startswith("thing-eel")


def test_stored_captions_come_from_the_stored_weights(datasets):
    dataset = everyday.read()
    for name in ("everyday/best", "everyday/best-control"):
        model = retaug.load(name)
        fresh = answers(model, model.look_up(dataset, dataset.test[:12])).outputs
        assert np.mean(np.array(fresh) == load_results(model.card).outputs[:12]) >= 0.8


def test_on_other_peoples_photos_it_points_at_its_words_and_uses_what_it_points_at(datasets, model):
    photos = trial.photos(model, "coco", slice(1, None, 8))
    explanations = trial.explained(model, photos)
    hottest, center = trial.pointing(explanations).mean(0)
    assert hottest > max(center, 0.6)
    hot, others = trial.hiding_costs(explanations).mean(0)
    assert hot > max(2 * others, 0.05)
    assert trial.cider(explanations, photos).mean() > 0.8


def test_it_names_things_that_coco_lacks(datasets, model):
    photos = trial.photos(model, "objects", slice(1, None, 8))
    assert trial.named(trial.explained(model, photos), photos).mean() > 0.6
    without = model.with_memory("coco")
    assert trial.named(trial.explained(without, photos), photos).mean() < 0.3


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
