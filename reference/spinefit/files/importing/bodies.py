"""Which of an image's markings make each vertebral body: by their names, their groups or the anatomy.

Bodies and discs alternate, and both have four corners, so what tells them apart is that bodies are taller.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spinefit.arrays import Complexes, Floats, Ints, to_complex
from spinefit.errors import InputError
from spinefit.files.importing.corners import find_endplates, upward_directions
from spinefit.files.landmarks.labels import Meaning, is_disc, meaning_of
from spinefit.files.landmarks.marks import Marking, Shape
from spinefit.geometry.polygons import cross
from spinefit.layout import Layout

SPARE_ENDPLATE = "a spare endplate"

SIZES = (4, 6)  # points in a vertebra
CLEARLY_TALLER = 1.25
LEAST_BODY_SHARE = 0.4  # of the distance between neighbours; discs taken for bodies fill about 0.25
NO_COLUMN = (
    "its points do not make a column of vertebrae with 4 or 6 points each; is one missing, or far off?"
)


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
    polygons = [m for m in markings if m.shape is Shape.POLYGON and len(m.points)]
    meanings = {m.label: meaning_of(m.label, "", layout.names) for m in polygons}
    wanted = (
        [m for m in polygons if meanings[m.label].level and not is_disc(m.label)]
        or [m for m in polygons if "vert" in m.label.lower()]
        or [m for m in polygons if not meanings[m.label].is_other]
    )
    unused |= meanings.keys() - {m.label for m in wanted}
    # Polygons that all have the layout's number of vertices were not drawn freehand, and keep their points.
    counts = {len(m.points) for m in wanted}
    freehand = len(wanted) == 1 or not counts <= {len(vertebra.outline) for vertebra in layout.vertebrae}
    return [Body(to_complex(m.points), (), meanings[m.label].level, freehand) for m in wanted]


def _point_bodies(markings: Sequence[Marking], layout: Layout, unused: set[str]) -> list[Body]:
    """By the levels in their names, or else by the file's groups, or else by their places."""
    points = []
    for own in (marking for marking in markings if marking.shape is not Shape.POLYGON):
        for place, name in zip(to_complex(own.points), own.names or [""] * len(own.points), strict=True):
            meaning = meaning_of(own.label, name, layout.names)
            points.append(_Point(place, meaning, own.group, f"{own.label} {name}".strip()))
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


def divide_into_bodies(points: Complexes, n_levels: int) -> Ints:
    """The indices of each vertebra's points, (vertebrae, 4 or 6). A spare endplate at either end is left out.

    The file's own order is tried first. points: NaN where one is missing. Raises InputError unless just one
    division is a spine.
    """
    for orders in (_file_orders, _wall_orders, _orders_by_place):
        divisions = (each for size, order in orders(points) for each in _divisions(order, size))
        heights = [(height, each) for each in divisions if (height := column_height(points[each]))]
        tallest = max((height for height, _ in heights), default=0)
        candidates = [each for height, each in heights if height * CLEARLY_TALLER > tallest]
        exact = [each for each in candidates if each.size == len(points) and len(each) == n_levels]
        if len(candidates) == 1 or len(exact) == 1:
            return (exact or candidates)[0]
        if candidates:
            raise InputError("its points make a spine in two ways, since the discs are as tall as the bodies")
    raise InputError(NO_COLUMN)


def _file_orders(points: Complexes) -> Iterator[tuple[int, Ints]]:
    return ((size, np.arange(len(points))) for size in SIZES)


def _wall_orders(points: Complexes) -> Iterator[tuple[int, Ints]]:
    """For a file that runs down one wall of the spine, and then down or up the other."""
    if len(points) % 2 == 0:
        first, second = np.arange(len(points)).reshape(2, -1)
        yield from ((4, np.column_stack([first, other]).ravel()) for other in (second, second[::-1]))


def _orders_by_place(points: Complexes) -> Iterator[tuple[int, Ints]]:
    """Endplate after endplate from the top. The spine's curve separates the front wall from the back."""
    for size in SIZES:
        n_endplates, spare = divmod(len(points), size // 2)
        if not spare and n_endplates > 1 and np.isfinite(points).all() and np.ptp(points.imag):
            heights = 2 * (points.imag - points.imag.min()) / np.ptp(points.imag) - 1
            curves = np.polynomial.legendre.legvander(heights, min(n_endplates // 4, 8))
            beside = points.real - curves @ np.linalg.lstsq(curves, points.real)[0]
            walls = beside.argsort(kind="stable").reshape(size // 2, n_endplates)
            walls = np.take_along_axis(walls, heights[walls].argsort(axis=1), axis=1)
            # Where a disc is so thin that two corners lie side by side, either could be either body's.
            steps = np.diff(points[walls], axis=1)
            if (steps.imag > np.abs(steps.real)).all():
                yield size, walls.T.ravel()


def _divisions(order: Ints, size: int) -> Iterator[Ints]:
    """Runs of `size` points, from the first endplate and from the second."""
    for start in (0, size // 2) if len(order) % (size // 2) == 0 else ():
        if count := (len(order) - start) // size:
            yield order[start : start + count * size].reshape(count, size)


def column_height(bodies: Complexes) -> float:
    """The median height of (vertebrae, k) points, or 0 unless they are a column of vertebrae."""
    n_listed, bodies = len(bodies), bodies[np.isfinite(bodies).all(axis=1)]
    if not len(bodies):
        return 0
    bodies = bodies[bodies.mean(axis=1).imag.argsort()]
    try:
        ups = upward_directions(bodies.mean(axis=1))
        plates = np.array([own[find_endplates(own, up, "left")] for own, up in zip(bodies, ups, strict=True)])
    except InputError:
        return 0
    along, downwards = plates[..., -1] - plates[..., 0], (plates[:, 1] - plates[:, 0]).mean(axis=1)
    heights, depths = np.abs(downwards), np.abs(along)
    steps = np.abs(np.diff(bodies.mean(axis=1)))
    filled = (heights[1:] + heights[:-1]) / 2
    is_spine = (
        (heights < 2 * depths.min(axis=1)).all()
        and _alike(depths.ravel(), 1.8)
        and (cross(along, downwards[:, None]) > 0.5 * depths * heights[:, None]).all()  # not sheared flat
        and (filled < 1.15 * steps).all()  # no two overlap
        and (not len(steps) or np.max(filled / steps) > LEAST_BODY_SHARE / (1 + n_listed - len(bodies)))
    )
    return float(np.median(heights)) if is_spine else 0


def _alike(lengths: Floats, factor: float) -> bool:
    """Whether each is within this factor of the next."""
    return bool((lengths[1:] < factor * lengths[:-1]).all() and (lengths[:-1] < factor * lengths[1:]).all())
