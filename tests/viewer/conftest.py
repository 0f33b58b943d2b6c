"""One browser for all tests of the viewer's page."""

from contextlib import ExitStack

import pytest

from benchmarks.speed.browser import LAPTOP, chromium, wait_for_view
from tests.support.viewer.viewer_folders import slide_results
from tests.support.viewer.viewer_pages import Viewer
from zoo.viewer.cohort import Cohort


@pytest.fixture(scope="package")
def tabs():
    """One window, since each new one takes Chromium a second. Every viewer has its own origin."""
    viewport = dict(zip(("width", "height"), LAPTOP, strict=True))
    with chromium() as browser, browser.new_context(viewport=viewport, has_touch=True) as window:
        window.new_page()  # the window would close with its last tab
        yield window


@pytest.fixture
def view(tabs):
    """Opens a new viewer's page, and fails the test if its scripts do, or if it asks elsewhere.

    The page has its server as `viewer`. With `of`, it is another tab of that page's server.
    """
    faults, addresses = [], []
    listeners = {
        "weberror": lambda fault: faults.append(fault.error),
        "dialog": lambda dialog: faults.append(dialog),
        "request": lambda one: one.url.startswith(tuple(addresses)) or faults.append(one),
    }
    with ExitStack() as stack:
        for event, listener in listeners.items():
            tabs.on(event, listener)
            stack.callback(tabs.remove_listener, event, listener)

        def open_page(*folders, at="", of=None, port=0, **options):
            page = stack.enter_context(tabs.new_page())
            page.viewer = of.viewer if of else Viewer(Cohort(folders, **options), port)
            stack.callback(page.viewer.stop)
            addresses.append(page.viewer.address)
            page.goto(f"{page.viewer.address}#{at}")
            wait_for_view(page)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def out(tmp_path):
    return slide_results(tmp_path / "out")
