"""Every call that the review makes of a trained model."""

from spinefit.arrays import Bools, Floats, known
from spinefit.editing.placing import place_mean_shapes
from spinefit.files.landmarks.outlines import Outlines
from spinefit.layout import Facing
from spinefit.reviewing.pictures import Picture
from spinefit.spine.fitting import fit_image
from spinefit.spine.model import SpineModel
from spinefit.spine.refitting import refit_vertebra
from spinefit.workflows.predicting import as_saved


def fit_outlines(
    model: SpineModel, picture: Picture, centres: Floats | None, fill: bool, facing: Facing | None
) -> Outlines:
    """centres: None to look for the spine. fill: fit every level in view, rather than the clicked ones."""
    layout, geometry = model.layout, picture.geometry
    if fill and not model.chain and centres is not None and known(centres).sum() > 1:
        # The model has no finder, so the levels between the clicks are interpolated.
        centres = layout.centres(place_mean_shapes(layout, centres, "left", 1))
    fill = fill and bool(model.chain) and centres is not None
    fitted = fit_image(model, picture.pixels, centres, geometry.spacing_mm, fill=fill, facing=facing)
    return as_saved(fitted, geometry, picture.fingerprint)


def refit(model: SpineModel, picture: Picture, points: Floats, pinned: Bools, following: Bools) -> Floats:
    return refit_vertebra(model, picture.pixels, points, pinned, following)


def unpack(model: SpineModel) -> None:
    """Read the trees now, or else the first drag would wait for them."""
    for voters in model.voters.values():
        voters.groups  # noqa: B018
