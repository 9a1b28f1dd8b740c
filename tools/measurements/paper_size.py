"""The `paper` preset at the size of the paper's own data, on the DXA phantom."""

import json
import sys

from spinefit.workflows.phantom_sets import write_phantom_set
from tools.measurements.outlining import against
from tools.measurements.running import TINY_ROWS, Setup, Tables, baselines, run, trained

BENCHMARKS = "spec_tests/benchmarks/test_outlining_core.py"
TRIPLET_POINTS, N_IMAGES = 123, 320


def speed(setup: Setup) -> Tables:
    report = setup.scratch / "benchmarks.json"
    run(sys.executable, "-m", "pytest", BENCHMARKS, "--benchmark-only", f"--benchmark-json={report}")
    seconds = {each["name"]: each["stats"]["median"] for each in json.loads(report.read_text())["benchmarks"]}
    search_ms, forest_seconds = baselines(setup, TRIPLET_POINTS)
    voting = {
        f"second-stage {name.partition('[')[2].partition('-')[0]} voting, ms; against C": time
        for name, time in seconds.items()
        if name.startswith("test_second_stage_voting")
    }
    searches = {
        "the whole two-stage search, ms; against C": seconds["test_search_time_of_one_model"]
    } | voting
    rows = {name: against(1000 * time, search_ms) for name, time in searches.items()}
    rows["growing a forest, features included, s; against S"] = against(
        seconds["test_train_one_forest"], forest_seconds
    )
    return {f"`paper`, a model of {TRIPLET_POINTS} points, one core": rows}


def memory(setup: Setup, preset: str) -> Tables:
    folder, count = setup.scratch / "sets/phantom", TINY_ROWS if setup.tiny else N_IMAGES
    if not (folder / "train.csv").exists():
        write_phantom_set(folder / "train.csv", range(count))
    model = trained(setup, folder, preset)
    figures = {
        "peak of all processes, MB": model.cost.peak_mb,
        "training, CPU s": model.cost.cpu_seconds,
        "model, MB": model.path.stat().st_size / 1e6,
    }
    return {f"ten levels of {count} phantom images, two cores": {f"`{preset}`": figures}}
