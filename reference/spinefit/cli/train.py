"""From annotations to a model: `import`, `check`, `train` and `info`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Argument, Exit, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import option, run
from spinefit.cli.printing import counted, echo_findings, echo_lines
from spinefit.files.options import AnnotationFormat, CoordinateUnit, PtsConvention
from spinefit.parallel import interrupts_deferred, workers

if TYPE_CHECKING:
    from spinefit.spine.model import SpineModel


def import_annotations(
    data: Path = Argument(help="A folder of images and annotations, a manifest, or one file of annotations."),
    out: Path = options.OUT_FOLDER,
    layout: Path | None = options.LAYOUT_FILE,
    facing: options.Facing | None = option("The side that the patients face.", shown="by the points' names"),
    format: AnnotationFormat | None = option("Read only this format.", shown="each file's own"),
    unit: CoordinateUnit | None = option("The unit of the coordinates.", shown="each file's own"),
    pts: PtsConvention = options.PTS,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    jobs: int = options.JOBS,
) -> None:
    """Convert the annotations of another tool.

    It writes a manifest, point files and drawings. The exit status is 2 if any image could not be imported,
    1 for doubts alone, and otherwise 0.
    """
    imported = run(spinefit.import_annotations, locals())
    status = echo_findings(imported.errors, imported.doubts, imported.notes)
    echo(
        f"Imported {counted(imported.n_images, 'image')} into {imported.manifest}. "
        f"Errors: {len(imported.errors)}. Doubts: {len(imported.doubts)}. Look at the drawings in {out}."
    )
    raise Exit(status)


def check(
    data: Path = Argument(help="A manifest, a folder of images and point files, or an image."),
    out: Path = option("The folder for the drawings.", "DIR", Path("spinefit-check")),
    layout: Path | None = options.LAYOUT_FILE,
    pts: PtsConvention = options.PTS,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    jobs: int = options.JOBS,
) -> None:
    """List every problem of a data set, and draw its annotations.

    The exit status is 2 for errors, 1 for doubts alone, and otherwise 0.
    """
    checked = run(spinefit.check, locals())
    status = echo_findings(checked.errors, checked.doubts, checked.notes)
    echo(
        f"Images: {checked.n_images}, with points: {checked.n_annotated}. "
        f"Errors: {len(checked.errors)}. Doubts: {len(checked.doubts)}."
    )
    if checked.pictures:
        echo(f"Drawings: {out}")
    raise Exit(status)


def train(
    data: Path = options.ANNOTATED_DATA,
    out: Path = option("The model file to write.", "MODEL", ...),
    preset: str = option("fast trades a little accuracy for speed.", "default|fast|paper", "default"),
    config: Path | None = options.CONFIG,
    layout: Path | None = options.LAYOUT_FILE,
    levels: str | None = options.LEVELS,
    unchecked: bool = options.LEARN_UNCHECKED,
    simulate: bool = option(
        "Add simulated radiographs, if the images are few and of that kind.", default=True
    ),
    seed: int = options.SEED,
    trace: Path | None = option("Write some steps as cases for `verify --cases DIR`.", "DIR"),
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    pts: PtsConvention = options.PTS,
    jobs: int = options.JOBS,
) -> None:
    """Learn to outline vertebrae from annotated images."""
    given = dict(locals())
    # The workers start first, so that they and this process import numpy at the same time.
    with workers(jobs, preload="spinefit.spine.training") as executor:
        with interrupts_deferred():
            job = spinefit.train
        result = run(job, given, executor=executor)
    if result.n_without_points:
        echo(f"Rows skipped for having no points: {result.n_without_points}.")
    echo_lines([*result.notes, *describe(result.model)])
    echo(f"Wrote {result.path} ({result.path.stat().st_size / 1e6:.1f} MB).")


def info(
    model: Path | None = Argument(None, help="A model that `train` wrote.", show_default="the built-in one"),
) -> None:
    """Show a model's levels, error and settings.

    The output is TOML: edit it, and give it to `train --config`.
    """
    import tomli_w

    result = spinefit.info(model)
    size = f"A spinefit model of format {result.format_version}, {result.n_bytes / 1e6:.1f} MB."
    echo_lines([size, *describe(result.model)], "# ")
    echo(f"\n{tomli_w.dumps(asdict(result.model.settings))}", nl=False)


def describe(model: "SpineModel") -> list[str]:
    layout = model.layout
    fits = ", ".join(model.levels) if layout.is_spine else "one object with no layout"
    images = f"{model.n_images} {'simulated ' * model.simulated}images"
    lines = [f"Trained on {images} of {layout.n_points} points, seed {model.seed}. It fits {fits}."]
    if held := model.held_back:
        lines.append(
            f"Mean error on {counted(held.n_images, 'held-back image')}: {held.fit_error:.2f} {held.unit}, "
            f"from {held.start_error:.2f} {held.unit} at the start. The model then learnt from all images."
        )
        if held.fit_error >= held.start_error:
            lines.append(
                "Warning: searching did not improve on the start, so fits stay close to it. "
                "Try `spinefit check`, or more images."
            )
    calibration = model.calibration
    if model.facing and not model.has_facing_forest and calibration and not calibration.facing_margin:
        advice = "needs --facing" if calibration.faces_both_ways else f"takes patients to face {model.facing}"
        lines.append(f"Front and back look alike in these images, so `fit` {advice}.")
    return lines
