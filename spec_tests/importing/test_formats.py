import json

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from spec_tests.files.samples import picture, save_dicom, save_png
from spec_tests.importing.samples import (
    BODIES,
    FILES,
    HEIGHT,
    LEVELS,
    POINTS,
    REGIONS,
    SCHEME,
    WIDTH,
    coco,
    freehand,
    labelme,
    mat,
    named_points,
    rows,
    save,
    slicer_files,
)
from spinefit import ReadingOptions, check, import_annotations
from spinefit.cli.main import app
from spinefit.errors import InputError
from spinefit.files.landmarks.pts import read_pts
from spinefit.files.tables.manifests import read_manifest
from spinefit.studies.annotated import load_annotated

BOX = np.array([(40, 30), (80, 34), (77, 64), (37, 60)])


def imported(data, out, **given):
    return import_annotations(data, out, **{"layout": SCHEME, "facing": "left"} | given)


def points_by_image(result):
    return {row.image.resolve(): read_pts(row.points) for row in read_manifest(result.manifest).rows}


@pytest.mark.parametrize("kind", FILES)
def test_every_format_gives_the_same_points(tmp_path, kind):
    result = imported(save(tmp_path / "in", *FILES[kind]), tmp_path / "out")
    assert (result.n_images, result.errors, result.doubts) == (1, (), ())
    np.testing.assert_allclose(load_annotated(result.manifest).examples.points[0], POINTS, atol=1e-3)
    assert result.pictures == (tmp_path / "out" / "a.jpg",)


@pytest.mark.parametrize("kind", ["labelme groups", "coco whole spine", "tps", "mat", "a row an image"])
def test_a_manifest_or_the_file_itself_may_be_given(tmp_path, kind):
    name, content = FILES[kind]
    save(tmp_path, name, content)
    (tmp_path / "list.csv").write_text(
        f"image,points,spacing_mm,group,status_L3\na.png,{name},0.9,p7,grade1\n"
    )
    for data in (name, "list.csv"):
        (row,) = read_manifest(imported(tmp_path / data, tmp_path / f"out of {data}").manifest).rows
        np.testing.assert_allclose(read_pts(row.points), POINTS)
    assert (row.spacing_mm, row.group, row.status("L3")) == ((0.9, 0.9), "p7", "grade1")


@pytest.mark.parametrize("listed_by", ["filenames.csv", "data.csv"])
def test_rows_without_names_follow_a_list_of_images(tmp_path, listed_by):
    table = rows(((POINTS + shift) / (WIDTH, HEIGHT)).T.ravel() for shift in (0, 3))
    for seed, image in enumerate(("data/b.png", "data/a.png")):
        save(tmp_path, "labels/landmarks.csv", table, image, seed)
    (tmp_path / "labels/angles.csv").write_text("1.5,2.5,3.5\n4.5,5.5,6.5\n")
    if listed_by == "data.csv":
        (tmp_path / listed_by).write_text(
            "image,points\n" + "".join(f"data/{n}.png,labels/landmarks.csv\n" for n in "ba")
        )
    else:
        (tmp_path / "labels" / listed_by).write_text("b.png\na.png\n")
        (tmp_path / "labels/b.png.mat").write_bytes(mat(p2=POINTS + 1.2))  # a second copy, which agrees
    found = points_by_image(imported(tmp_path, tmp_path / "out"))
    np.testing.assert_allclose(found[tmp_path / "data/b.png"], POINTS, atol=0.21)
    np.testing.assert_allclose(found[tmp_path / "data/a.png"], POINTS + 3, atol=1e-3)


