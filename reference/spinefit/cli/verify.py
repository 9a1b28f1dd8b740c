"""`spinefit verify`, `adapter` and `challenge`."""

import gc
import json
import sys
import textwrap
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spinefit.cli.printing import echo_table
from spinefit.conformance import SUITE_VERSION
from spinefit.errors import InputError

if TYPE_CHECKING:
    from spinefit.conformance.verification import Verification


MOST_OPERATIONS_EXPLAINED = 3
AREAS_HELP = "Only these areas, such as forest, or methods: rfrv-clm, default, otrf."
LABELS = {
    "shift_px": "shift of all points, pixels",
    "normal_error_mm": "error on normal vertebrae, mm",
    "fractured_error_mm": "error on fractured vertebrae, mm",
    "height_loss_missed_percent": "loss of height that is missed, %",
    "gross_errors_percent": "vertebrae over 2 mm off, %",
}

Names = list[str] | None
Areas = Annotated[Names, typer.Option(metavar="NAMES", help=AREAS_HELP)]

app = typer.Typer()
challenge_app = typer.Typer(help="Test a whole outlining program on a phantom study.", no_args_is_help=True)
app.add_typer(challenge_app, name="challenge")


@app.command()
def verify(
    command: Annotated[
        Names, typer.Argument(metavar="[-- COMMAND...]", help="Starts your adapter, which speaks JSON lines.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Read the answers from DIR/OPERATION/NAME.json.")
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write each case's input and right output there.")
    ] = None,
    op: Annotated[
        Names, typer.Option(metavar="NAMES", help="Only these operations, such as '*_cost,grow_tree'.")
    ] = None,
    area: Areas = None,
    tier: Annotated[
        Names, typer.Option(metavar="NAMES", help="Only these tiers: paper, spec, pipeline, default.")
    ] = None,
    only: Annotated[
        Names, typer.Option(metavar="CASES", help="Only these cases, such as 'grow_tree/depth-*'.")
    ] = None,
    skip: Annotated[
        Names, typer.Option(metavar="CASES", help="Leave out these cases, such as '*/real-size*'.")
    ] = None,
    skip_double: Annotated[
        bool, typer.Option("--skip-double", help="Leave out the cases that need double precision.")
    ] = False,
    expected_failures: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Cases or operations that may fail, one a line.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the cases that `--trace` wrote there.")
    ] = None,
    float32: Annotated[bool, typer.Option("--float32", help="Use single precision's tolerances.")] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The longest wait for an answer.")] = 60.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdicts as JSON.")] = False,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report.")] = None,
) -> None:
    """Test your own implementation against the golden cases.

    The exit status is 0 only if every selected case passes, or is an expected failure.
    Try: spinefit verify -- spinefit adapter
    """
    from spinefit.conformance.registry import Selection
    from spinefit.workflows import verifying

    _collect_rarely()
    selection = Selection(op or (), area or (), tier or (), cases, only or (), skip or (), skip_double)
    if export:
        if command or results or expected_failures or junit:
            raise InputError("--export takes no command, --results, --expected-failures or --junit")
        count, kept = verifying.export_cases(export, selection)
        for path in kept:
            typer.echo(f"{path} is edited, or is not ours, so it was left as it is.", err=True)
        typer.echo(json.dumps({"exported": count}) if as_json else f"Cases written to {export}: {count}.")
        return
    verification = verifying.verify(
        command or (),
        results=results,
        selection=selection,
        float32=float32,
        timeout_s=timeout,
        expected_failures=expected_failures,
        junit=junit,
    )
    if as_json:
        typer.echo(json.dumps(verification.to_plain(), indent=2))
    else:
        _echo_verification(verification)
    raise typer.Exit(0 if verification.ok else 1)


@app.command()
def adapter(
    stub: Annotated[
        str | None, typer.Option(metavar="python|cpp", help="Write an adapter of stubs, for you to fill in.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for --stub.")] = None,
    area: Areas = None,
) -> None:
    """Answer `verify`, or start your own adapter.

    It reads requests from stdin, and answers on stdout. With --stub it writes an adapter instead.
    """
    if stub and out:
        from spinefit.conformance.registry import Selection
        from spinefit.workflows.verifying import EXPECTED_FAILURES, write_stub

        written = write_stub(stub, out, Selection(areas=area or ()))
        typer.echo(f"Wrote {written}, whose first lines say how to run it, and {out / EXPECTED_FAILURES}.")
    elif stub or out or area:
        raise InputError("to write an adapter, give both --stub and --out")
    else:
        from spinefit.conformance.registry import serve

        _collect_rarely()
        for line in serve(sys.stdin.buffer):
            print(line, flush=True)


