"""Synthetic fractures: warps of an image in which one vertebra loses height and the spine settles."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from spinefit import random
from spinefit.arrays import Complexes, Floats, Ints, to_complex, to_points
from spinefit.clm.stage import Stage
from spinefit.clm.views import StageTrainingSet, plan_views, view_examples
from spinefit.layout import Vertebra
from spinefit.spine.coverage import voting_sites

LOSSES = (0.15, 0.55)  # the least and the greatest share of height that is lost
DISC = 0.3  # a disc's height, over a vertebra's


@dataclass(frozen=True)
class FractureWarp:
    """Three warps in turn, each with an exact inverse. Losses are shares of the height.

    They work in the body's own axes, in pixels from its centre: x points backwards and y down.
    """

    centre: complex
    backwards: complex  # the unit vector of x in the image
    mirrored: bool  # whether y lies anticlockwise of x on the screen
    width: float
    height: float
    biconcavity: float  # lost in the middle, where the discs bulge in
    upper_share: float  # of that loss, which the upper endplate takes
    crush: float  # lost everywhere
    wedge: float  # lost in front
    settling: float  # the share of crush and wedge that the spine follows; the discs take up the rest
    squeezed: float  # how much of what is left is squeezed: at 0 a band is cut out, and the rest is rigid

    def apply(self, points: Complexes) -> Complexes:
        """Where places of the real image lie in the fractured one (WARP-POINTS)."""
        z = self._to_body(points)
        for warp in (self._dish, self._sink, self._tip):
            z = warp(z, undo=False)
        return self._to_image(z)

    def undo(self, points: Complexes) -> Complexes:
        """Where places of the fractured image lie in the real one."""
        z = self._to_body(points)
        for warp in (self._tip, self._sink, self._dish):
            z = warp(z, undo=True)
        return self._to_image(z)

    def _dish(self, z: Complexes, undo: bool) -> Complexes:
        """The endplates sink into the body. The discs take that up, so nothing else moves (WARP-DISH)."""
        x = 2 * z.real / self.width
        beside = (2 - np.abs(x)).clip(0, 1)
        unsettled = (1 - self.settling) * (self.crush + self.wedge * (1 - x.clip(-1, 1)) / 2)
        loss = self.biconcavity * (1 - x * x).clip(0) + unsettled * beside
        upper, lower, y = self.upper_share * loss, (self.upper_share - 1) * loss, z.imag / self.height
        knots = [(-0.5 - DISC, 0 * loss), (-0.5, upper), (0.5, lower), (0.5 + DISC, 0 * loss)]
        shift = 0 * loss
        for (start, before), (end, after) in pairwise(knots):
            low, high = start + undo * before, end + undo * after
            shift += (after - before) * ((y - low) / (high - low)).clip(0, 1)
        return np.asarray(z + (-1j if undo else 1j) * self.height * shift)

    def _sink(self, z: Complexes, undo: bool) -> Complexes:
        """The two halves of the spine close in (WARP-SINK)."""
        left, lost = self.squeezed * (1 - self.crush), self.settling * self.crush
        return np.asarray(z + 1j * _closing(z.imag, left * self.height / 2, lost * self.height / 2, undo))

    def _tip(self, z: Complexes, undo: bool) -> Complexes:
        """The two halves turn together about the posterior wall, and a gap opens behind it (WARP-TIP)."""
        arm = self.width / 2 - z
        to_corner = np.arctan((1 - self.crush) * self.height / 2 / self.width)
        turn = self.settling * self.wedge * self.height / 2 / self.width
        angle, left = np.angle(arm), self.squeezed * (to_corner - turn)
        reopening = ((np.pi - np.abs(angle)) / (np.pi / 4 + undo * turn)).clip(max=1)
        angle = angle + _closing(angle, left, turn, undo) * reopening
        return np.asarray(self.width / 2 - np.abs(arm) * (np.cos(angle) + 1j * np.sin(angle)))

    def _to_body(self, points: Complexes) -> Complexes:
        z = (points - self.centre) / self.backwards
        return z.conj() if self.mirrored else z

    def _to_image(self, z: Complexes) -> Complexes:
        return np.asarray(self.centre + self.backwards * (z.conj() if self.mirrored else z))


def _closing(values: Floats, left: float, lost: float, undo: bool) -> Floats:
    """The shift that squeezes the band within ±(left + lost) to ±left, or that undoes this."""
    return np.asarray(lost * (values / left if undo else -values / (left + lost)).clip(-1, 1))


def draw_fracture(
    key: random.Keys, points: Complexes, vertebra: Vertebra, losses: tuple[float, float] = LOSSES
) -> FractureWarp:
    """A wedge, biconcavity or crush of one vertebra of an image's (n,) points, with a little of the others.

    A warp leaves traces that real fractures lack, so it varies how the bone takes up the loss (WARP-DRAW).
    """
    upper_front, upper_back, lower_back, lower_front = points[list(vertebra.corners)].tolist()
    across = (upper_back + lower_back - upper_front - lower_front) / 2
    down = ((lower_front + lower_back - upper_front - upper_back) / 2 / across).imag * abs(across)
    kind, severity, first, second, upper, settling, squeezed = random.uniform(key, np.arange(7)).tolist()
    if kind < 0.55:
        biconcavity, crush, wedge = 0.4 * first**2, 0.25 * second, 1 - 0.25 * second
    elif kind < 0.75 and len(vertebra.upper) == 3:
        biconcavity, crush, wedge = 0.8, 0.15 * first, 0.2 * second
    else:
        biconcavity, crush, wedge = 0.1 * first, 1 - 0.4 * second**2, 0.4 * second**2
    loss = losses[0] + severity * (losses[1] - losses[0])
    return FractureWarp(
        centre=(upper_front + upper_back + lower_back + lower_front) / 4,
        backwards=across / abs(across),
        mirrored=down < 0,
        width=abs(across),
        height=min(abs(down), 1.5 * abs(across)),
        biconcavity=loss * biconcavity,
        upper_share=0.3 + 0.7 * upper,
        crush=loss * crush,
        wedge=loss * wedge,
        settling=float(np.clip(2.5 * settling - 0.5, 0, 1)),
        squeezed=0.05 + 0.95 * squeezed**0.5,
    )


def plan_fractured_views(
    label: tuple[int, int],
    stage: Stage,
    mean: Floats,
    shapes: Floats,
    rows: Ints,
    vertebra: Vertebra,
    seed: int,
) -> StageTrainingSet:
    """As `plan_views`, for one vertebra's sites, with `fracture_rate` of views fractured (WARP-VIEWS)."""
    example = view_examples(len(shapes), stage)
    key = random.derive(seed, random.Purpose.FRACTURES, *label)
    example = example[random.permutation(key, len(example))[: stage.n_samples]]  # each sample has one view
    keys = random.derive(key, np.arange(len(example)))
    outlines, warps = to_complex(shapes)[example], {}
    for view in np.flatnonzero(random.uniform(keys, 0) < stage.fracture_rate).tolist():
        fracture = draw_fracture(random.derive(keys[view], 1), outlines[view], vertebra)
        outlines[view], warps[view] = fracture.apply(outlines[view]), fracture
    sites = voting_sites(len(mean), stage)
    views = plan_views(
        label, replace(stage, n_poses=1), sites @ mean, sites @ to_points(outlines), rows[example], seed
    )
    return replace(views, stage=stage, warps=warps)
