"""Serving a viewer inside the test's process, and reading its page."""

import asyncio
import io
import secrets
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from PIL import Image
from playwright.sync_api import expect
from tornado.netutil import bind_sockets

from benchmarks.speed.browser import wait_for_view
from zoo.viewer.server import HOST, make_server

expect.set_options(timeout=30_000)


class Viewer:
    """`zoo view` without the seconds that a new process takes to start."""

    def __init__(self, cohort, port=0):
        token, sockets, started = secrets.token_hex(16), bind_sockets(port, HOST), Future()
        self.port = sockets[0].getsockname()[1]
        self.address = f"http://{HOST}:{self.port}/{token}/"

        async def run():
            with ThreadPoolExecutor(2) as threads:
                server, ended = make_server(cohort, token, threads), asyncio.Event()
                server.add_sockets(sockets)
                started.set_result((asyncio.get_running_loop(), ended))
                await ended.wait()
                server.stop()
                await server.close_all_connections()

        self._thread = threading.Thread(target=lambda: asyncio.run(run()), daemon=True)
        self._thread.start()
        self._loop, self._ended = started.result(30)

    def stop(self):
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._ended.set)
            self._thread.join()


def drawn(page, pane=0):
    """The pixels of a pane's picture, without what lies over its corners."""
    wait_for_view(page)
    hidden = ".legend, .scale, .hover, .messages, .overview { visibility: hidden }"
    shot = page.locator(".plot").nth(pane).screenshot(style=hidden)
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)


def extent_of(mask):
    rows, columns = np.nonzero(mask)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def is_marker(pixels):
    """More than half of the way from the tissue's colour to the marker's."""
    return (pixels[..., 0] - pixels[..., 1] < 25) & (pixels[..., 0] < 190)


def is_hot(pixels):
    return pixels[..., 1] < 100


def is_near(pixels, colour, distance=40):
    return np.abs(pixels - colour).sum(axis=2) < distance


def shown_ids(page):
    return page.locator("#rows .row > :first-child").all_inner_texts()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def wait_for_case(page, name):
    expect(page.locator("h1").first).to_contain_text(name)
    wait_for_view(page)


def wait_until_saved(page, pane=0):
    expect(page.locator(".saved").nth(pane)).to_have_text("Saved")


def camera_of(page):
    """The x, y and scale of the first pane's view."""
    script = """async () => {
        const { cameraFor } = await import("./camera.js");
        const { openScenes } = await import("./loading.js");
        const [{ query, bounds }] = openScenes.value.scenes;
        return Object.values(cameraFor(query.case, bounds).view);
    }"""
    return np.array(page.evaluate(script))
