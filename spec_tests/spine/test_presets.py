import numpy as np
import pytest

from spec_tests.spine.sample_data import LAYOUT, training
from spinefit.layout import Layout, Vertebra
from spinefit.phantom.dxa import dxa_layout
from spinefit.spine.coverage import owners_for, voting_sites
from spinefit.spine.examples import Examples
from spinefit.spine.presets import choose_settings

adaptive = pytest.mark.parametrize("preset", ["default", "fast"])


def widths(preset, examples):
    return np.array([stage.w_frame for stage in choose_settings(preset, examples).stages])


def objects(width, scatter):
    """Squares, half of them `scatter` widths left of their mean place and half as far right."""
    square, shifts = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]), np.array([[-1, 0], [1, 0]] * 2)
    return Examples([None] * 4, width * (square + scatter * shifts[:, None]), Layout.single_object(4))


@adaptive
def test_capacity_grows_with_the_training_set(preset):
    few, many = (choose_settings(preset, training().subset(np.arange(n) % 12)) for n in (36, 360))
    for small, large in zip((*few.stages, few.finder), (*many.stages, many.finder), strict=True):
        assert large.n_samples > 2 * small.n_samples


@adaptive
def test_an_outline_of_few_points_is_voted_for_at_each_of_them_and_between(preset):
    for stage in choose_settings(preset, training()).stages:
        sites = voting_sites(6, stage)
        assert len(sites) > 6 == np.count_nonzero(sites == 1)


@adaptive
def test_an_objects_first_stage_searches_twice_its_scatter_and_the_last_sees_its_pixels(preset):
    steady, scattered = (choose_settings(preset, objects(400, scatter)).stages for scatter in (0.04, 0.25))
    assert [stages[0].d_search / stages[0].w_frame for stages in (steady, scattered)] == [0.08, 0.5]
    assert steady[-1].w_frame == scattered[-1].w_frame == 400
    assert len(steady) < len(scattered)


@adaptive
@pytest.mark.parametrize("width", [1, 100, 10_000])
@pytest.mark.parametrize("scatter", [0, 0.1, 10])
def test_widths_rise_in_moderate_ratios(preset, width, scatter):
    found = widths(preset, objects(width, scatter))
    assert len(found) > 1
    assert ((found[1:] > found[:-1]) & (found[1:] < 3 * found[:-1])).all()


def test_fewer_neighbours_are_covered_if_spines_are_often_cut_short():
    cut = training()
    cut.points[:6, LAYOUT.indices([0])] = np.nan
    assert [choose_settings("default", examples).neighbours for examples in (training(), cut)] == [2, 1]


def test_only_like_outlines_share_forests():
    settings, first = choose_settings("default", training()), LAYOUT.vertebrae[0]
    corners = Vertebra(first.name, first.outline, first.upper[::2], first.lower[::2])
    assert owners_for(range(3), LAYOUT, settings) == [0]
    assert owners_for(range(3), Layout((corners, *LAYOUT.vertebrae[1:])), settings) == [0, 1]
    layout = dxa_layout()
    lengths = [len(vertebra.outline) for vertebra in layout.vertebrae]
    assert owners_for(range(len(lengths)), layout, settings) == sorted(map(lengths.index, set(lengths)))
