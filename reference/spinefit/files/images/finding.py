"""Finding the radiographs in a folder, past what a hospital's disc holds besides."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from spinefit.files.images import dicom, rasters
from spinefit.files.images.dicom_attributes import Content
from spinefit.files.images.reading import images_among
from spinefit.files.limits import MAX_ROWS, check_limit
from spinefit.files.outputs.writing import image_stem

DISC_FILES = re.compile(r"dicomdir|autorun\.inf|index\.htm|.*\.(exe|dll)", re.IGNORECASE)
DECORATION = re.compile(
    r"(?<![a-z])(logo|icon|splash|banner|thumb|thumbnail|ihe_pdi)s?(?![a-z])|viewer/", re.I
)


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
    images = images_among(files)
    contents = {
        path: dicom.summary_of(path).content for path in images if path.suffix.lower() not in rasters.SUFFIXES
    }
    # Pictures on a disc of DICOM files are its viewer's logos and previews, unless someone has marked them.
    discs = {path.parent for path in files if DISC_FILES.fullmatch(path.name)}
    discs &= {parent for path in contents for parent in path.parents}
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
    return kept, _note(content for content in contents.values() if content is not wanted)


def _note(passed_over: Iterable[Content]) -> list[str]:
    counts = [f"{content.value} ({count})" for content, count in Counter(passed_over).items()]
    return [f"Passed over, since they are no radiographs: {'; '.join(counts)}."] if counts else []
