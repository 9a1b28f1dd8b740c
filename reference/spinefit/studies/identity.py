"""Which points file is each image's. An image keeps its own for life, whatever is added, moved or renamed."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.images.fingerprints import file_fingerprint, pixel_fingerprint
from spinefit.files.landmarks.layouts import find_layout
from spinefit.files.landmarks.outlines import image_of, read_outlines
from spinefit.files.landmarks.records import State
from spinefit.files.outputs.ledger import HIDDEN, Ownership, digest_of, ownership
from spinefit.files.outputs.writing import image_stem, take_stem, unique_stems, write_text
from spinefit.files.tables.rows import Row, row_geometry, row_image
from spinefit.files.text import folded
from spinefit.studies.pseudonyms import is_from_headers
from spinefit.studies.sources import Listing

SUFFIXES = (".json", ".pts")  # of an image's points files. With both, fits.csv lists the one for labelme
DIGESTS = "image-digests"
# What tells apart moved images with the same content, from the surest.
LIKENESSES: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: (row.group, row.visit, image_stem(row.image)),
    lambda row: row.group and (row.group, row.visit),
    lambda row: image_stem(row.image),
    lambda row: True,
)


@dataclass
class ImageIds:
    """The fingerprints of image files. A study's may be gigabytes, so each is kept until its file changes."""

    saved: Mapping[str, str] = field(default_factory=dict)
    in_use: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(folder: Path) -> "ImageIds":
        with suppress(OSError, ValueError, TypeError):
            return ImageIds(dict(json.loads((folder / HIDDEN / DIGESTS).read_bytes())))
        return ImageIds()

    def of(self, image: Path, digest: str = "") -> str:
        """Empty if there is no such file. digest: its fingerprint, if that has just been taken."""
        try:
            status = image.stat()
            version = digest_of(
                image.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            )
            if version not in self.in_use:
                self.in_use[version] = digest or self.saved.get(version) or file_fingerprint(image)
        except (OSError, ValueError):
            return ""
        return self.in_use[version]

    def save(self, folder: Path) -> None:
        if self.in_use != self.saved:
            write_text(folder / HIDDEN / DIGESTS, json.dumps(self.in_use))


def points_files(folder: Path) -> dict[str, list[Path]]:
    """The folder's .pts and JSON files, by stem."""
    files: dict[str, list[Path]] = defaultdict(list)
    for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208
        if name.endswith(SUFFIXES) and not name.startswith("."):
            files[name.rpartition(".")[0]].append(folder / name)
    return dict(files)


def identify(
    folder: Path, rows: Mapping[Listing, Row], own_copy: Mapping[Listing, Row], ids: ImageIds
) -> tuple[dict[Listing, Row], list[Path]]:
    """The rows with their stems and points files, and the points files of images that no row lists."""
    files = points_files(folder)
    was = {row.points.stem: row for row in own_copy.values() if row.points and row.points.parent == folder}
    earlier = {key: row.points.stem for key, row in own_copy.items() if row.points and row.points.stem in was}
    free = {
        stem: image for stem, paths in files.items() if (image := image_of(paths[-1])).file or stem in was
    }
    stems: dict[Listing, str] = {}
    # A source that still lists a missing image has not moved it, so its like there is another image.
    missing_from = {earlier.get(key): row.source for key, row in rows.items() if not row.has_image}

    def unclaimed(has_image: bool = True) -> list[tuple[Listing, Row]]:
        return [
            (key, row)
            for key, row in rows.items()
            if free and key not in stems and row.has_image == has_image
        ]

    def claim(key: Listing, stem: str | None) -> bool:
        is_like_missing = rows[key].has_image and missing_from.get(stem) == rows[key].source
        if stem in free and not is_like_missing:
            stems[key] = stem
            del free[stem]
        return key in stems

    for key, row in unclaimed():  # in its place, and unchanged
        if (own := free.get(earlier.get(key, ""))) and own.file in ("", ids.of(row.image)):
            claim(key, earlier[key])
    for likeness in LIKENESSES:  # moved or renamed
        waiting: dict[tuple[str, Hashable], deque[str]] = defaultdict(deque)
        for stem, image in free.items():
            waiting[image.file, likeness(was.get(stem) or Row("", "", Path(f"{stem}.pts")))].append(stem)
        sought = {like for _, like in waiting if like}  # no other image needs to be read
        for key, row in unclaimed():
            if (
                (like := likeness(row)) in sought
                and (same := waiting[ids.of(row.image), like])
                and claim(key, same[0])
            ):
                same.popleft()
    for key, _ in unclaimed():  # changed in its place, which reading its points will show
        claim(key, earlier.get(key))
    by_pixels = {image.pixels: stem for stem, image in free.items() if image.pixels}
    for key, row in unclaimed():  # moved, and also anonymised or converted
        with suppress(InputError):
            if by_pixels and key not in own_copy:
                claim(key, by_pixels.get(pixel_fingerprint(row_image(row, row_geometry(row)))))
    for key, _ in unclaimed(has_image=False):  # not at hand
        claim(key, earlier.get(key))
    moved = {
        key
        for key, row in rows.items()
        if not row.has_image and key not in stems and earlier.get(key) in files
    }
    rows = _without_moved(rows, moved, stems)
    named = {key: _with_files(row, stems.get(key, ""), files) for key, row in rows.items()}
    if len(stems) < len(rows):  # a new image gets a stem that no other image's files have
        names = [Path(row.name) if is_from_headers(row) else row.image for row in rows.values()]
        taken = set(map(folded, [*stems.values(), *free]))
        for key, stem in zip(rows, unique_stems(names), strict=True):
            if key not in stems:
                named[key] = replace(named[key], stem=take_stem(stem, taken))
    return named, [files[stem][-1] for stem in free]


def _without_moved(
    rows: Mapping[Listing, Row], moved: set[Listing], stems: Mapping[Listing, str]
) -> dict[Listing, Row]:
    """Drop the rows whose images have turned up in another source. One with no outlines goes by name."""
    sources, names = (
        {rows[key].source for key in moved},
        {row.image.name for row in rows.values() if row.has_image},
    )
    return {
        key: row
        for key, row in rows.items()
        if key not in moved
        and (row.has_image or key in stems or not (row.source in sources and row.image.name in names))
    }


def _with_files(row: Row, stem: str, files: Mapping[str, list[Path]]) -> Row:
    """`fit --labelme` writes each outline twice. Work counts in either file, but not in both."""
    paths = files.get(stem, [])
    if len(paths) > 1:
        paths = [path for path in paths if image_of(path).file] or paths[-1:]
        paths = [path for path in paths if is_worked_on(path)] or paths[:1]
    points, rival, *_ = *paths, None, None
    return replace(row, stem=stem, points=points, rival_points=rival)


def is_worked_on(path: Path) -> bool:
    """Whether a points file is other than a program left it. If the ledger is lost, its record tells."""
    if (owner := ownership(path)) is not Ownership.FOREIGN:
        return owner is Ownership.EDITED
    try:
        outlines = read_outlines(path, layout=find_layout(path))
    except InputError:
        return True
    if outlines.origin.model or outlines.origin.maker or outlines.editing:
        return not outlines.origin.maker
    # Release 0.2.0 gave no origin. A mean shape that a reader had begun to drag was still predicted.
    return any(each.reader or each.state is not State.PREDICTED for each in outlines.records.values())
