"""layout.toml, and the layouts of the usual schemes."""

import re
from pathlib import Path
from typing import Any

import tomli_w

from spinefit.errors import InputError, prefix_errors
from spinefit.files.limits import MAX_POINTS, check_limit
from spinefit.files.outputs.writing import write_text
from spinefit.files.text import folded, quoted, read_toml
from spinefit.layout import Layout, Vertebra

LAYOUT_NAME = "layout.toml"
PARTS = ("outline", "upper", "lower")
SPINE = tuple(
    f"{part}{n}" for part, count in {"C": 7, "T": 12, "L": 5, "S": 1}.items() for n in range(1, count + 1)
)

# A vertebra's points are its upper endplate from front to back, then its lower one likewise.
SCHEMES = {
    "four-corner": Vertebra("", outline=(0, 1, 3, 2), upper=(0, 1), lower=(2, 3)),
    "six-point": Vertebra("", outline=(0, 1, 2, 5, 4, 3), upper=(0, 1, 2), lower=(3, 4, 5)),
    # This one runs round the body instead, with 8 steps from each corner to the next.
    "outline": Vertebra("", outline=tuple(range(32)), upper=(0, 4, 8), lower=(24, 20, 16)),
}


def find_layout(data: Path, named: Path | None = None) -> Layout | None:
    """The layout `named` (a file, or such as six-point:L1-L5), else the data's own, if any."""
    if path := layout_path(data, named):
        return read_layout(path)
    return scheme_layout(str(named)) if named else None


def layout_path(data: Path, named: Path | None = None) -> Path | None:
    """The file that `find_layout` reads. For a folder it is in the folder, or else beside it."""
    if named:
        return None if str(named).partition(":")[0].lower() in SCHEMES else named
    folders = (data, data.resolve().parent) if data.is_dir() else (data.parent,)
    return next((folder / LAYOUT_NAME for folder in folders if (folder / LAYOUT_NAME).exists()), None)


def scheme_layout(name: str) -> Layout:
    """A scheme over a run of levels, such as four-corner:T4-L4."""
    match = re.fullmatch(r"([\w-]+):(\w+)(?:-(\w+))?", name.upper())
    if not match or match[1].lower() not in SCHEMES or not {match[2], match[3] or match[2]} <= set(SPINE):
        raise InputError(
            f"{quoted(name)}: give a scheme and its levels, as in four-corner:T4-L4 or six-point:L1-L5"
        )
    levels = SPINE[SPINE.index(match[2]) : SPINE.index(match[3] or match[2]) + 1]
    if not levels:
        raise InputError(f"{quoted(name)}: give the top level first")
    scheme = SCHEMES[match[1].lower()]
    size = len(scheme.outline)
    return Layout.from_plain(
        {"name": level} | {part: [size * rank + index for index in getattr(scheme, part)] for part in PARTS}
        for rank, level in enumerate(levels)
    )


def read_layout(path: Path) -> Layout:
    with prefix_errors(path):
        return layout_from_plain(read_toml(path).get("vertebra"))


def layout_from_plain(vertebrae: Any) -> Layout:
    """`Layout.from_plain` for what a file holds, which may be anything."""
    if not isinstance(vertebrae, list) or not all(isinstance(vertebra, dict) for vertebra in vertebrae):
        raise InputError("a layout needs a [[vertebra]] table for each vertebra")
    for rank, vertebra in enumerate(vertebrae, 1):
        name = vertebra.get("name")
        if not isinstance(name, str) or not name.strip() or not name.isprintable():
            raise InputError(f'vertebra {rank} needs a name, such as name = "L1"')
        if unknown := set(vertebra) - {"name", *PARTS}:
            raise InputError(f"{name}: unknown key {quoted(min(unknown))}; use name, {', '.join(PARTS)}")
        for part in PARTS:
            indices = vertebra.get(part, [])
            if not isinstance(indices, list) or not all(type(n) is int and n >= 0 for n in indices):
                raise InputError(f"{name}: {part} must be a list of point numbers, counted from 0")
    check_limit("the layout", sum(len(v.get("outline", ())) for v in vertebrae), MAX_POINTS, "points")
    layout = Layout.from_plain(vertebrae)
    if len(set(map(folded, layout.names))) < len(layout.names):
        raise InputError("two vertebrae have names that differ only in letter case or spaces")
    return layout


def write_layout(path: Path, layout: Layout) -> None:
    write_text(path, tomli_w.dumps({"vertebra": layout.to_plain()}))
