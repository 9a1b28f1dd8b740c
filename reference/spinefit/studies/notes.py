"""Sentences about input that a command does not use, or that the user should know about."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from spinefit.files.delimited import column_key
from spinefit.files.landmarks import first_release
from spinefit.files.landmarks.points import unused_parts
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.rows import Row
from spinefit.files.tables.visits import visit_times
from spinefit.files.text import folded
from spinefit.layout import Layout

MOST_NAMED = 3
PATIENT_COLUMNS = ("patient", "patientid", "subject", "subjectid", "participant", "participantid")


def manifest_notes(manifest: Manifest, layout: Layout, reads_points: bool = True) -> Iterator[str]:
    """What the manifest and its points files hold that is ignored."""
    yield from manifest.notes
    yield from column_notes(manifest)
    if absent := [row.name for row in manifest.rows if not row.has_image and row.listed_image and row.points]:
        yield (
            f"Images that were not found: {some_of(absent)}. They get no new overlays, and the size and "
            "shape of their pixels come from their points files or the manifest."
        )
    listed = {level for row in manifest.rows for level in row.statuses}
    if unknown := listed - set(map(column_key, layout.names)):
        yield f"Statuses are ignored for levels that the layout lacks: {', '.join(sorted(unknown))}."
    if misplaced := [path for row in manifest.rows if reads_points and (path := _saved_beside_image(row))]:
        yield (
            f"labelme may have saved corrections to {some_of(misplaced)}, which are not listed. "
            "To use them, list them in the manifest."
        )
    files = {path for row in manifest.rows for path in (row.centres, reads_points and row.points) if path}
    for part, count in Counter(part for path in sorted(files) for part in unused_parts(path)).items():
        yield f"Ignored in {count} of the points files: {part}."


def column_notes(manifest: Manifest) -> Iterator[str]:
    if ignored := manifest.ignored_columns:
        hint, has_groups = "", any(row.group for row in manifest.rows)
        if not has_groups and any(column_key(title) in PATIENT_COLUMNS for title in ignored):
            hint = " To keep a patient's images together, call that column group."
        yield f"Columns that are ignored: {', '.join(ignored)}.{hint}"


def patient_notes(rows: Sequence[Row]) -> Iterator[str]:
    """Name the signs of a slip in `group`, which makes a follow-up image count as another patient's first."""
    ungrouped = [row.name for row in rows if row.name and not row.group]
    if ungrouped and any(row.visit or row.group for row in rows):
        yield f"Images with no group, each of which counts as a patient: {some_of(ungrouped)}."
    # Unlike dates, labels and numbers are the same for all patients.
    times = {cell: t for cell, t in visit_times(row.visit for row in rows).items() if isinstance(t, float)}
    timed = sorted((times[row.visit], row.group) for row in rows if row.group and row.visit in times)
    first = {folded(group): (time, group) for time, group in reversed(timed)}
    for usual, count in Counter(time for time, _ in first.values()).most_common(1):
        late = sorted(group for time, group in first.values() if time > usual)
        if late and count > len(first) / 2:
            yield f"Patients without the usual first visit, whose baseline is a later one: {some_of(late)}."


def _saved_beside_image(row: Row) -> str:
    """Release 0.1.0 put no picture beside its JSON, so labelme 7 saves changes beside the image instead."""
    if not (row.points and row.points.suffix == ".json" and first_release.wrote(row.points)):
        return ""
    beside = row.image.parent / f"{row.image.stem}.json"
    return str(beside) if beside.is_file() and not beside.samefile(row.points) else ""


def left_out_notes(n_unchecked: int, n_unreadable: int = 0) -> list[str]:
    """Of the vertebrae that a command could not take as truth."""
    counts = {
        f"Predicted vertebrae left out, since no one has checked them: {n_unchecked}. "
        "See `spinefit accept`, or --unchecked.": n_unchecked,
        f"Vertebrae left out as unreadable: {n_unreadable}.": n_unreadable,
    }
    return [note for note, count in counts.items() if count]


def burned_in_notes(names: Iterable[object]) -> Iterator[str]:
    """names: of the images whose DICOM header declares burned-in text, and of which pictures were made."""
    if names := [str(name) for name in names]:
        yield (
            f"The header of {some_of(names)} declares text in the pixels, which may identify the patient. "
            "Look at the pictures before you share them."
        )


def some_of(names: Sequence[str]) -> str:
    more = len(names) - MOST_NAMED
    return ", ".join(names[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
