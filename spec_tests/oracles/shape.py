"""docs/spec/shape-model.md and ellipsoid.md.

A model is (mean, modes, variances), and a mode is a list of complex points.
"""

import math

import numpy as np
from scipy.stats import chi2

from spec_tests.oracles.geometry import apply, as_complex, as_pairs, average, fit, inverse


def standardise(shape):
    centred = [z - average(shape) for z in shape]
    norm = math.sqrt(sum(abs(z) ** 2 for z in centred))
    return [z / norm for z in centred]


def align(mean, shape):
    return apply(inverse(fit(mean, shape)), shape)


def procrustes_mean(shapes):
    first = mean = standardise(shapes[0])
    for _ in range(100):
        aligned = [align(mean, shape) for shape in shapes]
        m = standardise([average(point) for point in zip(*aligned, strict=True)])
        turn = fit(m, first, rigid=True)[0]
        previous, mean = mean, [turn * z for z in m]
        if math.hypot(*(abs(a - b) for a, b in zip(mean, previous, strict=True))) < 1e-13:
            break
    return mean


def model_about(mean, shapes, variance_kept):
    covariance = np.zeros((2 * len(mean), 2 * len(mean)))
    for shape in shapes:
        d = np.ravel(as_pairs(z - m for z, m in zip(align(mean, shape), mean, strict=True)))
        covariance += np.outer(d, d) / max(len(shapes) - 1, 1)
    values, vectors = np.linalg.eigh(covariance)
    modes, variances = [], []
    for value, vector in zip(values[::-1], vectors.T[::-1], strict=True):
        if sum(variances) < variance_kept * values.sum():
            modes.append(as_complex(vector.reshape(-1, 2)))
            variances.append(value)
    return mean, modes, variances


def instance(model, b):
    mean, modes, _ = model
    return [z + sum(b[i] * modes[i][point] for i in range(len(b))) for point, z in enumerate(mean)]


def fit_shape(model, points):
    mean, modes, _ = model
    pose, aligned = fit(mean, points), align(mean, points)
    return pose, [
        sum((p.conjugate() * (z - m)).real for p, z, m in zip(mode, aligned, mean, strict=True))
        for mode in modes
    ]


def move(model, pose):
    (mean, modes, variances), scale = model, abs(pose[0])
    turned = [[p * pose[0] / scale for p in mode] for mode in modes]
    return apply(pose, mean), turned, [variance * scale**2 for variance in variances]


def nearest_in_ellipsoid(b, variances, limit):
    def shrunk(mu):
        return [value * variance / (variance + mu) for value, variance in zip(b, variances, strict=True)]

    def is_inside(c):
        return sum(value**2 / variance for value, variance in zip(c, variances, strict=True)) <= limit

    if is_inside(b):
        return list(b)
    low, high = 0, math.sqrt(sum(v * value**2 for value, v in zip(b, variances, strict=True)) / limit)
    for _ in range(120):
        middle = (low + high) / 2
        low, high = (low, middle) if is_inside(shrunk(middle)) else (middle, high)
    return shrunk(high)


def limited(model, b):
    return nearest_in_ellipsoid(b, model[2], chi2.ppf(0.98, len(b)) if b else 0)
