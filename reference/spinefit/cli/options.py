"""The options that several commands share, and how a command hands its options to its job."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any, Literal, TypeVar

from typer import Argument, BadParameter, Option

from spinefit.cli.printing import progress_bars
from spinefit.files.options import DEFAULT_READING, PtsConvention, ReadingOptions
from spinefit.parallel import available_cores

Result = TypeVar("Result")
Facing = Literal["left", "right"]

ALL_CORES = available_cores()


def option(
    text: str, metavar: str | None = None, default: Any = None, name: str = "", shown: str = "", **more: Any
) -> Any:
    """default: `...` if it must be given. name: if not the parameter's. shown: the default, in words."""
    more |= {"help": text, "metavar": metavar, "show_default": shown or True, "case_sensitive": False}
    return Option(default, name, **more) if name else Option(default, **more)


def flag(name: str, text: str) -> Any:
    """An option that takes no value, and has no --no- form."""
    return option(text, default=False, name=name)


def _spacing(text: str) -> float | tuple[float, ...]:
    try:
        first, *others = map(float, text.lower().split("x", 1))
    except ValueError:
        raise BadParameter("give a number such as 0.5, or two such as 0.53x0.5") from None
    return (first, *others) if others else first


JOBS = option("Processes to use.", "N", ALL_CORES, min=1, shown="all cores")
OUT_FOLDER = option("The folder to write to.", "DIR", ...)
SEED = option("The same seed gives the same result.", "N", 0, min=0, max=2**63 - 1)
PTS = option(
    "How your .pts files count: pixels from 0 (vxl), pixels from 1 (ibug) or mm (bonefinder).",
    default=PtsConvention.VXL,
)
DETECTOR_SPACING = flag(
    "--detector-spacing", "Use DICOM's spacing at the detector, which overstates anatomy."
)
FROM_HEADERS = flag("--from-headers", "Take a folder's patients and visits from DICOM, under pseudonyms.")
LAYOUT_FILE = option(
    "A layout file, or a scheme and its levels such as four-corner:T4-L4 or six-point:L1-L5.",
    "FILE",
    shown="layout.toml beside the data",
)
NORMALS_MODEL = option("Grade against its normals.", "MODEL", shown="the study's, or NHANES", name="--model")
NORMALS_FILE = option("Grade against the normals of these outlines, or NHANES.", "FILE")
RULE_NAME = option("The grading rule: default, genant, eastell or mccloskey.", "RULE", name="--rule")
SPANS = option("Also measure the angles between these levels.", "L1-L5,...", name="--span")
KEEP = option("Carry these columns of the manifest into patients.csv.", "COLUMN,...")
BY = option("Split prevalence and incidence by this column of the manifest.", "COLUMN")
UNCHECKED = flag("--unchecked", "Count predictions that no one has checked too.")
AS_JSON = flag("--json", "Print one JSON object.")
ANNOTATED_DATA = Argument(help="A manifest, a folder of images and point files, or the folder of `review`.")
CONFIG = option("Settings that replace the preset's, as `info` shows.", "FILE.toml")
LEVELS = option("Only these vertebrae.", "L2,L3", shown="all")
LEARN_UNCHECKED = flag("--unchecked", "Also learn from fits that no one has accepted or corrected.")
STRETCH = option("Only frames A to B - 1, counted from 0.", "A:B")
FPS = option("A clip's frames a second.", shown="the file's")
PICTURES = option("Write an overlay of each image, and report.html.", default=True)
SPACING_MM = option("The size of a pixel, in mm; ACROSSxDOWN if not square.", "MM", parser=_spacing)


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
