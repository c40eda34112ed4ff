"""`restock serve` as a process, for an `Installation`."""

import subprocess
from contextlib import contextmanager

import httpx

from scripts.servers import HOST, free_port
from tests.live.rig import RESTOCK, eventually


@contextmanager
def serving(live, **environment):
    """Yields a client of it. It ends by kill -9, so a second one starts with nothing that the first remembered."""
    port = free_port()
    log = live.folder / f"serve-{port}.log"
    with log.open("w") as file:
        command = [*RESTOCK, "serve", f"--port={port}"]
        process = subprocess.Popen(command, env=live.environment | environment, stdout=file, stderr=file)
    try:
        eventually(lambda: "Serving on" in log.read_text() or process.poll() is not None, "the server to start")
        assert process.poll() is None, log.read_text()
        with httpx.Client(base_url=f"http://{HOST}:{port}", timeout=60, trust_env=False) as client:
            yield client
        assert "Traceback" not in log.read_text(), log.read_text()
    finally:
        process.kill()
        process.wait()
