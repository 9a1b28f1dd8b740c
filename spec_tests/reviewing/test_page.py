"""The page in a real browser. It needs the `browser` extra, and Chromium or, with TEST_FIREFOX=1, Firefox."""

import errno
import os
import shutil
import socket
from dataclasses import replace
from io import BytesIO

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
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks import pts
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.files.landmarks.outlines import Outlines, read_outlines, write_outlines
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.spine.confidence.causes import Cause
from spinefit.workflows.comparing import write_phantom_clip
from tools.review_driver import (
    CHROMIUM,
    LAPTOP,
    chromium,
    click,
    drag,
    firefox,
    on_screen,
    press,
    review_command,
    settle,
)

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=60_000)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium")
IN_FIREFOX = bool(os.environ.get("TEST_FIREFOX"))
FIVE, TOP, LOWEST = scheme_layout("four-corner:L1-L5"), (150, 100), (150, 300)


@pytest.fixture(scope="module")
def browser():
    with (firefox if IN_FIREFOX else chromium)() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Opens tabs of one window. None may raise an error, or ask for anything from elsewhere."""
    context, faults = browser.new_context(viewport=LAPTOP), []

    def opened(client):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda request: request.url.startswith(client.address) or faults.append(request.url)
        )
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.goto(client.address)
        return page

    yield opened
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One review with no model, of a bright film and the same patient's earlier one."""
    folder = tmp_path_factory.mktemp("shared")
    for name, shade in (("now", 250), ("then", 100)):
        pixels = np.full((400, 300), shade, np.uint8)
        pixels[:, :20] = 0
        PIL.Image.fromarray(pixels).save(folder / f"{name}.png")
    (folder / "data.csv").write_text("image,group,visit\nnow.png,P1,2021-05-01\nthen.png,P1,2019-05-01\n")
    with reviewing(folder / "data.csv", folder / "out", layout="four-corner:L1-L5") as client:
        client.out = folder / "out"
        yield client


@pytest.fixture
def client(shared):
    for index in (0, 1):
        shared.edit(index, "remove")
    return shared


@pytest.fixture
def tab(client, open_tab):
    """Opens the shared review on an image, as a reader of this name."""

    def opened(reader="A", index=1):
        page = open_tab(client)
        settle(page)
        page.evaluate(
            """async ([reader, index]) => {
                (await import("./page/state.js")).update({ reader });
                await (await import("./page/navigation.js")).show(index);
            }""",
            [reader, index],
        )
        settle(page)
        return page

    return opened


def mean_shapes(client, index=1):
    client.edit(index, "place", level=0, at=TOP)
    return points_of(client.edit(index, "place", level=4, at=LOWEST))


def fitted(client, index=1, wedged=False, **flags):
    """Save outlines as `fit` would have."""
    outlines = Outlines(
        mean_shapes(client, index), dict.fromkeys(FIVE.names, VertebraRecord(State.PREDICTED, **flags))
    )
    outlines.points[4, 1] += 15 * wedged
    path = client.out / f"{client.ask('study')['stems'][index]}.pts"
    outlines = replace(outlines, image=read_outlines(path, layout=FIVE).image)
    staged = client.out.parent / "staged" / path.name
    write_outlines(staged, outlines, FIVE, Geometry(300, 400))
    staged.replace(path)
    return points_of(client.view(index))


def drag_corners(page, client, count):
    for point in range(count):
        corner = points_of(client.view(1))[point]
        drag(page, corner, corner + np.array([2.5 * (-1) ** point, 0]))


def shows(page, part, words):
    expect(page.locator("dialog[open]" if part == "dialog" else f"#{part}")).to_contain_text(words)


def standing(client, index=1):
    return client.ask("overview")["lines"][index][0]


def test_an_image_that_lacks_levels_is_checked_only_once_the_reader_is_asked(client, tab):
    page = tab()
    click(page, TOP)
    drag_corners(page, client, 4)
    assert (states_of(client.view(1))[0], standing(client)) == ("drawn", "begun")
    shows(page, "hint", "Now click the centre of L5")
    press(page, "Enter")
    shows(page, "dialog", "Accept without L2 to L5?")
    press(page, "Escape")
    click(page, LOWEST)
    assert all(vertebra["present"] for vertebra in client.view(1)["vertebrae"])
    press(page, "Control+z", "Enter", "Enter")
    assert standing(client) == "checked"
    shows(page, "heading", "now.png")
    press(page, "Control+z")
    shows(page, "heading", "then.png")
    assert standing(client) == "begun"


