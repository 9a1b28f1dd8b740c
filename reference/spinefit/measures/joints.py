"""The joints and spans of still images: a track's measures, and the alignment that surgeons measure."""

from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Floats, to_complex
from spinefit.errors import InputError
from spinefit.layout import Layout, Vertebra
from spinefit.measures.kinematics import corners_of, measure_joint
from spinefit.measures.unknowns import divided

SPAN_MEASURES = ("angle_deg", "cobb_deg")  # the others are of neighbours alone
LENGTHS = ("translation", "anterior_disc_height", "posterior_disc_height")
MEASURES = (*SPAN_MEASURES, *LENGTHS, "disc_angle_deg", "slip_percent", "sacral_slope_deg")
LEAST_SLIP = 5  # percent; less is within the error of placing two corners, and has Meyerding's grade 0
MEYERDING_LIMITS = (25, 50, 75, 100)  # percent: the greatest slip of grades 1 to 4
MAX_LEAN = np.radians(60)  # of a spine, beyond which its image is not taken to be upright
MAX_SLOPE_DEG = 75  # of a sacrum


class Span(NamedTuple):
    """The upper and the lower level of a joint or of a longer segment, as positions in the layout."""

    upper: int
    lower: int

    def name(self, layout: Layout) -> str:
        return f"{layout.names[self.upper]}-{layout.names[self.lower]}"

    @property
    def is_joint(self) -> bool:
        return self.lower == self.upper + 1


def joints_and_spans(layout: Layout, spans: Sequence[str] = ()) -> tuple[Span, ...]:
    """Every joint between neighbours, and then the spans of these names, such as "L1-L5", in either case."""
    levels = range(len(layout.vertebrae))
    by_name = {_plain(span.name(layout)): span for span in map(Span._make, combinations(levels, 2))}
    for name in spans:
        if _plain(name) not in by_name:
            raise InputError(
                f"the span {name!r} must join two of the layout's levels, the upper one first: "
                f"{', '.join(layout.names)}"
            )
    return tuple(dict.fromkeys([*map(Span._make, pairwise(levels)), *(by_name[_plain(n)] for n in spans)]))


def _plain(name: str) -> str:
    return "".join(name.upper().replace("–", "-").split())


def measure_spans(points: Floats, layout: Layout, spans: Sequence[Span]) -> dict[str, Floats]:
    """Each of MEASURES for (..., n, 2) points, as (..., spans). NaN where it does not apply."""
    measures = {name: np.full((*points.shape[:-2], len(spans)), np.nan) for name in MEASURES}
    for column, span in enumerate(spans):
        upper, lower = layout.vertebrae[span.upper], layout.vertebrae[span.lower]
        found = vars(measure_joint(points, upper, lower)) | _between_endplates(points, upper, lower)
        if lower is layout.sacrum:
            found |= _above_sacrum(points, layout, span, found)
        for name in found.keys() & (MEASURES if span.is_joint else SPAN_MEASURES):
            measures[name][..., column] = found[name]
    return measures


def meyerding_grade(slip_percent: Floats) -> Floats:
    """From 0 to 5, and NaN for an unknown slip. A slip backwards has grade 0."""
    grades = (slip_percent >= LEAST_SLIP) + np.searchsorted(MEYERDING_LIMITS, slip_percent)
    return np.where(np.isnan(slip_percent), np.nan, grades)


def _between_endplates(points: Floats, upper: Vertebra, lower: Vertebra) -> dict[str, Floats]:
    """The disc's angle, and the slip of the upper body's lower posterior corner along the endplate below."""
    above, below = corners_of(points, upper)[..., 1, :], corners_of(points, lower)[..., 0, :]
    plate_above, plate_below = above[..., 0] - above[..., 1], below[..., 0] - below[..., 1]  # back to front
    along = ((above[..., 1] - below[..., 1]) * plate_below.conj()).real
    return {
        "disc_angle_deg": _flexion(points, upper) * np.angle(plate_above * plate_below.conj(), deg=True),
        "slip_percent": 100 * divided(along, np.abs(plate_below) ** 2),
    }


def _flexion(points: Floats, vertebra: Vertebra) -> Floats:
    """1 where a turn from x towards y lowers the front, as in a spine that faces right, and else -1."""
    return np.asarray(-np.sign(vertebra.handedness(points)))


def _above_sacrum(points: Floats, layout: Layout, span: Span, found: dict[str, Floats]) -> dict[str, Floats]:
    """The measures that rest on S1's upper endplate alone. found: those that S1 gives as a whole body."""
    upper, sacrum = layout.vertebrae[span.upper], layout.vertebrae[span.lower]
    above, endplate = corners_of(points, upper), corners_of(points, sacrum)[..., 0, :]
    forwards, flexion = endplate[..., 0] - endplate[..., 1], _flexion(points, upper)
    offsets = to_complex(layout.centres(points)) - endplate.mean(axis=-1, keepdims=True)
    slope = flexion * np.angle(flexion * forwards, deg=True)
    # L5 alone leans as far as the sacrum slopes and it has slipped, so it cannot show a turned image.
    is_short = np.isfinite(np.delete(offsets, span.lower, axis=-1)).sum(axis=-1) < 2
    upright = np.abs(np.angle(1j * np.nansum(offsets, axis=-1))) < MAX_LEAN
    upright = np.where(is_short, (slope > 0) & (slope < MAX_SLOPE_DEG), upright)
    # With no midline of its own, the disc's heights are taken across the endplate.
    gaps = (
        flexion[..., None]
        * ((endplate - above[..., 1, :]) * np.exp(-1j * np.angle(forwards))[..., None]).imag
    )
    alone = layout.endplate_only(points)[..., span.lower]
    return {
        "cobb_deg": flexion * np.angle((above[..., 0, 0] - above[..., 0, 1]) * forwards.conj(), deg=True),
        "sacral_slope_deg": np.where(upright, slope, np.nan),
        "anterior_disc_height": np.where(alone, gaps[..., 0], found["anterior_disc_height"]),
        "posterior_disc_height": np.where(alone, gaps[..., 1], found["posterior_disc_height"]),
    }
