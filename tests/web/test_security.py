"""Nothing here needs Kafka or Redis: a request that is let in gets 200 for an empty batch or the OpenAPI document."""

import re
import subprocess
import time

import httpx
import pytest

from restock.bus import cache
from restock.bus.connection import Kafka
from restock.bus.log import KafkaLog
from restock.bus.views import RedisViews
from restock.local.log import LocalLog
from restock.local.views import LocalViews
from restock.web.app import GUARDED, create_app
from restock.web.openapi_document import openapi
from restock.web.security import COOKIE, Tokens
from restock.web.services import Services
from scripts.servers import HOST, free_port
from tests.live.rig import RESTOCK
from tests.tills.vendors import shopify, signature

READ, WRITE = "read-0123456789abcdef", "write-0123456789abcdef"
BOTH = Tokens(READ, WRITE)


def application(tokens):
    kafka, redis = Kafka(f"{HOST}:{free_port()}"), cache.connect(f"redis://{HOST}:{free_port()}")
    return create_app(Services(KafkaLog(kafka), RedisViews(redis, "restock")), tokens)


def client(tokens, **options):
    return httpx.AsyncClient(
        transport=httpx.ASGITransport(application(tokens)), **{"base_url": "http://localhost:8000"} | options
    )


async def read_and_write(http, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    read, write = await http.get("/openapi.json", headers=headers), await http.post("/events", json=[], headers=headers)
    return read.status_code, write.status_code


@pytest.mark.parametrize(
    ("tokens", "shown", "statuses"),
    [
        (BOTH, "", (401, 401)),
        (BOTH, "Bearer ", (401, 401)),
        (BOTH, f"Bearer {WRITE[:-1]}", (401, 401)),
        (BOTH, "Bearer é".encode(), (401, 401)),
        (BOTH, f"Bearer {READ}", (200, 403)),
        (BOTH, f"bearer {WRITE}", (200, 200)),
        (Tokens(READ, ""), "Bearer ", (401, 401)),
        (Tokens(READ), f"Bearer {READ}", (200, 403)),
        (Tokens(write=WRITE), "", (401, 401)),
    ],
)
async def test_one_token_reads_and_the_other_also_writes(tokens, shown, statuses):
    assert await read_and_write(client(tokens), authorization=shown) == statuses


async def test_every_route_needs_a_token_but_health_signing_in_and_webhooks():
    app, http, unguarded = application(BOTH), client(BOTH), set()
    routes = [route for router in (app.router, *GUARDED) for route in router.routes if hasattr(route, "methods")]
    paths = {(method, route.path) for route in routes for method in route.methods}
    paths |= {(method.upper(), path) for path, methods in openapi(app)["paths"].items() for method in methods}
    for method, path in paths:
        if (await http.request(method, re.sub(r"{.*?}", "square", path))).status_code != 401:
            unguarded.add(path)
    assert unguarded == {"/health", "/webhooks/{vendor}"}


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "127.0.0.1:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "LOCALHOST"}, 200),
        ({"host": "rebound.example:8000", "origin": "http://rebound.example:8000"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"host": "127.0.0.1.rebound.example"}, 403),
        ({"x_forwarded_for": "203.0.113.9"}, 403),
    ],
)
async def test_with_no_token_it_answers_only_to_a_loopback_name_and_not_through_a_proxy(headers, status):
    assert await read_and_write(client(Tokens()), **headers) == (status, status)


@pytest.mark.parametrize("tokens", [Tokens(), BOTH])
@pytest.mark.parametrize(
    ("headers", "statuses"),
    [
        ({"sec_fetch_site": "same-origin", "origin": "http://localhost:8000"}, (200, 200)),
        ({"origin": "http://localhost:8000"}, (200, 200)),
        ({"sec_fetch_site": "cross-site", "sec_fetch_dest": "document"}, (200, 403)),
        ({"sec_fetch_site": "cross-site", "sec_fetch_dest": "script"}, (403, 403)),
        ({"sec_fetch_site": "same-site", "sec_fetch_dest": "iframe"}, (403, 403)),
        ({"origin": "http://localhost:3000"}, (403, 403)),
        ({"origin": "null"}, (403, 403)),
    ],
)
async def test_another_site_may_link_to_a_page_and_do_nothing_else(server, tokens, headers, statuses):
    http = server(tokens)
    await http.post("/sign-in", data={"token": WRITE})
    assert await read_and_write(http, **headers) == statuses


