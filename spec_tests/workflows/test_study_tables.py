from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.metrics import cohen_kappa_score

from spec_tests.workflows.cohorts import LAYOUT, NORMAL_HEIGHTS, outlines, varied_heights, write_study
from spec_tests.workflows.outlining import rows_of, run
from spinefit import agree, evaluate, measure
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.measures.kinematics import measure_motion

WEDGE, CRUSH = ("wedge", 0.32), ("crush", 0.48)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, *columns):
    return [[row[column] for column in columns] for row in rows_of(Path("out", name))]


def with_records(path, points, **records):
    every = dict.fromkeys(LAYOUT.names, VertebraRecord()) | records
    write_outlines(Path(path), Outlines(points, every), LAYOUT, NO_GEOMETRY)


def test_a_study_without_images_or_a_model_gives_every_table(capsys):
    rows = [
        (outlines(L2=WEDGE, L4=CRUSH), "Ann", "2024-06-11", 1),
        (outlines(L2=WEDGE), "ann", "2021-05-04", 1),
        (outlines(L1=None), "Bo", "2022-01-01", ""),
        (outlines(), "", "", ""),
    ]
    assert run("measure", write_study("a", rows, "group,visit,spacing_mm"), "--out", "out") == 0
    columns = (
        "group visit assessed unassessed fractures worst_grade spinal_deformity_index incident_fractures"
    )
    assert table("patients.csv", *columns.split(), "incident_levels") == [
        ["ann", "2021-05-04", "4", "0", "1", "2", "2", "", ""],
        ["Ann", "2024-06-11", "4", "0", "2", "3", "5", "1", "L4"],
        ["Bo", "2022-01-01", "3", "1", "0", "0", "0", "", ""],
        ["p3.pts", "", "4", "0", "0", "0", "0", "", ""],
    ]
    wedged = table("results.csv", "group", "visit", "grade", "rule", "normals", "rule_score", "rule_limit")[1]
    assert wedged == ["Ann", "2024-06-11", "2", "default", "NHANES", "0.24", "0.0922"]
    assert table("prevalence.csv", "level", "assessed", "fractured")[:2] == [
        ["L1", "2", "0"],
        ["L2", "3", "1"],
    ]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "<td>L2<td>3<td>1<td>0<td>0<td>33.3%<td>6.2 to 79.2%" in page
    assert "NHANES 2013-2014" in capsys.readouterr().out


def test_flagged_unreadable_and_skipped_vertebrae_are_unassessed_and_a_reader_overrules():
    data = write_study("a", [(outlines(), name) for name in "abc"])
    with_records(
        "a/p0.pts",
        outlines(L1=WEDGE),
        L1=VertebraRecord(State.PREDICTED, "doubtful"),
        L2=VertebraRecord(State.UNREADABLE),
        L3=VertebraRecord(State.ACCEPTED, reader_grade=1),
    )
    Path("a/p1.pts").unlink()
    assert run("measure", data, "--out", "out") == 1
    assert sorted(
        table("patients.csv", "group", "assessed", "unassessed_levels", "fractures", "worst_grade")
    ) == [
        ["a", "2", "L1 L2", "1", "1"],
        ["b", "0", "L1 L2 L3 L4", "", ""],
        ["c", "4", "", "0", "0"],
    ]


