"""A model reads another memory than the one that it was trained with."""

import pytest

import retaug
from retaug import RetaugError
from retaug.data.sets import samples
from tests.made_up import draw_photos, topic_rows, write_table


def test_a_classifier_reads_a_table_with_its_own_labels(tmp_path):
    rows = [("A dull mess.", "negative"), ("A joy.", "positive"), ("Great fun.", "Positive")]
    own = retaug.load("imdb/best")
    model = own.with_memory(write_table(tmp_path / "t.csv", rows))
    explanation = model.explain("What a joy!")
    assert [n.label for n in explanation.neighbors] == ["positive", "positive", "negative"]
    assert model.example(explanation.neighbors[0].id).text == "A joy."
    assert len(own.explain(explanation).neighbors) == 64
    with pytest.raises(RetaugError, match="line 2 has another label"):
        own.with_memory(write_table(tmp_path / "t.csv", topic_rows()))


@pytest.mark.parametrize("name", ["icr-weighted", "best"])
def test_a_captioner_reads_captioned_photos(tmp_path, name):
    folder = tmp_path / "balls"
    write_table(folder / "captions.csv", draw_photos(folder, 4).items(), ("image", "caption"))
    model = retaug.load(f"flickr8k/{name}").with_memory(folder)
    explanation = model.explain(samples.photo_path("cat"))
    assert len(explanation.neighbors) == 4 and model.photo(explanation.neighbors[0].id).size == (
        64,
        48,
    )
    typed = model.explain(explanation, target=model.example("1.png").captions[0])
    assert model.explain(explanation, neighbor="1.png").probabilities == typed.probabilities
    with pytest.raises(RetaugError, match="needs a memory of texts; those are 4 captioned photos"):
        retaug.load("imdb/sar-avg").with_memory(folder)


def test_another_models_memory_is_taken_only_if_it_fits():
    model, photo = retaug.load("flickr8k/icr-avg"), samples.photo_path("cat")
    first, second = model.explain(photo).neighbors[:2]
    fewer = retaug.load("flickr8k/baseline").remove_example(first.id)
    assert model.with_memory(fewer).explain(photo).given.neighbor.id == second.id
    with pytest.raises(RetaugError, match="keys are from facebook/dinov2-small"):
        model.with_memory(retaug.load("flickr8k/best"))


def test_another_memory_keeps_the_edits_and_says_which_it_cannot(tmp_path):
    table = write_table(tmp_path / "t.csv", [("A dull mess.", "negative"), ("A joy.", "positive")])
    own = retaug.load("imdb/sar-avg")
    edited = own.remove_example(gone := own.memory.ids[0]).add_example("What a bore.", "negative")
    added, swapped = edited.with_memory(table, add=True), edited.with_memory(table)
    assert added.edits == edited.edits and gone not in added.memory.ids
    assert len(added.undo().undo().memory) == len(own.memory) + 2
    assert swapped.edits == edited.edits[1:] and "are kept: 1" in swapped.notes[-1]
    assert swapped.explain("What a bore!").neighbors[0].id == edited.edits[1].id


def test_a_file_comes_before_a_saved_memory_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    old, new = ([(f"{word} {n}", "negative") for n in range(2)] for word in ("saved", "file"))
    retaug.save_memory("notes.csv", write_table(tmp_path / "old.csv", old), labelled=True)
    model = retaug.load("imdb/sar-avg")
    for word in ("saved", "file"):
        swapped = model.with_memory("notes.csv")
        assert swapped.example(swapped.memory.ids[0]).text.startswith(word)
        write_table(tmp_path / "notes.csv", new)
    with pytest.raises(RetaugError, match="more than 200 words"):
        retaug.save_memory("long", ["word " * 201])
