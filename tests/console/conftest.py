"""A real browser on a live service. Any script error, policy violation or foreign request fails the test."""

import shutil

import pytest

from tests.console.driving import Console, teach
from tests.pictures import logo

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="package")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("The console's tests need Chromium on the PATH (Debian: apt-get install chromium).")
    playwright.expect.set_options(timeout=15_000)
    camera = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=camera)


@pytest.fixture
def visit(browser):
    """Opens a server's console in a browser profile of its own."""
    opened = []

    def open_console(server, collection=None, **options):
        context = browser.new_context(**{"viewport": {"width": 1280, "height": 800}, **options})
        context.set_default_timeout(15_000)
        opened.append(Console(context.new_page(), server, collection))
        return opened[-1]

    yield open_console
    for console in opened:
        console.page.context.close()
    assert [fault for console in opened for fault in console.faults] == []


@pytest.fixture
def console(visit, server, collection):
    """On a collection that knows the marks Acme (seed 1) and Globex (seed 2)."""
    for seed, label in enumerate(["Acme", "Globex"], 1):
        teach(server, collection, logo(seed), label)
    return visit(server, collection)
