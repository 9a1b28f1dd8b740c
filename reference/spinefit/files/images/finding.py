"""Finding the radiographs in a hospital's export or in Roboflow's, and what the latter has done to them."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.files.images import dicom, rasters
from spinefit.files.images.dicom_attributes import Content
from spinefit.files.images.grids import Header
from spinefit.files.limits import MAX_ROWS, check_limit
from spinefit.files.outputs.ledger import is_illustration
from spinefit.files.outputs.writing import image_stem
from spinefit.files.text import natural_order, read_cached, read_text

DISC_FILES = re.compile(r"dicomdir|autorun\.inf|index\.htm|.*\.(exe|dll)", re.IGNORECASE)
DECORATION = re.compile(
    r"(?<![a-z])(logo|icon|splash|banner|thumb|thumbnail|ihe_pdi)s?(?![a-z])|(?<!re)viewer/", re.I
)

ROBOFLOW_README = "README.roboflow.txt"
_EXPORTED = re.compile(r"(.+?)(?:_(?:png|jpe?g|bmp|tiff?))?\.rf\.[0-9a-z]{20,}\.\w+", re.IGNORECASE)


def files_below(folder: Path, without: Path | None = None) -> list[Path]:
    """All files at any depth, except hidden ones and those in the folder `without`."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        visible = (Path(parent, name) for name in folders if name[0] != ".")
        folders[:] = sorted(
            own.name for own in visible if not (without and own.resolve() == without.resolve())
        )
        files += [Path(parent, name) for name in sorted(names) if name[0] != "."]
        check_limit(folder, len(files), 3 * MAX_ROWS, "files or more")
    return files


def find_radiographs(folder: Path, files: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The radiographs among a folder's files, in numeric order, and a note of the images that are none."""
    images = _images_among(files)
    contents = {
        path: dicom.summary_of(path).content for path in images if path.suffix.lower() not in rasters.SUFFIXES
    }
    # Pictures on a disc of DICOM files are its viewer's logos and previews, unless someone has marked them.
    discs = {path.parent for path in files if DISC_FILES.fullmatch(path.name)}
    discs &= {parent for path in contents for parent in path.parents}
    discs |= {
        parent.parent
        for path in contents
        for parent in path.parents[: len(path.parts) - len(folder.parts) - 1]
        if parent.name.upper() == "DICOM" and not path.suffix
    }
    marked = {(path.parent, image_stem(path)) for path in files if path.suffix in (".pts", ".json")}
    for path in images:
        on_disc = discs and not discs.isdisjoint(path.parents)
        is_decoration = on_disc or DECORATION.search("/".join(path.parts[len(folder.parts) :]))
        if is_decoration and (path.parent, image_stem(path)) not in marked:
            contents.setdefault(path, Content.DECORATION)
    # Screen shots may be all that there is, as they often are of a DXA scan.
    by_preference = (Content.RADIOGRAPH, Content.OTHER_IMAGE, Content.DECORATION)
    found = {contents.get(path, Content.RADIOGRAPH) for path in images}
    wanted = next((content for content in by_preference if content in found), Content.RADIOGRAPH)
    kept = [path for path in images if contents.get(path, Content.RADIOGRAPH) is wanted]
    passed_over = Counter(content.value for content in contents.values() if content is not wanted)
    counts = "; ".join(f"{kind} ({count})" for kind, count in passed_over.items())
    return kept, [f"Passed over, since they are no radiographs: {counts}."] if counts else []


def _images_among(paths: Iterable[Path]) -> list[Path]:
    """The files that are images, by extension or as DICOM, in numeric order. Hidden ones are left out."""
    visible = (path for path in paths if not path.name.startswith(".") and path.name.upper() != "DICOMDIR")
    suffixes = rasters.SUFFIXES + dicom.SUFFIXES
    found = [p for p in visible if p.is_file() and (p.suffix.lower() in suffixes or dicom.is_dicom(p))]
    found = [path for path in found if not is_illustration(path)]
    return sorted(found, key=lambda path: (natural_order(str(path.with_name(image_stem(path)))), path.name))


def source_name(image: Path) -> str:
    """The name of the image that this is a copy of, or nothing if Roboflow did not export it."""
    return match[1] if (match := _EXPORTED.fullmatch(image.name)) else ""


def with_distortions(image: Path, header: Header) -> Header:
    """Without its README, a square image is taken as stretched, which is what Roboflow does by default."""
    if not source_name(image):
        return header
    readmes = (folder / ROBOFLOW_README for folder in image.absolute().parents[:3])
    if not (readme := next(filter(Path.is_file, readmes), None)):
        return replace(header, stretched=header.width == header.height)
    steps = read_cached(readme, read_text).lower()
    is_held_out = {"valid", "test"} & set(image.absolute().parts[-3:-1])  # only the others are augmented
    augmented = re.search(r"^\*.*(flip|shear|90-degree|mosaic)", steps, re.MULTILINE) and not is_held_out
    return replace(header, stretched="(stretch)" in steps, augmented=bool(augmented))