def test_a_mean_shape_gives_no_grade_and_is_asked_about_until_every_point_is_dragged(client, tab):
    start, page = mean_shapes(client), tab()
    drag_corners(page, client, 3)
    shows(page, "hint", "L1 onto the bone: 1 to go")
    assert "grade" not in client.view(1)["vertebrae"][0]
    np.testing.assert_allclose(points_of(client.view(1))[4:], start[4:], atol=8)
    press(page, "a")
    shows(page, "dialog", "Accept mean shapes?")
    press(page, "Enter")
    assert states_of(client.view(1))[0] == "predicted"


def test_clicking_the_lowest_vertebra_first_gives_an_upright_spine(client, tab):
    page = tab()
    for centre in (LOWEST, TOP):
        x, y = on_screen(page, centre)
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y + 5)  # a slip
        page.mouse.up()
        settle(page)
    shows(page, "toast", "changed places")
    np.testing.assert_allclose(FIVE.centres(points_of(client.view(1)))[[0, 4]], [TOP, LOWEST], atol=4)


def test_what_does_nothing_says_why(client, tab):
    page = tab()
    for key, why in [
        ("f", "no model yet"),
        ("z", "no outline"),
        ("[", "no outline"),
        ("Delete", "no outline"),
        ("2", "Select an outlined"),
        ("y", "not in doubt"),
        ("k", "does nothing here"),
        ("v", "no earlier one"),
        ("ArrowUp", "top level"),
    ]:
        page.evaluate("document.getElementById('toast').replaceChildren()")
        page.keyboard.press(key)
        shows(page, "toast", why)
    fitted(client)
    shows(page, "hint", "drag any point")
    click(page, (260, 200))
    shows(page, "toast", "double-click")
    press(page, "ArrowDown")
    shows(page, "detail", "No pixel size")


def test_reversible_edits_reverse(client, tab):
    fitted(client)
    client.edit(1, "grade", level=1, amount=2, reader="B")
    before, page = client.edit(1, "unreadable", level=2, reader="B"), tab()
    press(page, "ArrowDown", "ArrowDown")
    for keys in (["u", "u"], ["Shift+U"] * 2, ["[", "m", "]", "m"], ["]", "["], ["3", "3"]):
        page.keyboard.press(keys[0])
        settle(page)
        assert client.view(1)["version"] != before["version"]
        press(page, *keys[1:])
        assert client.view(1)["version"] == before["version"], keys


def test_a_second_reader_gives_a_name_and_leaves_the_first_ones_grade(client, tab):
    fitted(client)
    client.edit(1, "grade", level=0, amount=2, reader="A")
    page = tab(reader="")
    press(page, "ArrowDown")
    shows(page, "detail", "Grade 2 by A")
    expect(page.locator(".grades [aria-pressed=true]")).to_have_count(0)
    press(page, "u")
    shows(page, "dialog", "Who is reading?")
    press(page, "Escape", "2")
    page.keyboard.type("B\n")
    expect(page.locator(".grades [aria-pressed=true]")).to_have_text("2")
    assert client.view(1)["vertebrae"][0]["grades"] == [["A", 2], ["B", 2]]
    press(page, "Control+z", "Control+z")
    shows(page, "toast", "made by A")
    press(page, "Delete")
    shows(page, "dialog", "Remove a grade?")
    press(page, "y")
    shows(page, "detail", "accepted by A; grade 2 by A; removed by B")
    assert "grade 2 by A" in str(read_outlines(client.out / "then.pts", layout=FIVE).editing)


