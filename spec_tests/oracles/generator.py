"""docs/spec/random.md, in Python's own integers."""

import math

MODULUS = 2**64


def draw(key, counter):
    z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % MODULUS
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 % MODULUS
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB % MODULUS
    return z ^ (z >> 31)


def derive(key, *parts):
    for part in parts:
        key = draw(key, part)
    return key


def uniform(key, counter):
    return (draw(key, counter) >> 11) / 2**53


def symmetric(key, counter):
    return 2 * uniform(key, counter) - 1


def integer(key, counter, bound):
    return ((draw(key, counter) >> 32) * bound) >> 32


def normal(key, counter):
    u, v = uniform(key, 2 * counter), uniform(key, 2 * counter + 1)
    return math.sqrt(-2 * math.log(1 - u)) * math.cos(2 * math.pi * v)


def permutation(key, length):
    return sorted(range(length), key=lambda index: draw(key, index))
