"""Every operation, in the order of dependence, and our own adapter, which answers with them."""

import json
from collections.abc import Iterable, Iterator

from spinefit.conformance.areas import clm, morphometry, posterior, shapes, spine, surface, tracking
from spinefit.conformance.operation import Plain, to_line

AREAS = (
    *(shapes.RANDOM, shapes.GEOMETRY, shapes.SHAPE, shapes.ELLIPSOID),
    *(clm.FEATURES, clm.FRAMES, clm.FOREST, clm.VOTING, clm.MATCHING),
    *(spine.SPINE, spine.MODELS, spine.SCORES),
    *(morphometry.AREA, posterior.POSTERIOR, posterior.LEARNING, tracking.AREA, surface.AREA),
)
OPERATIONS = {operation.name: operation for area in AREAS for operation in area.operations}


def serve(requests: Iterable[bytes]) -> Iterator[str]:
    """One line of JSON in answer to each request."""
    return (to_line(_answer(line)) for line in requests if line.strip())


def _answer(line: bytes) -> Plain:
    answer: Plain = {"id": None}
    try:
        request = json.loads(line)
        answer["id"] = json.loads(to_line(request["id"]))  # NaN could not be sent back
        if request["op"] not in OPERATIONS:
            return answer | {"unsupported": True}
        return answer | {"output": OPERATIONS[request["op"]](request["input"])}
    except Exception as error:  # one bad request must not end the others
        return answer | {"error": f"{type(error).__name__}: {error}"}
