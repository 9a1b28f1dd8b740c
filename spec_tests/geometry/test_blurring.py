import numpy as np
import pytest

from spinefit.geometry.blurring import blur


def blur_matrix(size, sigma):
    offsets = np.subtract.outer(np.arange(size), np.arange(size)) / sigma
    kernel = np.exp(-(offsets**2) / 2) * (np.abs(offsets) <= 4)
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


@pytest.mark.parametrize("shape", [(1, 1), (2, 48, 49), (3, 2, 97, 20), (130, 64)])
@pytest.mark.parametrize("sigma", [0.3, 2, 7.7, 50])
def test_blurring_in_blocks_equals_the_whole_products(shape, sigma):
    images = np.random.default_rng(0).random(shape)
    whole = blur_matrix(shape[-2], sigma) @ images @ blur_matrix(shape[-1], sigma).T
    np.testing.assert_allclose(blur(images, sigma), whole, rtol=1e-12)
