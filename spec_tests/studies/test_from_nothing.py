"""A study of images that the built-in model does not suit, with a reader who sends what the page would."""

from pathlib import Path

import numpy as np
import tomli_w

import spinefit
from spec_tests.reviewing.sessions import LAYOUT, draw, points_of, true_points
from spec_tests.spine.sample_data import FINDER
from spec_tests.workflows.outlining import TINY, rows_of, run, write_six_point_set
from spinefit.workflows.phantom_sets import write_unannotated
from tools.review_driver import review_command

COMMANDS = (
    "review images.csv --out study",
    "train study --out spine.npz",
    "fit spine.npz images.csv --out study",
    "review images.csv --out study",
    "measure study --normals study --out tables",
)
PATIENTS = [*range(8), *range(24, 28)]
QUICKLY = "--preset", "fast", "--config", "tiny.toml"


def outline_three_and_check_one(client):
    client.ask("start", {"layout": "six-point:L1-L2"})
    for index in range(3):
        draw(client, index, true_points(Path(), PATIENTS[index]))
        client.edit(index, "accept")
    status = client.wait_until(lambda status: status["model"]["images"] or status["model"]["problem"])
    assert status["model"]["images"] == 3
    assert LAYOUT.present(points_of(client.edit(3, "predict"))).any()
    correct(client, 3)


def check_the_rest(client):
    client.wait_until(lambda status: "unread" not in status["counts"])
    for index in range(4, len(PATIENTS)):
        correct(client, index)


def correct(client, index):
    true = true_points(Path(), PATIENTS[index])
    for level in np.flatnonzero(~LAYOUT.present(points_of(client.view(index)))).tolist():
        client.edit(index, "place", level=level, at=LAYOUT.centres(true)[level].tolist())
    for point, place in enumerate(true.tolist()):
        client.edit(index, "drag", point=point, at=place, alone=True)
    client.edit(index, "accept")


def test_it_leads_from_bare_images_to_the_table_that_the_true_outlines_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = write_six_point_set(Path("data"))
    write_unannotated(Path("images.csv"), [data / "train.csv", data / "test.csv"], Path())
    settings = {"calibrate": False, "stages": [TINY], "finder": FINDER, "level_finder": FINDER}
    Path("tiny.toml").write_text(tomli_w.dumps(settings))

    readings = [outline_three_and_check_one, check_the_rest]
    for line in COMMANDS:
        command, *words = line.split()
        if command == "review":
            with review_command(*words, *QUICKLY, "--jobs", 1) as client:
                readings.pop(0)(client)
                client.ask("finish", {})
                assert client.process.wait() == 0
        else:
            assert run(command, *words, *QUICKLY * (command == "train")) == 0, line
    assert not readings

    truth = data / "all.csv"
    rows = (f"points/patient{number:03}.pts,patient{number:03}\n" for number in PATIENTS)
    truth.write_text("points,group\n" + "".join(rows))
    spinefit.measure(truth, "expected", normals=truth, pictures=False)
    patients = rows_of(Path("tables/patients.csv"))
    assert patients == rows_of(Path("expected/patients.csv"))
    assert {row["assessed"] for row in patients} == {"2"}
    assert any(row["fractured_levels"] for row in patients)
