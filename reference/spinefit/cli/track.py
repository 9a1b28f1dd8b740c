"""`spinefit track`, `export`, `compare` and `reconstruct`."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from typer import Argument, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import option, run
from spinefit.cli.printing import counted, echo_lines, echo_some, exit_if_skipped
from spinefit.errors import MissingExtraError
from spinefit.files.options import PtsConvention

if TYPE_CHECKING:
    from spinefit.workflows.track_outputs import Tracking


Method = Literal["otrf", "kalman", "asm"]
CLIP = Argument(metavar="FRAMES", help="A folder of images, a multi-page TIFF, a DICOM or a video.")


def export(
    source: Path = CLIP,
    out: Path = options.OUT_FOLDER,
    frames: str | None = options.STRETCH,
    jobs: int = options.JOBS,
) -> None:
    """Write a clip's frames as PNG pictures, to outline in labelme."""
    result = run(spinefit.export, locals())
    echo(f"Wrote {len(result.pictures)} pictures to {result.folder}, from {result.pictures[0].name}.")
    echo_lines(result.notes)


def track(
    source: Path = Argument(
        metavar="FRAMES", help="A folder of images, a TIFF, DICOM or video, or CLIPS.csv."
    ),
    out: Path = options.OUT_FOLDER,
    annotations: Path | None = option("<frame stem>.pts or labelme .json, for one frame or more.", "DIR"),
    model: Path | None = option(
        "An outlining model, in place of annotations.", "MODEL", shown="built in", name="--model"
    ),
    centres: Path | None = option("<frame stem>.pts with a click a vertebra, for the model.", "DIR"),
    layout: Path | None = options.LAYOUT_FILE,
    method: Method | None = option("How to outline the frames.", shown="otrf"),
    facing: options.Facing | None = option("The patient's front, for polygons or a model."),
    frames: str | None = options.STRETCH,
    spacing_mm: Any = options.SPACING_MM,
    fps: float | None = options.FPS,
    examples: Path | None = option("Other annotated images, to add to the models.", "DATA.csv"),
    truth: Path | None = option("True outlines on every frame, to score against.", "DIR"),
    vote: bool | None = option("Let OTRF's vote correct the drawn shape.", shown="vote"),
    pictures: bool = option("Write the report page and its pictures.", default=True),
    pts: PtsConvention = options.PTS,
    detector_spacing: bool = options.DETECTOR_SPACING,
    jobs: int = options.JOBS,
) -> None:
    """Follow vertebrae through clips, and measure their motion.

    The folder remembers its clip's options, so a later run needs only those that change.
    """
    given = dict(locals())
    from spinefit.files.tables.manifests import TABLE_SUFFIXES

    if source.suffix.lower() not in TABLE_SUFFIXES:
        echo_tracking(run(spinefit.track, given))
        return
    own = {name: given.pop(name) for name in ("out", "jobs", "pts", "spacing_mm", "detector_spacing")}
    cohort = run(spinefit.track_cohort, own, clips=given.pop("source"), for_all=given)
    echo(f"Tracked {counted(len(cohort.clips), 'clip')}. Their ranges are in {cohort.table}.")
    partial = [each for each in cohort.clips if any(j.frames < j.total_frames for j in each.ranges)]
    echo_some("some frames are flagged", [str(each.folder) for each in partial], "which the table shows")
    exit_if_skipped(cohort.skipped)


def echo_tracking(result: "Tracking") -> None:
    from spinefit.report.motion_page import describe_range, describe_ranges
    from spinefit.report.page import describe_spacing

    stored, unit = result.stored, result.unit
    echo(f"Tracked {len(stored.stems)} frames with {stored.track.method.upper()}, into {result.folder}.")
    if stored.spacing_mm:
        echo(describe_spacing(stored.spacing_mm, stored.spacing_source))
    for joint in result.ranges:
        angle, slip = describe_ranges(joint, unit)
        if not isnan(joint.angle_floor_deg):
            angle += f" (noise floor {joint.angle_floor_deg:.1f}°)"
            slip += f" (noise floor {joint.translation_floor:.1f})"
        echo(f"{joint.joint}: {f'range {angle}, translation {slip}' if joint.frames else angle}")
    if (whole := result.segment) and whole.frames and len(result.ranges) > 1:
        angle = describe_range(whole.angle_deg, whole.angle_uncertainty_deg, "°", whole)
        echo(f"{whole.segment} as a whole: range {angle}")
    if not (isnan(result.steadiness.raw) or stored.track.of_radiographs):
        echo(
            f"Inter-frame RMSE: {result.steadiness.raw:.3f} {unit}, "
            f"and {result.steadiness.rigid_removed:.3f} with rigid motion removed."
        )
    if errors := result.accuracy:
        echo(
            f"Against the truth: outlines {errors.outline_error:.2f} {unit} "
            f"(worst {errors.worst_outline:.2f}), "
            f"angles {errors.angle_error_deg:.2f}°, {errors.slip_kept:.0%} of the sharpest turn kept."
        )
    echo_lines(result.notes)


def compare(out: Path = options.OUT_FOLDER, seed: int = options.SEED, jobs: int = options.JOBS) -> None:
    """Compare ASM, Kalman and OTRF on a phantom clip.

    This rebuilds the OTRF paper's Table 1.
    """
    result = run(spinefit.compare, locals())
    echo("  ".join([f"{'method':12}", *result.rows["otrf"]]))
    for name, row in result.rows.items():
        echo("  ".join([f"{name:12}", *(f"{value:{len(column)}.3f}" for column, value in row.items())]))
    echo(f"Wrote {result.table}.")


def reconstruct(
    track: Path = Argument(metavar="TRACK_DIR", help="The folder that `track` wrote."),
    out: Path = option("The animation to write.", "FILE.glb", ...),
    meshes: Path | None = option("Your own <level>.obj, .stl or .ply, in place of the built-in body.", "DIR"),
    mesh_forward: str = option("The meshes' forward axis, such as -y.", "AXIS", "x"),
    mesh_up: str = option("The meshes' upward axis.", "AXIS", "z"),
    mesh_unit: str = option("The meshes' unit.", "mm|cm|m", "mm"),
) -> None:
    """Turn a track into a 3-D animation in glTF, as for Blender.

    One view cannot see width, so each vertebra's width is the generic shape's, scaled with its outline.
    """
    result = run(spinefit.reconstruct, locals())
    levels = ", ".join(vertebra.name for vertebra in result.scene.vertebrae)
    echo(f"Wrote {result.animation}: {levels} over {len(result.scene.stems)} frames.")
    echo_lines(result.notes)
    if result.picture:
        echo(f"Wrote {result.picture}.")
    elif result.scene.vertebrae[0].views is not None:
        echo(f"Skipped: {MissingExtraError('the picture of surface differences', 'plot')}", err=True)
