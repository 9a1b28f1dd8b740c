"""From a stored real-size case, which is a recipe and a digest, to an ordinary request and output."""

from dataclasses import replace

from spinefit.conformance.cases import Case
from spinefit.conformance.comparison import is_output
from spinefit.conformance.digests import is_digest
from spinefit.conformance.generators import expand
from spinefit.conformance.registry import OPERATIONS
from spinefit.conformance.wire import Plain, encode
from spinefit.errors import InputError


def full_input(case: Case) -> Plain:
    """What an adapter is sent."""
    return dict(encode(expand(case.input))) if case.is_real_size else case.input


def request_of(case: Case) -> Plain:
    return {"id": case.id, "op": case.op, "input": full_input(case)}


def with_full_output(case: Case) -> Case:
    """The case with every number of its output, so that an answer is judged as in any other case.

    We work the output out again, and trust it only if it fits the stored digest.
    """
    if not is_digest(case.output):
        return case.with_output(encode(expand(case.output))) if case.is_real_size else case
    operation = OPERATIONS[case.op]
    output = operation(expand(case.input))
    if not is_output(operation, case, case.output, output):
        raise InputError(
            f"{case.id}: this installation of spinefit does not reproduce the stored answer, so it cannot"
            " judge yours; reinstall it, or skip the case"
        )
    return case.with_output({name: output[name] for name in case.output_names})


def in_full(case: Case) -> Case:
    """The case with every number of its input and its output."""
    return replace(with_full_output(case), input=full_input(case))
