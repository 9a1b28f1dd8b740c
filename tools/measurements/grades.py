"""The grading rules against the expert readers of NHANES, on their points and with added noise."""

from itertools import product

import numpy as np

from spinefit.measures.agreement import KAPPA_WEIGHTS, cohen_kappa, compare_grades
from spinefit.measures.grades import CollapseBands, default_rule
from spinefit.measures.heights import height_losses, vertebra_heights
from spinefit.measures.morphometry import RULES, grade_heights
from spinefit.measures.normals import NHANES, learn_normals
from spinefit.scores.folds import assign_folds
from tools.measurements.running import Setup, Tables, bench, emptied, spinefit
from tools.nhanes_normals import load

NOISE, NOISY_COPIES = 0.02, 4  # of a vertebra's height, in x and in y of every point
FOLDS, REPEATS = 5, 4
CUTS = ("grade 1 and up", "grade 2 and up")
CANDIDATES = [
    CollapseBands(mild, mild - lowering, moderate)
    for mild, lowering, moderate in product(
        np.arange(0.11, 0.151, 0.005), (0, 0.04), np.arange(0.155, 0.196, 0.01)
    )
]


def measure(setup: Setup) -> Tables:
    source = setup.data / "nhanes_vfa.npz"
    points, layout, read = load(source)
    heights = with_noisy_copies(points, layout)
    folder = emptied(setup.scratch / "nhanes")
    bench(setup, "grades.py", "make", source, folder)
    rows = {}
    for rule in RULES:
        spinefit("measure", folder / "data.csv", "--out", folder / rule, "--rule", rule)
        score = bench(setup, "grades.py", "score", source, folder / rule / "results.csv")
        grades = grade_heights(heights, height_losses(heights, NHANES.heights), NHANES, rule).grades
        rows[f"`{rule}`"] = kappa_columns(counts(read, grades)) | {
            "grade 1 and up": with_interval(score["grade1_up"]["kappa"], read, grades[0], CUTS[0]),
            "grade 2 and up": with_interval(score["grade2_up"]["kappa"], read, grades[0], CUTS[1]),
            "fractures found": "{found} of {of}".format(**score["grade1_up"]),
            "false": score["grade1_up"]["false"],
        }
    repeats = [
        cross_validated(points, layout, read, heights, seed) for seed in range(1 if setup.tiny else REPEATS)
    ]
    rows["`default`, cross-validated"] = kappa_columns(sum(repeats))
    corners = heights * (1, np.nan, 1)
    grades = default_rule(height_losses(corners, NHANES.heights), NHANES.spreads).grades
    rows["`default`, from four corners"] = kappa_columns(counts(read, grades))
    return {"kappa against the readers": rows}


def with_noisy_copies(points: np.ndarray, layout) -> np.ndarray:
    """(copies, people, levels, 3) heights. The first copy has no noise."""
    sizes = np.repeat(vertebra_heights(points, layout).mean(axis=-1), 6, axis=-1)[..., None]
    noise = np.random.default_rng(0).normal(0, NOISE, (NOISY_COPIES, *points.shape))
    return vertebra_heights(np.concatenate([points[None], points + sizes * noise]), layout)


def counts(read: np.ndarray, grades: np.ndarray) -> np.ndarray:
    """(copies, 4, 4): the readers' grade against ours, over the vertebrae that they read."""
    return np.array([np.bincount((4 * read + own)[read >= 0], minlength=16).reshape(4, 4) for own in grades])


def kappas(tables: np.ndarray) -> np.ndarray:
    """On the readers' points and then with noise, for each of CUTS."""
    found = np.array([cohen_kappa(tables, KAPPA_WEIGHTS[cut]) for cut in CUTS])
    return np.concatenate([found[:, 0], found[:, 1:].mean(axis=1)])


def kappa_columns(tables: np.ndarray) -> dict:
    return dict(
        zip(
            [*CUTS, *(f"with noise: {cut}" for cut in CUTS)],
            (f"{kappa:.3f}" for kappa in kappas(tables)),
            strict=True,
        )
    )


def with_interval(kappa: float, read: np.ndarray, grades: np.ndarray, cut: str) -> str:
    people = np.arange(len(read))[:, None]
    interval = compare_grades(np.where(read >= 0, read, np.nan), grades, people).kappas[cut]
    return f"{kappa:.3f} ({interval.low:.2f} to {interval.high:.2f})"


def cross_validated(
    points: np.ndarray, layout, read: np.ndarray, heights: np.ndarray, seed: int
) -> np.ndarray:
    """The counts of all folds, each graded with the normals and the best bands of the other people."""
    folds, total = assign_folds(range(len(points)), FOLDS, seed), 0
    for fold in range(FOLDS):
        seen = folds != fold
        normals = learn_normals(points[seen], layout, read[seen] == 0)
        losses = height_losses(heights, normals.heights)
        tried = (default_rule(losses, normals.spreads, bands).grades for bands in CANDIDATES)
        best = max(tried, key=lambda grades, seen=seen: kappas(counts(read[seen], grades[:, seen])).mean())
        total += counts(read[~seen], best[:, ~seen])
    return total
