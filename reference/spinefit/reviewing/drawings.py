"""One image's outlines while a reader works on them, and how they are kept in a points file."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spinefit.arrays import Bools, Floats, Image, Ints
from spinefit.editing.renaming import levels_in, points_in
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.records import Origin, State, VertebraRecord
from spinefit.layout import Facing, Layout

ROUGH = "it is still a mean shape"  # the flag of such an outline until it is drawn


@dataclass(frozen=True)
class Picture:
    """An image that is open for review."""

    pixels: Image
    geometry: Geometry
    fingerprint: Fingerprint


class Spare(NamedTuple):
    """An unchecked vertebra that a renaming pushed off the end of the layout. It may be an absent one.

    record: its flag, expected error and name's flag, or nothing.
    """

    level: str
    outline: list[list[float]]
    record: tuple[str, float, str] | None


@dataclass(frozen=True)
class Drawing:
    """points, records: as in `Outlines`. The rest is what the reader has said, which later fits respect.

    pinned: (n,) the points that stay when another is dragged. clicks: (vertebrae, 2), NaN if none.
    facing: once the reader has flipped it. n_drags: how much correcting it has taken.
    not_shown: the levels that the reader agreed the image lacks. is_named: they have confirmed the names.
    spares: what renaming the other way brings back, last first. edit_ids: of the last edits that were saved.
    removed: for each removed outline that held another reader's decisions, its level and those, in words.
    """

    layout: Layout
    points: Floats
    records: Mapping[str, VertebraRecord]
    pinned: Bools
    clicks: Floats
    facing: Facing | None = None
    n_drags: int = 0
    not_shown: Sequence[str] = ()
    is_named: bool = False
    spares: Sequence[Spare] = ()
    edit_ids: Sequence[str] = ()
    removed: Sequence[Sequence[str]] = ()

    @property
    def outlines(self) -> Outlines:
        return Outlines(self.points, self.records)

    @property
    def version(self) -> str:
        """Changes with every edit that the page or the tables would show."""
        return " ".join([self.outlines.version, *self.not_shown])

    @property
    def present(self) -> Bools:
        return self.layout.present(self.points)

    @property
    def rough(self) -> Bools:
        return np.array([self.record(level).open_flag == ROUGH for level in range(len(self.clicks))])

    @property
    def touched(self) -> Bools:
        """The vertebrae that hold a reader's work or decision, which no fit may replace."""
        decided = [self.record(level).state is not State.PREDICTED for level in range(len(self.clicks))]
        return np.asarray(decided | (np.bincount(self.layout.vertebra_of_point, self.pinned) > 0))

    @property
    def unreadable(self) -> Bools:
        return np.array([self.record(level).state is State.UNREADABLE for level in range(len(self.clicks))])

    @property
    def missing(self) -> Bools:
        """The levels that have no outline, and that no reader has accounted for."""
        not_shown = np.isin(self.layout.names, self.not_shown)
        return ~(self.layout.marked(self.points) | self.unreadable | not_shown)

    @property
    def n_undragged(self) -> Ints:
        """For each mean shape, how many of the points that give its heights are still the template's."""
        free = [np.sum(~self.pinned[list(each.upper + each.lower)]) for each in self.layout.vertebrae]
        return np.asarray(self.rough * free)

    @property
    def editing(self) -> dict[str, object]:
        """What a points file keeps beside the outlines, and `drawing_of` reads."""
        plain = ("facing", "n_drags", "not_shown", "is_named", "spares", "edit_ids", "removed")
        arrays = {"pinned": np.flatnonzero(self.pinned).tolist(), "clicks": self.clicks.tolist()}
        return arrays | {name: getattr(self, name) for name in plain}

    def editing_in(self, layout: Layout) -> dict[str, object]:
        """`editing` for a study whose levels have changed."""
        pinned = points_in(layout, self.pinned, self.layout)
        clicks = levels_in(layout, self.clicks, self.layout)
        return replace(self, pinned=pinned, clicks=clicks, spares=()).editing

    def record(self, level: int) -> VertebraRecord:
        """A level that has none counts as predicted, since no one has checked it."""
        return self.records.get(self.layout.names[level], VertebraRecord(State.PREDICTED))

    def points_of(self, levels: Bools) -> Floats:
        """The points, with NaN for those of the other vertebrae."""
        return np.where(levels[self.layout.vertebra_of_point, None], self.points, np.nan)

    def with_record(self, level: int, record: VertebraRecord) -> "Drawing":
        return replace(self, records={**self.records, self.layout.names[level]: record})

    def with_levels(self, levels: Iterable[int], source: Outlines) -> "Drawing":
        """These vertebrae as the source has them or lacks them, and with no pins."""
        levels = list(levels)
        chosen, names = self.layout.indices(levels), {self.layout.names[level] for level in levels}
        points, pinned = self.points.copy(), self.pinned.copy()
        points[chosen], pinned[chosen] = source.points[chosen], False
        records = {name: record for name, record in self.records.items() if name not in names}
        records |= {name: record for name, record in source.records.items() if name in names}
        return replace(self, points=points, records=records, pinned=pinned)


def no_outlines(layout: Layout) -> Outlines:
    return Outlines(np.full((layout.n_points, 2), np.nan), {})


def blank_drawing(layout: Layout) -> Drawing:
    unclicked = np.full((len(layout.vertebrae), 2), np.nan)
    return Drawing(layout, no_outlines(layout).points, {}, np.zeros(layout.n_points, bool), unclicked)


def drawing_of(outlines: Outlines, layout: Layout) -> Drawing:
    """With the pins and clicks that were saved with the outlines, unless another program has changed those.

    Without them, every point of a checked vertebra is pinned, so that no drag undoes someone's work.
    """
    drawing = replace(blank_drawing(layout), points=outlines.points, records=outlines.records)
    saved = outlines.editing
    with suppress(LookupError, TypeError, ValueError):  # there are none, or someone has damaged them
        return replace(
            drawing,
            pinned=np.isin(np.arange(layout.n_points), saved["pinned"]),
            clicks=np.array(saved["clicks"], float).reshape(drawing.clicks.shape),
            facing=saved["facing"],
            n_drags=int(saved["n_drags"]),
            not_shown=saved.get("not_shown", ()),
            is_named=saved.get("is_named", False),
            spares=[Spare(*each) for each in saved.get("spares", ())],
            edit_ids=saved.get("edit_ids", ()),
            removed=[(level, words) for level, words in saved.get("removed", ())],
        )
    return replace(drawing, pinned=drawing.touched[layout.vertebra_of_point])


def stage_drawing(staged: Path, drawing: Drawing, picture: Picture, origin: Origin) -> None:
    outlines = Outlines(drawing.points, drawing.records, picture.fingerprint, origin, drawing.editing)
    write_outlines(staged, outlines, drawing.layout, picture.geometry)
