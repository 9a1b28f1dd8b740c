"""What `default` makes of misnamed clicks, of one click and of none, and whether its flags tell."""

import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

from spinefit import fit_image, load_model
from spinefit.arrays import Floats, known
from spinefit.files.landmarks.layouts import read_layout
from spinefit.files.landmarks.pts import read_pts, write_pts
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.phantom.radiograph import LEVELS, make_radiograph, radiograph_layout
from spinefit.scores.outlines import case_errors
from tools.measurements.outlining import fitted
from tools.measurements.running import Setup, Tables, data_set, emptied, read_rows, trained, write_rows

SETS = ("lumbar_mri", "lumbar_mri_large", "lateral_spine")
MISPLACED = 30  # % of a vertebra's height


def flags(setup: Setup) -> Tables:
    rows = {}
    for name in SETS:
        model = trained(setup, data_set(setup, name), "default")
        for title, folder, options in [
            ("every click", data_set(setup, name), ()),
            ("one click", with_clicks(setup, name, "one", one_click), ["--fill"]),
            ("no clicks", data_set(setup, name, "test"), ()),
            ("clicks one level off", with_clicks(setup, name, "off", one_level_off), ()),
        ]:
            rows[f"`{name}`: {title}"] = misplacement(folder, fitted(setup, model, folder, *options))
    return {"`default`, % of vertebrae": rows}


def other_anatomy(setup: Setup) -> Tables:
    """Clicks on what is no lateral radiograph of a spine: ten in a line, or one on each vertebra."""
    cases = {"a chest and a tibia": [], "simulated frontal views": [], "`lumbar_mri`": []}
    for name in ("dicom_zero_spacing", "dicom_monochrome1_jpeg2000"):
        image = ~pydicom.dcmread(setup.data / "formats" / f"{name}.dcm").pixel_array
        for x in (0.4, 0.5, 0.6):
            line = np.linspace((x, 0.15), (x, 0.85), 10) * image.shape[::-1]
            cases["a chest and a tibia"].append((image, dict(zip(LEVELS[3:], line, strict=False))))
    for index in range(2 if setup.tiny else 20):
        film = make_radiograph(1, index, view="frontal")
        clicks = dict(zip(LEVELS, radiograph_layout().centres(film.points), strict=True))
        cases["simulated frontal views"].append((film.image, clicks))
    for row in read_rows(data_set(setup, "lumbar_mri") / "test.csv"):
        with Image.open(row["image"]) as image:
            clicks = dict(zip(LEVELS[-5:], read_pts(Path(row["centres"])), strict=True))
            cases["`lumbar_mri`"].append((np.asarray(image), clicks))

    def unflagged(model, images) -> float:
        fits = (
            fit_image(model, image, [own.get(n, (np.nan, np.nan)) for n in model.layout.names])
            for image, own in images
        )
        return 100 * np.mean([not level.flagged for fit in fits for level in fit.levels])

    default = trained(setup, data_set(setup, "lateral_spine"), "default").path
    models = {"built-in": load_model(BUILTIN_MODEL), "`default` of `lateral_spine`": load_model(default)}
    rows = {
        name: {title: unflagged(model, own) for title, own in cases.items()} for name, model in models.items()
    }
    return {"outlines with no flag, %": rows}


def one_click(clicks: Floats, row: int) -> Floats:
    """Each image's click is on the next level in turn."""
    given = np.flatnonzero(known(clicks))
    return np.where(np.arange(len(clicks))[:, None] == given[row % len(given)], clicks, np.nan)


def one_level_off(clicks: Floats, row: int) -> Floats:
    """Up and down in turn, with a click beyond the end as far on as the last gap."""
    extended = np.pad(clicks, [(1, 1), (0, 0)], "reflect", reflect_type="odd")
    return extended[2:] if row % 2 else extended[:-2]


def with_clicks(setup: Setup, name: str, label: str, change: Callable[[Floats, int], Floats]) -> Path:
    source = data_set(setup, name)
    folder, rows = emptied(source.with_name(f"{name}-{label}")), read_rows(source / "test.csv")
    for number, row in enumerate(rows):
        path = folder / f"{number}.pts"
        write_pts(path, change(read_pts(Path(row["centres"])), number))
        row["centres"] = path
    write_rows(folder / "test.csv", rows)
    shutil.copyfile(source / "layout.toml", folder / "layout.toml")
    return folder


def misplacement(folder: Path, fits: Path) -> dict:
    """A vertebra is misplaced if it is absent, or off by over MISPLACED."""
    layout, rows = read_layout(folder / "layout.toml"), read_rows(folder / "test.csv")
    stems = [Path(row["image"]).stem for row in rows]
    truth = np.array([read_pts(Path(row["points"])) for row in rows])
    errors = case_errors(np.array([read_pts(fits / f"{stem}.pts") for stem in stems]), truth, layout, None)[0]
    said = {
        (Path(r["image"]).stem, r["level"]) for r in read_rows(fits / "results.csv") if r["flagged"] == "1"
    }
    flagged = np.array([[(stem, name) in said for name in layout.names] for stem in stems])
    present = layout.present(truth)
    misplaced = present & ~(errors <= MISPLACED)
    return {
        "misplaced": 100 * misplaced[present].mean(),
        "misplaced with no flag": 100 * (misplaced & ~flagged)[present].mean(),
        "flagged": 100 * flagged[present].mean(),
    }
