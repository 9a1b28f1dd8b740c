"""From a clip and a few annotated frames to outlines on every frame, joint motion and pictures."""

from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.errors import InputError
from spinefit.files.clip_annotations import ClipAnnotations, read_clip_annotations
from spinefit.files.clips.frames import Frames, cached_frames
from spinefit.files.images.fingerprints import frame_fingerprint
from spinefit.files.landmarks.tracks import StoredTrack
from spinefit.files.limits import MAX_TRACKED_OUTLINES, MAX_TRACKED_POINTS, MAX_TRACKED_VERTEBRAE, check_limit
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.layout import Layout
from spinefit.parallel import Progress, keep_freed_memory, no_progress
from spinefit.studies.notes import burned_in_notes
from spinefit.workflows import track_outputs as outputs
from spinefit.workflows.track_outputs import Tracking
from spinefit.workflows.track_settings import BUILT_IN, DRAWINGS, open_clip, settings_for
from spinefit.workflows.track_starts import start_track

PLAYBACK_FPS = 15  # taken for the animation and the smoother, where the clip's rate is unknown


@checks_arguments
def track(
    source: Path | str,
    annotations: Path | str | None = None,
    out: Path | str | None = None,
    *,
    model: Path | str | None = None,
    centres: Path | str | None = None,
    layout: Path | str | None = None,
    method: str | None = None,
    frames: str | None = None,
    facing: str | None = None,
    fps: float | None = None,
    examples: Path | str | None = None,
    truth: Path | str | None = None,
    vote: bool | None = None,
    pictures: bool = True,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Tracking:
    """Track the clip `source` and write the results to the folder `out`.

    An option that is not given is as in the folder's last run on this clip. At first the method is "otrf",
    with its vote, and the built-in model stands in for annotations.
    annotations, truth: folders of <frame stem>.pts or .json. frames: a stretch, "A:B".
    model: a model file, in place of annotations. centres: a folder of clicks for it, named like annotations.
    facing: "left" or "right", for freehand polygons. examples: a manifest of other annotated images.
    fps: the usual rate, in place of the clip's own; gaps between frames keep their length in frames.
    jobs, executor: decode the pictures of a large folder. The tracking itself uses one core.
    """
    if out is None:
        raise InputError("out must name a folder for the results")
    if annotations and (model or centres):
        raise InputError("give either --annotations, or --model with or without --centres")
    keep_freed_memory()
    source, out = Path(source), Path(out)
    starts = {"annotations": annotations, "model": model, "centres": centres, "examples": examples}
    how = {"layout": layout, "frames": frames, "facing": facing, "fps": fps, "method": method, "vote": vote}
    settings = settings_for(source, out, options, **starts, **how)
    has_drawings = settings.annotations or (any((out / DRAWINGS).glob("*.pts")) and not settings.centres)
    if not (settings.model or has_drawings):
        settings = replace(settings, model=BUILT_IN)
    if settings.model and (layout or examples):
        raise InputError("--model takes no --layout or --examples, since it has its own; give --annotations")
    clip = open_clip(settings)
    start = start_track(settings, clip, out)
    _check_size(source, len(clip), start.layout)
    true = _read_truth(Path(truth), clip, start.layout, settings.options) if truth else None

    fps, geometry = settings.fps or clip.fps, clip.geometry
    times = clip.ticks / (fps or PLAYBACK_FPS)
    stamps = tuple(times.round(6).tolist()) if fps else None
    warnings = burned_in_notes([source] if pictures and geometry.header.burned_in_text else [])
    with open_folder(out, [*clip.files, *start.inputs, *(true.files if true else ())]) as folder:
        outputs.reserve(folder, clip, pictures, settings)
        with cached_frames(clip, progress, jobs, executor) as images:
            prints = [frame_fingerprint(image) for image in images]
            outputs.refuse_other_clip(out, clip.stems, prints)
            found, notes = start.track(images, times, progress)
            notes += [*clip.notes, *warnings, *outputs.clip_notes(clip), *outputs.track_notes(found)]
            stored = StoredTrack(found, clip.stems, geometry.spacing_mm, fps, geometry.spacing_source, stamps)
            stored = replace(stored, notes=tuple(notes), corrections=start.corrections)
            result = outputs.measure(out, stored, true.points if true else {})
            outputs.write_results(folder, result, settings, clip, prints)
            if pictures:
                progress("Drawing", 0, 1)
                outputs.write_pictures(folder.staging, result, source, clip, images, times)
                progress("Drawing", 1, 1)
    return replace(result, notes=(*result.notes, *map(outputs.kept_note, folder.kept), *folder.notes))


def _check_size(source: Path, n_frames: int, layout: Layout) -> None:
    check_limit(source, len(layout.vertebrae), MAX_TRACKED_VERTEBRAE, "vertebrae to track")
    check_limit(source, n_frames * len(layout.vertebrae), MAX_TRACKED_OUTLINES, "outlines (use --frames)")
    check_limit(source, n_frames * layout.n_points, MAX_TRACKED_POINTS, "points in all (use --frames)")


def _read_truth(folder: Path, clip: Frames, layout: Layout, options: ReadingOptions) -> ClipAnnotations:
    truth = read_clip_annotations(folder, clip, layout, None, options)
    if missing := [stem for index, stem in enumerate(clip.stems) if index not in truth.points]:
        raise InputError(f"{folder}: the truth must cover every frame, but lacks {missing[0]}")
    return truth