def test_only_confirming_the_names_settles_them(client, tab):
    start, page = fitted(client, flag=Cause.COUNT), tab()
    drag(page, start[0], start[0] + 3)
    press(page, "Enter")
    shows(page, "dialog", "in doubt at L1 to L5")
    press(page, "Enter")
    assert {vertebra["flag"] for vertebra in client.view(1)["vertebrae"]} == {Cause.COUNT}
    press(page, "Enter", "y")
    expect(page.locator("#toast")).to_be_hidden()  # the key only answered the question
    press(page, "Control+z", "y")
    assert {vertebra["flag"] for vertebra in client.view(1)["vertebrae"]} == {""}
    assert states_of(client.view(1)) == ["corrected"] + ["predicted"] * 4


def test_enter_does_not_pass_over_a_flagged_fracture(client, tab):
    fitted(client, flag=Cause.LARGE_ERROR, wedged=True)
    page = tab()
    press(page, "Enter")
    shows(page, "dialog", "The fit is in doubt at L2")
    press(page, "Enter")
    assert standing(client) == "unchecked"


def test_the_earlier_film_is_shown_at_the_same_place(client, tab):
    fitted(client, 0)
    client.edit(1, "place", level=0, at=(100, 50))
    client.edit(1, "place", level=4, at=(100, 150))
    page = tab(index=0)
    shows(page, "earlier", "2019-05-01")
    expect(page.locator("#earlier .line")).to_have_count(5)
    then, now = (page.locator(f"#{part} .line").last.bounding_box() for part in ("earlier", "outlines"))
    assert (then["y"], then["width"]) == pytest.approx((now["y"], now["width"]), abs=4)
    press(page, "v")
    expect(page.locator("#earlier")).to_be_hidden()


def test_a_conflict_shows_both_versions_and_the_edit_stays_with_its_bone(client, tab):
    start, page = fitted(client), tab()
    page.mouse.move(*on_screen(page, start[4]))
    page.mouse.down()
    page.mouse.move(*on_screen(page, start[4] + 6), steps=2)
    theirs = points_of(client.edit(1, "shift", amount=1))
    page.mouse.up()
    shows(page, "banner", "Not saved: dragging a point of L2 in then.png")
    expect(page.locator("#mine")).to_have_text("L3")
    handle = page.locator("#outlines [data-point='8']").bounding_box()
    assert handle["x"] + handle["width"] / 2 == pytest.approx(on_screen(page, start[4])[0], abs=2)
    page.get_by_role("button", name="Apply mine").click()
    expect(page.locator("#saving")).to_have_text("Saved")
    theirs[8] += 6
    np.testing.assert_allclose(points_of(client.view(1)), theirs, atol=0.5)


def test_after_delete_a_click_on_another_vertebra_selects_it(client, tab):
    centres, page = FIVE.centres(fitted(client)), tab()
    press(page, "ArrowDown", "Delete")
    click(page, centres[2] + (15, 0))
    shows(page, "detail", "L3")
    assert states_of(client.view(1))[0] == "absent"


def test_the_page_reopens_where_the_reader_was_and_marks_it_as_begun(client, tab):
    fitted(client, 0, flag=Cause.LARGE_ERROR)
    fitted(client)
    page = tab()
    press(page, "ArrowDown", "a", "l")
    page.reload()
    shows(page, "heading", "then.png")
    shows(page, "list-rows", "then.pngbegun")


def test_mean_shapes_show_on_bright_bone_and_a_small_window_hides_nothing(client, tab):
    start, page = mean_shapes(client), tab()
    page.set_viewport_size({"width": 1093, "height": 520})
    press(page, "ArrowDown", "z")
    x, y = on_screen(page, start[:2].mean(axis=0))
    if not IN_FIREFOX:  # where a screenshot needs an inline style, which the page forbids
        edge = page.screenshot(clip={"x": x - 1, "y": y - 5, "width": 2, "height": 10})
        assert np.ptp(np.asarray(PIL.Image.open(BytesIO(edge)).convert("L"))) > 150
    hint, *others = (
        each.bounding_box()
        for each in [page.locator("#hint"), *page.locator("#tools button, #saving, #primary").all()]
    )
    for box in others:
        assert box["y"] + box["height"] <= 520
        assert box["x"] + box["width"] <= hint["x"] or box["x"] >= hint["x"] + hint["width"]


