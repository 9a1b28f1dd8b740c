import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter
from skimage.feature import haar_like_feature, haar_like_feature_coord
from skimage.transform import integral_image

from spec_tests.oracles import features as oracle
from spec_tests.strategies import generators, keys
from spinefit.clm.grey_values import even_contrast, fine_detail, quantise
from spinefit.clm.haar import draw_pool, feature_offsets, haar_kinds, patch_features, response_maps
from spinefit.clm.stage import Stage

cell_lists = st.lists(st.integers(2, 8), max_size=3, unique=True).flatmap(lambda c: st.permutations([1, *c]))


@given(generators, st.sampled_from([2, 3, 255]), st.floats(1e-6, 1e6), st.floats(-1000, 1000))
def test_levels_equal_the_oracle_at_any_gain_and_offset(rng, top, gain, offset):
    values = rng.integers(0, top + 1, (6, 7)).astype(float)
    assert quantise(gain * (values + offset)).tolist() == oracle.grey_values(values.tolist())


def test_an_exact_half_rounds_up_at_every_gain():
    assert {tuple(quantise(gain * np.arange(3.0))) for gain in range(1, 300)} == {(0, 2048, 4095)}


@pytest.mark.parametrize("value", [0, 0.1, -300, 65535])
def test_a_flat_image_stays_flat_despite_rounding_noise(value):
    levels = quantise(value * (1 + 1e-12 * np.arange(12).reshape(3, 4)))
    assert not levels.any()
    assert (even_contrast(levels, 2) == 2048).all()
    assert (fine_detail(levels, 2) == 2048).all()


def test_detail_drops_a_shadow_and_keeps_a_faint_line_beside_a_wire():
    levels = np.add.outer(np.zeros(60, int), 30 * np.arange(60))
    levels[15] += 40
    levels[45] += 2000
    detail = fine_detail(levels.astype(np.int16), 3)[:, 10:50] - 2048
    assert np.abs(detail[30]).max() == 0
    assert detail[15].min() > detail[45].max() / 10


@given(generators, st.integers(0, 6), st.sampled_from([4096, 30]))
def test_contrast_equals_the_oracle(rng, radius, top):
    levels = rng.integers(0, top, (5, 8)).astype(np.int16)
    levels[2, 3] = 4095
    assert even_contrast(levels, radius).tolist() == oracle.even_contrast(levels.tolist(), radius)


@pytest.mark.parametrize("radius", [1, 15, 100])
def test_contrast_is_the_local_standard_score_by_scipy(radius):
    levels = np.random.default_rng(0).integers(0, 4096, (40, 50)).astype(np.int16)
    mean, square = (
        uniform_filter(levels**power, 2 * radius + 1, float, "nearest") for power in np.r_[1.0, 2]
    )
    expected = 2048 + 512 * (levels - mean) / np.sqrt(square - mean**2 + 16**2)
    assert_allclose(even_contrast(levels, radius), expected.clip(0, 4095), atol=0.501)


@given(generators, keys, cell_lists, st.integers(2, 21))
def test_the_pool_and_its_features_equal_the_oracle(rng, key, cells, w_patch):
    stage = Stage(w_patch=w_patch, cells=tuple(cells), n_pool=40)
    kinds = haar_kinds(stage.cells, w_patch)
    pool = draw_pool(key, kinds, w_patch, stage.n_pool)
    assert list(kinds) == oracle.kinds(cells, w_patch)
    assert pool.tolist() == oracle.pool(key, stage)
    patches = rng.integers(0, 4096, (130, w_patch, w_patch)).astype(np.int16)  # more than one batch
    features, centre = patch_features(patches, kinds, pool), (1 + 1j) * (w_patch // 2)
    for row in (0, 129):
        assert features[row].tolist() == oracle.features_at(
            patches[row].tolist(), centre, pool.tolist(), stage
        )


@pytest.mark.parametrize(("form", "name"), [(1, "type-2-x"), (2, "type-2-y"), (5, "type-4")])
def test_features_equal_scikit_image_but_for_sign_and_rounding(form, name):
    patch = np.random.default_rng(0).integers(0, 4096, (6, 6))
    outside = haar_like_feature(integral_image(patch), 0, 0, 6, 6, name)
    kinds = haar_kinds((1, 2, 3, 4, 5, 6), 6)
    for cells, value in zip(haar_like_feature_coord(6, 6, name)[0], outside, strict=True):
        (top, left), (bottom, right) = cells[0]
        height, width = bottom - top + 1, right - left + 1
        ours = patch_features(patch[None], kinds, np.array([[kinds.index((height, width, form)), left, top]]))
        assert abs(ours.item() + value / (height * width)) < len(cells) / 2


def test_features_are_exact_where_the_integral_image_passes_32_bits():
    levels = np.random.default_rng(0).integers(4000, 4096, (1050, 1050), np.int16)
    assert levels.sum() > 2**32
    kinds, pool = haar_kinds((3,), 6), np.array([[0, 3, 3], [3, 0, 0]])
    far = response_maps(levels[None], kinds)[0][feature_offsets(pool, levels.shape) + 1044 * 1051 + 1044]
    assert_array_equal(far, patch_features(levels[None, -6:, -6:], kinds, pool)[0])
