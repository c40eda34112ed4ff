"""The access rules rest on the headers that a browser sends, so a real one is asked."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import sync_playwright

from scripts.install import program
from tests.web.serving import serving

TOKEN = "write-0123456789abcdef"
POST = """([url, id]) => fetch(url + "/events", {
    method: "POST", mode: "no-cors", credentials: "include",
    body: JSON.stringify({type: "sale", id, sku: "A", quantity: 1}),
}).then(answer => answer.status, () => "blocked")"""
READ = (
    """url => fetch(url + "/openapi.json", {credentials: "include"}).then(answer => answer.status, () => "blocked")"""
)


@pytest.fixture
def other_site(tmp_path):
    """On another port of the same host, where the browser does send the cookie."""
    (tmp_path / "index.html").write_text("<title>Another site</title>")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_planner_who_has_signed_in_can_act_and_another_site_in_that_browser_cannot(
    embedded, local_servers, other_site
):
    with local_servers():
        chromium = program("chromium")
    with serving(embedded, RESTOCK_WRITE_TOKEN=TOKEN) as http, sync_playwright() as playwright:
        url = str(http.base_url).rstrip("/")
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(url)
        assert page.evaluate(POST, [url, "signed out"]) == 401
        page.get_by_label("Token").fill(TOKEN)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        assert (page.evaluate(READ, url), page.evaluate(POST, [url, "planner"])) == (200, 200)

        page.goto(other_site)
        assert (page.evaluate(READ, url), page.evaluate(POST, [url, "other site"])) == ("blocked", "blocked")
    assert [event["id"] for event in embedded.read("events")] == ["planner"]
