"""The generator."""

from spinefit import random
from spinefit.arrays import Ints
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.random import Keys

AREA = Area("random", "rfrv-clm")


@AREA.operation("ours", EXACT)
def random_draws(key: Keys, counters: Keys) -> Plain:
    return {"draws": random.draw(key, counters)}


@AREA.operation("ours", EXACT)
def derive_key(key: Keys, parts: Keys) -> Plain:
    return {"key": random.derive(key, *parts)}


@AREA.operation("ours", 1e-12)
def random_uniform(key: Keys, counters: Ints) -> Plain:
    return {"uniform": random.uniform(key, counters), "symmetric": random.symmetric(key, counters)}


@AREA.operation("ours", EXACT)
def random_integers(key: Keys, counters: Ints, bound: int) -> Plain:
    return {"integers": random.integers(key, counters, bound)}


@AREA.operation("ours", float32=SINGLE)
def random_normal(key: Keys, counters: Ints) -> Plain:
    return {"normal": random.normal(key, counters)}


@AREA.operation("ours", EXACT)
def random_permutation(key: Keys, length: int) -> Plain:
    return {"permutation": random.permutation(key, length)}
