"""Track a clip: follow the vertebrae coarsely, then outline them by one of the three methods."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spinefit import random
from spinefit.arguments import checked_type
from spinefit.arrays import Bools, Floats, Image, Ints, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.polygons import crosses_itself
from spinefit.layout import Layout
from spinefit.parallel import Progress, no_progress
from spinefit.tracking.annotations import (
    AnnotatedVertebra,
    CheckedFrames,
    checked_times,
    drawn_poses,
    gather_vertebrae,
    median_radius,
)
from spinefit.tracking.asm import fit_asm, has_strayed
from spinefit.tracking.kalman import smooth_outlines
from spinefit.tracking.models import OutlinedWindow
from spinefit.tracking.motion.corrections import correct
from spinefit.tracking.motion.following import Followed, cut_windows, follow
from spinefit.tracking.motion.losing import find_implausible
from spinefit.tracking.motion.patches import bone_of
from spinefit.tracking.motion.registration import Registered, register
from spinefit.tracking.otrf import vote_on_shape
from spinefit.tracking.outlines import place
from spinefit.tracking.track import METHODS, Flag, Solid, Track
from spinefit.tracking.windows import out_of_view


def track_clip(
    frames: Sequence[Image],
    annotations: Mapping[int, Floats],
    layout: Layout,
    method: str = "otrf",
    others: Iterable[tuple[Image, Floats]] = (),
    vote: bool = True,
    progress: Progress = no_progress,
    times: Sequence[float] | Floats | None = None,
) -> Track:
    """Outline the vertebrae on every frame of a clip, given their outlines on one frame or more.

    frames: 2-D arrays of grey values with square pixels. Any sequence will do, such as one that loads them.
    annotations: the (n, 2) points of a frame, by its index. A vertebra that is not drawn is NaN,
        but one annotation must have all that are to be tracked.
    layout: which points make which vertebra.
    method: "otrf" gives one solid shape that moves. "asm" fits each frame alone, and "kalman" smooths that.
    others: pairs of an image from elsewhere and its points, which add to the shape and profile models.
    vote: without it, OTRF's shape is the mean of the annotations.
    progress: is called with a label, the steps done and the steps in all.
    times: each frame's time in seconds, if they are not evenly spaced.

    Returns a `Track`, whose `points` are (frames, n, 2). Use none that is `flagged`. OTRF's outlines follow
    the magnification, which `scales` gives. Frames may differ in size, as the radiographs of a pair do.
    Raises InputError for wrong arguments. The methods are those of Ioannidis and Nait-Charif, section 3.

    >>> from spinefit.phantom.fluoroscopy import make_fluoroscopy
    >>> phantom = make_fluoroscopy(n_frames=10, levels=("L4", "L5"))
    >>> track = track_clip(phantom.frames, {0: phantom.points[0]}, phantom.layout)
    >>> track.points.shape, bool(track.flagged.any())
    ((10, 86, 2), False)
    """
    if not isinstance(method, str) or method not in METHODS:
        raise InputError(f"the method must be one of {', '.join(METHODS)}, not {method!r}")
    if not callable(progress):
        raise InputError("progress must be a function of a label, the steps done and the steps in all")
    frames, layout = CheckedFrames(frames), checked_type(layout, Layout, "layout")
    seconds = checked_times(times, len(frames))
    vertebrae = gather_vertebrae(frames, annotations, layout, others)

    bones = [bone_of(vertebra.first_shape, layout.vertebrae[vertebra.level]) for vertebra in vertebrae]
    drawn, radius = drawn_poses(vertebrae), median_radius(vertebrae)
    followed = follow(frames, seconds, bones, drawn, radius, progress)

    def track_from(chosen: Ints, part: range, frame: int, poses: Floats) -> Registered:
        some, start = [bones[k] for k in chosen], {frame - part.start: poses}
        own = follow(CheckedFrames(frames, part), seconds[part], some, start, radius, progress)
        return register(own, some, radius, seconds[part])

    first = register(followed, bones, radius, seconds)
    registered = correct(first, vertebrae, followed.reference, radius, track_from)
    if registered is not first:
        windows = cut_windows(frames, bones, registered.poses, radius)
        followed = replace(
            followed, windows=windows, poses=registered.poses, lost=registered.lost, hidden=registered.hidden
        )
    if method == "otrf":
        track = _track_solids(layout, vertebrae, followed, registered, vote, progress)
    else:
        track = _track_each_frame(method, layout, vertebrae, followed, progress)
    exclusions = {
        Flag.UNRECONCILED: _by_level(layout, vertebrae, registered.unreconciled, False),
        Flag.IMPLAUSIBLE: find_implausible(
            track.points_at_one_scale, layout, ~track.flagged, followed.reference
        ),
    }
    return replace(track, exclusions=exclusions)


def _track_solids(
    layout: Layout,
    vertebrae: Sequence[AnnotatedVertebra],
    followed: Followed,
    registered: Registered,
    vote: bool,
    progress: Progress,
) -> Track:
    """OTRF: one shape a vertebra, which all frames vote on, at a pose a frame (TRACK-SOLID)."""
    poses, scales = registered.poses, registered.scales
    shape, tallies = np.full(layout.n_points, complex(np.nan, np.nan)), {}
    for k, vertebra in enumerate(vertebrae):
        own, found = vertebra.mean_shape(poses[:, k], scales[:, k]), ~followed.lost[:, k]
        if vote and found.any():
            windows, drawn = list(compress(followed.windows, found)), _drawn_windows(vertebra, followed)
            key = random.derive(0, random.Purpose.TRACKING, vertebra.level)
            own, tallies[vertebra.level] = vote_on_shape(
                windows, poses[found, k], own, drawn, vertebra.others, key, scales[found, k]
            )
        shape[layout.indices([vertebra.level])] = own
        progress("Outlining", k + 1, len(vertebrae))

    by_level = partial(_by_level, layout, vertebrae)
    solid = Solid(to_points(shape), by_level(poses), None if (scales == 1).all() else by_level(scales))
    points = solid.points(layout)
    unsmoothed = replace(solid, poses=by_level(registered.unsmoothed)).points(layout)
    flags = _flags(layout, vertebrae, followed, points, followed.lost)
    return Track(
        "otrf",
        layout,
        points,
        *flags,
        solid,
        unsmoothed,
        tallies,
        by_level(registered.errors),
        by_level(registered.view_change),
    )


def _track_each_frame(
    method: str,
    layout: Layout,
    vertebrae: Sequence[AnnotatedVertebra],
    followed: Followed,
    progress: Progress,
) -> Track:
    """The baselines: ASM on each frame, and for "kalman" the Kalman smoother on its outlines."""
    points, unsmoothed = np.full((2, len(followed.poses), layout.n_points, 2), np.nan)
    lost = followed.lost.copy()
    for k, vertebra in enumerate(vertebrae):
        shape, indices = vertebra.mean_shape(followed.poses[:, k]), layout.indices([vertebra.level])
        starts, drawn = place(followed.poses[:, k], shape), _drawn_windows(vertebra, followed)
        outlines = fit_asm(followed.windows, starts, shape, drawn, vertebra.others)
        lost[:, k] |= has_strayed(outlines, starts, shape)
        if layout.is_spine:  # points that are searched for one by one can form a loop at a corner
            lost[:, k] |= [crosses_itself(outline) for outline in outlines]
        unsmoothed[:, indices] = to_points(outlines)
        points[:, indices] = to_points(
            smooth_outlines(outlines, shape, ~lost[:, k]) if method == "kalman" else outlines
        )
        progress("Outlining", k + 1, len(vertebrae))
    return Track(
        method, layout, points, *_flags(layout, vertebrae, followed, points, lost), unsmoothed=unsmoothed
    )


def _drawn_windows(vertebra: AnnotatedVertebra, followed: Followed) -> list[OutlinedWindow]:
    return [OutlinedWindow(followed.windows[f], outline) for f, outline in vertebra.drawn.items()]


def _flags(
    layout: Layout, vertebrae: Sequence[AnnotatedVertebra], followed: Followed, points: Floats, lost: Bools
) -> tuple[Bools, Bools]:
    """Where each level is lost, and where it is out of view. One that nobody drew is always out of view."""
    sizes = followed.sizes.T[..., None]
    beyond = [out_of_view(to_complex(points[:, layout.indices([each.level])]), sizes) for each in vertebrae]
    unseen = followed.hidden | np.transpose(beyond)
    return _by_level(layout, vertebrae, lost, False), _by_level(layout, vertebrae, unseen, True)


def _by_level(
    layout: Layout, vertebrae: Sequence[AnnotatedVertebra], values: NDArray[Any], absent: float = np.nan
) -> NDArray[Any]:
    """Spread (frames, tracked vertebrae, ...) values over all the layout's levels."""
    spread = np.full((len(values), len(layout.vertebrae), *values.shape[2:]), absent)
    spread[:, [vertebra.level for vertebra in vertebrae]] = values
    return spread
