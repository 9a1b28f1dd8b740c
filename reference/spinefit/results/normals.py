"""Which normals a study is graded against, and whether they suit its outlines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import find_layout, layout_path
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import State
from spinefit.files.models.saving import load_model
from spinefit.files.options import ReadingOptions
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_heights
from spinefit.measures.morphometry import Rule
from spinefit.measures.normal_learning import learn_normals, ratio_offsets
from spinefit.report.findings import NORMALS
from spinefit.results.grades import Grader, MeasuredImage
from spinefit.study.annotated import Annotated, load_annotated
from spinefit.study.checks import causes_by_level, screen

LEAST_FOR_NORMALS = 10  # images


@dataclass(frozen=True)
class GradingSetup:
    """layout: the data's, or else the model's, or else None. inputs: the files that no output may replace."""

    layout: Layout | None
    grader: Grader
    inputs: tuple[Path | None, ...]


def choose_grading(
    data: Path,
    layout: Path | str | None,
    model: Path | str | None,
    normals: Path | str | None,
    rule: Rule,
    options: ReadingOptions,
) -> GradingSetup:
    """Take the normals from the manifest `normals`, else from the model, else from NHANES."""
    named = Path(layout) if layout else None
    known, grader = find_layout(data, named), Grader(rule=rule)
    inputs = [layout_path(data, named), Path(model) if model else None]
    if model:
        trained = load_model(Path(model))
        known = known or trained.layout
        grader = Grader.of_model(trained, rule)
    if normals:
        annotated = load_annotated(
            Path(normals), find_layout(Path(normals)) or known, options, images_optional=True
        )
        reference = _without_doubts(annotated)
        if len(reference.rows) < LEAST_FOR_NORMALS:
            raise InputError(
                f"{normals}: normals need {LEAST_FOR_NORMALS} images or more, not {len(reference.rows)}"
            )
        grader = Grader(
            learn_normals(reference.points, reference.layout, reference.unfractured), "reference", rule
        )
        inputs += reference.inputs
    source = normals or model
    if source and known and known.is_spine and grader.normals.at(known.names).lacking == known.names:
        raise InputError(
            f"{source}: it has no normals for the levels of {data} ({', '.join(known.names)}); "
            f"its own are {', '.join(grader.normals.levels)}"
        )
    return GradingSetup(known, grader, tuple(inputs))


def _without_doubts(annotated: Annotated) -> Annotated:
    """Without the outlines that are flagged, doubtful or unreadable."""
    layout, points = annotated.layout, annotated.points.copy()
    outlines = [Outlines(*pair) for pair in zip(points, annotated.records, strict=True)]
    for own, warnings in zip(outlines, screen(outlines, annotated.images.geometries, layout), strict=True):
        unusable = [
            name
            for name, record in own.records.items()
            if record.open_flag or record.state is State.UNREADABLE
        ]
        own.points[layout.indices(map(layout.names.index, [*unusable, *causes_by_level(warnings)]))] = np.nan
    return replace(annotated, points=points)


def grading_notes(images: Sequence[MeasuredImage], layout: Layout, grader: Grader, data: Path) -> list[str]:
    """What the grades rest on, and each way in which the normals do not suit the outlines of `data`."""
    if grader.rule == "genant":
        return ["Grades follow the genant rule, which needs no normals."]
    notes = [f"Grades follow the {grader.rule} rule, against {NORMALS[grader.source]}."]
    remedy = "Give --normals with outlines that are drawn like yours, or the --model that fitted them."
    outlined = {result.level for image in images for result in image.results}
    if lacking := [name for name in grader.normals.at(layout.names).lacking if name in outlined]:
        notes.append(f"Warning: there are no normals for {', '.join(lacking)}, and so no grades. {remedy}")
    heights = vertebra_heights(np.array([image.points for image in images]), layout)
    for name, offset in ratio_offsets(heights, grader.normals.at(layout.names)).items():
        side, effect = ("above", "missed") if offset > 0 else ("below", "found where there are none")
        notes.append(
            f"Warning: the outlines of {data} do not fit the normals. Their median {name} ratio is "
            f"{abs(offset):.0%} {side} the normal one, so mild fractures may be {effect}. {remedy}"
        )
    if grader.rule != "default" and grader.source == "model":
        notes.append(
            "A model stores no standard deviations of ratios, so they were estimated. "
            "Give --normals with its training manifest for the exact ones."
        )
    return notes
