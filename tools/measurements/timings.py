"""Whole commands from the shell, on small and large inputs, with pictures and reports."""

import shutil
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.files.landmarks.pts import read_pts, write_pts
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
    trained,
    write_rows,
)

LARGE, HUGE = (3000, 3000), (4000, 10_000)


def measure(setup: Setup) -> Tables:
    model, lumbar = lumbar_model(setup, "default").path, data_set(setup, "lumbar_mri")
    out, few = emptied(setup.scratch / "timings"), 2 if setup.tiny else 50
    many, n_train = 10 * few, len(read_rows(lumbar / "train.csv"))
    tests = {n: repeated(lumbar / "test.csv", n, out / f"test{n}") for n in (1, few, many)}
    large = enlarged(tests[1], out / "large", LARGE)
    radiographs = data_set(setup, "lateral_spine")
    huge = enlarged(radiographs / "test.csv", out / "huge", HUGE, clicked=False)
    costs = {
        "`--help`": quickest("--help"),
        "`info`": quickest("info", model),
        "`fit`, one image": quickest("fit", model, tests[1], "--out", out / "one"),
        "`fit`, one 16-bit image of {} × {}".format(*LARGE): quickest(
            "fit", model, large, "--out", out / "large-fit"
        ),
        "`fit`, one radiograph of {} × {} with no clicks".format(*HUGE): quickest(
            "fit", trained(setup, radiographs, "default").path, huge, "--out", out / "huge-fit"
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
        timer = quickest if count == n_train else spinefit
        costs[f"`train --preset fast --jobs {jobs}`, {count} images"] = timer(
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


def enlarged(manifest: Path, folder: Path, size: tuple[int, int], clicked: bool = True) -> Path:
    """The first row's image, enlarged to (columns, rows) about its middle, with noise so that it is large."""
    row, canvas = read_rows(manifest)[0], PIL.Image.new("F", size)
    with PIL.Image.open(row["image"]) as image:
        scale = size[1] // image.height
        left = (size[0] - scale * image.width) // 2
        canvas.paste(image.convert("F").resize((scale * image.width, scale * image.height)), (left, 0))
    noise = np.random.default_rng(0).uniform(0, 255, size[::-1])
    pixels = (255 * np.asarray(canvas).clip(0, 255) + noise).astype(np.uint16)
    PIL.Image.fromarray(pixels).save(emptied(folder) / "large.png", compress_level=1)
    write_pts(folder / "centres.pts", scale * (read_pts(Path(row["centres"])) + 0.5) + (left - 0.5, -0.5))
    given = {"centres": "centres.pts", "spacing_mm": float(row["spacing_mm"]) / scale} if clicked else {}
    write_rows(folder / "test.csv", [{"image": "large.png", **given}])
    return folder / "test.csv"
