"""What a real X-ray beam does to a clip: magnification, parallax, scatter, and things in its way."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats
from spinefit.geometry.similarity import Similarity
from spinefit.phantom.painting import paint_rod, soft_step

SLABS_MM = (-14.0, 0.0, 14.0)  # a cone beam sees a vertebra as slabs this far from its middle plane


@dataclass(frozen=True)
class Beam:
    """The default is a parallel beam with nothing in its way, in which bones move exactly rigidly.

    source_mm: the source's distance. Near and far sides of a vertebra then shift apart as it moves.
    sway_mm: how far the patient sways towards the source, which magnifies the spine.
    lean_deg: how far the trunk leans towards it, which opens the endplates.
    scatter: the scattered light, as a share of the mean direct light.
    ribs, wire: whether these stand still across the spine.
    collimator_mm: how far in front of the top vertebra's centre, at the start, the beam is cut off.
    """

    source_mm: float = np.inf
    sway_mm: float = 0.0
    lean_deg: float = 0.0
    scatter: float = 0.0
    ribs: bool = False
    wire: bool = False
    collimator_mm: float = np.inf

    @property
    def slabs_mm(self) -> tuple[float, ...]:
        return SLABS_MM if self.source_mm < np.inf or self.lean_deg else (0.0,)


PARALLEL = Beam()


def projection(beam: Beam, extent: float, above_mm: float, slab_mm: float, axis: complex) -> Similarity:
    """How a slab of a vertebra is seen, in mm at the spine's usual distance.

    extent: the share of the sway and the lean that is reached. above_mm: the vertebra's height above the
    lowest one, about which the trunk leans. axis: where the central ray meets the spine's plane.
    """
    lean = np.sin(np.radians(beam.lean_deg * extent))
    nearer_mm = beam.sway_mm * extent + above_mm * lean + slab_mm
    magnification = 1 / (1 - nearer_mm / beam.source_mm)
    return Similarity(magnification, axis * (1 - magnification) + 1j * slab_mm * lean * magnification)


def paint_obstacles(density: Floats, beam: Beam, top: Similarity) -> None:
    """top: the first pose of the top vertebra, from mm in its own frame to pixels."""
    if beam.ribs:
        for drop in (-10, 26, 62):
            ends = top(np.array([[45.0, drop - 35], [-80, drop + 55]]))
            paint_rod(density, ends, 6 * top.scale, 0.1, 0.8 * top.scale, 0.06)
    if beam.wire:
        paint_rod(density, top(np.array([[-6.0, -60], [8, 200]])), 0.7 * top.scale, 1.2, 0.5, 0.02)


def detected_light(direct: Floats, beam: Beam, top: Similarity) -> Floats:
    """With the scatter, and dark beyond the collimator. The patient faces left."""
    inside = np.arange(direct.shape[1]) - (top.shift.real - beam.collimator_mm * top.scale)
    light = (direct + beam.scatter * direct.mean()) / (1 + beam.scatter)
    return np.asarray(light * (1 - 0.97 * soft_step(-inside, 1)), direct.dtype)
