"""`spinefit demo`."""

import shlex
import shutil
import sys
from pathlib import Path

import typer

from spinefit.cli.common import ALL_CORES, Jobs, OutFolder, progress_bars
from spinefit.cli.fit import echo_cases
from spinefit.cli.study import echo_evaluation
from spinefit.cli.track import echo_tracking
from spinefit.cli.train import describe

app = typer.Typer()


@app.command()
def demo(out: OutFolder = Path("spinefit-demo"), jobs: Jobs = ALL_CORES) -> None:
    """Train, fit and track on synthetic images, to try it out."""
    from spinefit.workflows import demonstrating

    with progress_bars() as progress:
        result = demonstrating.demo(out, jobs=jobs, progress=progress)
    typer.echo("\n".join(["Outlining (RFRV-CLM), on a DXA phantom", *describe(result.training.model)]))
    echo_cases("Fitted", result.fitting, None)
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
    # `make demo` installs the command in a folder that is not on the PATH.
    program = shutil.which(sys.argv[0])
    if not program or program == shutil.which("spinefit"):
        program = "spinefit"
    arguments = result.fitting.folder, "--model", result.training.path, "--out", out / "review"
    typer.echo("\nTo see and correct the outlines in your browser:")
    typer.echo(shlex.join(Path(each).as_posix() for each in (program, "review", *arguments)))
