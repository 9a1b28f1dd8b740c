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
from spinefit.arrays import Floats, Image, to_complex, to_points
from spinefit.errors import InputError
from spinefit.geometry.polygons import crosses_itself
from spinefit.layout import Layout
from spinefit.parallel import Progress, no_progress
from spinefit.tracking.annotations import CheckedFrames, Vertebrae, footage_of, gather_vertebrae
from spinefit.tracking.asm import fit_asm, has_strayed
from spinefit.tracking.kalman import smooth_outlines
from spinefit.tracking.motion.corrections import correct
from spinefit.tracking.motion.following import Followed, cut_windows, follow
from spinefit.tracking.motion.losing import find_implausible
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
    vertebrae = gather_vertebrae(frames, annotations, layout, others)

    followed = follow(clip := footage_of(frames, times, vertebrae, layout, progress))
    first = register(followed)
    registered = correct(first, followed, vertebrae)
    if registered is not first:
        windows = cut_windows(clip, registered.poses)
        followed = replace(followed, windows=windows, poses=registered.poses, lost=registered.lost)

    by_level = partial(_by_level, layout, vertebrae)
    lost, hidden = by_level(registered.lost, False), by_level(registered.hidden, True)  # True if never drawn
    track = Track(method, layout, np.full((len(frames), layout.n_points, 2), np.nan), lost, hidden)
    if method == "otrf":
        track = _with_solids(track, vertebrae, followed, registered, vote)
    else:
        track = _with_each_frame_fitted(track, vertebrae, followed)
    sizes = followed.sizes.T[..., None]
    beyond = [out_of_view(to_complex(track.points[:, each.outline]), sizes) for each in layout.vertebrae]
    track = replace(track, out_of_view=hidden | np.transpose(beyond))
    implausible = find_implausible(track.points_at_one_scale, layout, ~track.flagged, followed.reference)
    exclusions = {Flag.UNRECONCILED: by_level(registered.unreconciled, False), Flag.IMPLAUSIBLE: implausible}
    return replace(track, exclusions=exclusions)


def _with_solids(
    track: Track, vertebrae: Vertebrae, followed: Followed, registered: Registered, vote: bool
) -> Track:
    """OTRF: one shape a vertebra, which all frames vote on, at a pose a frame (TRACK-SOLID)."""
    layout, poses, scales = track.layout, registered.poses, registered.scales
    shape, tallies = np.full(layout.n_points, complex(np.nan, np.nan)), {}
    for k, vertebra in enumerate(vertebrae):
        own, found = vertebra.mean_shape(poses[:, k], scales[:, k]), ~followed.lost[:, k]
        if vote and found.any():
            windows, drawn = list(compress(followed.windows, found)), vertebra.drawn_on(followed.windows)
            key = random.derive(0, random.Purpose.TRACKING, vertebra.level)
            own, tallies[vertebra.level] = vote_on_shape(
                windows, poses[found, k], own, drawn, vertebra.others, key, scales[found, k]
            )
        shape[layout.indices([vertebra.level])] = own
        followed.clip.progress("Outlining", k + 1, len(vertebrae))

    by_level = partial(_by_level, layout, vertebrae)
    solid = Solid(to_points(shape), by_level(poses), None if (scales == 1).all() else by_level(scales))
    unsmoothed = replace(solid, poses=by_level(registered.unsmoothed)).points(layout)
    track = replace(track, points=solid.points(layout), solid=solid, unsmoothed=unsmoothed, tallies=tallies)
    return replace(track, errors=by_level(registered.errors), view_change=by_level(registered.view_change))


def _with_each_frame_fitted(track: Track, vertebrae: Vertebrae, followed: Followed) -> Track:
    """The baselines: ASM on each frame, and for "kalman" the Kalman smoother on its outlines."""
    points, unsmoothed, lost = track.points.copy(), track.points.copy(), track.lost.copy()
    for k, vertebra in enumerate(vertebrae):
        level, shape = vertebra.level, vertebra.mean_shape(followed.poses[:, k])
        starts, drawn = place(followed.poses[:, k], shape), vertebra.drawn_on(followed.windows)
        outlines = fit_asm(followed.windows, starts, shape, drawn, vertebra.others)
        lost[:, level] |= has_strayed(outlines, starts, shape)
        if track.layout.is_spine:  # points that are searched for one by one can form a loop at a corner
            lost[:, level] |= [crosses_itself(outline) for outline in outlines]
        smoothed = smooth_outlines(outlines, shape, ~lost[:, level]) if track.method == "kalman" else outlines
        indices = track.layout.indices([level])
        points[:, indices], unsmoothed[:, indices] = to_points(smoothed), to_points(outlines)
        followed.clip.progress("Outlining", k + 1, len(vertebrae))
    return replace(track, points=points, unsmoothed=unsmoothed, lost=lost)


def _by_level(
    layout: Layout, vertebrae: Vertebrae, values: NDArray[Any], absent: float = np.nan
) -> NDArray[Any]:
    """Spread (frames, tracked vertebrae, ...) values over all the layout's levels."""
    spread = np.full((len(values), len(layout.vertebrae), *values.shape[2:]), absent)
    spread[:, [vertebra.level for vertebra in vertebrae]] = values
    return spread
