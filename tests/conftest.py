import shlex
import sys
from pathlib import Path

import pytest

from restock.cli.main import main

pytest_plugins = ["tests.live.fixtures"]


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sales data is not in ../shared/data")
    return folder


@pytest.fixture
def restock(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, with files given by their text. Return its exit code and all it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command, only_stdout=False, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        monkeypatch.setattr(sys, "argv", ["restock", *shlex.split(command)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return ended.value.code, out if only_stdout else out + err

    return run
