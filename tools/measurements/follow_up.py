"""New fractures between visits: on real DXA outlines with added error, and on fits of real radiographs."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

from spinefit import fit
from spinefit import measure as measure_study
from spinefit.files.landmarks.pts import read_pts, write_pts
from tools.measurements.running import (
    Setup,
    Tables,
    bench,
    data_set,
    emptied,
    read_rows,
    trained,
    write_rows,
)

CLICK_ERROR = 0.04  # of the distance between vertebrae


def measure(setup: Setup) -> Tables:
    cohort = emptied(setup.scratch / "cohort")
    bench(setup, "cohort.py", "make", setup.data / "nhanes_vfa.npz", cohort)
    measure_study(cohort / "data.csv", cohort / "tables")
    outlines = bench(setup, "cohort.py", "score", cohort, cohort / "tables/patients.csv")

    films, copies = data_set(setup, "lateral_spine"), emptied(setup.scratch / "follow-up")
    bench(setup, "fracture.py", "settle", films, copies)
    study = write_visits(films / "test.csv", copies / "test.csv", copies / "visits")
    fit(trained(setup, films, "fast").path, study, copies / "fits")
    return {
        "DXA outlines, % of patients": {f"`{kind}`": row for kind, row in outlines.items()},
        "fitted radiographs, patients": outcomes(read_rows(study), read_rows(copies / "fits/patients.csv")),
    }


def write_visits(originals: Path, copies: Path, folder: Path) -> Path:
    """A manifest of seven patients with two visits, for each radiograph and its three fractured copies."""
    rng, rows, fractured = np.random.default_rng(0), [], read_rows(copies)
    emptied(folder)
    for number, original in enumerate(read_rows(originals)):
        whole = originals.parent / original["image"], originals.parent / original["centres"]
        own = fractured[3 * number : 3 * number + 3]
        broken = [(copies.parent / row["image"], copies.parent / row["centres"]) for row in own]
        levels = [
            next(key[7:] for key, cell in row.items() if key.startswith("status_") and cell != "normal")
            for row in own
        ]
        patients = [
            *[("stable", "", whole, whole)] * 2,
            ("old", "", broken[1], broken[1]),
            ("miscounted", "", broken[1], broken[1]),
            *((f"new, grade {k + 1}", levels[k], whole, broken[k]) for k in range(3)),
        ]
        for kind, level, *visits in patients:
            group = f"p{len(rows) // 2}"
            for visit, (image, centres) in enumerate(visits):
                picture, clicks = imaged_again(Image.open(image), read_pts(centres), rng)
                if kind == "miscounted" and visit:
                    clicks = np.vstack([clicks[1:], [[np.nan, np.nan]]])
                names = {"image": f"{group}-{visit}.png", "centres": f"{group}-{visit}.pts"}
                picture.save(folder / names["image"], compress_level=1)
                write_pts(folder / names["centres"], clicks)
                rows.append(names | {"group": group, "visit": visit, "kind": kind, "broken": level})
    write_rows(folder / "data.csv", rows)
    return folder / "data.csv"


def imaged_again(picture: Image.Image, clicks: np.ndarray, rng: np.random.Generator) -> tuple:
    """With another magnification, tilt, contrast and noise, and with other errors in the clicks."""
    factor = rng.uniform(0.9, 1.1) * np.exp(1j * np.radians(rng.uniform(-3, 3)))
    size = np.round(abs(factor) * np.array(picture.size)).astype(int)
    old_centre, new_centre = complex(*picture.size) / 2, complex(*size) / 2
    back, origin = 1 / factor, old_centre - new_centre / factor
    affine = back.real, -back.imag, origin.real, back.imag, back.real, origin.imag
    moved = picture.convert("L").transform(
        tuple(size), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
    )
    grey = 255 * (np.asarray(moved) / 255) ** rng.uniform(0.8, 1.25) + rng.normal(0, 3, size[::-1])
    clicks = (factor * ((clicks + 0.5) @ [1, 1j] - old_centre) + new_centre)[:, None].view(float) - 0.5
    step = np.nanmedian(np.linalg.norm(np.diff(clicks, axis=0), axis=1))
    clicks += rng.normal(0, CLICK_ERROR * step, clicks.shape)
    return Image.fromarray(grey.clip(0, 255).astype(np.uint8)), clicks


def outcomes(truth: list[dict], patients: list[dict]) -> dict[str, dict]:
    found = {row["group"]: row for row in patients if row["visit"] == "1"}
    counts = defaultdict(Counter)
    for row in truth[1::2]:
        own = found[row["group"]]
        if called := set(own["incident_levels"].split()):
            outcome = "called" if row["broken"] in called else "called at a wrong level only"
        else:
            outcome = "cleared" if own["incident_fractures"] else "left open"
        counts[row["kind"]][outcome] += 1
    columns = "called", "called at a wrong level only", "left open", "cleared"
    return {kind: {column: own[column] for column in columns} for kind, own in counts.items()}
