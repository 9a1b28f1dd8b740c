"""Points files are named by their image's stem. These rules keep one image's from passing to a namesake."""

import hashlib
import os
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.landmarks.outlines import read_record
from spinefit.files.options import ReadingOptions
from spinefit.files.outputs import first_release
from spinefit.files.outputs.ledger import Ownership, add_to_entry, ownership, read_entry
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.rows import Row, row_geometry, row_image

SUFFIXES = (".pts", ".json")


def note_image(staged: Path, image: Path) -> None:
    """Remember where a staged points file's image lies, by a digest, since a path may name a patient."""
    add_to_entry(staged, image_place=_place(image))


def edited_points(out: Path, row: Row, options: ReadingOptions) -> list[Path]:
    """The row's points files in `out` that hold someone's work. Raises if a file there is another image's.

    An image may be moved or copied. It may change in its place too, unless its outlines have been edited.
    """
    edited, supplied = [], [path.resolve() for path in (row.points, row.centres) if path]
    for path in (out / f"{row.stem}{suffix}" for suffix in SUFFIXES):
        owner = ownership(path)
        if owner is Ownership.ABSENT or path.resolve() in supplied:
            continue
        earlier, fingerprint = first_release.fitted_image(path)
        place = _place(earlier) if earlier else read_entry(path).get("image_place")
        # Another command's file, such as a drawing that `import` converted, is someone's work too.
        replaceable = owner is Ownership.OURS and bool(place or first_release.wrote(path))
        if replaceable and place in (None, _place(row.image)):
            continue
        record = read_record(path)
        if not _belongs_to(row, path, record.image if record else fingerprint, options):
            raise InputError(
                f"{path} may hold the outlines of another image than {row.image}; choose another --out"
            )
        if not replaceable:
            edited.append(path)
    return edited


def _belongs_to(row: Row, path: Path, fingerprint: Fingerprint, options: ReadingOptions) -> bool:
    if fingerprint == Fingerprint():  # then only lying beside the image ties the file to it
        return path.stem == image_stem(row.image) and path.parent.resolve() == row.image.parent.resolve()
    try:
        return fingerprint.matches(row.image, lambda: row_image(row, row_geometry(row, options)))
    except InputError:
        return True  # the row will be named and skipped


def _place(image: Path) -> str:
    return hashlib.sha256(os.fsencode(image.resolve())).hexdigest()[:24]
