"""Cases that are stored as a recipe and a digest."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spinefit.conformance.cases import read_cases
from spinefit.conformance.comparison import fits_digest, flatten, make_digest, path_of
from spinefit.conformance.real_size import in_full, request_of
from spinefit.conformance.verification import judge
from spinefit.errors import InputError

CONTRAST = read_cases("even_contrast")[-1]
VALUES = np.random.default_rng(0).normal(size=20_000) * 100


def test_the_adapter_is_sent_an_ordinary_request():
    assert np.shape(request_of(CONTRAST)["input"]["levels"]) == (380, 180)


def test_one_wrong_number_among_many_is_found_and_placed():
    levels = in_full(CONTRAST).output["levels"]
    assert judge(CONTRAST, {"output": {"levels": levels}}).status == "passed"
    levels[301][7] += 1
    verdict = judge(CONTRAST, {"output": {"levels": levels}})
    assert verdict.largest == "output.levels[301][7] is off by 1; 1 of 68,400 numbers are wrong"
    for wrong in (CONTRAST.output, {"levels": levels[:-1]}, {}):
        assert judge(CONTRAST, {"output": wrong}).status == "failed"


def test_an_answer_of_ours_that_has_drifted_blames_nobody_else():
    drifted = CONTRAST.with_output(CONTRAST.output | {"sums": [1.0, *CONTRAST.output["sums"][1:]]})
    with pytest.raises(InputError, match="does not reproduce the stored answer"):
        judge(drifted, {"output": {}})


@given(st.integers(0, len(VALUES) - 1))
def test_an_exact_digest_notices_any_one_number(index):
    wholes = VALUES.round()
    digest = make_digest({"a": wholes.tolist()})
    assert fits_digest(digest, {"a": wholes.astype(int).tolist()}, 0)
    wholes[index] += 1
    assert not fits_digest(digest, {"a": wholes.tolist()}, 0)


@pytest.mark.parametrize(("change", "fits"), [(1 + 1e-4, True), (1 + 1e-2, False), (np.nan, False)])
def test_a_digest_allows_its_tolerance(change, fits):
    assert fits_digest(make_digest({"a": VALUES.tolist()}), {"a": (VALUES * change).tolist()}, 1e-4) == fits


@pytest.mark.parametrize(
    "other", [{"a": [1, 2, None]}, {"a": [[1, 2], 0]}, {"b": [1, 2, 0]}, {"a": [True, 2, 0]}]
)
def test_a_digest_notices_another_form(other):
    assert not fits_digest(make_digest({"a": [1, 2, 0]}), other, 1e-4)


def test_each_number_has_its_path():
    form, numbers = flatten({"b": [{"x": 4, "name": "s"}, [None, 5]], "a": [[1, 2], [], [3]]})
    assert numbers.tolist() == [1, 2, 3, 4, 5]
    assert [path_of(form, k) for k in range(5)] == [".a[0][0]", ".a[0][1]", ".a[2][0]", ".b[0].x", ".b[1][1]"]
