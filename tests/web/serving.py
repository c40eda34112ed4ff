"""`restock serve` as a process, for an installation in either home."""

from contextlib import contextmanager

import httpx

from scripts.servers import HOST
from tests.live.embedded import Embedded, Server
from tests.live.rig import RESTOCK


@contextmanager
def serving(live, *options, **environment):
    """Yields a client of it. It ends by kill -9, so a second one starts with nothing that the first remembered."""
    if isinstance(live, Embedded):
        live.vacate()
        server = live.worker(*options, **environment)
    else:
        server = Server([*RESTOCK, "serve", *options], live.environment | environment, live.folder)
    try:
        with httpx.Client(base_url=f"http://{HOST}:{server.ready().port}", timeout=60, trust_env=False) as client:
            yield client
        assert "Traceback" not in server.log.read_text(), server.log.read_text()
    finally:
        server.kill()
