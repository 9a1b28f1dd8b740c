"""Owning a study's folder in order to write to it, and keeping its settings, layout and model there."""

import filecmp
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.landmarks.labelme import picture_name
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.landmarks.outlines import image_of
from spinefit.files.models.saving import model_digest
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.ledger import Ownership, add_to_entry, file_digest, ownership
from spinefit.files.outputs.writing import image_stem, relative_path
from spinefit.files.tables.results import FITS, REPORT, TABLES, overlay_name
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.spine.model import SpineModel
from spinefit.studies import migration
from spinefit.studies.identity import is_worked_on, points_files
from spinefit.studies.opening import assemble, study_folder, with_rows
from spinefit.studies.settings import MODEL_NAME, SETTINGS_NAME, stage_settings
from spinefit.studies.sources import Batch, set_cells_aside, stage_own_copy
from spinefit.studies.study import Study


@contextmanager
def own_study(
    out: Path, batch: Batch, check: Callable[[Study], object] = lambda study: None
) -> Iterator[tuple[Study, OutputFolder]]:
    """The study in `out` with the batch, and its folder, which commits what is staged if the block ends well.

    check: may refuse the study before anything is written.
    """
    if batch.data and (named := study_folder(batch.data)) and out.exists() and named.samefile(out):
        batch = replace(batch, data=None)
    with open_folder(out) as folder:
        check(study := assemble(out, batch))
        if study_folder(out):
            _restore_ledger(study, out)
        if migration.is_older_study(out) and not (out / SETTINGS_NAME).exists():
            _convert(folder, assemble(out, Batch()))
            study = replace(assemble(out, batch), notes=study.notes)
        set_cells_aside(study.left)
        folder.inputs, folder.tables_may_lag = study.inputs, True
        folder.reserve_table(FITS, key=("image",))
        folder.reserve((f"{row.stem}.pts" for row in study.rows if not row.points), keep_edited=True)
        study = with_rows(study, [row if row.points else _with_stray_file(out, row) for row in study.rows])
        yield study, folder
        study.ids.save(out)


def stage_study(folder: OutputFolder, study: Study) -> None:
    """Stage study.toml and layout.toml, where they have changed."""
    stage_settings(folder, study.settings)
    if study.layout.is_spine and not (folder.path / LAYOUT_NAME).exists():
        write_layout(folder.staging / LAYOUT_NAME, study.layout)


def with_layout(study: Study, layout: Layout, source: object) -> Study:
    """The study with a layout, if it has none. Its own may have other levels, but must share some."""
    if study.named_layout and not shared_levels(layout, study.named_layout)[0]:
        raise InputError(f"{study.folder} and {source} have different layouts; choose another --out")
    return replace(study, named_layout=study.named_layout or layout)


def with_model(study: Study, folder: OutputFolder, path: Path, model: SpineModel) -> Study:
    """The study with a model that the user has given as its own. A copy is staged, since the file may change.

    Its normals replace the study's too, unless those are of reference outlines.
    """
    study, digest = with_layout(study, model.layout, path), model_digest(path)
    settings, notes = study.settings, study.notes
    if digest != settings.model_digest:
        settings = replace(settings, model_digest=digest, learnt_from=0)
        if settings.grader.source != "reference" and model.layout.is_spine:
            settings = replace(settings, grader=settings.grader.with_model(model))
            if (folder.path / SETTINGS_NAME).exists():
                notes += (f"All of the study's grades now use the normals of {path}.",)
    return replace(study, settings=replace(settings, model=keep_model(folder, path)), notes=notes)


def keep_model(folder: OutputFolder, path: Path) -> str:
    """Stage a copy of a model, unless someone else's is in the way. Returns its path from the folder."""
    own = folder.path / MODEL_NAME
    if not (own.exists() and filecmp.cmp(own, path, shallow=False)):
        if ownership(own) not in (Ownership.OURS, Ownership.ABSENT):
            return relative_path(path, folder.path).as_posix()
        folder.staging.mkdir(exist_ok=True)
        shutil.copyfile(path, folder.staging / MODEL_NAME)
    return MODEL_NAME


def _convert(folder: OutputFolder, study: Study) -> None:
    folder.reserve_table(FITS, key=("image",))
    migration.stage_records(folder, study)
    stage_own_copy(folder, study.rows, study.layout, study.settings)
    stage_study(folder, study)
    folder.commit()


def _restore_ledger(study: Study, out: Path) -> None:
    """Note which files are ours in a copy that was made without the hidden folder.

    A table may hold a reader's columns or cells, so it counts as edited.
    """
    if all(ownership(out / name) is not Ownership.FOREIGN for name in (FITS, SETTINGS_NAME)):
        return
    files = {path for paths in points_files(out).values() for path in paths if image_of(path).file}
    labelme = [row for row in study.rows if out / f"{row.stem}.json" in files]
    pictures = {out / picture_name(out, row.stem, row.image) for row in labelme}
    ours = {out / REPORT, *(out / overlay_name(row.stem) for row in study.rows), *pictures}
    ours.update(path for path in files if not is_worked_on(path))
    ours.update([out / MODEL_NAME] * bool(study.settings.learnt_from))
    for path in (*ours, *files, *(out / name for name in (*TABLES, FITS, SETTINGS_NAME))):
        if ownership(path) is Ownership.FOREIGN:
            facts = {"illustration": True} if path in pictures else {}
            add_to_entry(path, sha256=file_digest(path) if path in ours else None, **facts)


def _with_stray_file(out: Path, row: Row) -> Row:
    """A points file of the row's stem that names no image is the row's only if it lies beside its image."""
    if not (path := out / f"{row.stem}.pts").exists():
        return row
    if row.stem != image_stem(row.image) or not out.samefile(row.image.parent):
        raise InputError(
            f"{path} may hold the outlines of another image than {row.image}; choose another --out"
        )
    return replace(row, points=path)
