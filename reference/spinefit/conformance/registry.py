"""Every operation, in the order of dependence."""

from spinefit.conformance.areas import (
    ellipsoid,
    features,
    forest,
    frames,
    geometry,
    learning,
    matching,
    models,
    morphometry,
    posterior,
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
    posterior.AREA,
    learning.AREA,
    tracking.AREA,
    surface.AREA,
)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}
