"""Opening the socket, and running uvicorn on it."""

import logging
import signal
import socket

import uvicorn
from fastapi import FastAPI

from restock.contract.errors import InputError
from restock.web.security import Tokens, is_loopback


def listen(host: str, port: int, tokens: Tokens) -> socket.socket:
    if not (is_loopback(host) or tokens):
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
    return listener


def new_server(app: FastAPI) -> uvicorn.Server:
    """A uvicorn server for the app. Setting its `should_exit`, from any thread, ends it."""
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than clients keep an idle connection, so none is closed as it is reused.
        timeout_graceful_shutdown=5,
    )
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped, which would end the process before the runner had.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    return server


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"
