"""The README's commands run as written, and the manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.testing import CliRunner

from restock.cli.main import app

ROOT = Path(__file__).resolve().parents[1]


def test_the_first_commands_lead_to_an_order_list(tmp_path, monkeypatch):
    first_block = re.search(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert (ROOT / "scripts/demo").read_text().rstrip().endswith('restock" demo "$@"')
    monkeypatch.chdir(tmp_path)
    for line in first_block.replace("scripts/demo", "restock demo").splitlines():
        if line != ". .venv/bin/activate":
            program, *arguments = shlex.split(line)
            result = CliRunner().invoke(app, arguments)
            assert (program, result.exit_code) == ("restock", 0), result.output
    assert len((tmp_path / "orders/order_now.csv").read_text().splitlines()) > 5
    assert {"report.html", "order_now.xlsx"} < {path.name for path in (tmp_path / "orders").iterdir()}


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
