"""How trees grow, a forest as flat arrays, and the walk from its roots to its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from spinefit.arrays import Bools, Floats, Ints

Splitter = Literal["best", "random"]  # every threshold of a feature, as in the paper, or one

MAX_DEPTH = 62  # a node's path must fit 64 bits
MAX_TREE_SAMPLES = 60_000  # a sample's row must fit the 16 spare bits of a sort key
MAX_FEATURE = 16_383  # features are whole numbers within ± this, so that differences fit 16 bits

MAX_PACKED_NODES = 2**21 - 1
MAX_OFFSET = 2**26  # the largest feature offset that fits a 64-bit word beside that many nodes
_VALUE_BITS = 16  # of a feature's value
_STEPS_BETWEEN_SWEEPS = 5  # a sweep drops the walkers that have reached a leaf


@dataclass(frozen=True)
class TreeSettings:
    n_feat: int  # features tried at a node
    n_min: int = 1  # N_min: the fewest samples in a leaf, repeats included
    max_depth: int = 30  # D_max; the root has depth 0
    epsilon: float = 1.0  # added to both variances, in the targets' units squared
    splitter: Splitter = "best"


@dataclass(frozen=True)
class Forest:
    """Nodes are listed a depth at a time, across all trees, so the first n_trees are the roots.

    The children of the k-th split are nodes n_trees + 2k (feature < threshold) and n_trees + 2k + 1.
    A model file stores them in this order (MODEL-NODES).
    """

    is_split: Bools  # (nodes,)
    feature: Ints  # (splits,) index into the pool
    threshold: Ints  # (splits,)
    mean: Floats  # (leaves, 2) of the targets, in node order
    covariance: Floats  # (leaves, 3) xx, xy and yy of Σ + εI, or (0, 3) where nothing needs them

    @property
    def n_trees(self) -> int:
        return len(self.mean) - len(self.feature)


@dataclass(frozen=True)
class Forests:
    """Forests with the same number of trees, their arrays laid end to end."""

    arrays: Forest
    n_splits: Ints  # (forests,)

    @staticmethod
    def join(forests: Sequence[Forest]) -> "Forests":
        parts = (np.concatenate([getattr(f, field.name) for f in forests]) for field in fields(Forest))
        return Forests(Forest(*parts), np.array([len(forest.feature) for forest in forests]))

    def __len__(self) -> int:
        return len(self.n_splits)

    def span(self, start: int, stop: int) -> Forest:
        """Views of the arrays of forests start to stop - 1."""
        whole, ends = self.arrays, np.array([start, stop])
        splits = np.array([self.n_splits[:start].sum(), self.n_splits[:stop].sum()])
        leaves = splits + ends * (whole.n_trees // len(self))
        nodes, tests, tips = slice(*(splits + leaves)), slice(*splits), slice(*leaves)
        return Forest(
            whole.is_split[nodes],
            whole.feature[tests],
            whole.threshold[tests],
            whole.mean[tips],
            whole.covariance[tips],
        )


@dataclass(frozen=True)
class WalkTable:
    """One or more forests, packed so that a step down a tree is two gathers and a few shifts.

    A node's word holds, from the top: its feature's offset, its left child, and 2**16 - threshold.
    Adding a feature's value carries one into the child exactly when value ≥ threshold.
    A leaf is its own child and never carries, so it has room for its own index in place of an offset.
    """

    words: Ints  # (nodes,)
    node_bits: int
    roots: Ints  # (forests, trees)


def pack(forests: Sequence[Forest], offsets: Ints) -> WalkTable:
    """offsets: (pool,) where each feature's value lies, counted from a walker's position."""
    sizes = np.array([len(forest.is_split) for forest in forests])
    firsts, node_bits = np.cumsum(sizes) - sizes, int(sizes.sum()).bit_length()
    if max(int(offsets.max()).bit_length(), node_bits) + node_bits + _VALUE_BITS > 63:
        raise ValueError("the forest and the image that it searches are too large together")
    words = (np.arange(sizes.sum()) << _VALUE_BITS) + 2 ** (_VALUE_BITS - 1)
    leaves = np.flatnonzero(~np.concatenate([forest.is_split for forest in forests]))
    words[leaves] += np.arange(len(leaves)) << (node_bits + _VALUE_BITS)
    shifted = offsets.astype(np.int64) << (node_bits + _VALUE_BITS)
    for first, forest in zip(firsts, forests, strict=True):
        left = first + forest.n_trees + 2 * np.arange(len(forest.feature))
        tests = shifted.take(forest.feature) + ((left + 1) << _VALUE_BITS) - forest.threshold
        words[first + np.flatnonzero(forest.is_split)] = tests
    roots = firsts[:, None] + np.arange(forests[0].n_trees)
    return WalkTable(words, node_bits, roots)


def walk(table: WalkTable, values: Ints, nodes: Ints, positions: Ints) -> Ints:
    """The leaf that each walker reaches from its node (TREE-WALK).

    A walker is one patch on its way down one tree. values: flat. nodes, positions: (walkers,).
    """
    words, offset_shift, node_mask = table.words, table.node_bits + _VALUE_BITS, 2**table.node_bits - 1
    leaves, walkers = np.empty_like(nodes), np.arange(len(nodes))
    while len(nodes):
        for _ in range(_STEPS_BETWEEN_SWEEPS):
            before, word = nodes, words.take(nodes, mode="wrap")  # the fastest mode
            where = word >> offset_shift
            where += positions
            word += values.take(where, mode="clip")  # a leaf's word holds no offset
            word >>= _VALUE_BITS
            word &= node_mask
            nodes = word
        leaves[walkers] = nodes
        going = np.flatnonzero(nodes != before)
        nodes, positions, walkers = nodes.take(going), positions.take(going), walkers.take(going)
    return words.take(leaves) >> offset_shift


def find_leaves(forest: Forest, features: Ints, trees: Ints | None = None, rows: Ints | None = None) -> Ints:
    """Indices into `forest.mean` for (rows, pool) features: (n_trees, rows).

    Given `trees` and `rows`, which broadcast, only those pairs are walked and the result has their shape.
    """
    trees = np.arange(forest.n_trees)[:, None] if trees is None else trees
    trees, rows = np.broadcast_arrays(trees, np.arange(len(features)) if rows is None else rows)
    pool = features.shape[1]
    table = pack([forest], np.arange(pool))
    leaves = walk(table, features.astype(np.int16).ravel(), trees.ravel(), rows.ravel() * pool)
    return leaves.reshape(trees.shape)
