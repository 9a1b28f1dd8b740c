"""`spinefit verify`, `adapter` and `challenge`."""

import json
import sys
import textwrap
from dataclasses import asdict
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from typer import Argument, Exit, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import flag, option
from spinefit.cli.printing import echo_lines, echo_table
from spinefit.conformance import SUITE_VERSION
from spinefit.errors import InputError

if TYPE_CHECKING:
    from spinefit.conformance.verification import Verification


MOST_OPERATIONS_EXPLAINED = 3
LABELS = {
    "shift_px": "shift of all points, pixels",
    "normal_error_mm": "error on normal vertebrae, mm",
    "fractured_error_mm": "error on fractured vertebrae, mm",
    "height_loss_missed_percent": "loss of height that is missed, %",
    "gross_errors_percent": "vertebrae over 2 mm off, %",
}

Names = list[str] | None
AREA = option("Only these areas, such as forest, or methods: rfrv-clm, default, otrf.", "NAMES")


def verify(
    command: Names = Argument(
        None, metavar="[-- COMMAND...]", help="Starts your adapter, which speaks JSON lines."
    ),
    results: Path | None = option("Read the answers from DIR/OPERATION/NAME.json.", "DIR"),
    export: Path | None = option("Only write each case's input and right output there.", "DIR"),
    op: Names = option("Only these operations, such as '*_cost,grow_tree'.", "NAMES"),
    area: Names = AREA,
    tier: Names = option("Only these tiers: paper, spec, pipeline, default.", "NAMES"),
    only: Names = option("Only these cases, such as 'grow_tree/depth-*'.", "CASES"),
    skip: Names = option("Leave out these cases, such as '*/real-size*'.", "CASES"),
    skip_double: bool = flag("--skip-double", "Leave out the cases that need double precision."),
    expected_failures: Path | None = option("Cases or operations that may fail, one a line.", "FILE"),
    cases: Path | None = option("Use the cases that `--trace` wrote there.", "DIR"),
    float32: bool = flag("--float32", "Use single precision's tolerances."),
    timeout: float = option("The longest wait for an answer.", "SECONDS", 60.0),
    as_json: bool = flag("--json", "Print the verdicts as JSON."),
    junit: Path | None = option("Write a JUnit XML report.", "FILE"),
) -> None:
    """Test your own implementation against the golden cases.

    The exit status is 0 only if every selected case passes, or is an expected failure.
    Try: spinefit verify -- spinefit adapter
    """
    from spinefit.workflows import verifying

    selection = spinefit.Selection(
        op or (), area or (), tier or (), cases, only or (), skip or (), skip_double
    )
    if export:
        if command or results or expected_failures or junit:
            raise InputError("--export takes no command, --results, --expected-failures or --junit")
        count, kept = verifying.export_cases(export, selection)
        for path in kept:
            echo(f"{path} is edited, or is not ours, so it was left as it is.", err=True)
        echo(json.dumps({"exported": count}) if as_json else f"Cases written to {export}: {count}.")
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
        echo(json.dumps(verification.to_plain(), indent=2))
    else:
        _echo_verification(verification)
    raise Exit(0 if verification.ok else 1)


def adapter(
    stub: str | None = option("Write an adapter of stubs, for you to fill in.", "python|cpp"),
    out: Path | None = option("The folder for --stub.", "DIR"),
    area: Names = AREA,
) -> None:
    """Answer `verify`, or start your own adapter.

    It reads requests from stdin, and answers on stdout. With --stub it writes an adapter instead.
    """
    if stub and out:
        from spinefit.workflows.verifying import EXPECTED_FAILURES, write_stub

        written = write_stub(stub, out, spinefit.Selection(areas=area or ()))
        echo(f"Wrote {written}, whose first lines say how to run it, and {out / EXPECTED_FAILURES}.")
    elif stub or out or area:
        raise InputError("to write an adapter, give both --stub and --out")
    else:
        from spinefit.conformance.registry import serve

        for line in serve(sys.stdin.buffer):
            print(line, flush=True)


def _wrapped(text: str, label: str = "") -> str:
    """Names of cases and rules stay whole."""
    return textwrap.TextWrapper(100, label, " " * len(label), break_on_hyphens=False).fill(text)


def _echo_verification(verification: "Verification") -> None:
    echo(f"Suite {SUITE_VERSION}\n")
    _echo_counts(verification)
    for verdict in list(verification.telling_failures.values())[:MOST_OPERATIONS_EXPLAINED]:
        echo(f"\n{verdict.case.id} ({verdict.case.tier})")
        for label, text in verification.notes_on(verdict):
            echo(_wrapped(text, f"  {label:15}"))
    echo_lines(verification.problems, "\n")
    counts = ", ".join(f"{n} {status}" for status, n in verification.counts.items())
    if expected := sum(map(verification.is_expected, verification.verdicts)):
        counts += f", with {expected} expected to fail"
    echo(f"\n{'PASS' if verification.ok else 'FAIL'}: {counts}.")
    if op := verification.earliest_failure:
        echo(f"Start with {op}, the earliest operation that fails: later ones may depend on it.")
    elif verification.unexpected:
        echo("Unsupported cases do not pass. Leave them out with --op, --area, --tier or --skip.")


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
        echo(f"* Needs double precision, even with --float32: {cases}. --skip-double leaves them out.")


def make(folder: Path = Argument(metavar="DIR", help="The folder to write to.")) -> None:
    """Write a phantom study: train.csv, test.csv with no answers, and layout.toml."""
    from spinefit.workflows.challenging import TASK, make_challenge

    echo(f"Wrote the study to {make_challenge(folder)}.")
    for line in TASK.splitlines()[:-1]:
        echo(line.removeprefix("# ").replace("THIS_FOLDER", str(folder)))


def score(
    folder: Path = Argument(metavar="DIR", help="The folder that `make` wrote."),
    fits: Path = Argument(help="A folder with <image stem>.pts for each test image."),
    as_json: bool = options.AS_JSON,
) -> None:
    """Judge your program's fits, and say what their errors suggest. The status is 0 only if they pass."""
    result = spinefit.score_challenge(folder, fits)
    if as_json:
        echo(json.dumps({"ok": result.ok, **asdict(result)}, indent=2))
    else:
        if result.figures:
            columns = (result.figures, result.typical, result.limits)
            rows = ([LABELS[name], *(f"{getattr(each, name):.2f}" for each in columns)] for name in LABELS)
            echo_table([["", "yours", "typical", "at most"], *rows])
            echo()
        for reading in result.readings:
            echo(_wrapped(reading.text) + "\n")
        echo("PASS" if result.ok else "FAIL")
    raise Exit(0 if result.ok else 1)
