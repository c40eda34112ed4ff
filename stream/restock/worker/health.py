"""Whether the worker is alive and ready: the watchdog, and the HTTP endpoints that report it.

Both run in threads of their own, so that they work while the event loop is busy or stuck.
"""

import logging
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from restock.contract.errors import InputError

log = logging.getLogger(__name__)
STALL_SECONDS = 180.0
STOP_SECONDS = 25.0
STUCK_SECONDS = 30.0


class Health:
    def __init__(self) -> None:
        self.ready = False
        self.progressed_at = time.monotonic()
        """When the slowest of the worker's parts last moved."""
        self.stop_by = float("inf")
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
                else:
                    self._answer(404, b"There are /metrics, /health and /ready.\n")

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
