"""How soon the review page answers, in Chromium, on large images in a large study, while a model trains.

Each time runs from the browser's event to the frame that shows the answer. It needs the `browser` extra.
"""

import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.files.images.grids import Geometry
from spinefit.files.images.reading import encode_png
from spinefit.files.landmarks.layouts import LAYOUT_NAME, scheme_layout, write_layout
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.tables.manifests import write_manifest
from spinefit.files.tables.rows import Row
from spinefit.phantom.dxa import LEVELS, dxa_layout, make_dxa
from spinefit.spine.confidence.causes import Cause
from tools.measurements.running import Setup, Tables, config_option, emptied
from tools.review_driver import LAPTOP, chromium, on_screen, review_command, settle

SIDE, N_IMAGES, N_PICTURES = 3000, 2000, 16
N_ROUNDS, MOVES, LOOK_S = 20, 10, 1.5  # images visited; steps of the drag on each; the pause before the next
FLAGGED = VertebraRecord(State.PREDICTED, Cause.LARGE_ERROR)  # the slowest to drop, since neighbours follow

# Resolves to the milliseconds from the next such event until that part of the state is new and drawn.
STOPWATCH = """async ([event, key]) => {
    const { state } = await import("./page/state.js");
    const before = state[key];
    const began = new Promise((resolve) => addEventListener(event, resolve, { once: true, capture: true }));
    window.stopwatch = began.then(async ({ timeStamp }) => {
        while (state[key] === before || !state[key] || state.loading || (key === "view" && state.unsent)) {
            await new Promise(requestAnimationFrame);
        }
        await new Promise(requestAnimationFrame);
        return performance.now() - timeStamp;
    });
}"""


def measure(setup: Setup) -> Tables:
    folder, n_images = emptied(setup.scratch / "review-latency"), 100 if setup.tiny else N_IMAGES
    manifest, times = write_large_study(folder, n_images, N_PICTURES), defaultdict(list)
    with chromium() as browser, ExitStack() as stack:
        page, began = browser.new_page(viewport=LAPTOP), time.perf_counter()
        arguments = manifest, "--out", folder / "out", "--reader", "A", *config_option(setup)
        client = stack.enter_context(review_command(*arguments))
        page.goto(client.address)
        page.locator("#outlines *").first.wait_for(state="attached")
        settle(page)
        served = time.perf_counter() - began
        client.wait_until(lambda status: status["model"]["images"], seconds=3600)

        def timed(name: str, event: str, key: str, act, *arguments) -> None:
            page.evaluate(STOPWATCH, [event, key])
            act(*arguments)
            times[name].append(page.evaluate("window.stopwatch"))

        def accept() -> None:
            page.keyboard.press("Enter")
            if page.locator("dialog[open]").count():  # it asks about a flagged fracture
                page.keyboard.press("y")

        spare = iter(range(n_images - 1, 0, -1))
        for round_ in range(3 if setup.tiny else N_ROUNDS):
            while not client.ask("status/0")["model"]["training"]:
                client.edit(next(spare), "accept")
            index = int(page.locator("#stage").get_attribute("data-image"))
            x, y = on_screen(page, client.view(index)["points"][6 * (round_ % len(LEVELS))])
            page.mouse.move(x, y)
            page.mouse.down()
            for step in range(MOVES):
                timed(
                    "A drag: the refitted outline and its heights",
                    "pointermove",
                    "preview",
                    page.mouse.move,
                    x + 4 + step / 2,
                    y,
                )
            timed("A drop: saved", "pointerup", "view", page.mouse.up)
            time.sleep(LOOK_S)
            timed("Accepting, and the next image", "keydown", "picture", accept)
            time.sleep(LOOK_S)
            page.keyboard.press("l")
            settle(page)
            page.locator("#list-scroll").evaluate("(list) => list.scrollBy(0, 600)")
            settle(page)
            row = page.locator("#list-rows button").nth(20)
            timed("Any image of the list, not read ahead", "click", "picture", row.click)
            page.keyboard.press("l")
            time.sleep(LOOK_S)
    rows = {
        name: {"median": np.median(each), "95th percentile": np.percentile(each, 95)}
        for name, each in times.items()
    }
    return {"milliseconds": rows | {"From the command to an image on the screen": {"median": 1000 * served}}}


def write_large_study(folder: Path, n_images: int, n_pictures: int) -> Path:
    """Noisy 16-bit phantoms with six points a vertebra. The first of each picture is drawn; the rest are
    links to it, with flagged outlines."""
    layout, rng, rows = scheme_layout(f"six-point:{LEVELS[0]}-{LEVELS[-1]}"), np.random.default_rng(0), []
    landmarks = [index for v in dxa_layout(LEVELS).vertebrae for index in v.upper + v.lower]
    for number in range(n_pictures):
        phantom = make_dxa(0, number, LEVELS)
        scale = SIDE // max(phantom.image.shape)
        enlarged = PIL.Image.fromarray(phantom.image.astype(np.float32) / phantom.image.max())
        canvas = PIL.Image.new("F", (SIDE, SIDE))
        canvas.paste(enlarged.resize((scale * enlarged.width, scale * enlarged.height)))
        pixels = 60_000 * np.asarray(canvas).clip(0, 1) + rng.uniform(0, 2000, canvas.size)
        (first := folder / f"{number}.png").write_bytes(encode_png(pixels.astype(np.uint16)))
        points, spacing = scale * (phantom.points[landmarks] + 0.5) - 0.5, phantom.spacing_mm / scale
        for index in range(number, n_images, n_pictures):
            image, record = folder / f"{index}.png", VertebraRecord() if index == number else FLAGGED
            if image != first:
                image.hardlink_to(first)
            outlines = Outlines(points, dict.fromkeys(LEVELS, record))
            write_outlines(image.with_suffix(".pts"), outlines, layout, Geometry(SIDE, SIDE))
            rows.append(Row("", "", image, points=image.with_suffix(".pts"), spacing_mm=(spacing, spacing)))
    write_layout(folder / LAYOUT_NAME, layout)
    write_manifest(folder / "data.csv", sorted(rows, key=lambda row: int(row.image.stem)))
    return folder / "data.csv"
