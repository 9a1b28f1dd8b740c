import numpy as np
import pytest

from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines, read_outlines, write_outlines
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.ledger import file_digest
from spinefit.phantom.dxa import LEVELS, dxa_layout, make_dxa
from spinefit.studies.checks import screen

LAYOUT = dxa_layout(LEVELS)
N_IMAGES = 2000


@pytest.fixture(scope="module")
def fitted():
    phantom = make_dxa(0, 0, LEVELS)
    outlines = Outlines(phantom.points, dict.fromkeys(LEVELS, VertebraRecord(State.PREDICTED, "", 0.5)))
    return outlines, Geometry(*phantom.image.shape[::-1], spacing_mm=0.8)


def test_saving_one_image_of_a_large_study(benchmark, fitted, tmp_path):
    outlines, geometry = fitted
    with open_folder(tmp_path) as folder:
        for index in range(N_IMAGES):
            write_outlines(folder.staging / f"{index}.pts", outlines, LAYOUT, geometry)
        folder.commit()

        def save():
            write_outlines(folder.staging / "7.pts", outlines, LAYOUT, geometry)
            folder.amend("7.pts", file_digest(tmp_path / "7.pts"))
            folder.commit()

        benchmark(save)
    np.testing.assert_allclose(
        read_outlines(tmp_path / "7.pts", geometry, LAYOUT).points, outlines.points, atol=1e-4
    )


def test_checking_a_large_study(benchmark, fitted):
    outlines, geometry = fitted
    assert not any(benchmark(screen, [outlines] * N_IMAGES, [geometry] * N_IMAGES, LAYOUT))
