"""What `retaug site` keeps out of a site, and what it refuses."""

import pytest

import retaug
from retaug import RetaugError
from retaug.cli.site import site
from retaug.data.sets import samples
from retaug.plots.live.stored import stored_view
from retaug.site import publishing


@pytest.mark.parametrize(
    ("name", "sample"),
    [("flickr8k/icr-weighted", "photographer"), ("habeas/best", "test"), ("imdb/sar-avg", "mixed")],
)
def test_a_dataset_stays_out_unless_it_is_asked_for(datasets, name, sample):
    model = retaug.load(name)
    explanation = model.explain(samples.sample(sample))

    def cards(catalog):
        return stored_view(explanation, drops=False, catalog=catalog)["first"]["cards"]

    whole = cards(None)
    reduced = cards(publishing.Publishable(model.memory.catalog, publishing.public_ids(model)))
    texts = [text for card in whole for text in card["texts"]]
    assert all(texts) and any(card["photo"] for card in whole) == ("flickr" in name)
    assert not any(card["photo"] for card in reduced)
    kept = {text for card in reduced for text in card["texts"] if not card["by_model"]}
    assert all(len(text) <= publishing.QUOTED for text in kept & set(texts))
    assert any(kept) == ("imdb" in name)


def test_a_folder_that_holds_anything_else_is_left_alone(tmp_path):
    folder = tmp_path / "site"
    publishing.write_folder(folder, {"index.html": "first", "photos-2.html": "second"})
    publishing.write_folder(folder, {"index.html": "again"})
    assert [path.name for path in folder.glob("*.html")] == ["index.html"]
    (folder / "thesis.html").write_text("mine")
    with pytest.raises(RetaugError, match=r"holds thesis\.html"):
        site(folder)
    assert (folder / "index.html").read_text() == "again"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"inputs": ["missing.jpg"]}, "does not exist"),
        ({"model": "imdb/best"}, "inputs of your own"),
        ({"inputs": ["Dull."] * 51, "model": "imdb/sar-avg"}, "1 to 50 inputs"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(tmp_path, arguments, cause):
    with pytest.raises(RetaugError, match=cause):
        site(tmp_path / "site", **arguments)
    assert not (tmp_path / "site").exists()
