"""Rebuild the built-in model from simulated radiographs: python -m tools.builtin_model [OUT]."""

import sys
from dataclasses import replace
from pathlib import Path

import spinefit
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.spine.simulated import simulate_examples

SEED, N_IMAGES, FRACTURE_RATE = 0, 200, 0.22
MAX_BYTES = 15_000_000
# The simulated fractures are truer than warps, so the forests learn from those alone.
SETTINGS = {
    "fracture_prior": 0.3,
    "stage": {"fracture_rate": 0, "n_pool": 600, "cells": [1, 3, 8]},
    "stages": [{"n_min": 5}, {"w_frame": 52, "n_samples": 24_000, "n_min": 6}],
}


def build():
    examples = simulate_examples(N_IMAGES, SEED, fracture_rate=FRACTURE_RATE)
    model = spinefit.train_model(examples, spinefit.choose_settings("fast", examples, SETTINGS), seed=SEED)
    return replace(model, held_back=None, simulated=True)


if __name__ == "__main__":
    out = Path(sys.argv[1]) if len(sys.argv) > 1 else BUILTIN_MODEL
    spinefit.save_model(out, build())
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")
    sys.exit(out.stat().st_size > MAX_BYTES)
