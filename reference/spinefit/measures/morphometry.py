"""Height ratios, the kind of deformity and a morphometric grade. For research, not diagnosis."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isnan, nan
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arguments import checked_points, checked_type
from spinefit.arrays import Bools, Floats
from spinefit.errors import InputError
from spinefit.layout import Layout
from spinefit.measures.grades import (
    Grading,
    default_rule,
    eastell_rule,
    genant_rule,
    mccloskey_rule,
    ratio_shortfalls,
)
from spinefit.measures.heights import (
    PATTERNS,
    aspect_ratios,
    greatest_loss,
    height_losses,
    height_ratios,
    vertebra_heights,
)
from spinefit.measures.normals import Normals, learn_normals, model_normals
from spinefit.measures.unknowns import divided

Rule = Literal["default", "genant", "eastell", "mccloskey"]
RULES: tuple[Rule, ...] = get_args(Rule)
SQUAT = 0.65  # of height to depth; 99 in 100 unfractured vertebrae are taller than this


@dataclass(frozen=True)
class Morphometry:
    """The measurements of one vertebra. NaN, None and "" mean not assessed.

    heights: anterior, middle and posterior, in the points' unit.
    ratios: wedge, biconcavity and crush.
    height_loss: the greatest share of a height that is missing, for this level and this patient's size.
    deformity: "none", "wedge", "biconcave" or "crush".
    score, limit: the number that the rule judged, and its value from which the grade is 1 or more.
    unassessed: the kinds of deformity that the grade could not take into account.
    """

    heights: tuple[float, ...]
    ratios: tuple[float, ...]
    height_loss: float = nan
    deformity: str = ""
    grade: int | None = None
    score: float = nan
    limit: float = nan
    unassessed: tuple[str, ...] = ()


def measure_vertebrae(
    points: ArrayLike,
    layout: Layout,
    normal: Normals | ArrayLike | None = None,
    *,
    flagged: Iterable[str] = (),
    rule: Rule = "default",
) -> list[Morphometry]:
    """Measure and grade each vertebra of one image, as docs/spec/morphometry.md defines.

    points: (n, 2) in square pixels or millimetres, NaN for an absent vertebra.
    normal: a model's `normal_ratios`, or `Normals` such as `spinefit.measures.normals.NHANES`, which are
        matched to the layout by the levels' names. Without them only the rule "genant" gives grades.
    flagged: the names of doubtful outlines. The others are measured as if these were absent (MORPH-FLAGGED).
    rule: "default", "genant", "eastell" or "mccloskey".

    Returns an entry for each vertebra of the layout. Raises InputError for arguments of the wrong kind.

    >>> from spinefit import Layout, Vertebra
    >>> from spinefit.measures.normals import NHANES
    >>> layout = Layout([
    ...     Vertebra("L2", outline=[0, 1, 2, 3], upper=[0, 1], lower=[3, 2]),
    ...     Vertebra("L3", outline=[4, 5, 6, 7], upper=[4, 5], lower=[7, 6]),
    ... ])
    >>> points = [[0, 10], [35, 0], [35, 30], [0, 30], [0, 40], [35, 40], [35, 70], [0, 70]]
    >>> [(each.deformity, each.grade) for each in measure_vertebrae(points, layout, NHANES)]
    [('wedge', 2), ('none', 0)]
    """
    points = checked_points(points, (checked_type(layout, Layout, "layout").n_points,))
    normals = _normals_for(layout, normal)
    names = list(flagged) if np.iterable(flagged) else [None]  # a generator can be read only once
    if isinstance(flagged, str) or not all(name in layout.names for name in names):
        raise InputError(f"flagged must list names among {', '.join(layout.names)}, not {flagged!r}")
    doubtful = np.array([name in names for name in layout.names])
    return measure_spines(points[None], layout, normals, doubtful[None], checked_rule(rule))[0]


def normal_ratios(points: Floats, layout: Layout, unfractured: Bools | None = None) -> Floats:
    """What a model stores of `learn_normals`: three heights and three spreads a level, (vertebrae, 6)."""
    normals = learn_normals(points, layout, unfractured)
    return np.column_stack([normals.heights, normals.spreads])


def checked_rule(rule: object) -> Rule:
    """The rule of this name."""
    for known in RULES:
        if isinstance(rule, str) and rule.lower() == known:
            return known
    raise InputError(f"the rule must be one of {', '.join(RULES)}, not {rule!r}")


def _normals_for(layout: Layout, normal: Normals | ArrayLike | None) -> Normals:
    if isinstance(normal, Normals):
        return normal.at(layout.names)
    return model_normals(layout.names, np.full((len(layout.names), 6), nan) if normal is None else normal)


def measure_spines(
    points: Floats, layout: Layout, normals: Normals, flagged: Bools, rule: Rule
) -> list[list[Morphometry]]:
    """`measure_vertebrae` for (N, n, 2) points at once. flagged: (N, vertebrae). normals: of this layout."""
    heights = vertebra_heights(points, layout)
    flagged = flagged & layout.present(points)
    has_flag = np.asarray(flagged.any(axis=-1))
    trusted = np.where(flagged[..., None], nan, heights)
    squat = aspect_ratios(points, layout) < SQUAT if layout.is_spine else flagged
    measured = _measure_heights(trusted, normals, rule, may_be_crushed=squat | has_flag[:, None])
    if has_flag.any():
        among_all = _measure_heights(heights[has_flag], normals, rule, may_be_crushed=squat[has_flag])
        for image, vertebrae in zip(np.flatnonzero(has_flag), among_all, strict=True):
            for level in np.flatnonzero(flagged[image]):
                measured[image][level] = vertebrae[level]
    return measured


def grade_heights(heights: Floats, losses: Floats, normals: Normals, rule: Rule) -> Grading:
    """Apply a rule to (..., vertebrae, 3) heights and their `height_losses`."""
    if rule == "default":
        return default_rule(losses, normals.spreads)
    if rule == "genant":
        return genant_rule(heights)
    z_scores = divided(ratio_shortfalls(heights / normals.heights), normals.deviations)
    return eastell_rule(z_scores) if rule == "eastell" else mccloskey_rule(z_scores, greatest_loss(losses))


def _measure_heights(
    heights: Floats, normals: Normals, rule: Rule, may_be_crushed: Bools
) -> list[list[Morphometry]]:
    """Grade 0 is withheld where a crush is possible but could not be assessed (MORPH-UNASSESSED)."""
    losses = height_losses(heights, normals.heights)
    grading = grade_heights(heights, losses, normals, rule)
    withheld = (grading.grades == 0) & ~grading.crush_assessed & may_be_crushed
    columns = (
        heights,
        height_ratios(heights),
        np.where(withheld, nan, greatest_loss(losses)),
        grading.kinds,
        grading.grades,
        np.where(withheld, nan, grading.scores),
        grading.limits,
        ~np.isnan((heights if rule == "genant" else losses)[..., 1]),
        grading.crush_assessed,
    )
    images = zip(*(column.tolist() for column in columns), strict=True)
    return [list(map(_morphometry, *image)) for image in images]


def _morphometry(
    heights: list[float],
    ratios: list[float],
    loss: float,
    kind: int,
    grade: int,
    score: float,
    limit: float,
    has_middle: bool,
    has_neighbour: bool,
) -> Morphometry:
    unassessed = ("biconcavity",) * (not has_middle) + ("crush",) * (not has_neighbour)
    if isnan(score):
        return Morphometry(tuple(heights), tuple(ratios), loss, unassessed=unassessed)
    deformity = tuple(PATTERNS)[kind] if grade else "none"
    return Morphometry(tuple(heights), tuple(ratios), loss, deformity, grade, score, limit, unassessed)
