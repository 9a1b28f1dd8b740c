"""Annotated images to learn from."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spinefit import random
from spinefit.arguments import (
    checked_flags,
    checked_image,
    checked_numbers,
    checked_points,
    checked_spacing,
    checked_type,
)
from spinefit.arrays import Bools, Floats, Image, Ints, OnDemand
from spinefit.errors import InputError
from spinefit.layout import Layout

MIN_IMAGES = 3  # that must show a level for it to be learnt


@dataclass(frozen=True)
class Examples:
    """N annotated images, all with the same layout of n points.

    images: 2-D arrays of grey values with square pixels. They are read one at a time, so this may be any
        `Sequence` that loads on demand.
    points: (N, n, 2) as (x, y), and NaN for a vertebra that is absent.
    layout: which points make which vertebra.
    centres: (N, vertebrae, 2) clicks, and NaN where there are none. Training simulates those that it lacks.
    groups: the patient of each image, so that no patient is both learnt from and held back.
    unfractured: (N, vertebrae) booleans; only these count towards what is normal.
    spacings_mm: (N,) the size of each image's pixels, and NaN where it is unknown.

    Lists are taken as arrays. Raises `InputError` if the sizes disagree.

    >>> import spinefit
    >>> from spinefit.phantom.dxa import dxa_layout, make_dxa
    >>> scans = [make_dxa(seed=0, index=index, levels=("L1", "L2")) for index in range(3)]
    >>> layout = dxa_layout(("L1", "L2"))
    >>> len(spinefit.Examples([scan.image for scan in scans], [scan.points for scan in scans], layout))
    3
    """

    images: Sequence[Image]
    points: Floats
    layout: Layout
    centres: Floats | None = None
    groups: Sequence[str] | None = None
    unfractured: Bools | None = None
    spacings_mm: Floats | None = None

    def __post_init__(self) -> None:
        layout = checked_type(self.layout, Layout, "layout")
        points = checked_points(self.points, ("images", layout.n_points))
        each = len(points), len(layout.vertebrae)
        for name, entries in (
            ("images", self.images),
            ("groups", points if self.groups is None else self.groups),
        ):
            if isinstance(entries, str) or not isinstance(entries, Sized):
                raise InputError(f"{name} must be a sequence, not a {type(entries).__name__}")
            if len(entries) != len(points):
                raise InputError(f"there are {len(entries)} {name}, but points for {len(points)} images")
        checked: dict[str, object] = {"points": points}
        if (endplates := layout.endplate_only(points)).any():  # only whole outlines are learnt from
            checked["points"] = np.where(endplates[:, layout.vertebra_of_point, None], np.nan, points)
        for name in ("images", "groups"):
            if hasattr(getattr(self, name), "iloc"):  # a pandas column is indexed by label, not by position
                checked[name] = list(getattr(self, name))
        if self.centres is not None:
            checked["centres"] = checked_points(self.centres, each, "centres")
        if self.unfractured is not None:
            checked["unfractured"] = checked_flags(self.unfractured, each, "unfractured")
        if self.spacings_mm is not None:
            spacings = checked_numbers(self.spacings_mm, each[:1], "spacings_mm").tolist()
            checked["spacings_mm"] = np.array([checked_spacing(s, "spacings_mm") for s in spacings], float)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __len__(self) -> int:
        return len(self.points)

    def subset(self, rows: Sequence[int] | Ints) -> "Examples":
        chosen = np.asarray(rows, np.intp)

        def pick(values: Any) -> Any:
            return None if values is None else values[chosen]

        return Examples(
            OnDemand(self.images.__getitem__, list(map(int, chosen))),
            self.points[chosen],
            self.layout,
            pick(self.centres),
            None if self.groups is None else [self.groups[row] for row in chosen],
            pick(self.unfractured),
            pick(self.spacings_mm),
        )

    def spacings(self) -> Floats:
        """(N,) in mm, NaN where unknown."""
        return np.full(len(self), np.nan) if self.spacings_mm is None else self.spacings_mm

    def rows_with(self, levels: Sequence[int]) -> Ints:
        """The images that have all of these vertebrae (SPINE-EXAMPLES)."""
        return np.flatnonzero(self.layout.present(self.points)[:, list(levels)].all(axis=1))

    def shapes_of(self, levels: Sequence[int]) -> Floats:
        """Those images' outlines of them: (m, n, 2)."""
        return np.asarray(self.points[self.rows_with(levels)][:, self.layout.indices(levels)])


def with_simulated(real: Examples, simulated: Examples | None) -> Examples:
    """The images of both, which have one layout. A few real ones are repeated, so as not to be drowned."""
    if simulated is None:
        return real
    first = real.subset(np.tile(np.arange(len(real)), -(-len(simulated) // (2 * len(real)))))
    count = len(first.layout.vertebrae)

    def both(name: str, missing: Any, *each: int) -> Any:
        parts = ((getattr(own, name), len(own)) for own in (first, simulated))
        return np.concatenate([np.full((n, *each), missing) if own is None else own for own, n in parts])

    def image(row: int) -> Image:
        return first.images[row] if row < len(first) else simulated.images[row - len(first)]

    return Examples(
        OnDemand(image, range(len(first) + len(simulated))),
        np.concatenate([first.points, simulated.points]),
        first.layout,
        both("centres", np.nan, count, 2),
        None,
        both("unfractured", True, count),
        both("spacings_mm", np.nan),
    )


def with_checked_images(examples: Examples) -> Examples:
    """The same examples, with each image checked as it is read."""
    images = OnDemand(lambda row: checked_image(examples.images[row], f"images[{row}]"), range(len(examples)))
    return replace(examples, images=images)


def mirrored(points: Floats, image: Image) -> Floats:
    """Where (..., 2) points lie once the image's left and right are swapped."""
    return np.asarray(points * (-1, 1) + (image.shape[1] - 1, 0))


def with_clicks(examples: Examples, click_error: float, seed: int) -> Examples:
    """Where clicks are missing, take the true centres with Gaussian error (LEARN-CLICKS)."""
    centres = examples.layout.centres(examples.points)
    gaps = np.ma.masked_invalid(np.linalg.norm(np.diff(centres, axis=1), axis=2)).mean(axis=1).filled(0)
    noise = random.normal(random.derive(seed, random.Purpose.CLICKS), np.arange(centres.size))
    derived = centres + click_error * gaps[:, None, None] * noise.reshape(centres.shape)
    given = derived if examples.centres is None else examples.centres
    return replace(examples, centres=np.where(np.isfinite(given), given, derived))


def faces_other_way(examples: Examples) -> Bools:
    """(N,) which spines face the less common way (SPINE-FACING)."""
    handedness = examples.layout.handedness(examples.points).sum(axis=1)
    return np.asarray(handedness < 0 if np.sign(handedness).sum() >= 0 else handedness > 0)


def facing_one_way(examples: Examples) -> Examples:
    """Mirror the spines that face the less common way, since no pose reflects."""
    odd = faces_other_way(examples)
    points, centres = examples.points.copy(), None if examples.centres is None else examples.centres.copy()
    for row in np.flatnonzero(odd).tolist():
        image = examples.images[row]
        for marks in [points] if centres is None else [points, centres]:
            marks[row] = mirrored(marks[row], image)
    images = OnDemand(lambda row: examples.images[row][:, :: -1 if odd[row] else 1], range(len(examples)))
    return replace(examples, images=images, points=points, centres=centres)
