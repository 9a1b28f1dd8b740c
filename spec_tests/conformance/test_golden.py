"""The golden cases themselves: that they are sound, complete and sharp."""

import json
import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import jsonschema
import pytest

from spinefit.conformance.cases import MISTAKES, read_cases, read_mistakes
from spinefit.conformance.comparison import difference
from spinefit.conformance.real_size import full_input
from spinefit.conformance.registry import AREAS, OPERATIONS
from spinefit.conformance.verification import judge, known_mistakes
from tools.golden.catalogue import mutants_of
from tools.golden.recipe import fragility

ROOT = Path(__file__).parents[2]
GOLDEN, SPEC = ROOT / "golden", ROOT / "docs" / "spec"
RULE = re.compile(r"^- \*\*([A-Z0-9-]+)\*\* \((paper|ours)", re.MULTILINE)
PAGES = {page.name: page.read_text(encoding="utf-8") for page in sorted(SPEC.glob("*.md"))}
RULES = {name: dict(RULE.findall(text)) for name, text in PAGES.items() if name != "README.md"}
SOURCES = {rule: source for rules in RULES.values() for rule, source in rules.items()}
# This one binds how a study is conducted, which no answer shows. The tests of `study` hold us to it.
WITHOUT_CASES = {"SCORE-UNSEEN"}
MUTANTS = [mutant for area in AREAS for mutant in mutants_of(area)]

cases_of = cache(read_cases)
each_operation = pytest.mark.parametrize("op", OPERATIONS)


@each_operation
def test_our_answers_pass_even_with_rounding_noise(op):
    """A run of our adapter covers the real-size cases, and the regenerator adds noise to them."""
    for case in (case for case in cases_of(op) if not case.is_real_size):
        assert difference(OPERATIONS[op], case, OPERATIONS[op](case.input)) is None, case.id
        assert fragility(case, trials=1) is None, case.id


@each_operation
def test_an_operation_has_a_worked_case_that_returning_an_input_fails(op):
    def returns_an_input(case):
        lists = [output for output in case.output.values() if isinstance(output, list)]
        return lists and all(output in case.input.values() for output in lists)

    assert any(case.working and not returns_an_input(case) for case in cases_of(op))


@each_operation
def test_cases_follow_the_schema_and_cite_real_rules(op):
    validator = jsonschema.Draft202012Validator(json.loads((GOLDEN / "case.schema.json").read_bytes()))
    for case in cases_of(op):
        validator.validate(json.loads((GOLDEN / f"{case.id}.json").read_bytes()))
        assert set(case.rules) <= SOURCES.keys(), case.id
        if case.tier == "paper":
            assert {SOURCES[rule] for rule in case.rules} == {"paper"}, case.id


@each_operation
def test_an_operation_is_documented(op):
    section = re.search(rf"^### `{op}`\n(.*?)(?=^#|\Z)", PAGES["operations.md"], re.MULTILINE | re.DOTALL)
    assert section
    operation, stated = OPERATIONS[op], " ".join(section[1].split()).partition("Rules:")[0]
    tolerances = [float(number) for number in re.findall(r"[\d.]+e-\d+", stated)]
    assert tolerances == [tolerance for tolerance in (operation.tolerance, operation.float32) if tolerance]
    names = {name for case in cases_of(op) for name in (*case.input, *case.output_names)}
    assert {name for name in names if f"`{name}`" not in section[1]} == set()


@pytest.mark.parametrize("page", [page for page, rules in RULES.items() if rules])
def test_every_rule_has_a_case(page):
    cited = {rule for op in OPERATIONS for case in cases_of(op) for rule in case.rules}
    assert RULES[page].keys() - cited - WITHOUT_CASES == set()


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: f"{mutant.op}-{mutant.name}")
def test_a_mutant_is_caught_and_named(mutant):
    known = read_mistakes(mutant.op)
    cases = [case for case in cases_of(mutant.op) if mutant.mistake.was_tried_on(case)]
    verdicts = [judge(case, {"output": mutant(full_input(case))}, known) for case in cases]
    assert [replace(mistake, answers={}) for mistake in known_mistakes(verdicts)] == [mutant.mistake]
    assert mutant.rule in SOURCES


def test_the_folder_holds_only_known_operations_and_stays_small():
    files = list(GOLDEN.glob("*/*.json"))
    assert {file.parent.name for file in files} == {*OPERATIONS, MISTAKES}
    assert len(OPERATIONS) == sum(len(area.operations) for area in AREAS), "two operations share a name"
    assert sum(file.stat().st_size for file in files) < 6_000_000
