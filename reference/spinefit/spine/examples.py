"""Annotated images to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from spinefit.arrays import Bools, Floats, Image, Ints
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

        groups = None if self.groups is None else [self.groups[row] for row in chosen]
        return Examples(
            _Chosen(self.images, chosen.tolist()),
            self.points[chosen],
            self.layout,
            pick(self.centres),
            groups,
            pick(self.unfractured),
            pick(self.spacings_mm),
        )


class _Chosen(Sequence[Image]):
    """Some of the images, still loaded on demand."""

    def __init__(self, images: Sequence[Image], rows: list[int]) -> None:
        self._images, self._rows = images, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Image: ...
    @overload
    def __getitem__(self, index: slice) -> "_Chosen": ...
    def __getitem__(self, index: int | slice) -> "Image | _Chosen":
        if isinstance(index, slice):
            return _Chosen(self._images, self._rows[index])
        return self._images[self._rows[index]]
