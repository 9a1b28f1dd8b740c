import numpy as np
import pytest

from spinefit.geometry.blurring import blur, blur_matrix


@pytest.mark.parametrize("shape", [(1, 1), (2, 48, 49), (3, 2, 97, 20), (130, 64)])
@pytest.mark.parametrize("sigma", [0.3, 2, 7.7, 50])
def test_blurring_in_blocks_equals_the_whole_products(shape, sigma):
    images = np.random.default_rng(0).random(shape)
    whole = blur_matrix(shape[-2], sigma) @ images @ blur_matrix(shape[-1], sigma).T
    np.testing.assert_allclose(blur(images, sigma), whole, rtol=1e-12)
