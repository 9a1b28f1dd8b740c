"""Whether the sacrum follows the last level, which anchors the count.

The sacrum's first segment looks like a vertebra, but has little or no disc under it. So an outline that is
fitted there finds far fewer votes for its lower endplate than the vertebra above it does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats, Image, to_complex, to_points
from spinefit.geometry.similarity import fit_similarity
from spinefit.layout import Vertebra
from spinefit.spine.coverage import voting_sites
from spinefit.spine.detection.settling import search_until_settled
from spinefit.spine.model import SpineModel
from spinefit.spine.posterior.vote_density import as_density, log_vote_support
from spinefit.spine.search import Search
from spinefit.spine.visibility import unseen_points

PASSES = 3  # of the search beyond the last level
LEAST_DROP = 0.6  # of log support, which three quarters of the patients must show for a sacrum to be learnt
LEAST_PATIENTS = 3
# Shares of the usual drop: under the first another vertebra follows, and over the second the sacrum.
LUMBAR, SACRAL = 0.35, 0.6


@dataclass(frozen=True)
class SpineEnd:
    """By how much the log support of the lower endplate drops from each vertebra to the next."""

    drop_above: float  # from the level above the last to the last
    drop_below: float  # from the last to whatever lies under it
    centre_below: Floats  # (2,) of that


def usual_drop(ends: Sequence[SpineEnd]) -> float:
    """The drop under the last level of rightly named spines, or 0 if they show no sacrum there."""
    drops = [end.drop_below for end in ends]
    if len(drops) < LEAST_PATIENTS or np.quantile(drops, 0.25) < LEAST_DROP:
        return 0.0
    return float(np.median(drops))


def judge_end(model: SpineModel, image: Image, found: Search) -> SpineEnd | None:
    """`inspect_end` with its drops as shares of the usual one. None if the model knows of no sacrum."""
    usual = model.chain.sacrum_drop if model.chain else 0
    end = inspect_end(model, image, found) if usual else None
    return end and SpineEnd(end.drop_above / usual, end.drop_below / usual, end.centre_below)


def inspect_end(model: SpineModel, image: Image, found: Search) -> SpineEnd | None:
    """Fit the last two levels again, one vertebra further down.

    None if either was not fitted, or if the image does not show what lies under them.
    """
    layout, last = model.layout, len(model.layout.vertebrae) - 1
    if not model.settings.share_forests or not {last - 1, last} <= set(found.levels):
        return None
    upper, lower = to_complex(layout.centres(found.points))[-2:]
    corners = found.points[[vertebra.corners for vertebra in layout.vertebrae[-2:]], :]
    bend = fit_similarity(corners[0], corners[1], rigid=True).factor
    centres = np.full((last + 1, 2), np.nan)
    centres[-2:] = to_points(np.array([lower, lower + bend * (lower - upper)]))
    beyond = search_until_settled(model, image, centres, None, PASSES)

    endplate = layout.indices([last])[_on_lower_endplate(layout.vertebrae[last])]
    radius = layout.radii(found.points)[last:]
    outside, blank = unseen_points(image, beyond.points[endplate], radius)
    # A collimator's edge can pass for an endplate, so the place where one was expected is tested too.
    expected = centres[-1] + to_points(bend * (to_complex(found.points[endplate]) - lower))
    if (outside | blank | unseen_points(image, expected, radius)[1]).mean() > 0.5:
        return None
    above, own, below = (
        _endplate_support(model, *each) for each in ((found, last - 1), (found, last), (beyond, last))
    )
    return SpineEnd(above - own, own - below, layout.centres(beyond.points)[last])


def _endplate_support(model: SpineModel, found: Search, level: int) -> float:
    """The mean log support of the last stage's sites on a vertebra's lower endplate."""
    vertebra, last_stage = model.layout.vertebrae[level], found.levels[level][-1]
    blends = voting_sites(len(vertebra.outline), last_stage.voters.stage)
    sites = blends @ to_complex(found.points[list(vertebra.outline)])
    shares = blends @ _on_lower_endplate(vertebra)
    return float(log_vote_support(as_density([last_stage.votes]), sites)[shares > shares.max() - 1e-9].mean())


def _on_lower_endplate(vertebra: Vertebra) -> Bools:
    """Which points of the outline lie from one lower corner to the other, on the side away from the top."""
    top, _, *corners = map(vertebra.outline.index, vertebra.corners)
    from_top = (np.arange(len(vertebra.outline)) - top) % len(vertebra.outline)
    return np.asarray((from_top >= from_top[corners].min()) & (from_top <= from_top[corners].max()))
