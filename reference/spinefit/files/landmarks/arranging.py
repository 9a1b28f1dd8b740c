"""Strict placing: a file's markings go into the layout's order by their labels, never by their places."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.landmarks.labels import split_label
from spinefit.files.landmarks.layouts import SPINE
from spinefit.files.landmarks.marks import Marking, Shape
from spinefit.files.limits import MAX_COORDINATE, MAX_POINTS, check_limit
from spinefit.files.text import folded, natural_order, quoted
from spinefit.layout import Layout, Vertebra

Slots = Mapping[str, Sequence[int]]  # each level's point numbers, in the order of its outline

WHOLE = Layout.single_object(1).names[0]


def arrange(
    path: Path, marks: list[Marking], slots: Slots, things: str, layout: Layout | None = None
) -> Floats:
    """(n, 2): marks go where their levels belong or, if not labelled by level, in the order of their labels.

    slots: empty where there is no layout. things: "points" or "centres", for messages.
    layout: that of the points, whose sacrum may have its upper endplate alone.
    """
    check_limit(path, sum(len(mark.points) for mark in marks), MAX_POINTS, things)
    if any((np.abs(mark.points) > MAX_COORDINATE).any() for mark in marks):
        raise InputError(f"{path}: a coordinate is past the limit of {MAX_COORDINATE:,} pixels")
    # Points are ordered by their labels alone, which would interleave groups that each number their own.
    grouped = {(mark.group, mark.label) for mark in marks if mark.group and len(mark.points)}
    if len(grouped) > max(len({group for group, _ in grouped}), len({label for _, label in grouped})):
        raise InputError(f"{path}: its groups repeat the same labels; convert it with `spinefit import`")
    if not set(slots) <= {WHOLE}:
        marks = _with_levels_as_labels(path, marks, slots)
    # A box or a circle is ignored, unless it stands for a vertebra, which would then seem absent.
    marks = [mark for mark in marks if len(mark.points) or folded(mark.label) in map(folded, slots)]
    labels = {folded(mark.label) for mark in marks}
    # With a layout, labels must either be its levels or number the points: p1, p2 and so on.
    without_numbers = {re.sub(r"[0-9]+", "", label) for label in labels}
    numbered = len(without_numbers) == 1 and labels.isdisjoint(map(folded, SPINE))
    if labels.isdisjoint(map(folded, slots)) and (numbered or set(slots) <= {WHOLE}):
        points = _in_order_of_labels(path, marks)
    else:
        points = _by_level(path, marks, slots, things, layout.sacrum if layout else None)
    if slots and len(points) != (needed := sum(map(len, slots.values()))):
        raise InputError(f"{path}: {len(points)} {things}, but {needed} are needed")
    unknown = np.isnan(points).sum(axis=1).tolist()  # how many of each point's two coordinates
    if layout and layout.sacrum and layout.endplate_only(points).any() and 1 not in unknown:
        slots = {**slots, layout.sacrum.name: ()}
    for name, indices in (slots or {"": range(len(points))}).items():
        if 0 < sum(unknown[index] for index in indices) < 2 * len(indices):
            index = next(index for index in indices if unknown[index])
            subject = "the shape" if name in ("", WHOLE) else name
            raise InputError(
                f"{path}: {subject} is partly NaN (point {index}); only whole vertebrae may be absent, "
                "or all of S1 but its upper endplate"
            )
    return points


def _with_levels_as_labels(path: Path, marks: list[Marking], slots: Slots) -> list[Marking]:
    """Labels such as "L2_3" become "L2", with each level's marks in the order of their numbers."""
    drawn = [(mark, *split_label(mark.label, tuple(slots))) for mark in marks if len(mark.points)]
    if not all(level for _, level, _ in drawn):
        return marks
    wordings: dict[str, str] = {}
    for mark, level, rest in drawn:
        if wordings.setdefault(level, wording := re.sub(r"[0-9]+", "", rest)) != wording:
            raise InputError(
                f"{path}: labels such as {quoted(mark.label)} do not give the order of a vertebra's points; "
                "number them, as in L2_1, or convert the file with `spinefit import`"
            )
    drawn.sort(key=lambda parts: natural_order(parts[2]))
    return [mark._replace(label=level) for mark, level, _ in drawn] + [m for m in marks if not len(m.points)]


def _in_order_of_labels(path: Path, marks: list[Marking]) -> Floats:
    for label, count in Counter(mark.label for mark in marks if len(mark.points) > 1).items():
        if count > 1:
            raise InputError(
                f"{path}: {count} shapes are labelled {quoted(label)}; label each with its level"
            )
    return np.concatenate([mark.points for mark in sorted(marks, key=lambda mark: natural_order(mark.label))])


def _by_level(path: Path, marks: list[Marking], slots: Slots, things: str, sacrum: Vertebra | None) -> Floats:
    levels = {folded(name): name for name in slots}
    runs: dict[str, list[Marking]] = {}
    for mark in marks:
        if folded(mark.label) not in levels:
            raise InputError(
                f"{path}: {quoted(mark.label)} is not a level of the layout ({', '.join(slots)})"
            )
        runs.setdefault(levels[folded(mark.label)], []).append(mark)
    arranged = np.full((sum(map(len, slots.values())), 2), np.nan)
    for name, run in runs.items():
        points, is_outline = np.concatenate([mark.points for mark in run]), run[0].shape is not Shape.POINTS
        if sacrum and name == sacrum.name and len(points) in (2, len(sacrum.upper)):
            arranged[list(sacrum.upper if len(points) > 2 else sacrum.corners[:2])] = points
            continue
        if len(points) != len(slots[name]):
            hint = "; move a polygon's vertices, but add and remove none" if is_outline else ""
            raise InputError(f"{path}: {name} has {len(points)} {things}, but needs {len(slots[name])}{hint}")
        arranged[list(slots[name]) if is_outline else sorted(slots[name])] = points
    return arranged
