"""Rebuild the measured figures of docs/results.md.

    python -m tools.measure DATA BENCH SCRATCH SECTION...

Each section's figures are kept as SCRATCH/SECTION.json and replace what stands between its two markers in the
page. Models are kept too, and trained again only when the method's source has changed. Use a quiet machine.
"""

import argparse
import json
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

import cpuinfo
import numpy as np
import psutil

from spinefit.parallel import available_cores
from tools.measurements import (
    agreement,
    challenge,
    clicks,
    films,
    follow_up,
    fractures,
    grades,
    outlining,
    peers,
    projections,
    review_latency,
    simulated_reader,
    studies,
    surface,
    timings,
    tracking,
)
from tools.measurements.running import ROOT, Setup, Tables

SECTIONS: dict[str, Callable[[Setup], Tables]] = {
    "outlining": outlining.measure,
    "peers": peers.measure,
    "speed": peers.speed,
    "paper": outlining.paper,
    "films": films.measure,
    "fractures": fractures.measure,
    "flags": clicks.flags,
    "other_anatomy": clicks.other_anatomy,
    "grades": grades.measure,
    "follow_up": follow_up.measure,
    "second_labelling": agreement.second_labelling,
    "repeatability": agreement.repeatability,
    "simulated_reader": simulated_reader.measure,
    "review_latency": review_latency.measure,
    "studies": studies.measure,
    "challenge": challenge.measure,
    "timings": timings.measure,
    "projections": projections.measure,
    "tracking": tracking.measure,
    "swallow": tracking.swallow,
    "surface": surface.measure,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="holds lumbar_mri/, lateral_spine/, cephalograms/ and so on")
    parser.add_argument("bench", type=Path, help="holds score.py, speed.py and the other independent scripts")
    parser.add_argument("scratch", type=Path)
    parser.add_argument("sections", nargs="+", help=", ".join(SECTIONS))
    parser.add_argument("--swallow-outline", type=Path, help="see tools/measurements/tracking.py")
    parser.add_argument("--peer-python", type=Path, help="one that has torch, timm and dlib")
    parser.add_argument("--kept", action="store_true", help="measure nothing: write the kept figures again")
    parser.add_argument("--tiny", action="store_true", help="try the script out, and leave the page alone")
    given = parser.parse_args()
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")

    scratch = given.scratch.resolve() / "tiny" if given.tiny else given.scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    setup = Setup(
        given.data.resolve(),
        given.bench.resolve(),
        scratch,
        given.swallow_outline,
        given.tiny,
        given.peer_python,
    )
    page = scratch / "results.md" if given.tiny else ROOT / "docs/results.md"
    for name in given.sections:
        kept = scratch / f"{name}.json"
        if not given.kept:
            start = time.perf_counter()
            kept.write_text(json.dumps({"tables": SECTIONS[name](setup), "hardware": hardware()}, indent=1))
            print(f"\n{name}: {time.perf_counter() - start:.0f} s")
        if kept.exists():
            figures = json.loads(kept.read_text())
            text = "\n\n".join(markdown(*table) for table in figures["tables"].items())
            print(text, flush=True)
            write_between_markers(page, {name: text, "hardware": figures["hardware"]})


def hardware() -> str:
    return (
        f"Measured on {available_cores()} cores of an {cpuinfo.get_cpu_info()['brand_raw']} with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, under {platform.system()}, "
        f"Python {platform.python_version()} and numpy {np.__version__}."
    )


def markdown(title: str, rows: dict[str, dict]) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [
        [title, *columns],
        ["---", *["---:"] * len(columns)],
        *([name, *(cell(row.get(column, "")) for column in columns)] for name, row in rows.items()),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(map(cell, value))
    if not isinstance(value, float):
        return str(value)
    decimals = 0 if value == 0 else next((d for d in range(3) if abs(value) >= 10 ** (2 - d)), 2)
    return f"{value:,.3f}" if 0 < abs(value) < 0.1 else f"{value:,.{decimals}f}"


def write_between_markers(page: Path, blocks: dict[str, str]) -> None:
    """A block whose markers are missing goes at the end, from where it can be moved."""
    text = page.read_text(encoding="utf-8") if page.exists() else "# Measured results\n"
    for name, block in blocks.items():
        opening, closing = f"<!-- measured: {name} -->", f"<!-- end: {name} -->"
        found = re.search(f"{opening}.*?{closing}", text, re.DOTALL)
        before, after = (text[: found.start()], text[found.end() :]) if found else (f"{text}\n", "\n")
        text = f"{before}{opening}\n\n{block}\n\n{closing}{after}"
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
