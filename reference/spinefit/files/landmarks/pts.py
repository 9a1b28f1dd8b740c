"""The `.pts` format of VXL, iBUG and BoneFinder. Our record is `// key: value` comments in its header."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.marks import Annotation, Marking
from spinefit.files.limits import MAX_POINTS, check_limit
from spinefit.files.options import CoordinateUnit, PtsConvention
from spinefit.files.outputs.ledger import Ownership, ownership, read_entry
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import is_number, quoted, read_text

LONGEST_VALUE = 160  # characters on a line, since VXL skips at most 255 of a comment
PLAIN_CHARACTERS = " !\"$&'()*+,/:;<=>?@[]^`|"  # the others are escaped as in a URL, braces above all
FILE_KEYS = (
    *("spinefit_record", "convention", "facing", "image_file", "image_pixels", "image_header"),
    *("model", "made_by", "made_from", "editing"),
)
VERTEBRA_KEYS = (
    *("level", "state", "flag", "name_flag", "expected_error"),
    *("reader", "reader_grade", "decisions", "outline"),
)
KEYS = dict.fromkeys(FILE_KEYS + VERTEBRA_KEYS)
_PLAIN_POINTS = re.compile(r"\n(?:(?:-?[0-9]++(?:\.[0-9]++)? -?[0-9]++(?:\.[0-9]++)?|nan nan)\n)*+")
_RECORD_LINE = re.compile(r"^[^\S\n]*//[^\S\n]*(\w+)[^\S\n]*:(.*)", re.MULTILINE)
# From its first line to the end of that run of comments. Any comment before it is someone else's.
_RECORD = re.compile(r"^[^\S\n]*//[^\S\n]*spinefit_record\b.*\n(?:[^\S\n]*+(?://.*)?\n)*+", re.MULTILINE)


def read_pts(path: Path) -> Floats:
    """(n, 2) numbers as they are written."""
    head, opening, rest = re.sub(r"(//|#).*", "", read_text(path)).partition("{")
    body, closing, tail = rest.partition("}")
    count = re.search(r"n_points\s*:\s*([0-9]{1,9})\b", head, re.IGNORECASE)
    if not opening or not count:
        raise InputError(
            f"{path}: not a .pts file, which has `n_points: N` and then the points between braces"
        )
    if not closing:
        raise InputError(f"{path}: the file is cut off: it has no closing brace")
    if "{" in tail or "}" in tail:
        raise InputError(f"{path}: more than one list of points")
    check_limit(path, max(int(count[1]), body.count("\n") // 4), MAX_POINTS, "points")
    if _PLAIN_POINTS.fullmatch(body):  # as nearly every file is, and five times as quick to read
        points = np.array(body.split(), float).reshape(-1, 2)
    else:
        lines = enumerate(body.split("\n"), head.count("\n") + 1)
        points = np.array([parse_point(f"{path}, line {n}", line) for n, line in lines if line.strip()])
    if len(points) != int(count[1]):
        raise InputError(f"{path}: n_points is {count[1]}, but {len(points)} points follow")
    return points.reshape(-1, 2)


def parse_point(where: str, line: str) -> list[float]:
    words = line.replace("−", "-").replace(", ", " ").replace(",", ".").split(maxsplit=2)
    if len(words) != 2 or not all(map(is_number, words)):
        raise InputError(f"{where}: expected x and y with a space between them, not {quoted(line.strip())}")
    return [float(word) for word in words]


def pts_annotation(path: Path, convention: str | None = PtsConvention.VXL) -> Annotation:
    """The points with the unit and the origin of a convention, which the file's record overrules."""
    if record := record_in_pts(read_text(path)) or read_entry(path).get("record"):
        convention = record.get("convention")
    elif convention != PtsConvention.VXL and ownership(path) is not Ownership.FOREIGN:
        convention = PtsConvention.VXL
    unit = CoordinateUnit.MILLIMETRES if convention == PtsConvention.BONEFINDER else CoordinateUnit.PIXELS
    return Annotation(([Marking(read_pts(path))],), unit=unit, origin=convention == PtsConvention.IBUG)


def write_pts(
    path: Path, points: Floats, geometry: Geometry | None = None, record: Mapping[str, Any] | None = None
) -> None:
    """Write (n, 2) points in square pixels onto the file's own grid. record: from `records.to_plain`."""
    on_grid = geometry.to_file(points) if geometry else points
    body = "%.4f %.4f\n" * len(on_grid) % tuple(on_grid.ravel().tolist())
    text = f"version: 1\nn_points: {len(points)}\n{{\n{body}}}\n"
    write_text(path, with_record_lines(text, record) if record else text)


def record_in_pts(text: str) -> dict[str, Any] | None:
    """As `records.to_plain` gives it. `level` starts a vertebra, and a repeated key continues its value."""
    if "//" not in text:
        return None
    found = _RECORD.search(text)
    lines = [line for line in _RECORD_LINE.findall(found[0] if found else text) if line[0] in KEYS]
    # A record that has lost its first line must be refused, rather than pass for a drawing.
    if not (found or {"level", "state", "outline"} <= {key for key, _ in lines}):
        return None
    header: dict[str, str] = {}
    vertebrae: list[dict[str, str]] = []
    for key, value in lines:
        if key == "level":
            vertebrae.append({})
        fields = vertebrae[-1] if vertebrae and key in VERTEBRA_KEYS else header
        fields[key] = fields.get(key, "") + value.strip()
    for fields in (header, *vertebrae) if "%" in text else ():
        fields.update({key: unquote(value) for key, value in fields.items()})
    return header | {"vertebrae": vertebrae}


def with_record_lines(text: str, record: Mapping[str, Any]) -> str:
    """A file's text with this record in place of any other, before `n_points`. Other comments stay."""
    if found := _RECORD.search(text):
        lines = found[0].splitlines(keepends=True)
        others = [line for line in lines if not ((pair := _RECORD_LINE.match(line)) and pair[1] in KEYS)]
        text = text[: found.start()] + "".join(others) + text[found.end() :]
    count = re.search(r"^[^/#\n]*?n_points", text, re.IGNORECASE | re.MULTILINE)
    start = count.start() if count else 0
    return text[:start] + "".join(_record_lines(record)) + text[start:]


def _record_lines(record: Mapping[str, Any]) -> Iterator[str]:
    for fields in (record, *record["vertebrae"]):
        for key in (key for key in KEYS if key in fields):
            indent = "  " * (key in VERTEBRA_KEYS[1:])
            escaped = quote(fields[key], PLAIN_CHARACTERS, errors="backslashreplace")
            size = len(escaped) if key == "level" else LONGEST_VALUE
            for start in range(0, len(escaped), size):
                yield f"// {indent}{key}: {re.sub('^ | $', '%20', escaped[start : start + size])}\n"
