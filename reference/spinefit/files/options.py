"""What the user tells us that their files do not. Imports no numpy, so that the command line may use it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from numbers import Real
from typing import Any, TypeVar

from spinefit.errors import InputError
from spinefit.files.limits import check_spacing

Settings = TypeVar("Settings")


class PtsConvention(StrEnum):
    VXL = "vxl"  # pixels, from 0
    IBUG = "ibug"  # pixels, from 1
    BONEFINDER = "bonefinder"  # millimetres, from 0


class AnnotationFormat(StrEnum):
    """What `import` reads."""

    LABELME = "labelme"
    COCO = "coco"
    KEYPOINT_RCNN = "keypoint-rcnn"
    YOLO = "yolo"
    TABLE = "table"
    MAT = "mat"
    TPS = "tps"
    DLIB = "dlib"
    CVAT = "cvat"
    SLICER = "slicer"
    LABEL_STUDIO = "label-studio"
    DEEPLABCUT = "deeplabcut"
    PTS = "pts"


class CoordinateUnit(StrEnum):
    """Of the coordinates that `import` reads."""

    PIXELS = "px"
    MILLIMETRES = "mm"
    FRACTIONS = "fraction"  # of the image's width and height
    PERCENT = "percent"  # likewise


@dataclass(frozen=True)
class ReadingOptions:
    """pts: the convention of the `.pts` files that are read; those that we write are always VXL's.

    spacing_mm: the size of a pixel of every image, whatever the manifest or DICOM says. Pixels that are not
    square take a pair, (across, down); for a video, one number is the height of a pixel.
    detector_spacing: accept DICOM's spacing at the detector, which overstates anatomy.
    from_headers: for `fit`, `measure` and `review`, take a folder's patients and visits from its DICOM
    headers, under pseudonyms.
    own_spacing_first: `spacing_mm` is only for the images that have none of their own.
    """

    pts: PtsConvention = PtsConvention.VXL
    spacing_mm: float | tuple[float, float] | None = None
    detector_spacing: bool = False
    from_headers: bool = False
    own_spacing_first: bool = False

    def __post_init__(self) -> None:
        if self.pts not in list(PtsConvention):
            raise InputError(f"the .pts convention must be {', '.join(PtsConvention)}, not {self.pts!r}")
        given = self.spacing_mm
        is_pair = (
            isinstance(given, tuple) and len(given) == 2 and all(isinstance(s, Real) and s for s in given)
        )
        if not is_pair and not isinstance(given, Real | None):
            raise InputError(f"spacing_mm must be a number, a pair of numbers above 0 or None, not {given!r}")
        for side in self.sides_mm or ():
            check_spacing("--spacing-mm", side)

    @property
    def sides_mm(self) -> tuple[float, float] | None:
        """`spacing_mm` across and down."""
        given = self.spacing_mm
        return given if isinstance(given, tuple) else (given, given) if given else None


DEFAULT_READING = ReadingOptions()


def with_given(settings: Settings, **options: Any) -> Settings:
    """A copy of a dataclass in which each option that is not None replaces the remembered value."""
    return replace(settings, **{name: value for name, value in options.items() if value is not None})  # type: ignore[type-var]


def given_reading(options: ReadingOptions) -> dict[str, Any]:
    """The options that differ from their defaults."""
    return {name: value for name, value in asdict(options).items() if value != getattr(DEFAULT_READING, name)}


def reading_from(plain: Mapping[str, Any]) -> ReadingOptions:
    """The reading options among the keys of a TOML table."""
    given = {name: plain[name] for name in asdict(DEFAULT_READING) if name in plain}
    if isinstance(given.get("spacing_mm"), list):
        given["spacing_mm"] = tuple(given["spacing_mm"])
    return ReadingOptions(**given)
