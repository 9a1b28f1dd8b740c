"""The source of a new adapter, in which every operation is a stub that answers "unsupported"."""

import textwrap
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from spinefit.conformance import SUITE_VERSION
from spinefit.conformance.cases import Case, read_cases
from spinefit.conformance.registry import OPERATIONS
from spinefit.errors import InputError


def _python_stub(op: str, about: str) -> str:
    always = set.intersection(*(set(case.input) for case in read_cases(op)))
    inputs = ", ".join(name if name in always else f"{name}=None" for name in OPERATIONS[op].inputs)
    body = textwrap.indent(f'"""{about}\n"""\nraise NotImplementedError', "    ")
    return f"@operation\ndef {op}({inputs}):\n{body}\n\n"


def _cpp_stub(op: str, about: str) -> str:
    comment = textwrap.indent(about, "// ")
    return f"{comment}\njson {op}([[maybe_unused]] const json& in) {{\n  throw Unsupported{{}};\n}}\n"


LANGUAGES = {"python": ("adapter.py", _python_stub), "cpp": ("adapter.cpp", _cpp_stub)}


def adapter_source(language: str, cases: Sequence[Case]) -> tuple[str, str]:
    """The file's name and text, with a stub for each operation that has one of these cases."""
    if language not in LANGUAGES:
        raise InputError(f"the language must be {' or '.join(LANGUAGES)}, not {language!r}")
    name, stub = LANGUAGES[language]
    template = Template((files(__package__) / "templates" / f"{name}.in").read_text(encoding="utf-8"))
    ops = list(dict.fromkeys(case.op for case in cases))
    stubs = (stub(op, _describe([case for case in cases if case.op == op])) for op in ops)
    table = "\n".join(f'    {{"{op}", {op}}},' for op in ops)
    return name, template.substitute(suite=SUITE_VERSION, stubs="\n".join(stubs), table=table)


def _describe(cases: Sequence[Case]) -> str:
    operation = OPERATIONS[cases[0].op]
    names = {
        "In": operation.inputs,
        "Out": [name for case in cases for name in case.output_names],
        "Rules": [rule for case in cases for rule in case.rules],
    }
    lines = [f"{operation.equation[0].upper()}{operation.equation[1:]}. Start with the case {cases[0].id}."]
    lines += [
        textwrap.fill(f"{label}: {', '.join(dict.fromkeys(each))}.", 100, break_on_hyphens=False)
        for label, each in names.items()
    ]
    return "\n".join(lines)
