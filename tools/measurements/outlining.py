"""Each preset's accuracy, flags and speed on real images, scored by scripts that do not use the product."""

from pathlib import Path
from statistics import median

from tools.measurements.running import (
    Setup,
    Tables,
    Trained,
    baselines,
    bench,
    data_set,
    emptied,
    read_rows,
    spinefit,
    trained,
)

SPINES = ("lumbar_mri", "lateral_spine")
SETS = (*SPINES, "cephalograms")
MIDDLE_LEVELS, TRIPLET_POINTS = ("L2", "L3", "L4"), 96  # of lumbar_mri


def default(setup: Setup) -> Tables:
    folders = {f"`{name}`": data_set(setup, name) for name in SETS}
    folders |= {f"`{name}`, trained without clicks": data_set(setup, name, "train") for name in SPINES}
    return preset_tables(setup, "default", folders)


def fast(setup: Setup) -> Tables:
    return preset_tables(setup, "fast", {f"`{name}`": data_set(setup, name) for name in SETS})


def paper(setup: Setup) -> Tables:
    return preset_tables(setup, "paper", {"`lumbar_mri`": data_set(setup, "lumbar_mri")})


def preset_tables(setup: Setup, preset: str, folders: dict[str, Path]) -> Tables:
    model = lumbar_model(setup, preset)
    return {
        f"`{preset}`": {name: accuracy(setup, folder, preset) for name, folder in folders.items()},
        f"`{preset}` on `lumbar_mri`": speed(setup, model),
    }


def lumbar_model(setup: Setup, preset: str) -> Trained:
    return trained(setup, data_set(setup, "lumbar_mri"), preset, with_baseline=True)


def fitted(setup: Setup, model: Trained, folder: Path) -> Path:
    """The fits of folder/test.csv, made on one core."""
    out = emptied(setup.scratch / "fits" / model.path.stem / folder.name)
    spinefit("fit", model.path, folder / "test.csv", "--out", out, "--jobs", 1, "--no-pictures")
    return out


def accuracy(setup: Setup, folder: Path, preset: str) -> dict:
    model = trained(setup, folder, preset)
    score = bench(setup, "score.py", folder / "test.csv", fitted(setup, model, folder))
    over = round(score["cases"] * score["percent_over_limit"] / 100)
    return {
        "unit": score["unit"],
        "mean error": score["mean"],
        "median": score["median"],
        "failures": f"{over} of {score['cases']:,} over {score['limit']}",
        "training, s": model.cost.seconds,
        "model, MB": model.path.stat().st_size / 1e6,
    }


def speed(setup: Setup, model: Trained) -> dict:
    results = read_rows(fitted(setup, model, data_set(setup, "lumbar_mri")) / "results.csv")
    search_ms = median(float(row["search_ms"]) for row in results if row["level"] in MIDDLE_LEVELS)
    return {
        "a middle level's whole search, one core, ms; against C": against(
            search_ms, baselines(setup, TRIPLET_POINTS)[0]
        ),
        "training all levels, two cores, s; against S": against(model.cost.seconds, model.forest_seconds),
    }


def against(ours: float, baseline: float) -> dict:
    return {"time": ours, "baseline": baseline, "ratio": ours / baseline}


def fractured_set(setup: Setup) -> Path:
    folder = setup.scratch / "sets/fractured"
    if not (folder / "test.csv").exists():
        bench(setup, "fracture.py", "make", data_set(setup, "lumbar_mri"), folder)
    return folder


def fractures(setup: Setup) -> Tables:
    folder = fractured_set(setup)
    fits = fitted(setup, trained(setup, folder, "default"), folder)
    score = bench(setup, "fracture.py", "score", folder / "test.csv", fits)
    count = len(read_rows(fits / "results.csv"))
    figures = {
        "mean error, mm": score["all_mm"],
        f"vertebrae over 2 mm, of {count}": round(count * score["percent_over_2mm"] / 100),
        "mean error of untouched vertebrae, mm": score["normal_mm"],
        **{f"mean error of grade {grade}, mm": score.get(f"grade{grade}_mm", "") for grade in (1, 2, 3)},
        "error in a fracture's height ratios, %": score["fractured_ratio_error_percent"],
        "called fractured, % of grades 2 and 3": score["grade2or3_called_fractured_percent"],
        "called fractured, % of grade 1": score["grade1_called_fractured_percent"],
        "called fractured, % of untouched vertebrae": score["normal_called_fractured_percent"],
    }
    return {"`lumbar_mri` with warped fractures": {name: {"`default`": v} for name, v in figures.items()}}


def flags(setup: Setup) -> Tables:
    spoilt, model = emptied(setup.scratch / "sets/spoilt"), lumbar_model(setup, "default")
    bench(setup, "clicks.py", "make", data_set(setup, "lumbar_mri"), spoilt)
    rows = {}
    for name, folder in {"spoilt clicks": spoilt, "no clicks": data_set(setup, "lumbar_mri", "test")}.items():
        fits = fitted(setup, model, folder)
        shares = bench(setup, "clicks.py", "score", folder / "test.csv", fits)
        rows[name] = {
            "mean error, mm": bench(setup, "score.py", folder / "test.csv", fits)["mean"],
            "over 2 mm, %": shares["percent_over_2mm"],
            "over 2 mm and not flagged, %": shares["percent_unflagged_over_2mm"],
            "under 1 mm and flagged, %": shares["percent_flagged_under_1mm"],
        }
    return {"`default` on `lumbar_mri`": rows}
