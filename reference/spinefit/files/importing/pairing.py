"""Finding annotations, and the image that each belongs to."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath, PureWindowsPath
from urllib.parse import unquote

from spinefit.errors import InputError, collect_errors, prefix_errors
from spinefit.files.images.finding import files_below, find_radiographs, source_name
from spinefit.files.landmarks import first_release
from spinefit.files.landmarks.formats import SUFFIXES, read_annotations
from spinefit.files.landmarks.marks import Annotation
from spinefit.files.landmarks.outlines import read_record
from spinefit.files.options import AnnotationFormat
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.manifests import IMPORTED, read_manifest
from spinefit.files.tables.rows import Row
from spinefit.files.text import folded, quoted

WHAT_WE_IMPORT = ", ".join(AnnotationFormat)


@dataclass
class Pairing:
    """rows: the images. annotations: those of each. inputs: every file that was read or is listed.

    errors: of files that cannot be read, and of images that are not found. passed_over: other files,
    each by its name or by why it cannot be read.
    """

    rows: Sequence[Row]
    annotations: dict[Path, list[Annotation]] = field(default_factory=dict)
    inputs: list[Path] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    passed_over: list[str] = field(default_factory=list)
    ignored_columns: Sequence[str] = ()
    notes: Sequence[str] = ()


class ImageIndex:
    """Images by name, with and without its extension, and by the first or last folders of their paths."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Path]] = {}
        self._by_start: dict[tuple[str, ...], list[Path]] = {}
        self._parents: set[tuple[str, ...]] = set()
        for image in dict.fromkeys(images):
            folders, name = _folders_of(image), folded(image.name)
            self._parents.add(folders)
            for last in {name, image_stem(PurePath(name))}:
                for cut in range(len(folders) + 1):
                    self._by_ending.setdefault((*folders[cut:], last), []).append(image)
                    self._by_start.setdefault((*folders[:cut], last), []).append(image)
        self._parent_names = {folders[-1] for folders in self._parents if folders}

    def find(self, name: str, near: Path) -> list[Path]:
        """The images that best suit a name in the file `near`.

        Folders that only the annotation tool had are passed over. A folder that exists here is not, since
        an image of that name elsewhere would be another patient's.
        """
        *folders, last = _parts(name) or [""]
        uploaded = re.sub(r"^[0-9a-f]{8}-", "", unquote(last))  # as Label Studio renames a file
        names = (last, image_stem(PurePath(last)), uploaded, image_stem(PurePath(uploaded)))
        here = _folders_of(near)
        whole = (*here, *folders)
        places = [(self._by_ending, whole[cut:]) for cut in range(len(whole))]
        if not folders or folders[-1] not in self._parent_names:
            places += [(self._by_start, here[:cut]) for cut in range(len(here), -1, -1)]
        found = (index.get((*place, each)) for index, place in places for each in names)
        return _nearest(next(filter(None, found), []), here)

    def with_stem_of(self, path: Path) -> list[Path]:
        """The images that have this file's stem. A file that lies among images belongs to one of those."""
        found, here = self.find(path.stem, path), _folders_of(path)
        return [image for image in found if here not in self._parents or _folders_of(image) == here]


def _folders_of(path: Path) -> tuple[str, ...]:
    return _folder_names(path.absolute().parent)


@lru_cache(maxsize=256)
def _folder_names(folder: Path) -> tuple[str, ...]:
    return tuple(_parts(os.path.normpath(folder)))


def _parts(name: str) -> list[str]:
    path = PureWindowsPath(folded(name))  # takes either kind of slash
    return [part for part in path.parts if part not in ("..", path.anchor)]


def _nearest(images: list[Path], folders: Sequence[str]) -> list[Path]:
    """Those that share the most folders' names: valid/images/a.png, for valid/labels/a.txt."""
    if len(images) < 2:
        return images
    shared = [(Counter(_folders_of(image)) & Counter(folders)).total() for image in images]
    most = max(shared)
    return [image for image, count in zip(images, shared, strict=True) if count == most]


