"""--csv costs the user no file and no finished row."""

import csv
import errno
import io
import shutil
from pathlib import Path

import pytest

from retaug import RetaugError
from retaug.cli.csv_file import csv_results
from retaug.data.sets import samples
from tests.made_up import write_table


def outputs(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["output"] for row in csv.DictReader(file)]


def write(path, *words, then=None):
    with csv_results(path, ["output"], []) as add:
        for word in words:
            add({"two\nlines": "", "output": word, "error": "" if word else "unreadable"})
        if then:
            then()


def stop():
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("caption --csv a.jpg b.jpg", "a.jpg is no CSV file"),
        ("caption a.jpg --csv new.xlsx", "new.xlsx is no CSV file"),
        ("caption a.jpg --csv .", "is no CSV file"),
        ("caption a.jpg --csv a.jpg/out.csv", "Cannot write"),
        ("caption a.jpg --memory old.csv --csv link.csv", "one of the inputs"),
        ("classify --file old.csv --csv ./old.csv", "one of the inputs"),
        ("classify fine --csv labels.csv", "other data than earlier results"),
        ("classify --file nowhere.csv --csv old.csv", "not a file"),
        ("caption nowhere.jpg --model flickr8k/baseline --csv old.csv", "was not written"),
    ],
)
def test_no_file_is_changed(run, arguments, cause):
    for name in ("a.jpg", "b.jpg"):
        shutil.copy(samples.photo_path("cat"), name)
    write_table(Path("labels.csv"), [("fine", "good")])
    write_table(Path("old.csv"), [("", "fine", "good")], ("where", "input", "output"))
    Path("link.csv").symlink_to("old.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, lines, complaints = run(*arguments.split())
    assert code == 1 and not lines and cause in complaints[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_finished_run_replaces_earlier_results(tmp_path):
    (path := tmp_path / "out.csv").touch()
    write(path, "old")
    write(path, "", "new", "")
    assert outputs(path) == ["", "new", ""] and [*tmp_path.glob("*.csv")] == [path]


def test_a_stopped_run_keeps_its_rows_and_the_earlier_ones(tmp_path, capsys):
    path = tmp_path / "out.csv"
    for words in (("a", "b"), ("c",)):
        with pytest.raises(KeyboardInterrupt):
            write(path, *words, then=stop)
    assert (outputs(path), outputs(tmp_path / "out.partial.csv")) == (["a", "b"], ["c"])
    assert "rows are in" in capsys.readouterr().err


def test_a_row_is_on_disk_as_soon_as_it_is_finished(tmp_path):
    found = []
    write(path := tmp_path / "out.csv", "a", then=lambda: found.extend(outputs(path)))
    assert found == ["a"]


@pytest.mark.parametrize("name", ["out.csv", "out.partial.csv"])
@pytest.mark.parametrize("heading", [",checked", ",output", ",", ""])
def test_results_with_a_column_of_the_users_are_not_replaced(tmp_path, name, heading):
    write(tmp_path / "out.csv", "old")
    (tmp_path / name).write_text(f"output,error{heading}\nold,,looks right\n")
    before = {path: path.read_bytes() for path in tmp_path.glob("*.csv")}
    with pytest.raises(RetaugError, match="columns that this run would not write"):
        write(tmp_path / "out.csv", "new")
    assert {path: path.read_bytes() for path in tmp_path.glob("*.csv")} == before


def test_a_column_that_is_added_during_a_run_is_kept(tmp_path):
    write(path := tmp_path / "out.csv", "old")
    with pytest.raises(RetaugError, match="'checked'"):
        write(path, "new", then=lambda: path.write_text("output,checked\nold,yes\n"))
    assert (outputs(path), outputs(tmp_path / "out.partial.csv")) == (["old"], ["new"])


def test_a_full_disk_leaves_whole_rows(tmp_path, monkeypatch):
    class Small(io.FileIO):
        def write(self, content):
            if self.tell() >= 100:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(content[: 100 - self.tell()])

    monkeypatch.setattr(io, "FileIO", Small)
    with pytest.raises(RetaugError, match="No space left"):
        write(path := tmp_path / "out.csv", "a", "b", "c" * 100)
    assert outputs(path) == ["a", "b"]
