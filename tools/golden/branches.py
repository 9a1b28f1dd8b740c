"""List the branches of the specified code that no golden case takes: python -m tools.golden.branches.

The specified code is every function of the method that an operation calls, apart from those in OUTSIDE.
Each condition in it must be true in some case and false in another. That includes each side of `and` and
`or`, and the conditions of `a if b else c` and of comprehensions, which coverage.py does not tell apart.
A check that only raises an error is no branch of the method. A case with `max_mean_error` does not count,
since a wrong branch can pass it.
"""

import ast
import sys
from collections import defaultdict
from fnmatch import fnmatchcase
from importlib.machinery import PathFinder, SourceFileLoader
from typing import Any, NamedTuple

# What the specification does not define, by the reason. A pattern is for "module:function:condition".
OUTSIDE = {
    "Plumbing, which decides no answer.": ("arguments:*", "parallel:*", "conformance.*", "files.text:*"),
    "Checks of input, and what a Python caller may leave out or give in another form.": (
        *("*:__post_init__:*", "*:*checked_*", "*:can_search:*", "spine.settings:*", "spine.storage:*"),
        *("spine.training:*", "*:__getitem__:*", "*:* is None", "*:* is not None", "*:np.iterable(*"),
        *("measures.normals:at:*", "*:vertebra_errors:*is_spine", "*:interframe_rmse:len(counted)"),
    ),
    "The finder, retries and flags, which posterior.md leaves out.": (
        *("spine.detection.*", "spine.confidence.*", "spine.learning:learn:*find*", "*:_level_fits:*"),
        *("*:fit_image:*facing", "*:fit_image:*mirrored", "*:fit_image:turned", "*:fit_image:trace"),
        "*:shrink_factor:levels_to_fit(*",
    ),
    "Other mixtures of estimator, combiner and forests, which it leaves out too.": (
        *("*.share_forests", "*.combiner == *", "spine.posterior.*:joint"),
    ),
    "A choice that learning.md lets a port do without.": ("spine.learning:shape_examples:*",),
    "A sacrum, the name of a facing, and a lone object's grade, which no rule mentions.": (
        *("layout:*sacrum*", "layout:_side:*", "*:measure_spines:*is_spine"),
    ),
    "Quicker ways to the same sums, which the oracles hold equal.": (
        *("forest.shortlist:*", "*:_blocks:size <= SHORT", "*:random_splits:total.max() <*"),
        *("*:_sums_by_integral:*", "*:_interpolate:image.size *", "*.batches:only:len(rows)"),
    ),
    "Guards against what cannot happen.": (
        "shape.chi_squared:*:x <= 0",
        "*:low < (middle *",
        "*:_joint_range:motion.segment",
    ),
}
LOOSE = ("track_clip",)  # TRACK-ACCURACY lets a port find its poses in any way


class Condition(NamedTuple):
    module: str
    function: str
    text: str
    line: int

    @property
    def name(self) -> str:
        return f"{self.module}:{self.function}:{self.text}"


CONDITIONS: list[Condition] = []
OUTCOMES: dict[int, set[bool]] = defaultdict(set)  # by index in CONDITIONS


def record(index: int, value: Any) -> Any:
    OUTCOMES[index].add(bool(value))
    return value


class Recording(ast.NodeTransformer):
    """Passes each condition of a module through `record`."""

    def __init__(self, module: str) -> None:
        self.module, self.function = module, ""

    def recorded(self, test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            test.values = list(map(self.recorded, test.values))
        elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = self.recorded(test.operand)
        elif self.function and not isinstance(test, ast.Constant):
            CONDITIONS.append(Condition(self.module, self.function, ast.unparse(test), test.lineno))
            arguments = [ast.Constant(len(CONDITIONS) - 1), self.visit(test)]
            return ast.copy_location(ast.Call(ast.Name("_record", ast.Load()), arguments, []), test)
        return test

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self.function = self.function, self.function or node.name
        self.generic_visit(node)
        self.function = outer
        return node

    def visit_If(self, node: ast.If | ast.IfExp | ast.While) -> ast.AST:
        test, node.test = node.test, ast.Constant(None)
        self.generic_visit(node)
        is_check = isinstance(node, ast.If) and isinstance(node.body[-1], ast.Raise)
        node.test = test if is_check else self.recorded(test)
        return node

    visit_IfExp = visit_While = visit_If

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.iter, node.ifs = self.visit(node.iter), list(map(self.recorded, node.ifs))
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        """Outside a test, the last operand is a value and no condition."""
        node.values = [*map(self.recorded, node.values[:-1]), self.visit(node.values[-1])]
        return node


class RecordingLoader(SourceFileLoader):
    """Imports the package with its conditions recorded. It is its own finder."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> Any:
        if spec := name.startswith("spinefit.") and PathFinder.find_spec(name, path):
            spec.loader = cls(name, spec.origin)
        return spec or None

    def exec_module(self, module: Any) -> None:
        tree = Recording(self.name.removeprefix("spinefit.")).visit(ast.parse(self.get_data(self.path)))
        module._record = record
        exec(compile(ast.fix_missing_locations(tree), self.path, "exec"), vars(module))


def one_sided(**filters: Any) -> dict[Condition, bool]:
    """Each condition that has the same value in all the cases that reach it, with that value."""
    sys.meta_path.insert(0, RecordingLoader)
    from spinefit.conformance.real_size import expand
    from spinefit.conformance.registry import OPERATIONS, Selection, select_cases

    cases = [
        case for case in select_cases(Selection(**filters)) if not (case.max_mean_error or case.op in LOOSE)
    ]
    requests = [(case.op, expand(case.input) if case.is_real_size else case.input) for case in cases]
    OUTCOMES.clear()  # making an input tests nothing
    for op, inputs in requests:
        OPERATIONS[op](inputs)
    return {CONDITIONS[index]: True in seen for index, seen in OUTCOMES.items() if len(seen) == 1}


def main(**filters: Any) -> None:
    found = one_sided(**filters)
    problems = [
        f"{each.module}, line {each.line}, in {each.function}: `{each.text}` is {value} in every case"
        for each, value in sorted(found.items())
        if not any(fnmatchcase(each.name, pattern) for patterns in OUTSIDE.values() for pattern in patterns)
    ]
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
