import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spinefit.errors import InputError
from spinefit.scores.folds import assign_folds

patients = st.lists(st.sampled_from("abcdefghij")).flatmap(lambda more: st.permutations([*"abcd", *more]))


@given(patients, st.integers(2, 4), st.integers(0, 2**63 - 1))
def test_folds_keep_patients_whole_and_are_even(groups, n_folds, seed):
    """SCORE-FOLDS"""
    folds = assign_folds(groups, n_folds, seed)
    assert len(set(zip(groups, folds.tolist(), strict=True))) == len(set(groups))
    sizes = np.bincount(folds, minlength=n_folds)
    assert len(sizes) == n_folds
    assert sizes.min() > 0
    assert np.ptp(sizes) <= max(map(groups.count, groups))


def test_folds_follow_the_seed_and_not_the_names():
    """SCORE-FOLDS"""
    folds = assign_folds(range(20), 4, seed=1).tolist()
    assert folds == assign_folds([f"p{-number}" for number in range(20)], 4, seed=1).tolist()
    assert folds != assign_folds(range(20), 4, seed=2).tolist()


@pytest.mark.parametrize("n_folds", [1, 4])
def test_impossible_folds_are_refused(n_folds):
    with pytest.raises(InputError, match="3 patients"):
        assign_folds("aabc", n_folds)
