"""The default method equals its oracles, which are written from docs/spec/posterior.md and learning.md."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spec_tests.conformance import default_oracles as oracles
from spinefit.conformance.cases import read_cases
from spinefit.conformance.comparison import difference
from spinefit.conformance.operation import encode
from spinefit.conformance.real_size import in_full
from spinefit.conformance.registry import AREAS, OPERATIONS
from tools.golden.areas.posterior.steps import small_cases

# The oracle's random forests are grown by `train_posterior`.
OPS = [op.name for area in AREAS if area.method == "default" for op in area.operations]
CASES = {case.id: case for op in OPS if op != "train_random_forest" for case in read_cases(op)}


def assert_equals_the_oracle(case, **changes):
    """With changes to its inputs, the case's output becomes our answer to those."""
    operation, inputs = OPERATIONS[case.op], case.input | encode(changes)
    case = replace(case, output=operation(inputs)) if changes else case
    assert difference(operation, case, encode(getattr(oracles, case.op)(**inputs))) is None, case.id


@pytest.mark.parametrize("id_", [id_ for id_, case in CASES.items() if not case.is_real_size])
def test_the_oracle_passes_the_golden_case(id_):
    assert_equals_the_oracle(CASES[id_])


def test_the_steps_equal_the_oracle_on_other_spines():
    others = {case.id: case for case in small_cases(seed=2)}
    for id_ in ("start_levels/lone-click", "estimate_shapes/diagnosed", "weigh_fractures/mixed-outlines"):
        assert_equals_the_oracle(others[id_])


@settings(max_examples=30)
@given(st.integers(0, 2**64 - 1))
def test_any_fracture_equals_the_oracle(key):
    drawn = CASES["draw_fracture/wedge"]
    assert_equals_the_oracle(drawn, key=str(key))
    assert_equals_the_oracle(
        CASES["warp_points/wedge"], **OPERATIONS[drawn.op](drawn.input | {"key": str(key)})
    )


@given(st.lists(st.integers(0, 39), min_size=1, max_size=60), st.integers(1, 5))
def test_any_random_split_equals_the_oracle(rows, n_min):
    assert_equals_the_oracle(CASES["random_split/repeated-rows"], rows=rows, n_min=n_min)


def test_a_large_image_is_fitted_as_the_oracle_fits_its_blocks():
    assert_equals_the_oracle(in_full(CASES["fit_posterior/real-size-shrunk"]))
