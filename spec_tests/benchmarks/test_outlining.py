"""The work around the search: whole commands, scores, morphometry and pictures."""

import itertools

import numpy as np
import pytest

from spinefit import fit_image, load_model
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.measures.morphometry import measure_vertebrae, normal_ratios
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.phantom.radiograph import make_radiograph
from spinefit.report.overlay import draw_overlay, encode_jpeg
from spinefit.workflows.evaluating import evaluate
from spinefit.workflows.fitting import fit
from spinefit.workflows.measuring import measure
from spinefit.workflows.phantom_sets import write_phantom_set
from spinefit.workflows.training import train


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outlining")
    for count in 1, 20:
        write_phantom_set(folder / f"{count}.csv", range(count))
    (folder / "quick.toml").write_text("find_spine = false\ncalibrate = false\nstage.n_samples = 1000")
    train(folder / "20.csv", folder / "model.npz", preset="fast", config=folder / "quick.toml")
    return folder


@pytest.mark.parametrize("count", [1, 20])
def test_fit_command(benchmark, folder, tmp_path, count):
    outs = (tmp_path / str(number) for number in itertools.count())
    result = benchmark.pedantic(
        lambda: fit(folder / "model.npz", folder / f"{count}.csv", next(outs)), rounds=3
    )
    assert len(result.cases) == count


def test_measure_command(benchmark, folder, tmp_path):
    assert len(benchmark(measure, folder / "20.csv", tmp_path, folder / "model.npz").cases) == 20


def test_evaluate_command(benchmark, folder):
    assert benchmark(evaluate, folder / "20.csv", folder / "points").overall.cases == 200


def test_dxa_phantom(benchmark):
    assert len(benchmark(make_dxa, 0).points) == 405


def test_simulated_radiograph(benchmark):
    assert len(benchmark(make_radiograph, 0).points) == 84


def test_builtin_model_on_a_large_film_with_clicks(benchmark):
    model, film = load_model(BUILTIN_MODEL), make_radiograph(1, field=("T9", "S3"))
    image, clicks = np.kron(film.image, np.ones((3, 3), np.uint16)), 3 * model.layout.centres(film.points) + 1
    assert benchmark(fit_image, model, image, clicks).facing == film.facing


def test_morphometry(benchmark):
    points, layout = make_dxa(0).points, dxa_layout()
    assert len(benchmark(measure_vertebrae, points, layout, normal_ratios(points[None], layout))) == 10


def test_overlay_of_a_large_16_bit_image(benchmark):
    image = np.random.default_rng(0).integers(0, 2**16, (3000, 3000), np.uint16)
    points = make_dxa(0).points * (14, 5.5)
    assert benchmark(lambda: encode_jpeg(draw_overlay(image, points, dxa_layout())))
