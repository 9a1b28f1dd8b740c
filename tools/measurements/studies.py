"""The RFRV-CLM paper's experiments on one level of the fractured set, with smaller forests."""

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
    "crossval": (4, 2, ()),
    "constraint": (4, 2, ()),
    "votes": (1, 3, ()),
    "sweep": (1, 2, SWEEP),
}
STATUSES = ("normal", "grade1", "grade2", "grade3")


def measure(setup: Setup) -> Tables:
    shrunk = ", ".join(f"{name} = {value}" for name, value in SHRUNK.items())
    config = config_option(setup, f"stage = {{{shrunk}}}\nstages = [{{}}, {{n_trees = {FINE_TREES}}}]")
    manifest, tables = fractured_set(setup) / "train.csv", {}
    for name, (folds, repeats, options) in STUDIES.items():
        out = of_this_method(setup) / name
        options += ("--preset", "paper", "--levels", LEVEL, "--repeats", 1 if setup.tiny else repeats)
        options += ("--first-fold-only",) if folds == 1 else ()
        spinefit("study", name, manifest, "--out", out, "--jobs", CORES, *config, *options)
        summary = read_rows(out / "summary.csv")
        title = f"`study {name}`: {folds} of 4 folds, {repeats} repeats"
        tables[title] = by_status(summary) if name == "crossval" else by_variant(summary)
    settings = SHRUNK | {"n_trees, second stage": FINE_TREES}
    return {
        f"`paper` on {LEVEL}, with these changes": {k: {"value": v} for k, v in settings.items()}
    } | tables


def by_status(summary: list[dict]) -> dict:
    return {
        row["subset"]: {"vertebrae": round(float(row["cases"])), **errors(row)}
        for row in summary
        if row["split"] in ("all", "status")
    }


def by_variant(summary: list[dict]) -> dict:
    found = {(row["variant"], row["subset"]): row for row in summary}
    return {
        f"`{variant}`": errors(row)
        | {status: float(found[variant, status]["mean"]) for status in STATUSES if (variant, status) in found}
        for (variant, subset), row in found.items()
        if subset == "all"
    }


def errors(row: dict) -> dict:
    return {
        "mean error, mm": f"{float(row['mean']):.3f} ± {float(row['mean_sd'] or 0):.3f}",
        "over 2 mm, %": float(row["percent_over_limit"]),
        "area under the CDF, %": float(row["percent_area_under_cdf"]),
    }
