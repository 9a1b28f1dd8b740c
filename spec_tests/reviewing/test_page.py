"""The page in a real browser. It needs the `browser` extra and Chromium."""

import errno
import shutil
import socket

import numpy as np
import PIL.Image
import pytest

from spec_tests.reviewing.sessions import (
    LAYOUT,
    points_of,
    reviewing,
    slow_predictions,
    states_of,
    true_points,
)
from spec_tests.workflows.outlining import rows_of
from spinefit.files.landmarks import pts
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows.tracking_demo import write_phantom_clip
from tools.review_driver import (
    CHROMIUM,
    LAPTOP,
    chromium,
    click,
    drag,
    on_screen,
    press,
    review_command,
    settle,
)

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium")


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Opens tabs of one window. None may raise an error, or ask for anything from elsewhere."""
    context, faults = browser.new_context(viewport=LAPTOP), []

    def opened(client):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(client.address) or faults.append(request.url)
        )
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(client.address)
        return page

    yield opened
    context.close()
    assert not faults


def test_a_newcomer_outlines_grades_and_finishes(study, tmp_path, open_tab):
    name = "<img src=x onerror=alert(1)>.png"
    (images := tmp_path / "images").mkdir()
    shutil.copy(study / "bare/patient000.png", images / name)
    shutil.copy(study / "bare/patient001.png", images / "z.png")
    true = true_points(study, 0)
    with reviewing(images, tmp_path / "out") as client:
        page = open_tab(client)
        page.select_option("[name=bottom]", "L2")
        page.get_by_role("button", name="Start").click()
        settle(page)
        expect(page.locator("#heading h1")).to_have_text(name)
        stage = page.locator("#stage").bounding_box()
        assert stage["width"] * stage["height"] > 0.75 * LAPTOP["width"] * LAPTOP["height"]
        for level, centre in zip(LAYOUT.names, LAYOUT.centres(true), strict=True):
            expect(page.locator("#hint")).to_contain_text(f"the centre of {level}")
            click(page, centre)

        press(page, "ArrowDown")
        for accepting in ("Enter", "a", "1"):
            press(page, accepting)
            expect(page.locator("dialog[open]")).to_contain_text("Accept mean shapes?")
            press(page, "Enter")
        assert states_of(client.view(0)) == ["predicted"] * 2

        start = points_of(client.view(0))[0]
        drag(page, start, start + 2)
        page.keyboard.type("Reader 1\n")
        settle(page)
        np.testing.assert_allclose(points_of(client.view(0))[0], start + 2, atol=0.1)
        press(page, "Control+z")
        np.testing.assert_allclose(points_of(client.view(0))[0], start)
        press(page, "Control+Shift+z", "m")
        assert client.view(0)["facing"] == "right"
        press(page, "m", "2", "y")
        expect(page.locator("#levels")).to_contain_text("2 by reader")
        press(page, "ArrowDown", "u", "l")
        expect(page.locator("#list-rows .name").first).to_have_text(name)
        press(page, "Enter")
        expect(page.locator("#heading h1")).to_have_text("z.png")
        expect(page.locator("#checked")).to_have_text("1 checked")
        assert not page.locator("#app img").count()
        press(page, "q")
        page.keyboard.press("Enter")
        expect(page.locator(".end h1")).to_have_text("Finished")
    rows = rows_of(tmp_path / "out/results.csv")
    assert [(row["state"], row["reader_grade"], row["reader"]) for row in rows] == [
        ("accepted", "2", "Reader 1"),
        ("unreadable", "", "Reader 1"),
    ]


def test_pixels_are_shown_in_their_place_and_at_full_depth(tmp_path, open_tab):
    pixels = np.full((40, 60), 30_000, np.uint16)
    pixels[0, 0], pixels[10, 20] = 0, 30_001
    pixels[30:] = 30_001
    PIL.Image.fromarray(pixels).save(tmp_path / "faint.png")
    with reviewing(tmp_path / "faint.png", tmp_path / "out", layout="four-corner:L1") as client:
        page = open_tab(client)
        settle(page)

        def shade(place):
            read = (
                "(at) => document.getElementById('canvas').getContext('2d').getImageData(...at, 1, 1).data[0]"
            )
            return page.evaluate(read, on_screen(page, place))

        # Half a pixel's shift would leave a quarter of white here, and as much in the next pixels.
        assert shade([20, 10]) > 200
        assert max(shade([21, 10]), shade([19, 10]), shade([20, 9]), shade([20, 11])) < 40
        press(page, "i")
        assert shade([20, 10]) < 55


def test_an_unsaved_edit_is_shown_kept_and_never_overwrites(study, tmp_path, open_tab):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = study / "data/test.csv", "--out", tmp_path, "--model", study / "model.npz", "--port", port
    arguments += "--reader", "A"
    with review_command(*arguments) as client:
        page = open_tab(client)
        settle(page)
        start = points_of(client.view(0))[0]
        page.mouse.move(*on_screen(page, start))
        page.mouse.down()
        page.mouse.move(*on_screen(page, start + 2))
        client.edit(0, "unreadable", level=1)  # as a second tab would
        page.mouse.up()
        expect(page.locator("#banner")).to_contain_text("Another tab")
        np.testing.assert_allclose(points_of(client.view(0))[0], start)
        page.get_by_role("button", name="Apply mine").click()
        expect(page.locator("#saving")).to_have_text("Saved")
        assert states_of(client.view(0))[1] == "unreadable"
        np.testing.assert_allclose(points_of(client.view(0))[0], start + 2, atol=0.1)
        settle(page)
    drag(page, start + 2, start - 2)
    expect(page.locator("#banner")).to_contain_text("spinefit is not running")
    page.close()
    with review_command(*arguments) as client:
        settle(open_tab(client))
        np.testing.assert_allclose(points_of(client.view(0))[0], start - 2, atol=0.1)


def test_nothing_is_accepted_unseen_while_an_image_is_fitted(study, tmp_path, open_tab, monkeypatch):
    with reviewing(study / "bare/patient000.png", tmp_path, model=study / "model.npz") as client:
        client.view(0)  # the background leaves an image that is on show to its page
        with slow_predictions(monkeypatch):
            page = open_tab(client)
            expect(page.locator("#hint")).to_have_text("Fitting…")
            page.keyboard.press("Enter")
            expect(page.locator("#toast")).to_contain_text("being fitted")
        expect(page.locator("#outlines .line")).to_have_count(2)
        assert states_of(client.view(0)) == ["predicted"] * 2


def test_a_full_disk_is_shown_and_the_edit_is_saved_later(study, tmp_path, open_tab, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with reviewing(study / "data/test.csv", tmp_path, model=study / "model.npz", reader="A") as client:
        page = open_tab(client)
        settle(page)
        with monkeypatch.context() as patch:
            patch.setattr(pts, "write_text", full)
            press(page, "ArrowDown", "u")
            expect(page.locator("#banner")).to_contain_text("No space left on device.")
            expect(page.locator("#saving")).to_have_text("Not saved")
            press(page, "a")
            expect(page.locator("#toast")).to_contain_text("no other can be made")
            expect(page.locator("#detail h2")).to_contain_text("L1")
        expect(page.locator("#saving")).to_have_text("Saved")
        assert states_of(client.view(0))[0] == "unreadable"


def test_a_clip_is_tracked_and_scrubbed(tmp_path, open_tab):
    write_phantom_clip(tmp_path, make_fluoroscopy(0, 6, levels=("L4", "L5")))
    shutil.copytree(tmp_path / "annotations", tmp_path / "out/annotations")
    with reviewing(tmp_path / "frames", tmp_path / "out", clip=True) as client:
        page = open_tab(client)
        settle(page)
        press(page, "t")
        expect(page.locator("#graph .joint")).to_have_text("L4-L5")
        graph = page.locator("#graph").bounding_box()
        page.mouse.click(graph["x"] + graph["width"] - 5, graph["y"] + 50)
        expect(page.locator("#stage")).to_have_attribute("data-image", "5")
        angle = float(rows_of(tmp_path / "out/motion.csv")[5]["angle_deg"])
        expect(page.locator("#readout")).to_have_text(f"L4-L5 {angle:.1f}°")
        expect(page.locator("#outlines .line")).to_have_count(2)
