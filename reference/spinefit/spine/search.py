"""What a search of one image gives, whichever method made it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Bools, Floats, known
from spinefit.clm.fitting import StageFit
from spinefit.clm.voters import Voters
from spinefit.clm.voting import Votes
from spinefit.spine.model import SpineModel


@dataclass(frozen=True)
class LevelStage:
    """One level at one stage."""

    voters: Voters
    votes: Votes
    points: Floats  # (n, 2) in the image: all that the level's model covers, as the stage left them
    matching: StageFit | None = None  # if Algorithm 1 estimated


@dataclass(frozen=True)
class SearchRecord:
    """What the posterior estimator was given, from which a trace repeats its steps."""

    clicks: Floats  # (vertebrae, 2) the user's, or the finder's centres
    spacing_mm: float | None
    click_sd_factor: float
    votes: tuple[Mapping[int, Votes], ...]  # of each stage, by vertebra


@dataclass(frozen=True)
class Search:
    """Points are (n, 2) in the layout's numbering, and NaN for a vertebra that was not fitted."""

    start: Floats
    stage_points: tuple[Floats, ...]  # after each stage
    levels: Mapping[int, tuple[LevelStage, ...]]  # each fitted level's stages
    fracture_log_odds: Floats | None = None  # (vertebrae,) NaN where a fracture was not weighed
    record: SearchRecord | None = None

    @property
    def points(self) -> Floats:
        return self.stage_points[-1]


def wanted_vertebrae(clicks: Floats) -> Bools:
    """Those of (vertebrae, 2) clicks that are given or, if none is, all."""
    clicked = known(clicks)
    return clicked if clicked.any() else np.ones_like(clicked)


def levels_to_fit(model: SpineModel, clicks: Floats) -> list[int]:
    """The trained levels that have a click or, if no vertebra has one, all of them (SPINE-LEVELS)."""
    wanted = wanted_vertebrae(clicks)
    return [level for level in model.level_models if wanted[level]]
