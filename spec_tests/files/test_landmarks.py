import json
from pathlib import Path

import numpy as np
import pytest

from spec_tests.files.samples import LAYOUT, picture, save_dicom, save_pts, spine
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.images.reading import read_geometry
from spinefit.files.landmarks.points import read_centres, read_points, read_polygons
from spinefit.files.options import ReadingOptions

POINTS = spine(0.25)
GRID = Geometry(40, 60)
LEVELS = np.repeat(LAYOUT.names, 6)


def labelme(shapes, kind, width=40):
    shapes = [
        {"label": label, "points": np.reshape(p + 0.5, (-1, 2)).tolist(), "shape_type": kind}
        for label, p in shapes
    ]
    return json.dumps({"shapes": shapes, "imageWidth": width, "imageHeight": 60})


def coco(annotations, names=("other.png", "scan.png")):
    return json.dumps(
        {
            "images": [{"id": i, "file_name": name} for i, name in enumerate(names)],
            "categories": [{"id": label, "name": label} for label, _ in annotations],
            "annotations": [
                {
                    "image_id": image,
                    "category_id": label,
                    "keypoints": np.c_[p + 1 - image, [2] * len(p)].ravel().tolist(),
                }
                for label, p in annotations
                for image in (0, 1)
            ],
        }
    )


def table(header, line):
    return "\n".join(
        [header, *(line.format(i=i + 1, x=x, y=y, level=LEVELS[i]) for i, (x, y) in enumerate(POINTS))]
    )


POLYGONS = [(v.name, POINTS[list(v.outline)]) for v in LAYOUT.vertebrae]
PTS = table("version: 1\nn_points:  18\n{", "{x} {y}") + "\n}"
SAME_POINTS = [
    ("a.pts", PTS),
    ("a.PTS", "\ufeff// by hand\n" + PTS.replace("\n", "\r\n\r\n").replace(" ", "\t")),
    ("a.txt", PTS.replace(".", ",")),
    ("a.csv", table("y,x", "{y},{x}")),
    ("a.csv", table(" ,Area,X,Y", "{i},0,{x},{y}")),
    ("a.txt", table(" \tX\tY", "{i}\t{x}\t{y}")),
    ("a.csv", table("My points\n\nLevel;X;Y", "{level};{x};{y}").replace(".", ",")),
    ("a.csv", table("image,x,y\nother.png,1,1", "scan,{x},{y}")),
    ("a.json", labelme(POLYGONS[::-1], "polygon")),
    ("a.json", labelme([(f"p{i}", point) for i, point in enumerate(POINTS)][::-1], "point")),
    ("a.json", labelme(zip(np.char.lower(LEVELS), POINTS, strict=True), "point")),
    ("a.json", coco([("spine", POINTS)])),
    ("a.json", coco([("L3", POINTS[12:]), ("L1", POINTS[:6]), ("L2", POINTS[6:12])])),
    ("a.json", coco([("spine", POINTS)], names=("p2/scan.png", "C:\\study\\p1\\scan.png"))),
]


def read(folder, name, text, layout=LAYOUT):
    (folder / name).write_bytes(text.encode())
    return read_points(folder / name, GRID, layout, image=Path("p1/scan.png"))


@pytest.mark.parametrize(("name", "text"), SAME_POINTS, ids=range(len(SAME_POINTS)))
def test_every_format_gives_the_same_points(tmp_path, name, text):
    np.testing.assert_array_equal(read(tmp_path, name, text), POINTS)


REFUSED = [
    ("a.pts", PTS[:-1], "cut off"),
    ("a.pts", "n_points: 0\n{\n}\n", "it has no points"),
    ("a.pts", PTS + PTS, "more than one list"),
    ("a.pts", PTS.replace(" 18\n", " 17\n"), "n_points is 17, but 18"),
    ("a.pts", PTS.replace(" 18\n", " 999999999\n"), "limit"),
    ("a.pts", PTS.replace("8.25 5.25", "8.25 5.25 0", 1), "line 4"),
    ("a.pts", PTS.replace("8.25 5.25", "inf 5.25", 1), "line 4"),
    ("a.pts", PTS.replace("8.25 5.25", "1e300 5.25", 1), "limit"),
    ("a.pts", PTS.replace("8.25 5.25", "nan nan", 1), r"L1 is partly NaN \(point 0\)"),
    ("a.csv", "x,y\n1,2\n", "1 points, but 18"),
    ("a.csv", "x,y\n1,5,2,5\n", "row 2: 4 cells"),
    ("a.csv", "x;y\n1.250;2,5\n", "thousands"),
    ("a.csv", 'x,y\n"1,250",2\n', "thousands"),
    ("a.csv", "x,y,X\n1,2,3\n", "2 columns are called x"),
    ("a.csv", "1,2\n3,4\n", "no header"),
    ("a.json", labelme(POLYGONS, "polygon", width=80), "80 x 60"),
    (
        "a.json",
        labelme([(f"T{i}", p) for i, (_, p) in enumerate(POLYGONS, 1)], "polygon"),
        "'T1' is not a level",
    ),
    ("a.json", labelme([("bone", p) for _, p in POLYGONS], "polygon"), "3 shapes are labelled 'bone'"),
    ("a.json", labelme([("L1", POINTS[:7])], "polygon"), "L1 has 7 points, but needs 6"),
    ("a.json", coco([("spine", POINTS)], names=("scan.jpg", "scan.tif")), "2 of its 2 images"),
    ("a.json", coco([("spine", POINTS)], names=("a.png", "p2/scan.png")), "none of its 2 images"),
    ("a.json", labelme(POLYGONS, "polygon").replace("polygon", "rectangle", 1), "L1 has 0 points"),
    ("a.json", labelme(POLYGONS, "polygon").replace("polygon", "Polygon", 1), "'Polygon' is not a kind"),
    ("a.json", "[" * 100_000, "not valid JSON"),
    ("a.json", '{"markups": []}', r"\.pts, CSV .* labelme .* COCO"),
    ("a.tps", "LM=1\n1 2", r"\.pts, CSV .* labelme .* COCO"),
]


