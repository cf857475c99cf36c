import re

from retaug.folders import APP_ROOT
from retaug.hub import CLASSIFIER as LM
from retaug.studies import surveys
from tests.ui.conftest import serving


def test_a_shared_server_offers_the_tutorials_plugin_and_no_other_model(visit, tmp_path):
    tutorial = (APP_ROOT / "docs" / "guides" / "tutorial.md").read_text("utf-8")
    code = re.findall(r"```python\n(.*?)```", tutorial, re.DOTALL)[-1]
    assert len(code.splitlines()) < 40
    (plugin := tmp_path / "my_model.py").write_text(code)
    with serving(
        tmp_path, tmp_path, flags=["--plugin", str(plugin)], RETAUG_LOCAL_ACCESS="0"
    ) as url:
        tab = visit(f"{url}/reviews?model=word-overlap").sees("What each example really did")
        assert "50.0%" not in tab.answer and "50.0%" in tab.click("None").answer
        tab.click("Prompt").sees("This model has no prompt")
        tab.open(f"{url}/compare?dataset=imdb&models=imdb/best,word-overlap").sees("Your own")
        tab.open(f"{url}/reviews?model=hf:{LM}").sees("There is no model")


def test_a_pretrained_model_is_downloaded_only_when_asked(visit, tmp_path):
    cache = tmp_path / "hub"
    with serving(tmp_path, tmp_path, HF_HUB_CACHE=str(cache)) as url:
        tab = visit(f"{url}/reviews?model=hf:{LM}").sees("a download of 269 MB")
        assert not list(cache.glob("*SmolLM2*/**/*.safetensors"))
        tab.click("Download it").sees("First token (sink)")
        tab.choose("Layer", "12").click("Prompt")
        tab.page.get_by_role("textbox", name="Prompt").fill("No slots")
        tab.click("Ask with this prompt").sees("A prompt holds")
        assert not tab.click("Back to the usual one").texts("[role=alert]")


def test_results_sets_the_transformers_beside_the_lstms(visit, bare):
    for dataset, names in surveys.SURVEYED.items():
        assert [row["Model"] for row in surveys.survey_rows(dataset)] == list(names)
        visit(f"{bare}/results?dataset={dataset}").sees("Beside a pretrained transformer")
