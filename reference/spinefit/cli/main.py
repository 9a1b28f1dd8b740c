"""The `spinefit` command: its sub-commands, and how errors become exit statuses."""

import atexit
import gc
import io
import os
import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from spinefit import __version__
from spinefit.cli import (
    accept,
    agree,
    challenge,
    demo,
    evaluate,
    fit,
    importing,
    reconstruct,
    review,
    study,
    track,
    train,
    verify,
)
from spinefit.conformance import SUITE_VERSION
from spinefit.errors import InputError
from spinefit.parallel import BLAS_THREAD_VARIABLES, keep_freed_memory

# Plain help, because rich takes longer to import than everything else together.
app = typer.Typer(
    help="Outline vertebrae on X-rays, and track them through fluoroscopy. For research, not diagnosis.",
    epilog="Try `spinefit demo` first. For your own images, run `spinefit review FOLDER --out study`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(demo.app)
app.add_typer(review.app)
app.add_typer(importing.app)
app.add_typer(train.app)
app.add_typer(fit.app)
app.add_typer(accept.app)
app.add_typer(evaluate.app)
app.add_typer(agree.app)
app.add_typer(study.app)
app.add_typer(track.app)
app.add_typer(reconstruct.app)
app.add_typer(verify.app)
app.add_typer(challenge.app, name="challenge")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"spinefit {__version__}, suite {SUITE_VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, help="Show the versions of spinefit and its golden cases."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    # The products here are small, so BLAS threads only compete with the workers.
    for name in BLAS_THREAD_VARIABLES:
        os.environ.setdefault(name, "1")
    keep_freed_memory()
    atexit.register(gc.freeze)  # or Python would search all its modules for garbage as it exits
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe's code page cannot spell every name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="spinefit")
    except (InputError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
    except BrokenExecutor:
        typer.echo(
            "error: a worker process was killed, perhaps for lack of memory; try fewer --jobs", err=True
        )
        sys.exit(2)
