"""A real browser on a live service. Any script error, policy violation or foreign request fails the test."""

import pytest

from tests.console import browsers
from tests.console.driving import Console, teach
from tests.pictures import logo

PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def driver():
    """Its event loop runs in this thread, so it must end before another file calls `asyncio.run`."""
    playwright = pytest.importorskip("playwright.sync_api")
    playwright.expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as running:
        yield running


@pytest.fixture(scope="module")
def browser(driver):
    with browsers.chromium(driver) as running:
        yield running


@pytest.fixture
def visit(browser):
    """Opens a server's console in a browser profile of its own."""
    opened = []

    def open_console(server, collection=None, browser=browser, **options):
        # Without a GPU, a spinner would keep a core busy.
        usual = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"}
        context = browser.new_context(**usual | options)
        context.set_default_timeout(PATIENCE_MS)
        opened.append(Console(context.new_page(), server, collection))
        return opened[-1]

    yield open_console
    for console in opened:
        if console.page.context.browser.is_connected():
            console.page.context.close()
    assert [fault for console in opened for fault in console.faults] == []


@pytest.fixture
def console(visit, server, collection):
    """On a collection that knows the marks Acme (seed 1) and Globex (seed 2)."""
    for seed, label in enumerate(["Acme", "Globex"], 1):
        teach(server, collection, logo(seed), label)
    return visit(server, collection)
