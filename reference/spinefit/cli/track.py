"""`spinefit track`, `export`, `compare` and `reconstruct`."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import run
from spinefit.cli.printing import counted, echo_lines, echo_some, exit_if_skipped
from spinefit.errors import MissingExtraError

if TYPE_CHECKING:
    from spinefit.workflows.track_outputs import Tracking


Method = Literal["otrf", "kalman", "asm"]
Clip = Annotated[
    Path, Argument(metavar="FRAMES", help="A folder of images, a multi-page TIFF, a DICOM or a video.")
]


def export(
    source: Clip,
    out: options.OutFolder,
    frames: options.Stretch = None,
    jobs: options.Jobs = options.ALL_CORES,
) -> None:
    """Write a clip's frames as PNG pictures, to outline in labelme."""
    result = run(spinefit.export, locals())
    echo(f"Wrote {len(result.pictures)} pictures to {result.folder}, from {result.pictures[0].name}.")
    echo_lines(result.notes)


def track(
    source: Annotated[
        Path, Argument(metavar="FRAMES", help="A folder of images, a TIFF, DICOM or video, or CLIPS.csv.")
    ],
    out: options.OutFolder,
    annotations: Annotated[
        Path | None, Option(metavar="DIR", help="<frame stem>.pts or labelme .json, for one frame or more.")
    ] = None,
    model: Annotated[
        Path | None,
        Option(
            "--model",
            metavar="MODEL",
            help="An outlining model, in place of annotations.",
            show_default="built in",
        ),
    ] = None,
    centres: Annotated[
        Path | None, Option(metavar="DIR", help="<frame stem>.pts with a click a vertebra, for the model.")
    ] = None,
    layout: options.LayoutFile = None,
    method: Annotated[
        Method | None, Option(case_sensitive=False, help="How to outline the frames.", show_default="otrf")
    ] = None,
    facing: Annotated[
        options.Facing | None,
        Option(case_sensitive=False, help="The patient's front, for polygons or a model."),
    ] = None,
    frames: options.Stretch = None,
    spacing_mm: options.SpacingMm = None,
    fps: options.Fps = None,
    examples: Annotated[
        Path | None, Option(metavar="DATA.csv", help="Other annotated images, to add to the models.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="DIR", help="True outlines on every frame, to score against.")
    ] = None,
    vote: Annotated[
        bool | None, Option(help="Let OTRF's vote correct the drawn shape.", show_default="vote")
    ] = None,
    pictures: Annotated[bool, Option(help="Write the report page and its pictures.")] = True,
    pts: options.Pts = options.VXL,
    detector_spacing: options.DetectorSpacing = False,
    jobs: options.Jobs = options.ALL_CORES,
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


def compare(out: options.OutFolder, seed: options.Seed = 0, jobs: options.Jobs = options.ALL_CORES) -> None:
    """Compare ASM, Kalman and OTRF on a phantom clip.

    This rebuilds the OTRF paper's Table 1.
    """
    result = run(spinefit.compare, locals())
    echo("  ".join([f"{'method':12}", *result.rows["otrf"]]))
    for name, row in result.rows.items():
        echo("  ".join([f"{name:12}", *(f"{value:{len(column)}.3f}" for column, value in row.items())]))
    echo(f"Wrote {result.table}.")


def reconstruct(
    track: Annotated[Path, Argument(metavar="TRACK_DIR", help="The folder that `track` wrote.")],
    out: Annotated[Path, Option(metavar="FILE.glb", help="The animation to write.")],
    meshes: Annotated[
        Path | None,
        Option(metavar="DIR", help="Your own <level>.obj, .stl or .ply, in place of the built-in body."),
    ] = None,
    mesh_forward: Annotated[str, Option(metavar="AXIS", help="The meshes' forward axis, such as -y.")] = "x",
    mesh_up: Annotated[str, Option(metavar="AXIS", help="The meshes' upward axis.")] = "z",
    mesh_unit: Annotated[str, Option(metavar="mm|cm|m", help="The meshes' unit.")] = "mm",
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
