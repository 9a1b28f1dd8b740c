"""Recompute the built-in normals: python -m tools.nhanes_normals NHANES.npz

The archive holds `levels`, `six` (people, levels, 6, 2) and the readers' `grade` (people, levels). The six
points run from the upper posterior corner forwards, then from the lower anterior corner backwards.
"""

import sys
from pathlib import Path

import numpy as np

from spinefit.layout import Layout, Vertebra
from spinefit.measures.normals import learn_normals

MODULE = Path(__file__).parents[1] / "reference/spinefit/measures/nhanes.py"
HEAD = '''"""Normal vertebral proportions of adults on lateral DXA, written by tools/nhanes_normals.py.

They are medians and robust standard deviations over {vertebrae:,} vertebrae of {people:,} people, to which
expert readers gave grade 0. `normals.Normals` describes the columns.

Source: National Center for Health Statistics, National Health and Nutrition Examination Survey (NHANES)
2013-2014, vertebral fracture assessment.
"""
'''


def load(path: Path) -> tuple[np.ndarray, Layout, np.ndarray]:
    """The points as (people, n, 2), their layout, and the readers' grades, which are -1 where unread."""
    with np.load(path) as data:
        names, six, grades = data["levels"].tolist(), data["six"], data["grade"]
    indices = np.arange(6 * len(names)).reshape(-1, 6)
    layout = Layout(
        [Vertebra(name, own, own[2::-1], own[3:]) for name, own in zip(names, indices, strict=True)]
    )
    return six.reshape(len(six), -1, 2).astype(float), layout, grades


def module_text(points: np.ndarray, layout: Layout, grades: np.ndarray) -> str:
    normals = learn_normals(points, layout, grades == 0)

    def numbers(row: np.ndarray) -> str:
        return f"({', '.join(f'{value:.4f}' for value in row)})"

    def table(name: str, rows: np.ndarray) -> str:
        lines = (f'    "{level}": {numbers(row)},\n' for level, row in zip(normals.levels, rows, strict=True))
        return f"{name} = {{\n{''.join(lines)}}}\n"

    parts = (
        HEAD.format(vertebrae=(grades == 0).sum(), people=(grades == 0).any(axis=1).sum()),
        table("HEIGHTS", normals.heights),
        f"SPREADS = {numbers(normals.spreads[0])}\n",
        table("DEVIATIONS", normals.deviations),
    )
    return "\n".join(parts)


if __name__ == "__main__":
    MODULE.write_text(module_text(*load(Path(sys.argv[1]))), encoding="utf-8")
