"""An outline may cover a collapsed vertebra and its neighbour."""

import numpy as np
import pytest

from spec_tests.spine.test_builtin_finder import LAYOUT, model
from spinefit.spine.confidence.calibration import N_QUALITY_FEATURES
from spinefit.spine.detection.collapse import doubled_levels, ways_to_split

LEVELS, DOUBLED = np.arange(len(LAYOUT.vertebrae)), 8


def column(extra_gap):
    """Centres at their usual distances, but for a wider gap on each side of one level."""
    gaps = np.linalg.norm(model().chain.steps, axis=1)
    gaps[DOUBLED - 1 : DOUBLED + 1] *= 1 + extra_gap
    return np.column_stack([0 * LEVELS, 30 * np.append(0, gaps.cumsum())])


@pytest.mark.parametrize(
    ("extra_gap", "weak", "expected"), [(0.2, True, [DOUBLED]), (0.2, False, []), (0, True, [])]
)
def test_only_a_weak_outline_between_wide_gaps_is_suspect(extra_gap, weak, expected):
    calibration = model().calibration
    quality = {level: np.full(N_QUALITY_FEATURES, -calibration.usual_support) for level in LEVELS}
    quality[DOUBLED][:] = -(calibration.stray_support if weak else calibration.usual_support)
    assert doubled_levels(model(), column(extra_gap)[LAYOUT.vertebra_of_point], quality) == expected


@pytest.mark.parametrize(("clicked", "n_ways"), [([], 2), ([2], 2), ([12], 2), ([2, 12], 0)])
def test_a_split_adds_a_vertebra_and_renames_none_that_was_clicked(clicked, n_ways):
    centres = column(0.2)
    clicks = np.where(np.isin(LEVELS, clicked)[:, None], centres, np.nan)
    ways = list(ways_to_split(model(), centres, clicks, DOUBLED))
    assert len({collapsed for *_, collapsed in ways}) == n_ways
    for split, before, whole, collapsed in ways:
        assert np.array_equal(split[clicked], centres[clicked])
        assert before[whole] == before[collapsed] == DOUBLED
        assert (np.diff(split[:, 1]) > 0).all()
        assert split[collapsed, 0] * {"left": 1, "right": -1}[model().facing] > 0  # towards the back wall
