"""Which normals a study is graded against, and whether they suit its outlines."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.models.saving import load_model
from spinefit.files.options import ReadingOptions, with_given
from spinefit.layout import Layout
from spinefit.measures.heights import vertebra_heights
from spinefit.measures.morphometry import Rule
from spinefit.measures.normals import FEWEST_FOR_NORMALS, learn_normals, ratio_offsets
from spinefit.results.grades import MeasuredImage, with_doubts
from spinefit.studies.annotated import load_annotated
from spinefit.studies.opening import study_folder
from spinefit.studies.settings import Grader
from spinefit.studies.study import Study

NORMALS = {
    "NHANES": "the built-in normals (National Center for Health Statistics, NHANES 2013-2014)",
    "model": "the model's normals",
    "reference": "the normals of the reference outlines",
}


def with_grading(
    study: Study,
    model: Path | str | None,
    normals: Path | str | None,
    rule: Rule | None,
    options: ReadingOptions,
) -> Study:
    """Take the normals from the manifest `normals`, else from the model, else keep the study's own."""
    grader, layout, inputs = with_given(study.settings.grader, rule=rule), study.named_layout, [*study.inputs]
    if model:
        trained = load_model(Path(model))
        layout, grader = layout or trained.layout, grader.with_model(trained)
        inputs.append(Path(model))
    if str(normals).upper() == "NHANES":
        grader, normals = Grader(rule=grader.rule), None
    elif normals:
        reference = load_annotated(Path(normals), find_layout(Path(normals)) or layout, options, True)
        if (count := len(reference.cases)) < FEWEST_FOR_NORMALS:
            raise InputError(f"{normals}: normals need {FEWEST_FOR_NORMALS} images or more, not {count}")
        checked = with_doubts(reference.cases, reference.study.layout)
        sound = reference.without(filter(each.flag_cause, each.outlines.records) for each in checked).examples
        grader = Grader(
            learn_normals(sound.points, sound.layout, sound.unfractured), "reference", grader.rule
        )
        inputs += [] if study_folder(Path(normals)) else reference.inputs
    source = normals or model
    if source and layout and layout.is_spine and grader.normals.at(layout.names).lacking == layout.names:
        raise InputError(
            f"{source}: it has no normals for the levels of {study.manifest.path} "
            f"({', '.join(layout.names)}); its own are {', '.join(grader.normals.levels)}"
        )
    settings = replace(study.settings, grader=grader)
    return replace(study, named_layout=layout, settings=settings, inputs=tuple(inputs))


def grading_notes(images: Sequence[MeasuredImage], layout: Layout, grader: Grader, data: Path) -> list[str]:
    """What the grades rest on, and each way in which the normals do not suit the outlines of `data`."""
    if grader.rule == "genant":
        return ["Grades follow the genant rule, which needs no normals."]
    notes = [f"Grades follow the {grader.rule} rule, against {NORMALS[grader.source]}."]
    remedy = "Run `measure` with --normals and outlines drawn like yours, or the --model that fitted them."
    outlined = {result.level for image in images for result in image.results if result.wedge_ratio > 0}
    lacking = [name for name in grader.normals.at(layout.names).lacking if name in outlined]
    if lacking == ["L5"]:  # as with the built-in model, so it is nothing to warn of
        notes.append("L5 has no normals, so it is measured but not graded.")
    elif lacking:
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
            "Run `measure` with --normals and its training manifest for the exact ones."
        )
    return notes
