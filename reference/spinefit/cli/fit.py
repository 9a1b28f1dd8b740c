"""The commands that write to a study: `fit`, `measure`, `accept` and `review`."""

import signal
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Argument, Exit, echo

import spinefit
from spinefit.cli import options
from spinefit.cli.options import flag, option, run
from spinefit.cli.printing import MOST_LINES, counted, echo_lines, echo_some, exit_if_skipped
from spinefit.errors import InputError
from spinefit.files.options import PtsConvention

if TYPE_CHECKING:
    from spinefit.results.updating import StudyResults


def fit(
    paths: list[Path] = Argument(
        metavar="[MODEL] DATA",
        help="DATA is a manifest, a folder of images or an image. MODEL is one that `train` wrote; "
        "without it, the study's own or else the built-in one is used.",
    ),
    out: Path = options.OUT_FOLDER,
    centres: Path | None = option("Clicks: a CSV of image, level, x, y, or one image's centres.", "FILE"),
    fill: bool | None = option("Fit every level in view. The clicks, even one, only name the levels."),
    facing: options.Facing | None = option("The side that the patients face.", shown="as found"),
    labelme: bool = flag("--labelme", "Also write <stem>.json, to correct in labelme."),
    pictures: bool = options.PICTURES,
    keep: list[str] | None = options.KEEP,
    by: str | None = options.BY,
    trace: Path | None = option("Write each step as a case for `verify --cases DIR`.", "DIR"),
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    from_headers: bool = options.FROM_HEADERS,
    pts: PtsConvention = options.PTS,
    jobs: int = options.JOBS,
) -> None:
    """Outline new images, and add them to a study.

    A bad row is named and skipped, and the exit status is then 1.
    """
    given = {name: value for name, value in locals().items() if name != "paths"}
    from spinefit.studies.notes import some_of

    if len(paths) > 2:
        raise InputError("give one manifest, folder or image, with or without a model before it")
    result = run(spinefit.fit, given, model=paths[0] if len(paths) == 2 else None, data=paths[-1])
    if result.kept:
        echo(
            "Kept the outlines that someone has worked on, and measured them in place of a new fit: "
            f"{some_of([str(path) for path in result.kept])}."
        )
    _conclude("Fitted", result)


def measure(
    data: Path = Argument(help="A manifest with points, or a study."),
    out: Path | None = option("The folder to write to.", "DIR", shown="the study itself"),
    model: Path | None = options.NORMALS_MODEL,
    normals: Path | None = options.NORMALS_FILE,
    rule: str | None = options.RULE_NAME,
    spans: list[str] | None = options.SPANS,
    keep: list[str] | None = options.KEEP,
    by: str | None = options.BY,
    layout: Path | None = options.LAYOUT_FILE,
    pictures: bool = options.PICTURES,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    from_headers: bool = options.FROM_HEADERS,
    pts: PtsConvention = options.PTS,
    jobs: int = options.JOBS,
) -> None:
    """Measure and grade outlines that you already have.

    It writes tables of vertebrae, joints and patients, and needs no images. For research, not diagnosis.
    """
    result = run(spinefit.measure, locals())
    if result.n_without_points:
        echo(f"Rows left out for having no points: {result.n_without_points}.")
    _conclude("Measured", result)


def _conclude(verb: str, done: "StudyResults") -> None:
    """Sum up, and name the rows that are bad or contradict each other, for which the exit status is 1."""
    tables = done.tables
    echo_lines(done.notes)
    echo_cases(verb, done)
    if done.report:
        echo(f"Open {done.report} to see them, least certain first.")
    echo_lines(tables.notes[:MOST_LINES], "note: ", err=True)
    if tables.notes:
        echo(
            f"note: patients.csv lists all {len(tables.notes)} of these. "
            "If the images are of different times, give the manifest a visit column.",
            err=True,
        )
    echo_some("conflict", tables.conflicts, "which patients.csv lists", err=True)
    exit_if_skipped(done.skipped)
    if tables.conflicts:
        raise Exit(1)


