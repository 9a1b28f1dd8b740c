"""What a caller gives the tracker, checked, and gathered by vertebra."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arguments import checked_image, checked_numbers, checked_points
from spinefit.arrays import Complexes, Floats, Image, to_complex
from spinefit.errors import InputError
from spinefit.layout import Layout
from spinefit.parallel import Progress
from spinefit.tracking.models import OutlinedWindow
from spinefit.tracking.motion.follower import Footage
from spinefit.tracking.motion.patches import bone_of
from spinefit.tracking.outlines import centred, fit_poses, radius_of, unplace, winding
from spinefit.tracking.profiles import STEPS_PER_RADIUS
from spinefit.tracking.windows import Window, cut_window, in_view

LEAST_RADIUS = 3.0  # pixels
MOST_REACH = 6.0  # of a point from its vertebra's centre, in median radii

OtherImages = Iterable[tuple[Image, Floats]]  # images from elsewhere, each with its points


@dataclass(frozen=True)
class CheckedFrames(Sequence[Image]):
    """Checks each frame when it is read, so that a clip which loads on demand is not read once more.

    part: the indices of the frames to keep, if not all.
    """

    frames: Sequence[Image]
    part: range | None = None

    def __post_init__(self) -> None:
        given: object = self.frames
        if not (getattr(given, "ndim", 0) or isinstance(given, Sequence)) or isinstance(given, str):
            raise InputError(f"frames must be a sequence of images, not of type {type(given).__name__}")
        if not len(self.frames):
            raise InputError("there are no frames")

    def __len__(self) -> int:
        return len(self.part or self.frames)

    def __getitem__(self, index: Any) -> Any:
        index = self.part[index] if self.part else index
        return checked_image(self.frames[index], f"frame {index}")


@dataclass(frozen=True)
class AnnotatedVertebra:
    """A vertebra to track.

    level: its index in the layout. drawn: its outline on each annotated frame, by the frame's index.
    others: its outlines on images from elsewhere.
    """

    level: int
    drawn: Mapping[int, Complexes]
    others: Sequence[OutlinedWindow]

    @property
    def first_shape(self) -> Complexes:
        """The earliest annotation about its centre, which fixes the vertebra's own frame (TRACK-POSE)."""
        return centred(self.drawn[min(self.drawn)])

    def drawn_on(self, windows: Sequence[Window]) -> list[OutlinedWindow]:
        return [OutlinedWindow(windows[f], outline) for f, outline in self.drawn.items()]

    def mean_shape(self, poses: Floats, scales: Floats | None = None) -> Complexes:
        """TRACK-MEAN-SHAPE: the mean of the annotations, each seen from the vertebra's pose in its frame."""
        seen = [unplace(poses[f], z) / (1 if scales is None else scales[f]) for f, z in self.drawn.items()]
        return np.asarray(np.mean(seen, axis=0))


Vertebrae = Sequence[AnnotatedVertebra]


def _checked_times(times: ArrayLike | None, count: int) -> Floats:
    """Each frame's time. Without any, the frames are evenly spaced."""
    if times is None:
        return np.arange(count, dtype=float)
    seconds = checked_numbers(times, (count,), "times")
    if np.isnan(seconds).any() or (np.diff(seconds) <= 0).any():
        raise InputError("times must grow from each frame to the next")
    return seconds


def gather_vertebrae(
    frames: Sequence[Image], annotations: Mapping[int, Floats], layout: Layout, others: OtherImages
) -> Vertebrae:
    """The vertebrae that some annotation has, from the top."""
    if not isinstance(annotations, Mapping):
        raise InputError("annotations must map a frame's index to its points, as {0: points} does")
    if not annotations or not all(isinstance(f, Integral) and 0 <= f < len(frames) for f in annotations):
        raise InputError(f"one frame or more must be annotated, among frames 0 to {len(frames) - 1}")
    outlines = {
        int(f): _outlines(annotations[f], layout, frames[f], f"the annotation of frame {f}")
        for f in sorted(annotations)
    }
    elsewhere = _outlined_windows(others, layout)
    vertebrae = []
    for level, name in enumerate(layout.names):
        drawn = {index: found[level] for index, found in outlines.items() if level in found}
        if len({winding(outline).item() for outline in drawn.values()}) > 1:
            raise InputError(f"the points of {name} run clockwise in some annotations and not in others")
        if drawn:
            vertebrae.append(AnnotatedVertebra(level, drawn, elsewhere[level]))
    if not vertebrae or not any(len(found) == len(vertebrae) for found in outlines.values()):
        raise InputError("one annotated frame must outline every vertebra that is to be tracked")
    return vertebrae


def footage_of(
    frames: Sequence[Image], times: ArrayLike | None, vertebrae: Vertebrae, layout: Layout, progress: Progress
) -> Footage:
    """What the search for poses needs of the annotations."""
    radius, bones = float(np.median([radius_of(vertebra.first_shape) for vertebra in vertebrae])), []
    poses = {f: np.full((len(vertebrae), 3), np.nan) for vertebra in vertebrae for f in vertebra.drawn}
    for k, vertebra in enumerate(vertebrae):
        shape, numbering = vertebra.first_shape, layout.vertebrae[vertebra.level]
        if np.abs(shape).max() > MOST_REACH * radius:
            raise InputError(f"{numbering.name} has points far from the rest, or is far too large")
        bones.append(bone_of(shape, numbering))
        for f, outline in vertebra.drawn.items():
            poses[f][k] = fit_poses(shape, outline)
    return Footage(frames, _checked_times(times, len(frames)), bones, poses, radius, progress)


def _outlined_windows(others: OtherImages, layout: Layout) -> list[list[OutlinedWindow]]:
    """For each level, the parts of other images that show it."""
    expected = "others must be pairs of an image and its points"
    if not isinstance(others, Iterable):
        raise InputError(expected)
    by_level: list[list[OutlinedWindow]] = [[] for _ in layout.vertebrae]
    for number, pair in enumerate(others):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(expected)
        image = checked_image(pair[0], f"the image of others[{number}]")
        for level, outline in _outlines(pair[1], layout, image, f"the points of others[{number}]").items():
            radius = radius_of(outline)
            window = cut_window(image, outline, radius, radius / STEPS_PER_RADIUS)
            by_level[level].append(OutlinedWindow(window, outline))
    return by_level


def _outlines(points: Floats, layout: Layout, image: Image, name: str) -> dict[int, Complexes]:
    """An annotation's vertebrae, by level."""
    points = checked_points(points, (layout.n_points,), name)
    rows, columns = image.shape
    outlines = {}
    for level in np.flatnonzero(layout.present(points)).tolist():
        outline = outlines[level] = to_complex(points[layout.indices([level])])
        if not in_view(outline, image.shape).any() or radius_of(outline) > max(rows, columns):
            raise InputError(f"{layout.names[level]} is drawn outside its image of {columns} × {rows} pixels")
        if len(outline) < 3 or radius_of(outline) < LEAST_RADIUS:
            raise InputError(f"{layout.names[level]} needs three points or more, several pixels apart")
    return outlines
