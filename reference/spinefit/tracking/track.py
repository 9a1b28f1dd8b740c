"""What tracking gives: outlines on every frame and, from OTRF, one solid shape with its rigid poses."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Ints, short_repr, to_complex, to_points
from spinefit.layout import Facing, Layout
from spinefit.tracking.outlines import place

METHODS = ("otrf", "kalman", "asm")
RADIOGRAPHS = 5  # up to this many frames are taken for separate exposures, with any motion between them


class Flag(StrEnum):
    """Why the tracker flags an outline. The values complete "L4 is ..."."""

    OUT_OF_VIEW = "out of view"
    LOST = "lost"
    IMPLAUSIBLE = "where no spine could put it"
    UNRECONCILED = "between two drawings that disagree"
    UNREADABLE = "marked unreadable"


@dataclass(frozen=True)
class Solid:
    """The outline that all frames share, and where each frame has it (TRACK-POSE).

    shape: (n, 2), each vertebra about the origin.
    poses: (frames, vertebrae, 3) as x, y and angle, in radians and clockwise on the screen.
    scales: (frames, vertebrae), the magnification since the first complete drawing. None stands for 1.
    A point z of the shape lies at scale exp(i angle) z + x + iy.
    """

    shape: Floats
    poses: Floats
    scales: Floats | None = None

    def points(self, layout: Layout) -> Floats:
        """The outlines in every frame: (frames, n, 2)."""
        points = np.empty((len(self.poses), layout.n_points), complex)
        for level in range(len(layout.vertebrae)):
            indices, scales = layout.indices([level]), None if self.scales is None else self.scales[:, level]
            points[:, indices] = place(self.poses[:, level], to_complex(self.shape[indices]), scales)
        return to_points(points)


@dataclass(frozen=True)
class VoteTally:
    """One iteration's votes on a vertebra's n landmarks, in the vertebra's own frame.

    places: (n, displacements), as x + iy. counts: (n, displacements). chosen: (n,) indices of places.
    """

    places: Complexes
    counts: Ints
    chosen: Ints


@dataclass(frozen=True)
class Track:
    """Outlines through a clip, in square pixels.

    points: (frames, n, 2); NaN for a vertebra that no annotation has.
    lost, out_of_view: (frames, vertebrae). Out of view is beyond the frame, or behind the collimator.
    Only from OTRF: `solid`; `errors`, (frames, vertebrae, 2) standard errors of a vertebra's change of place
    and of angle since the first complete drawing, in pixels and radians; and `view_change`, (frames,
    vertebrae), which grows from 0 as a vertebra turns out of the plane.
    doubts: why a model doubts a vertebra's outline, by its name. It is then flagged in every frame.
    exclusions: the (frames, vertebrae) that are flagged for each further cause.
    Not stored: the points before smoothing over time, which show the noise, and each level's votes.
    """

    method: str
    layout: Layout
    points: Floats
    lost: Bools
    out_of_view: Bools
    solid: Solid | None = None
    unsmoothed: Floats | None = None
    tallies: Mapping[int, tuple[VoteTally, ...]] = field(default_factory=dict)
    errors: Floats | None = None
    view_change: Floats | None = None
    doubts: Mapping[str, str] = field(default_factory=dict)
    exclusions: Mapping[Flag, Bools] = field(default_factory=dict)

    __repr__ = short_repr

    @property
    def scales(self) -> Floats | None:
        """(frames, vertebrae) magnifications, by which lengths must be divided. None stands for 1."""
        return self.solid.scales if self.solid else None

    @property
    def points_at_one_scale(self) -> Floats:
        """As if the magnification never changed. Each frame shrinks towards the spine's mean place."""
        if self.scales is None or not self.solid:
            return self.points
        poses, middle = self.solid.poses.copy(), np.nanmean(self.solid.poses[..., :2], axis=(0, 1))
        poses[..., :2] = middle + (poses[..., :2] - middle) / np.nanmean(self.scales, axis=1)[:, None, None]
        return Solid(self.solid.shape, poses).points(self.layout)

    @property
    def of_radiographs(self) -> bool:
        """Whether the frames are too few to be a clip, so that their order says nothing of the motion."""
        return len(self.points) <= RADIOGRAPHS

    @property
    def doubtful(self) -> Bools:
        """(frames, vertebrae): the vertebrae that have `doubts`."""
        return np.broadcast_to([name in self.doubts for name in self.layout.names], self.lost.shape)

    @property
    def flagged(self) -> Bools:
        """(frames, vertebrae): where the outline must not be used."""
        return np.asarray(np.any([self.doubtful, *self.causes.values()], axis=0))

    @cached_property
    def causes(self) -> dict[Flag, Bools]:
        """The (frames, vertebrae) flags other than `doubts`. An outline has only the first that applies."""
        causes = {Flag.OUT_OF_VIEW: self.out_of_view, Flag.LOST: self.lost, **self.exclusions}
        counts = np.cumsum([*causes.values()], axis=0)
        return {cause: causes[cause] & (count == 1) for cause, count in zip(causes, counts, strict=True)}

    @property
    def facing(self) -> Facing | None:
        return self.layout.facing(self.points)
