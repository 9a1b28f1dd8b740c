"""The built-in model, and one trained at another clinic, on real films that have readings but no outlines."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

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
    "reversed_with_no_flag": "with no flag",
    "located_percent": "located, %",
    "named_percent": "named, %",
    "misnamed_with_no_flag_percent": "misnamed with no flag, %",
}
OTHER_SIDE = {"left": "right", "right": "left"}


def measure(setup: Setup) -> Tables:
    default = trained(setup, data_set(setup, "lateral_spine"), "default").path
    runs = {
        "built-in, clicks": ((), True),
        "built-in, no clicks": ((), False),
        "`default` of `lateral_spine`, clicks": ((default,), True),
    }
    rows = {}
    for name, (model, clicked) in runs.items():
        scores = [_score(setup, _films(setup, mirrored), model, clicked) for mirrored in (False, True)]
        rows[name] = {
            title: " / ".join(f"{s.get(key, 0):g}" for s in scores) for key, title in COLUMNS.items()
        }
    corners = {"built-in": {"mean error, % height": _corner_error(setup)}}
    return {"as they are / mirrored": rows, "corners of `lateral_spine`'s test images, with clicks": corners}


def _films(setup: Setup, mirrored: bool) -> Path:
    """A copy of the set, with its readings and clicks."""
    source, folder = setup.data / "clinic_films", emptied(setup.scratch / "sets" / "clinic_films")
    readings = read_rows(source / "readings.csv")
    (folder / "images").mkdir()
    widths = {}
    for stem in sorted({row["image"] for row in readings})[: TINY_ROWS if setup.tiny else None]:
        with Image.open(source / "images" / f"{stem}.jpg") as image:
            (ImageOps.mirror(image) if mirrored else image).save(
                folder / f"images/{stem}.png", compress_level=1
            )
            widths[stem] = image.width
    readings = [row for row in readings if row["image"] in widths]
    for row in readings if mirrored else ():
        row |= {"x": widths[row["image"]] - 1 - float(row["x"]), "facing": OTHER_SIDE[row["facing"]]}
    write_rows(folder / "readings.csv", readings)
    write_rows(folder / "clicks.csv", ({k: row[k] for k in ("image", "level", "x", "y")} for row in readings))
    return folder


def _score(setup: Setup, folder: Path, model: tuple[Path, ...], clicked: bool) -> dict:
    out = emptied(setup.scratch / "fits" / "clinic_films")
    clicks = ("--centres", folder / "clicks.csv") if clicked else ()
    spinefit("fit", *model, folder / "images", "--out", out, "--jobs", 1, "--no-pictures", *clicks)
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