async def test_a_browser_is_told_not_to_share_frame_or_keep_an_answer():
    headers = (await client(Tokens()).get("/openapi.json")).headers
    assert "frame-ancestors 'none'" in headers["content-security-policy"]
    assert (headers["cross-origin-resource-policy"], headers["cache-control"]) == ("same-origin", "no-store")
    assert "access-control-allow-origin" not in headers


@pytest.fixture
async def server(tmp_path):
    """Makes a client of a new server on one data folder. A session needs the log, which says whether it has ended."""
    log, started = LocalLog(tmp_path, create=True), []

    def start(tokens=BOTH):
        started.append(services := Services(log, LocalViews(tmp_path, log.id)))
        return httpx.AsyncClient(
            transport=httpx.ASGITransport(create_app(services, tokens)), base_url="http://localhost:8000"
        )

    yield start
    for services in started:
        await services.records.close()
        await services.publisher.close()


@pytest.mark.parametrize(("token", "statuses"), [(READ, (200, 403)), (f" {WRITE} ", (200, 200)), ("no", (401, 401))])
async def test_a_browser_signs_in_with_a_token_and_out_again(server, token, statuses):
    http = server()
    assert 'action="/sign-in"' in (await http.get("/openapi.json", headers={"accept": "text/html"})).text
    await http.post("/sign-in", data={"token": token})
    assert await read_and_write(http) == statuses
    await http.post("/sign-out")
    assert await read_and_write(http) == (401, 401)


async def test_signing_out_ends_that_cookie_for_good_and_no_other(server):
    http, colleague = server(), server()
    for each in (http, colleague):
        await each.post("/sign-in", data={"token": WRITE})
    copy = f"{COOKIE}={http.cookies[COOKIE]}"
    await http.post("/sign-out")
    assert [await read_and_write(each, cookie=copy) for each in (http, server())] == [(401, 401)] * 2
    assert await read_and_write(colleague) == (200, 200)


@pytest.mark.parametrize(
    ("then", "goes_to"),
    [
        ("/order?number=A%2F1", "/order?number=A%2F1"),
        *((f"{start}shop.example", "/") for start in ("//", "/\\", "https://")),
    ],
)
async def test_signing_in_returns_to_a_link_of_this_site_only(then, goes_to):
    assert (await client(BOTH).post("/sign-in", data={"token": WRITE, "then": then})).headers["location"] == goes_to


async def test_the_cookie_is_hidden_from_scripts_and_does_not_hold_the_token():
    answer = await client(BOTH, base_url="https://restock.example").post("/sign-in", data={"token": WRITE})
    cookie = answer.headers["set-cookie"]
    assert all(flag in cookie for flag in ("HttpOnly", "SameSite=lax", "Secure")) and WRITE not in cookie


async def test_a_session_ends_when_it_expires_or_the_token_changes():
    now = int(time.time())
    stale = BOTH.session("write", now - 1)
    cookies = [stale, stale.replace(str(now - 1), str(now + 60)), Tokens(write="x" * 16).session("write", now + 60)]
    for cookie in cookies:
        assert await read_and_write(client(BOTH), cookie=f"{COOKIE}={cookie}") == (401, 401)


async def test_a_webhook_with_no_secret_is_off():
    headers, body = shopify("orders/create", {})
    signed_with_nothing = headers | {"x-shopify-hmac-sha256": signature(body, "")}
    answer = await client(Tokens()).post("/webhooks/shopify", headers=signed_with_nothing, content=body)
    assert (answer.status_code, "RESTOCK_SHOPIFY_SECRET" in answer.text) == (404, True)


@pytest.mark.parametrize(
    ("environment", "cause"),
    [
        ({"RESTOCK_HOST": "0.0.0.0", "RESTOCK_WRITE_TOKEN": ""}, "needs a token"),
        ({"RESTOCK_WRITE_TOKEN": "hunter2"}, "at least 16"),
        ({"RESTOCK_READ_TOKEN": READ, "RESTOCK_WRITE_TOKEN": READ}, "must differ"),
    ],
)
def test_it_will_not_start_open_to_other_machines_or_with_a_weak_token(environment, cause):
    command = [*RESTOCK, "serve", f"--port={free_port()}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False), done.stderr
    assert "hunter2" not in done.stderr and READ not in done.stderr
