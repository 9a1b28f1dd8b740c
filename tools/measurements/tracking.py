"""The tracking figures of docs/results.md.

python tools/measurements/tracking.py DATA BENCH SCRATCH [OUTLINE.json]

OUTLINE.json: labelme polygons of C3 to C5 on one frame of the swallowing clip, named as `export` names it.
"""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import PIL.Image

from spinefit.arrays import to_complex, to_points
from spinefit.files.frames import open_frames
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.layouts import write_layout
from spinefit.geometry.resampling import bilinear
from spinefit.measures.kinematics import measure_motion
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.scores.outlines import point_to_curve
from spinefit.tracking.clip import track_clip
from spinefit.tracking.contours import outward_normals
from spinefit.tracking.patches import distance_outside
from spinefit.tracking.track import METHODS
from spinefit.workflows.comparing import compare
from spinefit.workflows.tracking import track

ROWS = range(0, 13, 2)  # of lumbar_mri/test.csv: the standard sequences
SWALLOW_FROM = 128  # earlier frames have marks drawn on them
WAYS = {  # annotations, method, and whether OTRF votes
    "otrf": ("annotations", "otrf", True),
    "otrf_no_vote": ("annotations", "otrf", False),
    "otrf_first_frame": ("annotations/000.pts", "otrf", True),
    "kalman": ("annotations", "kalman", True),
    "asm": ("annotations", "asm", True),
}


def measure(data: Path, bench: Path, scratch: Path, swallow_outline: Path | None = None) -> dict:
    """data: the folder with lumbar_mri/ and fluoroscopy/. bench: with sequence.py, which needs OpenCV."""
    sequences = [scratch / f"sequence{row}" for row in ROWS]
    for row, folder in zip(ROWS, sequences, strict=True):
        if not (folder / "truth/074.pts").exists():
            run_bench(bench, "make", data / "lumbar_mri/test.csv", row, folder)
    peer = [json.loads(run_bench(bench, "peer", folder, folder / "opencv")) for folder in sequences]
    seconds = [time_track(folder)[0] for folder in sequences]
    figures = {
        "sequences": {way: summarise([score(bench, each, way) for each in sequences]) for way in WAYS},
        "opencv": summarise(peer),
        "seconds": float(np.median(seconds)),
        "times_opencv": float(np.median(seconds) / np.median([scores["seconds"] for scores in peer])),
        "table1": compare(scratch / "table1").rows,
        "phantom_motion": {facing: phantom_motion(facing) for facing in ("left", "right")},
        "wrong_stretch_mm": wrong_stretch(),
        "large_frames": {count: large_clip(scratch / f"large{count}", count) for count in (75, 750)},
    }
    if swallow_outline:
        figures["swallow"] = swallow(data / "fluoroscopy/swallow.avi", swallow_outline, scratch / "swallow")
    return figures


def run_bench(bench: Path, *arguments) -> str:
    command = [sys.executable, "-B", bench / "sequence.py", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def score(bench: Path, folder: Path, way: str) -> dict:
    annotations, method, vote = WAYS[way]
    result = track(
        folder / "frames", folder / annotations, folder / way, method=method, vote=vote, pictures=False
    )
    flagged = int(result.stored.track.flagged.sum())
    return json.loads(run_bench(bench, "score", folder, folder / way)) | {"flagged": flagged}


def summarise(scores: list[dict]) -> dict:
    columns = {name: [each[name] for each in scores] for name in scores[0]}
    summary = {
        name: {"median": float(np.median(v)), "min": min(v), "max": max(v)} for name, v in columns.items()
    }
    return summary | {"sequences_with_a_lost_vertebra": sum(v > 1.5 for v in columns["worst_outline_mm"])}


def time_track(folder: Path) -> tuple[float, float]:
    """Seconds from the shell with pictures, and the largest process's peak in MB (Linux)."""
    command = ["track", folder / "frames", "--annotations", folder / "annotations", "--out", folder / "timed"]
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [sys.executable, "-m", "spinefit", *command], stdout=quiet, stderr=quiet
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"tracking {folder} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def large_clip(folder: Path, count: int) -> dict:
    """8-bit frames of 1512 × 920 in which the spine fills the height, bending to and fro."""
    if not (folder / "layout.toml").exists():
        phantom = make_fluoroscopy(spacing_mm=0.3)
        (folder / "frames").mkdir(parents=True, exist_ok=True)
        for index in range(count):
            picture = PIL.Image.fromarray(phantom.frames[min(index % 150, 149 - index % 150)])
            picture.crop((0, 0, 1512, 920)).save(folder / f"frames/{index}.png", compress_level=1)
        write_pts(folder / "annotations/0.pts", phantom.points[0])
        write_layout(folder / "layout.toml", phantom.layout)
    return dict(zip(("seconds", "peak_mb"), time_track(folder), strict=True))


def phantom_motion(facing: str) -> dict:
    """Root mean square errors of each joint's motion about its mean, and the 2 mm slide as measured."""
    phantom = make_fluoroscopy(facing=facing)
    found = track_clip(phantom.frames, {0: phantom.points[0]}, phantom.layout)
    motion = measure_motion(phantom.spacing_mm * found.points, phantom.layout, found.flagged)
    start = int(np.flatnonzero(phantom.slide_mm[:, -1])[0]) - 1
    return {
        "angle_error_deg": rms_about_mean(motion.angle_deg - phantom.flexion_deg),
        "translation_error_mm": rms_about_mean(motion.translation - phantom.slide_mm),
        "slide_mm": float(motion.translation[start + 2, -1] - motion.translation[start, -1]),
    }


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
    for name, vote in (("no_vote", False), ("vote", True)):
        found = track_clip(phantom.frames, {0: to_points(drawn)}, phantom.layout, others=others, vote=vote)
        errors[name] = float(
            phantom.spacing_mm * point_to_curve(found.points[:, :43], phantom.points[:, :43]).max()
        )
    return errors


def swallow(video: Path, outline: Path, out: Path) -> dict:
    """The real clip as it is, and with a known bend warped into it: the second track less the first."""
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
        errors[method] = rms_about_mean(angles - result.motion.angle_deg - np.degrees(bends))
        if method == "otrf":
            errors["otrf_against_the_bend_alone"] = rms_about_mean(angles - np.degrees(bends))
    return {
        "drift_px": np.ptp(outlines.mean(axis=2).real, axis=0).tolist(),
        "flagged": int(still.flagged.sum()),
        "ranges": [asdict(joint) for joint in result.ranges],
        "warped_angle_error_deg": errors,
    }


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


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:])), indent=1))