def test_joints_are_those_of_a_track_and_spans_follow_them():
    points = outlines(L2=WEDGE)
    data = write_study("a", [(points, "a", 0.9), (outlines(L4=None), "b", 0.9)], "group,spacing_mm")
    with_records("a/p0.pts", points, L3=VertebraRecord(State.PREDICTED, "doubtful"))
    assert run("measure", data, "--out", "out", "--span", "L1-L4, l1-l3") == 0
    assert [" ".join(row) for row in table("joints.csv", "group", "joint", "flagged")] == [
        *("a L1-L2 0", "a L2-L3 1", "a L3-L4 1", "a L1-L4 0", "a L1-L3 1"),
        *("b L1-L2 0", "b L2-L3 0", "b L1-L4 1", "b L1-L3 0"),
    ]
    motion = measure_motion(0.9 * points[None], LAYOUT, np.zeros((1, 4), bool))
    for column in ("angle_deg", "cobb_deg", "translation", "anterior_disc_height", "posterior_disc_height"):
        found = np.array(table("joints.csv", column)[:3], float).ravel()
        assert found == pytest.approx(getattr(motion, column)[0], abs=0.001)
    tilts = np.degrees(np.arctan((NORMAL_HEIGHTS[:, 2] - NORMAL_HEIGHTS[:, 0]) / 2 / 36))
    assert float(table("joints.csv", "cobb_deg")[3][0]) == pytest.approx(tilts[0] + tilts[3], abs=0.001)
    assert table("joints.csv", "translation", "unit")[3] == ["", "mm"]


@pytest.mark.parametrize(
    ("second", "status", "message"),
    [
        (
            (outlines(L2=WEDGE), "a", 1, 1),
            1,
            "L2 has grade 0 in a/data.csv, row 2 but grade 2 in a/data.csv, row 3",
        ),
        (
            (outlines(L2=WEDGE), "a", 2, ""),
            1,
            "a/data.csv, row 2 is in mm, but a/data.csv, row 3 is in pixels",
        ),
        ((outlines(), "a", "03/04/2024", 1), 1, "a/data.csv, row 3 has '03/04/2024'"),
    ],
)
def test_rows_that_contradict_each_other_are_named(second, status, message, capsys):
    data = write_study("a", [(outlines(), "a", 1, 1), second], "group,visit,spacing_mm")
    assert run("measure", data, "--out", "out") == status
    assert message in capsys.readouterr().err.replace("\\", "/")
    assert set(map(tuple, table("patients.csv", "incident_fractures"))) == {("",)}


def test_a_patients_images_may_differ_where_there_are_no_visits(capsys):
    assert (
        run("measure", write_study("a", [(outlines(), "a"), (outlines(L2=WEDGE), "a")]), "--out", "out") == 0
    )
    assert "row 3" in capsys.readouterr().err
    assert table("patients.csv", "images", "unassessed_levels") == [["2", "L2"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--span", "L1-L5"], "data.csv: the span 'L1-L5' must join"),
        (["--rule", "kanis"], "the rule must be one of"),
        (["--normals", "a/data.csv"], "normals need 10 images"),
    ],
)
def test_a_wrong_option_is_refused_before_any_work(options, message, capsys):
    assert run("measure", write_study("a", [(outlines(), "a")]), "--out", "out", *options) == 2
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


@pytest.mark.parametrize(("rule", "grade"), [("default", 3), ("genant", 3), ("eastell", 2), ("mccloskey", 3)])
def test_each_rule_grades_a_crush(rule, grade):
    (case,) = measure(write_study("a", [(outlines(L3=CRUSH), "a")]), "out", rule=rule).cases
    assert [(result.grade, result.rule) for result in case.results] == [(g, rule) for g in (0, 0, grade, 0)]


def test_points_that_are_placed_otherwise_get_a_warning_and_then_their_own_normals():
    def measured(middle, **options):
        rows = [
            (outlines(own * (1, middle, 1)), number) for number, own in enumerate(varied_heights(0, 12, 0.02))
        ]
        result = measure(write_study("a", rows), "out", **options)
        return " ".join(result.notes), sum(patient.fractures for patient in result.tables.patients)

    notes, fractures = measured(0.76)
    assert "median biconcavity ratio is 24% below" in notes
    assert fractures > 24
    for notes, fractures in (measured(1), measured(0.76, normals="a/data.csv")):
        assert "Warning" not in notes
        assert fractures == 0


