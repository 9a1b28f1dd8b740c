"""The edits that record a reader's decision, and move no point."""

from dataclasses import replace

import numpy as np

from spinefit.errors import InputError
from spinefit.files.landmarks.records import State
from spinefit.reviewing.drawings import Drawing, no_outlines
from spinefit.reviewing.edits import Edit, Tools
from spinefit.studies.checks import causes_by_level, screen


def accept(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Accept one vertebra or, if none is given, the image. An outline that cannot be right is refused.

    The page has asked first about mean shapes, doubtful names and missing levels.
    """
    layout, marked = drawing.layout, drawing.layout.marked(drawing.points)
    chosen = ~drawing.unreadable & (edit.level is None or np.arange(len(marked)) == edit.level)
    if not (chosen & marked).any() and (edit.level is not None or chosen.all()):
        raise InputError("There is no outline to accept. Place one, or mark it as unreadable.")
    (warnings,) = screen([drawing.outlines], [tools.picture.geometry], layout)
    impossible = causes_by_level(warning for warning in warnings if not warning.possible)
    if any(drawing.record(level).open_name_flag for level in np.flatnonzero(chosen).tolist()):
        drawing = confirm_names(drawing, edit, tools)
    for level in np.flatnonzero(chosen & marked).tolist():
        name, record = layout.names[level], drawing.record(level)
        if name in impossible:
            raise InputError(f"{name} cannot be accepted: {impossible[name]}.")
        if drawing.rough[level] and not drawing.n_undragged[level]:
            record = replace(record.decided(State.DRAWN, edit.reader), flag="")
        if record.state is State.PREDICTED or name in causes_by_level(warnings):
            record = record.decided(State.ACCEPTED, edit.reader)
        drawing = drawing.with_record(level, record)
    if edit.level is None:
        absent = np.flatnonzero(chosen & ~marked)
        drawing = drawing.with_levels(absent, no_outlines(layout))
        drawing = replace(drawing, not_shown=[layout.names[level] for level in absent])
    return replace(drawing, pinned=drawing.pinned | (chosen & drawing.present)[layout.vertebra_of_point])


def confirm_names(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Settle every doubt about the levels' names. Later fits take the centres as clicks, and so keep them."""
    if not any(record.open_name_flag for record in drawing.records.values()):
        raise InputError("The names are not in doubt.")
    records = {name: record.named() for name, record in drawing.records.items()}
    return replace(drawing, records=records, clicks=drawing.layout.centres(drawing.points), is_named=True)


def unreadable(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Mark one vertebra or, if none is given, all. If they are marked already, they are as before again."""
    levels = list(range(len(drawing.clicks))) if edit.level is None else [edit.level]
    are_marked, has_points = drawing.unreadable[levels].all(), drawing.layout.marked(drawing.points)
    for level in levels:
        record = drawing.record(level)
        if not are_marked:
            drawing = drawing.with_record(level, record.decided(State.UNREADABLE, edit.reader))
        elif has_points[level] or record.flag:
            drawing = drawing.with_record(level, record.readable_again(edit.reader))
        else:
            drawing = drawing.with_levels([level], no_outlines(drawing.layout))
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
