"""docs/walkthrough.md, command by command, with a reader who sends the review what its page would."""

import re
import shlex
from pathlib import Path

import numpy as np

import spinefit
from spec_tests.reviewing.sessions import points_of, reviewing
from spec_tests.workflows.outlining import rows_of, run
from spinefit.files.landmarks.pts import write_pts
from spinefit.phantom.radiograph import make_radiograph, radiograph_layout
from spinefit.reviewing.models import Models
from spinefit.workflows.phantom_sets import write_radiographs

PAGE = (Path(__file__).parents[1] / "docs/walkthrough.md").read_text(encoding="utf-8")
LAYOUT = radiograph_layout()


def correct(client, index, true):
    """Remove the levels that are out of view, and put every point of the others in its place."""
    there, fitted = LAYOUT.present(true), LAYOUT.present(points_of(client.view(index)))
    for level in np.flatnonzero(fitted & ~there).tolist():
        client.edit(index, "remove", level=level, reader="AB")
    for level in np.flatnonzero(there & ~fitted).tolist():
        client.edit(index, "place", level=level, at=LAYOUT.centres(true)[level].tolist(), reader="AB")
    for point in LAYOUT.indices(np.flatnonzero(there)).tolist():
        client.edit(index, "drag", point=point, at=true[point].tolist(), alone=True, reader="AB")
    client.edit(index, "accept", reader="AB")


def test_it_leads_from_bare_films_to_the_table_that_the_true_outlines_give(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Models, "next_at", None)  # the review's own tests cover its learning
    write_radiographs(Path("xrays"), range(4))
    truths = [make_radiograph(1, index).points for index in range(4)]
    (manifest,) = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
    Path("films.csv").write_text(manifest)
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)).splitlines():
        _, command, *words = shlex.split(line)
        if command == "review":
            with reviewing(words[0], words[-1]) as client:
                for index, true in enumerate(truths):
                    correct(client, index, true)
        else:
            assert run(command, *words) == 0, line

    header, *lines = manifest.splitlines()
    for index, true in enumerate(truths):
        write_pts(Path(f"true{index}.pts"), true)
    Path("true.csv").write_text(
        "\n".join([f"points,{header}", *(f"true{i}.pts,{row}" for i, row in enumerate(lines))])
    )
    spinefit.measure("true.csv", "expected", layout="study/layout.toml", keep=["arm"], pictures=False)
    patients = rows_of(Path("study/patients.csv"))
    assert patients == rows_of(Path("expected/patients.csv"))
    assert all(int(row["assessed"]) for row in patients)
    assert any(row["fractured_levels"] for row in patients)
    named = re.findall(r"^\| (`.*`) \|", PAGE.partition("These are the main columns")[2], re.MULTILINE)
    assert set(re.findall(r"\w+", " ".join(named))) <= set(patients[0])
