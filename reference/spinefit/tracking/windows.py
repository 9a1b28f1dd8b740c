"""The part of a frame that holds the spine. Only windows are kept, so long clips fit in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from spinefit.arrays import Bools, Complexes, Floats, Image, Ints
from spinefit.geometry.resampling import bilinear

Size = Sequence[float] | Floats  # rows and columns, each a number or an array that broadcasts with the places


@dataclass(frozen=True)
class Window:
    """Means of `cell` × `cell` pixels. `origin` is the centre of the first, in the frame's coordinates."""

    cells: Image
    origin: complex = 0j
    cell: int = 1

    def sample(self, z: Complexes) -> Floats:
        """The frame at these places; beyond the window, its nearest edge."""
        return bilinear(self.cells, *self._in_cells(z, self.origin)).astype(np.float32, copy=False)

    def nearest(self, z: Complexes) -> Image:
        """The cells in which these places lie, or else the nearest."""
        return np.asarray(self.cells.take(self.cell_indices(z)))

    def cell_indices(self, z: Complexes) -> Ints:
        """The flat indices of the `nearest` cells."""
        (rows, columns), (x, y) = self.cells.shape, self._in_cells(z, self.origin - (1 + 1j) * self.cell / 2)
        column, row = x.clip(0, columns - 1).astype(np.int32), y.clip(0, rows - 1).astype(np.int32)
        return np.asarray(row * columns + column)

    def covers(self, z: Complexes, margin: float) -> Bools:
        """Whether places lie at least `margin` pixels inside."""
        rows, columns = (size - 2 * margin / self.cell for size in self.cells.shape)
        x, y = self._in_cells(z, self.origin + (1 + 1j) * margin)
        return _within(x, columns) & _within(y, rows)

    def _in_cells(self, z: Complexes, origin: complex) -> tuple[Floats, Floats]:
        """x and y, each in an array of its own: arithmetic on the parts of complex numbers is slow."""
        x, y = z.real.copy(), z.imag.copy()
        for along, start in ((x, origin.real), (y, origin.imag)):
            along -= start
            if self.cell > 1:
                along /= self.cell
        return x, y

    def minus(self, layer: "Window | None") -> "Window":
        """Without a layer of the whole frame, whose cells must be of this window's size."""
        if layer is None:
            return self
        start, (rows, columns) = (self.origin - layer.origin) / self.cell, self.cells.shape
        top, left = round(start.imag), round(start.real)
        return replace(self, cells=self.cells - layer.cells[top : top + rows, left : left + columns])

    def shrunk(self, step: float) -> "Window":
        """With cells about as large as `step` pixels, so that sampling at that step averages the noise."""
        factor = min(_cells_in(step / self.cell), *self.cells.shape)
        if factor <= 1:
            return self
        rows, columns = (size // factor for size in self.cells.shape)
        blocks = self.cells[: rows * factor, : columns * factor]
        strips = blocks.reshape(rows, factor, -1).sum(axis=1, dtype=np.float32)
        cells = strips.reshape(rows, columns, factor) @ np.full(factor, factor**-2.0, np.float32)
        return Window(cells, self.origin + (1 + 1j) * self.cell * (factor - 1) / 2, self.cell * factor)


def _cells_in(step: float) -> int:
    return max(int(step + 0.25), 1)


def in_view(z: Complexes, size: Size) -> Bools:
    """Whether places lie in an image of this many rows and columns."""
    return _within(z.real, size[1]) & _within(z.imag, size[0])


def _within(positions: Floats, length: float | Floats) -> Bools:
    return (positions >= -0.5) & (positions <= length - 0.5)


def out_of_view(outlines: Complexes, size: Size) -> Bools:
    """TRACK-OUT-OF-VIEW: whether over a tenth of each of (..., n) outlines lies outside the image."""
    return np.asarray(10 * np.count_nonzero(~in_view(outlines, size), axis=-1) > outlines.shape[-1])


def cut_window(frame: Image, z: Complexes, margin: float, step: float) -> Window:
    """The part of a frame within `margin` pixels of the box round some places, to sample at `step`."""
    spans, cell = [], _cells_in(step)
    for along, size in zip((z.imag, z.real), frame.shape, strict=True):
        first = int(min(max(along.min() - margin, 0), max(size - 2 * cell, 0)))
        # All windows of a clip share one lattice of cells, so that a layer can be taken from any of them.
        spans.append(slice(first - first % cell, max(int(along.max() + margin) + 2, first + 2 * cell)))
    rows, columns = spans
    return Window(frame[rows, columns].copy(), complex(columns.start, rows.start)).shrunk(step)
