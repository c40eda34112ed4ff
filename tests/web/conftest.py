"""A browser on the page of a `site`: three shops with a few odd days, unless the module has its own."""

import pytest
from playwright.sync_api import expect

from scripts.servers import HOST
from tests.live.fixtures import installation_in
from tests.web.browsers import chromium
from tests.web.planner import history, running

expect.set_options(timeout=20_000)
SERIES = [(location, f"S{number}") for location in ("main", "fair", "quiet") for number in range(16)]


def sold(location, sku, day):
    odd = {("fair", 3): 60, ("quiet", 1): 0, ("main", "S1", 2): 100, ("main", "S2", 4): 70, ("main", "S3", 12): 50}
    return odd.get((location, sku, day), odd.get((location, day), 10))


@pytest.fixture(scope="module")
def site(request, tmp_path_factory):
    request.param = getattr(request, "param", "sqlite")
    with running(installation_in(request, tmp_path_factory.mktemp("page")), history(SERIES, sold)) as site:
        yield site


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
