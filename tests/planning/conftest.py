import sys

import pytest

from restock.cli.main import main


@pytest.fixture
def restock(tmp_path, monkeypatch, capsys):
    """Runs a command line in the test's folder, and gives its exit code and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["restock", *line.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run
