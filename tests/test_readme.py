"""The README's commands run as written, and the manual's links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from restock.cli.main import app

ROOT = Path(__file__).resolve().parents[1]
BLOCKS = re.findall(r"```(?:sh|bash|shell|console)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
RUN_UNTIL_STOPPED = [block for block in BLOCKS if "--live" in block or "restock serve" in block]
"""tests/web runs these."""


def commands(blocks):
    """The arguments of each `restock` command. Any other line must be one that is known to need no test here."""
    assert (ROOT / "scripts/demo").read_text().rstrip().endswith('restock" demo "$@"')
    for line in "".join(blocks).replace("scripts/demo", "restock demo").splitlines():
        if not line.startswith((". .venv/bin/activate", "scripts/test ")):
            program, *arguments = shlex.split(line, comments=True)
            assert program == "restock", line
            yield arguments


def test_every_other_block_runs_and_leads_to_an_order_list(restock, tmp_path):
    for arguments in commands(block for block in BLOCKS if block not in RUN_UNTIL_STOPPED):
        code, said = restock(shlex.join(arguments))
        assert code == 0, said
    assert len((tmp_path / "orders/order_now.csv").read_text().splitlines()) > 5
    assert {"report.html", "order_now.xlsx"} < {path.name for path in (tmp_path / "orders").iterdir()}


def test_the_blocks_that_run_until_stopped_name_real_commands_and_options():
    for name, *options in commands(RUN_UNTIL_STOPPED):
        assert get_command(app).commands[name].make_context(name, options).args == []


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