def echo_cases(verb: str, done: "StudyResults") -> None:
    from spinefit.files.tables.results import count_fractures
    from spinefit.results.report import headlines

    results = [result for case in done.cases for result in case.results]
    flagged = [result for result in results if result.flagged]
    levels_by_doubt = defaultdict(list)
    for result in flagged:
        levels_by_doubt[result.image, result.flag_cause].append(result.level)
    lines = [f"{image}, {' '.join(levels)}: {cause}" for (image, cause), levels in levels_by_doubt.items()]
    echo_some("flagged", lines, "which results.csv lists")
    counts = f"Outlines: {len(results)}, flagged: {len(flagged)}"
    if (n_fractures := count_fractures(results)) is not None:
        counts += f", grade 1 or more and not flagged: {n_fractures}"
    echo(f"{verb} {counted(len(done.cases), 'image')} into {done.folder}. {counts}.")
    if n_unchecked := sum(result.unchecked for result in results):
        echo(f"Outlines that no one has checked: {n_unchecked}.")
    for title, figure, basis, _ in headlines(done.tables):
        echo(f"{title}: {figure} {basis}")


def accept(
    data: list[Path] = Argument(help="Points files, or one study, manifest or folder."),
    levels: str | None = options.LEVELS,
    flagged: bool = flag("--flagged", "Accept the flagged outlines too."),
    unreadable: bool = flag("--unreadable", "Mark the vertebrae as unreadable instead."),
    grade: int | None = option("Record your own grade of the vertebrae.", "0..3", min=0, max=3),
    reader: str = option("Who decided, for the record.", "NAME", ""),
    layout: Path | None = options.LAYOUT_FILE,
    pts: PtsConvention = options.PTS,
) -> None:
    """Record that you have checked outlines.

    `train` then learns from them. The decision is saved in each points file. No point is changed.
    """
    result = run(spinefit.accept, locals())
    echo_some("still flagged", result.still_flagged, "which `spinefit review` shows first")
    state = "unreadable" if unreadable else "accepted" if grade is None else f"grade {grade}"
    echo(f"Outlines that are now {state}: {result.n_changed}. Files changed: {len(result.files)}.")
    if result.still_flagged:
        echo("Correct the flagged outlines" + ", or accept them with --flagged" * (not flagged) + ".")
    echo_lines(result.notes)
    echo_lines(f"The tables of {study} are up to date." for study in result.studies)
    exit_if_skipped(result.skipped)


def review(
    data: Path = Argument(help="A manifest, a folder of images or of fits, or a clip."),
    out: Path = options.OUT_FOLDER,
    model: Path | None = option(
        "The model to fit with.",
        "MODEL",
        shown="the built-in one, and then one trained as you go",
        name="--model",
    ),
    layout: Path | None = options.LAYOUT_FILE,
    reader: str = option("Who decides, for the record.", "NAME", ""),
    clip: bool = flag("--clip", "The folder holds the frames of one clip."),
    frames: str | None = options.STRETCH,
    fps: float | None = options.FPS,
    port: int | None = option(
        "The port; 0 takes a free one.", "N", min=0, max=65535, shown="the study's own"
    ),
    browser: bool = option("Open the page in your browser.", default=True),
    preset: str = option("The settings to train with.", "default|fast|paper", "default"),
    config: Path | None = options.CONFIG,
    spacing_mm: Any = options.SPACING_MM,
    detector_spacing: bool = options.DETECTOR_SPACING,
    from_headers: bool = options.FROM_HEADERS,
    pts: PtsConvention = options.PTS,
    jobs: int = option(
        "Processes to train with.", "N", max(options.ALL_CORES - 1, 1), min=1, shown="all cores but one"
    ),
) -> None:
    """Place, correct and accept outlines in your browser.

    It needs no annotations and no model. Every edit is saved at once; the same command goes on from there.
    """
    given = dict(locals())

    def announce(address: str) -> None:
        echo(address)
        echo(f"Open that address. Edits are saved to {out}. To stop, finish there or press Ctrl-C.", err=True)

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the tables are finished too
    result = run(spinefit.review, given, on_ready=announce)
    echo_lines(result.notes)
    if result.n_checked is not None:
        echo(f"Images checked: {result.n_checked} of {result.n_images}.")
        if result.n_checked + len(result.skipped) < result.n_images:
            echo("The others are still to be checked. Run the same command to go on.")
    if result.n_images:
        echo(f"Your work is in {result.folder}.")
    if result.problem:
        echo(f"error: {result.problem}", err=True)
        raise Exit(2)
    exit_if_skipped(result.skipped)
