import csv
import io
import zipfile

from PIL import Image

from retaug.ui import show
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
        tab.page.locator("td").first.wait_for(state="attached")  # the grid loads late
        assert {*LABELS.values(), "30", "31"} <= set(tab.page.locator("td").all_text_contents())
        tab.click("Audit the data").choose("Drop every", "duplicate")
        tab.click("Studies").click("Bring data").reload().sees("my topics.csv")
        cleaned = tab.download('[class*="st-key-get-my-topics-cleaned"]').decode("utf-8-sig")
        _, header, *rows = csv.reader(io.StringIO(cleaned), delimiter=";")
        assert header == ["Message", "Class"] and 80 < len(rows) < 92
        assert "'=sport()" in {label for _, label in rows}

        tab.click("Run the study").sees("of 96 epochs")
        tab.click("Bring data").sees("Drop every")
        tab.open(f"{url}/results").click("A study of my-topics is running")
        tab.sees("Cancel").click("Cancel").sees("Not running")
        tab.page.locator('[data-testid="stBaseButton-primary"]').click()
        tab.sees("cheap rival").settled()
        exported = zipfile.ZipFile(io.BytesIO(tab.download(".st-key-get-my-topics-zip")))
        assert "my-topics/sar-avg/weights.safetensors" in exported.namelist()
        tab.click("Open the results").sees("cheap rival").click("Classes").sees(LABELS["cooking"])
        tab.page.locator(".st-key-cell-2-2 button").click()
        tab.sees(f"Labelled {LABELS['sport']}, and answered {LABELS['sport']}").sees("stadium")

        tab.open(f"{url}/your_data?view=studies").page.get_by_text("Try your model").click()
        tab.sees("What the model read").settled()
        assert tab.answer.rpartition(",")[0] in LABELS.values()
        tab.open(f"{url}/neighbors?dataset=my-topics").sees(LABELS["weather"])
        tab.open(f"{url}/your_data?view=score")
        tab.upload("new.csv", b"text\nthe goal and the team\nthe snow and the rain\n")
        scored = tab.click("Score 2 inputs").download(".st-key-get-scored-csv").decode("utf-8-sig")
        outputs = [row["output"] for row in csv.DictReader(io.StringIO(scored))]
        assert outputs == ["'=sport()", LABELS["weather"]]

        folder = tmp_path / "models" / "my-topics"
        tab.click("Studies").click("Delete").click("Delete its study and models").sees("0 of 96")
        assert [path.name for path in folder.iterdir()] == ["shared"]
        tab.reload().click("Delete").click("Delete the whole dataset").sees("No study was started")
        assert not list(folder.parent.iterdir())


def test_a_refusal_names_the_control_and_an_audit_shows_the_photos(visit, bare):
    tab = visit(f"{bare}/your_data").upload("old.csv", "text,label\ncafé,a\n".encode("cp1252"))
    (refusal,) = tab.texts("[role=alert]")
    assert "with “Encoding”" in refusal and "--" not in refusal

    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        for n in range(32):  # the last two repeat the first
            Image.new("RGB", (64, 64), (n % 30 * 8, 90, 9)).save(photo := io.BytesIO(), "PNG")
            archive.writestr(f"{n}.png", photo.getvalue())
        rows = "".join(f"{n}.png,a plain square\n" for n in range(32))
        archive.writestr("captions.csv", f"image,caption\n{rows}")
    tab.click("Use another file").upload("squares.zip", zipped.getvalue()).sees("Photo column")
    tab.click("Audit the data").sees("Drop every")
    assert "data:image/jpeg" in tab.page.get_by_test_id("stDataFrame").last.text_content()


def test_a_message_loses_the_servers_folders(tmp_path):
    assert show.worded(f"Cannot read {tmp_path / 'in' / 'a.csv'}; see") == "Cannot read a.csv; see"


def test_a_shared_server_offers_no_folders_and_no_training(visit, stocked):
    tab = visit(f"{stocked}/your_data").upload("t.csv", table()).sees("does not let visitors")
    assert not {"Run the study", "on this machine"} & set(tab.texts("button, label"))
    assert "on this machine" not in tab.page.content()
