"""What a user should know about a clip and its track, a sentence each."""

from collections.abc import Iterator

import numpy as np

from spinefit.files.clips.frames import Frames
from spinefit.files.clips.timing import GAP
from spinefit.files.images.grids import magnification_note
from spinefit.tracking.track import Track

CHANGED_VIEW = 0.12  # in the plane, the parallax of a full bend stays under two thirds of this


def clip_notes(clip: Frames) -> Iterator[str]:
    steps, geometry = np.diff(clip.ticks), clip.geometry
    if len(steps) and steps.min() >= GAP:
        yield (
            f"The frames are numbered in steps of {steps.min():.3g} or more, "
            "so the frame rate is that of the recording that they were picked from."
        )
    elif count := np.count_nonzero(steps >= GAP):
        yield (
            f"The clip has gaps in time, {count} in all. The longest, after frame "
            f"{clip.stems[steps.argmax()]}, is {steps.max():.3g} times the usual interval."
        )
    if geometry.spacing_mm and geometry.stretch != (1, 1):
        across, down = geometry.spacing_mm * np.array(geometry.stretch)
        yield f"The file's pixels are not square, but {across:.4g} mm wide and {down:.4g} high."
    if magnified := magnification_note(geometry):
        yield f"The spacing is the detector's: {magnified}."


def track_notes(found: Track) -> Iterator[str]:
    if not found.layout.is_spine:
        yield "There is no layout, so all points were tracked as one object, with no joints."
    annotated = found.layout.present(found.points[0])
    if absent := ", ".join(np.array(found.layout.names)[~annotated]):
        yield f"Neither drawn nor fitted, and so not tracked: {absent}."
    for level in np.flatnonzero(annotated).tolist():
        name = found.layout.names[level]
        if doubt := found.doubts.get(name):
            yield f"{name} is flagged in every frame: {doubt}. Correct one frame's file, and track from that."
        for cause, flags in found.causes.items():
            if count := flags[:, level].sum():
                yield f"{name} is {cause} in {count} of {len(flags)} frames, which the summaries leave out."
    if found.scales is not None:
        change = np.ptp(found.scales[~found.flagged]) if not found.flagged.all() else 0
        yield f"The magnification changes by {change:.1%}. Outlines follow it, and lengths are corrected."
    if found.view_change is not None:
        changed = (~found.flagged & (found.view_change > CHANGED_VIEW)).any(axis=0)
        if names := ", ".join(np.array(found.layout.names)[changed]):
            yield (
                f"The look of {names} changes, as when a vertebra turns out of the plane or something "
                "passes over it. The uncertainties are wider for that."
            )
