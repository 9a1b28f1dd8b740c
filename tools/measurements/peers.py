"""Our presets beside other methods, on the same splits and on one core."""

import json
import sys

from tools.measurements.outlining import TRIPLET_POINTS, accuracy_by_set, lumbar_model, search_time
from tools.measurements.running import TIMED_SET, Setup, Tables, baselines, data_set, emptied, run

# Each peer's sets. The U-Net needs clicks, and the script of the others needs every vertebra in every image.
PEERS = {
    "network": ("the U-Net", ("lumbar_mri", "lateral_spine")),
    "dlib": ("dlib's shape predictor", ("lumbar_mri", "lateral_spine", "cephalograms")),
    "start": ("the start, with no search", ("lumbar_mri", "lateral_spine", "cephalograms")),
}
TINY_STEPS = 2


def measure(setup: Setup) -> Tables:
    errors, times = {}, {}
    for preset in ("default", "fast"):
        scores, model = accuracy_by_set(setup, preset), lumbar_model(setup, preset)
        errors[f"`{preset}`"] = {f"{name}, {s['unit']}": s["mean error"] for name, s in scores.items()}
        # Ours are timed afresh, so that the machine is in the same state as for the peers.
        times[f"`{preset}`"] = timed(*search_time(setup, model), model.cost.cpu_seconds)
    for peer, (title, names) in PEERS.items():
        scores = {name: run_peer(setup, peer, name) for name in names}
        errors[title] = {f"`{name}`, {s['unit']}": s["mean"] for name, s in scores.items()}
        if peer != "start":
            own = scores[TIMED_SET]
            if peer == "network":  # its time does not depend on its weights, so it too is timed afresh
                own = peer_figures(setup, peer, TIMED_SET, briefly=True) | {"train_cpu_s": own["train_cpu_s"]}
            milliseconds = own.get("search_ms_per_vertebra") or own["search_ms_per_model"]
            times[title] = timed(milliseconds, own["C"], own.get("train_cpu_s", ""))
    return {"mean error": errors, f"time on `{TIMED_SET}`": times}


def timed(milliseconds: float, baseline: float, training: float | str) -> dict:
    return {
        "a vertebra, one core, ms": milliseconds,
        "against C": milliseconds / baseline,
        "training, CPU s": training,
    }


def run_peer(setup: Setup, peer: str, name: str) -> dict:
    """`peer_figures`, which are kept, since training is slow."""
    kept = setup.scratch / f"peer-{peer}-{name}.json"
    if not kept.exists():
        kept.write_text(json.dumps(peer_figures(setup, peer, name, setup.tiny)))
    return json.loads(kept.read_text())


def peer_figures(setup: Setup, peer: str, name: str, briefly: bool) -> dict:
    """What the peer's script prints, and the baseline C from straight after."""
    folder, out = data_set(setup, name), emptied(setup.scratch / f"peer-{peer}-{name}")
    steps = [TINY_STEPS] * briefly
    script, *arguments = (
        ("network.py", folder, out, *steps) if peer == "network" else ("peers.py", folder, peer, out)
    )
    printed = run(setup.peer_python or sys.executable, "-B", setup.bench / script, *arguments, threads=1)
    return json.loads(printed) | {"C": baselines(setup, TRIPLET_POINTS)[0]}
