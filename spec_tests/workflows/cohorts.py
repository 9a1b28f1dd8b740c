"""Studies of outlines alone, with known heights."""

from pathlib import Path

import numpy as np

from spinefit.files.landmarks.layouts import LAYOUT_NAME, scheme_layout, write_layout
from spinefit.files.landmarks.pts import write_pts
from spinefit.measures.heights import PATTERNS
from spinefit.measures.normals import NHANES

LAYOUT = scheme_layout("six-point:L1-L4")
NORMAL_HEIGHTS = 25 * NHANES.at(LAYOUT.names).heights


def outlines(heights=NORMAL_HEIGHTS, **losses):
    """A spine that faces left. losses: by level, a kind and a share, or None for an absent vertebra."""
    points = np.empty((LAYOUT.n_points, 2))
    for number, (vertebra, own) in enumerate(zip(LAYOUT.vertebrae, heights, strict=True)):
        kind, share = losses.get(vertebra.name, ("crush", 0)) or ("crush", np.nan)
        half = own * (1 - share * np.array(PATTERNS[kind])) / 2
        for plate, side in ((vertebra.upper, -1), (vertebra.lower, 1)):
            points[list(plate)] = np.column_stack(
                [np.array([40, 58, 76]) + 0 * half, 40 + 42 * number + side * half]
            )
    return points


def varied_heights(seed, count, spread=0.03):
    rng = np.random.default_rng(seed)
    return NORMAL_HEIGHTS * rng.uniform(0.9, 1.1, (count, 1, 1)) * rng.normal(1, spread, (count, 4, 3))


def write_study(folder, rows, columns="group"):
    """folder/data.csv, with no images. rows: each one's points, and then its cells."""
    folder = Path(folder)
    write_layout(folder / LAYOUT_NAME, LAYOUT)
    lines = [f"points,{columns}"]
    for number, (points, *cells) in enumerate(rows):
        write_pts(folder / f"p{number}.pts", points)
        lines.append(",".join(map(str, [f"p{number}.pts", *cells])))
    (folder / "data.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "data.csv"
