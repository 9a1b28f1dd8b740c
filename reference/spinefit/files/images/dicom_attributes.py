"""What a DICOM header says of the view, the size of pixels and the times of frames. Sections are of PS3.3."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from enum import Enum
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from spinefit.files.images.grids import Pair, PixelSize

if TYPE_CHECKING:
    from pydicom import Dataset

# Enhanced multi-frame files keep a frame's attributes in these sequences.
FUNCTIONAL_GROUPS = (
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "ProjectionPixelCalibrationSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "XRayGeometrySequence",
)
NO_IMAGE_MODALITIES = ("PR", "SR", "KO")
OTHER_MODALITIES = ("CT", "MR", "US", "NM", "PT", "MG", "DOC")
DOSE_SCREEN = re.compile(
    r"^dos(e|is) *\||(radiation|patient|de) dos(e|is)\b|dos(e|is).?(rep|inf|rec|sum|sheet|screen|ber|prot)"
    r"|(exam|patient).?protocol|\b(rdsr|dap)\b"
)
CAPTURE = re.compile(r"screen.?(save|shot|capture)|reports?(?![a-z])")
VIEWS = (
    r"a[./-]?p|p[./-]?a|frontal|coronal|face|antero.?posterior|postero.?anterior",
    r"[lr]ld?|[lr]?lat|lateral|profil|sagittal|seitlich",
)
# The attributes that may name the view, from the surest. A protocol's name may be that of several images.
VIEW_NAMES = ("SeriesDescription", "AcquisitionDeviceProcessingDescription", "ProtocolName")
FRAME_TIME_TAG = 0x00181063
ANY_DATE = "20000101"  # for a time of day that comes with no date

Scope = list["Dataset"]  # where to look for a frame's attributes, the most particular first


class Content(Enum):
    """What a file in a hospital's export holds. Each value names such files in a note."""

    RADIOGRAPH = "radiographs"
    NO_IMAGE = "DICOM reports, presentation states and the like"
    DOSE_SCREEN = "dose screens"
    OTHER_IMAGE = "screen shots, scanned documents and images of other modalities"
    DECORATION = "logos and previews"


@dataclass(frozen=True, repr=False)
class Summary:
    """What a file holds, whose it is and of which day. No output may show any but the first."""

    content: Content = Content.RADIOGRAPH
    patient_id: str = ""
    patient_name: str = ""
    birth_date: str = ""
    instance: str = ""
    sex: str = ""
    day: date | None = None


