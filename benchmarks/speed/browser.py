"""Running `zoo view`, and Chromium beside it. The tests use this too."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import Browser, Page, sync_playwright

LAPTOP = 1366, 768
# Without these, Chromium calls its maker's servers.
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def find_chromium() -> str | None:
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium() -> Iterator[Browser]:
    """The one on the path or, failing that, the one that `playwright install` fetched."""
    options: dict[str, Any] = {"executable_path": find_chromium(), "args": _OFFLINE}
    with sync_playwright() as driver, driver.chromium.launch(**options) as browser:
        yield browser


@contextmanager
def running_viewer(*arguments: object) -> Iterator[tuple[str, subprocess.Popen]]:
    """Yield the address of a new `zoo view`, and its process."""
    command = [sys.executable, "-m", "zoo", "view", "--port=0", "--no-browser"]
    with subprocess.Popen([*command, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            if not (process.stdout and (address := process.stdout.readline().decode().strip())):
                raise RuntimeError("zoo view did not start.")
            yield address, process
        finally:
            process.send_signal(signal.SIGTERM)


def new_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": LAPTOP[0], "height": LAPTOP[1]})


def wait_for_view(page: Page) -> None:
    """Wait until every layer of every pane has been drawn."""
    page.locator("#panes:has(.pane):not(:has([aria-busy=true]))").wait_for()
