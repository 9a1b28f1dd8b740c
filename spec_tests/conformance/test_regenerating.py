"""The regenerator guards stored cases."""

import json
import shutil
from pathlib import Path

import pytest

from spinefit.conformance.areas.shapes import ELLIPSOID as AREA
from spinefit.conformance.cases import read_cases
from spinefit.conformance.registry import AREAS
from tools.golden.__main__ import regenerate
from tools.golden.catalogue import recipes_of
from tools.golden.recipe import case, fragility

GOLDEN = Path(__file__).parents[2] / "golden"


@pytest.mark.parametrize("area", AREAS, ids=lambda area: area.name)
def test_the_recipes_name_and_describe_the_stored_cases(area):
    def described(cases):
        return {case.id: (case.tier, case.rules, case.catches) for case in cases if not case.working}

    stored = (case for operation in area.operations for case in read_cases(operation.name))
    assert described(recipes_of(area)) == described(stored)


def test_a_stored_answer_changes_only_when_accepted_and_a_worked_one_never(tmp_path):
    for operation in AREA.operations:
        shutil.copytree(GOLDEN / operation.name, tmp_path / operation.name)
    generated, worked = (tmp_path / "mahalanobis" / name for name in ("six-modes.json", "two-modes.json"))
    right = generated.read_bytes()
    for file in (generated, worked):
        file.write_text(json.dumps(json.loads(file.read_bytes()) | {"output": {"squared": -1}}))
    altered = generated.read_bytes(), worked.read_bytes()

    (problem,) = regenerate(AREA, tmp_path, accept=False)
    assert problem.startswith("mahalanobis/six-modes: it would change")
    assert (generated.read_bytes(), worked.read_bytes()) == altered
    assert list(regenerate(AREA, tmp_path, accept=True)) == []
    assert (json.loads(generated.read_bytes()), worked.read_bytes()) == (json.loads(right), altered[1])


def test_a_case_that_depends_on_rounding_is_found():
    assert fragility(
        case("grade_loss/edge", "spec", "", "", {"loss": 0.4 - 1e-9, "abnormal": False}), trials=6
    )
