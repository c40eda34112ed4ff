"""`restock serve`."""

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from restock.cli.home import Data, open_log, remembered
from restock.cli.kafka import Partitions, with_kafka
from restock.cli.options import DEFAULT_REDIS, Redis, with_settings
from restock.contract.settings import Settings

if TYPE_CHECKING:
    from restock.bus.connection import Kafka


@with_settings
@with_kafka
def serve(
    context: Context,
    kafka: "Kafka",
    settings: Settings,
    data: Data = None,
    redis: Redis = DEFAULT_REDIS,
    partitions: Partitions = None,
    port: Annotated[int, Option(envvar="RESTOCK_PORT", min=1, max=65535, help="The port to listen on.")] = 8000,
    host: Annotated[
        str,
        Option(envvar="RESTOCK_HOST", help="Any but loopback needs RESTOCK_READ_TOKEN or RESTOCK_WRITE_TOKEN."),
    ] = "127.0.0.1",
    token_file: Annotated[
        Path | None,
        Option(
            envvar="RESTOCK_TOKEN_FILE", help="With no token set, keep a write token here, made at the first start."
        ),
    ] = None,
) -> None:
    """Serve the planner's page, the HTTP API and the tills' webhooks. With --data, run the engine too."""
    from restock.local.embedded import hold
    from restock.local.log import LocalLog
    from restock.local.settings import settle_on
    from restock.web import server
    from restock.web.app import create_app
    from restock.web.security import Tokens, token_in
    from restock.web.services import Services
    from restock.web.webhooks import configured_tills

    tokens = Tokens(os.environ.get("RESTOCK_READ_TOKEN"), os.environ.get("RESTOCK_WRITE_TOKEN"))
    if token_file and not tokens:
        tokens = Tokens(write=token_in(token_file))
        print(f"Sign in with the token in {token_file}", flush=True)
    tills = configured_tills(os.environ)
    with open_log(data, kafka, partitions, create=True) as log, ExitStack() as stack:
        if isinstance(log, LocalLog):
            home = stack.enter_context(hold(log, remembered(log, settings, context)))
            services = Services(log, home.views, lambda: home.settings, tills, True, partial(settle_on, log))
        else:
            from restock.bus import cache
            from restock.bus.views import RedisViews

            services = Services(log, RedisViews(cache.connect(redis), kafka.prefix), lambda: settings, tills)
        listener = stack.enter_context(server.listen(host, port, tokens))
        running = server.new_server(create_app(services, tokens))
        if services.embedded:
            stack.enter_context(home.running(on_failure=lambda: setattr(running, "should_exit", True)))
        print(f"Serving on {server.address_of(listener)}", flush=True)
        running.run([listener])
