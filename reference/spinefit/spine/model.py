"""A trained model: for each level a shape model over its neighbours, and the forests that vote for it."""

from collections.abc import Mapping
from dataclasses import dataclass

from spinefit.arrays import Floats
from spinefit.clm.voters import Voters
from spinefit.layout import Layout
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
class HeldBack:
    """Mean errors on patients that a trial model did not learn from."""

    n_images: int
    unit: str
    start_error: float
    fit_error: float


@dataclass(frozen=True)
class SpineModel:
    layout: Layout
    settings: Settings
    seed: int
    n_images: int
    level_models: Mapping[int, LevelModel]  # by position in the layout
    voters: Mapping[tuple[int, int], Voters]  # by owner and stage; a stored model reads them on demand
    normal_ratios: Floats
    held_back: HeldBack | None = None

    @property
    def levels(self) -> tuple[str, ...]:
        """The names of the vertebrae that it fits."""
        return tuple(self.layout.names[level] for level in self.level_models)
