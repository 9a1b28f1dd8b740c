"""Whole commands from the shell, on small and large inputs, with pictures and reports."""

import shutil
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.files.landmarks.pts import write_pts
from tools.measurements.outlining import lumbar_model
from tools.measurements.running import (
    CORES,
    SPINEFIT,
    Setup,
    Tables,
    config_option,
    data_set,
    emptied,
    quickest,
    read_rows,
    spinefit,
    write_rows,
)

LARGE_SIDE = 3000


def measure(setup: Setup) -> Tables:
    model, lumbar = lumbar_model(setup, "default").path, data_set(setup, "lumbar_mri")
    out, few = emptied(setup.scratch / "timings"), 2 if setup.tiny else 50
    many, n_train = 10 * few, len(read_rows(lumbar / "train.csv"))
    tests = {n: repeated(lumbar / "test.csv", n, out / f"test{n}") for n in (1, few, many)}
    large = enlarged(tests[1], out / "large")
    costs = {
        "`--help`": quickest("--help"),
        "`info`": quickest("info", model),
        "`fit`, one image": quickest("fit", model, tests[1], "--out", out / "one"),
        f"`fit`, one 16-bit image of {LARGE_SIDE} × {LARGE_SIDE}": quickest(
            "fit", model, large, "--out", out / "large-fit"
        ),
    }
    for count, jobs in ((few, CORES), (many, CORES), (many, 1)):
        costs[f"`fit --jobs {jobs}`, {count} images"] = spinefit(
            "fit", model, tests[count], "--out", out / f"fits{count}-{jobs}", "--jobs", jobs
        )
    for count in (few, many):
        fits = out / f"fits{count}-{CORES}"
        costs[f"`evaluate`, {count} images"] = spinefit("evaluate", tests[count], fits)
        costs[f"`measure`, {count} images"] = spinefit(
            "measure", fits / "fits.csv", "--model", model, "--out", out / f"measured{count}"
        )
    for count, jobs in ((n_train, 1), (n_train, CORES), (10 * n_train, CORES)):
        manifest = repeated(lumbar / "train.csv", count, out / f"train{count}")
        options = "--preset", "fast", "--jobs", jobs, *config_option(setup)
        costs[f"`train --preset fast --jobs {jobs}`, {count} images"] = spinefit(
            "train", manifest, "--out", out / "model.npz", *options
        )
    if not setup.tiny:
        costs["`verify`, every golden case"] = spinefit("verify", "--", *SPINEFIT, "adapter")
        costs["`demo`"] = spinefit("demo", "--out", out / "demo")
    return {
        "command": {
            name: {"seconds": cost.seconds, "CPU seconds": cost.cpu_seconds, "peak, MB": cost.peak_mb or ""}
            for name, cost in costs.items()
        }
    }


def repeated(manifest: Path, count: int, folder: Path) -> Path:
    """A manifest of `count` rows, whose images are copies of the given ones."""
    shutil.copy(manifest.parent / "layout.toml", emptied(folder))
    rows = [
        row | {"image": shutil.copyfile(row["image"], folder / f"{number}.png")}
        for number, row in enumerate(islice(cycle(read_rows(manifest)), count))
    ]
    write_rows(folder / manifest.name, rows)
    return folder / manifest.name


def enlarged(manifest: Path, folder: Path) -> Path:
    """The first row's image, enlarged and padded to a square, with noise so that it does not compress."""
    row, canvas = read_rows(manifest)[0], PIL.Image.new("F", (LARGE_SIDE, LARGE_SIDE))
    with PIL.Image.open(row["image"]) as image:
        scale = LARGE_SIDE // max(image.size)
        canvas.paste(image.convert("F").resize((scale * image.width, scale * image.height)))
    noise = np.random.default_rng(0).uniform(0, 255, canvas.size)
    pixels = (255 * np.asarray(canvas).clip(0, 255) + noise).astype(np.uint16)
    PIL.Image.fromarray(pixels).save(emptied(folder) / "large.png", compress_level=1)
    centres = np.loadtxt(row["centres"], skiprows=3, comments="}")
    write_pts(folder / "centres.pts", scale * (centres + 0.5) - 0.5)
    spacing_mm = float(row["spacing_mm"]) / scale
    write_rows(
        folder / "large.csv", [{"image": "large.png", "centres": "centres.pts", "spacing_mm": spacing_mm}]
    )
    return folder / "large.csv"
