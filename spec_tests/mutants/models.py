from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.spine import learning, lessons


def with_settings(change):
    def changed(given):
        header = given["header"]
        return {"header": header | {"settings": header["settings"] | change(header["settings"])}}

    return changed


def without_clicks_if_all_untrained(given):
    clicked = [level for level, (x, _) in enumerate(given["clicks"]) if x is not None]
    if any(f"level{level}/mean" in given["arrays"] for level in clicked):
        return {}
    return {"clicks": [[None, None]] * len(given["clicks"])}


MUTANTS = [
    with_inputs(
        "constraint-off",
        "fit_model",
        "SPINE-STAGE",
        "The points go to their peaks without the shape model.",
        with_settings(
            lambda old: {"stages": [stage | {"shape_constraint": False} for stage in old["stages"]]}
        ),
    ),
    edited(
        "one-key-for-all-points",
        "train_model",
        "RANDOM-KEYS",
        "Every point draws the same offsets: the key leaves out the point.",
        lessons._tasks,
        "*lesson.label, point), stage)",
        "*lesson.label), stage)",
    ),
    edited(
        "height-from-examples-only",
        "train_model",
        "SPINE-HEIGHT",
        "A level's relative height comes from its examples, not from all training images.",
        learning._plan,
        "relative_height(examples, owner)",
        "relative_height(examples.subset(examples.rows_with(own)), owner)",
    ),
    with_inputs(
        "untrained-clicks-ignored",
        "fit_model",
        "SPINE-LEVELS",
        "If only untrained levels have clicks, every trained level is fitted. The image must be refused.",
        without_clicks_if_all_untrained,
    ),
]
