"""Every operation, in the order of dependence."""

from spinefit.conformance.areas import ellipsoid

AREAS = (ellipsoid.AREA,)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}
