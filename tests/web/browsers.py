from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from scripts.install import program
from tests.live.fixtures import needing_servers


@contextmanager
def chromium():
    with needing_servers():
        path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])
