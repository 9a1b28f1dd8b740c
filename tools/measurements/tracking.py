"""Tracking, on sequences with known motion and on a real clip. The bench's peer needs OpenCV.

--swallow-outline: labelme polygons of C3 to C5 on a frame of the swallowing clip, named as `export` does.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np

from spinefit.arrays import to_complex, to_points
from spinefit.files.clips.frames import open_frames
from spinefit.files.landmarks.points import read_points
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.models.saving import load_model
from spinefit.geometry.resampling import bilinear
from spinefit.measures.kinematics import measure_motion
from spinefit.phantom.dxa import CLICK_ERROR
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.scores.outlines import point_to_curve, vertebra_errors
from spinefit.spine.fitting import fit_image
from spinefit.tracking.clip import track_clip
from spinefit.tracking.motion.patches import distance_outside
from spinefit.tracking.outlines import outward_normals
from spinefit.tracking.track import METHODS
from spinefit.workflows.tracking import track
from tools.measurements.projections import made
from tools.measurements.running import (
    Setup,
    Tables,
    bench,
    data_set,
    emptied,
    trained,
)

ROWS = range(0, 13, 2)  # of lumbar_mri/test.csv: the standard sequences
SWALLOW_FROM = 128  # earlier frames have marks drawn on them
WAYS = {  # annotations and method
    "OTRF": ("annotations", "otrf"),
    "OTRF, from the first frame alone": ("annotations/000.pts", "otrf"),
    "Kalman": ("annotations", "kalman"),
    "ASM": ("annotations", "asm"),
}
SCORES = {
    "outline_error_mm": "outline error, mm",
    "shape_jitter_mm": "shape jitter, mm",
    "angle_error_deg": "angle error, °",
    "slip_kept": "slip kept",
}
LOST_MM = 1.5
SEQUENCE_MM = 0.5  # the size of a pixel


def measure(setup: Setup) -> Tables:
    sequences = {row: setup.scratch / f"sequence{row}" for row in ROWS[: 1 if setup.tiny else None]}
    for row, folder in sequences.items():
        if not (folder / "truth/074.pts").exists():
            bench(setup, "sequence.py", "make", setup.data / "lumbar_mri/test.csv", row, folder)
    scores = {way: [score(setup, folder, way) for folder in sequences.values()] for way in WAYS}
    peer = [bench(setup, "sequence.py", "peer", folder, folder / "opencv") for folder in sequences.values()]
    return {
        f"medians of {len(sequences)} sequences": {
            way: summarise(each) for way, each in (scores | {"OpenCV's ECC": peer}).items()
        },
        "an endplate drawn 2 mm off, with `--examples`": wrong_stretch(),
        "`track --model`": with_model(setup, list(sequences.values())),
        "CPU seconds": {
            "a sequence of 75 frames": against_opencv(setup, "sequence", next(iter(sequences.values()))),
            "48 frames of faint bone under ribs": against_opencv(
                setup, "fluoroscopy", made(setup, "faint0", 0, ("faint_ribs",)) / "faint_ribs"
            ),
        },
    }


def score(setup: Setup, folder: Path, way: str) -> dict:
    annotations, method = WAYS[way]
    out = emptied(folder / "track")
    track(folder / "frames", folder / annotations, out, method=method, pictures=False)
    return bench(setup, "sequence.py", "score", folder, out)


def summarise(scores: list[dict]) -> dict:
    return {title: np.median([each[name] for each in scores]) for name, title in SCORES.items()} | {
        "sequences that lose a vertebra": sum(each["worst_outline_mm"] > LOST_MM for each in scores),
    }


def against_opencv(setup: Setup, script: str, folder: Path) -> dict:
    """The least of three calls, each of which reads the frames, tracks and writes the outlines."""
    out = setup.scratch / "timed"
    sys.path.append(str(setup.bench))
    peer, given = import_module(script).peer, (folder / "frames", folder / "annotations", out)
    import_module("cv2").setNumThreads(1)
    jobs = {"`track`": lambda: track(*given, pictures=False), "OpenCV's ECC": lambda: peer(folder, out)}

    def cpu_seconds(job: Callable[[], object]) -> float:
        emptied(out)
        before = sum(os.times()[:4])
        job()
        return sum(os.times()[:4]) - before

    return {name: min(cpu_seconds(job) for _ in range(3)) for name, job in jobs.items()}


def with_model(setup: Setup, folders: list[Path]) -> dict:
    """The errors of single frames' fits and of the pooled shape, from clicks that are a little off."""
    path = trained(setup, data_set(setup, "lumbar_mri"), "default").path
    model = load_model(path)
    rows = {name: [] for name in ("a single frame's fit", "from clicks on one frame", "with no clicks")}
    single, clicked, unclicked = rows.values()
    for seed, folder in enumerate(folders):
        frames, out = open_frames(folder / "frames"), folder / "track"
        truth = np.array([read_points(file) for file in sorted((folder / "truth").iterdir())])
        centres = model.layout.centres(truth)
        gap = np.linalg.norm(np.diff(centres[0], axis=0), axis=1).mean()
        clicks = centres + np.random.default_rng(seed).normal(0, CLICK_ERROR * gap, centres.shape)
        for index in range(0, len(frames), 6):
            fit = fit_image(model, frames[index], clicks[index])
            errors = SEQUENCE_MM * vertebra_errors(fit.points, truth[index], model.layout)
            single += zip(errors, [level.flagged for level in fit.levels], strict=True)
        write_pts(emptied(folder / "centres") / "000.pts", clicks[0])
        for results, given in ((clicked, folder / "centres"), (unclicked, None)):
            found = track(
                folder / "frames", out=emptied(out), model=path, centres=given, pictures=False
            ).stored.track
            errors = SEQUENCE_MM * vertebra_errors(found.points, truth, model.layout).mean(axis=0)
            results += zip(errors, found.flagged.all(axis=0), strict=True)
    table = {}
    for name, results in rows.items():
        errors, flagged = map(np.array, zip(*results, strict=True))
        table[name] = {
            "mean error with no flag, mm": errors[~flagged].mean(),
            "flagged, %": 100 * flagged.mean(),
        }
    return table