def test_levels_without_normals_are_named_and_unassessed():
    data = write_study("a", [(outlines(), "a")])
    Path("a/layout.toml").write_text(Path("a/layout.toml").read_text().replace('"L4"', '"S1"'))
    result = measure(data, "out")
    assert "no normals for S1" in " ".join(result.notes)
    assert (result.tables.results[3].grade, result.tables.results[3].note) == (
        None,
        "no normals for this level",
    )
    assert result.tables.patients[0].unassessed_levels == "S1"


def test_l5_which_nhanes_lacks_is_named_without_a_warning():
    data = write_study("a", [(outlines(), "a")])
    Path("a/layout.toml").write_text(Path("a/layout.toml").read_text().replace('"L4"', '"L5"'))
    result = measure(data, "out")
    assert "L5 has no normals, so it is measured but not graded." in result.notes
    assert "Warning" not in " ".join(result.notes)
    assert result.tables.patients[0].unassessed_levels == "L5"


def test_other_formats_a_folder_and_absent_images_serve_as_well():
    points = outlines(L2=WEDGE)
    data = write_study("a", [(points, "a")])
    lines = [f"{name}.png,{x},{y}" for name, own in (("one", points), ("two", outlines())) for x, y in own]
    Path("a/long.csv").write_text("\n".join(["image,x,y", *lines]))
    Path("a/listed.csv").write_text("image,points\none.png,long.csv\n")
    for source in (data, "a", "a/p0.pts", "a/listed.csv"):
        result = measure(source, "out")
        assert [each.grade for each in result.tables.results] == [0, 2, 0, 0]
    assert "Images that were not found: one.png" in result.notes[0]

    Path("fits").mkdir()
    Path("fits/one.csv").write_text("\n".join(["x,y", *(f"{x},{y}" for x, y in points)]))
    assert evaluate("a/listed.csv", "fits").overall.mean == pytest.approx(0, abs=0.001)
    assert evaluate(data, write_study("b", [(np.add(points, (0, 1)), "a")])).overall.mean > 1


def test_one_missing_image_among_others_is_still_a_bad_row():
    write_study("a", [(outlines(), "a"), (outlines(), "b")])
    Image.new("L", (120, 220)).save("a/one.png")
    Path("a/data.csv").write_text("image,points\none.png,p0.pts\ntwo.png,p1.pts\n,p1.pts\n")
    result = measure("a/data.csv", "out")
    assert [case.row.has_image for case in result.cases] == [True, False]
    assert "row 3" in result.skipped[0]
    assert [path.name for path in Path("out/overlays").glob("*.jpg")] == ["one.jpg"]


def test_a_column_that_a_reader_added_to_the_patients_outlasts_the_next_run():
    data = write_study("a", [(outlines(), "=a"), (outlines(), "b")])
    measure(data, "out")
    lines = Path("out/patients.csv").read_text().splitlines()
    Path("out/patients.csv").write_text(
        "\n".join(map(",".join, zip(lines, ("age", "71", "64"), strict=True)))
    )
    measure(data, "out")
    assert table("patients.csv", "group", "age") == [["'=a", "71"], ["b", "64"]]


def test_a_doubtful_outline_without_an_image_is_unassessed_until_it_is_accepted():
    long = outlines()
    long[LAYOUT.indices([1]), 0] = 58 + 1.9 * (long[LAYOUT.indices([1]), 0] - 58)
    data = write_study("a", [(long, "a")])
    assert measure(data, "out").tables.patients[0].unassessed_levels == "L2"
    assert run("accept", data, "--flagged") == 0
    assert measure(data, "out").tables.patients[0].unassessed == 0


def test_rows_whose_group_is_missing_are_not_one_patient():
    measure(write_study("a", [(outlines(), group) for group in ("NA", "NA", "-", "-", "Bo", "Bo")]), "out")
    assert sorted(table("patients.csv", "group", "images")) == [
        ["Bo", "2"],
        *([f"p{number}.pts", "1"] for number in range(4)),
    ]


