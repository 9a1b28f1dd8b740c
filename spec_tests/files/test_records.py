"""The record inside a points file."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.files.samples import LAYOUT, save_pts, spine
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks import records
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.files.landmarks.outlines import Outlines, read_outlines, rewrite_record, write_outlines
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.options import ReadingOptions
from spinefit.layout import Layout
from spinefit.spine.confidence.causes import Cause

GRID = Geometry(40, 60)
POINTS = spine() + np.random.default_rng(0).random((18, 2))
RECORDS = {
    "L1": VertebraRecord(State.PREDICTED, "doubtful", 0.5),
    "L2": VertebraRecord(State.ACCEPTED, "", 0.25, "Zoë", 2),
    "L3": VertebraRecord(State.PREDICTED, "", 0.125),
}
FITTED = Outlines(POINTS, RECORDS, Fingerprint("ab12", "cd34"))


def write(path, outlines=FITTED, layout=LAYOUT, geometry=GRID):
    write_outlines(path, outlines, layout, geometry, "a.png" * (path.suffix == ".json"))
    return path


def states(path, layout=LAYOUT):
    return {
        name: (record.state, record.open_flag)
        for name, record in read_outlines(path, GRID, layout).records.items()
    }


def with_points(path, points, form="{:.4f}"):
    """A copy whose points an editor has changed, and whose comments it has kept."""
    body = "".join(f"{form} {form}\n".format(*point) for point in points)
    copy = path.with_name("copy.pts")
    copy.write_text(f"{path.read_text().partition('{')[0]}{{\n{body}}}\n")
    return copy


@pytest.mark.parametrize("name", ["a.pts", "a.json"])
def test_all_that_a_reader_decides_reads_back(tmp_path, name):
    points, geometry = POINTS.copy(), Geometry(40, 60, stretch=(1, 2.5))
    points[12:] = np.nan
    outlines = replace(
        FITTED, points=points, records=RECORDS | {"L3": VertebraRecord(State.UNREADABLE, "", 0.0)}
    )
    moved = write(tmp_path / name, outlines, geometry=geometry).rename(tmp_path / f"other-{name}")
    back = read_outlines(moved, geometry, LAYOUT, ReadingOptions("ibug"))
    np.testing.assert_allclose(back.points, points, atol=2e-4)
    assert (back.records, back.image) == (outlines.records, outlines.image)


@pytest.mark.parametrize("name", ["a.pts", "a.json"])
def test_an_image_may_be_wholly_unreadable(tmp_path, name):
    write(tmp_path / name, Outlines(POINTS * np.nan, {"L2": VertebraRecord(State.UNREADABLE)}))
    assert states(tmp_path / name) == {"L2": ("unreadable", "")}


@given(st.text(st.characters(codec="utf-8"), max_size=400))
def test_any_text_stays_text_and_other_programs_read_the_file(tmp_path_factory, text):
    record = VertebraRecord(State.PREDICTED, text, 1.0, text + " }\n{ n_points: 3 ")
    path = write(
        tmp_path_factory.getbasetemp() / "text.pts", replace(FITTED, records=RECORDS | {"L1": record})
    )
    assert read_outlines(path, GRID, LAYOUT).records["L1"] == record
    content = path.read_bytes().decode("ascii")
    np.testing.assert_allclose(
        np.array(re.split("[{}]", content)[1].split(), float), POINTS.ravel(), atol=1e-4
    )
    # VXL needs `version` first, stops at the closing brace, and skips 255 characters of a comment.
    first, *comments, count = content.partition("{")[0].splitlines()
    assert (first, count, content[-2:]) == ("version: 1", "n_points: 18", "}\n")
    assert all(line.startswith("// ") and len(line) < 255 for line in comments)


@pytest.mark.parametrize(
    "points", [POINTS.round(2), POINTS.round(), np.floor(POINTS), POINTS + 0.5, POINTS.astype(np.float16)]
)
def test_rounding_is_no_correction(tmp_path, points):
    assert read_outlines(with_points(write(tmp_path / "a.pts"), points), GRID, LAYOUT).records == RECORDS


def test_only_the_vertebra_that_moved_is_corrected(tmp_path):
    points = POINTS.copy()
    points[7, 1] += 1
    path = with_points(write(tmp_path / "a.pts"), points, "{:.1f}")
    assert states(path) == {"L1": ("predicted", "doubtful"), "L2": ("corrected", ""), "L3": ("predicted", "")}
    assert read_outlines(path, GRID, LAYOUT).records["L2"].reader_grade == 2


def test_the_ledger_remembers_a_record_that_another_program_dropped(tmp_path):
    save_pts(write(tmp_path / "a.pts"), POINTS.round(1))
    assert read_outlines(tmp_path / "a.pts", GRID, LAYOUT, ReadingOptions("ibug")).records == RECORDS


def test_a_new_name_is_no_correction_and_a_new_outline_is_drawn(tmp_path):
    points = POINTS.copy()
    points[12:] = np.nan
    path = write(tmp_path / "a.pts", Outlines(points, {"L1": RECORDS["L1"], "L2": RECORDS["L3"]}))
    shifted = with_points(path, np.concatenate([POINTS[:6] - 20, POINTS[:12]]))
    assert states(shifted) == {
        "L1": ("corrected", ""),
        "L2": ("predicted", "doubtful"),
        "L3": ("predicted", ""),
    }
    assert states(with_points(path, POINTS))["L3"] == ("drawn", "")


def test_a_state_may_be_typed_or_ticked(tmp_path):
    path = write(tmp_path / "a.pts")
    path.write_text(path.read_text().replace("predicted", "Accepted ", 1))
    assert states(path)["L1"] == ("accepted", "")
    document = json.loads(write(tmp_path / "a.json").read_text())
    for holder, expected in ((document["shapes"][2], "predicted"), (document, "accepted")):
        holder["flags"]["accepted"] = True
        (tmp_path / "a.json").write_text(json.dumps(document))
        assert [state for state, _ in states(tmp_path / "a.json").values()] == [
            expected,
            "accepted",
            "accepted",
        ]


def test_an_editors_spaces_and_line_ends_lose_nothing(tmp_path):
    head, brace, body = write(tmp_path / "a.pts").read_text().partition("n_points")
    (tmp_path / "b.pts").write_bytes(
        (head.replace(" ", "\xa0") + brace + body).replace("\n", "\r\n\r\n").encode()
    )
    assert read_outlines(tmp_path / "b.pts", GRID, LAYOUT).records == RECORDS


def test_another_layout_never_makes_a_prediction_look_drawn(tmp_path):
    path = write(tmp_path / "a.pts")
    assert states(path, None) == {"all": ("predicted", "doubtful")}
    with pytest.raises(InputError, match="'L1', which the layout lacks"):
        states(path, scheme_layout("six-point:L2-L4"))
    mirrored = Layout([replace(v, upper=v.upper[::-1], lower=v.lower[::-1]) for v in LAYOUT.vertebrae])
    with pytest.raises(InputError, match="swaps front and back"):
        states(path, mirrored)
    write(path, Outlines(POINTS, {"all": RECORDS["L3"]}), Layout.single_object(18))
    assert set(states(path).values()) == {("predicted", "")}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("record: 1", "record: 2", "newer spinefit"),
        ("predicted", "fine", "a state must be"),
        ("reader_grade: 2", "reader_grade: 7", "0 to 3"),
        ("outline: ", "outline: AAAA", "cannot be read"),
        ("// spinefit_record: 1\n", "", "lacks 'spinefit_record'"),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, old, new, cause):
    path = write(tmp_path / "a.pts")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=rf"a\.pts: .*{cause}"):
        states(path)


def test_a_new_record_leaves_a_files_points_comments_and_convention(tmp_path):
    path, options = save_pts(tmp_path / "a.pts", POINTS + 1), ReadingOptions("ibug")
    path.write_text(path.read_text().replace("n_points", "// level: L9\n// outline: by hand\nn_points"))
    outlines = replace(read_outlines(path, GRID, LAYOUT, options), records=RECORDS)
    rewrite_record(path, tmp_path / "b.pts", outlines, LAYOUT, GRID, options)
    assert np.array_equal(read_pts(tmp_path / "b.pts"), POINTS + 1)
    assert "// outline: by hand\n" in (tmp_path / "b.pts").read_text()
    back = read_outlines(tmp_path / "b.pts", GRID, LAYOUT)
    np.testing.assert_allclose(back.points, POINTS)
    assert back.records == RECORDS


@pytest.mark.parametrize("flag, name_flag", [(Cause.COUNT, ""), (Cause.LARGE_ERROR, Cause.COUNT)])
def test_a_doubt_about_a_name_outlasts_a_correction_until_it_is_settled(flag, name_flag):
    corrected = VertebraRecord(State.PREDICTED, flag, name_flag=name_flag).moved("A")
    stored = records.from_plain(records.to_plain(records.FileRecord({"L1": corrected}, {}))).vertebrae["L1"]
    assert (stored.state, stored.open_flag) == (State.CORRECTED, Cause.COUNT)
    assert stored.named().open_flag == stored.decided(State.ACCEPTED, "A").moved("A").open_flag == ""
