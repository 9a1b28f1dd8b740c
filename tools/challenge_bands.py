"""Set the bands of `spinefit challenge` from many trainings of `paper`.

    python -m tools.challenge_bands SCRATCH

SCRATCH keeps each training's fits. Empty it when the study or the paper's method changes.
"""

import argparse
from collections.abc import Callable
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import numpy as np

import spinefit
from spinefit import random
from spinefit.clm.algorithm1 import plausible_start
from spinefit.conformance import challenge
from spinefit.conformance.cases import indented_json
from spinefit.conformance.challenge import FILE_NAME, Bands, Figures, Truth, measure_figures
from spinefit.conformance.operation import encode

SEEDS_WITH_OUR_CHOICES, SEEDS_WITH_OTHER_CHOICES = range(12), range(100, 124)
DEVIATIONS = 4  # a limit lies this many standard deviations above the mean
LEAST_SHARE = 0.85  # of a first stage's least figures, which are too skewed for a limit by deviations
GROSS_ERRORS_ALLOWED = 3.0  # percent; they are too rare for their deviation to mean anything

# What the paper leaves open, and values that another implementation might reasonably take.
OPEN_CHOICES = {
    "n_samples": (1200, 2000, 3200),
    "n_pool": (500, 1500),
    "cells": ((1, 2, 4, 7), (2, 4, 6), (1, 3, 5), (2, 3, 5, 9)),
    "contrast_radius": (0, 15, 40),
    "epsilon": (0.25, 1.0, 4.0),
    "n_poses": (60, 320),
    "scale_jitter": (0.02, 0.05, 0.1),
    "angle_jitter": (0.02, 0.05, 0.1),
    "step": (1, 2),
    "voting": ("unit", "weighted", "gaussian"),
    "variance_kept": (0.98, 0.99, 0.999),
}

patient = cache(challenge.make_patient)


def other_choices(seed: int) -> dict:
    """Overrides of `paper`, with each open choice drawn at random."""
    stage = {
        name: each[random.integers(seed, k, len(each))] for k, (name, each) in enumerate(OPEN_CHOICES.items())
    }
    return {"variance_kept": stage.pop("variance_kept"), "stage": stage}


def train(preset: str, seed: int, overrides: dict | None = None, patients=challenge.TRAINING_PATIENTS):
    scans = [patient(number) for number in patients]
    images, points, centres = (
        [getattr(scan, part) for scan in scans] for part in ("image", "points", "centres")
    )
    examples = spinefit.Examples(images, points, challenge.LAYOUT, centres)
    settings = spinefit.choose_settings(preset, examples, overrides)
    return spinefit.train_model(examples, settings, [challenge.JUDGED] if preset == "paper" else None, seed)


def fit(model, patients=challenge.TEST_PATIENTS) -> dict[str, np.ndarray]:
    """The judged vertebra in each test image: at the start, after the first stage and at the end.

    For the paper's method also "no residuals": the last points on the shape model, as Algorithm 1 is printed.
    """
    fits, level = [], challenge.LEVELS.index(challenge.JUDGED)
    for scan in map(patient, patients):
        searches = []
        found = spinefit.fit_image(
            model, scan.image, scan.centres, trace=lambda _, s, into=searches: into.append(s)
        )
        fits.append({"start": found.start, "first stage": found.stage_points[0], "end": found.points})
        if last := searches[0].levels[level][-1].matching:
            pose, on_model = plausible_start(last.shape, last.points)
            fits[-1]["no residuals"] = pose(on_model)
    return {name: np.array([each[name][challenge.JUDGED_POINTS] for each in fits]) for name in fits[0]}


def kept(file: Path, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, **make())
    return dict(np.load(file))


def paper_fits(scratch: Path, seed: int, ours: bool) -> dict[str, np.ndarray]:
    """ours: whether the open choices are the specification's."""
    overrides = None if ours else other_choices(seed)
    return kept(
        scratch / f"paper-{'ours' if ours else 'other'}-{seed}.npz",
        lambda: fit(train("paper", seed, overrides)),
    )


def true_outlines() -> Truth:
    scans, level = list(map(patient, challenge.TEST_PATIENTS)), challenge.LEVELS.index(challenge.JUDGED)
    return Truth(
        np.array([scan.points[challenge.JUDGED_POINTS] for scan in scans]).round(3),
        np.array([scan.status[level] != "normal" for scan in scans]),
        np.array([scan.image.shape[::-1] for scan in scans]),
    )


def measure_bands(scratch: Path) -> Bands:
    runs = [paper_fits(scratch, seed, ours=True) for seed in SEEDS_WITH_OUR_CHOICES]
    runs += [paper_fits(scratch, seed, ours=False) for seed in SEEDS_WITH_OTHER_CHOICES]
    truth = true_outlines()

    def table(*parts: str) -> np.ndarray:
        return np.array([astuple(measure_figures(run[part], truth)) for run in runs for part in parts])

    def figures(values: np.ndarray) -> Figures:
        return Figures(*values.round(3).tolist())

    def limits(*parts: str) -> Figures:
        most = figures(table(*parts).mean(axis=0) + DEVIATIONS * table(*parts).std(axis=0, ddof=1))
        return replace(most, gross_errors_percent=max(most.gross_errors_percent, GROSS_ERRORS_ALLOWED))

    return Bands(
        trainings=len(runs),
        typical=figures(table("end").mean(axis=0)),
        limits=limits("end", "no residuals"),
        first_stage_least=figures(LEAST_SHARE * table("first stage").min(axis=0)),
        first_stage_most=limits("first stage"),
        start=figures(table("start").mean(axis=0)),
        truth=truth,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    bands = measure_bands(parser.parse_args().scratch / "challenge")
    file = Path(__file__).parents[1] / "golden" / FILE_NAME
    file.write_text(indented_json(encode(bands), depth=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
