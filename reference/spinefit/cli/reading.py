"""Options of every command that reads images or points: ReadingOptions(pts, spacing_mm, detector_spacing)."""

from pathlib import Path
from typing import Annotated

import typer

from spinefit.files.options import PtsConvention

Pts = Annotated[
    PtsConvention,
    typer.Option(
        "--pts",
        case_sensitive=False,
        help="How your .pts files count: pixels from 0 (vxl), pixels from 1 (ibug) or mm (bonefinder).",
    ),
]
DetectorSpacing = Annotated[
    bool,
    typer.Option("--detector-spacing", help="Use DICOM's spacing at the detector, which overstates anatomy."),
]
FromHeaders = Annotated[
    bool,
    typer.Option("--from-headers", help="Take a folder's patients and visits from DICOM, under pseudonyms."),
]
LayoutFile = Annotated[
    Path | None,
    typer.Option(
        "--layout",
        metavar="FILE",
        help="A layout file, or a scheme and its levels such as four-corner:T4-L4 or six-point:L1-L5.",
        show_default="layout.toml beside the data",
    ),
]
