import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import map_coordinates
from skimage.transform import downscale_local_mean
from skimage.transform import integral_image as outside_integral_image

from spec_tests.oracles import geometry as oracle
from spec_tests.strategies import generators, poses
from spinefit.geometry.resampling import (
    SMALL_SQUARE,
    bilinear,
    box_sums,
    integral_image,
    resample,
    square_means,
)
from spinefit.geometry.similarity import Similarity

sizes = st.tuples(st.integers(1, 30), st.integers(1, 30))


@given(generators, sizes)
def test_bilinear_equals_scipy_inside_and_beyond_the_edges(rng, size):
    image, (x, y) = rng.integers(0, 256, size, np.uint8), rng.uniform(-3, 33, (2, 50))
    expected = map_coordinates(image.astype(float), [y, x], order=1, mode="nearest")
    assert_allclose(bilinear(image, x, y), expected, atol=1e-9)
    assert_allclose(square_means(image, x, y, 1), expected, atol=1e-9)


@given(generators, sizes, poses)
def test_resampling_equals_the_oracle(rng, size, pose):
    image = rng.integers(0, 65536, size, np.uint16)
    expected = oracle.resample(image.tolist(), (pose.factor, pose.shift), 7, 9)
    assert_allclose(resample(image, pose, (7, 9)), expected, atol=1e-6)


@given(generators, sizes, st.floats(1, 3 * SMALL_SQUARE), st.sampled_from([1, -1, np.exp(0.2j)]))
def test_small_and_large_squares_equal_the_oracle(rng, size, side, turn):
    image, pose = rng.integers(0, 65536, size, np.uint16), Similarity(side * turn, -1.3 + 0.4j)
    expected = oracle.resample(image.tolist(), (pose.factor, pose.shift), 3, 4)
    assert_allclose(resample(image, pose, (3, 4)), expected, atol=1e-6)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("factor", [0.7 + 0.2j, 2.2 + 0.7j, 2.3])
def test_the_type_and_strides_of_an_image_do_not_matter(dtype, factor):
    image, pose = np.random.default_rng(0).integers(0, 256, (20, 30)), Similarity(factor, 2 + 1j)
    stored = np.asfortranarray(image[::-1].astype(dtype))[::-1]
    assert_array_equal(resample(stored, pose, (9, 9)), resample(image.astype(float), pose, (9, 9)))


def test_the_reference_image_shows_the_image_at_the_pose():
    image = np.arange(20.0).reshape(4, 5)
    assert_array_equal(resample(image, Similarity(1, 2 + 1j), (2, 3)), image[1:3, 2:5])
    assert_array_equal(resample(image, Similarity(1j, 4 + 0j), (5, 4)), np.rot90(image))


@given(generators, st.integers(2, 5))
def test_shrinking_by_a_whole_factor_equals_scikit_image(rng, factor):
    image, pose = rng.random((3 * factor, 4 * factor)), Similarity(factor, (1 + 1j) * (factor - 1) / 2)
    assert_allclose(resample(image, pose, (3, 4)), downscale_local_mean(image, factor), atol=1e-12)


@given(generators, st.integers(1, 6), st.integers(1, 5))
def test_integral_images_and_box_sums(rng, width, height):
    image = rng.integers(0, 256, (5, 6), np.uint8)
    sums = integral_image(image)
    assert_array_equal(sums, np.pad(outside_integral_image(image), (1, 0)))
    expected = [
        [image[y : y + height, x : x + width].sum() for x in range(7 - width)] for y in range(6 - height)
    ]
    assert_array_equal(box_sums(sums, width, height), expected)
