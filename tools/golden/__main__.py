"""Regenerate golden cases, and the mutants' wrong answers: python -m tools.golden [--accept] [AREA...]."""

import argparse
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spinefit.conformance.cases import Case, is_digest, read_cases, write_case
from spinefit.conformance.comparison import first_difference, is_output
from spinefit.conformance.operation import Area
from spinefit.conformance.real_size import with_full_output
from spinefit.conformance.registry import AREAS, OPERATIONS
from tools.golden.catalogue import mutants_of, recipes_of
from tools.golden.mistakes import store_mistakes
from tools.golden.recipe import fragility

NOISE_TRIALS = 6
SAME_INPUT = 1e-6  # the modes of a model, where variances lie close, differ this much between machines


def regenerate(area: Area, folder: Path, accept: bool) -> Iterator[str]:
    """Write an area's generated cases and mistakes, and yield each problem."""
    stored = {case.id: case for operation in area.operations for case in read_cases(operation.name, folder)}
    generated = {id_: case for id_, case in stored.items() if not case.working}
    seen, unsettled = stored.keys() - generated.keys(), set()
    for case in recipes_of(area):
        if case.id in seen:
            yield f"{case.id}: another case has this name"
        elif problem := fragility(case, NOISE_TRIALS) or _store(case, generated.get(case.id), folder, accept):
            yield f"{case.id}: {problem}"
            unsettled.add(case.op)
        seen.add(case.id)
    for id_ in sorted(generated.keys() - seen):
        if accept:
            (folder / f"{id_}.json").unlink()
        else:
            yield f"{id_}: no recipe makes it; --accept deletes it"
    for operation in (each for each in area.operations if each.name not in unsettled):
        yield from store_mistakes(operation, [m for m in mutants_of(area) if m.op == operation.name], folder)


def _store(case: Case, old: Case | None, folder: Path, accept: bool) -> str | None:
    """Stored numbers stay while they agree, so that another machine's last digits change nothing."""
    if old:
        change = first_difference(old.input, case.input, SAME_INPUT, "input")
        if not change and set(old.output_names) != set(case.output_names):
            change = "it compares other outputs"
        stored = old.output if is_digest(old.output) else with_full_output(old).output
        if not change and not is_output(OPERATIONS[case.op], old, stored, with_full_output(case).output):
            change = "it has another output"
        if change and not accept:
            return f"it would change ({change}); if its rule or recipe has changed, use --accept"
        case = case if change else replace(case, input=old.input, output=old.output)
    write_case(folder, case)
    return None


def main() -> None:
    areas = {area.name: area for area in AREAS}
    parser = argparse.ArgumentParser(prog="python -m tools.golden", description=__doc__)
    parser.add_argument("areas", nargs="*", metavar="AREA", help=f"of {', '.join(areas)}; all by default")
    parser.add_argument("--accept", action="store_true", help="let stored cases change or go")
    arguments = parser.parse_args()
    for name in set(arguments.areas) - areas.keys():
        parser.error(f"there is no area {name!r}")
    folder = Path(__file__).parents[2] / "golden"
    problems = [
        p for name in arguments.areas or areas for p in regenerate(areas[name], folder, arguments.accept)
    ]
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
