"""`spinefit demo`."""

from pathlib import Path

import typer

from spinefit.cli.common import ALL_CORES, Jobs, OutFolder, progress_bars
from spinefit.cli.evaluate import echo_evaluation
from spinefit.cli.fit import echo_cases
from spinefit.cli.track import echo_tracking
from spinefit.cli.train import describe

app = typer.Typer()


@app.command()
def demo(out: OutFolder = Path("spinefit-demo"), jobs: Jobs = ALL_CORES) -> None:
    """Train, fit, score and track on synthetic images, in under a minute."""
    from spinefit.workflows import demonstrating

    with progress_bars() as progress:
        result = demonstrating.demo(out, jobs=jobs, progress=progress)
    typer.echo("\n".join(["Outlining (RFRV-CLM), on a DXA phantom", *describe(result.training.model)]))
    echo_cases("Fitted", result.fitting.cases, result.fitting.folder, None)
    typer.echo()
    echo_evaluation(result.evaluation)
    typer.echo("\nTracking (OTRF), on a fluoroscopy phantom")
    echo_tracking(result.tracking)
    for note in result.notes:
        typer.echo(f"Skipped: {note}")
    typer.echo(f"\nOutlines and measurements: {result.fitting.report}")
    typer.echo(f"The track's animation and graphs: {result.tracking.folder}")
    if result.reconstruction:
        typer.echo(f"The track in 3-D: {result.reconstruction.animation}")
    typer.echo(f"A template for your own data: {out / 'data'}")
