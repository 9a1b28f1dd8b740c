"""What a track starts from: a person's drawings, or an outlining model with or without clicks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from spinefit.arrays import Floats, Image
from spinefit.errors import prefix_errors
from spinefit.files.clip_annotations import read_clip_annotations, read_clip_centres
from spinefit.files.clips.frames import Frames
from spinefit.files.landmarks.layouts import layout_path
from spinefit.files.options import ReadingOptions
from spinefit.layout import Facing, Layout
from spinefit.parallel import Progress
from spinefit.studies.annotated import examples_in_layout, load_annotated
from spinefit.tracking.clip import track_clip
from spinefit.tracking.track import Track
from spinefit.workflows.screening import screen_drawings, select_for_training


@dataclass(frozen=True)
class TrackStart:
    """track: takes the frames, the method, whether to vote, a progress function and the frames' times.

    inputs: the files that it reads. shown: the index of a frame on which to draw the votes.
    """

    layout: Layout
    track: Callable[[Sequence[Image], str, bool, Progress, Floats], Track]
    inputs: tuple[Path, ...]
    shown: int
    notes: tuple[str, ...] = ()


def start_from_drawings(
    clip: Frames,
    annotations: Path,
    layout: Layout | None,
    facing: str | None,
    examples: Path | None,
    options: ReadingOptions,
) -> TrackStart:
    drawn, notes = screen_drawings(read_clip_annotations(annotations, clip, layout, facing, options), clip)
    others = None
    if examples:  # they follow their own layout, if any, and the clip's spacing is not theirs
        their_layout = None if layout_path(examples) else drawn.layout
        selection = select_for_training(
            load_annotated(examples, their_layout, replace(options, spacing_mm=None)), False
        )
        others, notes = selection.annotated, [*notes, *selection.omissions]

    def track(images: Sequence[Image], method: str, vote: bool, progress: Progress, times: Floats) -> Track:
        extra = examples_in_layout(others, drawn.layout) if others else ()
        with prefix_errors(f"{annotations} and {examples}" if examples else annotations):
            return track_clip(images, drawn.points, drawn.layout, method, extra, vote, progress, times)

    inputs = (*drawn.files, *(others.inputs if others else ()))
    return TrackStart(drawn.layout, track, inputs, min(drawn.points), tuple(notes))


def start_from_model(
    clip: Frames, path: Path, centres: Path | None, facing: str | None, options: ReadingOptions
) -> TrackStart:
    # Tracking from drawings is quicker than loading these.
    from spinefit.files.models.saving import load_model
    from spinefit.spine.clips import track_with_model

    model = load_model(path)
    clicks, files = read_clip_centres(centres, clip, model.layout, options) if centres else (None, ())

    def track(images: Sequence[Image], method: str, vote: bool, progress: Progress, times: Floats) -> Track:
        with prefix_errors(centres or path):
            return track_with_model(
                model,
                images,
                clicks,
                clip.geometry.spacing_mm,
                method,
                vote,
                progress,
                times,
                cast("Facing | None", facing),
            )

    note = "A model drew the outlines and named the levels, and no one has checked them."
    return TrackStart(model.layout, track, (path, *files), min(clicks or [0]), (note,))
