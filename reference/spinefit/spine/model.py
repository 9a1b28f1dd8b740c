"""A trained model: for each level a shape model over its neighbours, and the forests that vote for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from spinefit.arrays import Floats, short_repr
from spinefit.clm.voters import Voters
from spinefit.layout import Facing, Layout
from spinefit.shape.model import ShapeModel
from spinefit.spine.settings import Settings


@dataclass(frozen=True)
class Place:
    """Where a shape lies in the mean training image."""

    factor: complex  # of the similarity from the shape's frame, in image diagonals
    shift: complex  # from the image's centre, in diagonals
    unit_mm: float  # the length of the shape's unit; NaN if unknown


@dataclass(frozen=True)
class LevelModel:
    covered: tuple[int, ...]  # the level and its neighbours, as positions in the layout
    shape: ShapeModel  # upright; the unit is the RMS distance of points from their vertebra's centroid
    anchors: Floats  # (covered, 2) where clicks fall on the mean shape
    click_error: float  # their standard deviation about the true centres, in x and in y
    place: Place


@dataclass(frozen=True)
class HoldoutScore:
    """Mean errors on patients that a first model did not learn from."""

    n_images: int
    unit: str
    start_error: float
    fit_error: float


@dataclass(frozen=True)
class Chain:
    """How the centres of a spine follow each other, in units of its vertebrae's RMS radius."""

    levels: tuple[int, ...]
    steps: Floats  # (levels - 1, 2) the mean offset of each centre from the one above
    spreads: Floats  # (levels - 1, 2) its standard deviation
    place: Place  # of that unit, in the image's own axes
    # (levels, 2) the mean and the deviation of each centre's y, as shares of the image's rows.
    framing: Floats | None  # a model of format 1 has none
    ends_at_sacrum: bool = False  # whether no vertebra follows the last level
    format: int = 3  # of the model file that it was made for, which says what its forests have learnt


@dataclass(frozen=True)
class Calibration:
    """What fits of held-back patients showed about errors, in units of a vertebra's RMS radius."""

    # (2, features + 1), for a vertebra with several fits and with one: the features' weights, then a constant
    error: Floats  # in the log error of a fit that has not failed
    risk: Floats  # two such arrays for the log odds of failure: if clicks confirm the fit, and if not
    failure: float  # the error above which a fit has failed
    failed_error: float  # the median error of those that have, near the spine
    usual_support: float  # the median log support of a fit from sound clicks
    stray_support: float  # and of a fit off the spine
    # The next three are of normalised support, which is 1 for a usual fit and 0 off the spine.
    mirrored_likeness: float  # the most that a mirrored image is likely to reach
    least_support: float  # with less, one vertebra is unlike the training images
    facing_margin: float  # by which a mirrored search must win; 0 if front and back cannot be told apart
    faces_both_ways: bool  # whether the training images did
    search_share: float  # of the way from the start to the search's points; under 1 if searching did harm


@dataclass(frozen=True)
class SpineModel:
    layout: Layout
    settings: Settings
    seed: int
    n_images: int
    level_models: Mapping[int, LevelModel]  # by position in the layout
    voters: Mapping[tuple[int, int], Voters]  # by owner and stage; a stored model reads them on demand
    normal_ratios: Floats
    chain: Chain | None = None
    calibration: Calibration | None = None
    held_back: HoldoutScore | None = None
    simulated: bool = False  # it has seen no real image, so the errors that it measured mean nothing
    # For a layout of four corners, a model that sees the endplates' middles. `load_model` supplies it.
    six_point: "SpineModel | None" = None

    __repr__ = short_repr

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What the search works out from the model, once."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "derived"}

    @property
    def facing(self) -> Facing | None:
        """The way that its shapes face, which is that of most training images."""
        own = next(iter(self.level_models.values()))
        return self.layout.part(own.covered).facing(own.shape.mean)

    @property
    def has_facing_forest(self) -> bool:
        return self.chain is not None and self.chain.format >= 3

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of the vertebrae that it fits."""
        return tuple(self.layout.names[level] for level in self.level_models)
