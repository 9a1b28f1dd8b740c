"""The `spinefit` command: its sub-commands, and how errors become exit statuses."""

import io
import os
import sys
from concurrent.futures import BrokenExecutor
from typing import Any

import typer
from typer.core import TyperGroup

from spinefit import __version__
from spinefit.cli import demo, fit, scoring, track, train, verify
from spinefit.conformance import SUITE_VERSION
from spinefit.errors import InputError
from spinefit.parallel import BLAS_THREAD_VARIABLES, tune_memory

COMMANDS = {
    "Running a study": "demo fit review accept measure agree",
    "Annotations and models": "import check train info evaluate",
    "Motion": "track reconstruct export",
    "Verifying a port, and the papers' experiments": "verify adapter challenge study compare",
}


class GroupedCommands(TyperGroup):
    """Lists the commands by who needs them."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(name, self.commands[name].get_short_help_str(66)) for name in names.split()]
                )


# Plain help, because rich takes longer to import than everything else together.
app = typer.Typer(
    cls=GroupedCommands,
    help="Outline vertebrae on X-rays, and track them through fluoroscopy. For research, not diagnosis.",
    epilog="Try `spinefit demo` first. For your own images, run `spinefit fit FOLDER --out study`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(demo.demo, fit.fit, fit.review, fit.accept, fit.measure, train.check, train.train, train.info),
    *(scoring.agree, scoring.evaluate, scoring.study, verify.verify, verify.adapter),
    *(track.track, track.reconstruct, track.export, track.compare),
):
    app.command()(command)
app.command("import")(train.import_annotations)
challenge = typer.Typer(help="Test a whole outlining program on a phantom study.", no_args_is_help=True)
challenge.command()(verify.make)
challenge.command()(verify.score)
app.add_typer(challenge, name="challenge")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"spinefit {__version__}, suite {SUITE_VERSION}")
        raise typer.Exit


VERSION = typer.Option(
    False, "--version", callback=_print_version, help="Show the versions of spinefit and its golden cases."
)


@app.callback()
def _options(version: bool = VERSION) -> None:
    pass


def main() -> None:
    # The products here are small, so BLAS threads only compete with the workers.
    for name in BLAS_THREAD_VARIABLES:
        os.environ.setdefault(name, "1")
    tune_memory()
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
