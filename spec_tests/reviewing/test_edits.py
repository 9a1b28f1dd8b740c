"""Each edit on its own, with no server."""

from dataclasses import replace

import numpy as np
import pytest

import spinefit
from spec_tests.reviewing.sessions import LAYOUT, true_points
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.tables.manifests import read_manifest
from spinefit.files.tables.rows import row_geometry, row_image
from spinefit.reviewing.drawings import ROUGH, Picture, drawing_of, no_outlines
from spinefit.reviewing.edits import Tools, read_edit
from spinefit.reviewing.server import to_16_bits
from spinefit.reviewing.session import ACTIONS
from spinefit.spine.confidence.causes import Cause

FIVE = scheme_layout("four-corner:L1-L5")
BLANK = Tools(Picture(np.zeros((400, 300)), Geometry(300, 400), Fingerprint()), None)


def opened(outlines, layout):
    return drawing_of(outlines, layout)


def edited(drawing, action, tools=BLANK, **arguments):
    return ACTIONS[action](drawing, read_edit({"action": action, **arguments}, drawing.layout), tools)


def states(drawing):
    return [
        str(drawing.records[name].state) if name in drawing.records else "" for name in drawing.layout.names
    ]


@pytest.fixture
def rough():
    top = edited(opened(no_outlines(FIVE), FIVE), "place", level=0, at=[150, 100])
    return edited(top, "place", level=4, at=[150, 300])


@pytest.fixture
def predicted(rough):
    return opened(
        Outlines(rough.points, dict.fromkeys(FIVE.names, VertebraRecord(State.PREDICTED, "", 1.0))), FIVE
    )


@pytest.fixture(scope="module")
def tools(study):
    geometry = row_geometry(row := read_manifest(study / "data/test.csv").rows[0])
    picture = Picture(row_image(row, geometry), geometry, Fingerprint())
    return Tools(picture, spinefit.load_model(study / "model.npz"))


@pytest.fixture
def fitted(study, tools):
    drawing = opened(no_outlines(LAYOUT), LAYOUT)
    for level, centre in enumerate(LAYOUT.centres(true_points(study, 24)).tolist()):
        drawing = edited(drawing, "place", tools, level=level, at=centre)
    return drawing


def test_a_mean_shape_stays_flagged_until_it_is_drawn_or_accepted(rough):
    assert [record.open_flag for record in rough.records.values()] == [ROUGH] * 5
    drawing = rough
    for point in range(4):
        assert drawing.records["L1"].open_flag == ROUGH
        drawing = edited(drawing, "drag", point=point, at=(rough.points[point] + 3).tolist())
    assert states(edited(drawing, "accept", level=2)) == [
        "drawn",
        "predicted",
        "accepted",
        "predicted",
        "predicted",
    ]
    assert drawing.n_drags == 4


def test_untouched_mean_shapes_follow_a_moved_one(rough):
    centres = FIVE.centres(edited(rough, "move", level=2, at=[-20, 0]).points)
    np.testing.assert_allclose(centres[::2, 0], [150, 130, 150], atol=1e-6)
    assert (centres[1::2, 0] < 140).all()


def test_a_removed_level_stays_away_until_it_is_clicked(rough):
    without = edited(edited(rough, "remove", level=3), "move", level=1, at=[5, 0])
    assert states(without)[3] == ""
    again = edited(without, "place", at=[150, 250])
    np.testing.assert_allclose(FIVE.centres(again.points)[3], [150, 250], atol=1e-6)
    assert not edited(again, "remove").records


def test_a_drag_corrects_one_vertebra_and_stays_in_the_image(predicted):
    drawing = edited(predicted, "drag", point=4, at=[-50, 140], reader="A")
    assert drawing.points[4].tolist() == [-0.5, 140]
    assert states(drawing) == ["predicted", "corrected", "predicted", "predicted", "predicted"]
    assert drawing.records["L2"].reader == "A"


def test_flipping_and_shifting_check_nothing_and_carry_decisions_along(predicted):
    drawing = edited(edited(predicted, "grade", level=1, amount=2, reader="A"), "flip")
    assert (FIVE.facing(predicted.points), FIVE.facing(drawing.points)) == ("left", "right")
    drawing = edited(drawing, "shift", amount=1)
    assert states(drawing) == ["", "predicted", "accepted", "predicted", "predicted"]
    assert drawing.records["L3"].reader_grade == 2
    assert np.flatnonzero(drawing.pinned).tolist() == [8, 9, 10, 11]


