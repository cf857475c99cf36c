import re
import sys

from retaug.common import hub
from retaug.common.files import APP_ROOT
from retaug.pretrained import results
from tests.pretrained import tiny


def test_a_visitor_gets_the_tutorials_plugin_and_no_other_model(app, tmp_path, monkeypatch):
    tutorial = (APP_ROOT / "docs" / "guides" / "tutorial.md").read_text("utf-8")
    code = re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)[-1]
    assert len(code.splitlines()) < 40
    (plugin := tmp_path / "my_model.py").write_text(code)
    monkeypatch.setattr(sys, "argv", ["app.py", "--plugin", str(plugin)])
    tab = app("reviews?model=word-overlap", owner=False)
    assert "50.0%" not in tab.answer
    assert "50.0%" in tab.go("reviews?model=word-overlap&swap=none").answer
    tab.go("compare?dataset=imdb&models=imdb/best,word-overlap")
    assert not tab.texts("[role=alert]")
    tab.go("reviews?model=hf:someone/other").sees("There is no model")


def test_a_pretrained_model_is_downloaded_only_when_asked(app, tmp_path, monkeypatch):
    folder, fetched, is_here = tiny.saved(tmp_path), [], hub.is_here
    monkeypatch.setattr(sys, "argv", ["app.py", "--model", f"hf:{folder}"])
    monkeypatch.setattr(
        hub, "is_here", lambda name: bool(fetched) if name == folder else is_here(name)
    )
    monkeypatch.setattr(hub, "fetch", lambda name, *_: name == folder and fetched.append(name))
    tab = app(f"reviews?model=hf:{folder}&read=1&tab=prompt").sees("is a download of")
    assert not fetched
    (word,) = tab.click("Download it").view["answers"][0]["words"]
    assert "First token (sink)" in [part["name"] for part in word["attention"]]
    tab.widget("Prompt").set_value("No slots")
    tab.click("Ask with this prompt").sees("A prompt holds")
    assert not tab.click("Back to the usual one").texts("[role=alert]")


def test_results_sets_the_transformers_beside_the_lstms(app):
    for dataset, names in results.MODELS.items():
        assert [row["Model"] for row in results.rows(dataset)] == list(names)
        app(f"results?dataset={dataset}").sees("Beside a pretrained transformer")
