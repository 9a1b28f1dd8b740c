"""`spinefit track`, `export`, `compare` and `reconstruct`."""

from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from spinefit.cli.common import (
    ALL_CORES,
    DetectorSpacing,
    Jobs,
    LayoutFile,
    OutFolder,
    Pts,
    Seed,
    SpacingMm,
    progress_bars,
)
from spinefit.cli.printing import counted, echo_some, exit_if_skipped
from spinefit.errors import MissingExtraError
from spinefit.files.options import PtsConvention, ReadingOptions

if TYPE_CHECKING:
    from spinefit.workflows.track_outputs import Tracking

app = typer.Typer()

Method = Literal["otrf", "kalman", "asm"]
Facing = Literal["left", "right"]
Clip = Annotated[
    Path, typer.Argument(metavar="FRAMES", help="A folder of images, a multi-page TIFF, a DICOM or a video.")
]
Stretch = Annotated[str | None, typer.Option(metavar="A:B", help="Only frames A to B - 1, counted from 0.")]
Fps = Annotated[float | None, typer.Option(help="A clip's frames a second.", show_default="the file's")]


@app.command()
def export(source: Clip, out: OutFolder, frames: Stretch = None, jobs: Jobs = ALL_CORES) -> None:
    """Write a clip's frames as PNG pictures, to outline in labelme."""
    from spinefit.workflows import exporting

    with progress_bars() as progress:
        result = exporting.export(source, out, frames, jobs=jobs, progress=progress)
    typer.echo(f"Wrote {len(result.pictures)} pictures to {result.folder}, from {result.pictures[0].name}.")
    for note in result.notes:
        typer.echo(note)


