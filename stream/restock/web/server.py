"""Listening."""

import logging
import socket

import uvicorn
from fastapi import FastAPI

from restock.contract.errors import InputError
from restock.web.security import is_loopback


def run(app: FastAPI, host: str, port: int) -> None:
    if not (is_loopback(host) or app.state.tokens):
        raise InputError(
            f"other machines could reach {host or 'every address'}, so it needs a token: set RESTOCK_READ_TOKEN and "
            "RESTOCK_WRITE_TOKEN. `openssl rand -hex 24` makes one"
        )
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
    # asyncio leaves Nagle's delay, 40 ms an answer, on a socket that it did not make.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    print(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}", flush=True)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than clients keep an idle connection, so none is closed as it is reused.
        timeout_graceful_shutdown=5,
    )
    uvicorn.Server(config).run([listener])
