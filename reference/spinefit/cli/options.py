"""The options that several commands share, and how a command hands its options to its job."""

from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, BadParameter, Option

from spinefit.cli.printing import progress_bars
from spinefit.files.options import DEFAULT_READING, PtsConvention, ReadingOptions
from spinefit.parallel import available_cores

Result = TypeVar("Result")
Facing = Literal["left", "right"]

VXL = PtsConvention.VXL
ALL_CORES = available_cores()

Jobs = Annotated[int, Option(min=1, metavar="N", help="Processes to use.", show_default="all cores")]
OutFolder = Annotated[Path, Option("--out", metavar="DIR", help="The folder to write to.")]
Seed = Annotated[int, Option(min=0, max=2**63 - 1, metavar="N", help="The same seed gives the same result.")]
Pts = Annotated[
    PtsConvention,
    Option(
        "--pts",
        case_sensitive=False,
        help="How your .pts files count: pixels from 0 (vxl), pixels from 1 (ibug) or mm (bonefinder).",
    ),
]
DetectorSpacing = Annotated[
    bool, Option("--detector-spacing", help="Use DICOM's spacing at the detector, which overstates anatomy.")
]
FromHeaders = Annotated[
    bool, Option("--from-headers", help="Take a folder's patients and visits from DICOM, under pseudonyms.")
]
LayoutFile = Annotated[
    Path | None,
    Option(
        "--layout",
        metavar="FILE",
        help="A layout file, or a scheme and its levels such as four-corner:T4-L4 or six-point:L1-L5.",
        show_default="layout.toml beside the data",
    ),
]
NormalsModel = Annotated[
    Path | None,
    Option(
        "--model", metavar="MODEL", help="Grade against its normals.", show_default="the study's, or NHANES"
    ),
]
NormalsFile = Annotated[
    Path | None,
    Option("--normals", metavar="FILE", help="Grade against the normals of these outlines, or NHANES."),
]
RuleName = Annotated[
    str | None,
    Option("--rule", metavar="RULE", help="The grading rule: default, genant, eastell or mccloskey."),
]
Spans = Annotated[
    list[str] | None,
    Option("--span", metavar="L1-L5,...", help="Also measure the angles between these levels."),
]
Keep = Annotated[
    list[str] | None,
    Option(metavar="COLUMN,...", help="Carry these columns of the manifest into patients.csv."),
]
By = Annotated[
    str | None,
    Option(metavar="COLUMN", help="Split prevalence and incidence by this column of the manifest."),
]
Unchecked = Annotated[bool, Option("--unchecked", help="Count predictions that no one has checked too.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
AnnotatedData = Annotated[
    Path, Argument(help="A manifest, a folder of images and point files, or the folder of `review`.")
]
Config = Annotated[
    Path | None, Option(metavar="FILE.toml", help="Settings that replace the preset's, as `info` shows.")
]
Levels = Annotated[str | None, Option(metavar="L2,L3", help="Only these vertebrae.", show_default="all")]
LearnUnchecked = Annotated[
    bool, Option("--unchecked", help="Also learn from fits that no one has accepted or corrected.")
]
Stretch = Annotated[str | None, Option(metavar="A:B", help="Only frames A to B - 1, counted from 0.")]
Fps = Annotated[float | None, Option(help="A clip's frames a second.", show_default="the file's")]
Pictures = Annotated[bool, Option(help="Write an overlay of each image, and report.html.")]


def _spacing(text: str) -> float | tuple[float, ...]:
    try:
        first, *others = map(float, text.lower().split("x", 1))
    except ValueError:
        raise BadParameter("give a number such as 0.5, or two such as 0.53x0.5") from None
    return (first, *others) if others else first


SpacingMm = Annotated[
    Any,  # typer takes no union
    Option(parser=_spacing, metavar="MM", help="The size of a pixel, in mm; ACROSSxDOWN if not square."),
]


def run(job: Callable[..., Result], parameters: Mapping[str, Any], **others: Any) -> Result:
    """Call a job with a command's parameters, which are named as its arguments are, and show progress."""
    given = {name: value for name, value in {**parameters, **others}.items() if name != "as_json"}
    if reading := {name: given.pop(name) for name in vars(DEFAULT_READING) if name in given}:
        given["options"] = ReadingOptions(**reading)
    for name in ("keep", "spans"):  # None keeps a study's own, and an empty list clears that
        if given.get(name):
            given[name] = [word.strip() for word in ",".join(given[name]).split(",") if word.strip()]
    if given.get("levels") is not None:
        given["levels"] = [word.strip() for word in given["levels"].split(",")]
    if "rule" in given:
        from spinefit.measures.morphometry import checked_rule

        given["rule"] = checked_rule(given["rule"]) if given["rule"] else None
    with progress_bars() as progress:
        return job(**given, progress=progress) if "progress" in signature(job).parameters else job(**given)
