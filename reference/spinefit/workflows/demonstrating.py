"""The whole product on phantoms: train, fit, score, track and reconstruct."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path

import tomli_w

from spinefit.arguments import checks_arguments
from spinefit.errors import MissingExtraError
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_text
from spinefit.parallel import Progress, no_progress, workers
from spinefit.results.updating import StudyResults
from spinefit.workflows.comparing import tracking_demo
from spinefit.workflows.evaluating import Evaluation, evaluate
from spinefit.workflows.fitting import fit
from spinefit.workflows.phantom_sets import write_phantom_set, write_radiographs, write_unannotated
from spinefit.workflows.reconstructing import Reconstruction, reconstruct
from spinefit.workflows.track_outputs import Tracking
from spinefit.workflows.training import TrainingResult, train

LEVELS = ("T12", "L1", "L2", "L3")
TRAINING_PATIENTS, TEST_PATIENTS = range(24), range(24, 32)
FRACTURE_RATE = 0.25
SMALL_SETTINGS = {"find_spine": False, "stage": {"n_trees": 4, "n_samples": 1500, "n_pool": 300}}


@dataclass(frozen=True)
class Demo:
    """reconstruction: None without the `mesh` extra. notes: what was left out, and how to get it."""

    folder: Path
    training: TrainingResult
    fitting: StudyResults
    evaluation: Evaluation
    tracking: Tracking
    reconstruction: Reconstruction | None
    notes: tuple[str, ...]


@checks_arguments
def demo(
    out: Path | str = "spinefit-demo",
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Demo:
    """out/data is a template for a user's own data: manifests, a layout, images, points and clicks.

    out/images.csv lists the same images with no annotations, to practise `review` on.
    out/xrays has simulated radiographs, for the built-in model.
    """
    out = Path(out)
    model, train_csv, test_csv = out / "model.npz", out / "data" / "train.csv", out / "data" / "test.csv"
    config, unannotated = out / "small.toml", out / "images.csv"
    with open_folder(out) as folder, workers(jobs, executor) as pool:
        folder.reserve(
            each.relative_to(out).as_posix() for each in (model, config, unannotated, train_csv, test_csv)
        )
        write_text(folder.staging / config.name, tomli_w.dumps(SMALL_SETTINGS))
        folder.commit()
        write_phantom_set(train_csv, TRAINING_PATIENTS, LEVELS, fracture_rate=FRACTURE_RATE)
        write_phantom_set(test_csv, TEST_PATIENTS, LEVELS, fracture_rate=FRACTURE_RATE)
        write_radiographs(out / "xrays", range(4))
        write_unannotated(folder.staging / unannotated.name, [train_csv, test_csv], out)
        staged = folder.staging / model.name
        training = train(train_csv, staged, preset="fast", config=config, executor=pool, progress=progress)
        training = replace(training, path=model)
        folder.commit()
        fitting = fit(model, test_csv, out / "fits", progress=progress)
        tracking = tracking_demo(out, progress)
    try:
        reconstruction, notes = reconstruct(tracking.folder, out / "spine.glb", progress=progress), []
    except MissingExtraError as error:
        reconstruction, notes = None, [str(error)]
    return Demo(
        out, training, fitting, evaluate(test_csv, fitting.folder), tracking, reconstruction, tuple(notes)
    )
