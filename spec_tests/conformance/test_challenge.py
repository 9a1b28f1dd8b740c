"""The challenge as its users meet it.

challenge_fits.npz holds fits by `paper` that did not set the bands, from tools/measurements/challenge.py.
"""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from spec_tests.workflows.outlining import TINY
from spinefit.cli.main import app
from spinefit.conformance import challenge
from spinefit.conformance.challenge import read_errors, stored_bands
from spinefit.errors import InputError
from spinefit.files.landmarks.pts import write_pts
from spinefit.workflows.challenging import TASK, TASK_NAME, score_challenge
from tools import challenge_bands

PAGE = (Path(__file__).parents[2] / "docs/challenge.md").read_text(encoding="utf-8")
FITS = {
    name: points.astype(float)
    for name, points in np.load(Path(__file__).with_name("challenge_fits.npz")).items()
}
SOUND, TRUTH = FITS["end"], stored_bands().truth
LAST = TRUTH.sizes[:, None] - 1


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (SOUND, ""),
        (FITS["no residuals"], ""),
        (TRUTH.points, ""),
        (SOUND + 0.5, "half-pixel-shift"),
        (SOUND - 0.5, "half-pixel-shift"),
        (SOUND + 1, "whole-pixel-shift"),
        (np.add(SOUND, (0, 0.5)), "shift"),
        (SOUND[..., ::-1], "swapped-axes"),
        (SOUND[..., ::-1] + 1, "swapped-axes whole-pixel-shift"),
        (SOUND * (1, -1) + LAST * (0, 1), "y-up"),
        (SOUND * (-1, 1) + LAST * (1, 0), "mirrored"),
        (SOUND * challenge.SPACING_MM, "millimetres"),
        (SOUND[:, [0, 1, 2, 5, 4, 3]], "point-order"),
        (np.add(SOUND, (0, 68)), "wrong-level"),
        (FITS["first stage"], "last-stage-missing"),
        (FITS["first stage"] + 0.5, "half-pixel-shift last-stage-missing"),
        (FITS["start"], "no-better-than-the-start"),
        (FITS["trained on normal vertebrae only"], "pulled-to-the-mean"),
        (FITS["votes of the wrong sign"], "worse-than-the-start"),
        (SOUND + 9 * (np.arange(100) % 16 == 0)[:, None, None], "gross-errors"),
        (SOUND + np.random.default_rng(0).normal(0, 1.5, SOUND.shape), "imprecise"),
        (0 * SOUND, "worse-than-the-start"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_pattern_of_the_errors_is_read(points, expected):
    assert [reading.name for reading in read_errors(points, stored_bands())] == expected.split()
    assert all(f"`{name}`" in PAGE for name in expected.split())


def test_the_phantom_is_still_the_one_that_the_bands_were_set_on():
    scan = challenge.make_patient(challenge.TEST_PATIENTS[-1])
    assert np.allclose(scan.points[challenge.JUDGED_POINTS], TRUTH.points[-1], atol=1e-3)
    assert (scan.image.mean(), scan.image.std()) == pytest.approx((100.53, 36.46), abs=0.01)


def test_the_tool_that_sets_the_bands_gets_each_step_of_a_fit():
    model = challenge_bands.train("paper", 0, {"stages": [TINY, TINY | {"w_frame": 40}]}, range(6))
    fits = challenge_bands.fit(model, challenge.TEST_PATIENTS[:2])
    assert set(fits) == {"start", "first stage", "end", "no residuals"}
    assert np.abs(fits["end"] - TRUTH.points[:2]).mean() < 5
    # A residual is at most r_t cells long, so the shape without them lies near.
    assert 0 < np.abs(fits["no residuals"] - fits["end"]).max() < 5


@pytest.fixture
def folder(tmp_path):
    """Serves as both the challenge and the fits."""
    (tmp_path / TASK_NAME).write_text(TASK)
    for number, points in zip(challenge.TEST_PATIENTS, SOUND, strict=True):
        write_pts(tmp_path / f"patient{number}.pts", points)
    return tmp_path


@pytest.mark.parametrize(
    ("points", "cause"),
    [(None, "no such file"), (SOUND[0, :5], "5 points"), (np.full((18, 2), np.nan), "NaN")],
)
def test_one_unusable_fit_fails_and_is_named(points, cause, folder):
    assert score_challenge(folder, folder).ok
    (folder / "patient150.pts").unlink()
    if points is not None:
        write_pts(folder / "patient150.pts", points)
    result = CliRunner().invoke(app, ["challenge", "score", str(folder), str(folder), "--json"])
    (reading,) = json.loads(result.stdout)["readings"]
    assert result.exit_code == 1 and re.search(f"^1 of the 100 .*patient150.pts.*{cause}", reading["text"])


def test_the_wrong_folders_are_refused(folder):
    with pytest.raises(InputError, match="not a folder with fits"):
        score_challenge(folder, folder / "nothing")
    with pytest.raises(InputError, match="not a folder that"):
        score_challenge(folder / "nothing", folder)
    (folder / TASK_NAME).write_text("version = 0")
    with pytest.raises(InputError, match="another version"):
        score_challenge(folder, folder)


def test_the_manuals_example_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines():
        words = shlex.split(line)[1:]
        result = CliRunner().invoke(
            app, words + ["--jobs", "1"] * (words[0] != "challenge"), catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
    assert Path("study/test.csv").read_text().splitlines()[0] == "image,centres,spacing_mm,group"
    assert len(list(Path("study/points").glob("*.pts"))) == len(challenge.TRAINING_PATIENTS)
