"""Tracking on X-ray projections of real vertebrae with known motion. The bench's peer needs OpenCV."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from spinefit.files.options import ReadingOptions
from spinefit.measures.kinematics import measure_motion
from spinefit.workflows.track_outputs import Tracking
from spinefit.workflows.tracking import track
from tools.measurements.running import Setup, Tables, bench, emptied, run

SEEDS = (0, 1, 2)  # the settings were chosen on others
SPACING_MM, FPS = 0.6, 15
TINY_CASES = ("one_fused", "pair")
HARD_CASES = ("faint_ribs", "faint_clinic", "bars", "bars_redrawn", "faint_redrawn")
TOTALS = {
    "failed": "cases that fail",
    "silent_percent": "wrong with no flag, %",
    "withheld_percent": "in view but flagged, %",
    "median_range_error_deg": "error in range: median case, °",
    "worst_range_error_deg": "worst case, °",
}


def measure(setup: Setup) -> Tables:
    cases, hard_cases = (TINY_CASES, HARD_CASES[:1]) if setup.tiny else ((), HARD_CASES)
    totals, covered = defaultdict(dict), []
    for seed in SEEDS[: 1 if setup.tiny else None]:
        ours, theirs = (emptied(setup.scratch / f"projections-{name}") for name in ("ours", "opencv"))
        clips, faint = (
            made(setup, f"projections{seed}", seed, cases),
            made(setup, f"faint{seed}", seed, hard_cases),
        )
        for clip in sorted([*clips.iterdir(), *faint.iterdir()]):
            options = ReadingOptions(spacing_mm=SPACING_MM)
            result = track(
                clip / "frames",
                clip / "annotations",
                ours / clip.name,
                fps=FPS,
                pictures=False,
                options=options,
            )
            covered += [(clip.name in HARD_CASES, *each) for each in coverage(clip, result)]
        bench(setup, "fluoroscopy.py", "peer", clips, theirs, *cases)
        for name, scores in (
            ("OTRF", score(setup, clips, ours, cases)),
            ("OTRF on faint bone", score(setup, faint, ours, hard_cases)),
            ("OpenCV's ECC", score(setup, clips, theirs, cases)),
        ):
            for key, title in TOTALS.items():
                totals[name].setdefault(title, []).append(scores["total"][key])
    is_hard, *flags = np.transpose(covered)
    kinds = {
        f"of {np.sum(own)} ranges on {kind}": own
        for kind, own in (("clear bone", ~is_hard), ("faint bone", is_hard))
    }
    return {
        "three seeds": totals,
        "the stated uncertainty covers the error, %": {
            kind: {"angle": 100 * flags[0][own].mean(), "translation": 100 * flags[1][own].mean()}
            for kind, own in kinds.items()
        },
    }


def made(setup: Setup, name: str, seed: int, cases: tuple[str, ...]) -> Path:
    folder = setup.scratch / name
    if not all((folder / case / "layout.toml").exists() for case in cases or ["clinic"]):  # that is made last
        bench(setup, "fluoroscopy.py", "make", setup.data / "meshes", folder, "--seed", seed, *cases)
    return folder


def score(setup: Setup, clips: Path, fits: Path, cases: tuple[str, ...]) -> dict[str, dict]:
    lines = run(
        sys.executable, "-B", setup.bench / "fluoroscopy.py", "score", clips, fits, *cases
    ).splitlines()
    return {each["case"]: each for each in map(json.loads, lines)}


def coverage(clip: Path, result: Tracking) -> list[tuple[bool, bool]]:
    """For each joint, whether its ranges of angle and translation are as true as they claim."""
    with np.load(clip / "truth.npz") as truth:
        corners = truth["sagittal_mm"].reshape(len(result.motion.flagged), -1)
    found = result.stored.track
    true = measure_motion(np.stack([corners.real, -corners.imag], axis=-1), found.layout, found.flagged)
    covered = []
    for joint in (each for each in result.ranges if each.frames):
        k = true.joints.index(joint.joint)
        angle, slip = (np.ptp(each[~true.flagged[:, k], k]) for each in (true.angle_deg, true.translation))
        covered.append(
            (
                abs(joint.angle_deg - angle) < joint.angle_uncertainty_deg,
                abs(joint.translation - slip) < joint.translation_uncertainty,
            )
        )
    return covered
