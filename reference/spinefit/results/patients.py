"""From measured images to the rows of patients.csv and changes.csv."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from math import isnan
from operator import attrgetter

import numpy as np

from spinefit.arrays import Bools, Floats
from spinefit.files.tables.rows import Row
from spinefit.files.tables.study import ChangeRow, PatientRow
from spinefit.files.tables.visits import visit_times
from spinefit.files.text import folded
from spinefit.layout import Layout
from spinefit.measures.changes import Change, Changes, is_fracture
from spinefit.measures.heights import vertebra_depths
from spinefit.measures.patients import Examination, Findings, Visits
from spinefit.measures.prevalence import rests_on_unchecked
from spinefit.results.grades import MeasuredImage

HEIGHTS = ("anterior_height", "middle_height", "posterior_height")


def scaled_points(images: Sequence[MeasuredImage], layout: Layout) -> Floats:
    """(images, n, 2) in millimetres where the spacing is known, and else in pixels."""
    scaled = [image.points * (image.geometry.spacing_mm or 1) for image in images]
    return np.array(scaled).reshape(len(images), layout.n_points, 2)


def result_columns(images: Sequence[MeasuredImage], layout: Layout, *names: str) -> Floats:
    """Two or more attributes of the results, as (names, images, levels). NaN where there is none."""
    cells_of, absent = attrgetter(*names), (None,) * len(names)
    rows = ({result.level: cells_of(result) for result in image.results} for image in images)
    cells = np.array([[row.get(level, absent) for level in layout.names] for row in rows], float)
    return np.moveaxis(cells.reshape(len(images), len(layout.names), len(names)), -1, 0)


def patient_of(row: Row) -> tuple[str, str]:
    """Equal for the rows of one patient. An image with no group is a patient of its own."""
    return ("group", folded(row.group)) if row.group else ("image", row.stem)


def findings_of(
    images: Sequence[MeasuredImage], layout: Layout, unmeasured: Sequence[Row] = (), used: Bools | None = None
) -> Findings:
    """What the images show. The unmeasured rows come after them, and show nothing.

    used: (images, levels) the only vertebrae to use, flagged or not.
    """
    rows = [*(image.row for image in images), *unmeasured]
    in_mm = [bool(image.geometry.spacing_mm) for image in images] + [False] * len(unmeasured)
    times = visit_times(row.visit for row in rows)
    examinations = [
        Examination(row.where, patient_of(row), row.group or row.name, row.visit, times.get(row.visit), mm)
        for row, mm in zip(rows, in_mm, strict=True)
    ]
    columns = result_columns(images, layout, "final_grade", "reader_grade", "flagged", "unchecked", *HEIGHTS)
    columns = np.concatenate([columns, vertebra_depths(scaled_points(images, layout), layout)[None]])
    if used is not None:
        columns[2] = 0  # none is flagged
        columns[:, ~used] = np.nan
    columns = np.pad(columns, ((0, 0), (0, len(unmeasured)), (0, 0)), constant_values=np.nan)
    grades, reader_grades, flagged, unchecked, *_, depths = columns
    by_reader, is_sound = reader_grades >= 0, (flagged == 0) & (depths > 0)
    # A grade of 0 is withheld if all the neighbours are flagged, so that vertebra waits on their flags too.
    is_withheld = (
        is_sound & np.isnan(grades) & (grades >= 0).any(axis=0) & (flagged == 1).any(axis=1)[:, None]
    )
    return Findings(
        examinations,
        layout.names,
        grades=np.where(is_sound | by_reader, grades, np.nan),
        by_reader=by_reader,
        lengths=np.where(is_sound[..., None], np.stack(list(columns[4:]), axis=-1), np.nan),
        pending=((flagged == 1) & ~by_reader) | is_withheld,
        unchecked=unchecked == 1,
    )


def patient_rows(
    found: Findings, visits: Visits, changes: Changes, rows: Sequence[Row], kept: Sequence[dict[str, str]]
) -> Iterator[PatientRow]:
    """rows: of `found.images`. kept: the manifest's cells for each visit."""
    kinds, grades, notes = changes.kinds, visits.grades, defaultdict(list)
    rows_of = defaultdict(list)
    for row in sorted(rows, key=lambda row: -len(row.where)):  # row 20 before row 2
        rows_of[patient_of(row)].append(row)
    for visit, line in dict.fromkeys((*visits.problems, *changes.problems)):
        # A cell names images, since a manifest's path differs from command to command.
        for row in rows_of[patient_of(rows[visits.images[visit][0]])]:
            line = line.replace(row.where, row.name)
        notes[visit].append(line)
    masks = (
        grades >= 0,
        grades > 0,
        np.isnan(grades),
        visits.pending,
        visits.unchecked,
        (kinds >= Change.NONE) & (kinds <= Change.WORSENED),
        is_fracture(kinds),
        kinds == Change.WORSENED,
        np.isin(kinds, (Change.PENDING, Change.DOUBTFUL)),
    )
    levels_of = (
        [list(compress(found.levels, row)) for row in own] for own in np.stack(masks, axis=1).tolist()
    )
    for visit, (levels, own) in enumerate(
        zip(levels_of, np.nan_to_num(grades).astype(int).tolist(), strict=True)
    ):
        assessed, fractured, unassessed, pending, unchecked, compared, incident, worsened, undecided = levels
        first = found.images[visits.images[visit][0]]
        is_known = bool(fractured or (assessed and not pending))
        incidence_is_known = bool(incident or (compared and not (pending or undecided)))
        yield PatientRow(
            group=first.group,
            visit=first.visit,
            images=len(visits.images[visit]),
            assessed=len(assessed),
            unassessed=len(unassessed),
            fractures=len(fractured) if is_known else None,
            worst_grade=max(own) if is_known else None,
            spinal_deformity_index=sum(own) if is_known else None,
            compared=len(compared),
            incident_fractures=len(incident) if incidence_is_known else None,
            fractured_levels=" ".join(fractured),
            incident_levels=" ".join(incident),
            unassessed_levels=" ".join(unassessed),
            note="; ".join(notes[visit]),
            pending=len(pending),
            unchecked=len(unchecked),
            pending_levels=" ".join(pending),
            worsened_levels=" ".join(worsened),
            undecided_levels=" ".join(undecided),
            kept=kept[visit],
        )


