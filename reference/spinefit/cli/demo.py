"""`spinefit demo`."""

import shlex
import shutil
import sys
from pathlib import Path

from typer import echo

import spinefit
from spinefit.cli import options
from spinefit.cli.fit import echo_cases
from spinefit.cli.options import option, run
from spinefit.cli.printing import echo_lines
from spinefit.cli.scoring import echo_evaluation
from spinefit.cli.track import echo_tracking
from spinefit.cli.train import describe


def demo(
    out: Path = option("The folder to write to.", "DIR", Path("spinefit-demo")), jobs: int = options.JOBS
) -> None:
    """Train, fit and track on synthetic images, to try it out."""
    result = run(spinefit.demo, locals())
    echo("\n".join(["Outlining (RFRV-CLM), on a DXA phantom", *describe(result.training.model)]))
    echo_cases("Fitted", result.fitting)
    echo()
    echo_evaluation(result.evaluation)
    echo("\nTracking (OTRF), on a fluoroscopy phantom")
    echo_tracking(result.tracking)
    echo_lines(result.notes, "Skipped: ")
    echo(f"\nOutlines and measurements: {result.fitting.report}")
    echo(f"The track's animation and graphs: {result.tracking.folder}")
    if result.reconstruction:
        echo(f"The track in 3-D: {result.reconstruction.animation}")
    echo(f"A template for your own data: {out / 'data'}")
    # `make demo` installs the command in a folder that is not on the PATH.
    program = shutil.which(sys.argv[0])
    if not program or program == shutil.which("spinefit"):
        program = "spinefit"
    arguments = result.fitting.folder, "--model", result.training.path, "--out", out / "review"
    echo("\nTo see and correct the outlines in your browser:")
    echo(shlex.join(Path(each).as_posix() for each in (program, "review", *arguments)))
