"""List the inputs and settings that a port could ignore, and still pass: python -m tools.golden.inputs.

To ignore a setting is to use one value in its place. So for each value that it has in some case of an
operation, and for its default, another case must fail if it is given that value. An array must fail some case
if all its entries are made equal.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any

import numpy as np

from spinefit.clm.stage import Stage
from spinefit.conformance.cases import Case, read_cases
from spinefit.conformance.comparison import difference, shown
from spinefit.conformance.operation import encode
from spinefit.conformance.real_size import in_full
from spinefit.conformance.registry import OPERATIONS
from spinefit.spine.settings import Settings

DEFAULTS = encode(asdict(Stage()) | asdict(Settings(())))
LISTED_SETTINGS = ("windows", "cells", "size", "factor", "shift")
WHOLE = ("layout", "vertebra", "splits", "firsts", "forests", "patients", "flagged")  # not taken apart
SHAPES = "variance_kept borrowed_variance added_variance"
FORESTS = "w_frame n_feat n_min max_depth epsilon splitter"
SAMPLES = "n_samples n_poses scale_jitter angle_jitter fracture_rate"
SEARCH = "step voting shape_constraint windows vote_doubt residual fracture_weight severe_fractures"
# What an operation is sent but need not read. For each reason: operations, and the ends of parts' names.
IDLE = {
    "A value travels whole, though this step needs only a part of it.": {
        "shape_instance project_shape fit_shape update_points": "model.variances",
        "project_shape": "model.mean",  # the modes are orthogonal to it
        "locate_points reference_image cast_votes fractured_image": "frame.mean",
        "accumulate_votes cast_votes": "n_trees",
        "align_mesh track_surfaces": "triangles",
        "estimate_shapes climb_shapes weigh_fractures": "place.*",
        "shrink_factor": "header.* level/modes voters/* normal_ratios",
    },
    "A model records how it was trained, and holds what only flags and grades need.": {
        "fit_model fit_posterior": f"{SHAPES} {FORESTS} {SAMPLES} settings.click_error seed n_images"
        " held_back chain format_version normal_ratios calibration/[!s]* calibration/stray_support",
    },
    "A training is given the search's settings too, and these outputs show only a part of the model.": {
        "train_model": f"{SEARCH} r_t k_r variance_kept",
        "train_posterior": f"{SEARCH} {SHAPES} fracture_prior",
        "train_levels": "stages.* images",
    },
    "The operation is that of one method, and other operations test the others.": {
        "fit_model train_model train_and_fit train_random_forest": "estimator combiner splitter",
        "fit_posterior train_levels train_posterior": "estimator combiner share_forests r_t k_r",
        "track_clip": "method",
    },
    "It joins a training to a fit, and `train_model` tests these in the same training.": {
        "train_and_fit": f"{FORESTS} {SAMPLES} w_patch d_max n_trees n_pool cells contrast_radius",
    },
}


def changed(value: Any, change: Callable[[str, Any], Any], name: str = "") -> Any:
    """A plain input with `change` applied to each named part. Levels and stages share their parts' names."""
    if name.rpartition(".")[2] in WHOLE:
        return change(name, value)
    if isinstance(value, dict) and "values" in value:  # a stored array
        return value | {"values": change(name, value["values"])}
    if isinstance(value, dict):
        names = {key: re.sub(r"^(level|voters|)[\d.]+", r"\1", key) for key in value}
        return {key: changed(item, change, f"{name}.{names[key]}".strip(".")) for key, item in value.items()}
    if isinstance(value, list) and (not value or isinstance(value[0], dict)):
        return [changed(item, change, name) for item in value]
    return change(name, value)


def parts_of(inputs: dict[str, Any]) -> dict[str, list[Any]]:
    """Each named part of an input, such as `stage.d_max`, with all its values."""
    parts: dict[str, list[Any]] = {}
    changed(inputs, lambda name, value: parts.setdefault(name, []).append(value))
    return parts


def levelled(array: Any, pick: Callable[[list[Any]], Any]) -> Any:
    """The array with one value in place of all its entries."""
    if array and isinstance(array[0], list) and len({len(each) for each in array}) > 1:
        return [levelled(each, pick) for each in array]
    entries = np.array(array, object)
    known = [each for each in entries.flat if each is not None]
    return np.full(entries.shape, pick(known), object).tolist() if known else array


def is_idle(op: str, name: str) -> bool:
    ends = (
        end for why in IDLE.values() for ops, own in why.items() if op in ops.split() for end in own.split()
    )
    return any(fnmatchcase(f".{name}", f"*.{end}") for end in ends)


def ignorable(op: str) -> Iterator[str]:
    """Each part of the operation's input that no case holds a port to, with what could stand in for it."""
    cases, operation = read_cases(op), OPERATIONS[op]
    full = cache(lambda index: in_full(cases[index]))
    order = sorted(range(len(cases)), key=lambda k: bool(cases[k].is_real_size or cases[k].max_mean_error))

    def fails(case: Case, name: str, stand_in: Callable[[Any], Any]) -> bool:
        inputs = changed(case.input, lambda each, value: stand_in(value) if each == name else value)
        with suppress(Exception), np.errstate(all="ignore"):
            return inputs != case.input and bool(difference(operation, case, operation(inputs)))
        return True

    def is_caught(name: str, stand_in: Callable[[Any], Any]) -> bool:
        index = next((index for index in order if fails(full(index), name, stand_in)), None)
        if index is not None and not cases[index].is_real_size:
            order.sort(key=lambda each: each != index)  # it may well catch the next one too
        return index is not None

    small = [parts_of(case.input) for case in cases if not case.is_real_size]
    given = {name for case in cases for name in case.input}
    yield from (f"{name} is in no case" for name in operation.inputs.keys() - given)
    for name in dict.fromkeys(name for own in small for name in own if not is_idle(op, name)):
        values, last = [value for own in small for value in own.get(name, [])], name.rpartition(".")[2]
        if any(isinstance(value, list) for value in values) and last not in (*LISTED_SETTINGS, *WHOLE):
            if not any(is_caught(name, partial(levelled, pick=pick)) for pick in (max, lambda _: 0)):
                yield f"{name} could have equal entries"
            continue
        if name.startswith("training."):  # a training takes long, so only the commonest value is tried
            values = [max(values, key=values.count)]
        for value in {str(each): each for each in (*values, DEFAULTS.get(last, values[0]))}.values():
            if not is_caught(name, lambda _, value=value: value):
                yield f"{name} could always be {shown(value)}"


if __name__ == "__main__":
    sys.exit("\n".join(f"{op}: {each}" for op in sys.argv[1:] or OPERATIONS for each in ignorable(op)) or 0)
