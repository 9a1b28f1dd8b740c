import numpy as np

from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.clm import voters, voting


def with_means(change):
    """Changes the inputs of `accumulate_votes` by changing every leaf's mean."""

    def changed(tree):
        return tree | {"means": {path: change(np.array(mean)) for path, mean in tree["means"].items()}}

    return lambda given: {"forests": [list(map(changed, trees)) for trees in given["forests"]]}


MUTANTS = [
    edited(
        "steps-from-the-edge",
        "search_grid",
        "VOTE-STEP",
        "The steps start at −d_search, not at the centre.",
        voters.search_grid,
        "-(d_search // step), d_search // step + 1) * step",
        "-d_search, d_search + 1, step)",
    ),
    edited(
        "no-root",
        "vote_weights",
        "VOTE-WEIGHTED",
        "The weight is 1/|S|, without the square root.",
        voting.vote_weights,
        "np.sqrt(",
        "(",
    ),
    edited(
        "correlation-sign",
        "gaussian_votes",
        "VOTE-GAUSSIAN",
        "S_xy has the wrong sign in S⁻¹.",
        voting.gaussian_votes,
        "[yy, -xy, xx]",
        "[yy, xy, xx]",
    ),
    edited(
        "not-normalised",
        "gaussian_votes",
        "VOTE-GAUSSIAN-WINDOW",
        "A vote is the Gaussian density, not scaled to sum to 1 over its cells.",
        voting.gaussian_votes,
        "density.sum(axis=(0, 1))",
        "2 * np.pi / np.sqrt(a * c - b * b)",
    ),
    with_inputs(
        "vote-sign",
        "accumulate_votes",
        "VOTE-TARGET",
        "Votes go to z + d̄. A leaf leads from the point to the patch, so they belong at z − d̄.",
        with_means(np.negative),
    ),
    with_inputs(
        "x-and-y-swapped",
        "accumulate_votes",
        "VOTE-TARGET",
        "A leaf's x and y are swapped.",
        with_means(np.flip),
    ),
    with_inputs(
        "targets-truncated",
        "accumulate_votes",
        "VOTE-UNIT",
        "A vote's target is rounded down, not to the nearest cell.",
        with_means(np.ceil),
    ),
    with_inputs(
        "halves-up",
        "accumulate_votes",
        "VOTE-HALVES",
        "A target midway between cells is rounded up, not by the even rule.",
        with_means(lambda mean: mean - (mean % 1 == 0.5) / 4),
    ),
    with_inputs(
        "always-unit",
        "accumulate_votes",
        "VOTE-WEIGHTED",
        "The voting style is ignored: every vote is a unit vote.",
        lambda given: {"stage": given["stage"] | {"voting": "unit"}},
    ),
    edited(
        "even-patch-centre",
        "accumulate_votes",
        "HAAR-CENTRE",
        "An even patch reaches further right and down, not left and up.",
        voters.reach_leaves,
        "stage.w_patch // 2",
        "(stage.w_patch - 1) // 2",
    ),
    edited(
        "window-halves-to-even",
        "gaussian_votes",
        "VOTE-GAUSSIAN-WINDOW",
        "The window's centre rounds halves to even, not up.",
        voting.gaussian_votes,
        "nearest_pixels(targets[batch])",
        "np.rint(targets[batch]).astype(np.intp)",
    ),
]
