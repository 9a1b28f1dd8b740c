"""The source of a new adapter, in which every operation is a stub that answers "unsupported"."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Template

from spinefit.conformance import SUITE_VERSION
from spinefit.conformance.cases import Case
from spinefit.conformance.registry import OPERATIONS

PYTHON = Template('''\
"""An adapter for `spinefit verify`, suite $suite. Run it with: spinefit verify -- python adapter.py

docs/spec/operations.md gives each operation's inputs and outputs. Replace a stub's last line, as in:

    return {"squared": sum(value**2 / variance for value, variance in zip(b, variances))}

Inputs are lists and dicts, with None for NaN and strings for 64-bit keys. Outputs may hold numpy arrays.
"""

import contextlib
import json
import math
import sys
import traceback

OPERATIONS = {}


def operation(function):
    OPERATIONS[function.__name__] = function
    return function


$stubs
def plain(value):
    """JSON has neither numpy's arrays nor NaN."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def answer(request):
    if request["op"] not in OPERATIONS:
        return {"unsupported": True}
    try:
        with contextlib.redirect_stdout(sys.stderr):  # only answers may go to stdout
            return {"output": plain(OPERATIONS[request["op"]](**request["input"]))}
    except NotImplementedError:
        return {"unsupported": True}
    except Exception as error:
        traceback.print_exc()
        return {"error": repr(error)}


if __name__ == "__main__":
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **answer(request)}), flush=True)
''')

CPP = Template("""\
// An adapter for `spinefit verify`, suite $suite. It needs nlohmann/json (on Debian, nlohmann-json3-dev).
//
//     c++ -std=c++17 -O2 adapter.cpp -o adapter && spinefit verify -- ./adapter
//
// docs/spec/operations.md gives each operation's inputs and outputs. Replace a stub's body, as in:
//
//     const std::vector<double> b = in.at("b"), variances = in.at("variances");
//     double squared = 0;
//     for (size_t i = 0; i < b.size(); i++) squared += b[i] * b[i] / variances[i];
//     return {{"squared", squared}};
//
// An input of null stands for NaN, and an output of NaN is written as null. 64-bit keys are strings, for
// std::stoull and std::to_string. Only answers may go to std::cout: log to std::cerr.
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

using json = nlohmann::json;

struct Unsupported {};

namespace operations {

$stubs
const std::map<std::string, json (*)(const json&)> by_name = {
$table
};

}  // namespace operations

json answer(const json& request) {
  const auto found = operations::by_name.find(request.at("op").get<std::string>());
  try {
    if (found == operations::by_name.end()) throw Unsupported{};
    return {{"output", found->second(request.at("input"))}};
  } catch (const Unsupported&) {
    return {{"unsupported", true}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}};
  }
}

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    const json request = json::parse(line);
    json reply = answer(request);
    reply["id"] = request.at("id");
    std::cout << reply.dump() << std::endl;
  }
}
""")


def _python_stub(op: str, about: str) -> str:
    parameters = inspect.signature(OPERATIONS[op].function).parameters.values()
    inputs = ", ".join(each.name + ("" if each.default is each.empty else "=None") for each in parameters)
    body = textwrap.indent(f'"""{about}\n"""\nraise NotImplementedError', "    ")
    return f"@operation\ndef {op}({inputs}):\n{body}\n\n"


def _cpp_stub(op: str, about: str) -> str:
    comment = textwrap.indent(about, "// ")
    return f"{comment}\njson {op}([[maybe_unused]] const json& in) {{\n  throw Unsupported{{}};\n}}\n"


@dataclass(frozen=True)
class Language:
    file_name: str
    template: Template
    stub: Callable[[str, str], str]  # of an operation's name and description


LANGUAGES = {
    "python": Language("adapter.py", PYTHON, _python_stub),
    "cpp": Language("adapter.cpp", CPP, _cpp_stub),
}


def adapter_source(language: Language, cases: Sequence[Case]) -> str:
    """With a stub for each operation that has one of these cases."""
    ops = list(dict.fromkeys(case.op for case in cases))
    stubs = (language.stub(op, _describe([case for case in cases if case.op == op])) for op in ops)
    table = "\n".join(f'    {{"{op}", {op}}},' for op in ops)
    return language.template.substitute(suite=SUITE_VERSION, stubs="\n".join(stubs), table=table)


def _describe(cases: Sequence[Case]) -> str:
    operation = OPERATIONS[cases[0].op]
    names = {
        "In": inspect.signature(operation.function).parameters,
        "Out": [name for case in cases for name in case.output_names],
        "Rules": [rule for case in cases for rule in case.rules],
    }
    lines = [f"{operation.equation[0].upper()}{operation.equation[1:]}. Start with the case {cases[0].id}."]
    lines += [
        textwrap.fill(f"{label}: {', '.join(dict.fromkeys(each))}.", 100, break_on_hyphens=False)
        for label, each in names.items()
    ]
    return "\n".join(lines)
