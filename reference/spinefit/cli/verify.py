"""`spinefit verify` and `adapter`."""

import json
import sys
import textwrap
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spinefit.cli.printing import echo_table
from spinefit.errors import InputError

if TYPE_CHECKING:
    from spinefit.conformance.verdicts import Verdict, Verification

app = typer.Typer()

MOST_OPERATIONS_EXPLAINED = 3
FAULTS = {"died": "died", "hung": "hung", "flooded": "flooded its output", "junk": "printed junk"}


@app.command()
def verify(
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="Starts your adapter, which speaks JSON lines."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Read the answers from DIR/OPERATION/NAME.json instead."),
    ] = None,
    export: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write the inputs: DIR/OPERATION/NAME.input.json.")
    ] = None,
    op: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Only these operations, such as '*_cost,grow_tree'."),
    ] = None,
    area: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Only these areas, such as forest, or methods: rfrv-clm, otrf."),
    ] = None,
    tier: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Only these tiers: paper, spec, pipeline.")
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the cases that `fit --trace` wrote there.")
    ] = None,
    float32: Annotated[
        bool, typer.Option("--float32", help="Use the tolerances for single precision.")
    ] = False,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The longest wait for an answer.")] = 20.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdicts as JSON.")] = False,
) -> None:
    """Test your own implementation against the golden cases.

    The exit status is 0 only if every selected case passes. Try: spinefit verify -- spinefit adapter
    """
    from spinefit.conformance.selection import Selection
    from spinefit.workflows import verifying

    selection = Selection(op or (), area or (), tier or (), cases)
    if export:
        if command or results:
            raise InputError("--export verifies nothing, so it takes neither a command nor --results")
        count = verifying.export_inputs(export, selection)
        typer.echo(json.dumps({"exported": count}) if as_json else f"Inputs written to {export}: {count}.")
        return
    verification = verifying.verify(
        command or (), results=results, selection=selection, float32=float32, timeout_s=timeout
    )
    if as_json:
        typer.echo(json.dumps(verification.to_plain(), indent=2))
    else:
        _echo_verification(verification)
    raise typer.Exit(0 if verification.ok else 1)


@app.command()
def adapter() -> None:
    """Answer the requests of `verify` with this package, on stdin and stdout."""
    from spinefit.conformance.adapter import serve

    for line in serve(sys.stdin.buffer):
        print(line, flush=True)


def _echo_verification(verification: "Verification") -> None:
    groups = verification.by_operation
    _echo_counts(groups)
    failing = [vs for vs in groups.values() if any(v.status == "failed" and v.answered for v in vs)]
    for verdicts in failing[:MOST_OPERATIONS_EXPLAINED]:
        _echo_failure(verdicts)
    for fault in verification.faults:
        typer.echo(
            f"\nThe adapter {FAULTS[fault.kind]}{f' at {fault.case}' if fault.case else ''}: {fault.cause}."
        )
        if fault.stderr:
            typer.echo("Its stderr ended:\n" + textwrap.indent(fault.stderr, "  "))
    counts = ", ".join(f"{n} {status}" for status, n in verification.counts.items())
    typer.echo(f"\n{'PASS' if verification.ok else 'FAIL'}: {counts}.")
    if op := verification.earliest_failure:
        typer.echo(f"Start with {op}, the earliest operation that fails: later ones may depend on it.")
    elif verification.counts["unsupported"]:
        typer.echo("Unsupported cases do not pass. Leave them out with --op, --area or --tier.")


def _echo_counts(groups: Mapping[str, Sequence["Verdict"]]) -> None:
    """A row an operation, under a heading for each method, whose paper numbers the equations."""
    from spinefit.conformance.registry import AREAS, OPERATIONS
    from spinefit.conformance.verdicts import STATUSES, count

    width = 2 + max(len("rfrv-clm"), *(len(OPERATIONS[op].equation) for op in groups))
    rows: list[list[object]] = []
    for method, areas in groupby(AREAS, key=lambda area: area.method):
        if operations := [op for area in areas for op in area.operations if op.name in groups]:
            rows.append([f"{method.upper():{width}}operation", *STATUSES])
            for op in operations:
                rows.append(
                    [f"{op.equation:{width}}{op.name}", *(n or "." for n in count(groups[op.name]).values())]
                )
    echo_table(rows)


def _echo_failure(verdicts: Sequence["Verdict"]) -> None:
    """An operation's first failed case, and the known mistakes that fit all its answers best."""
    from spinefit.conformance.verdicts import likeliest_mistakes

    first = next(verdict for verdict in verdicts if verdict.status == "failed" and verdict.answered)
    case = first.case
    typer.echo(f"\n{case.id} ({case.tier})")
    mistakes = (("your mistake?", f"{m.description} ({m.rule})") for m in likeliest_mistakes(verdicts))
    notes = [("differs", first.cause), ("rules", ", ".join(case.rules)), ("catches", case.catches)]
    for label, text in [*notes, ("working", case.working), *mistakes]:
        if text:
            lines = textwrap.fill(text, 100, initial_indent=f"  {label:15}", subsequent_indent=" " * 17)
            # A Windows pipe's code page has no Greek.
            typer.echo(
                lines.encode(sys.stdout.encoding or "utf-8", "replace").decode(sys.stdout.encoding or "utf-8")
            )
