"""The built-in model, and one trained at another clinic, on real films that have readings but no outlines."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from spinefit import fit_image, load_model
from spinefit.files.landmarks.pts import read_pts, write_pts
from spinefit.files.models.builtin import BUILTIN_MODEL
from tools.measurements.running import (
    TINY_ROWS,
    Setup,
    Tables,
    bench,
    data_set,
    emptied,
    read_rows,
    spinefit,
    trained,
    write_rows,
)

COLUMNS = {
    "fractures_found": "fractures found",
    "fractures_cleared": "cleared",
    "normals_graded_percent": "normals graded, %",
    "normals_flagged_percent": "normals flagged, %",
    "reversed": "films reversed",
    "located_percent": "located, %",
    "named_percent": "rightly named, %",
    "misnamed_with_no_flag_percent": "misnamed with no flag, %",
}


def measure(setup: Setup) -> Tables:
    default = trained(setup, data_set(setup, "lateral_spine"), "default").path
    runs = {
        "built-in, clicks": ((), True),
        "built-in, no clicks": ((), False),
        "`default` of `lateral_spine`, clicks": ((default,), True),
    }
    folder, rows = film_set(setup), {}
    for name, (model, clicked) in runs.items():
        score = _score(setup, folder, model, clicked)
        rows[name] = {title: f"{score[key]:g}" for key, title in COLUMNS.items() if key in score}
    corners = {"built-in, clicks": {"mean error, % height": _corner_error(setup)}}
    return {"`clinic_films`": rows, "corners of `lateral_spine`": corners}


def film_set(setup: Setup) -> Path:
    """A copy of the set, with its readings and clicks."""
    source, folder = setup.data / "clinic_films", emptied(setup.scratch / "sets" / "clinic_films")
    readings = read_rows(source / "readings.csv")
    stems = sorted({row["image"] for row in readings})[: TINY_ROWS if setup.tiny else None]
    readings = [row for row in readings if row["image"] in stems]
    (folder / "images").mkdir()
    for stem in stems:
        shutil.copy(source / "images" / f"{stem}.jpg", folder / "images")
    write_rows(folder / "readings.csv", readings)
    write_rows(folder / "clicks.csv", ({k: row[k] for k in ("image", "level", "x", "y")} for row in readings))
    return folder


def _score(setup: Setup, folder: Path, model: tuple[Path, ...], clicked: bool) -> dict:
    out = emptied(setup.scratch / "fits" / "clinic_films")
    clicks = ("--centres", folder / "clicks.csv") if clicked else ()
    spinefit("fit", *model, folder / "images", "--out", out, "--no-pictures", *clicks)
    return bench(setup, "films.py", folder, out)


def _corner_error(setup: Setup) -> float:
    """The set has the corners of T7 to L4, from the upper posterior one, so the fits are renumbered."""
    folder, out = data_set(setup, "lateral_spine"), emptied(setup.scratch / "fits" / "built-in")
    model = load_model(BUILTIN_MODEL)
    shown = slice(model.levels.index("T7"), model.levels.index("L4") + 1)
    corners = [i for v in model.layout.vertebrae[shown] for i in (*v.upper[::-2], *v.lower[::-2])]
    for row in read_rows(folder / "test.csv"):
        clicks = np.full((len(model.levels), 2), np.nan)
        clicks[shown] = read_pts(Path(row["centres"]))
        with Image.open(row["image"]) as image:
            fit = fit_image(model, np.asarray(image), clicks)
        write_pts(out / f"{Path(row['image']).stem}.pts", fit.points[corners])
    return bench(setup, "score.py", folder / "test.csv", out)["mean"]
