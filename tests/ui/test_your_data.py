import csv
import io
import zipfile

from tests.made_up import topic_rows
from tests.ui.conftest import serving

LABELS = {"cooking": "<b>*food*</b>", "sport": "=sport()", "weather": ":red[sky] $1 $2 #000001"}


def table():
    rows = [(text, LABELS[label]) for text, label in topic_rows()]
    lines = [f"{text};{label}" for text, label in [*rows, rows[0], ("", "x")]]
    return "\r\n".join(["Exported messages", "Message;Class", *lines]).encode()


def test_from_a_table_to_a_verdict_and_on_to_the_other_pages(visit, tmp_path):
    with serving(tmp_path, tmp_path) as url:
        tab = visit(f"{url}/your_data").upload("my topics.csv", table())
        tab.sees("Read 91 texts with 3 labels").sees("Skipped: 1")
        tab.click("Audit the data").choose("Drop every", "duplicate")
        cleaned = tab.download('[class*="st-key-get-my-topics-cleaned"]').decode("utf-8-sig")
        assert 80 < len(rows := list(csv.reader(io.StringIO(cleaned)))) <= 91
        assert rows[0] == ["Message", "Class"] and "'=sport()" in {label for _, label in rows}

        tab.click("Run the study").sees("of 24 epochs")
        tab.page.reload()
        tab.sees("Cancel").click("Cancel").sees("Not running")
        tab.page.locator('[data-testid="stBaseButton-primary"]').click()
        tab.sees("cheap rival").settled()
        exported = zipfile.ZipFile(io.BytesIO(tab.download(".st-key-get-my-topics-zip")))
        assert "my-topics/sar-avg/weights.safetensors" in exported.namelist()
        tab.click("Open the results").sees("cheap rival").click("Two models").sees(
            LABELS["cooking"]
        )

        tab.open(f"{url}/reviews?model=my-topics/sar-avg")
        assert tab.answer.rpartition(",")[0] in LABELS.values()
        tab.open(f"{url}/neighbors?dataset=my-topics").sees(LABELS["weather"])
        tab.open(f"{url}/your_data?view=score&model=my-topics/sar-avg")
        tab.upload("new.csv", b"text\nthe goal and the team\nthe snow and the rain\n")
        scored = tab.click("Score 2 inputs").download(".st-key-get-scored-csv").decode("utf-8-sig")
        outputs = [row["output"] for row in csv.DictReader(io.StringIO(scored))]
        assert outputs == ["'=sport()", LABELS["weather"]]


def test_a_shared_server_offers_no_folders_and_no_training(visit, stocked):
    tab = visit(f"{stocked}/your_data").upload("t.csv", table()).sees("does not let visitors")
    assert not {"Run the study", "on this machine"} & set(tab.texts("button, label"))
    assert "on this machine" not in tab.page.content()
