"""Fit patients that a model never saw, from sound and perturbed clicks, to learn what failure looks like."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Image, to_complex, to_points
from spinefit.geometry.resampling import sample_grids
from spinefit.geometry.similarity import Similarity
from spinefit.parallel import TaskQueue
from spinefit.scores.outlines import Unit, case_errors, vertebra_errors
from spinefit.spine.confidence.calibration import HoldoutFit, Trial, calibrate, click_miss, quality_features
from spinefit.spine.confidence.retries import Orientation, mirror
from spinefit.spine.examples import Examples
from spinefit.spine.model import Calibration, HoldoutScore, SpineModel
from spinefit.spine.posterior.warps import draw_fracture
from spinefit.spine.searching import search

MAX_IMAGES = 40  # that are fitted
IMAGES_PER_TASK = 5  # a task carries the model, which costs about as much as one image's fits
PERTURBED_VERTEBRAE = 60  # wanted for each kind of perturbed clicks
# How far each click moves at most, in radii. Neighbouring centres are about 1.6 apart.
SLIPS = {Trial.SLIPPED: 0.6, Trial.SLIPPED_FAR: 1.2}
STRAY = 3.0  # how far all clicks move together, to the front or the back, in radii
FRACTURED_RADIUS = 40  # pixels: a fractured copy is made no finer than this
SEARCH_SHARES = np.linspace(1, 0, 5)  # the values of `Calibration.search_share` that are tried


@dataclass(frozen=True)
class _Patient:
    row: int
    image: Image
    points: Floats
    clicks: Floats
    spacing_mm: float
    repeats: int  # of the perturbed and the fractured fits


@dataclass(frozen=True)
class Holdout:
    calibration: Calibration
    score: HoldoutScore


def run_holdout(
    model: SpineModel, unseen: Examples, faces_both_ways: bool, queue: TaskQueue
) -> Callable[[], Holdout]:
    """Put the fits of these examples, which have clicks, on the queue. Call the result to wait for them."""
    layout, levels = model.layout, list(model.level_models)
    unseen = unseen.subset(np.flatnonzero(layout.present(unseen.points)[:, levels].any(axis=1))[:MAX_IMAGES])
    assert unseen.centres is not None
    clicks = np.where(layout.present(unseen.points)[..., None], unseen.centres, np.nan)
    perturbed = min(-(-PERTURBED_VERTEBRAE // len(levels)), 3 * len(unseen))
    repeats = np.bincount(np.arange(perturbed) % len(unseen), minlength=len(unseen)).tolist()
    n_tasks = max(-(-len(unseen) // IMAGES_PER_TASK), min(len(unseen), 2))
    tasks = []
    for first in range(n_tasks):
        patients = [
            _Patient(
                row,
                unseen.images[row],
                unseen.points[row],
                clicks[row],
                unseen.spacings()[row],
                repeats[row],
            )
            for row in range(first, len(unseen), n_tasks)
        ]
        tasks.append(queue.submit(_fit_patients, model, patients))

    def finish() -> Holdout:
        fits = sorted((fit for task in tasks for fit in queue.result(task)), key=lambda fit: fit.row)
        start, points = np.swapaxes(
            [(fit.start, fit.points) for fit in fits if fit.trial is Trial.SOUND], 0, 1
        )

        def errors(share: float) -> tuple[Floats, Unit]:
            return case_errors(start + share * (points - start), unseen.points, layout, unseen.spacings_mm)

        (before, unit), (after, _) = errors(0), errors(1)
        score = HoldoutScore(len(unseen), unit.name, float(np.nanmean(before)), float(np.nanmean(after)))
        # Going part of the way shrinks every fracture, so one patient's failure must not bring that about.
        does_harm = score.fit_error >= score.start_error and np.nanmedian(after - before) >= 0
        share = min(SEARCH_SHARES, key=lambda each: np.nanmean(errors(each)[0])) if does_harm else 1
        return Holdout(calibrate(fits, layout.is_spine, faces_both_ways, float(share)), score)

    return finish


def _fit_patients(model: SpineModel, patients: Sequence[_Patient]) -> list[HoldoutFit]:
    layout, fits = model.layout, []
    for patient in patients:
        for trial, image, truth, clicks in _trials(model, patient):
            found = search(model, image, clicks, None if trial is Trial.FRACTURED else patient.spacing_mm)
            quality = quality_features(model, found, click_miss(model, found, clicks))
            errors = (vertebra_errors(found.points, truth, layout) / layout.radii(truth))[list(quality)]
            features = np.array(list(quality.values()))
            fits.append(HoldoutFit(patient.row, trial, found.start, found.points, features, errors))
    return fits


def _trials(model: SpineModel, patient: _Patient) -> Iterator[tuple[Trial, Image, Floats, Floats]]:
    """Each way to fit the patient, with its image, its true points and its clicks."""
    layout, image, truth = model.layout, patient.image, patient.points
    clicks, radius = to_complex(patient.clicks), float(np.nanmean(layout.radii(truth)))
    given = Orientation(image, patient.clicks * (1 if layout.is_spine else np.nan))
    yield Trial.SOUND, image, truth, given.clicks
    yield Trial.MIRRORED, mirror(given).image, truth, mirror(given).clicks
    for repeat in range(patient.repeats):
        key = random.derive(model.seed, random.Purpose.CLICKS, patient.row, repeat)
        for trial, slip in SLIPS.items():
            reach, turn = random.uniform(random.derive(key, trial), np.arange(2 * len(clicks))).reshape(2, -1)
            slipped = clicks + slip * radius * np.sqrt(reach) * np.exp(2j * np.pi * turn)
            yield trial, image, truth, to_points(slipped)
        if layout.is_spine and model.settings.fracture_prior:
            yield Trial.FRACTURED, *_fractured(model, patient, radius, random.derive(key, Trial.FRACTURED))
    if patient.repeats:
        first = layout.vertebrae[int(layout.present(truth).argmax())]
        across = np.diff(to_complex(truth[list(first.upper or first.outline)])[[0, -1]])[0]
        side = (-1) ** patient.row * np.exp(1j * np.angle(across)) * (STRAY if layout.is_spine else STRAY / 2)
        yield Trial.STRAY, image, truth, to_points(clicks + radius * side)


def _fractured(
    model: SpineModel, patient: _Patient, radius: float, key: random.Keys
) -> tuple[Image, Floats, Floats]:
    """A copy of the part of the image round the spine, with one vertebra fractured; its points and clicks."""
    layout, points = model.layout, to_complex(patient.points)
    present = np.flatnonzero(layout.present(patient.points))
    level = present[int(random.integers(key, 0, len(present)))]
    fracture = draw_fracture(random.derive(key, 1), points, layout.vertebrae[level])
    moved = to_points(fracture.apply(points))
    clicks = patient.clicks + layout.centres(moved) - layout.centres(patient.points)
    low, high = np.nanmin(moved, axis=0) - 2 * radius, np.nanmax(moved, axis=0) + 2 * radius
    pose = Similarity(max(radius / FRACTURED_RADIUS, 1), complex(*low))
    columns, rows = ((high - low) / pose.scale).astype(int) + 1
    image = sample_grids(patient.image, pose, np.zeros((1, 2)), (rows, columns), fracture.undo)[0]
    return image, pose.inverse()(moved), pose.inverse()(clicks)
