"""Every operation, in the order of dependence."""

from spinefit.conformance.areas import ellipsoid, tracking

AREAS = (ellipsoid.AREA, tracking.AREA)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}
