"""The OTRF paper's Table 1 on the phantom, with the errors against the truth that it lacks."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_csv
from spinefit.parallel import Progress, no_progress, run_tasks, workers
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.surface.steadiness import surface_steadiness
from spinefit.workflows.reconstructing import reconstruct_track
from spinefit.workflows.track_outputs import Tracking
from spinefit.workflows.tracking_demo import track_phantom_clip, write_phantom_clip

TABLE_FILE = "table1.csv"
VARIANTS = {  # a row's name, which is its folder's too: the method, and whether OTRF votes
    "asm": ("asm", False),
    "kalman": ("kalman", False),
    "otrf-no-vote": ("otrf", False),
    "otrf": ("otrf", True),
}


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
        for name, result in zip(VARIANTS, run_tasks(track_phantom_clip, tasks, pool), strict=True):
            rows[name] = _scores(result)
            progress("Tracking", len(rows), len(VARIANTS))
        lines = ([name, *row.values()] for name, row in rows.items())
        write_csv(folder.staging / TABLE_FILE, ["method", *rows["otrf"]], lines)
    return Comparison(out / TABLE_FILE, rows)


def _scores(result: Tracking) -> dict[str, float]:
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
