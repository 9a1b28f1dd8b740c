"""Every operation, in the order of dependence; which of their cases a run takes; and our own adapter."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from pathlib import Path

from spinefit.conformance.areas import clm, morphometry, posterior, shapes, spine, surface, tracking
from spinefit.conformance.cases import GOLDEN, TIERS, Case, case_names, read_cases
from spinefit.conformance.operation import Plain, to_line
from spinefit.errors import InputError, prefix_errors
from spinefit.files.text import read_text

AREAS = (
    *(shapes.RANDOM, shapes.GEOMETRY, shapes.SHAPE, shapes.ELLIPSOID),
    *(clm.FEATURES, clm.FRAMES, clm.FOREST, clm.VOTING, clm.MATCHING),
    *(spine.SPINE, spine.MODELS, spine.SCORES),
    *(morphometry.AREA, posterior.POSTERIOR, posterior.LEARNING, tracking.AREA, surface.AREA),
)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}


def serve(requests: Iterable[bytes]) -> Iterator[str]:
    """One line of JSON in answer to each request."""
    return (to_line(_answer(line)) for line in requests if line.strip())


def _answer(line: bytes) -> Plain:
    answer: Plain = {"id": None}
    try:
        request = json.loads(line)
        answer["id"] = json.loads(to_line(request["id"]))  # NaN could not be sent back
        if request["op"] not in OPERATIONS:
            return answer | {"unsupported": True}
        return answer | {"output": OPERATIONS[request["op"]](request["input"])}
    except Exception as error:  # one bad request must not end the others
        return answer | {"error": f"{type(error).__name__}: {error}"}


@dataclass(frozen=True)
class Selection:
    """A case must meet every filter that is given. Names may hold wildcards, and be joined by commas."""

    ops: Sequence[str] = ()
    areas: Sequence[str] = ()  # or whole methods: "rfrv-clm", "default", "otrf"
    tiers: Sequence[str] = ()
    folder: Path | None = None  # of cases, such as a trace; by default the golden ones
    only: Sequence[str] = ()  # cases, as "operation/name", or whole operations
    skip: Sequence[str] = ()  # the same, to leave out
    skip_double: bool = False  # leave out the cases that need double precision


EVERYTHING = Selection()


def select_cases(selection: Selection) -> list[Case]:
    """In the operations' order of dependence. An empty selection is an error, not a pass."""
    if selection.folder and not selection.folder.is_dir():
        raise InputError(f"{selection.folder}: there is no such folder of cases")
    ops = _matching(selection.ops, OPERATIONS, "operation")
    areas = _matching(selection.areas, {name for a in AREAS for name in (a.name, a.method)}, "area")
    tiers = _matching(selection.tiers, TIERS, "tier")
    ids = case_ids(selection.folder)
    chosen = ids and matching_cases(selection.only or ["*"], ids) - matching_cases(selection.skip, ids)
    cases = [
        case
        for area in AREAS
        for operation in area.operations
        if operation.name in ops and {area.name, area.method} & areas
        for case in read_cases(operation.name, selection.folder or GOLDEN)
        if case.tier in tiers and case.id in chosen and not (selection.skip_double and needs_double(case))
    ]
    if not cases:
        raise InputError(f"no case of {selection.folder or 'the golden set'} meets all the filters")
    return cases


def case_ids(folder: Path | None) -> list[str]:
    return [f"{op}/{name}" for op in OPERATIONS for name in case_names(op, folder or GOLDEN)]


def matching_cases(given: Sequence[str], ids: Collection[str]) -> set[str]:
    """The ids that some pattern matches. A pattern with no slash takes all the cases of an operation."""
    patterns = [part.strip() for each in given for part in each.split(",")]
    patterns = [each if "/" in each else f"{each}/*" for each in patterns]
    return _matching(patterns, ids, "case") if given else set()


def needs_double(case: Case) -> bool:
    return case.needs_double or (OPERATIONS[case.op].needs_double and case.max_mean_error is None)


def _matching(given: Sequence[str], names: Collection[str], kind: str) -> set[str]:
    chosen: set[str] = set()
    for pattern in ",".join(given or ["*"]).split(","):
        if not (found := {name for name in names if fnmatchcase(name, pattern.strip())}):
            nearest = ", ".join(get_close_matches(pattern, names, cutoff=0))
            raise InputError(f"there is no {kind} {pattern!r}; the nearest are {nearest}")
        chosen |= found
    return chosen


def read_expected_failures(path: Path, selection: Selection) -> dict[str, set[str]]:
    """The ids that each line stands for. A line names cases as --skip does, and # starts a comment."""
    ids, listed = case_ids(selection.folder), {}
    is_empty = path.is_file() and not path.stat().st_size  # as it is once the port is complete
    for number, line in enumerate([] if is_empty else read_text(path).splitlines(), 1):
        if pattern := line.partition("#")[0].strip():
            with prefix_errors(f"{path}, line {number}"):
                listed[pattern] = matching_cases([pattern], ids)
    return listed
