"""Opening a study: its settings and sources are read, and each image is given its own points file."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, layout_path, read_layout
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import Folders, relative_path
from spinefit.files.tables.listed_rows import with_id_problems
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest, read_manifest
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.studies.identity import ImageIds, identify, is_worked_on
from spinefit.studies.migration import is_older_study, read_older_study
from spinefit.studies.notes import some_of
from spinefit.studies.pseudonyms import Pseudonyms, is_from_headers
from spinefit.studies.settings import SETTINGS_NAME, ImageSource, StudySettings, read_settings
from spinefit.studies.sources import (
    Batch,
    ListedSource,
    Listing,
    by_listing,
    has_own_spacing,
    list_folder,
    list_source,
    merge_sources,
    read_own_copy,
    with_centres,
    with_own_cells,
)
from spinefit.studies.study import Study


def study_folder(data: Path) -> Path | None:
    """The study that this path names, by its folder, its study.toml or its fits.csv."""
    folder = data.parent if data.name in (FITS, SETTINGS_NAME) else data
    return folder if (folder / SETTINGS_NAME).is_file() or is_older_study(folder) else None


def open_study(
    data: Path,
    layout: Path | Layout | None = None,
    options: ReadingOptions = DEFAULT_READING,
    images_optional: bool = False,
) -> Study:
    """A study, or a manifest, folder or image as if it were one. Nothing is written.

    layout: by default the data's own. images_optional: as for `read_manifest`.
    """
    if folder := study_folder(data):
        study = assemble(folder, Batch(options=options))
        if not images_optional:  # so that a missing one is an error
            study = with_rows(study, [replace(row, has_image=True) for row in study.rows])
        data = folder / FITS
    else:
        manifest = read_manifest(data, images_optional)
        _refuse_manifest(manifest.path, options)
        study = Study(manifest, None, inputs=tuple(manifest.inputs))
        study = with_rows(study, [replace(row, options=options) for row in manifest.rows])
    if isinstance(layout, Layout):
        return replace(study, named_layout=layout)
    inputs = (*study.inputs, *filter(None, [layout_path(data, layout)]))
    return replace(study, named_layout=find_layout(data, layout), inputs=inputs)


def _refuse_manifest(path: Path, options: ReadingOptions) -> None:
    if options.from_headers and path.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"{path}: a manifest names its own patients; --from-headers is for a folder")


def with_rows(study: Study, rows: Sequence[Row]) -> Study:
    return replace(study, manifest=replace(study.manifest, rows=tuple(rows)))


def assemble(folder: Path, batch: Batch) -> Study:
    """The study in this folder, which may be new, once the batch has joined it."""
    settings, copied, notes = _stored(folder)
    if batch.data:
        if not settings.sources and (other := study_folder(batch.data)):  # a copy is graded like its original
            like = stored_settings(other)
            settings = replace(settings, grader=like.grader, spans=like.spans)
        read = _read_batch(batch.data, folder, copied)
        listed, given = _join(folder, settings.sources, copied, batch, read, notes)
    else:
        if batch.centres:
            with_centres(Manifest(folder, tuple(copied)), batch.centres)  # which checks it
        listed = [list_source(each, folder, copied, batch) for each in settings.sources]
    listed, rows = merge_sources(listed)
    own_copy, ids = by_listing(copied), ImageIds.read(folder)
    rows = _with_patients(folder, rows, own_copy, settings)
    named, unlisted = identify(folder, rows, own_copy, ids)
    if not named:
        raise InputError(f"{folder}: none of the sources in its {SETTINGS_NAME} is at hand, nor is {FITS}")
    # A source whose images have all moved is forgotten, but not one of which nothing is known.
    listed = [each for each in listed if not (each.rows and named.keys().isdisjoint(each.rows))]
    manifests, unlisted_names = [each.manifest for each in listed], {path.name for path in unlisted}
    manifest = Manifest(
        folder / FITS,
        tuple(with_own_cells(named, own_copy)),
        tuple(dict.fromkeys(title for each in manifests for title in each.ignored_columns)),
        tuple(note for each in manifests for note in each.notes),
    )
    return Study(
        manifest,
        read_layout(folder / LAYOUT_NAME) if (folder / LAYOUT_NAME).exists() else None,
        replace(settings, sources=tuple(each.source for each in listed)),
        folder,
        _inputs(folder, manifests, manifest.rows),
        (*notes, *_notes(folder, listed, unlisted)),
        {named[key].stem: row for key, row in (given if batch.data else rows).items() if key in named},
        ids,
        tuple(row for row in copied if row.points and row.points.name in unlisted_names),
    )


def _with_patients(
    folder: Path, rows: Mapping[Listing, Row], own_copy: Mapping[Listing, Row], settings: StudySettings
) -> dict[Listing, Row]:
    """Check the patients' IDs over all the batches, and take those from headers that are to be."""
    rows = dict(zip(rows, with_id_problems(list(rows.values())), strict=True))
    private = [listing for listing, row in rows.items() if is_from_headers(row)]
    was_plain = {source.path for source in settings.sources if not source.options.from_headers}
    if any(own_copy[listing].source in was_plain for listing in private if listing in own_copy):
        raise InputError(
            f"{folder}: it has these images under their own names, so for --from-headers choose another --out"
        )
    return rows | dict(
        zip(private, Pseudonyms(folder).named([rows[listing] for listing in private]), strict=True)
    )


def stored_settings(folder: Path) -> StudySettings:
    """Those of the study in this folder, or the defaults if there is none."""
    return read_settings(folder) if (folder / SETTINGS_NAME).exists() else _stored(folder)[0]


