"""Cases and known mistakes as they are stored: FOLDER/<operation>/<name>.json and FOLDER/mistakes/."""

import fnmatch
import json
from dataclasses import dataclass, replace
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from spinefit.conformance.operation import Plain, to_line
from spinefit.errors import InputError
from spinefit.files.outputs.writing import write_text

GOLDEN = files("spinefit_golden")
TIERS = ("paper", "spec", "pipeline", "default")
MISTAKES = "mistakes"
REAL_SIZE = "real-size"  # starts the name of a case that is stored as a recipe and a digest


@dataclass(frozen=True, kw_only=True)
class Case:
    """golden/case.schema.json describes each field."""

    op: str
    name: str
    tier: str
    rules: list[str]
    catches: str
    working: str = ""
    on_boundary: bool = False
    needs_double: bool = False
    max_mean_error: float | None = None
    input: Plain
    output: Plain

    def __post_init__(self) -> None:
        if not (isinstance(self.input, dict) and isinstance(self.output, dict) and self.output):
            raise ValueError("it needs an input, and an output to compare")

    @property
    def id(self) -> str:
        return f"{self.op}/{self.name}"

    @property
    def is_real_size(self) -> bool:
        return self.name.startswith(REAL_SIZE)

    @property
    def output_names(self) -> list[str]:
        return list(self.output["of"] if is_digest(self.output) else self.output)

    def with_output(self, output: Plain) -> "Case":
        return replace(self, output=output)


@dataclass(frozen=True)
class Mistake:
    """A known way to get an operation wrong."""

    name: str
    rule: str
    description: str
    answers: dict[str, Plain | None]  # by each case that it fails: its output, a digest, or None for an error
    real_size: bool = False  # whether it shows at real size, and so was tried on those cases too

    def was_tried_on(self, case: Case) -> bool:
        return case.max_mean_error is None and (self.real_size or not case.is_real_size)


def is_digest(output: Plain) -> bool:
    """Whether a few numbers stand in for an output that is too large to store."""
    return output.get("$") == "digest"


def read_cases(op: str, folder: Traversable = GOLDEN) -> list[Case]:
    """One operation's cases: from the easiest to debug, the worked ones, to the real-size ones."""
    cases = []
    for name in case_names(op, folder):
        file = folder / op / f"{name}.json"
        try:
            cases.append(Case(op=op, name=name, **json.loads(file.read_bytes())))
        except (ValueError, TypeError) as error:
            raise InputError(f"{file}: not a case ({error})") from error
    return sorted(cases, key=lambda case: (not case.working, case.is_real_size, case.name))


def case_names(op: str, folder: Traversable = GOLDEN) -> list[str]:
    names = [file.name for file in (folder / op).iterdir()] if (folder / op).is_dir() else []
    return [name.removesuffix(".json") for name in fnmatch.filter(names, "[!.]*.json")]


def read_mistakes(op: str, folder: Traversable = GOLDEN) -> list[Mistake]:
    file = folder / MISTAKES / f"{op}.json"
    stored = json.loads(file.read_bytes()) if file.is_file() else {}
    return [Mistake(name, **rest) for name, rest in stored.items()]


def write_case(folder: Path, case: Case) -> None:
    stored = {key: value for key, value in vars(case).items() if key not in ("op", "name")}
    given = {key: value for key, value in stored.items() if value or key == "input"}
    write_text(folder / f"{case.id}.json", indented_json(given, depth=2) + "\n")


def indented_json(value: Any, depth: int, indent: str = "") -> str:
    """JSON with each member on its own line down to that depth, and anything deeper on one line."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    if not (depth and value and isinstance(value, dict)):
        return to_line(value)
    inner = indent + "  "
    members = (f"{inner}{to_line(key)}: {indented_json(value[key], depth - 1, inner)}" for key in value)
    return "{\n" + ",\n".join(members) + f"\n{indent}}}"
