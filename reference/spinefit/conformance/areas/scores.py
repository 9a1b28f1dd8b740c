"""Errors, their summaries, and folds."""

from spinefit.arrays import Floats
from spinefit.conformance.operation import EXACT, SINGLE, Area
from spinefit.conformance.wire import Plain
from spinefit.layout import Layout
from spinefit.random import Keys
from spinefit.scores import folds, outlines, summary

AREA = Area("scores", "rfrv-clm")


@AREA.operation("Section 3", float32=SINGLE)
def point_to_curve(points: Floats, truth: Floats) -> Plain:
    return {"errors": outlines.point_to_curve(points, truth)}


@AREA.operation("Section 3", float32=SINGLE)
def case_errors(layout: Layout, points: Floats, truth: Floats, spacings_mm: Floats) -> Plain:
    errors, unit = outlines.case_errors(points, truth, layout, spacings_mm)
    return {"errors": errors, "unit": unit.name, "limit": unit.limit}


@AREA.operation("Table 1", float32=SINGLE)
def summarise_errors(errors: Floats, limit: float) -> Plain:
    return vars(summary.summarise(errors, limit))


@AREA.operation("Figs. 3, 4", float32=SINGLE)
def summarise_repeats(values: Floats) -> Plain:
    mean, deviation = summary.mean_and_deviation(values)
    return {"mean": mean, "deviation": deviation}


@AREA.operation("ours", EXACT)
def assign_folds(patients: list[str], n_folds: int, seed: Keys) -> Plain:
    return {"folds": folds.assign_folds(patients, n_folds, int(seed))}
