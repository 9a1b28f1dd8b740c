"""All of an area's generated cases, and its mutants."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from spinefit.conformance.cases import Case
from spinefit.conformance.operation import Area
from tools.golden.mutant import Mutant
from tools.golden.presets import preset_cases
from tools.golden.variants import variants_of


def recipes_of(area: Area) -> list[Case]:
    ops = [operation.name for operation in area.operations]
    own = (case for module in _modules(area) for case in module.recipes())
    return [*own, *preset_cases(ops), *variants_of(ops)]


def mutants_of(area: Area) -> list[Mutant]:
    return [each for module in _modules(area) for each in vars(module).values() if isinstance(each, Mutant)]


def _modules(area: Area) -> list[ModuleType]:
    module = import_module(f"tools.golden.areas.{area.name}")
    parts = iter_modules(getattr(module, "__path__", []), f"{module.__name__}.")
    return [import_module(part.name) for part in parts] or [module]