def test_a_newcomer_outlines_grades_and_finishes(study, tmp_path, open_tab):
    name = "<img src=x onerror=alert(1)>.png"
    (images := tmp_path / "images").mkdir()
    shutil.copy(study / "bare/patient000.png", images / name)
    shutil.copy(study / "bare/patient001.png", images / "z.png")
    true = true_points(study, 0)
    (images / "0.png").write_bytes(b"damaged")
    with reviewing(images, tmp_path / "out") as client:
        page = open_tab(client)
        shows(page, "model", "Built-in model")
        expect(page.locator("#outlines .line").first).to_be_visible()
        press(page, "s")
        page.wait_for_function("() => document.querySelector('.setup img').naturalWidth")
        page.select_option("[name=top]", "L1")
        page.select_option("[name=bottom]", "L2")
        page.check("[name=facing][value=left]")
        page.uncheck("[name=builtin]")
        page.get_by_role("button", name="Start").click()
        shows(page, "model", "After 3 more images")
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
        assert states_of(client.view(1)) == ["predicted"] * 2

        start = points_of(client.view(1))[0]
        drag(page, start, start + 2)
        page.keyboard.type("Reader 1\n")
        settle(page)
        np.testing.assert_allclose(points_of(client.view(1))[0], start + 2, atol=0.1)
        press(page, "Control+z")
        np.testing.assert_allclose(points_of(client.view(1))[0], start)
        press(page, "Control+Shift+z", "m")
        assert client.view(1)["facing"] == "right"
        press(page, "m", "2", "y")
        expect(page.locator("#levels")).to_contain_text("2 by reader")
        press(page, "ArrowDown", "u", "l")
        expect(page.locator("#list-rows [aria-current] .name")).to_have_text(name)
        press(page, "Enter")
        expect(page.locator("#heading h1")).to_have_text("z.png")
        expect(page.locator("#checked")).to_have_text("1 checked")
        press(page, "s")
        page.select_option("[name=top]", "L2")
        page.get_by_role("button", name="Start").click()
        expect(page.locator(".setup .error")).to_contain_text("holds work on L1")
        page.select_option("[name=top]", "T12")
        page.get_by_role("button", name="Start").click()
        shows(page, "hint", "Click the centre of T12")
        expect(page.locator("#checked")).to_have_text("0 checked")
        assert not page.locator("#app img").count()
        client.wait_until(lambda status: "unread" not in status["counts"])
        press(page, "q")
        shows(page, "dialog", "2 images still to check")
        page.keyboard.press("Enter")
        expect(page.locator(".end h1")).to_have_text("Finished")
    rows = rows_of(tmp_path / "out/results.csv")
    assert [(row["state"], row["reader_grade"], row["reader"]) for row in rows] == [
        ("accepted", "2", "Reader 1"),
        ("unreadable", "", "Reader 1"),
    ]


def test_a_lone_sacral_endplate_is_dragged_and_removed(tmp_path, open_tab):
    PIL.Image.fromarray(np.eye(200, dtype=np.uint8)).save(tmp_path / "film.png")
    points = np.array([[60, 40], [120, 40], [60, 85], [120, 85], [60, 100], [120, 100], *[[np.nan] * 2] * 2])
    pts.write_pts(tmp_path / "film.pts", points)
    with reviewing(tmp_path, tmp_path / "out", layout="four-corner:L5-S1", reader="A") as client:
        page = open_tab(client)
        settle(page)
        shows(page, "levels", "S1drawn")
        drag(page, points[4], points[4] + 5)
        points[4] += 5
        np.testing.assert_allclose(points_of(client.view(0)), points, atol=0.3)
        page.get_by_role("button", name="Remove").click()
        shows(page, "levels", "S1not outlined")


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


