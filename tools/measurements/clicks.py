"""What `default` makes of spoilt clicks, of one click and of none, and whether its flags tell."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats, known
from spinefit.files.landmarks.layouts import read_layout
from spinefit.files.landmarks.pts import read_pts, write_pts
from spinefit.scores.outlines import case_errors
from tools.measurements.outlining import fitted, lumbar_model
from tools.measurements.running import Setup, Tables, bench, data_set, emptied, read_rows, trained, write_rows

SETS = ("lumbar_mri", "lumbar_mri_large", "lateral_spine")
MISPLACED = 30  # % of a vertebra's height


def flags(setup: Setup) -> Tables:
    spoilt = emptied(setup.scratch / "sets/spoilt")
    bench(setup, "clicks.py", "make", data_set(setup, "lumbar_mri"), spoilt)
    fits = fitted(setup, lumbar_model(setup, "default"), spoilt)
    shares = bench(setup, "clicks.py", "score", spoilt / "test.csv", fits)
    slipped = {
        "mean error, mm": bench(setup, "score.py", spoilt / "test.csv", fits)["mean"],
        "over 2 mm, %": shares["percent_over_2mm"],
        "over 2 mm and not flagged, %": shares["percent_unflagged_over_2mm"],
        "under 1 mm and flagged, %": shares["percent_flagged_under_1mm"],
    }
    rows = {}
    for name in SETS:
        model = trained(setup, data_set(setup, name), "default")
        for title, folder, options in [
            ("every click", data_set(setup, name), ()),
            ("one click, with `--fill`", with_clicks(setup, name, "one", one_click), ["--fill"]),
            ("no clicks", data_set(setup, name, "test"), ()),
            ("clicks one level off", with_clicks(setup, name, "off", one_level_off), ()),
        ]:
            rows[f"`{name}`: {title}"] = misplacement(folder, fitted(setup, model, folder, *options))
    return {"`default`": rows, "`default` on `lumbar_mri`": {"clicks that slip": slipped}}


def one_click(clicks: Floats, row: int) -> Floats:
    """Each image's click is on the next level in turn."""
    given = np.flatnonzero(known(clicks))
    return np.where(np.arange(len(clicks))[:, None] == given[row % len(given)], clicks, np.nan)


def one_level_off(clicks: Floats, row: int) -> Floats:
    """Up and down in turn, with a click beyond the end as far on as the last gap."""
    extended = np.pad(clicks, [(1, 1), (0, 0)], "reflect", reflect_type="odd")
    return extended[2:] if row % 2 else extended[:-2]


def with_clicks(setup: Setup, name: str, label: str, change: Callable[[Floats, int], Floats]) -> Path:
    source = data_set(setup, name)
    folder, rows = emptied(source.with_name(f"{name}-{label}")), read_rows(source / "test.csv")
    for number, row in enumerate(rows):
        path = folder / f"{number}.pts"
        write_pts(path, change(read_pts(Path(row["centres"])), number))
        row["centres"] = path
    write_rows(folder / "test.csv", rows)
    shutil.copyfile(source / "layout.toml", folder / "layout.toml")
    return folder


def misplacement(folder: Path, fits: Path) -> dict:
    """A vertebra is misplaced if it is absent, or off by over MISPLACED."""
    layout, rows = read_layout(folder / "layout.toml"), read_rows(folder / "test.csv")
    stems = [Path(row["image"]).stem for row in rows]
    truth = np.array([read_pts(Path(row["points"])) for row in rows])
    errors = case_errors(np.array([read_pts(fits / f"{stem}.pts") for stem in stems]), truth, layout, None)[0]
    said = {
        (Path(r["image"]).stem, r["level"]) for r in read_rows(fits / "results.csv") if r["flagged"] == "1"
    }
    flagged = np.array([[(stem, name) in said for name in layout.names] for stem in stems])
    present = layout.present(truth)
    misplaced = present & ~(errors <= MISPLACED)
    return {
        "misplaced, %": 100 * misplaced[present].mean(),
        "misplaced with no flag, %": 100 * (misplaced & ~flagged)[present].mean(),
        "flagged, %": 100 * flagged[present].mean(),
        "images with a misplaced vertebra": f"{misplaced.any(axis=1).sum()} of {len(rows)}",
    }