@app.command()
def track(
    source: Annotated[
        Path,
        typer.Argument(metavar="FRAMES", help="A folder of images, a TIFF, DICOM or video, or CLIPS.csv."),
    ],
    out: OutFolder,
    annotations: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="<frame stem>.pts or labelme .json, for one frame or more."),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="An outlining model, in place of annotations.",
            show_default="built in",
        ),
    ] = None,
    centres: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="<frame stem>.pts with a click a vertebra, for the model."),
    ] = None,
    layout: LayoutFile = None,
    method: Annotated[
        Method | None,
        typer.Option(case_sensitive=False, help="How to outline the frames.", show_default="otrf"),
    ] = None,
    facing: Annotated[
        Facing | None,
        typer.Option(case_sensitive=False, help="The patient's front, for polygons or a model."),
    ] = None,
    frames: Stretch = None,
    spacing_mm: SpacingMm = None,
    fps: Fps = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="DATA.csv", help="Other annotated images, to add to the models.")
    ] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="DIR", help="True outlines on every frame, to score against.")
    ] = None,
    vote: Annotated[
        bool | None, typer.Option(help="Let OTRF's vote correct the drawn shape.", show_default="vote")
    ] = None,
    pictures: Annotated[bool, typer.Option(help="Write the report page and its pictures.")] = True,
    pts: Pts = PtsConvention.VXL,
    detector_spacing: DetectorSpacing = False,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Follow vertebrae through clips, and measure their motion.

    The folder remembers its clip's options, so a later run needs only those that change.
    """
    from spinefit.files.tables.manifests import TABLE_SUFFIXES
    from spinefit.workflows import track_cohort, tracking

    options = ReadingOptions(pts, spacing_mm, detector_spacing)
    given: dict[str, Any] = {"annotations": annotations, "model": model, "centres": centres, "layout": layout}
    given |= {"method": method, "facing": facing, "frames": frames}
    given |= {"fps": fps, "examples": examples, "truth": truth, "vote": vote, "pictures": pictures}
    if source.suffix.lower() not in TABLE_SUFFIXES:
        with progress_bars() as progress:
            result = tracking.track(source, out=out, **given, options=options, jobs=jobs, progress=progress)
        echo_tracking(result)
        return
    with progress_bars() as progress:
        cohort = track_cohort.track_cohort(source, out, given, options=options, jobs=jobs, progress=progress)
    typer.echo(f"Tracked {counted(len(cohort.clips), 'clip')}. Their ranges are in {cohort.table}.")
    partial = [each for each in cohort.clips if any(j.frames < j.total_frames for j in each.ranges)]
    echo_some("some frames are flagged", [str(each.folder) for each in partial], "which the table shows")
    exit_if_skipped(cohort.skipped)


def echo_tracking(result: "Tracking") -> None:
    from spinefit.report.motion_page import describe_range, describe_ranges
    from spinefit.report.page import describe_spacing

    stored, unit = result.stored, result.unit
    typer.echo(
        f"Tracked {len(stored.stems)} frames with {stored.track.method.upper()}, into {result.folder}."
    )
    if stored.spacing_mm:
        typer.echo(describe_spacing(stored.spacing_mm, stored.spacing_source))
    for joint in result.ranges:
        angle, slip = describe_ranges(joint, unit)
        if not isnan(joint.angle_floor_deg):
            angle += f" (noise floor {joint.angle_floor_deg:.1f}°)"
            slip += f" (noise floor {joint.translation_floor:.1f})"
        typer.echo(f"{joint.joint}: {f'range {angle}, translation {slip}' if joint.frames else angle}")
    if (whole := result.segment) and whole.frames and len(result.ranges) > 1:
        angle = describe_range(whole.angle_deg, whole.angle_uncertainty_deg, "°", whole)
        typer.echo(f"{whole.segment} as a whole: range {angle}")
    if not (isnan(result.steadiness.raw) or stored.track.of_radiographs):
        typer.echo(
            f"Inter-frame RMSE: {result.steadiness.raw:.3f} {unit}, "
            f"and {result.steadiness.rigid_removed:.3f} with rigid motion removed."
        )
    if errors := result.accuracy:
        typer.echo(
            f"Against the truth: outlines {errors.outline_error:.2f} {unit} "
            f"(worst {errors.worst_outline:.2f}), "
            f"angles {errors.angle_error_deg:.2f}°, {errors.slip_kept:.0%} of the sharpest turn kept."
        )
    for note in result.notes:
        typer.echo(note)


@app.command()
def compare(out: OutFolder, seed: Seed = 0, jobs: Jobs = ALL_CORES) -> None:
    """Compare ASM, Kalman and OTRF on a phantom clip.

    This rebuilds the OTRF paper's Table 1.
    """
    from spinefit.workflows import comparing

    with progress_bars() as progress:
        result = comparing.compare(out, seed, jobs=jobs, progress=progress)
    typer.echo("  ".join([f"{'method':12}", *result.rows["otrf"]]))
    for name, row in result.rows.items():
        typer.echo("  ".join([f"{name:12}", *(f"{value:{len(column)}.3f}" for column, value in row.items())]))
    typer.echo(f"Wrote {result.table}.")


@app.command()
def reconstruct(
    track: Annotated[Path, typer.Argument(metavar="TRACK_DIR", help="The folder that `track` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE.glb", help="The animation to write.")],
    meshes: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Your own <level>.obj, .stl or .ply, in place of the built-in body."
        ),
    ] = None,
    mesh_forward: Annotated[
        str, typer.Option(metavar="AXIS", help="The meshes' forward axis, such as -y.")
    ] = "x",
    mesh_up: Annotated[str, typer.Option(metavar="AXIS", help="The meshes' upward axis.")] = "z",
    mesh_unit: Annotated[str, typer.Option(metavar="mm|cm|m", help="The meshes' unit.")] = "mm",
) -> None:
    """Turn a track into a 3-D animation in glTF, as for Blender.

    One view cannot see width, so each vertebra's width is the generic shape's, scaled with its outline.
    """
    from spinefit.workflows import reconstructing

    with progress_bars() as progress:
        result = reconstructing.reconstruct(
            track,
            out,
            meshes,
            mesh_forward=mesh_forward,
            mesh_up=mesh_up,
            mesh_unit=mesh_unit,
            progress=progress,
        )
    levels = ", ".join(vertebra.name for vertebra in result.scene.vertebrae)
    typer.echo(f"Wrote {result.animation}: {levels} over {len(result.scene.stems)} frames.")
    for note in result.notes:
        typer.echo(note)
    if result.picture:
        typer.echo(f"Wrote {result.picture}.")
    elif result.scene.vertebrae[0].views is not None:
        typer.echo(f"Skipped: {MissingExtraError('the picture of surface differences', 'plot')}", err=True)