def change_rows(
    found: Findings, visits: Visits, changes: Changes, rows: Sequence[Row]
) -> Iterator[ChangeRow]:
    """A row for each later visit, and each level that it or an earlier one shows. rows: of `found.images`."""
    is_shown = (changes.before >= 0) | (changes.kinds > 0) | (visits.grades >= 0) | visits.pending
    _, levels = chosen = np.nonzero(is_shown & (visits.ranks > 0)[:, None] & visits.ordered[:, None])
    before, after = changes.before[chosen], changes.after[chosen]
    columns = (
        *(levels, changes.kinds[chosen], before, after),
        np.where(before < 0, np.nan, found.grades[before, levels]),
        visits.grades[chosen],
        found.by_reader[after, levels],
        changes.lost_share[chosen].round(4) + 0.0,
        changes.lost[chosen].round(3) + 0.0,
        changes.magnification[chosen].round(4),
        rests_on_unchecked(found, changes)[chosen],
    )
    words = [change.name.lower() for change in Change]
    for level, kind, earlier, later, old, new, by_reader, share, lost, scale, unchecked in zip(
        *(each.tolist() for each in columns), strict=True
    ):
        image = found.images[later]
        yield ChangeRow(
            group=image.group,
            visit=image.visit,
            level=found.levels[level],
            change=words[kind],
            compared_with=found.images[earlier].visit if earlier >= 0 else "",
            grade_before=None if isnan(old) else int(old),
            grade=None if isnan(new) else int(new),
            by_reader=by_reader,
            height_loss=share,
            height_lost=lost,
            unit="mm" if image.in_mm else "px",
            magnification=scale,
            unchecked=unchecked,
            image=rows[later].name,
        )
