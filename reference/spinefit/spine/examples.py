"""Annotated images to learn from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spinefit import random
from spinefit.arrays import Bools, Floats, Image, Ints, to_complex
from spinefit.errors import InputError
from spinefit.layout import Layout


@dataclass(frozen=True)
class Examples:
    images: Sequence[Image]  # read one at a time, so it may load on demand
    points: Floats  # (N, n, 2); NaN for an absent vertebra
    layout: Layout
    centres: Floats | None = None  # (N, vertebrae, 2) clicks; NaN where there are none
    groups: Sequence[str] | None = None  # the patient of each image
    unfractured: Bools | None = None  # (N, vertebrae)
    spacings_mm: Floats | None = None  # (N,); NaN where unknown

    def __len__(self) -> int:
        return len(self.points)

    def subset(self, rows: Sequence[int] | Ints) -> "Examples":
        chosen = np.asarray(rows, np.intp)

        def pick(values: Any) -> Any:
            return None if values is None else values[chosen]

        return Examples(
            _OnDemand(lambda index: self.images[int(chosen[index])], len(chosen)),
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
        """The images that have all of these vertebrae."""
        return np.flatnonzero(self.layout.present(self.points)[:, list(levels)].all(axis=1))

    def shapes_of(self, levels: Sequence[int]) -> Floats:
        """Those images' outlines of them: (m, n, 2)."""
        return np.asarray(self.points[self.rows_with(levels)][:, self.layout.indices(levels)])


@dataclass(frozen=True)
class _OnDemand(Sequence[Image]):
    load: Callable[[int], Image]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: Any) -> Any:
        rows = range(self.length)[index]
        return [self.load(row) for row in rows] if isinstance(rows, range) else self.load(rows)


def checked_image(image: Image) -> Image:
    """The image, if it is one that can be searched."""
    if image.ndim != 2 or not image.size or image.dtype.kind not in "iuf":
        raise InputError(f"an image must be a 2-D array of numbers, not {image.shape} of {image.dtype}")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise InputError("an image has pixels that are NaN or infinite")
    return np.ascontiguousarray(image)


def mirrored(points: Floats, image: Image) -> Floats:
    """Where (..., 2) points lie once the image's left and right are swapped."""
    return np.asarray(points * (-1, 1) + (image.shape[1] - 1, 0))


def with_clicks(examples: Examples, click_error: float, seed: int) -> Examples:
    """Where clicks are missing, take the true centres with Gaussian error, a share of their spacing."""
    centres = examples.layout.centres(examples.points)
    gaps = np.ma.masked_invalid(np.linalg.norm(np.diff(centres, axis=1), axis=2)).mean(axis=1).filled(0)
    noise = random.normal(random.derive(seed, random.Purpose.CLICKS), np.arange(centres.size))
    derived = centres + click_error * gaps[:, None, None] * noise.reshape(centres.shape)
    given = derived if examples.centres is None else examples.centres
    return replace(examples, centres=np.where(np.isfinite(given), given, derived))


def facing_one_way(examples: Examples) -> Examples:
    """Mirror the spines that face the less common way: no similarity takes one way to the other."""
    if not examples.layout.is_spine:
        return examples
    z, turning = to_complex(examples.points), np.zeros(len(examples))
    for vertebra in examples.layout.vertebrae:
        upper, lower = z[:, list(vertebra.upper)], z[:, list(vertebra.lower)]
        backwards = upper[:, -1] + lower[:, -1] - upper[:, 0] - lower[:, 0]
        turning += np.nan_to_num((backwards.conj() * (lower - upper).sum(axis=1)).imag)
    odd = turning < 0 if np.sign(turning).sum() >= 0 else turning > 0
    points, centres = examples.points.copy(), None if examples.centres is None else examples.centres.copy()
    for row in np.flatnonzero(odd).tolist():
        image = examples.images[row]
        for marks in [points] if centres is None else [points, centres]:
            marks[row] = mirrored(marks[row], image)
    images = _OnDemand(lambda row: examples.images[row][:, :: -1 if odd[row] else 1], len(examples))
    return replace(examples, images=images, points=points, centres=centres)
