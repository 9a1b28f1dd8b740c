"""Level names count wherever a points file gives them, so that no level's shape passes for another's."""

import json

import numpy as np
import pytest

from spec_tests.files.samples import LAYOUT, spine
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.points import read_centres, read_points, unused_parts
from spinefit.layout import Layout

POINTS = spine()
L2_FIRST = [*range(6, 12), *range(6), *range(12, 18)]


def table(folder, header, line, order=L2_FIRST, levels=LAYOUT.names):
    rows = (line.format(x=POINTS[i, 0], y=POINTS[i, 1], level=levels[i // 6], n=i % 6 + 1) for i in order)
    (folder / "a.csv").write_text("\n".join([header, *rows]))
    return folder / "a.csv"


def labelled(folder, labels):
    shapes = [
        {"label": label, "points": [point], "shape_type": "point"}
        for label, point in zip(labels, (POINTS + 0.5).tolist(), strict=False)
    ]
    (folder / "a.json").write_text(json.dumps({"shapes": shapes[::-1]}))
    return folder / "a.json"


@pytest.mark.parametrize(
    ("header", "line", "unused"),
    [
        ("Vertebra,x,y", "{level},{x},{y}", []),
        ("bone,x,y,Area", "{level},{x},{y},0", ["the column Area"]),
        (" ,Label,X,Y", "{n},scan.png:{level}-{n},{x},{y}", []),
        ("level,x,y,vertebra", "{level},{x},{y},L5", ["the column vertebra"]),
    ],
)
def test_a_column_of_levels_is_used_and_any_other_is_named(tmp_path, header, line, unused):
    path = table(tmp_path, header, line)
    np.testing.assert_array_equal(read_points(path, layout=LAYOUT), POINTS)
    assert unused_parts(path) == unused


def test_a_files_name_is_not_a_level(tmp_path):
    path = table(tmp_path, "Label,x,y", "T1_scan.png,{x},{y}", range(18))
    np.testing.assert_array_equal(read_points(path, layout=LAYOUT), POINTS)


def test_columns_of_other_levels_or_that_disagree_are_refused(tmp_path):
    with pytest.raises(InputError, match="'L4' is not a level"):
        read_points(
            table(tmp_path, "vertebra,x,y", "{level},{x},{y}", levels=("L2", "L3", "L4")), layout=LAYOUT
        )
    with pytest.raises(InputError, match="a and b name different levels"):
        read_points(table(tmp_path, "a,b,x,y", "{level},L1,{x},{y}"), layout=LAYOUT)


@pytest.mark.parametrize("form", ["{level}_{n}", "{level} point {n}", "p{n}-{level}", "{level}.{n}"])
def test_levels_inside_labels_are_used(tmp_path, form):
    def read(levels):
        labels = [form.format(level=level, n=n) for level in levels for n in range(7, 13)]
        return read_points(labelled(tmp_path, labels), layout=LAYOUT)

    np.testing.assert_array_equal(read(["l2", "L1", "L3"]), POINTS[L2_FIRST])
    np.testing.assert_array_equal(read(["L3"]), np.concatenate([np.full((12, 2), np.nan), POINTS[:6]]))
    with pytest.raises(InputError, match="'L4' is not a level"):
        read(["L2", "L3", "L4"])


def test_corners_in_words_are_left_to_import(tmp_path):
    labels = [f"L1 {row} {side}" for row in ("top", "bottom") for side in ("left", "middle", "right")]
    with pytest.raises(InputError, match="spinefit import"):
        read_points(labelled(tmp_path, labels), layout=LAYOUT)


def test_a_centre_may_have_words_beside_its_level(tmp_path):
    centres = read_centres(labelled(tmp_path, ["L3 centre", "centre of L2"]), Geometry(0, 0), LAYOUT)
    np.testing.assert_array_equal(centres, [(np.nan, np.nan), POINTS[1], POINTS[0]])


def test_without_a_spine_l1_is_only_the_first_landmark(tmp_path):
    path = labelled(tmp_path, [f"L{n}" for n in range(1, 19)])
    np.testing.assert_array_equal(read_points(path, layout=Layout.single_object(18)), POINTS)
