"""Whether the worker is alive and ready: the watchdog, and the HTTP endpoints that report it.

Both run in threads of their own, so that they work while the event loop is busy or stuck.
"""

import hmac
import logging
import os
import threading
import time
from collections.abc import Callable
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from restock.contract.errors import InputError
from restock.contract.events import encode

log = logging.getLogger(__name__)
STALL_SECONDS = 180.0
STOP_SECONDS = 25.0
STUCK_SECONDS = 30.0


def may_read(headers: Message, caller: str) -> bool:
    """Whether the caller may read posteriors.

    They show what a shop sells, so they are guarded as `serve` guards them.
    """
    if tokens := list(filter(None, map(os.environ.get, ("RESTOCK_READ_TOKEN", "RESTOCK_WRITE_TOKEN")))):
        shown = headers.get("Authorization", "").encode()
        return any(hmac.compare_digest(shown, f"Bearer {token}".encode()) for token in tokens)
    is_direct = not any(name.lower().startswith(("forwarded", "x-forwarded", "x-real-ip", "via")) for name in headers)
    return caller == "127.0.0.1" and is_direct and headers.get("Host", "").partition(":")[0] in ("localhost", caller)


class Health:
    def __init__(self) -> None:
        self.ready = False
        self.progressed_at = time.monotonic()
        """When the slowest of the worker's parts last moved."""
        self.stop_by = float("inf")
        self.look_up: Callable[[tuple[str, str]], Struct | None] = lambda _: None
        """A series' posterior, if one of this worker's shards has it. It is called from the server's threads."""
        self.is_stuck = False
        """A shard has stood still for `STUCK_SECONDS`, though the cluster answers."""

    def fault(self) -> str | None:
        if time.monotonic() > self.stop_by:
            return f"the worker did not stop within {STOP_SECONDS:.0f} s"
        if time.monotonic() > self.progressed_at + STALL_SECONDS:
            return f"the worker has made no progress for {STALL_SECONDS:.0f} s"
        return None

    def watch(self) -> None:
        """End a worker that is stuck. Its heartbeats would otherwise keep its shards from any other."""

        def watchdog() -> None:
            while not (fault := self.fault()):
                time.sleep(0.5)
            log.critical("%s: exiting", fault)
            os._exit(1)

        threading.Thread(target=watchdog, daemon=True).start()

    def serve(self, host: str, port: int) -> None:
        health = self

        class Handler(BaseHTTPRequestHandler):
            timeout = 10

            def do_GET(self) -> None:
                path = self.path.partition("?")[0]
                checks = {"/health": not (health.fault() or health.is_stuck), "/ready": health.ready}
                if path == "/metrics":
                    self._answer(200, generate_latest(), CONTENT_TYPE_LATEST)
                elif path in checks:
                    self._answer(*((200, b"yes\n") if checks[path] else (503, b"no\n")))
                elif path.startswith("/posteriors/"):
                    location, _, sku = path.removeprefix("/posteriors/").partition("/")
                    self._posterior((unquote(location), unquote(sku)))
                else:
                    self._answer(404, b"There are /metrics, /health, /ready and /posteriors/LOCATION/SKU.\n")

            def _posterior(self, key: tuple[str, str]) -> None:
                if not may_read(self.headers, self.client_address[0]):
                    self._answer(401, b"This needs the read token or, where none is set, a caller on this machine.\n")
                elif found := health.look_up(key):
                    self._answer(200, encode(found), "application/json")
                else:
                    self._answer(404, b"None of this worker's shards has that series.\n")

            def _answer(self, status: int, body: bytes, content_type: str = "text/plain") -> None:
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, format: str, *args: object) -> None:
                log.debug(format, *args)

        try:
            server = ThreadingHTTPServer((host, port), Handler)
        except OSError as error:
            raise InputError(f"cannot serve metrics on {host}:{port}: {error}") from None
        threading.Thread(target=server.serve_forever, daemon=True).start()
