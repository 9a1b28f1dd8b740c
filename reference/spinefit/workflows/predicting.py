"""Fitting one image of a study: the task that `fit` and `review` share."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

from spinefit import __version__
from spinefit.arrays import Floats
from spinefit.editing.renaming import levels_in
from spinefit.errors import InputError, prefix_errors
from spinefit.files.images.fingerprints import Fingerprint, file_fingerprint, pixel_fingerprint
from spinefit.files.images.grids import Geometry
from spinefit.files.landmarks.outlines import Outlines, read_outlines, write_outlines
from spinefit.files.landmarks.records import Maker, Origin, State, VertebraRecord
from spinefit.files.models.saving import load_model, model_digest
from spinefit.files.outputs.ledger import add_to_entry, digest_of, read_entry
from spinefit.files.tables.rows import Row, row_centres, row_geometry, row_image
from spinefit.layout import Layout
from spinefit.results.grades import check_and_measure
from spinefit.results.updating import draw_case
from spinefit.spine.fitting import SpineFit, fit_image
from spinefit.spine.model import SpineModel
from spinefit.studies.settings import ImageSource, StudySettings
from spinefit.studies.study import OutlinedImage


@dataclass(frozen=True)
class Predictor:
    """What all rows share. A worker reads the model itself, once: it is too large to send with each row.

    digest: the model's. trace: a folder for each step of each fit.
    """

    model: Path
    digest: str
    maker: Maker
    layout: Layout
    settings: StudySettings
    pictures: bool = True
    trace: Path | None = None

    def inputs(self, row: Row, image_id: str, geometry: Geometry, centres: Floats | None) -> str:
        """A digest of all that decides a row's fit."""
        source, clicks = self._source(row), None if centres is None else centres.tolist()
        scale = geometry.stretch, geometry.spacing_mm
        return digest_of(__version__, self.digest, image_id, scale, clicks, source.fill, source.facing)

    def has_fitted(self, image: OutlinedImage) -> bool:
        """Whether a new fit would give these very outlines."""
        if self.trace or image.row.problem or not image.row.has_image:
            return False
        with suppress(InputError):
            centres = row_centres(image.row, image.geometry, self.layout)
            inputs = self.inputs(image.row, image.image_id, image.geometry, centres)
            return image.outlines.origin.inputs == inputs
        return False

    def predict(self, folder: Path, row: Row) -> OutlinedImage:
        """Write the row's points and overlay into a folder, unless an interrupted run left them there."""
        path, geometry = folder / f"{row.stem}.pts", row_geometry(row)
        centres, image_id = row_centres(row, geometry, self.layout), file_fingerprint(row.image)
        with suppress(InputError):
            outlines, search_ms = (
                read_outlines(path, geometry, self.layout),
                read_entry(path).get("search_ms", {}),
            )
            if self.has_fitted(left := OutlinedImage(row, geometry, outlines, image_id, search_ms=search_ms)):
                return left
        image, source = row_image(row, geometry), self._source(row)
        with prefix_errors(row.where):
            model = cached_model(self.model, self.digest)
            tracer, clicks = self._tracer(row, model), clicks_for(model, centres, self.layout)
            fitted = fit_image(
                model, image, clicks, geometry.spacing_mm, tracer, fill=source.fill, facing=source.facing
            )
        origin = Origin(self.digest, self.maker, self.inputs(row, image_id, geometry, centres))
        outlines = replace(
            as_saved(fitted, geometry, Fingerprint(image_id, pixel_fingerprint(image))), origin=origin
        ).in_layout(self.layout, model.layout)
        search_ms = {level.name: level.search_ms for level in fitted.levels}
        outlined = OutlinedImage(row, geometry, outlines, image_id, search_ms=search_ms)
        if self.pictures:  # now, while the pixels are at hand
            (case,) = check_and_measure([outlined], self.layout, self.settings.grader)
            draw_case(folder, self.layout, case, image)
        write_outlines(path, outlines, self.layout, geometry)
        add_to_entry(path, search_ms=search_ms)  # a time would make the points file differ from run to run
        return outlined

    def _source(self, row: Row) -> ImageSource:
        return self.settings.source(row.source) or ImageSource(row.source)

    def _tracer(self, row: Row, model: SpineModel) -> Callable[..., None] | None:
        if not self.trace:
            return None
        from spinefit.conformance.tracing import write_search  # loads every operation, so only on demand

        return partial(write_search, self.trace, row.stem, model)


def clicks_for(model: SpineModel, centres: Floats | None, layout: Layout) -> Floats | None:
    """A study's clicks for the levels of the model, which may have more or fewer."""
    return None if centres is None else levels_in(model.layout, centres, layout)


def as_saved(fitted: SpineFit, geometry: Geometry, image: Fingerprint) -> Outlines:
    """Rounded as in the file, so that `measure` will give exactly the same numbers."""
    records = {
        level.name: VertebraRecord(
            State.PREDICTED, level.cause, round(level.expected_error, 4), name_flag=level.name_cause
        )
        for level in fitted.levels
    }
    return Outlines(geometry.to_square(geometry.to_file(fitted.points).round(4)), records, image)


@lru_cache(maxsize=1)
def cached_model(path: Path, digest: str) -> SpineModel:
    if model_digest(path) != digest:
        raise InputError(f"{path}: the model was replaced while in use")
    return load_model(path)
