"""The edits that make, move and rename outlines. None of them replaces a reader's work unasked."""

from dataclasses import replace

import numpy as np

from spinefit.arrays import Bools, Floats, known, to_complex
from spinefit.editing.dragging import drag_centre, drag_point
from spinefit.editing.placing import is_upside_down, nearest_level, place_mean_shapes
from spinefit.editing.renaming import flip_facing, levels_in, points_in, shared_levels, shift_levels
from spinefit.errors import InputError
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State, VertebraRecord, outlines_by_level
from spinefit.layout import Facing, Layout
from spinefit.reviewing.drawings import ROUGH, Drawing, Picture, Spare, blank_drawing, no_outlines
from spinefit.reviewing.edits import Edit, Tools
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.refitting import refit_vertebra
from spinefit.workflows.predicting import as_saved, clicks_for

USUAL_FIELD_MM = 500  # the height of an image with no spacing, which sizes a lone mean shape
NEAR = 2  # in radii: a click that is further from its outline shows that the spine was not found
FOLLOWERS = 2  # the levels below a dragged one that may be refitted with it; each makes a drag slower


def place(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Take a click as a vertebra's centre. It adds an absent level, or else fits the unchecked ones again."""
    layout, present, before = drawing.layout, drawing.present, drawing.layout.centres(drawing.points)
    nearest = nearest_level(layout, drawing.points, edit.at) if present.any() else 0
    level = nearest if edit.level is None else edit.level
    _require_readable(drawing, level)
    if drawing.touched[level]:
        raise InputError(f"You have worked on {layout.names[level]}. To place it anew, remove it first.")
    clicks, chosen = drawing.clicks.copy(), np.arange(len(present)) == level
    clicks[level] = _within(edit.at, tools)
    clicked, has_model = replace(drawing, clicks=clicks), fittable(layout, tools.model)[level]
    if not has_model or not present[level]:
        clicked = _from_the_top_down(clicked, drawing)
    if not has_model:
        return _with_mean_shapes(clicked.with_levels([level], no_outlines(layout)), chosen, edit, tools)
    if present.sum() > 1 and not present[level]:
        return _fitted(clicked, chosen, _all_centres(clicked), tools, fill=False)
    miss = np.linalg.norm(before[level] - edit.at) / layout.radii(drawing.points)[level]
    if level == nearest and miss < NEAR and not drawing.rough.any():
        # The spine was found, so the other outlines are better starts than a new search would give.
        anchors, moved = _anchors(clicked), drag_centre(before, level, clicks[level])
        centres = np.where(np.isnan(anchors), moved, anchors)
        return _fitted(clicked, present & ~drawing.touched, centres, tools, fill=False)
    # An earlier click that this one contradicts, by its level or its bone, would only mislead the search.
    gaps = np.linalg.norm(drawing.clicks - edit.at, axis=1) / layout.radii(drawing.points)
    if known(drawing.clicks)[level] or (gaps < 1).any():
        clicked = replace(clicked, clicks=np.where(chosen[:, None], clicks, np.nan))
    return fit(clicked, edit, tools)


def fit(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Fit the unchecked vertebrae, from the clicks and the checked ones."""
    if drawing.touched.all():
        raise InputError("You have worked on every vertebra, so there is none to fit again.")
    anchors, drawing = _anchors(drawing), replace(drawing, spares=())
    return _fitted(drawing, ~drawing.touched, anchors if known(anchors).any() else None, tools, fill=True)


def refit(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Fit one vertebra again where it lies, without its pins. What readers decided about it is kept."""
    _require_outline(drawing, level := edit.vertebra)
    layout, before = drawing.layout, drawing.record(level)
    chosen = np.arange(len(layout.vertebrae)) == level
    fitted = _fitted(drawing, chosen, layout.centres(drawing.points), tools, fill=False)
    if before.state is State.PREDICTED:
        return fitted
    # It stays checked, and so could not show a flag.
    if cause := fitted.record(level).named().flag:
        raise InputError(f"{layout.names[level]} stays as it is, since the new fit is in doubt: {cause}.")
    return fitted.with_record(level, before.moved(edit.reader))


def predict(drawing: Drawing, centres: Floats | None, edit: Edit, tools: Tools, fill: bool) -> Drawing:
    """The outlines of an image that no one has touched. centres, fill: as the study has them."""
    if centres is not None:
        drawing = replace(drawing, clicks=centres)
        if not tools.model:
            return _with_mean_shapes(drawing, known(centres), edit, tools)
    return _fitted(drawing, ~drawing.touched, centres, tools, fill)


def drag(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Pin a point in a new place. The vertebra's points that are not pinned follow."""
    layout, to = drawing.layout, _within(edit.at, tools)
    level = int(layout.vertebra_of_point[edit.point])
    is_endplate = layout.endplate_only(drawing.points)[level] and known(drawing.points)[edit.point]
    (_require_readable if is_endplate else _require_outline)(drawing, level)
    vertebra, is_rough = layout.vertebrae[level], bool(drawing.rough[level])
    own, points, pinned = list(vertebra.outline), drawing.points.copy(), drawing.pinned.copy()
    points[edit.point], pinned[edit.point] = to, True
    if not (edit.alone or is_endplate or pinned[own].all()):
        if tools.model and fittable(layout, tools.model)[level] and not (is_rough or tools.rigid):
            own_pins = pinned & (layout.vertebra_of_point == level)
            followers = _followers(drawing, level) & (not edit.is_preview)
            points = _refitted(tools.model, tools.picture, layout, points, own_pins, followers)
        else:
            whole, place = is_rough or tools.rigid, own.index(edit.point)
            points[own] = drag_point(drawing.points[own], place, to, drawing.pinned[own], whole)
    record = drawing.record(level)
    if not is_rough:
        record = record.moved(edit.reader)
    elif pinned[own].all():
        record = replace(record.decided(State.DRAWN, edit.reader), flag="")
    drawing = replace(drawing, points=points, pinned=pinned, n_drags=drawing.n_drags + (not edit.nudge))
    return _with_rough_ones_following(drawing.with_record(level, record), edit, tools)


def move(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Shift a whole vertebra."""
    _require_outline(drawing, level := edit.vertebra)
    points, clicks = drawing.points.copy(), drawing.clicks.copy()
    centre = drawing.layout.centres(points)[level]
    clicks[level] = _within(centre + edit.at, tools)
    points[drawing.layout.indices([level])] += clicks[level] - centre
    record = drawing.record(level) if drawing.rough[level] else drawing.record(level).moved(edit.reader)
    drawing = replace(drawing, points=points, clicks=clicks, n_drags=drawing.n_drags + (not edit.nudge))
    return _with_rough_ones_following(drawing.with_record(level, record), edit, tools)


def remove(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Take away one level or, if none is given, all. Other readers' decisions on them stay on record."""
    removed = [*drawing.removed]
    for name in drawing.records if edit.level is None else [drawing.layout.names[edit.level]]:
        decisions = drawing.records[name].decisions if name in drawing.records else ()
        if any(each.reader not in ("", edit.reader) for each in decisions):
            removed.append((name, f"{'; '.join(map(str, decisions))}; removed by {edit.reader or 'someone'}"))
    if edit.level is None:
        blank = blank_drawing(drawing.layout)
        return replace(blank, facing=drawing.facing, n_drags=drawing.n_drags, removed=removed)
    clicks, without = drawing.clicks.copy(), drawing.with_levels([edit.level], no_outlines(drawing.layout))
    clicks[edit.level] = np.nan
    return replace(without, clicks=clicks, removed=removed)


def flip(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Exchange front and back. A model's unchecked outlines are fitted again, the other way round."""
    _require_spine(drawing)
    facing: Facing = "right" if _facing(drawing, edit) == "left" else "left"
    drawing = replace(_renumbered(drawing, flip_facing(drawing.points, drawing.layout)), facing=facing)
    unchecked = drawing.present & ~drawing.touched & ~drawing.rough
    if (unchecked & fittable(drawing.layout, tools.model)).any():
        return _fitted(drawing, unchecked, _all_centres(drawing), tools, fill=False)
    return drawing


def shift(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """Give every outline the name of the next level down or up.

    The level that this frees gets back what an earlier renaming pushed off it, or else a model fits it.
    """
    _require_spine(drawing)
    layout, step = drawing.layout, -1 if edit.amount == -1 else 1
    names, last, freed = layout.names, *((-1, 0) if step > 0 else (0, -1))
    if not drawing.present.any():
        raise InputError("There is no outline to rename yet.")
    if drawing.touched[last]:
        raise InputError(f"Your work on {names[last]} would have no level left. Remove it, or add levels.")
    records = {
        names[level + step]: drawing.records[name]
        for level, name in enumerate(names)
        if name in drawing.records and 0 <= level + step < len(names)
    }
    shifted = replace(_renumbered(drawing, shift_levels(drawing.points, layout, step)), records=records)
    # The reader has named the outlines, so later fits take their centres as clicks. Mean shapes keep theirs.
    clicks = layout.centres(shifted.points)
    clicks[shifted.rough] = np.roll(drawing.clicks, step, axis=0)[shifted.rough]
    shifted = replace(shifted, clicks=clicks, spares=[_spare(drawing, last), *drawing.spares])
    if spare := next((each for each in drawing.spares if each.level == names[freed]), None):
        return _restored(shifted, spare)
    if fittable(layout, tools.model)[freed] and drawing.present[freed] and shifted.present.any():
        return _fitted(shifted, np.array(names) == names[freed], _all_centres(shifted), tools, fill=True)
    return shifted


def fittable(layout: Layout, model: SpineModel | None) -> Bools:
    """The levels that the model has learnt."""
    shared = shared_levels(layout, model.layout)[0] if model else []
    return np.isin(range(len(layout.names)), shared) & np.isin(layout.names, model.levels if model else ())


def _spare(drawing: Drawing, level: int) -> Spare:
    vertebra = drawing.layout.vertebrae[level]
    record = drawing.records.get(vertebra.name)
    flags = (record.flag, record.expected_error, record.name_flag) if record else None
    return Spare(vertebra.name, drawing.points[list(vertebra.outline)].tolist(), flags)


def _restored(drawing: Drawing, spare: Spare) -> Drawing:
    layout, points, records = drawing.layout, no_outlines(drawing.layout).points, {}
    points[layout.indices([level := layout.names.index(spare.level)])] = spare.outline
    if layout.facing(points) != layout.facing(drawing.points) and drawing.present.any():
        points = flip_facing(points, layout)
    if spare.record:
        flag, expected_error, name_flag = spare.record
        records[spare.level] = VertebraRecord(State.PREDICTED, flag, expected_error, name_flag=name_flag)
    spares = [each for each in drawing.spares if each is not spare]
    return replace(drawing.with_levels([level], Outlines(points, records)), spares=spares)


def _from_the_top_down(clicked: Drawing, before: Drawing) -> Drawing:
    """Exchange the first two clicks if the lowest vertebra came first. Refuse any other upside-down spine."""
    centres = _all_centres(clicked)
    if not is_upside_down(centres) or is_upside_down(_all_centres(before)):
        return clicked
    top, *between, lowest = np.flatnonzero(known(centres))
    if between or before.touched[[top, lowest]].any():
        names = clicked.layout.names
        raise InputError(f"{names[lowest]} would lie above {names[top]}. Choose another level.")
    centres[[top, lowest]] = centres[[lowest, top]]
    return replace(clicked, clicks=centres)


def _fitted(drawing: Drawing, levels: Bools, centres: Floats | None, tools: Tools, fill: bool) -> Drawing:
    """The drawing with these levels fitted afresh. No fit settles a doubt about the names.

    centres: None to look for the spine. fill: search for every level in view, not only the clicked ones.
    """
    layout, model, picture = drawing.layout, tools.model, tools.picture
    if not model:
        raise InputError("There is no model yet. One is trained once you have accepted three images.")
    if not (levels := levels & fittable(layout, model)).any():
        raise InputError("The model has not learnt that level yet. Drag its points instead.")
    facing = layout.facing(drawing.points_of(drawing.touched)) or drawing.facing
    facing = facing or layout.facing(drawing.points_of(~levels))  # the vertebrae that stay as they are
    if fill and not model.chain and centres is not None and known(centres).sum() > 1:
        # The model has no finder, so the levels between the clicks are interpolated.
        centres = layout.centres(place_mean_shapes(layout, centres, "left", 1))
    fill, clicks = fill and bool(model.chain) and centres is not None, clicks_for(model, centres, layout)
    found = fit_image(model, picture.pixels, clicks, picture.geometry.spacing_mm, fill=fill, facing=facing)
    fitted = as_saved(found, picture.geometry, picture.fingerprint).in_layout(layout, model.layout)
    doubt = max((record.open_name_flag for record in drawing.records.values()), default="")
    records = {}
    for name, record in fitted.records.items():
        # A search may put a level on another bone, so any doubt then holds for all.
        own = doubt if fill or name not in drawing.records else drawing.records[name].open_name_flag
        doubted = replace(record, name_flag=own or record.name_flag)
        records[name] = record.named() if drawing.is_named else doubted
    return drawing.with_levels(np.flatnonzero(levels), replace(fitted, records=records))


def _refitted(
    model: SpineModel, picture: Picture, layout: Layout, points: Floats, pinned: Bools, following: Bools
) -> Floats:
    """`refit_vertebra` for a study whose levels may not be the model's."""
    own = model.layout
    pins, followers = points_in(own, pinned, layout), levels_in(own, following, layout)
    moved = refit_vertebra(model, picture.pixels, points_in(own, points, layout), pins, followers)
    moved = points_in(layout, moved, own)
    return np.where(np.isnan(moved), points, moved)


def _with_mean_shapes(drawing: Drawing, added: Bools, edit: Edit, tools: Tools) -> Drawing:
    """Add these levels, and any between them and the rest. A gap that the reader left in the rest stays."""
    _require_spine(drawing)
    present = drawing.present
    within_the_rest = np.logical_or.accumulate(present) & np.logical_or.accumulate(present[::-1])[::-1]
    if tools.model:  # it may have left the gap itself
        within_the_rest &= present | fittable(drawing.layout, tools.model)
    return _placed(drawing, added | (~within_the_rest & ~drawing.touched), edit, tools)


def _with_rough_ones_following(drawing: Drawing, edit: Edit, tools: Tools) -> Drawing:
    """The mean shapes that no one has touched take their places and sizes from the others."""
    loose = drawing.rough & ~drawing.touched
    return _placed(drawing, loose, edit, tools) if loose.any() else drawing


def _placed(drawing: Drawing, levels: Bools, edit: Edit, tools: Tools) -> Drawing:
    """With new mean shapes for these levels, as far as the spine reaches, and for the untouched ones."""
    layout, geometry = drawing.layout, tools.picture.geometry
    loose, centres = drawing.rough & ~drawing.touched, _all_centres(drawing)
    guessed = loose & ~known(drawing.clicks)
    guessed[np.flatnonzero(known(centres))[[0, -1]]] = False  # the spine keeps its ends
    centres[guessed] = np.nan
    scale = 1 / geometry.spacing_mm if geometry.spacing_mm else geometry.shape[0] / USUAL_FIELD_MM
    n_pins = np.bincount(layout.vertebra_of_point, drawing.pinned)
    drawn = drawing.points_of(~drawing.rough | (n_pins >= 3))  # three pins fix a size, a tilt and proportions
    points = place_mean_shapes(layout, centres, _facing(drawing, edit), scale, drawn)
    records = dict.fromkeys(outlines_by_level(points, layout), VertebraRecord(State.PREDICTED, ROUGH))
    chosen = np.flatnonzero((levels | loose) & layout.present(points))
    return drawing.with_levels(chosen, Outlines(points, records))


def _followers(drawing: Drawing, level: int) -> Bools:
    """The flagged fits just below a dragged vertebra, which a reader who works downwards has yet to check.

    They stay flagged. An outline with no flag never moves, since the reader may not look at it again.
    """
    below = np.arange(len(drawing.clicks)) - level
    flagged = np.array([bool(drawing.record(each).open_flag) for each in range(len(below))])
    return np.asarray((below > 0) & (below <= FOLLOWERS) & flagged & ~drawing.touched & ~drawing.rough)


def _anchors(drawing: Drawing) -> Floats:
    """The centres that the reader has given: by working on a vertebra, or else by a click."""
    worked_on = drawing.touched & drawing.present
    return np.where(worked_on[:, None], drawing.layout.centres(drawing.points), drawing.clicks)


def _all_centres(drawing: Drawing) -> Floats:
    anchors = _anchors(drawing)
    return np.where(np.isnan(anchors), drawing.layout.centres(drawing.points), anchors)


def _renumbered(drawing: Drawing, points: Floats) -> Drawing:
    """With the same places under other numbers. Pins stay in their places."""
    pins = to_complex(drawing.points[drawing.pinned])
    return replace(drawing, points=points, pinned=np.isin(to_complex(points), pins))


def _facing(drawing: Drawing, edit: Edit) -> Facing:
    return drawing.layout.facing(drawing.points) or drawing.facing or edit.facing


def _within(place: Floats, tools: Tools) -> Floats:
    rows, columns = tools.picture.geometry.shape
    return np.asarray(place.clip(-0.5, (columns - 0.5, rows - 0.5)))


def _require_outline(drawing: Drawing, level: int) -> None:
    _require_readable(drawing, level)
    if not drawing.present[level]:
        raise InputError(f"{drawing.layout.names[level]} has no outline yet. Click its centre.")


def _require_readable(drawing: Drawing, level: int) -> None:
    if drawing.unreadable[level]:
        raise InputError(f"{drawing.layout.names[level]} is marked as unreadable. Take that back first.")


def _require_spine(drawing: Drawing) -> None:
    if not drawing.layout.is_spine:
        raise InputError("These points are no spine, so that needs a layout or a model.")