@pytest.mark.parametrize(("name", "text", "cause"), REFUSED, ids=range(len(REFUSED)))
def test_what_could_be_misread_is_refused(tmp_path, name, text, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(tmp_path, name, text)


def test_the_three_conventions_of_pts(tmp_path):
    image = save_dicom(tmp_path / "a.dcm", picture(), ImagerPixelSpacing=[0.4, 0.2])
    geometry = read_geometry(image)
    for convention, written in {"vxl": POINTS, "ibug": POINTS + 1, "bonefinder": POINTS * (0.2, 0.4)}.items():
        points = read_points(
            save_pts(tmp_path / "a.pts", written), geometry, LAYOUT, ReadingOptions(convention)
        )
        np.testing.assert_allclose(geometry.to_file(points), POINTS)
    with pytest.raises(InputError, match="no spacing"):
        read_points(tmp_path / "a.pts", GRID, LAYOUT, ReadingOptions("bonefinder"))


def test_centres_for_some_levels(tmp_path):
    (tmp_path / "a.csv").write_text("level,x,y\nl3,5,6\nL1,1,2\n")
    np.testing.assert_array_equal(
        read_centres(tmp_path / "a.csv", GRID, LAYOUT), [(1, 2), (np.nan, np.nan), (5, 6)]
    )


def test_polygons_keep_their_vertices(tmp_path):
    path = tmp_path / "a.json"
    path.write_text(labelme([("C3", POINTS[:5]), ("C4", POINTS[5:])], "polygon"))
    assert {name: len(vertices) for name, vertices in read_polygons(path).items()} == {"C3": 5, "C4": 13}
    path.write_text(labelme([("C3", POINTS[:5]), ("c3", POINTS[5:])], "polygon"))
    with pytest.raises(InputError, match="two polygons"):
        read_polygons(path)


def test_labelme_and_cvat_count_from_the_corner_of_a_pixel(tmp_path):
    dot = {"shapes": [{"label": "0", "points": [[10.5, 20.5]], "shape_type": "point"}]}
    assert read(tmp_path, "a.json", json.dumps(dot), None).tolist() == [[10, 20]]
    from_cvat = json.loads(coco([("spine", POINTS + 0.5)]))
    for annotation in from_cvat["annotations"]:
        annotation["attributes"] = {"occluded": False}
    np.testing.assert_allclose(read(tmp_path, "a.json", json.dumps(from_cvat)), POINTS)


@pytest.mark.parametrize(("indent", "shift"), [(1, 0), (2, 0.5)])
def test_a_labelme_file_of_the_first_release_is_read_as_it_was_meant(tmp_path, indent, shift):
    shapes = [{"label": name, "points": own.tolist(), "shape_type": "polygon"} for name, own in POLYGONS]
    text = json.dumps({"version": "5.0.0", "flags": {}, "shapes": shapes}, indent=indent)
    np.testing.assert_allclose(read(tmp_path, "a.json", text), POINTS - shift)


def test_points_that_are_numbered_within_their_groups_are_refused(tmp_path):
    document = json.loads(labelme([(str(index % 6), point) for index, point in enumerate(POINTS)], "point"))
    for index, shape in enumerate(document["shapes"]):
        shape["group_id"] = index // 6
    with pytest.raises(InputError, match="spinefit import"):
        read(tmp_path, "a.json", json.dumps(document))


def test_imagejs_table_is_refused_if_it_may_be_in_millimetres(tmp_path):
    path, fine, coarse = tmp_path / "a.csv", *(Geometry(40, 60, header_mm=(mm, mm)) for mm in (0.2, 0.9))
    path.write_text(table(" ,X,Y", "{i},{x},{y}"))
    np.testing.assert_allclose(read_points(path, fine), POINTS)
    with pytest.raises(InputError, match="ImageJ measures a DICOM image in mm"):
        read_points(path, coarse)
    path.write_text(table("n,X,Y", "{i},{x},{y}"))
    np.testing.assert_allclose(read_points(path, coarse), POINTS)
