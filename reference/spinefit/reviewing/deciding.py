"""The edits that record a reader's decision, and move no point."""

from dataclasses import replace

import numpy as np

from spinefit.errors import InputError
from spinefit.files.landmarks.records import State
from spinefit.reviewing.drawings import Drawing, no_outlines
from spinefit.reviewing.edits import Edit, Tools
from spinefit.study.checks import causes_by_level, screen


def accept(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Accept one vertebra or, if none is given, the image. An outline that cannot be right is refused."""
    layout = drawing.layout
    readable = np.array([drawing.record(v).state is not State.UNREADABLE for v in range(len(drawing.clicks))])
    chosen = readable & (edit.level is None or np.arange(len(readable)) == edit.level)
    if not (chosen & drawing.present).any() and (edit.level is not None or readable.all()):
        raise InputError("There is no outline to accept. Place one, or mark it as unreadable.")
    (warnings,) = screen([drawing.outlines], [tools.picture.geometry], layout)
    impossible = causes_by_level(warning for warning in warnings if not warning.possible)
    for level in np.flatnonzero(chosen & drawing.present).tolist():
        name, record = layout.names[level], drawing.record(level)
        if name in impossible:
            raise InputError(f"{name} cannot be accepted: {impossible[name]}.")
        if drawing.rough[level]:
            record = replace(record.decided(State.DRAWN, edit.reader), flag="")
        if record.state is State.PREDICTED or name in causes_by_level(warnings):
            record = record.decided(State.ACCEPTED, edit.reader)
        drawing = drawing.with_record(level, record)
    # The reader agrees that the levels which the fit left out are not there.
    drawing = drawing.with_levels(np.flatnonzero(chosen & ~drawing.present), no_outlines(layout))
    return replace(drawing, pinned=drawing.pinned | drawing.on_points(chosen & drawing.present))


def unreadable(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Mark one vertebra or, if none is given, all. If they are marked already, they are as before again."""
    levels = range(len(drawing.clicks)) if edit.level is None else [edit.level]
    marked = all(drawing.record(level).state is State.UNREADABLE for level in levels)
    for level in levels:
        if marked and not drawing.present[level]:
            drawing = drawing.with_levels([level], no_outlines(drawing.layout))
        elif marked:
            drawing = drawing.with_record(level, drawing.record(level).readable_again(edit.reader))
        else:
            drawing = drawing.with_record(level, drawing.record(level).decided(State.UNREADABLE, edit.reader))
    return drawing


def grade(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Overrule the measured grade, which also accepts the outline. With no amount, withdraw that."""
    level = edit.vertebra
    if edit.amount is None:
        if drawing.record(level).reader_grade is None:
            return drawing
        return drawing.with_record(level, drawing.record(level).without_grade(edit.reader))
    if edit.amount < 0 or not edit.reader:
        raise InputError("A grade must be 0 to 3, and needs the reader's name.")
    drawing = accept(drawing, edit, tools)
    return drawing.with_record(level, drawing.record(level).decided(edit.amount, edit.reader))
