"""Whole commands from the shell, on small and large inputs, with pictures and reports."""

import shutil
import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.files.landmarks.layouts import write_layout
from spinefit.files.landmarks.pts import write_pts
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from tools.measurements.films import film_set
from tools.measurements.outlining import lumbar_model
from tools.measurements.running import (
    CORES,
    SPINEFIT,
    Setup,
    Tables,
    config_option,
    cost_of,
    data_set,
    emptied,
    read_rows,
    spinefit,
    write_rows,
)

HUGE = (4000, 10_000)
ON_DASK = f"""
import sys, dask, distributed, spinefit
dask.config.set({{"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}})
local = dict(host="127.0.0.1", dashboard_address="127.0.0.1:0")
with distributed.Client(n_workers={CORES}, threads_per_worker=1, **local) as client:
    spinefit.fit(None, sys.argv[1], sys.argv[2], executor=client.get_executor())
"""


def measure(setup: Setup) -> Tables:
    model, lumbar = lumbar_model(setup, "default").path, data_set(setup, "lumbar_mri")
    out, many = emptied(setup.scratch / "timings"), 20 if setup.tiny else 500
    films = film_set(setup) / "images"
    n_films, one_film = len(list(films.iterdir())), min(films.iterdir())
    huge = enlarged(data_set(setup, "lateral_spine") / "test.csv", out / "huge")
    tests = repeated(lumbar / "test.csv", many, out / "tests")
    n_frames = 5 if setup.tiny else 750
    clip = large_clip(out / "clip", n_frames)
    # Each fit has a folder of its own, since a study never repeats a fit.
    costs = {
        "`fit`, one film": spinefit("fit", one_film, "--out", out / "one"),
        "`fit`, one of {} × {}".format(*HUGE): spinefit("fit", huge, "--out", out / "huge-fit"),
        f"`fit --jobs 1`, {n_films} films": spinefit("fit", films, "--out", out / "serial", "--jobs", 1),
        f"`fit --jobs {CORES}`, {n_films} films": spinefit(
            "fit", films, "--out", out / "all", "--jobs", CORES
        ),
        f"the same on {CORES} Dask workers": cost_of(sys.executable, "-c", ON_DASK, films, out / "dask"),
        f"`fit`, {many} MRIs": spinefit("fit", model, tests, "--out", out / "fits"),
        f"`evaluate`, {many} MRIs": spinefit("evaluate", tests, out / "fits"),
        f"`measure`, {many} MRIs": spinefit("measure", out / "fits", "--out", out / "measured"),
        f"`track`, {n_frames} frames of 1512 × 920": spinefit(
            "track", clip / "frames", "--annotations", clip / "annotations", "--out", out / "track"
        ),
    }
    n_train = 10 * len(read_rows(lumbar / "train.csv"))
    options = "--preset", "fast", "--out", out / "model.npz", *config_option(setup)
    costs[f"`train --preset fast`, {n_train} MRIs"] = spinefit(
        "train", repeated(lumbar / "train.csv", n_train, out / "train"), *options
    )
    if not setup.tiny:
        costs["`verify`, every golden case"] = spinefit("verify", "--", *SPINEFIT, "adapter")
    return {
        "command": {
            name: {"seconds": cost.seconds, "CPU seconds": cost.cpu_seconds, "peak, MB": cost.peak_mb}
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
    """The first row's image, enlarged to HUGE about its middle, with noise so that its file is large."""
    canvas = PIL.Image.new("F", HUGE)
    with PIL.Image.open(read_rows(manifest)[0]["image"]) as image:
        scale = HUGE[1] // image.height
        left = (HUGE[0] - scale * image.width) // 2
        canvas.paste(image.convert("F").resize((scale * image.width, scale * image.height)), (left, 0))
    noise = np.random.default_rng(0).uniform(0, 255, HUGE[::-1])
    pixels = (255 * np.asarray(canvas).clip(0, 255) + noise).astype(np.uint16)
    PIL.Image.fromarray(pixels).save(emptied(folder) / "large.png", compress_level=1)
    return folder / "large.png"


def large_clip(folder: Path, count: int) -> Path:
    """8-bit frames of 1512 × 920 in which the spine fills the height, bending to and fro."""
    phantom, frames = make_fluoroscopy(spacing_mm=0.3), emptied(folder / "frames")
    for index in range(count):
        picture = PIL.Image.fromarray(phantom.frames[min(index % 150, 149 - index % 150)])
        picture.crop((0, 0, 1512, 920)).save(frames / f"{index}.png", compress_level=1)
    write_pts(emptied(folder / "annotations") / "0.pts", phantom.points[0])
    write_layout(folder / "layout.toml", phantom.layout)
    return folder
