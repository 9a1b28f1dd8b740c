"""SplitMix64 as a counter-based generator: a draw depends on its key and counter, never on call order."""

from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spinefit.arrays import Floats, Ints
from spinefit.errors import InputError

Keys = NDArray[np.uint64]


class Purpose(IntEnum):
    """The first part of a key after the seed, so that no two uses share a stream (RANDOM-KEYS)."""

    FEATURES = 1
    POSES = 2
    DISPLACEMENTS = 3
    BOOTSTRAP = 4
    SPLITS = 5
    CLICKS = 6
    FOLDS = 7
    PHANTOM = 8
    TRACKING = 9
    FRACTURES = 10


def draw(key: ArrayLike, counter: ArrayLike) -> Keys:
    """Output number `counter`, from 0, of SplitMix64 seeded with `key` (RANDOM-DRAW). They broadcast."""
    with np.errstate(over="ignore"):  # arithmetic is modulo 2**64
        step = (np.asarray(counter, np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        z = np.asarray(np.asarray(key, np.uint64) + step)
        z ^= z >> np.uint64(30)
        z *= np.uint64(0xBF58476D1CE4E5B9)
        z ^= z >> np.uint64(27)
        z *= np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
    return z


def derive(key: ArrayLike, *parts: ArrayLike) -> Keys:
    """The key of a sub-stream: each part in turn replaces the key by draw(key, part) (RANDOM-DERIVE)."""
    if isinstance(key, int) and not 0 <= key < 2**64:
        raise InputError(f"the seed must be a whole number from 0 to {2**64 - 1}, not {key}")
    for part in parts:
        key = draw(key, part)
    return np.asarray(key, np.uint64)


def uniform(key: ArrayLike, counter: ArrayLike) -> Floats:
    """Numbers in [0, 1), from the top 53 bits of each draw (RANDOM-UNIFORM)."""
    return np.asarray((draw(key, counter) >> np.uint64(11)) * 2.0**-53)


def symmetric(key: ArrayLike, counter: ArrayLike) -> Floats:
    """Numbers in [-1, 1) (RANDOM-SYMMETRIC)."""
    return 2 * uniform(key, counter) - 1


def integers(key: ArrayLike, counter: ArrayLike, bound: ArrayLike) -> Ints:
    """Whole numbers in [0, bound), for bound < 2**32, from the top 32 bits of a draw (RANDOM-INTEGER)."""
    scaled = (draw(key, counter) >> np.uint64(32)) * np.asarray(bound, np.uint64)
    return np.asarray(scaled >> np.uint64(32)).view(np.int64)


def normal(key: ArrayLike, counter: ArrayLike) -> Floats:
    """Standard normal numbers, by Box-Muller on draws 2 counter and 2 counter + 1 (RANDOM-NORMAL)."""
    even = 2 * np.asarray(counter, np.uint64)
    radius = np.sqrt(-2 * np.log1p(-uniform(key, even)))
    return np.asarray(radius * np.cos(2 * np.pi * uniform(key, even + np.uint64(1))))


def permutation(key: ArrayLike, length: int) -> Ints:
    """0 to length - 1, in the order of their draws (RANDOM-PERMUTATION)."""
    return np.argsort(draw(key, np.arange(length)), kind="stable")


class Draws:
    """One stream of draws, taken in turn: for a simulation, which makes hundreds in a fixed order."""

    def __init__(self, key: Keys) -> None:
        self._keys = (derive(key, turn) for turn in count())

    def key(self) -> Keys:
        return next(self._keys)

    def number(self, low: float, high: float) -> float:
        return float(self.uniform(low, high))

    def uniform(self, low: ArrayLike, high: ArrayLike, *shape: int) -> Floats:
        shares = uniform(self.key(), np.arange(np.prod(shape, dtype=int))).reshape(shape)
        return np.asarray(np.add(low, np.subtract(high, low) * shares))

    def normal(self, mean: ArrayLike, deviation: ArrayLike, *shape: int) -> Floats:
        scores = normal(self.key(), np.arange(np.prod(shape, dtype=int))).reshape(shape)
        return np.asarray(np.add(mean, np.multiply(deviation, scores)))