def wrong_stretch() -> dict:
    """The worst point's error when an endplate is drawn 2 mm off, and eight other patients are examples."""
    phantom = make_fluoroscopy()
    drawn = to_complex(phantom.points[0]).copy()
    drawn[2:13] += (
        2 / phantom.spacing_mm * np.sin(np.linspace(0, np.pi, 11)) ** 2 * outward_normals(drawn[:43])[2:13]
    )
    others = [
        (each.frames[0], each.points[0]) for each in (make_fluoroscopy(seed, 1) for seed in range(1, 9))
    ]
    errors = {}
    for name, vote in (("`--no-vote`", False), ("with the vote", True)):
        found = track_clip(phantom.frames, {0: to_points(drawn)}, phantom.layout, others=others, vote=vote)
        worst = point_to_curve(found.points[:, :43], phantom.points[:, :43]).max()
        errors[name] = {"worst point's error, mm": phantom.spacing_mm * worst}
    return errors


def swallow(setup: Setup) -> Tables:
    """The real clip as it is, and with a known bend warped into it: the second track less the first."""
    video, outline = setup.data / "fluoroscopy/swallow.avi", setup.swallow_outline
    if outline is None:
        sys.exit("The section swallow needs --swallow-outline.")
    out = emptied(setup.scratch / "swallow")
    result = track(video, outline, out, frames=f"{SWALLOW_FROM}:", facing="right")
    still, drawn = result.stored.track, int(outline.stem) - SWALLOW_FROM
    outlines = to_complex(still.points).reshape(len(still.points), len(still.layout.vertebrae), -1)
    phase = 2 * np.pi * (np.arange(len(outlines)) - drawn)[:, None] / 60
    bends = np.radians([4, 3]) * np.sin(phase * [1, 0.8])  # clockwise, which is flexion for this patient
    clip = open_frames(video, f"{SWALLOW_FROM}:")
    frames = [warp(*each) for each in zip(clip, outlines, bends, strict=True)]
    errors = {}
    for method in METHODS:
        bent = track_clip(frames, {drawn: still.points[drawn]}, still.layout, method)
        angles = measure_motion(bent.points, bent.layout, bent.flagged).angle_deg
        errors[f"`{method}`"] = {
            "angle error, °": rms_about_mean(angles - result.motion.angle_deg - np.degrees(bends)),
            "share of the bend that is measured": float(
                np.polyfit(np.degrees(bends).ravel(), (angles - result.motion.angle_deg).ravel(), 1)[0]
            ),
        }
    return {"the swallowing clip": errors}


def warp(frame: np.ndarray, outlines: np.ndarray, bends: np.ndarray) -> np.ndarray:
    """Turn each joint about its disc's centre. Tissue follows the nearest vertebrae."""
    (left, top), (right, bottom) = (
        to_points(f(outlines.real) + 1j * f(outlines.imag)) for f in (np.min, np.max)
    )
    box = slice(int(top) - 70, int(bottom) + 70), slice(int(left) - 70, int(right) + 70)
    y, x = np.mgrid[box]
    sources = [x + 1j * y]
    for joint in reversed(range(len(bends))):
        pivot = outlines[joint : joint + 2].mean()
        sources.insert(0, pivot + (sources[0] - pivot) * np.exp(-1j * bends[joint]))
    weights = [(distance_outside(z, each) + 0.3) ** -4 for z, each in zip(sources, outlines, strict=True)]
    source, warped = np.average(sources, axis=0, weights=weights), frame.copy()
    warped[box] = bilinear(frame, source.real, source.imag).round()
    return warped


def rms_about_mean(errors: np.ndarray) -> float:
    return float(np.sqrt(errors.var(axis=0).mean()))
