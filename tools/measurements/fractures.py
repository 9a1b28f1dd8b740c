"""Fractures that are warped into the test images, fitted by models that were trained on the clean images."""

from pathlib import Path
from statistics import mean

from tools.measurements.outlining import PRESETS, SPINES, fitted
from tools.measurements.running import Setup, Tables, bench, data_set, trained

SEEDS = (0, 1, 2)
FIGURES = {
    "grades 2 and 3 found": "grade2or3_called_fractured_percent",
    "grades 2 and 3 missed with no flag": "grade2or3_missed_percent",
    "grade 1 found": "grade1_called_fractured_percent",
    "whole vertebrae graded": "normal_called_fractured_percent",
    "whole vertebrae flagged": "normal_flagged_percent",
}


def fractured_set(setup: Setup, name: str, warp: str, seed: int) -> Path:
    """warp: `settle`, in which the spine above settles, or `make`, in which the disc widens."""
    folder = setup.scratch / f"sets/{name}-{warp}-{seed}"
    if not (folder / "test.csv").exists():
        bench(setup, "fracture.py", warp, data_set(setup, name), folder, seed)
    return folder


def measure(setup: Setup) -> Tables:
    rows = {}
    for name in SPINES:
        folders = [fractured_set(setup, name, "settle", seed) for seed in SEEDS]
        for preset in PRESETS:
            model = trained(setup, data_set(setup, name), preset)
            scores = [
                bench(setup, "fracture.py", "score", folder / "test.csv", fitted(setup, model, folder))
                for folder in folders
            ]
            rows[f"`{name}`, `{preset}`"] = {
                title: round(mean(score[key] for score in scores), 1) for title, key in FIGURES.items()
            }
    return {"% of vertebrae": rows}
