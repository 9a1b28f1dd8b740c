"""What the sections share: running and timing commands, and keeping models."""

import csv
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

from spinefit.files.outputs.ledger import digest_of, file_digest

Tables = dict[str, dict[str, dict]]  # by title, row and column

ROOT = Path(__file__).resolve().parents[2]
SPINEFIT = (sys.executable, "-m", "spinefit")
CORES = 2
TIMED_SET = "lumbar_mri"
TINY_ROWS = 8
TINY_SETTINGS = """
stage = {n_trees = 1, n_samples = 100, n_pool = 20, n_feat = 5, n_poses = 8}
finder = {n_trees = 1, n_samples = 300, n_pool = 20, n_feat = 5, n_poses = 8}
level_finder = {n_trees = 1, n_samples = 300, n_pool = 20, n_feat = 5, n_poses = 8}
"""


@dataclass(frozen=True)
class Setup:
    """tiny: few images and small forests, whose figures mean nothing."""

    data: Path
    bench: Path
    scratch: Path
    swallow_outline: Path | None = None
    tiny: bool = False
    peer_python: Path | None = None


@dataclass(frozen=True)
class Cost:
    """peak_mb: the resident memory of all processes together, sampled ten times a second."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Trained:
    """forest_seconds: the baseline S, taken straight after a training on TIMED_SET."""

    path: Path
    cost: Cost
    forest_seconds: float | None


def run(*command: object, threads: int | None = None) -> str:
    variables = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=ROOT, env=variables)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def bench(setup: Setup, script: str, *arguments: object) -> dict:
    """What one of the independent scripts prints."""
    return json.loads(run(sys.executable, "-B", setup.bench / script, *arguments) or "{}")


def baselines(setup: Setup, n_points: int) -> tuple[float, float]:
    """C in ms, for a model of so many points, and S in seconds."""
    figures = bench(setup, "speed.py", n_points)
    return figures["search_ms_per_model"], figures["train_s_per_forest"]


def spinefit(*arguments: object) -> Cost:
    return cost_of(*SPINEFIT, *arguments)


def cost_of(*command: object) -> Cost:
    """Run a command as the shell would."""
    finished, sizes = threading.Event(), [0]

    def sample() -> None:
        while not finished.wait(0.1):
            with suppress(psutil.Error):
                sizes.append(sum(each.memory_info().rss for each in psutil.Process().children(True)))

    threading.Thread(target=sample, daemon=True).start()
    before, start = os.times(), time.perf_counter()
    run(*command)
    seconds, after = time.perf_counter() - start, os.times()
    finished.set()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu, max(sizes) / 1e6)


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def of_this_method(setup: Setup) -> Path:
    """A folder for what is too dear to repeat, named for the source that decides a model."""
    source = ROOT / "reference/spinefit"
    files = sorted(
        path for part in ("shape", "forest", "clm", "spine") for path in source.glob(f"{part}/**/*.py")
    )
    folder = setup.scratch / f"method-{digest_of(*map(file_digest, files))[:8]}"
    folder.mkdir(exist_ok=True)
    return folder


def config_option(setup: Setup, settings: str = "") -> tuple[object, ...]:
    if not (setup.tiny or settings):
        return ()
    path = setup.scratch / "settings.toml"
    path.write_text(TINY_SETTINGS if setup.tiny else settings)
    return "--config", path


def trained(setup: Setup, folder: Path, preset: str) -> Trained:
    """The model of folder/train.csv."""
    path = of_this_method(setup) / f"{folder.name}-{preset}.npz"
    record = path.with_suffix(".json")
    if not record.exists():
        options = "--preset", preset, "--jobs", CORES, *config_option(setup)
        cost = spinefit("train", folder / "train.csv", "--out", path, *options)
        forest_seconds = baselines(setup, 1)[1] if folder.name == TIMED_SET else None
        record.write_text(json.dumps([asdict(cost), forest_seconds]))
    cost, forest_seconds = json.loads(record.read_text())
    return Trained(path, Cost(**cost), forest_seconds)


def data_set(setup: Setup, name: str, without_centres: str = "") -> Path:
    """The set's manifests and layout, copied to the scratch folder. without_centres: train or test."""
    source = setup.data / name
    folder = emptied(
        setup.scratch / "sets" / (f"{name}-{without_centres}-unclicked" if without_centres else name)
    )
    for split in ("train", "test"):
        rows = read_rows(source / f"{split}.csv")[: TINY_ROWS if setup.tiny else None]
        for row in rows:
            row |= {column: source / row[column] for column in row.keys() & {"image", "points", "centres"}}
            if split == without_centres:
                del row["centres"]
        write_rows(folder / f"{split}.csv", rows)
    for layout in source.glob("layout.toml"):
        shutil.copyfile(layout, folder / layout.name)
    return folder


def read_rows(path: Path) -> list[dict]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path: Path, rows: Iterable[dict]) -> None:
    rows = list(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
