import json
import sys

import pytest

from retaug import cli


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a command in an empty folder. Gives its status, its lines and its complaints."""
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["retaug", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        out, err = capsys.readouterr()
        lines = out.splitlines()
        parsed = [json.loads(line) for line in lines] if "--json" in arguments else lines
        told = [line for line in err.splitlines() if not line.startswith("Downloading the")]
        return exit.value.code or 0, parsed, told

    return run
