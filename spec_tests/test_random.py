import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from spec_tests.oracles import generator as oracle
from spec_tests.strategies import keys
from spinefit import random


def test_the_stream_is_splitmix64():
    first_three = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert random.draw(0, np.arange(3)).tolist() == first_three


@given(keys, keys, st.integers(1, 2**32 - 1))
def test_draws_equal_the_oracle(key, counter, bound):
    assert int(random.draw(key, counter)) == oracle.draw(key, counter)
    assert random.uniform(key, counter) == oracle.uniform(key, counter)
    assert random.symmetric(key, counter) == oracle.symmetric(key, counter)
    assert random.integers(key, counter, bound) == oracle.integer(key, counter, bound)
    assert random.normal(key, counter // 2) == pytest.approx(oracle.normal(key, counter // 2), abs=1e-12)


@given(keys, st.lists(keys, max_size=5), st.integers(0, 20))
def test_keys_and_permutations_equal_the_oracle(key, parts, length):
    assert int(random.derive(key, *parts)) == oracle.derive(key, *parts)
    assert random.permutation(key, length).tolist() == oracle.permutation(key, length)


def test_a_draw_leaves_its_arguments_alone():
    key, counter = np.arange(3, dtype=np.uint64), np.arange(3, dtype=np.uint64)
    random.draw(key, counter)
    assert key.tolist() == counter.tolist() == [0, 1, 2]


def test_distributions():
    counters = np.arange(20_000)
    assert stats.kstest(random.uniform(1, counters), "uniform").pvalue > 0.01
    assert stats.kstest(random.normal(2, counters), "norm").pvalue > 0.01
    assert stats.chisquare(np.bincount(random.integers(3, counters, 31), minlength=31)).pvalue > 0.01
    assert stats.kstest(random.uniform(random.derive(4, counters), 0), "uniform").pvalue > 0.01