def test_a_shift_never_drops_a_readers_outline(predicted):
    with pytest.raises(InputError, match="L1 would have no level"):
        edited(edited(predicted, "accept", level=0), "shift", amount=-1)


@pytest.mark.parametrize("step", [-1, 1])
def test_renaming_back_restores_what_was_pushed_off_the_end(fitted, tools, predicted, step):
    for start, steps, own in ((predicted, [step, step, -step, -step], BLANK), (fitted, [step, -step], tools)):
        drawing = start
        for amount in steps:
            drawing = edited(drawing, "shift", own, amount=amount)
        assert drawing.version == start.version


def test_a_click_neither_replaces_work_nor_turns_the_spine_over(rough):
    lone = edited(opened(no_outlines(FIVE), FIVE), "place", level=0, at=[150, 300])
    lone = edited(lone, "drag", point=0, at=[130, 290])
    with pytest.raises(InputError, match="L5 would lie above L1"):
        edited(lone, "place", level=4, at=[150, 100])
    with pytest.raises(InputError, match="worked on L1"):
        edited(lone, "place", at=[150, 300])
    assert edited(lone, "place", level=4, at=[20, 280]).present.all()  # a patient who lies down


def test_a_refit_keeps_the_grade_and_the_checked_state(fitted, tools):
    after = edited(
        edited(fitted, "grade", level=0, amount=2, reader="A"), "refit", tools, level=0, reader="B"
    )
    assert (states(after)[0], after.record(0).reader_grade, after.record(0).reader) == ("corrected", 2, "A")
    assert not after.pinned.any()


def test_no_fit_settles_the_names_or_doubts_them_once_they_are_confirmed(fitted, tools):
    doubted = fitted.with_record(0, VertebraRecord(State.PREDICTED, Cause.COUNT))
    at = LAYOUT.centres(fitted.points)[0].tolist()
    for action in ("fit", "refit", "place", "flip", "move"):
        after = edited(doubted, action, tools, level=0, at=[1, 0] if action == "move" else at)
        assert after.record(0).open_name_flag == Cause.COUNT
        assert not edited(edited(after, "confirm_names"), "fit", tools).record(0).open_name_flag


def test_a_grade_needs_a_name_and_keeps_it(predicted):
    with pytest.raises(InputError, match="reader's name"):
        edited(predicted, "grade", level=0, amount=1)
    graded = edited(predicted, "grade", level=0, amount=1, reader="A")
    record = edited(graded, "move", level=0, at=[2, 0], reader="B").records["L1"]
    assert (record.reader, record.reader_grade) == ("A", 1)
    for reader, left in (("B", 1), ("A", None)):  # only its maker can withdraw it
        assert edited(graded, "grade", level=0, amount=None, reader=reader).records["L1"].reader_grade == left


def test_unreadable_is_kept_by_accepting_and_can_be_taken_back(predicted):
    marked = edited(
        edited(edited(predicted, "remove", level=0), "unreadable", level=0), "unreadable", level=1
    )
    assert states(edited(marked, "accept")) == ["unreadable"] * 2 + ["accepted"] * 3
    assert states(edited(edited(marked, "unreadable", level=0), "unreadable", level=1))[:2] == [
        "",
        "predicted",
    ]
    with pytest.raises(InputError, match="marked as unreadable"):
        edited(marked, "drag", point=4, at=[1, 1])


def test_an_impossible_outline_cannot_be_accepted(predicted):
    first, second = predicted.points[:2].tolist()
    crossed = edited(edited(predicted, "drag", point=0, at=second), "drag", point=1, at=first)
    with pytest.raises(InputError, match="L1 cannot be accepted: the outline crosses itself"):
        edited(crossed, "accept")


def test_clicks_fit_the_vertebrae(study, fitted):
    errors = np.linalg.norm(fitted.points - true_points(study, 24), axis=1)
    assert states(fitted) == ["predicted"] * 2
    assert errors.mean() < 0.2 * LAYOUT.radii(fitted.points).mean()


def test_a_vertebras_free_points_follow_a_drag_by_the_model(fitted, tools):
    fitted = fitted.with_record(1, VertebraRecord(State.PREDICTED))
    at = (fitted.points[0] + (0, 3)).tolist()
    dragged, pinned = edited(fitted, "drag", tools, point=0, at=at, alone=True), np.arange(12) == 0
    np.testing.assert_array_equal(dragged.points[1:], fitted.points[1:])
    refitted = spinefit.refit_vertebra(tools.model, tools.picture.pixels, dragged.points, pinned)
    np.testing.assert_array_equal(edited(fitted, "drag", tools, point=0, at=at).points, refitted)
    assert (refitted != dragged.points).any(axis=1).tolist() == [False] + [True] * 5 + [False] * 6


