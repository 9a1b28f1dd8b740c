"""Every operation, in the order of dependence."""

from spinefit.conformance.areas import (
    ellipsoid,
    features,
    forest,
    frames,
    geometry,
    matching,
    models,
    morphometry,
    random,
    scores,
    shape,
    spine,
    surface,
    tracking,
    voting,
)

AREAS = (
    random.AREA,
    geometry.AREA,
    shape.AREA,
    ellipsoid.AREA,
    features.AREA,
    frames.AREA,
    forest.AREA,
    voting.AREA,
    matching.AREA,
    spine.AREA,
    models.AREA,
    scores.AREA,
    morphometry.AREA,
    tracking.AREA,
    surface.AREA,
)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}
