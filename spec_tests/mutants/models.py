from spec_tests.mutants.mutant import edited, with_inputs
from spinefit.spine import lessons


def with_settings(change):
    def changed(given):
        header = given["header"]
        return {"header": header | {"settings": header["settings"] | change(header["settings"])}}

    return changed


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
]
