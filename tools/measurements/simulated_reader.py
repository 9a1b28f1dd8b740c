"""The work that `review` saves: a simulated reader outlines a set's training images from nothing.

The reader knows the true points, and sends the server what the page would. It clicks with the set's own noisy
centres, drags each point that is too far off onto its true place, and waits for each training to end.
"""

import shutil
from collections import Counter

import numpy as np

from spinefit.editing.placing import nearest_level
from spinefit.layout import Layout
from spinefit.studies.annotated import load_annotated
from tools.measurements.running import CORES, Setup, Tables, config_option, data_set, emptied
from tools.review_driver import Client, review_command

TOLERANCE = 0.1  # of a vertebra's height: a point that is further off is dragged
MISPLACED = 0.5  # and a centre that is this far off is on the wrong bone
MOST_CLICKS = 3  # on a misplaced spine, before the reader drags it instead
COLUMNS = ("clicks", "drags", "keys")


def measure(setup: Setup) -> Tables:
    source = data_set(setup, "lateral_spine")
    annotated, folder = load_annotated(source / "train.csv"), emptied(setup.scratch / "simulated-reader")
    layout, images = annotated.study.layout, emptied(folder / "images")
    for number, row in enumerate(annotated.study.outlined_rows):
        shutil.copyfile(row.image, images / f"{number}{row.image.suffix}")
    usual_facing, efforts = layout.facing(annotated.examples.points), []
    options = "--layout", source / "layout.toml", "--jobs", CORES, *config_option(setup)
    with review_command(images, "--out", folder / "out", *options) as client:
        for n_checked in range(len(annotated.cases)):
            client.wait_until(lambda status, done=n_checked: _is_idle(status, done), seconds=3600)
            index = client.ask("overview")["order"][0]
            efforts.append(
                outline(
                    client,
                    index,
                    layout,
                    annotated.examples.points[index],
                    annotated.examples.centres[index],
                    usual_facing,
                )
            )
            print(index, dict(efforts[-1]), flush=True)
        client.ask("finish", {})
    stretches = {
        "First 3": efforts[:3],
        "Next 10": efforts[3:13],
        "The rest": efforts[13:],
    }
    rows = {}
    for name, own in stretches.items():
        total, by_hand = sum(own, Counter()), layout.n_points * len(own)
        rows[name] = {column: total[column] for column in COLUMNS} | {
            "a click for each corner": by_hand,
        }
    return {"images": rows}


def _is_idle(status: dict, n_checked: int) -> bool:
    model = status["model"]
    if model["problem"]:
        raise RuntimeError(model["problem"])
    return "unread" not in status["counts"] and n_checked < model["nextAt"] and not status["toPredict"]


def outline(
    client: Client, index: int, layout: Layout, true: np.ndarray, centres: np.ndarray, facing: str
) -> Counter:
    """Finish one image. Choosing a level counts as a click, unless the page has chosen it."""
    effort, last = Counter(), len(layout.vertebrae) - 1
    heights = np.array([vertebra.heights(true).mean() for vertebra in layout.vertebrae])

    def edit(cost: dict, action: str, **arguments: object) -> np.ndarray:
        effort.update(cost)
        view = client.edit(index, action, facing=facing, **arguments)
        return np.array([point or (np.nan, np.nan) for point in view["points"]])

    def place(level: int, cost: dict) -> np.ndarray:
        return edit(cost, "place", level=level, at=centres[level].tolist())

    def misses(points: np.ndarray, step: int = 0) -> np.ndarray:
        """How far each centre is from the truth, were the names shifted by this step."""
        return (
            np.linalg.norm(np.roll(layout.centres(points), step, axis=0) - layout.centres(true), axis=1)
            / heights
        )

    points = edit({}, "predict")
    has_model = bool(layout.present(points).any())
    for level in () if has_model else (0, last):
        if not layout.present(points)[level]:
            points = place(level, {"clicks": 1})
    for step in (-1, 1) if has_model else ():
        if (misses(points, step) < MISPLACED).mean() > 0.5:
            points = edit({"keys": 1}, "shift", amount=step)
    for _ in range(MOST_CLICKS * has_model):
        if (misses(points) > MISPLACED).any():
            level = int(np.nanargmax(misses(points)))
            named = nearest_level(layout, points, centres[level]) != level  # or else a double click will do
            points = place(level, {"clicks": 2, "keys": int(named)})
    while not (present := layout.present(points)).all():
        points = place(int(present.argmin()), {"clicks": 2})
    if layout.facing(points) != layout.facing(true):
        points = edit({"keys": 1}, "flip")

    allowed = np.empty(layout.n_points)
    for vertebra, height in zip(layout.vertebrae, heights, strict=True):
        allowed[list(vertebra.outline)] = TOLERANCE * height
    while ((errors := np.linalg.norm(points - true, axis=1) / allowed) > 1).any():
        own = next(list(v.outline) for v in layout.vertebrae if errors[list(v.outline)].max() > 1)
        worst = own[errors[own].argmax()]
        points = edit({"drags": 1}, "drag", point=worst, at=true[worst].tolist())
    edit({"keys": 1}, "accept")
    return effort