def pair_annotations(data: Path, named: AnnotationFormat | None, out: Path) -> Pairing:
    """data: a manifest, a folder to search, or one file of annotations whose images lie near it."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    listed = data / IMPORTED if data.is_dir() and not (out.exists() and out.samefile(data)) else data
    if pairing := _pair_listed(listed, named):
        return pairing
    root = data if data.is_dir() else data.parent
    files = files_below(root, out)
    images, notes = find_radiographs(root, files)
    if not images and not data.is_dir():  # as in annotations/train.json beside images/
        root = Path(os.path.normpath(root / ".."))
        images, notes = find_radiographs(root, files_below(root, out))
    if not images:
        raise InputError(f"{data}: there are no images in {root} or the folders below it")
    suffixes = {suffix for format, own in SUFFIXES.items() if named in (None, format) for suffix in own}
    candidates = [path for path in files if path.suffix.lower() in suffixes] if data.is_dir() else [data]
    rows = [
        Row(str(image), image.relative_to(root).as_posix(), image, group=source_name(image))
        for image in images
    ]
    pairing, index = Pairing(rows, inputs=[*images, *candidates], notes=notes), ImageIndex(images)
    for path in candidates:
        _pair_found(pairing, path, named, index, must_read=path == data)
    return pairing


def _pair_found(
    pairing: Pairing, path: Path, named: AnnotationFormat | None, index: ImageIndex, must_read: bool
) -> None:
    """A file that has an image's name is that image's. Any other must name its images."""
    own_images, annotations = index.with_stem_of(path), []
    # A table or a text that has no image's name is probably about something else.
    is_expected = own_images or must_read or path.suffix.lower() not in SUFFIXES[AnnotationFormat.TABLE]
    with collect_errors(errors := list[str]()):
        if path.stat().st_size and not _is_our_own(path):
            annotations = read_annotations(path, named, bool(own_images))
    if len(annotations) == 1 and own_images:
        matches = [(annotations[0], own_images)]
    else:
        matches = [(each, index.find(each.image, path)) for each in annotations if each.image]
    if annotations and not matches and (must_read or annotations[0].format is not AnnotationFormat.TABLE):
        pairing.errors.append(f"{path}: it names no image, and no image has its name; list it in a manifest")
    elif errors and is_expected:
        pairing.errors += errors
    elif not matches:
        pairing.passed_over.append(errors[0] if errors else path.name)
    for annotation, images in matches:
        if not any(annotation.readings):  # the tool lists the image, but no one has marked it
            continue
        if len(images) == 1:
            pairing.annotations.setdefault(images[0], []).append(annotation)
        elif images:
            pairing.errors.append(f"{path}: its points could be those of {images[0]} or of {images[1]}")
        else:
            pairing.errors.append(f"{path}: its image {quoted(annotation.image)} is not found")


def _is_our_own(path: Path) -> bool:
    """Importing such a file would pass its unchecked fits off as drawn by a person."""
    return path.suffix.lower() in (".pts", ".json") and bool(first_release.wrote(path) or read_record(path))


def _pair_listed(path: Path, named: AnnotationFormat | None) -> Pairing | None:
    """None unless this is a manifest that lists point files."""
    if not path.is_file() or path.suffix.lower() not in SUFFIXES[AnnotationFormat.TABLE]:
        return None
    try:
        manifest = read_manifest(path)
    except InputError:
        return None
    by_file: dict[Path, list[Row]] = {}
    for row in manifest.rows:
        if row.points:
            by_file.setdefault(row.points, []).append(row)
    pairing = Pairing(manifest.rows, inputs=manifest.inputs, ignored_columns=manifest.ignored_columns)
    for file, rows in by_file.items():
        with collect_errors(pairing.errors), prefix_errors(rows[0].where):
            _pair_rows(pairing, file, rows, named)
    return pairing if by_file else None


def _pair_rows(pairing: Pairing, path: Path, rows: list[Row], named: AnnotationFormat | None) -> None:
    """The rows that list this file take its annotations by name or, if they have none, in order."""
    if _is_our_own(path):
        raise InputError(f"{path}: spinefit wrote it, so it needs no importing; use it as it is")
    if not (annotations := read_annotations(path, named, of_one_image=len(rows) == 1)):
        wanted = f"the format {named}" if named else f"a format that we import: {WHAT_WE_IMPORT}"
        raise InputError(f"{path}: it holds no points in {wanted}")
    needs_no_name = len(annotations) == len(rows) == 1 and annotations[0].name_is_hint
    if any(annotation.image for annotation in annotations) and not needs_no_name:
        index = ImageIndex(row.image for row in rows)
        matches = [
            (each, found[0]) for each in annotations if len(found := index.find(each.image, path)) == 1
        ]
    elif len(annotations) == len(rows):
        matches = [(each, row.image) for each, row in zip(annotations, rows, strict=True)]
    else:
        raise InputError(
            f"{path}: it has points for {len(annotations)} unnamed images, but {len(rows)} rows list it"
        )
    for annotation, image in matches:
        pairing.annotations.setdefault(image, []).append(annotation)
    lacking = (row for row in rows if row.image not in pairing.annotations)
    pairing.errors += [f"{row.where}: {path} has nothing for {row.name}" for row in lacking]
