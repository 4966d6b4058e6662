"""A page in the system's Chromium, driven through Playwright."""

import re
from contextlib import contextmanager

import pytest

from tests.support.servers import program

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    # Chromium would draw its own address bar in a further process for each test.
    "--disable-features=InitialWebUI,PreloadTopChromeWebUI,WebUIReloadButton,WebUIOmniboxPopup,"
    "WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,SpareRendererForSitePerProcess,PaintHolding",
]
PATIENCE_MS = 60_000  # This only ends a test that would hang.
DESKTOP = {"width": 1280, "height": 900}
SLOW_LINK = {"offline": False, "latency": 100, "downloadThroughput": -1, "uploadThroughput": -1}
PHONE = {"width": 360, "height": 740}


@contextmanager
def open_browser():
    api = pytest.importorskip("playwright.sync_api")
    api.expect.set_options(timeout=PATIENCE_MS)
    chromium = program("chromium")
    with api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def new_page(browser, viewport=DESKTOP, **options):
    """A fresh page. A script error, or a dialog that a label opened, fails the test at its end."""
    faults = []
    with browser.new_context(viewport=viewport, **options) as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
    assert not faults


def slow_down(page):
    """Delay each of the page's requests, as a poor mobile link does."""
    session = page.context.new_cdp_session(page)
    session.send("Network.enable")
    session.send("Network.emulateNetworkConditions", SLOW_LINK)


@contextmanager
def holding(page, pattern, method="GET"):
    """The page's requests that match stay on the link until the block ends."""
    held, is_holding = [], True

    def hold(route):
        if is_holding and route.request.method == method:
            held.append(route)
        else:
            route.fallback()

    page.route(re.compile(pattern), hold)
    yield
    is_holding = False
    for route in held:
        route.continue_()


@contextmanager
def open_page(viewport=DESKTOP, **options):
    with open_browser() as browser, new_page(browser, viewport, **options) as page:
        yield page