@pytest.mark.parametrize("name", ["patients.csv", "pairs.csv"])
def test_a_readers_column_does_not_pass_to_another_patients_image_of_the_same_name(name):
    def run_on(folder, grey):
        data = write_study(folder, [(outlines(), "IM0.png")], "image")
        Image.new("L", (120, 220), grey).save(Path(folder, "IM0.png"))
        return measure(data, "out", pictures=False) if name == "patients.csv" else agree(data, data, "out")

    run_on("a", 0)
    header, *lines = Path("out", name).read_text().splitlines()
    Path("out", name).write_text(f"{header},age\n" + "".join(f"{line},71\n" for line in lines))
    run_on("a", 0)
    assert table(name, "age")[0] == ["71"]
    run_on("b", 1)
    assert table(name, "age")[0] == [""]


def test_the_printed_count_of_fractures_follows_a_readers_grade(capsys):
    data = write_study("a", [(points := outlines(L2=WEDGE, L4=CRUSH), "Ann")])
    with_records("a/p0.pts", points, L2=VertebraRecord(State.ACCEPTED, reader="Bo", reader_grade=0))
    assert run("measure", data, "--out", "out") == 0
    assert table("patients.csv", "fractures") == [["1"]]
    assert "grade 1 or more and not flagged: 1." in capsys.readouterr().out
    assert "<dd>1</dd><dt>Grade 1 or more" in Path("out/report.html").read_text(encoding="utf-8")


def follow_up_study():
    rows = [
        (outlines(), "a", 1, "Drug", 71, "Ann Lee", "x"),
        (outlines(L2=WEDGE), "a", 2, "", 73, "Ann Lee", ""),
        (outlines(L3=CRUSH), "b", 1, "drug", "=1", "Bo Li", ""),
        (outlines(L3=CRUSH), "b", 2, "drug", 66, "Bo Li", ""),
        (outlines(), "c", 1, "placebo", 80, "Cy Wu", ""),
        (outlines(), "d", 1, "", 80, "Di Ma", ""),
    ]
    return write_study("a", rows, "group,visit,Arm,age,full name,note")


def test_only_the_chosen_columns_are_kept_and_one_splits_the_shares(capsys):
    assert run("measure", follow_up_study(), "--out", "out", "--keep", "age,note", "--by", "arm") == 0
    assert table("patients.csv", "age", "manifest_note")[:3] == [["71", "x"], ["73", ""], ["'=1", ""]]
    for name, expected in (("prevalence.csv", "41 10 21 10"), ("incidence.csv", "21 00 21 00")):
        rows = [row for row in table(name, "level", "arm", "assessed", "fractured") if row[0] == "any"]
        assert [row[1] for row in rows] == ["all", "", "Drug", "placebo"]
        assert " ".join(row[2] + row[3] for row in rows) == expected
    assert not [
        path for path in Path("out").rglob("*.*") if path.is_file() and b"Ann Lee" in path.read_bytes()
    ]
    said = capsys.readouterr().out
    assert "Columns that are ignored: full name." in said
    assert "worsened fractures: 50.0% (95% interval 9.4 to 90.5%). Fractures in 1 of 2" in said

    assert run("measure", "a/data.csv", "--out", "out") == 0
    assert "age" not in rows_of(Path("out/patients.csv"))[0]
    assert len(table("prevalence.csv", "level")) == 5


@pytest.mark.parametrize("option", ["--keep", "--by"])
def test_a_column_that_the_manifest_lacks_is_refused(option, capsys):
    assert run("measure", follow_up_study(), "--out", "out", option, "sex") == 2
    assert "no column 'sex'; its unused columns are: Arm, age, full name, note" in capsys.readouterr().err


def test_a_patient_whose_fracture_seems_to_heal_is_named_beside_the_incidence(capsys):
    rows = [
        (outlines(L2=WEDGE), "a", 1),
        (outlines(L3=WEDGE), "a", 2),
        (outlines(), "b", 1),
        (outlines(), "b", 2),
    ]
    assert run("measure", write_study("a", rows, "group,visit"), "--out", "out") == 1
    count, note = table("patients.csv", "incident_fractures", "note")[1]
    assert (count, "p0.pts" in note, "data.csv" in note) == ("", True, False)
    assert (
        "Otherwise unassessed: 1. Patients with a visit that is left out as contradictory: 1."
        in capsys.readouterr().out
    )


