"""Each preset's accuracy and speed on real images, scored by scripts that do not use the product."""

import shutil
from pathlib import Path
from statistics import median

from tools.measurements.running import (
    TIMED_SET,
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
    write_rows,
)

SPINES = ("lumbar_mri", "lateral_spine")
SETS = (*SPINES, "lumbar_mri_large", "cephalograms")
PRESETS = ("default", "fast")
FEW = (3, 6, 12)
MIDDLE_LEVELS, TRIPLET_POINTS = ("L2", "L3", "L4"), 96  # of lumbar_mri


def measure(setup: Setup) -> Tables:
    rows = {
        f"`{preset}`": mean_errors(setup, preset, {name: data_set(setup, name) for name in SETS})
        for preset in PRESETS
    }
    for count in FEW:
        folders = {name: first_images(setup, name, count) for name in SPINES}
        rows[f"`default`, trained on {count} images"] = mean_errors(setup, "default", folders)
    return {"mean error": rows}


def paper(setup: Setup) -> Tables:
    """A section of its own, since its training takes minutes."""
    error = mean_errors(setup, "paper", {TIMED_SET: data_set(setup, TIMED_SET)})
    return {"preset": {"`paper`": error | costs(setup, "paper")}}


def lumbar_model(setup: Setup, preset: str) -> Trained:
    return trained(setup, data_set(setup, TIMED_SET), preset)


def fitted(setup: Setup, model: Trained, folder: Path, *options: object) -> Path:
    """The fits of folder/test.csv, made on one core."""
    out = emptied(setup.scratch / "fits" / model.path.stem / folder.name)
    spinefit("fit", model.path, folder / "test.csv", "--out", out, "--jobs", 1, "--no-pictures", *options)
    return out


def mean_errors(setup: Setup, preset: str, folders: dict[str, Path]) -> dict:
    errors = {}
    for name, folder in folders.items():
        fits = fitted(setup, trained(setup, folder, preset), folder)
        score = bench(setup, "score.py", folder / "test.csv", fits)
        errors[f"`{name}`, {score['unit']}"] = score["mean"]
    return errors


def first_images(setup: Setup, name: str, count: int) -> Path:
    """The set with only its first few training images."""
    whole = data_set(setup, name)
    folder = emptied(whole.with_name(f"{name}-first-{count}"))
    for file in ("test.csv", "layout.toml"):
        shutil.copyfile(whole / file, folder / file)
    write_rows(folder / "train.csv", read_rows(whole / "train.csv")[:count])
    return folder


def costs(setup: Setup, preset: str) -> dict:
    """The search time is the median over the middle levels of three runs."""
    folder, model = data_set(setup, TIMED_SET), lumbar_model(setup, preset)
    results = [row for _ in range(3) for row in read_rows(fitted(setup, model, folder) / "results.csv")]
    milliseconds = median(float(row["search_ms"]) for row in results if row["level"] in MIDDLE_LEVELS)
    return search_time(milliseconds, baselines(setup, TRIPLET_POINTS)[0]) | {
        "training, s": model.cost.seconds,
        "against S": model.cost.seconds / model.forest_seconds,
        "model, MB": model.path.stat().st_size / 1e6,
    }


def search_time(milliseconds: float, baseline: float) -> dict:
    return {"search, ms": milliseconds, "against C": milliseconds / baseline}
