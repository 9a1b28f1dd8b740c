"""What `challenge score` says of sound programs and of planted mistakes. None of these set its bands."""

from dataclasses import replace

import numpy as np

from spinefit.conformance import challenge
from spinefit.conformance.challenge import read_errors, stored_bands
from tools.challenge_bands import fit, kept, paper_fits, patient, train
from tools.measurements.running import Setup, Tables, of_this_method

OUR_SEEDS, OTHER_SEEDS, PRESET_SEEDS = range(200, 203), range(300, 314), range(2)


def measure(setup: Setup) -> Tables:
    if setup.tiny:
        return {}
    scratch = setup.scratch / "challenge"
    ours, others = (
        [paper_fits(scratch, seed, seeds is OUR_SEEDS) for seed in seeds]
        for seeds in (OUR_SEEDS, OTHER_SEEDS)
    )
    runs = ours + others
    sound = {
        "`paper`, other seeds": [run["end"] for run in ours],
        "`paper`, open choices drawn at random": [run["end"] for run in others],
        "all of those without residuals": [run["no residuals"] for run in runs],
    }
    for preset in ("default", "fast"):
        files = {seed: of_this_method(setup) / f"challenge-{preset}-{seed}.npz" for seed in PRESET_SEEDS}
        sound[f"`{preset}`"] = [
            kept(file, lambda p=preset, s=seed: fit(train(p, s)))["end"] for seed, file in files.items()
        ]
    mistakes = {
        "half a pixel added": [run["end"] + 0.5 for run in runs],
        "one pixel added": [run["end"] + 1 for run in runs],
        "x and y swapped": [run["end"][..., ::-1] for run in runs],
        "the last stage left out": [run["first stage"] for run in runs],
        "no search": [run["start"] for run in runs],
    }
    mistakes |= {
        name: [points] for name, points in kept(scratch / "mistakes.npz", planted_in_the_model).items()
    }
    return {"program": {name: verdicts(fits) for name, fits in (sound | mistakes).items()}}


def planted_in_the_model() -> dict[str, np.ndarray]:
    model, level = train("paper", 400), challenge.LEVELS.index(challenge.JUDGED)
    own = model.level_models[level]

    def with_shape(**changes):
        return replace(model, level_models={level: replace(own, shape=replace(own.shape, **changes))})

    def with_leaves(change):
        def changed(voters):
            arrays = replace(voters.forests.arrays, mean=change(voters.forests.arrays.mean))
            return replace(voters, forests=replace(voters.forests, arrays=arrays))

        return replace(model, voters={key: changed(voters) for key, voters in model.voters.items()})

    unfractured = [
        number for number in challenge.TRAINING_PATIENTS if patient(number).status[level] == "normal"
    ]
    models = {
        "trained on normal vertebrae only": train("paper", 401, patients=unfractured),
        "only three modes kept": with_shape(modes=own.shape.modes[:, :3], variances=own.shape.variances[:3]),
        "an ellipsoid a quarter as wide": with_shape(variances=own.shape.variances / 16),
        "votes of the wrong sign": with_leaves(np.negative),
        "votes with x and y swapped": with_leaves(np.fliplr),
    }
    return {name: fit(each)["end"] for name, each in models.items()}


def verdicts(fits: list[np.ndarray]) -> dict:
    bands = stored_bands()
    readings = [" and ".join(f"`{each.name}`" for each in read_errors(points, bands)) for points in fits]
    return {
        "passed": f"{readings.count('')} of {len(fits)}",
        "readings": ", ".join(each for each in dict.fromkeys(readings) if each),
    }
