"""A study of outlines alone: its tables, and the agreement of two readings."""

from dataclasses import replace

import pytest

from spec_tests.workflows.cohorts import outlines, varied_heights, write_study
from spinefit import agree, measure
from spinefit.results.tables import study_tables
from spinefit.studies.opening import open_study
from spinefit.studies.settings import StudySettings

PEOPLE, VISITS = 250, 2


@pytest.fixture(scope="module")
def readings(tmp_path_factory):
    def reading(seed):
        heights = varied_heights(seed, PEOPLE * VISITS)
        rows = [(outlines(own), *divmod(number, VISITS)) for number, own in enumerate(heights)]
        return write_study(tmp_path_factory.mktemp("reading"), rows, "group,visit")

    return reading(0), reading(1)


def test_measure_without_images(benchmark, readings, tmp_path):
    assert len(benchmark(measure, readings[0], tmp_path).tables.patients) == PEOPLE * VISITS


def test_study_tables(benchmark, readings, tmp_path):
    images = measure(readings[0], tmp_path).cases
    study = open_study(readings[0], images_optional=True)
    study = replace(study, settings=StudySettings(spans=["L1-L4"]))
    assert len(benchmark(study_tables, images, study).joints) == 4 * PEOPLE * VISITS


def test_agree(benchmark, readings, tmp_path):
    assert benchmark(agree, *readings, tmp_path).n_patients == PEOPLE
