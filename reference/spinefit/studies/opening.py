"""Opening a study: its settings and sources are read, and each image is given its own points file."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import LAYOUT_NAME, find_layout, layout_path, read_layout
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.outputs.ledger import Ownership, ownership
from spinefit.files.outputs.writing import Folders, relative_path
from spinefit.files.tables.listed_rows import with_id_problems
from spinefit.files.tables.manifests import TABLE_SUFFIXES, Manifest, read_manifest
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row, row_geometry
from spinefit.layout import Facing, Layout
from spinefit.studies.clicks import with_centres
from spinefit.studies.identity import ImageIds, identify, is_worked_on
from spinefit.studies.migration import is_older_study, read_older_study
from spinefit.studies.notes import some_of
from spinefit.studies.pseudonyms import Pseudonyms, is_from_headers
from spinefit.studies.settings import (
    SETTINGS_NAME,
    ImageSource,
    StudySettings,
    given_reading,
    read_settings,
    with_given,
)
from spinefit.studies.sources import by_listing, list_source, merge_sources, read_own_copy
from spinefit.studies.study import Study


@dataclass(frozen=True)
class Batch:
    """What a command was given: a manifest, folder or image, or with no `data` the study itself.

    An option that is None or has its default keeps the value that the study remembers.
    """

    data: Path | None = None
    options: ReadingOptions = DEFAULT_READING
    centres: Path | None = None
    fill: bool | None = None
    facing: Facing | None = None

    def applied_to(self, source: ImageSource, folder: Path) -> ImageSource:
        return with_given(
            source,
            options=replace(source.options, **given_reading(self.options)),
            centres=self.centres and relative_path(self.centres, folder).as_posix(),
            fill=self.fill,
            facing=self.facing,
        )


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
    own_copy = by_listing(copied)
    given = _read_batch(batch.data, folder) if batch.data else None
    path = relative_path(given.path, folder).as_posix() if given else ""
    listed: dict[str, Manifest] = {}
    for source in settings.sources:
        where = relative_path(folder / source.path, Path())
        found = given if source.path == path else None if source.path == FITS else list_source(where, folder)
        own = tuple(replace(row, points=None) for row in copied if not found and row.source == source.path)
        listed[source.path] = found or Manifest(where, own)
    sources = {source.path: source for source in settings.sources}
    if given:
        sources = _joined(
            sources, listed, replace(given, rows=_of_source(given.rows, path)), batch, folder, notes
        )
        listed[path] = given
    else:
        sources = {name: batch.applied_to(source, folder) for name, source in sources.items()}
    if batch.centres and not given:  # only to check it
        with_centres(Manifest(folder, tuple(copied)), batch.centres)
    rows_of = {
        name: _of_source(
            _clicked(listed[name], source, folder, bool(batch.centres) and name == path).rows, name
        )
        for name, source in sources.items()
    }
    tables = [name for name in sources if name.lower().endswith(TABLE_SUFFIXES)]
    rows, in_use = merge_sources(rows_of, tables, own_copy)
    if in_use != sources.keys():  # a source that has no part left must not decide the order
        rows, _ = merge_sources({name: rows_of[name] for name in sources if name in in_use}, tables, own_copy)
    rows = {
        listing: replace(row, options=sources[row.source].options, has_image=os.path.exists(row.image))  # noqa: PTH110
        for listing, row in rows.items()
    }
    rows = dict(zip(rows, with_id_problems(list(rows.values())), strict=True))  # over all the batches
    private = [listing for listing, row in rows.items() if is_from_headers(row)]
    was_plain = {source.path for source in settings.sources if not source.options.from_headers}
    if any(own_copy[listing].source in was_plain for listing in private if listing in own_copy):
        raise InputError(
            f"{folder}: it has these images under their own names, so for --from-headers choose another --out"
        )
    rows.update(zip(private, Pseudonyms(folder).named([rows[listing] for listing in private]), strict=True))
    ids = ImageIds.read(folder)
    named, unlisted = identify(folder, rows, own_copy, ids)
    if not named:
        raise InputError(f"{folder}: none of the sources in its {SETTINGS_NAME} is at hand, nor is {FITS}")
    in_use &= {row.source for row in named.values()} | {name for name in tables if listed[name].path.exists()}
    settings = replace(settings, sources=tuple(source for name, source in sources.items() if name in in_use))
    notes += _notes(folder, [listed[name] for name in sources if name in in_use and name != FITS], unlisted)
    given_rows = by_listing(rows_of.get(path) or _of_source(given.rows, path)) if given else rows
    own_files = {row.points.name for row in named.values() if row.points}
    ignored = (title for name in sources if name in in_use for title in listed[name].ignored_columns)
    return Study(
        Manifest(
            folder / FITS,
            tuple(named.values()),
            tuple(dict.fromkeys(ignored)),
            tuple(note for each in listed.values() for note in each.notes),
        ),
        read_layout(folder / LAYOUT_NAME) if (folder / LAYOUT_NAME).exists() else None,
        settings,
        folder,
        tuple(_inputs(folder, [*listed.values(), Manifest(folder, tuple(rows.values()))], own_files)),
        tuple(notes),
        {named[listing].stem: row for listing, row in given_rows.items() if listing in named},
        ids,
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


def _read_batch(data: Path, folder: Path) -> Manifest:
    """Another study is taken by its own list, so that two studies can never list each other for ever."""
    if other := study_folder(data):
        return read_manifest(other / FITS)
    manifest = read_manifest(data)
    return (list_source(data, folder) or manifest) if manifest.path.is_dir() else manifest


def _of_source(rows: Sequence[Row], path: str) -> tuple[Row, ...]:
    return tuple(replace(row, source=path) for row in rows)


def _joined(
    sources: Mapping[str, ImageSource],
    listed: Mapping[str, Manifest],
    given: Manifest,
    batch: Batch,
    folder: Path,
    notes: list[str],
) -> dict[str, ImageSource]:
    """The sources with the given one, which comes last if others list its images too."""
    path, own = given.rows[0].source, by_listing(given.rows).keys()
    others = {name: by_listing(listed[name].rows).keys() for name in sources if name != path}
    overlapping = [name for name, theirs in others.items() if not own.isdisjoint(theirs)]
    adds_nothing = batch == Batch(batch.data) and not path.lower().endswith(TABLE_SUFFIXES)
    if path not in sources and adds_nothing and own <= set().union(*others.values()):
        return dict(sources)
    source = sources.get(path)
    if not source and overlapping:
        source = replace(sources[overlapping[-1]], path=path)
    if not source:  # a new batch is read like the study that it comes from, or else like the last batch
        like = (
            stored_settings(other).sources if (other := study_folder(given.path)) else list(sources.values())
        )
        source = ImageSource(path, like[-1].options if like else DEFAULT_READING)
    if path.lower().endswith(TABLE_SUFFIXES):
        _refuse_manifest(given.path, batch.options)
        source = replace(source, options=replace(source.options, from_headers=False))
    if path not in sources and source.options.spacing_mm and batch.options.spacing_mm is None:
        source = _with_spacing_if_lacking(source, given, notes)
    kept = {name: each for name, each in sources.items() if name != path or not overlapping}
    return kept | {path: batch.applied_to(source, folder)}


def _with_spacing_if_lacking(source: ImageSource, given: Manifest, notes: list[str]) -> ImageSource:
    """A spacing that was given for other images must not overrule what these say of themselves."""
    plain = replace(source.options, spacing_mm=None)
    for row in given.rows:
        with suppress(InputError):
            if row.spacing_mm or row_geometry(row, plain).spacing_mm:
                return replace(source, options=plain)
    notes.append(
        f"{given.path} gives no spacing, so it takes the study's --spacing-mm {source.options.spacing_mm}."
    )
    return source


def _clicked(manifest: Manifest, source: ImageSource, folder: Path, is_new: bool) -> Manifest:
    if not source.centres or not manifest.rows:
        return manifest
    path = relative_path(folder / source.centres, Path())
    try:
        return with_centres(manifest, path, is_new)
    except InputError:
        if is_new:
            raise
    # Only a fit needs the clicks. It then names the cause, rather than fit without them.
    return replace(manifest, rows=tuple(replace(row, centres=path) for row in manifest.rows))


def _notes(folder: Path, listed: Sequence[Manifest], unlisted: Sequence[Path]) -> list[str]:
    copied = [each for each in listed if not each.path.exists() or (each.rows and each.rows[0].source)]
    notes = [f"{each.path} is out of reach, so its rows are as {folder / FITS} has them." for each in copied]
    manifests = [
        str(each.path) for each in listed if each.path.suffix.lower() in TABLE_SUFFIXES and each not in copied
    ]
    if manifests and ownership(folder / FITS) is Ownership.EDITED:
        notes.append(
            f"{folder / FITS} has been edited, but {some_of(manifests)} decides for the rows that it lists."
        )
    for kind, is_work in (("someone's work", True), ("only predictions", False)):
        if names := [path.name for path in unlisted if is_worked_on(path) == is_work]:
            named = ", ".join(names) if is_work else some_of(names)
            notes.append(
                f"Left out, since their images are no longer listed: {named}. "
                f"They hold {kind}, and come back when their images do."
            )
    return notes


def _inputs(folder: Path, listed: Sequence[Manifest], own_files: set[str]) -> list[Path]:
    """All that the sources name, but for the study's own points files, which they may list too."""
    named = dict.fromkeys(path for manifest in listed for path in manifest.inputs)
    own, folders = {*own_files, FITS}, Folders()
    return [
        path
        for path in named
        if not (path.name in own and folders.place(path) == folders.place(folder / path.name))
    ]