def test_a_readers_grade_decides_whether_a_fracture_is_new():
    data = follow_up_study()
    assert run("accept", "a/p1.pts", "--levels", "L2", "--grade", "0") == 0
    assert run("accept", "a/p3.pts", "--levels", "L1", "--grade", "2", "--reader", "Bo") == 0
    result = measure(data, "out")
    assert table("patients.csv", "incident_fractures", "incident_levels")[1:4:2] == [["0", ""], ["1", "L1"]]
    changes = table(
        "changes.csv", "group", "level", "change", "grade_before", "grade", "by_reader", "height_loss"
    )
    assert len(changes) == 8
    assert [row[:6] for row in changes if row[5] == "1"] == [
        ["a", "L2", "none", "0", "0", "1"],
        ["b", "L1", "new", "0", "2", "1"],
    ]
    assert float(changes[1][-1]) == pytest.approx(0.32, abs=0.001)
    assert max(len(repr(each)) for each in (result, result.tables, result.cases[0])) < 600


def test_agreement_on_patients_and_new_fractures_is_that_of_the_two_studies_tables():
    rng = np.random.default_rng(0)
    losses = rng.random((30, 4)) < 0.15
    for side in "ab":
        rows, seen = [], losses ^ (rng.random((30, 4)) < 0.05)
        for patient, own in enumerate(seen):
            old = {"L1": CRUSH} if patient % 7 == (side == "a") * (patient < 14) else {}
            new = {name: WEDGE for name, lost in zip(LAYOUT.names, own, strict=True) if lost}
            rows += [(outlines(**old), patient, 1), (outlines(**new | old), patient, 2)]
        write_study(side, rows, "group,visit")
    first, second = (measure(f"{side}/data.csv", f"out-{side}", pictures=False).tables for side in "ab")
    found = agree("a/data.csv", "b/data.csv", "out").grades
    for comparison, classes, answers in (
        ("patients", "grade 1 and up", lambda tables: [row.fractures > 0 for row in tables.patients]),
        ("patients", "all four grades", lambda tables: [row.worst_grade for row in tables.patients]),
        ("new fractures", "yes or no", lambda tables: [row.change != "none" for row in tables.changes]),
        (
            "patients with new fractures",
            "yes or no",
            lambda tables: [row.incident_fractures > 0 for row in tables.patients[1::2]],
        ),
    ):
        expected = cohen_kappa_score(answers(first), answers(second))
        assert 0.3 < expected < 1
        assert found[comparison].pairs == len(answers(first))
        assert found[comparison].kappas[classes].value == pytest.approx(expected)


def test_a_follow_up_that_has_lost_its_patient_is_named():
    cells = [("a", "baseline"), ("b", "baseline"), ("a", "year 2"), ("b-", "year 2"), ("", "year 2")]
    data = write_study("a", [(outlines(), *each) for each in cells], "group,visit")
    notes = " ".join(measure(data, "out").notes)
    assert "counts as a patient: p4.pts." in notes
    assert "whose baseline is a later one: b-." in notes


def test_one_readers_grade_of_a_level_without_normals_leaves_no_other_pending():
    data = write_study("a", [(outlines(), "a"), (outlines(), "b")])
    Path("a/layout.toml").write_text(Path("a/layout.toml").read_text().replace("L4", "X1"))
    assert run("accept", "a/p0.pts", "--levels", "X1", "--grade", "1") == 0
    with_records("a/p1.pts", outlines(), L1=VertebraRecord(State.PREDICTED, "doubtful"))
    Path("a/p1.pts").write_text(Path("a/p1.pts").read_text().replace("L4", "X1"))
    assert [each.pending_levels for each in measure(data, "out").tables.patients] == ["", "L1"]
