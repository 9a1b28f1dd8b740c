"""Each preset's accuracy and speed on real images, scored by scripts that do not use the product."""

import shutil
from collections.abc import Sequence
from functools import cache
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
FEW = (3, 6, 12)
MIDDLE_LEVELS, TRIPLET_POINTS = ("L2", "L3", "L4"), 96  # of lumbar_mri


def default(setup: Setup) -> Tables:
    unclicked = {
        f"`{name}`, trained without clicks": accuracy(setup, data_set(setup, name, "train"), "default")
        for name in SPINES
    }
    return preset_tables(setup, "default", accuracy_by_set(setup, "default") | unclicked)


def fast(setup: Setup) -> Tables:
    return preset_tables(setup, "fast", accuracy_by_set(setup, "fast"))


def paper(setup: Setup) -> Tables:
    return preset_tables(setup, "paper", accuracy_by_set(setup, "paper", ["lumbar_mri"]))


def preset_tables(setup: Setup, preset: str, scores: dict[str, dict]) -> Tables:
    return {f"`{preset}`": scores, f"`{preset}` on `lumbar_mri`": speed(setup, lumbar_model(setup, preset))}


def accuracy_by_set(setup: Setup, preset: str, names: Sequence[str] = SETS) -> dict[str, dict]:
    return {f"`{name}`": accuracy(setup, data_set(setup, name), preset) for name in names}


def lumbar_model(setup: Setup, preset: str) -> Trained:
    return trained(setup, data_set(setup, TIMED_SET), preset)


def fitted(setup: Setup, model: Trained, folder: Path, *options: object) -> Path:
    """The fits of folder/test.csv, made on one core."""
    out = emptied(setup.scratch / "fits" / model.path.stem / folder.name)
    spinefit("fit", model.path, folder / "test.csv", "--out", out, "--jobs", 1, "--no-pictures", *options)
    return out


@cache  # several sections show the same scores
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


def few_images(setup: Setup) -> Tables:
    """The error after training on the first few images alone."""
    rows: dict[str, dict] = {}
    for name in SPINES:
        whole = data_set(setup, name)
        for count in FEW:
            folder = emptied(whole.with_name(f"{name}-first-{count}"))
            for file in ("test.csv", "layout.toml"):
                shutil.copyfile(whole / file, folder / file)
            write_rows(folder / "train.csv", read_rows(whole / "train.csv")[:count])
            score = accuracy(setup, folder, "default")
            rows.setdefault(f"`{name}`, {score['unit']}", {})[f"{count} images"] = score["mean error"]
        rows[f"`{name}`, {score['unit']}"]["all"] = accuracy(setup, whole, "default")["mean error"]
    return {"`default`, trained on": rows}


def search_time(setup: Setup, model: Trained) -> tuple[float, float]:
    """The median over the middle levels of three runs, and the baseline C from straight after. In ms."""
    folder = data_set(setup, TIMED_SET)
    results = [row for _ in range(3) for row in read_rows(fitted(setup, model, folder) / "results.csv")]
    milliseconds = median(float(row["search_ms"]) for row in results if row["level"] in MIDDLE_LEVELS)
    return milliseconds, baselines(setup, TRIPLET_POINTS)[0]


def speed(setup: Setup, model: Trained) -> dict:
    return {
        "a middle level's whole search, one core, ms; against C": against(*search_time(setup, model)),
        "training all levels, two cores, s; against S": against(model.cost.seconds, model.forest_seconds),
    }


def against(ours: float, baseline: float) -> dict:
    return {"time": ours, "baseline": baseline, "ratio": ours / baseline}
