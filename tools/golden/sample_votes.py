"""Spines with shape priors and votes, for the steps of the default method's fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit.arrays import Floats, to_complex, to_points
from spinefit.geometry.similarity import fit_similarity
from spinefit.layout import Layout
from tools.golden.mutant import result_of
from tools.golden.recipe import answered, made, reals, value_of

PRIOR = {"borrowed_variance": 0.5, "added_variance": 1.0, "fracture_prior": 0.12}
WEDGE, CRUSH = np.array([0.5, 0.5, 0, 0, 0, 0, 1, 0]), np.array([0, 0, 0, 0, 0.5, 0.5, 0, 1])
HOLLOW = np.array([0.2, 0, 0.9, 0, 0, 0, 0, 0])


def levels_of(
    layout: Layout, shapes: Any, trained: list[int], neighbours: int, kept: float
) -> dict[int, Any]:
    """Recipes of level models that have learnt from these shapes, with biased anchors and a usual place."""
    levels, count = {}, len(layout.vertebrae)
    for level in trained:
        covered = tuple(range(max(level - neighbours, 0), min(level + neighbours + 1, count)))
        settings = PRIOR | {"neighbours": neighbours, "variance_kept": kept}
        given = {"layout": layout, "points": shapes, "level": level, "settings": settings}
        shape = {name: answered("shape_prior", name, **given) for name in ("mean", "modes", "variances")}
        shape["modes"] = made("rounded", values=made("signed_modes", modes=shape["modes"]), decimals=6)
        mean, usual = value_of(shape["mean"]), np.mean(value_of(shapes), axis=0)[layout.indices(covered)]
        pose, diagonal = fit_similarity(np.array(mean), usual), 2 * np.abs(value_of(shapes)).max()
        levels[level] = {
            "covered": covered,
            "shape": shape,
            "anchors": (
                layout.part(covered).centres(np.array(mean)) + 0.05 * reals(level, len(covered), 2)
            ).round(4),
            "click_error": 0.06 + 0.01 * level,
            "place": {
                "factor": np.round(pose.factor / diagonal, 5),
                "shift": np.round(pose.shift / diagonal - 0.2 - 0.3j, 5),
                "unit_mm": 14.5 + level,
            },
        }
    return levels


def with_fractures(layout: Layout, points: Floats, amounts: dict[int, Floats]) -> Floats:
    """The points, after these amounts of some vertebrae's fracture modes."""
    mean = points - points.mean(axis=0)
    model = {"mean": mean, "modes": np.empty((points.size, 0)), "variances": []}
    changes = value_of(answered("fracture_modes", "changes", layout=layout, model=model))
    return points + sum(np.tensordot(own, changes[v], 1) for v, own in amounts.items())


@dataclass(frozen=True)
class Scene:
    """A search that is under way."""

    seed: int
    layout: Layout
    truth: Floats  # where the votes gather
    points: Floats  # the fused outlines, which the votes were cast round
    clicked: list[int]

    @property
    def clicks(self) -> Floats:
        centres = self.layout.centres(self.truth)
        slips = 0.08 * self.layout.radii(self.truth)[:, None] * reals(self.seed, len(centres), 2)
        return np.where(np.isin(range(len(centres)), self.clicked)[:, None], centres + slips, np.nan).round(2)

    def voted(self, stage: dict[str, Any], radius: float, side: int, height: int = 30) -> dict[str, Any]:
        """The recipe of a stage's votes, in frames in which a vertebra has this radius."""
        votes = {}
        for v in self.clicked or range(len(self.layout.vertebrae)):
            outline = list(self.layout.vertebrae[v].outline)
            if np.isnan(self.points[outline]).any():
                continue
            sites, aims = (
                to_complex(result_of("outline_sites", points=each[outline], n_sites=stage["n_sites"]))
                for each in (self.points, self.truth)
            )
            factor = np.round(sites.std() / radius * np.exp(0.3j * reals(self.seed + v, 1)[0]), 3)
            shift = np.round(sites.mean() - factor * (20 + 20j), 2)
            corners = np.floor(to_points((sites - shift) / factor) + 0.5).astype(int) - side // 2
            places = (to_points((aims - shift) / factor) - corners).round(2)
            maps = made("ridges", seed=self.seed + 10 * v + side, places=places, side=side, height=height)
            votes[v] = {"pose": {"factor": factor, "shift": shift}, "corners": corners, "maps": maps}
        return {"stage": stage, "votes": votes}
