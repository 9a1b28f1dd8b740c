"""Other methods, on the same splits as ours and on one core."""

import json
import sys

from tools.measurements.outlining import PRESETS, TRIPLET_POINTS, costs, search_time
from tools.measurements.running import TIMED_SET, Setup, Tables, baselines, data_set, emptied, run

# Each peer's sets. The U-Net needs clicks, and the script of the others needs every vertebra in every image.
PEERS = {
    "network": ("the U-Net", ("lumbar_mri", "lateral_spine")),
    "dlib": ("dlib", ("lumbar_mri", "lateral_spine", "cephalograms")),
    "start": ("no search", ("lumbar_mri", "lateral_spine", "cephalograms")),
}
TINY_STEPS = 2


def measure(setup: Setup) -> Tables:
    errors = {}
    for peer, (title, names) in PEERS.items():
        scores = {name: run_peer(setup, peer, name) for name in names}
        errors[title] = {f"`{name}`, {score['unit']}": score["mean"] for name, score in scores.items()}
    network, dlib = (run_peer(setup, peer, TIMED_SET) for peer in ("network", "dlib"))
    errors["the U-Net"]["training, CPU s"] = network["train_cpu_s"]
    errors["dlib"] |= search_time(dlib["search_ms_per_model"], dlib["C"])
    return {"mean error of other methods": errors}


def speed(setup: Setup) -> Tables:
    """Ours beside the U-Net in one run. Its time does not depend on its weights, so it is hardly trained."""
    rows = {f"`{preset}`": costs(setup, preset) for preset in PRESETS}
    network = peer_figures(setup, "network", TIMED_SET, briefly=True)
    rows["the U-Net"] = search_time(network["search_ms_per_vertebra"], network["C"])
    return {f"on `{TIMED_SET}`": rows}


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
