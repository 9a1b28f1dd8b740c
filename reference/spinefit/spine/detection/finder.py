"""Find a spine and count its levels: the best chain of centres through the finder's score maps."""

from dataclasses import dataclass

import numpy as np

from spinefit.arrays import Floats, Image, known, to_points
from spinefit.spine.detection import bands
from spinefit.spine.detection.chain_search import search_band, search_image
from spinefit.spine.detection.score_maps import GAP, Region
from spinefit.spine.model import Chain, SpineModel
from spinefit.spine.paper.starting import usual_pose

ZOOMS = (1.0, 0.77, 1.3, 0.6, 1.7)  # the factors on an uncertain radius that are tried
BAND_PASSES = 2  # each lays the band along the last one's best chain
UNBANDED_MARGINS = 1.5  # margins are narrower without a band, so they are multiplied by this
# The rest are in RMS radii of a vertebra.
OTHER_PLACE = 1.0  # a centre this far from the best is another vertebra
BEYOND_BAND = 3.0  # a band holds no chain that lies this far from the best
EDGE = 0.5  # a centre nearer than this to the top or the bottom is out of view


@dataclass(frozen=True)
class Detection:
    centres: Floats  # (vertebrae, 2); NaN for one that is out of view, or that the model does not know
    margins: Floats  # (vertebrae,) by how much their mean score beats any chain's with this level elsewhere


def detect_spine(
    model: SpineModel, image: Image, spacing_mm: float | None, clicks: Floats, radius: float | None = None
) -> Detection:
    """The best chain of centres, near any of the (vertebrae, 2) clicks that are not NaN.

    The vertebrae's radius comes from the caller, from the clicks or from the spacing. Else several are tried.
    """
    chain = model.chain
    assert chain is not None
    levels, rows = list(chain.levels), len(image)
    radii = [radius] if radius else _likely_radii(chain, image, spacing_mm, clicks)
    found = max(
        (search_image(model, chain, Region.whole(image, each), clicks) for each in radii),
        key=lambda chains: chains.totals.max(),
    )
    radius, margins = found.scorer.region.radius, np.zeros(len(clicks))
    if bands.can_score(model) and radius >= 1:
        margins[levels] = found.margins(BEYOND_BAND)
        for _ in range(BAND_PASSES):
            found = search_band(model, found)
        margins[levels] = np.minimum(margins[levels], found.margins(OTHER_PLACE))
    else:
        margins[levels] = UNBANDED_MARGINS * found.margins(OTHER_PLACE)

    best, centres = found.best, np.full((len(clicks), 2), np.nan)
    in_view = np.abs(best.imag - (rows - 1) / 2) < rows / 2 - EDGE * radius
    in_view |= known(clicks[levels]) | (not in_view.any() or radius < 1)
    centres[levels] = np.where(in_view[:, None], to_points(best), np.nan)
    return Detection(centres, margins)


def _likely_radii(chain: Chain, image: Image, spacing_mm: float | None, clicks: Floats) -> list[float]:
    """The radii in pixels to search at: one if clicks far apart or the spacing fix it, and else several."""
    clicks = clicks[list(chain.levels)]
    given = known(clicks)
    if length := np.linalg.norm(np.diff(clicks[given], axis=0), axis=1).sum():
        in_radii = np.ptp(np.append(0, np.cumsum(np.linalg.norm(chain.steps, axis=1)))[given])
        zooms = ZOOMS[:3] if in_radii < 3 * GAP else ZOOMS[:1]
        return [float(length / max(in_radii, 1e-9) * zoom) for zoom in zooms]
    usual = usual_pose(chain.place, image.shape, spacing_mm).scale
    has_true_size = spacing_mm and np.isfinite(chain.place.unit_mm)
    return [usual * zoom for zoom in (ZOOMS[:1] if has_true_size else ZOOMS)]