def read_file(path: Path, pixels: bool) -> "Dataset":
    from pydicom import dcmread, uid

    dataset = dcmread(path, stop_before_pixels=not pixels, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    return dataset


def summary(dataset: "Dataset") -> Summary:
    names = ("PatientID", "PatientName", "PatientBirthDate", "SOPInstanceUID", "PatientSex")
    patient_id, name, birth_date, instance, sex = [str(dataset.get(own) or "").strip() for own in names]
    dates = (
        re.sub(r"\D", "", str(dataset.get(f"{event}Date")))
        for event in ("Study", "Series", "Acquisition", "Content")
    )
    seconds = next((own for text in dates if len(text) == 8 and math.isfinite(own := _seconds(text))), None)
    day = None if seconds is None else date(1970, 1, 1) + timedelta(seconds=seconds)
    return Summary(_content(dataset), patient_id, name, birth_date, instance, sex, day)


def _content(dataset: "Dataset") -> Content:
    """A file that does not say otherwise counts as a radiograph, so that a damaged one is reported."""
    kind = dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID")
    modality, types = str(dataset.get("Modality")), str(dataset.get("ImageType"))
    words = f"{dataset.get('SeriesDescription')} | {types}".lower()
    is_other_class = kind and "Storage" in kind.name and "Image Storage" not in kind.name
    if is_other_class or modality in NO_IMAGE_MODALITIES:
        return Content.NO_IMAGE
    if DOSE_SCREEN.search(words):
        return Content.DOSE_SCREEN
    is_capture = CAPTURE.search(words) or dataset.get("ConversionType") in ("SD", "SYN")
    is_other = modality in OTHER_MODALITIES and not (modality == "CT" and "LOCALIZER" in types)
    return Content.OTHER_IMAGE if is_capture or is_other else Content.RADIOGRAPH


def frame_count(dataset: "Dataset") -> int:
    return max(int(dataset.get("NumberOfFrames") or 1), 1)


def frame_scope(dataset: "Dataset", frame: int) -> Scope:
    """The frame's own functional groups, then the shared ones, then the whole header."""
    groups = [
        *(dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1],
        *(dataset.get("SharedFunctionalGroupsSequence") or []),
    ]
    return [
        *(item for group in groups for name in FUNCTIONAL_GROUPS for item in group.get(name) or []),
        dataset,
    ]


def frame_scopes(dataset: "Dataset") -> list[Scope]:
    """A scope a frame, or only one if the frames share all their attributes."""
    count = frame_count(dataset) if dataset.get("PerFrameFunctionalGroupsSequence") else 1
    return [frame_scope(dataset, frame) for frame in range(count)]


def numbers(scope: Scope, name: str) -> list[float]:
    """An attribute's values; none if it is missing or is not made of numbers."""
    try:
        values = [float(value) for value in np.ravel(_value(scope, name))]
    except (ValueError, TypeError):
        return []
    return values if all(map(math.isfinite, values)) else []


def _value(scope: Scope, name: str) -> Any:
    return next((holder[name].value for holder in scope if name in holder), None)


def pixel_size(scope: Scope) -> PixelSize:
    """The size of a frame's pixels, and whether that holds in the patient or only at the detector."""
    if calibrated := _pair(scope, "ObjectPixelSpacingInCenterOfBeam"):  # C.8.19.6.9
        return PixelSize(calibrated, "patient")
    spacing, magnification = _pair(scope, "PixelSpacing"), _magnification(scope)
    detector = _pair(scope, "ImagerPixelSpacing") or _pair(scope, "NominalScannedPixelSpacing")
    if spacing:
        # 10.7.1.1: a spacing that differs from the detector's has been corrected for magnification. With
        # no detector's spacing that cannot be told, so it is not trusted where the beam is said to magnify.
        corrected = not np.allclose(spacing, detector, rtol=1e-3, atol=0) if detector else not magnification
        if corrected or _value(scope, "PixelSpacingCalibrationType"):
            return PixelSize(spacing, "patient")
    if at_detector := detector or spacing:
        return PixelSize(at_detector, "detector", magnification)
    return PixelSize(_pair(scope, "PixelAspectRatio") or (1, 1))


def _pair(scope: Scope, name: str) -> Pair | None:
    """Across and down; DICOM gives down first."""
    values = numbers(scope, name)
    return (values[-1], values[0]) if len(values) in (1, 2) and min(values) > 0 else None


def _magnification(scope: Scope) -> float | None:
    """How much the beam enlarges the patient, if the header says that it does."""
    if _value(scope, "Modality") == "CT" or _value(scope, "ImageOrientationPatient"):
        return None  # a slice's header gives these distances too, but its spacing is the patient's
    factors = numbers(scope, "EstimatedRadiographicMagnificationFactor") or [
        to_detector / to_patient
        for to_detector in numbers(scope, "DistanceSourceToDetector")
        for to_patient in numbers(scope, "DistanceSourceToPatient")
        if to_patient > 0
    ]
    return next((factor for factor in factors if factor > 1.001), None)


def image_plane(dataset: "Dataset") -> tuple[float, ...]:
    """As `Header.plane` (C.7.6.2)."""
    origin, axes = (numbers([dataset], f"Image{name}Patient") for name in ("Position", "Orientation"))
    return (*(origin if len(origin) == 3 else (0, 0, 0)), *(axes if len(axes) == 6 else (1, 0, 0, 0, 1, 0)))


def is_frontal(dataset: "Dataset") -> bool:
    """By the first attribute that names one view, or else by rows that run to the patient's left or right."""
    codes = [code.get("CodeMeaning") for code in dataset.get("ViewCodeSequence") or ()]
    for text in (dataset.get("ViewPosition"), *codes, *map(dataset.get, VIEW_NAMES)):
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(text)).lower()
        frontal, lateral = (bool(re.search(rf"(?<![a-z])({own})(?![a-z])", words)) for own in VIEWS)
        if frontal != lateral:
            return frontal
    return str(np.ravel(dataset.get("PatientOrientation") or "")[0]) in ("L", "R")


def frame_times(dataset: "Dataset", scopes: list[Scope]) -> tuple[float, ...]:
    """Seconds from the first frame to each, or none if the header gives no time for each (C.7.6.5)."""
    candidates = [
        [_seconds(_value(scope, name)) for scope in scopes]
        for name in ("FrameReferenceDateTime", "FrameAcquisitionDateTime")
    ]
    if dataset.get("FrameIncrementPointer") != FRAME_TIME_TAG or not numbers([dataset], "FrameTime"):
        candidates.append(list(accumulate(step / 1000 for step in numbers([dataset], "FrameTimeVector"))))
    for times in candidates:
        if len(times) == frame_count(dataset) > 1 and (np.diff(times) > 0).all():
            return tuple(round(time - times[0], 6) for time in times)
    return ()


def frame_rate(dataset: "Dataset") -> float | None:
    """The stated rate of acquisition. The recommended rate of display is not one."""
    rates = [1000 / interval for interval in numbers([dataset], "FrameTime") if interval > 0]
    return next((rate for rate in rates + numbers([dataset], "CineRate") if rate > 0), None)


def clocks(dataset: "Dataset") -> tuple[float, ...]:
    """The file's time in seconds by each attribute that can give one, the most exact first, or NaN."""
    of_day = [
        _seconds(f"{dataset.get(f'{event}Date') or ANY_DATE}{time}") if time else math.nan
        for event in ("Acquisition", "Content")
        for time in [str(dataset.get(f"{event}Time") or "").replace(":", "")]
    ]
    own = _seconds(_value(frame_scope(dataset, 0), "FrameReferenceDateTime"))
    return own, _seconds(dataset.get("AcquisitionDateTime")), *of_day


def _seconds(date_time: object) -> float:
    """A DICOM date and time as seconds from a fixed moment; NaN if it is missing or malformed."""
    from pydicom.valuerep import DT

    try:
        moment = DT(str(date_time or ""))
    except (ValueError, OverflowError):
        return math.nan
    if not isinstance(moment, datetime):
        return math.nan
    return datetime.combine(moment.date(), moment.time(), moment.tzinfo or UTC).timestamp()