def test_an_edit_applies_once_across_a_restart_and_finishing_saves_an_old_tabs(study, tmp_path, open_tab):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = study / "bare", "--out", tmp_path, "--layout", "four-corner:L1-L5", "--reader", "A"
    with review_command(*arguments, "--port", port) as client:
        client.edit(0, "place", level=0, at=(40, 30))
        client.edit(0, "place", level=2, at=(40, 90))
        old = open_tab(client)
        settle(old)
        # The edit reaches the server, but its answer never reaches the page.
        old.evaluate("""() => {
            const send = fetch;
            window.fetch = (path, how) => send(path, how).then((got) => (how ? Promise.reject() : got));
        }""")
        press(old, "[")
        shows(old, "banner", "Not saved: moving the names up in patient000.png")
    with review_command(*arguments, "--port", port) as client:
        new = open_tab(client)
        settle(new)
        expect(new.locator("#saving")).to_have_text("Saved")
        assert states_of(client.view(0)) == ["absent"] + ["predicted"] * 3 + ["absent"]
        shows(old, "toast", "Another tab has taken over")
        old.bring_to_front()
        press(old, "ArrowDown", "u")
        shows(old, "banner", "Not saved")
        new.bring_to_front()
        client.edit(1, "unreadable")
        outside = tmp_path / "patient001.pts"
        outside.write_text(
            outside.read_text().replace("state: unreadable", "state: unreadable\n//   reader: B")
        )
        new.keyboard.press("q")
        shows(new, "banner", "Not saved: changing whether L1 can be read")
        new.get_by_role("button", name="Apply mine").click()
        settle(new)
        new.keyboard.press("q")
        shows(new, "dialog", "All your edits are saved")
        new.keyboard.press("Enter")
        expect(new.locator(".end h1")).to_have_text("Finished")
    rows = rows_of(tmp_path / "results.csv")
    assert {(row["state"], row["reader"]) for row in rows if row["level"] == "L2"} == {
        ("unreadable", "A"),
        ("unreadable", "B"),
    }


def test_levels_that_the_model_lacks_are_explained_and_placed_by_hand(study, tmp_path, open_tab):
    options = {"model": study / "model.npz", "layout": "six-point:L1-L4", "reader": "A"}
    with reviewing(study / "bare/patient000.png", tmp_path, **options) as client:
        page = open_tab(client)
        shows(page, "model", "has not learnt L3 and L4")
        settle(page)
        press(page, "y")
        shows(page, "hint", "has not learnt L3 and L4")
        points = points_of(client.view(0))
        drag(page, points[0], points[0] + 3)
        page.locator("#levels button").last.click()
        settle(page)
        click(page, points[6:12].mean(axis=0) + np.array([0, 25]))
        shows(page, "hint", "Drag each point of")
        assert states_of(client.view(0)) == ["corrected"] + ["predicted"] * 3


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


def test_a_clip_is_tracked_scrubbed_and_corrected_in_a_small_window(tmp_path, open_tab):
    phantom = make_fluoroscopy(0, 6, levels=("L4", "L5"))
    write_phantom_clip(tmp_path, phantom)
    with reviewing(tmp_path / "frames", tmp_path / "out", clip=True, fps=10, reader="A") as client:
        page = open_tab(client)
        page.set_viewport_size({"width": 900, "height": 600})
        settle(page)
        for centre in phantom.layout.centres(phantom.points[0]):
            click(page, centre)
        press(page, "t")  # from the mean shapes, which no one has accepted
        expect(page.locator("#graph .joint")).to_have_count(1)
        expect(page.locator("#graph")).to_contain_text("0.5 s")
        graph = page.locator("#graph").bounding_box()
        page.mouse.click(graph["x"] + graph["width"] - 5, graph["y"] + 50)
        expect(page.locator("#stage")).to_have_attribute("data-image", "5")
        angle = float(rows_of(tmp_path / "out/motion.csv")[5]["angle_deg"])
        (whole,) = rows_of(tmp_path / "out/range_of_motion.csv")
        expect(page.locator("#ranges")).to_contain_text(
            f"L4-L5{angle:.1f}°{float(whole['angle_deg']):.1f}° ± "
        )
        assert page.evaluate("document.documentElement.scrollWidth") == 900
        with page.expect_popup() as report:
            page.get_by_role("link", name="Report").click()
        expect(report.value.locator("h1")).to_contain_text("Motion in")
        assert report.value.locator("img").first.evaluate("image => image.naturalWidth") > 0
        page.bring_to_front()
        press(page, "Shift+Delete")
        expect(page.locator("#toast")).to_contain_text("The track's own outline stays")
        client.edit(5, "move", level=0, at=[4, 0])
        expect(page.locator("#outdated")).to_be_visible()
        expect(page.locator("#measured polygon")).to_have_count(1)  # beside the one that was moved
    expect(page.locator("#outlines .line")).to_have_count(2)
