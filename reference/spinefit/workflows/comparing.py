"""Tracking on the phantom, whose truth is known: the demo's track, and the OTRF paper's Table 1."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from spinefit.arguments import checks_arguments
from spinefit.files.images.reading import encode_png
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.options import ReadingOptions
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_bytes, write_csv
from spinefit.parallel import Progress, no_progress, run_tasks, workers
from spinefit.phantom.fluoroscopy import FluoroscopyPhantom, annotate, make_fluoroscopy
from spinefit.surface.steadiness import surface_steadiness
from spinefit.workflows.reconstructing import reconstruct_track
from spinefit.workflows.track_outputs import Tracking
from spinefit.workflows.tracking import track

ANNOTATED_EVERY = 18  # frames
TABLE_FILE = "table1.csv"
VARIANTS = {  # a row's name, which is its folder's too: the method, and whether OTRF votes
    "asm": ("asm", False),
    "kalman": ("kalman", False),
    "otrf-no-vote": ("otrf", False),
    "otrf": ("otrf", True),
}


@dataclass(frozen=True)
class PhantomClip:
    """Folders of a phantom's frames, of outlines drawn on a few of them, and of the true outlines on all."""

    frames: Path
    annotations: Path
    truth: Path
    spacing_mm: float
    fps: float


def write_phantom_clip(
    folder: Path, phantom: FluoroscopyPhantom, annotated: Sequence[int] | None = None
) -> PhantomClip:
    """annotated: the frames to draw on; by default, every 18th."""
    parts = ("frames", "annotations", "truth")
    with open_folder(folder) as owned:
        frames, annotations, truth = (owned.staging / part for part in parts)
        write_layout(owned.staging / LAYOUT_NAME, phantom.layout)
        for index, frame in enumerate(phantom.frames):
            write_bytes(frames / f"{index:03}.png", encode_png(frame))
            write_pts(truth / f"{index:03}.pts", phantom.points[index])
        for index in annotated or range(0, len(phantom.frames), ANNOTATED_EVERY):
            write_pts(annotations / f"{index:03}.pts", annotate(phantom, index))
    frames, annotations, truth = (folder / part for part in parts)
    return PhantomClip(frames, annotations, truth, phantom.spacing_mm, phantom.fps)


def _track_phantom(clip: PhantomClip, out: Path, **how: Any) -> Tracking:
    options = ReadingOptions(spacing_mm=clip.spacing_mm)
    return track(clip.frames, clip.annotations, out, fps=clip.fps, truth=clip.truth, options=options, **how)


def tracking_demo(out: Path, progress: Progress = no_progress) -> Tracking:
    """Write a phantom to out/clip and track it into out/track. The result has `folder` and `accuracy`."""
    clip = write_phantom_clip(out / "clip", make_fluoroscopy(0))
    return _track_phantom(clip, out / "track", progress=progress)


@dataclass(frozen=True)
class Comparison:
    """rows: each variant's scores by column."""

    table: Path
    rows: dict[str, dict[str, float]]


@checks_arguments
def compare(
    out: Path | str,
    seed: int = 0,
    n_frames: int = 75,
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Write a phantom to out/clip, each method's track to its own folder, and their scores to a table."""
    out = Path(out)
    with open_folder(out) as folder, workers(jobs, executor) as pool:
        folder.reserve_table(TABLE_FILE, key=("method",))
        clip = write_phantom_clip(out / "clip", make_fluoroscopy(seed, n_frames))
        tasks = ((clip, out / name, *how) for name, how in VARIANTS.items())
        rows = {}
        for name, scores in zip(VARIANTS, run_tasks(_scores, tasks, pool), strict=True):
            rows[name] = scores
            progress("Tracking", len(rows), len(VARIANTS))
        lines = ([name, *row.values()] for name, row in rows.items())
        write_csv(folder.staging / TABLE_FILE, ["method", *rows["otrf"]], lines)
    return Comparison(out / TABLE_FILE, rows)


def _scores(clip: PhantomClip, out: Path, method: str, vote: bool) -> dict[str, float]:
    result = _track_phantom(clip, out, method=method, vote=vote)
    assert result.accuracy
    surfaces = surface_steadiness(reconstruct_track(result.stored))
    return {
        "rmse_mm": result.steadiness.raw,
        "shape_rmse_mm": result.steadiness.rigid_removed,
        "surface_rmse_mm": surfaces.raw,
        "surface_shape_rmse_mm": surfaces.rigid_removed,
        "outline_error_mm": result.accuracy.outline_error,
        "angle_error_deg": result.accuracy.angle_error_deg,
        "slip_kept": result.accuracy.slip_kept,
    }