def _stored(folder: Path) -> tuple[StudySettings, list[Row], list[str]]:
    """The settings, the rows of fits.csv, and notes on them."""
    if not (folder / SETTINGS_NAME).exists():
        return read_older_study(folder) if is_older_study(folder) else (StudySettings(), [], [])
    settings = read_settings(folder)
    copied = read_own_copy(folder, settings)
    if any(row.source == FITS for row in copied) and not settings.source(FITS):  # someone has added rows
        settings = replace(settings, sources=(ImageSource(FITS), *settings.sources))
    return settings, copied, []


def _read_batch(data: Path, folder: Path, copied: Sequence[Row]) -> Manifest:
    """Another study is taken by its own list, so that two studies can never list each other for ever."""
    if other := study_folder(data):
        if any(source.options.from_headers for source in stored_settings(other).sources):
            raise InputError(
                f"{other}: its images are under pseudonyms; give their folder, with --from-headers"
            )
        return read_manifest(other / FITS)
    manifest = read_manifest(data)
    may_differ = manifest.path.is_dir() and (manifest.notes or data.resolve() in folder.resolve().parents)
    return list_folder(data, folder, copied) if may_differ else manifest


def _join(
    folder: Path,
    sources: Sequence[ImageSource],
    copied: Sequence[Row],
    batch: Batch,
    manifest: Manifest,
    notes: list[str],
) -> tuple[list[ListedSource], Mapping[Listing, Row]]:
    """The sources with the batch's, which comes last if others list its images too; and the batch's rows."""
    path, own = relative_path(manifest.path, folder).as_posix(), by_listing(manifest.rows)
    others = [list_source(each, folder, copied, Batch()) for each in sources if each.path != path]
    overlapping = [each for each in others if not own.keys().isdisjoint(each.rows)]
    place = next((index for index, each in enumerate(sources) if each.path == path), None)
    if place is not None:
        source = sources[place]
    elif overlapping:
        is_bare = batch == Batch(batch.data) and not path.lower().endswith(TABLE_SUFFIXES)
        if is_bare and own.keys() <= {listing for each in overlapping for listing in each.rows}:
            return others, own  # it would only keep images in the study that a manifest drops
        source = _inheriting(replace(overlapping[-1].source, path=path), manifest, batch, notes)
    else:  # a new batch is read like the study that it comes from, or else like the last batch
        like = stored_settings(other).sources if (other := study_folder(manifest.path)) else sources
        source = _inheriting(
            ImageSource(path, like[-1].options if like else DEFAULT_READING), manifest, batch, notes
        )
        for option in ("centres", "fill", "facing"):
            if like and getattr(like[-1], option) and getattr(batch, option) is None:
                notes.append(f"{manifest.path} is a new batch, so the last one's --{option} does not apply.")
    if source.is_table:
        _refuse_manifest(manifest.path, batch.options)
        source = replace(source, options=replace(source.options, from_headers=False))
    if batch.centres:
        with_centres(manifest, batch.centres)  # which checks it
    given = list_source(source, folder, copied, batch, manifest)
    others.insert(len(others) if overlapping or place is None else place, given)
    return others, given.rows


def _inheriting(source: ImageSource, manifest: Manifest, batch: Batch, notes: list[str]) -> ImageSource:
    """A spacing that was given for other images must not overrule what these say of themselves."""
    if not source.options.spacing_mm or batch.options.spacing_mm is not None:
        return source
    given, has_own = source.options.spacing_mm, any(has_own_spacing(r, source.options) for r in manifest.rows)
    outcome = "its own spacing, in place of" if has_own else "no spacing, so it takes"
    notes.append(f"{manifest.path} gives {outcome} the study's --spacing-mm {given}.")
    options = replace(source.options, spacing_mm=None if has_own else given, own_spacing_first=not has_own)
    return replace(source, options=options)


def _notes(folder: Path, listed: Sequence[ListedSource], unlisted: Sequence[Path]) -> Iterator[str]:
    drop = f"To drop them, delete it from {folder / SETTINGS_NAME}."
    describes = {listing: each for each in listed if each.source.is_table for listing in each.rows}
    for each in listed:
        rest = [row.name for listing, row in each.rows.items() if describes.get(listing, each) is each]
        if 0 < len(rest) < len(each.rows):  # so removing a row from the later manifest removes no image
            yield (
                f"{each.manifest.path} keeps images in the study that a manifest of its other images does "
                f"not list: {some_of(rest)}. {drop}"
            )
        if not each.is_at_hand:
            yield f"{each.manifest.path} is out of reach, so its rows are as {folder / FITS} has them. {drop}"
        elif (
            each.source.is_table and each.source.path != FITS and ownership(folder / FITS) is Ownership.EDITED
        ):
            yield f"{folder / FITS} has been edited, but {each.manifest.path} decides for its rows."
    for kind, is_work in (("someone's work", True), ("only predictions", False)):
        if names := [path.name for path in unlisted if is_worked_on(path) == is_work]:
            named = ", ".join(names) if is_work else some_of(names)
            yield (
                f"Left out, since their images are no longer listed: {named}. "
                f"They hold {kind}, and come back when their images do."
            )


def _inputs(folder: Path, manifests: Sequence[Manifest], rows: Sequence[Row]) -> tuple[Path, ...]:
    """All that the sources name, but for the study's own files, which they may list too."""
    place = Folders().place
    own = {place(folder / FITS), *(place(row.points) for row in rows if row.points)}
    return tuple(path for manifest in manifests for path in manifest.inputs if place(path) not in own)
