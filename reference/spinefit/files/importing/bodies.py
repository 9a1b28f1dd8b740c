"""Which of an image's markings make each vertebral body."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spinefit.arrays import Complexes, to_complex
from spinefit.files.importing.grouping import SIZES, divide_into_bodies
from spinefit.files.landmarks.labels import Meaning, is_disc, meaning_of
from spinefit.files.landmarks.marks import Marking, Shape
from spinefit.layout import Layout

SPARE_ENDPLATE = "a spare endplate"


@dataclass(frozen=True)
class Body:
    """The points that are thought to be one vertebra. meanings: of each, or none. level: empty if unknown."""

    points: Complexes
    meanings: Sequence[Meaning] = ()
    level: str = ""
    is_polygon: bool = False

    @cached_property
    def centre(self) -> complex:
        known = self.points[np.isfinite(self.points)]
        if not len(known):
            return complex(np.nan, np.nan)
        return complex(known.real.min() + known.real.max(), known.imag.min() + known.imag.max()) / 2


@dataclass
class _Point:
    place: complex
    meaning: Meaning
    group: str
    label: str


def find_bodies(markings: Sequence[Marking], layout: Layout) -> tuple[list[Body], set[str]]:
    """The vertebrae among an image's markings, in no order, and the names of what else is marked."""
    unused = {marking.label or "shapes without points" for marking in markings if not len(marking.points)}
    bodies = _polygon_bodies(markings, layout, unused)
    # Where both are drawn, points are the more exact, unless they are only a few marks of something else.
    if not bodies or sum(len(m.points) for m in markings if m.shape is not Shape.POLYGON) >= 4 * len(bodies):
        unused |= {"polygons"} if bodies else set()
        bodies = _point_bodies(markings, layout, unused)
    else:
        unused |= {m.label or "points" for m in markings if m.shape is not Shape.POLYGON}
    return bodies, unused


def _polygon_bodies(markings: Sequence[Marking], layout: Layout, unused: set[str]) -> list[Body]:
    polygons = [
        (m, meaning_of(m.label, "", layout.names))
        for m in markings
        if m.shape is Shape.POLYGON and len(m.points)
    ]
    wanted = (
        [m for m, meaning in polygons if meaning.level and not is_disc(m.label)]
        or [m for m, _ in polygons if "vert" in m.label.lower()]
        or [m for m, meaning in polygons if not meaning.is_other]
    )
    unused |= {m.label for m, _ in polygons} - {m.label for m in wanted}
    # Polygons that all have the layout's number of vertices were not drawn freehand, and keep their points.
    counts = {len(m.points) for m in wanted}
    freehand = len(wanted) == 1 or not counts <= {len(vertebra.outline) for vertebra in layout.vertebrae}
    return [
        Body(to_complex(m.points), (), meaning_of(m.label, "", layout.names).level, freehand) for m in wanted
    ]


def _point_bodies(markings: Sequence[Marking], layout: Layout, unused: set[str]) -> list[Body]:
    """By the levels in their names, or else by the file's groups, or else by their places."""
    points = [
        _Point(
            place,
            meaning_of(marking.label, name, layout.names),
            marking.group,
            f"{marking.label} {name}".strip(),
        )
        for marking in markings
        if marking.shape is not Shape.POLYGON
        for place, name in zip(
            to_complex(marking.points), marking.names or [""] * len(marking.points), strict=True
        )
    ]
    unused |= {point.label for point in points if point.meaning.is_other}
    points = [point for point in points if not point.meaning.is_other]
    sizes = Counter(point.group for point in points)
    for point in points:
        point.group = point.group if sizes[point.group] > 1 else ""
    # A name such as c1 or l2 that only one point of a group has is a corner's, not a level's.
    if max(Counter((p.meaning.level, p.group) for p in points if p.meaning.level).values(), default=0) > 1:
        unused |= {point.label for point in points if not point.meaning.level}
        levels = dict.fromkeys(point.meaning.level for point in points if point.meaning.level)
        return [_body([p for p in points if p.meaning.level == level], level, unused) for level in levels]
    groups = Counter(point.group for point in points)
    if "" not in groups and len(groups) > 1 and max(groups.values()) >= 4:
        bodies = [_body([p for p in points if p.group == group], "", unused) for group in groups]
        # A lone endplate, such as the sacrum's, is no vertebra, and must not count towards the layout's.
        whole = [body for body in bodies if len(body.points) > 2 and np.isfinite(body.points).sum() != 2]
        unused |= {SPARE_ENDPLATE} if len(whole) < len(bodies) else set()
        return whole
    places = np.array([point.place for point in points], complex)
    if len(places) == layout.n_points and any(len(v.outline) not in SIZES for v in layout.vertebrae):
        return [Body(places[list(vertebra.outline)]) for vertebra in layout.vertebrae]
    division = divide_into_bodies(places, len(layout.names))
    unused |= {SPARE_ENDPLATE} if division.size < len(places) else set()
    return [_body([points[index] for index in own], "", unused) for own in division]


def _body(points: list[_Point], level: str, unused: set[str]) -> Body:
    """Without points that are not on an endplate, where the names or a central place show that."""
    named = [point for point in points if point.meaning.endplate]
    if len(named) in SIZES:
        unused |= {point.label for point in points if not point.meaning.endplate}
        points = named
    places = np.array([point.place for point in points], complex)
    if len(points) - 1 in SIZES and np.isfinite(places).all():
        distances = np.abs(places - places.mean())
        if np.count_nonzero(distances < 0.25 * distances.max()) == 1:
            unused.add("a point at each body's centre")
            del points[distances.argmin()]
            places = np.delete(places, distances.argmin())
    return Body(places, [point.meaning for point in points], level)
