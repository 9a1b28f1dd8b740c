"""Morphometry of outlines that already exist: annotations, fits or corrected fits."""

from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.batches import Runner, usable
from spinefit.errors import InputError, prefix_errors
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.options import DEFAULT_READING, ReadingOptions, with_given
from spinefit.files.outputs.folders import open_folder
from spinefit.files.tables.results import FITS
from spinefit.measures.joints import joints_and_spans
from spinefit.measures.morphometry import Rule
from spinefit.parallel import Progress, no_progress
from spinefit.results.normals import with_grading
from spinefit.results.tables import with_columns
from spinefit.results.updating import StudyResults, reserve_summaries, update_results
from spinefit.studies.notes import manifest_notes
from spinefit.studies.opening import open_study, study_folder
from spinefit.studies.owning import own_study, stage_study, with_layout
from spinefit.studies.pseudonyms import Pseudonyms
from spinefit.studies.sources import Batch


@checks_arguments
def measure(
    data: Path | str,
    out: Path | str | None = None,
    model: Path | str | None = None,
    *,
    normals: Path | str | None = None,
    rule: Rule | None = None,
    spans: Sequence[str] | None = None,
    keep: Sequence[str] | None = None,
    by: str | None = None,
    layout: Path | str | None = None,
    pictures: bool = True,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> StudyResults:
    """Write the tables of docs/measuring.md, overlays and report.html to `out`.

    data: a study, a manifest or a folder, which needs no images. A setting that is None is the study's.
    out: by default the study itself, which then remembers the settings that are given.
    model, normals: a model, or a manifest of outlines, whose normals replace the built-in ones of NHANES.
    rule: "default", "genant", "eastell" or "mccloskey". spans: such as "L1-L5", for joints.csv.
    keep, by: the manifest's columns to carry into patients.csv, and the one to split the shares by.

    Outlines that `fit` wrote keep their flags until they are corrected or accepted.
    A doubtful annotation is flagged with its cause.
    """
    data, named = Path(data), Path(layout) if layout else None
    home = study_folder(data)
    if not (out := Path(out) if out else home):
        raise InputError(f"{data}: this is no study, so give --out for its tables")
    in_place = bool(home and out.exists() and out.samefile(home))
    with ExitStack() as stack:
        if in_place:
            study, folder = stack.enter_context(own_study(out, Batch(options=options)))
            if given := named and find_layout(data, named):
                study = with_layout(study, given, named)
        elif study_folder(out):
            raise InputError(
                f"{out}: this study's tables are of its own outlines; measure it, or choose another --out"
            )
        else:
            study = open_study(data, named, options, images_optional=True)
            if options.from_headers and not home:
                named_rows = tuple(replace(row, stem=row.name) for row in Pseudonyms(out).named(study.rows))
                study = replace(study, manifest=replace(study.manifest, path=out, rows=named_rows))
        study = with_grading(study, model, normals, rule, options)
        study = with_columns(replace(study, settings=with_given(study.settings, spans=spans)), keep, by)
        if not (study.named_layout and study.layout.is_spine):
            raise InputError(
                f"{data}: heights need a layout that names each vertebra's endplates; see --layout"
            )
        if not (rows := study.outlined_rows):
            raise InputError(
                f"{data}: no image has points to measure; `spinefit fit` writes them, and {FITS}"
            )
        with prefix_errors(data):
            joints_and_spans(study.layout, study.settings.spans)  # a wrong span is refused before any work
        if in_place:
            stage_study(folder, study)
        else:
            folder = stack.enter_context(open_folder(out, study.inputs))
        reserve_summaries(folder, rows, study.layout, pictures)
        outcomes = study.read_each(rows, progress).values()
        usable(outcomes)
        results = update_results(folder, study, outcomes, pictures, Runner(jobs, executor, progress))
    notes = (*manifest_notes(study.manifest, study.layout), *results.notes, *folder.notes)
    return replace(results, notes=notes, n_without_points=len(study.rows) - len(rows))
