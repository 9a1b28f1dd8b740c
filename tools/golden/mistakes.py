"""Store what each mutant answers, from which `verify` names a port's mistake."""

from collections.abc import Iterator
from pathlib import Path

from spinefit.conformance.cases import MISTAKES, Case, indented_json, read_cases, read_mistakes
from spinefit.conformance.comparison import difference, is_output
from spinefit.conformance.operation import Operation, Plain, to_line
from spinefit.conformance.real_size import in_full
from spinefit.files.outputs.writing import write_text
from tools.golden.mutant import Mutant
from tools.golden.recipe import digest_of, shortened

LONGEST_ANSWER = 1200  # characters; a longer one is stored as a digest


def store_mistakes(operation: Operation, mutants: list[Mutant], folder: Path) -> Iterator[str]:
    """Write an operation's file of mistakes, and yield what is wrong with its mutants."""
    cases, mistakes = [in_full(case) for case in read_cases(operation.name, folder)], {}
    stored = {mistake.name: mistake.answers for mistake in read_mistakes(operation.name, folder)}
    for mutant in mutants:
        answers = dict(_wrong_answers(operation, mutant, cases, stored.get(mutant.name, {})))
        if not any(answers.values()):
            yield f"no case of {operation.name} catches the mutant {mutant.name}"
            continue
        mistakes[mutant.name] = {"rule": mutant.rule, "description": mutant.description, "answers": answers}
        if mutant.real_size:
            mistakes[mutant.name]["real_size"] = True
    file = folder / MISTAKES / f"{operation.name}.json"
    if mistakes:
        write_text(file, indented_json(mistakes, depth=3) + "\n")
    else:
        file.unlink(missing_ok=True)


def _wrong_answers(
    operation: Operation, mutant: Mutant, cases: list[Case], stored: dict[str, Plain | None]
) -> Iterator[tuple[str, Plain | None]]:
    for case in filter(mutant.mistake.was_tried_on, cases):
        answer, old = mutant(case.input), stored.get(case.name)
        if answer is None:
            yield case.name, None
        elif not difference(operation, case, answer):
            continue
        elif old and is_output(operation, case, old, answer):
            yield case.name, old  # so that another machine's last digits change nothing
        else:
            answer = {name: answer[name] for name in case.output}
            if len(to_line(answer)) > LONGEST_ANSWER:
                yield case.name, digest_of(operation, answer)
            else:
                yield case.name, shortened(answer) if operation.tolerance else answer
