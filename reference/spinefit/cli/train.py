"""`spinefit train` and `info`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spinefit.cli.common import (
    ALL_CORES,
    DetectorSpacing,
    Jobs,
    LayoutFile,
    Pts,
    Seed,
    SpacingMm,
    progress_bars,
)
from spinefit.cli.printing import counted
from spinefit.files.options import PtsConvention, ReadingOptions
from spinefit.parallel import interrupts_deferred, workers

if TYPE_CHECKING:
    from spinefit.spine.model import SpineModel

app = typer.Typer()

AnnotatedData = Annotated[
    Path, typer.Argument(help="A manifest, a folder of images and point files, or the folder of `review`.")
]
Config = Annotated[
    Path | None,
    typer.Option(metavar="FILE.toml", help="Settings that replace the preset's, as `info` shows."),
]
Levels = Annotated[
    str | None, typer.Option(metavar="L2,L3", help="Only these vertebrae.", show_default="all")
]
LearnUnchecked = Annotated[
    bool, typer.Option("--unchecked", help="Also learn from fits that no one has accepted or corrected.")
]


@app.command()
def train(
    data: AnnotatedData,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    preset: Annotated[
        str, typer.Option(metavar="default|fast|paper", help="fast trades a little accuracy for speed.")
    ] = "default",
    config: Config = None,
    layout: LayoutFile = None,
    levels: Levels = None,
    unchecked: LearnUnchecked = False,
    simulate: Annotated[
        bool, typer.Option(help="Add simulated radiographs, if the images are few and of that kind.")
    ] = True,
    seed: Seed = 0,
    trace: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write some steps as cases for `verify --cases DIR`.")
    ] = None,
    spacing_mm: SpacingMm = None,
    detector_spacing: DetectorSpacing = False,
    pts: Pts = PtsConvention.VXL,
    jobs: Jobs = ALL_CORES,
) -> None:
    """Learn to outline vertebrae from annotated images."""
    # The workers start first, so that they and this process import numpy at the same time.
    with workers(jobs, preload="spinefit.spine.training") as executor, progress_bars() as progress:
        with interrupts_deferred():
            from spinefit.workflows import training

        result = training.train(
            data,
            out,
            preset=preset,
            config=config,
            layout=layout,
            levels=split_levels(levels),
            unchecked=unchecked,
            simulate=simulate,
            seed=seed,
            trace=trace,
            options=ReadingOptions(pts, spacing_mm, detector_spacing),
            executor=executor,
            progress=progress,
        )
    if result.n_without_points:
        typer.echo(f"Rows skipped for having no points: {result.n_without_points}.")
    for line in [*result.notes, *describe(result.model)]:
        typer.echo(line)
    typer.echo(f"Wrote {result.path} ({result.path.stat().st_size / 1e6:.1f} MB).")


@app.command()
def info(
    model: Annotated[
        Path | None, typer.Argument(help="A model that `train` wrote.", show_default="the built-in one")
    ] = None,
) -> None:
    """Show a model's levels, error and settings.

    The output is TOML: edit it, and give it to `train --config`.
    """
    import tomli_w

    from spinefit.workflows import training

    result = training.info(model)
    size = f"A spinefit model of format {result.format_version}, {result.n_bytes / 1e6:.1f} MB."
    for line in [size, *describe(result.model)]:
        typer.echo(f"# {line}")
    typer.echo(f"\n{tomli_w.dumps(asdict(result.model.settings))}", nl=False)


def split_levels(levels: str | None) -> list[str] | None:
    return None if levels is None else [name.strip() for name in levels.split(",")]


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
    if (
        model.facing
        and not model.has_facing_forest
        and model.calibration
        and not model.calibration.facing_margin
    ):
        advice = (
            "needs --facing"
            if model.calibration.faces_both_ways
            else f"takes patients to face {model.facing}"
        )
        lines.append(f"Front and back look alike in these images, so `fit` {advice}.")
    return lines