def _collect_rarely() -> None:
    """Large cases hold many short lists and no cycles, so the garbage collector would walk them in vain."""
    gc.set_threshold(1_000_000)


def _wrapped(text: str, label: str = "") -> str:
    """Names of cases and rules stay whole."""
    return textwrap.TextWrapper(100, label, " " * len(label), break_on_hyphens=False).fill(text)


def _echo_verification(verification: "Verification") -> None:
    typer.echo(f"Suite {SUITE_VERSION}\n")
    _echo_counts(verification)
    for verdict in list(verification.telling_failures.values())[:MOST_OPERATIONS_EXPLAINED]:
        typer.echo(f"\n{verdict.case.id} ({verdict.case.tier})")
        for label, text in verification.notes_on(verdict):
            typer.echo(_wrapped(text, f"  {label:15}"))
    for problem in verification.problems:
        typer.echo(f"\n{problem}")
    counts = ", ".join(f"{n} {status}" for status, n in verification.counts.items())
    if expected := sum(map(verification.is_expected, verification.verdicts)):
        counts += f", with {expected} expected to fail"
    typer.echo(f"\n{'PASS' if verification.ok else 'FAIL'}: {counts}.")
    if op := verification.earliest_failure:
        typer.echo(f"Start with {op}, the earliest operation that fails: later ones may depend on it.")
    elif verification.unexpected:
        typer.echo("Unsupported cases do not pass. Leave them out with --op, --area, --tier or --skip.")


def _echo_counts(verification: "Verification") -> None:
    """A row for each operation, under a heading for each method, whose paper numbers the equations."""
    from spinefit.conformance.registry import AREAS, OPERATIONS
    from spinefit.conformance.verification import STATUSES, count

    groups, starred = verification.by_operation, {v.case.op for v in verification.needing_double}
    width = 2 + max(len("rfrv-clm"), *(len(OPERATIONS[op].equation) for op in groups))
    rows: list[list[object]] = []
    for method, areas in groupby(AREAS, key=lambda area: area.method):
        if operations := [op for area in areas for op in area.operations if op.name in groups]:
            rows.append([f"{method.upper():{width}}operation", *STATUSES])
            for op in operations:
                name = f"{op.equation:{width}}{op.name}{' *' * (op.name in starred)}"
                rows.append([name, *(n or "." for n in count(groups[op.name]).values())])
    echo_table(rows)
    if starred:
        cases = f"{len(verification.needing_double)} cases"
        typer.echo(f"* Needs double precision, even with --float32: {cases}. --skip-double leaves them out.")


@challenge_app.command()
def make(folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write to.")]) -> None:
    """Write a phantom study: train.csv, test.csv with no answers, and layout.toml."""
    from spinefit.workflows.challenging import TASK, make_challenge

    typer.echo(f"Wrote the study to {make_challenge(folder)}.")
    for line in TASK.splitlines()[:-1]:
        typer.echo(line.removeprefix("# ").replace("THIS_FOLDER", str(folder)))


@challenge_app.command()
def score(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that `make` wrote.")],
    fits: Annotated[Path, typer.Argument(help="A folder with <image stem>.pts for each test image.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Judge your program's fits, and say what their errors suggest. The status is 0 only if they pass."""
    from spinefit.workflows.challenging import score_challenge

    result = score_challenge(folder, fits)
    if as_json:
        typer.echo(json.dumps({"ok": result.ok, **asdict(result)}, indent=2))
    else:
        if result.figures:
            columns = (result.figures, result.typical, result.limits)
            rows = ([LABELS[name], *(f"{getattr(each, name):.2f}" for each in columns)] for name in LABELS)
            echo_table([["", "yours", "typical", "at most"], *rows])
            typer.echo()
        for reading in result.readings:
            typer.echo(_wrapped(reading.text) + "\n")
        typer.echo("PASS" if result.ok else "FAIL")
    raise typer.Exit(0 if result.ok else 1)
