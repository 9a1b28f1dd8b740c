"""Driving `spinefit review` as its page or a reader would, for tests, measurements and pictures."""

import http.client
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
OFFLINE = ("--disable-background-networking", "--disable-component-update", "--disable-quic")
LAPTOP = {"width": 1366, "height": 768}


class RefusedError(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(f"{status}: {text}")
        self.status = status


@dataclass
class Client:
    """Sends what the page would."""

    address: str
    process: subprocess.Popen | None = None

    def request(
        self, path: str, body: object = None, headers: dict | None = None
    ) -> http.client.HTTPResponse:
        """A path that starts with a slash is sent as it is, without the token."""
        parts = urlsplit(self.address)
        connection = http.client.HTTPConnection(parts.netloc, timeout=600)
        connection.request(
            "GET" if body is None else "POST",
            path if path.startswith("/") else parts.path + path,
            None if body is None else json.dumps(body),
            {"Content-Type": "application/json", **(headers or {})},
        )
        return connection.getresponse()

    def ask(self, path: str, body: object = None) -> dict:
        with self.request(path, body) as response:
            if response.status != 200:
                raise RefusedError(response.status, response.read().decode())
            return json.load(response)

    def view(self, index: int) -> dict:
        return self.ask(f"images/{index}")

    def edit(self, index: int, action: str, **arguments: object) -> dict:
        """To the outlines as they now are, unless a `version` is given."""
        version = arguments.pop("version", None) or self.view(index)["version"]
        return self.ask(f"images/{index}/edit", {"action": action, "version": version, **arguments})

    def wait_until(self, holds: Callable[[dict], object], index: int = 0, seconds: float = 120) -> dict:
        """The first status of which this holds."""
        deadline = time.monotonic() + seconds
        while not holds(status := self.ask(f"status/{index}")):
            if time.monotonic() > deadline:
                raise TimeoutError(status)
            time.sleep(0.05)
        return status


@contextmanager
def review_command(*arguments: object) -> Iterator[Client]:
    """Run the command, on a free port unless one is given. It is killed if it has not finished by the end."""
    command = [
        sys.executable,
        "-m",
        "spinefit",
        "review",
        "--port",
        "0",
        "--no-browser",
        *map(str, arguments),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (address := process.stdout.readline().strip()):
                raise RuntimeError(f"spinefit review ended with status {process.wait()}")
            yield Client(address, process)
        finally:
            process.kill()


@contextmanager
def chromium() -> Iterator:
    """Playwright's browser, from the system's Chromium."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


@contextmanager
def firefox() -> Iterator:
    """The system's Firefox, by WebDriver BiDi. Playwright 1.60 can drive ESR 153, but 1.66 cannot."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.firefox.launch(channel="moz-firefox", executable_path=FIREFOX)


def on_screen(page, place) -> list[float]:
    """Where a place in the image now lies in the window."""
    return page.evaluate(
        """async (place) => {
            const [x, y] = (await import("./page/camera.js")).projection()(place);
            const stage = document.getElementById("stage").getBoundingClientRect();
            return [stage.left + x, stage.top + y];
        }""",
        list(map(float, place)),
    )


def settle(page) -> None:
    """Wait until the image is shown, every edit is saved, and the page has drawn that."""
    page.evaluate(
        """async () => {
            const { state } = await import("./page/state.js");
            const deadline = performance.now() + 60000;
            const isSaving = () => state.unsent && !state.blocked;
            const isBusy = () => state.loading || state.predicting !== null || isSaving();
            for (let calm = 0; calm < 3; calm = isBusy() ? 0 : calm + 1) {
                if (performance.now() > deadline) throw new Error("the page did not settle");
                await new Promise(requestAnimationFrame);
            }
        }"""
    )


def click(page, place) -> None:
    page.mouse.click(*on_screen(page, place))
    settle(page)


def drag(page, start, end) -> None:
    page.mouse.move(*on_screen(page, start))
    page.mouse.down()
    page.mouse.move(*on_screen(page, end), steps=3)
    page.mouse.up()
    settle(page)


def press(page, *keys: str) -> None:
    for key in keys:
        page.keyboard.press(key)
        settle(page)
