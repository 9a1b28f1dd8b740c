"""The pixel grid of a file, the square grid that the method sees, and millimetres."""

from dataclasses import dataclass, field, replace

import numpy as np
import PIL.Image

from spinefit.arrays import Floats, Image
from spinefit.errors import InputError
from spinefit.files.limits import MAX_PIXEL_ASPECT, MAX_PIXELS, check_limit, check_spacing
from spinefit.files.options import ReadingOptions

Pair = tuple[float, float]  # across, down

SQUARE_WITHIN = 0.001  # headers round their spacings


@dataclass(frozen=True)
class PixelSize:
    """What a file says of its pixels.

    sides: in mm if `measured_at` is "patient" or "detector", and otherwise only a ratio.
    magnification: how much larger than in the patient anatomy is at the detector, if the file says.
    """

    sides: Pair = (1, 1)
    measured_at: str = ""
    magnification: float | None = None


@dataclass(frozen=True)
class Header:
    """All that we take from a file besides its pixels. The size is as displayed, after any rotation.

    pixel_sizes: one for all frames, or one a frame. times: seconds from the first frame to each, or none.
    fps: the stated rate, which counts only where there are no times.
    instance_number, clocks: what orders a DICOM file in its series; see `dicom_attributes.clocks`.
    plane: the first pixel's place in the patient, then the directions across and down, if DICOM gives them.
    printed_mm, imagej_scale: the size of a pixel as Slicer and as ImageJ take it from a picture's resolution.
    burned_in_text: the header declares text in the pixels that may identify the patient.
    frontal: DICOM says that the view is. stretched, augmented: an export for training has distorted it so.
    """

    width: int
    height: int
    n_frames: int = 1
    pixel_sizes: tuple[PixelSize, ...] = (PixelSize(),)
    times: tuple[float, ...] = ()
    fps: float | None = None
    instance_number: float | None = None
    clocks: tuple[float, ...] = field(default=(), repr=False)  # a date can identify a patient
    is_video: bool = False
    burned_in_text: bool = False
    plane: tuple[float, ...] = ()
    printed_mm: Pair | None = None
    imagej_scale: Pair | None = None
    frontal: bool = False
    stretched: bool = False
    augmented: bool = False

    def pixel_size(self, frame: int = 0) -> PixelSize:
        return self.pixel_sizes[min(frame, len(self.pixel_sizes) - 1)]


@dataclass(frozen=True)
class Geometry:
    """How an image's square pixels relate to its file, and to millimetres.

    width, height: of the file's own grid. stretch: square pixels in one of the file's, across and down.
    spacing_mm: the side of a square pixel, or None. spacing_source: "option", "manifest", "dicom",
    "dicom detector" or "none". header_mm: the spacing in the file's header, at the detector or not.
    magnification: the beam's, if the header gives it and its spacing is the detector's.
    """

    width: int
    height: int
    stretch: Pair = (1, 1)
    spacing_mm: float | None = None
    spacing_source: str = "none"
    header_mm: Pair | None = None
    magnification: float | None = None
    header: Header = field(default=Header(0, 0), compare=False, repr=False)

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of the image with square pixels."""
        return int(self.height * self.stretch[1]), int(self.width * self.stretch[0])

    def to_square(self, points: Floats) -> Floats:
        """(..., 2) points on the file's grid to the square one. The image's top-left corner stays put."""
        stretch = np.array(self.stretch, float)
        return np.asarray(points * stretch + (stretch - 1) / 2)

    def to_file(self, points: Floats) -> Floats:
        stretch = np.array(self.stretch, float)
        return np.asarray((points - (stretch - 1) / 2) / stretch)


def choose_geometry(
    where: object, header: Header, options: ReadingOptions, listed_mm: Pair | None, frame: int = 0
) -> Geometry:
    """Take the spacing from the option, else from the manifest (`listed_mm`), else from the header."""
    check_limit(where, header.width * header.height, MAX_PIXELS, "pixels")
    stated = header.pixel_size(frame)
    sides, source = stated.sides, "none"
    is_stated = stated.measured_at == "patient" or (
        stated.measured_at == "detector" and options.detector_spacing
    )
    if options.own_spacing_first and (listed_mm or is_stated):
        options = replace(options, spacing_mm=None)
    if isinstance(options.spacing_mm, tuple):
        sides, source = options.spacing_mm, "option"
    elif options.spacing_mm and header.is_video:  # a player keeps the rows, and stretches them to shape
        sides, source = (options.spacing_mm * sides[0] / sides[1], options.spacing_mm), "option"
    elif given := options.sides_mm or listed_mm:
        if _is_square(given) and not _is_square(sides):
            raise InputError(
                f"{where}: its pixels are not square ({sides[0]:g} by {sides[1]:g}), so one spacing is "
                "ambiguous; give both, as --spacing-mm ACROSSxDOWN or as a manifest's spacing_x_mm and "
                "spacing_y_mm"
            )
        sides, source = given, "option" if options.spacing_mm else "manifest"
    elif is_stated:
        source = "dicom" if stated.measured_at == "patient" else "dicom detector"
    side = min(sides)
    if source != "none":
        check_spacing(where, side)
    check_limit(where, max(sides) / side, MAX_PIXEL_ASPECT, "to 1 is the shape of a pixel")
    stretch = (1, 1) if _is_square(sides) else (sides[0] / side, sides[1] / side)
    check_limit(where, header.width * stretch[0] * header.height * stretch[1], MAX_PIXELS, "square pixels")
    return Geometry(
        header.width,
        header.height,
        stretch,
        spacing_mm=None if source == "none" else side,
        spacing_source=source,
        header_mm=stated.sides if stated.measured_at else None,
        magnification=stated.magnification,
        header=header,
    )


def magnification_note(geometry: Geometry) -> str:
    """What the header implies of the spacing in the patient, where that is not the one in use; else empty."""
    is_overridden = geometry.spacing_source in ("option", "manifest")
    if is_overridden or not geometry.header_mm or not geometry.magnification:
        return ""
    return (
        f"the header says that the beam magnifies {geometry.magnification:.3g} times, so a pixel is about "
        f"{min(geometry.header_mm) / geometry.magnification:.3g} mm in the patient (see --spacing-mm)"
    )


def _is_square(sides: Pair) -> bool:
    return max(sides) <= min(sides) * (1 + SQUARE_WITHIN)


def reoriented(pixels: Image, sideways: bool, mirrored: bool, upside_down: bool) -> Image:
    """Swap rows with columns, then flip left to right, then flip top to bottom, each only if asked."""
    turned = pixels.swapaxes(0, 1) if sideways else pixels
    return np.ascontiguousarray(turned[:: -1 if upside_down else 1, :: -1 if mirrored else 1])


def to_square_pixels(image: Image, geometry: Geometry) -> Image:
    """Enlarge the coarser axis, so that no detail is lost."""
    if geometry.stretch == (1, 1):
        return image
    rows, columns = geometry.shape
    # The box drops the last fraction of a pixel, which keeps the scale exact.
    across, down = geometry.stretch
    box = (0, 0, min(columns / across, geometry.width), min(rows / down, geometry.height))
    picture = PIL.Image.fromarray(image.astype(np.float32))
    return np.asarray(picture.resize((columns, rows), PIL.Image.Resampling.BICUBIC, box))
