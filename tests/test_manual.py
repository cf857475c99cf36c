"""The manual stays true: its examples run, its links lead somewhere, and its guides are short."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from PIL import Image
from skimage import data

from retaug.common.files import APP_ROOT
from retaug.papers import report
from retaug.store.cards import readable_cards

PAGES = [*sorted(APP_ROOT.glob("*.md")), *sorted(APP_ROOT.glob("docs/**/*.md"))]
MANUAL = [page for page in PAGES if page.name != "CONTRIBUTING.md"]


def name_of(page):
    return str(page.relative_to(APP_ROOT))


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [page for page in MANUAL if python_blocks(page)], ids=name_of)
def test_the_python_examples_run_as_written(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(data.chelsea()).save("dog.jpg")  # the photo that the examples bring
    exec(compile("\n".join(python_blocks(page)), name_of(page), "exec"), {"__name__": "example"})


def test_the_exercise_runs_in_a_notebook_and_shows_the_view_and_the_table(tmp_path):
    notebook = nbformat.read(APP_ROOT / "docs/guides/exercise.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    view, neighbors, _, sources, _, _ = (
        cell.outputs[-1] for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "<script" in view.data["text/html"]
    assert re.search(r"distance \S+  share \S+  \w+", neighbors.text)
    assert "<th>prior</th>" in sources.data["text/html"]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text("utf-8")):
            path, _, anchor = link.partition("#")
            target = page.parent / Path(path) if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{name_of(page)}: {link}")
    assert broken == []


def test_a_guide_has_under_a_thousand_words():
    guides = APP_ROOT.glob("docs/guides/*.md")
    words = {guide.name: len(guide.read_text("utf-8").split()) for guide in guides}
    assert max(words.values()) < 1000, words


def test_the_readmes_table_has_the_stored_scores():
    readme = (APP_ROOT / "README.md").read_text("utf-8")
    rows = re.findall(r"^\|.*\(`(\w+)`\), (\S+) \|.*\|(.*)\|(.*)\|(.*)\|$", readme, re.MULTILINE)
    assert len(rows) == 4
    for dataset, metric, *cells in rows:
        papers_own = "sar-avg" if dataset == "imdb" else "icr-weighted"
        for variant, cell in zip((papers_own, "best-control", "best"), cells, strict=True):
            card = readable_cards().get(f"{dataset}/{variant}")
            stored = f"{card.scores[metric.lower().replace('-', '')]:.3f}" if card else ""
            assert cell.strip() == stored, (dataset, variant)


def test_the_results_page_is_current():
    assert (APP_ROOT / "docs/reference/results.md").read_text("utf-8") == report.markdown()