def test_a_yolo_export_names_its_classes_and_keeps_namesakes_apart(tmp_path):
    for seed, (part, kept) in enumerate({"train": [0, 1, 2], "valid": [2, 0]}.items()):
        lines = ([n + 1, *((freehand(BODIES[n]) + 0.5) / (WIDTH, HEIGHT)).ravel()] for n in kept)
        save(tmp_path, f"{part}/labels/a.txt", rows(lines, " "), f"{part}/images/a.png", seed)
    (tmp_path / "data.yaml").write_text("nc: 4\nnames: ['L1', 'L2', 'L3', 'L4']\n")
    (tmp_path / "README.roboflow.txt").write_text("Exported in 2024, with 2 images")
    found = points_by_image(imported(tmp_path, tmp_path / "out"))
    np.testing.assert_allclose(found[tmp_path / "train/images/a.png"], POINTS, atol=1e-3)
    without_l3 = np.where(np.arange(12)[:, None] // 4 == 1, np.nan, POINTS)
    np.testing.assert_allclose(found[tmp_path / "valid/images/a.png"], without_l3, atol=1e-3)


def test_an_annotation_never_goes_to_another_patients_namesake(tmp_path):
    save(tmp_path, "all.json", coco([(0, POINTS)], [("spine", [])], "p2/a.png"), "p1/a.png")
    save_png(tmp_path / "p2/b.png")
    with pytest.raises(InputError, match=r"'p2/a\.png' is not found"):
        imported(tmp_path, tmp_path / "out")
    save(tmp_path, "all.json", coco([(0, POINTS)], [("spine", [])], "a.png"), "p2/a.png")
    with pytest.raises(InputError, match="could be those of"):
        imported(tmp_path, tmp_path / "out")


def test_a_file_among_images_belongs_to_none_elsewhere(tmp_path):
    save(tmp_path, "p2/a.json", FILES["keypoint r-cnn"][1], "p1/a.png")
    save_png(tmp_path / "p2/b.png")
    with pytest.raises(InputError, match="no image has its name"):
        imported(tmp_path, tmp_path / "out")


def test_imagejs_millimetres_are_never_taken_for_pixels(tmp_path):
    save_dicom(tmp_path / "a.dcm", picture(HEIGHT, WIDTH), PixelSpacing=[0.5, 0.5])
    table = tmp_path / "a.csv"
    table.write_text(rows(([n, *point / 2] for n, point in enumerate(POINTS, 1)), header=" ,X,Y\n"))
    with pytest.raises(InputError, match="--unit mm or --unit px"):
        imported(tmp_path, tmp_path / "out")
    np.testing.assert_allclose(
        *points_by_image(imported(tmp_path, tmp_path / "out", unit="mm")).values(), POINTS
    )
    for header, points in {
        "x_mm,y_mm\n": POINTS / 2,
        " ,X,Y\n": np.column_stack([range(12), POINTS]),
    }.items():
        table.write_text(rows(points, header=header))  # these pixels would lie outside the image as mm
        np.testing.assert_allclose(*points_by_image(imported(tmp_path, tmp_path / "out")).values(), POINTS)


def test_points_stay_on_the_grid_of_an_image_with_tall_pixels(tmp_path):
    save_dicom(tmp_path / "a.dcm", picture(HEIGHT // 2, WIDTH), PixelAspectRatio=[2, 1])
    (tmp_path / "a.csv").write_text(rows(POINTS / (1, 2)))
    result = imported(tmp_path, tmp_path / "out", options=ReadingOptions(spacing_mm=(0.9, 1.8)))
    np.testing.assert_allclose(*points_by_image(result).values(), POINTS / (1, 2))
    assert read_manifest(result.manifest).rows[0].spacing_mm == (0.9, 1.8)


def test_freehand_polygons_become_outlines_that_train_takes(tmp_path):
    result = imported(save(tmp_path, *FILES["labelme polygons"]), tmp_path / "out", layout="outline:L2-L4")
    outlines = load_annotated(result.manifest).examples.points.reshape(3, 32, 2)
    np.testing.assert_allclose(outlines[:, [0, 8, 24, 16]], BODIES, atol=1e-3)
    np.testing.assert_allclose(outlines[:, 2], 0.75 * BODIES[:, 0] + 0.25 * BODIES[:, 1], atol=1e-3)


def test_without_a_layout_points_keep_their_order(tmp_path):
    result = imported(save(tmp_path, *FILES["dlib"]), tmp_path / "out", layout=None, facing=None)
    np.testing.assert_allclose(*points_by_image(result).values(), POINTS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", "{", "not valid JSON"),
        ("a.json", '{"shapes": [1]}', "labelme file should be"),
        ("a.json", labelme(named_points(["{}"] * 4), imageWidth=64), "drawn on an image of 64 x 176"),
        ("a.json", '{"regions": []}', "format that we import"),
        ("a.xml", "<dataset><images>", "not valid XML"),
        ("a.tps", "LM=3\n1 2\n", "LM=3, but 1 points"),
        ("a.tps", "LM3=1\n1 2 3\n", "2-D"),
        ("a.txt", "0 0.5 0.5 0.2 0.2\n", "only boxes"),
        (
            "a.txt",
            rows([0, *np.add(BOX, (0, 45 * n)).ravel() / 200] for n in range(3)).replace(",", " "),
            "only boxes",
        ),
        ("a.csv", "name,xmin,ymin,xmax,ymax\na.png,1,2,30,40\n", "only boxes"),
        ("a.csv", rows(POINTS, header="x (a.u.),y (a.u.)\n"), "in 'a.u.'; give .* --unit"),
        ("a.csv", rows(POINTS, header="x_world,y_world\n"), "in 'world'"),
        ("a.csv", "x,y,unit\n1,2,px\n3,4,mm\n", "in 'mm and px'"),
        ("a.csv", rows(POINTS, header="x_cm,y_cm\n"), "the image has no spacing"),
        ("a.csv", "bodyparts,a,a,a\ncoords,x,y,likelihood\n0,1,2,1\n", "predictions"),
        (*slicer_files(np.c_[POINTS, np.arange(12) % 3 * 9])[0], "one plane"),
        ("a.mat", mat(a=POINTS, b=POINTS), "'a' and 'b' may each"),
        ("a.mat", mat(a=POINTS)[:200], "cut off"),
        ("a.csv", "x,y\n1,2\n3,four\n", "row 3: y must be a plain number"),
        ("a.csv", "#REF!" + rows(POINTS)[2:], "row 1: column 1 must be a plain number"),
        ("a.csv", rows(POINTS[:8]), "marks 2 vertebrae and names none"),
        ("a.csv", rows(POINTS[:-1]), "do not make a column"),
        ("a.csv", rows(POINTS * 1e6), "past the limit"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        imported(save(tmp_path, name, content), tmp_path / "out")
    assert str(refusal.value).startswith(str(tmp_path))
    assert "\n" not in str(refusal.value)
    assert not (tmp_path / "out").exists()


def test_two_annotations_that_differ_are_refused_until_a_format_is_named(tmp_path):
    save(save(tmp_path, "a.csv", rows(POINTS + 5)), *FILES["mat"])
    with pytest.raises(InputError, match="two different annotations"):
        imported(tmp_path, tmp_path / "out")
    np.testing.assert_allclose(
        *points_by_image(imported(tmp_path, tmp_path / "out", format="mat")).values(), POINTS
    )


def test_a_second_import_keeps_a_correction_and_does_not_take_our_own_files(tmp_path):
    first = imported(save(tmp_path, *FILES["mat"]), tmp_path / "out")
    corrected = tmp_path / "out/a.pts"
    corrected.write_text(corrected.read_text().replace("42.0000", "45.0000"))
    assert "is kept" in " ".join(imported(tmp_path, tmp_path / "out").notes)
    assert read_pts(corrected)[0, 0] == 45
    np.testing.assert_allclose(*points_by_image(imported(tmp_path, tmp_path / "other")).values(), POINTS)
    with pytest.raises(InputError, match="spinefit wrote"):
        imported(first.manifest, tmp_path / "again")


def test_a_tps_files_scale_and_curves_are_named_and_not_used(tmp_path):
    result = imported(save(tmp_path, *FILES["tps"]), tmp_path / "out")
    assert read_manifest(result.manifest).rows[0].spacing_mm is None
    scale, curves = (note for note in result.notes if note.startswith("ignored in all.TPS: "))
    assert "SCALE, since TPS gives it no unit" in scale
    assert curves.endswith("curves")


@pytest.mark.parametrize(
    ("spare", "named"),
    [
        ({"image_id": 8, "keypoints": [1, 2, 2]}, "the file does not list, such as the image_id '8'"),
        ({"image_id": 7, "segmentation": {"counts": "0", "size": [9, 9]}}, "only a box or a mask"),
        ({"image_id": 7, "segmentation": [], "bbox": [1, 2, 3, 4]}, "only a box or a mask"),
    ],
)
def test_coco_annotations_that_cannot_be_used_are_named(tmp_path, spare, named):
    document = json.loads(coco([(0, POINTS)], [("spine", [])]))
    clean = imported(save(tmp_path, "all.json", json.dumps(document)), tmp_path / "out")
    document["annotations"].append(spare)
    result = imported(save(tmp_path, "all.json", json.dumps(document)), tmp_path / "out")
    np.testing.assert_allclose(*points_by_image(result).values(), POINTS)
    (note,) = set(result.notes) - set(clean.notes)
    assert note.startswith("ignored in all.json: ")
    assert note.endswith(named)


def test_the_other_commands_name_annotations_of_unlisted_images_too(tmp_path):
    document = json.loads(coco([(0, POINTS)], [("spine", [])]))
    document["annotations"].append(document["annotations"][0] | {"image_id": 8})
    save(tmp_path, "all.json", json.dumps(document))
    (tmp_path / "data.csv").write_text("image,points\na.png,all.json\n")
    notes = check(tmp_path / "data.csv", tmp_path / "out", layout=SCHEME).notes
    assert "images that the file does not list" in " ".join(notes)


def test_the_command_imports_what_it_can_and_names_the_rest(tmp_path):
    document = json.loads(FILES["coco whole spine"][1])
    document["images"].append({"id": 8, "file_name": "lost.png"})
    document["annotations"].append(document["annotations"][0] | {"image_id": 8})
    save(tmp_path, "all.json", json.dumps(document))
    words = ["import", str(tmp_path), "--layout", SCHEME, "--out", str(tmp_path / "out"), "--jobs", "1"]
    answer = CliRunner().invoke(app, words, catch_exceptions=False)
    assert answer.exit_code == 2
    for said in ("error: ", "'lost.png' is not found", "not in the layout: L1", "Imported 1 image into"):
        assert said in answer.output
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {
        "data.csv",
        "layout.toml",
        "a.pts",
        "a.jpg",
    }


@pytest.mark.parametrize("index", range(5))
def test_slicers_millimetres_go_by_the_images_own_plane(tmp_path, index):
    plane = {"ImagePositionPatient": [7, -20, 50], "ImageOrientationPatient": [0, 1, 0, 0, 0, -1]}
    save_dicom(tmp_path / "a.dcm", picture(HEIGHT, WIDTH), PixelSpacing=[0.5, 0.5], **plane)
    name, text = slicer_files(np.c_[[0] * 12, POINTS * (0.5, -0.5)] + (7, -20, 50))[index]
    (tmp_path / name).write_bytes(text.encode())
    result = imported(tmp_path, tmp_path / "out")
    assert not result.doubts
    np.testing.assert_allclose(*points_by_image(result).values(), POINTS)


@pytest.mark.parametrize(("in_slicer", "given"), [(0.8, 0.8), (1, 0.2), (1, None)])
def test_slicer_takes_a_pngs_pixel_as_a_millimetre_unless_it_is_told(tmp_path, in_slicer, given):
    save(tmp_path, *slicer_files(np.c_[POINTS * in_slicer, [0] * 12])[1])
    result = imported(tmp_path, tmp_path / "out", options=ReadingOptions(spacing_mm=given))
    np.testing.assert_allclose(*points_by_image(result).values(), POINTS)
    assert any("Slicer's default" in doubt for doubt in result.doubts) == (given is None)


@pytest.mark.parametrize("per_unit", [1.3, 300])
def test_imagej_measures_a_calibrated_tiff_in_its_unit(tmp_path, per_unit):
    PIL.Image.fromarray(picture(HEIGHT, WIDTH)).save(tmp_path / "a.tif", resolution=per_unit)
    for points in (POINTS / per_unit, POINTS):
        (tmp_path / "a.csv").write_text(rows(np.c_[range(1, 13), points], header=" ,X,Y\n"))
        np.testing.assert_allclose(load_annotated(tmp_path).examples.points[0], POINTS, atol=1e-3)


def test_every_command_converts_a_table_that_states_its_unit(tmp_path):
    save(tmp_path, "a.csv", rows(([*point / 20, "cm"] for point in POINTS), header="x,y,unit\n"))
    points = load_annotated(tmp_path, options=ReadingOptions(spacing_mm=0.5)).examples.points
    np.testing.assert_allclose(points[0], POINTS)


@pytest.mark.parametrize(
    "table",
    [
        rows(POINTS / 2, header="Xmm,Ymm\n"),
        rows(POINTS, header="x in image,y in image\n"),
        rows(POINTS / 20, header="Coordinates in cm\nx,y\n"),
        rows(POINTS / 2, header="# units: mm\n"),
        rows(POINTS, header="Read by MM at 0.5 mm\nx,y\n"),
        rows(POINTS + 1, header="# 1-based pixel coordinates\nx,y\n"),
        rows(100 * POINTS / (WIDTH, HEIGHT), header="x (0-100),y (0-100)\n"),
        rows(([*own, "mm"] for own in POINTS / 2), header="x,y,coordinate_unit\n"),
        rows(([f"{x} mm", f"{y} mm"] for x, y in POINTS / 2), header="x,y\n"),
    ],
)
def test_a_table_may_state_its_unit_anywhere(tmp_path, table):
    folder = save(tmp_path / "in", "a.csv", table)
    (points,) = points_by_image(
        imported(folder, tmp_path / "out", options=ReadingOptions(spacing_mm=0.5))
    ).values()
    np.testing.assert_allclose(points, POINTS, atol=1e-3)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (rows(POINTS, header="Heights in mm\nx,y\n"), "may be in 'mm"),
        (rows(([*own, 64, 88] for own in POINTS / 2), header="x,y,image_width,image_height\n"), "64 x 88"),
    ],
)
def test_a_sign_of_another_scale_that_settles_nothing_is_refused(tmp_path, table, cause):
    with pytest.raises(InputError, match=cause):
        imported(save(tmp_path / "in", "a.csv", table), tmp_path / "out")


def test_a_box_among_freehand_outlines_is_left_out_with_a_doubt(tmp_path):
    outlines = [freehand(BODIES[0]), BOX + np.array([0, 40]), freehand(BODIES[2])]
    document = json.loads(coco([(n, []) for n in range(3)], [(level, []) for level in LEVELS], bbox=[1] * 4))
    for entry, outline in zip(document["annotations"], outlines, strict=True):
        entry["segmentation"] = [outline.ravel().tolist()]
    result = imported(save(tmp_path / "in", "a.json", json.dumps(document)), tmp_path / "out")
    (points,), (doubt,) = points_by_image(result).values(), result.doubts
    assert np.isnan(points).any(axis=1).tolist() == [False] * 4 + [True] * 4 + [False] * 4
    assert "L3: it has only a box" in doubt


def test_label_studios_choices_name_levels_and_its_nulls_hide_nothing(tmp_path):
    results = [{"id": "empty", "value": None}]
    for n, region in enumerate(REGIONS[4:]):
        results.append({"id": f"r{n}", "value": region | {"keypointlabels": ["corner"]}})
        results.append({"id": f"r{n}", "from_name": "level", "value": {"choices": region["keypointlabels"]}})
    task = {"data": {"image": "a.png"}, "annotations": [{"result": None}, {"result": results}]}
    result = imported(save(tmp_path / "in", "tasks.json", json.dumps([task])), tmp_path / "out")
    np.testing.assert_allclose(next(iter(points_by_image(result).values()))[4:], POINTS[4:], atol=1e-3)
