"""Two studies with `agree`: against a second labelling, and on moved and noisier copies of images."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

from spinefit.files.landmarks.pts import read_pts, write_pts
from spinefit.geometry.similarity import Similarity
from tools.measurements.outlining import SPINES, fitted
from tools.measurements.running import (
    SPINEFIT,
    Setup,
    Tables,
    data_set,
    emptied,
    read_rows,
    run,
    trained,
    write_rows,
)

MOST_TURN_DEG, MOST_SHIFT = 3.0, 5.0  # of a copy; the shift is in pixels
NOISE = 0.05  # of the range between an image's 1st and 99th percentile
CLICK_ERROR = 0.02  # of the distance between vertebrae, added to that which the clicks have


def agree(setup: Setup, first: Path, second: Path, model: Path) -> dict:
    out = emptied(setup.scratch / "agreement")
    options = "--out", out, "--model", model, "--unchecked", "--json"
    return json.loads(run(*SPINEFIT, "agree", first, second, *options))


def second_labelling(setup: Setup) -> Tables:
    folder = data_set(setup, "lumbar_mri_large")
    model = trained(setup, folder, "default")
    first, second = folder / "test.csv", setup.data / folder.name / "second_reader.csv"
    fits = fitted(setup, model, folder) / "fits.csv"
    pairs = {
        "second labelling against first": (first, second),
        "`default` against first": (first, fits),
        "`default` against second": (second, fits),
    }
    found = {name: agree(setup, *pair, model.path) for name, pair in pairs.items()}

    def row(describe) -> dict:
        return {name: describe(each) for name, each in found.items()}

    rows = {"mean point error, % of height": row(lambda each: each["point_error"]["mean"])}
    for name in ("anterior_height", "wedge_ratio", "angle_deg"):
        rows[f"`{name}`"] = row(lambda each, name=name: icc_and_limits(each["measures"][name]))
    rows["kappa, grade 1 and up"] = row(
        lambda each: with_interval(each["grades"]["grades"]["kappas"]["grade 1 and up"])
    )
    return {"`lumbar_mri_large`": rows}


def icc_and_limits(measure: dict) -> str:
    digits = 1 if measure["unit"] else 2
    limits = f"{measure['lower_limit']:z.{digits}f} to {measure['upper_limit']:z.{digits}f} {measure['unit']}"
    return f"{measure['icc']['value']:.2f}; {limits.strip()}"


def with_interval(estimate: dict) -> str:
    if estimate["low"] is None:
        return "undefined" if estimate["value"] is None else f"{estimate['value']:z.2f}"
    return f"{estimate['value']:z.2f} ({estimate['low']:z.2f} to {estimate['high']:z.2f})"


def repeatability(setup: Setup) -> Tables:
    rows = {}
    for name in SPINES:
        folder = data_set(setup, name)
        model = trained(setup, folder, "default")
        copies, moves = moved_copies(folder, emptied(setup.scratch / "sets" / f"{name}-moved"))
        repeated = moved_back(fitted(setup, model, copies), moves, folder)
        found = agree(setup, fitted(setup, model, folder) / "fits.csv", repeated, model.path)
        height = found["measures"]["anterior_height"]
        rows[f"`{name}`"] = {
            "ICC; limits of agreement": icc_and_limits(height),
            "precision error, % of the height": 100 * height["within_sd"] / height["mean"],
        }
    return {"`anterior_height`, fitted twice": rows}


def moved_copies(folder: Path, out: Path) -> tuple[Path, list[Similarity]]:
    """The test images turned, shifted and given noise, with their clicks moved alike and disturbed again."""
    rng, rows, moves = np.random.default_rng(0), read_rows(folder / "test.csv"), []
    for row in rows:
        image = np.asarray(Image.open(row["image"]).convert("L"), float)
        turn = np.exp(1j * np.radians(rng.uniform(-MOST_TURN_DEG, MOST_TURN_DEG)))
        centre = complex(*image.shape[::-1]) / 2
        move = Similarity(turn, centre * (1 - turn) + complex(*rng.uniform(-MOST_SHIFT, MOST_SHIFT, 2)))
        source = move.inverse()(np.indices(image.shape, float)[::-1].transpose(1, 2, 0))
        copy = map_coordinates(image, source.transpose(2, 0, 1)[::-1], order=3, mode="nearest")
        copy += rng.normal(0, NOISE * np.ptp(np.percentile(image, [1, 99])), image.shape)
        clicks = read_pts(Path(row["centres"]))
        step = np.nanmedian(np.linalg.norm(np.diff(clicks, axis=0), axis=1))
        stem = Path(row.pop("points")).stem
        row |= {"image": out / f"{stem}.png", "centres": out / f"{stem}-centres.pts"}
        Image.fromarray(copy.round().clip(0, 255).astype(np.uint8)).save(row["image"])
        write_pts(row["centres"], move(clicks) + rng.normal(0, CLICK_ERROR * step, clicks.shape))
        moves.append(move)
    write_rows(out / "test.csv", rows)
    return out, moves


def moved_back(fits: Path, moves: list[Similarity], folder: Path) -> Path:
    """A manifest of the copies' outlines on the original images."""
    out, rows = emptied(fits / "moved-back"), read_rows(folder / "test.csv")
    for row, fit, move in zip(rows, read_rows(fits / "fits.csv"), moves, strict=True):
        row["points"] = out / fit["points"]
        write_pts(row["points"], move.inverse()(read_pts(fits / fit["points"])))
    write_rows(out / "repeated.csv", rows)
    shutil.copy(folder / "layout.toml", out)
    return out / "repeated.csv"