def test_only_a_flagged_vertebra_below_follows_a_drag_and_it_stays_flagged(study, fitted, tools):
    true, flagged = true_points(study, 24), VertebraRecord(State.PREDICTED, "a large error is likely")
    slipped = opened(Outlines(true + 3, dict.fromkeys(LAYOUT.names, flagged)), LAYOUT)
    after = edited(slipped, "drag", tools, point=0, at=true[0].tolist())
    assert np.abs(after.points - true)[6:].mean() < 2
    assert after.records["L2"] == flagged
    after = edited(slipped, "drag", tools, point=6, at=true[6].tolist())
    np.testing.assert_array_equal(after.points[:6], slipped.points[:6])
    after = edited(edited(slipped, "accept", level=1), "drag", tools, point=0, at=true[0].tolist())
    np.testing.assert_array_equal(after.points[6:], slipped.points[6:])


def test_neighbours_wait_until_the_point_is_let_go(study, tools):
    true, flagged = true_points(study, 24), VertebraRecord(State.PREDICTED, "a large error is likely")
    slipped = opened(Outlines(true + 3, dict.fromkeys(LAYOUT.names, flagged)), LAYOUT)
    drag = replace(read_edit({"action": "drag", "at": true[0].tolist()}, LAYOUT), is_preview=True)
    np.testing.assert_array_equal(ACTIONS["drag"](slipped, drag, tools).points[6:], slipped.points[6:])


def test_a_click_far_from_its_outline_searches_afresh(study, fitted, tools):
    lost = opened(replace(fitted.outlines, points=fitted.points + np.array([60, 0])), LAYOUT)
    centres = LAYOUT.centres(true_points(study, 24))
    lost = replace(lost, clicks=np.where([[False], [True]], centres, np.nan))
    at_once = edited(replace(lost, clicks=centres), "fit", tools)
    assert edited(lost, "place", tools, level=0, at=centres[0].tolist()).version == at_once.version


def test_a_click_overrules_the_earlier_ones_that_it_contradicts(fitted, tools):
    at = LAYOUT.centres(fitted.points)[0].tolist()
    after = edited(fitted, "place", tools, level=1, at=at)
    np.testing.assert_array_equal(after.clicks, [[np.nan, np.nan], at])


def test_a_flip_holds_for_later_fits(fitted, tools):
    flipped = edited(fitted, "flip", tools)
    for drawing in (flipped, edited(flipped, "fit", tools)):
        assert {LAYOUT.facing(drawing.points), LAYOUT.facing(fitted.points)} == {"left", "right"}


def test_no_fit_or_drag_moves_what_a_reader_has_settled(fitted, tools):
    drawing = edited(fitted, "move", tools, level=0, at=[1, 1])
    for action in ("fit", "place"):
        after = edited(drawing, action, tools, level=1, at=(LAYOUT.centres(fitted.points)[1] + 2).tolist())
        np.testing.assert_array_equal(after.points[:6], drawing.points[:6])
    annotated = opened(Outlines(fitted.points, dict.fromkeys(LAYOUT.names, VertebraRecord())), LAYOUT)
    after = edited(annotated, "drag", tools, point=0, at=(fitted.points[0] + 3).tolist())
    np.testing.assert_array_equal(after.points[1:], fitted.points[1:])
    assert states(edited(after, "refit", tools, level=0)) == ["drawn", "drawn"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"level": 5},
        {"level": -1},
        {"level": "L1"},
        {"point": 20},
        {"amount": 4},
        {"at": [1]},
        {"at": [np.nan] * 2},
    ],
)
def test_an_edit_that_makes_no_sense_is_refused(wrong):
    with pytest.raises(InputError):
        read_edit({"action": "drag", **wrong}, FIVE)


@pytest.mark.parametrize("kind", ["u1", ">u2", "i2", "i4", "f4"])
def test_the_page_gets_every_grey_value_in_order(kind):
    limits = np.iinfo("i2" if kind in ("i4", "f4") else kind)
    pixels = np.arange(limits.min, limits.max + 1).astype(kind).reshape(16, -1)
    assert (np.diff(np.frombuffer(to_16_bits(pixels), "<u2").astype(int)) == 1).all()
