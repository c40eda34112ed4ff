"""A browser on the page of a module's own `site`."""

import pytest
from playwright.sync_api import expect

from scripts.servers import HOST
from tests.web.browsers import chromium

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def tabs(site, browser):
    """Every test also shows that no script fails, no dialog is forged, and nothing is asked of another host."""
    origin, faults = str(site.client.base_url), []
    context = browser.new_context(base_url=origin)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda request: request.url.startswith(f"http://{HOST}:") or faults.append(request.url))
    context.on("dialog", lambda dialog: faults.append(dialog.message))

    def open_tab(path):
        site.settle()
        page = context.new_page()
        page.goto(path)
        return page

    yield open_tab
    context.close()
    assert not faults
