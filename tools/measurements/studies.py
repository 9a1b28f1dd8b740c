"""The RFRV-CLM paper's experiments on one level of the fractured set, with smaller forests."""

from collections import defaultdict

from tools.measurements.fractures import fractured_set
from tools.measurements.running import (
    CORES,
    Setup,
    Tables,
    config_option,
    of_this_method,
    read_rows,
    spinefit,
)

LEVEL = "L3"
SHRUNK = {"n_samples": 1000, "n_pool": 300, "n_feat": 30}
FINE_TREES = 5
SWEEP = ("--vary", "w_frame=40,80,120", "--vary", "w_patch=11,21,31")
STUDIES = {  # folds tested, repeats, and other options
    "constraint": (4, 2, ()),
    "votes": (1, 3, ()),
    "sweep": (1, 2, SWEEP),
}


def measure(setup: Setup) -> Tables:
    shrunk = ", ".join(f"{name} = {value}" for name, value in SHRUNK.items())
    config = config_option(setup, f"stage = {{{shrunk}}}\nstages = [{{}}, {{n_trees = {FINE_TREES}}}]")
    manifest, tables = fractured_set(setup, "lumbar_mri", "make", 0) / "train.csv", {}
    for name, (folds, repeats, options) in STUDIES.items():
        out = of_this_method(setup) / name
        options += ("--preset", "paper", "--levels", LEVEL, "--repeats", 1 if setup.tiny else repeats)
        options += ("--first-fold-only",) if folds == 1 else ()
        spinefit("study", name, manifest, "--out", out, "--jobs", CORES, *config, *options)
        summary = read_rows(out / "summary.csv")
        title = f"`{name}`: {folds} of 4 folds, {repeats} repeats"
        tables[title] = by_status(summary) if name == "constraint" else by_two_settings(summary)
    return tables


def by_status(summary: list[dict]) -> dict:
    rows = defaultdict(dict)
    for row in summary:
        if row["split"] in ("all", "status"):
            mean = with_deviation(row) if row["split"] == "all" else float(row["mean"])
            rows[f"`{row['variant']}`"][row["subset"]] = mean
    return rows


def by_two_settings(summary: list[dict]) -> dict:
    rows = defaultdict(dict)
    for row in summary:
        if row["split"] == "all":
            first, second = row["variant"].split()
            rows[f"`{first}`"][f"`{second}`"] = with_deviation(row)
    return rows


def with_deviation(row: dict) -> str:
    return f"{float(row['mean']):.3f} ± {float(row['mean_sd'] or 0):.3f}"
