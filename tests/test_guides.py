"""The three guides run as written, and print what they show.

In a guide's `console` block, a line that starts with `$` is a command, and the lines under it are its output.
There `…` stands for anything. Dates and figures move with the day and the model, so each test checks those that its
story rests on.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scripts.servers import free_port
from tests.live.rig import PATIENCE, clean_environment, eventually

ROOT = Path(__file__).resolve().parents[1]
ONLY_LOOKS = re.compile(r"curl (?!.*--json)|restock status|python examples/purchasing.py list")
"""The engine works behind these commands, so they are repeated until they show its result."""


def steps(guide):
    """Each command, with the output that the guide shows."""
    for block in re.findall(r"```console\n(.*?)```", (ROOT / "docs" / guide).read_text(encoding="utf-8"), re.DOTALL):
        yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)


def wording(text):
    """With every date and figure replaced, but zero: an empty list must not pass for a full one."""
    text = re.sub(r"\b(Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d+ \w{3} \d{4}|\d{4}-\d\d-\d\d( [\d:]{8})?|\d+ s ago", "#", text)
    text = re.sub(r"(?:(?<!\w)-)?\d+(?:[,.]\d+)*%?", lambda found: "0" if found[0] in ("0", "0.0") else "#", text)
    return " ".join(text.split())


def is_shown(shown, said):
    pattern = ".*".join(re.escape(part.strip()) for part in wording(shown).split("…"))
    return re.fullmatch(pattern, wording(said)) is not None


class Terminal:
    """Runs a guide's commands. To save start-up time, a plain `restock` command runs in this process."""

    def __init__(self, restock, monkeypatch):
        self._restock, self._monkeypatch, self._port, self._jobs = restock, monkeypatch, free_port(), []
        for name in os.environ.keys() - clean_environment().keys():
            monkeypatch.delenv(name)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("no_proxy", "localhost")
        Path("examples").symlink_to(ROOT / "examples")

    def follow(self, guide, settled=lambda command, said: True):
        """Return each command and what it printed. `settled` may ask for a command that only looks to be repeated."""
        transcript = []
        for command, shown in steps(guide):
            look, deadline = self._start(command), time.monotonic() + PATIENCE
            may_change = command.endswith("&") or ONLY_LOOKS.match(command)
            while not (is_shown(shown, said := look()) and settled(command, said)):
                assert may_change and time.monotonic() < deadline, f"$ {command}\n{said}"
                time.sleep(0.2)
            transcript.append((command, said))
        return transcript

    def _start(self, command):
        """Return a function that gives the command's output."""
        command = command.replace("localhost:8000", f"localhost:{self._port}")
        words = shlex.split(command)
        if words[-1] == "&":
            output, port = Path(f"job-{len(self._jobs)}.txt").resolve(), [f"--port={self._port}"] * ("serve" in words)
            with output.open("w") as file:
                self._jobs.append(subprocess.Popen(words[:-1] + port, stdout=file))
            return output.read_text
        if words[0] == "restock":
            return lambda: self._run_here(words[1:])
        if words[0] == "cd":
            self._monkeypatch.chdir(words[1])
        elif words[0] == "kill":
            (job := self._jobs[int(words[1].removeprefix("%")) - 1]).terminate()
            job.wait(60)
        else:
            return lambda: subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout
        return lambda: ""

    def _run_here(self, arguments):
        code, said = self._restock(shlex.join(arguments), only_stdout=True)
        return said.replace(os.environ.get("RESTOCK_TOPIC_PREFIX", "restock"), "restock") + "failed" * bool(code)

    def get(self, path):
        return json.loads(self._start(f"curl -s localhost:8000{path}")() or "{}")

    def close(self):
        for job in self._jobs:
            job.kill()
            job.wait()


@pytest.fixture
def terminal(restock, monkeypatch):
    yield (opened := Terminal(restock, monkeypatch))
    opened.close()


def test_output_that_differs_in_its_words_or_is_empty_is_not_what_a_guide_shows():
    assert is_shown("…\n12 lines, costing 2,405.\n…", "Read it.\n9 lines, costing 880.\nDone.")
    assert not is_shown("…\n12 lines, costing 2,405.\n…", "Read it.\n0 lines, costing 0.\nDone.")
    assert not is_shown("Booked.", "That note was booked before.")


def test_a_planners_first_week(terminal):
    transcript = terminal.follow("planners-guide.md")
    simulated = next(said for command, said in transcript if "simulate" in command)
    assert re.search(r"Against fixed: cost -.*, stock \+.*, stock-out periods -", simulated)
    eventually(lambda: terminal.get("/triggers?sku=DRK-02").get("items"), "the oat milk to be asked for")


def test_from_the_first_event_to_a_purchasing_system(terminal):
    stock = []

    def is_next_stock(command, said):
        if "reorder-points" in command and (on_hand := json.loads(said)["on_hand"]) not in stock:
            stock.append(on_hand)
            return on_hand != 100  # That is after the leak, and before the receipt has been applied.
        return "reorder-points" not in command

    transcript = terminal.follow("engineers-guide.md", is_next_stock)
    (trigger,) = json.loads(next(said for command, said in transcript if "/triggers" in command))["items"]
    assert trigger["quantity"] % 12 == 0
    assert [units for units in stock if units != 100] == [300, 298, 100 + trigger["quantity"]]


def test_from_one_process_to_kafka(terminal, live, monkeypatch):
    for name, value in live.environment.items():
        monkeypatch.setenv(name, value)

    def is_up_to_date(command, said):
        return "/triggers" not in command or int(said) == len(terminal.get("/triggers").get("items", ()))

    transcript = terminal.follow("operators-guide.md", is_up_to_date)
    before, after = (int(said) for command, said in transcript if "/triggers" in command)
    assert before == after == len(live.read("reorders")) > 5
