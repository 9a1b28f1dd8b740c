"""Rebuild the built-in model from simulated radiographs: python -m tools.builtin_model [OUT]."""

import sys
from dataclasses import replace
from pathlib import Path

import spinefit
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.spine.confidence.calibration import FIRST_VOTES, LAST_VOTES
from spinefit.spine.simulated import simulate_examples

SEED, N_IMAGES, FRACTURE_RATE = 0, 200, 0.22
MAX_BYTES = 15_000_000
# The simulated fractures are truer than warps, so the forests learn from those alone.
SETTINGS = {
    "fracture_prior": 0.3,
    "stage": {"fracture_rate": 0, "n_pool": 600, "cells": [1, 3, 8]},
    "stages": [{"n_min": 5}, {"w_frame": 52, "n_samples": 24_000, "n_min": 6}],
    "finder": {"n_trees": 12, "n_samples": 60_000, "n_poses": 400},
    "level_finder": {"n_trees": 10, "n_samples": 40_000, "n_poses": 400, "n_feat": 100, "n_min": 8},
}
# Votes support a sound outline on a real film less than on a simulated one: this is its normalised support.
REAL_SUPPORT = 0.55
REAL_VOTE_DOUBTS = (1.0, 0.7)  # of each stage: votes are less sure on a real film too


def for_real_films(calibration):
    """The calibration, with a real film's support taken as the usual one."""
    lack = (1 - REAL_SUPPORT) * (calibration.usual_support - calibration.stray_support)
    risk, error = calibration.risk.copy(), calibration.error.copy()
    for weights in (risk, error):
        weights[..., -1] -= lack * (weights[..., LAST_VOTES] + weights[..., FIRST_VOTES])
    return replace(calibration, risk=risk, error=error, usual_support=calibration.usual_support - lack)


def build():
    examples = simulate_examples(N_IMAGES, SEED, fracture_rate=FRACTURE_RATE)
    model = spinefit.train_model(examples, spinefit.choose_settings("fast", examples, SETTINGS), seed=SEED)
    stages = tuple(
        replace(s, vote_doubt=d) for s, d in zip(model.settings.stages, REAL_VOTE_DOUBTS, strict=True)
    )
    model = replace(model, settings=replace(model.settings, stages=stages))
    return replace(model, calibration=for_real_films(model.calibration), held_back=None, simulated=True)


if __name__ == "__main__":
    out = Path(sys.argv[1]) if len(sys.argv) > 1 else BUILTIN_MODEL
    spinefit.save_model(out, build())
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")
    sys.exit(out.stat().st_size > MAX_BYTES)
