"""Phantoms on disk, laid out as a user's own data would be."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from spinefit.files.delimited import column_key
from spinefit.files.images.reading import encode_png
from spinefit.files.landmarks.layouts import LAYOUT_NAME, write_layout
from spinefit.files.landmarks.pts import write_pts
from spinefit.files.outputs.folders import OutputFolder, open_folder
from spinefit.files.outputs.writing import write_bytes
from spinefit.files.tables.manifests import read_manifest, write_manifest
from spinefit.files.tables.rows import Row
from spinefit.layout import Layout
from spinefit.phantom.dxa import LEVELS, DxaPhantom, dxa_layout, make_dxa
from spinefit.phantom.radiograph import make_radiograph


def write_phantom_set(
    manifest: Path,
    patients: Sequence[int],
    levels: Sequence[str] = LEVELS,
    seed: int = 0,
    spacing_mm: float = 0.8,
    fracture_rate: float = 0.15,
) -> Path:
    """Write the manifest and, beside it, layout.toml, images/, points/ and centres/. Returns the manifest."""
    phantoms = ((each, make_dxa(seed, each, levels, spacing_mm, fracture_rate)) for each in patients)
    with open_folder(manifest.parent) as folder:
        stage_phantoms(folder, manifest.name, dxa_layout(levels), phantoms)
    return manifest


def write_unannotated(path: Path, manifests: Iterable[Path], folder: Path) -> None:
    """List these manifests' images without their points or clicks. folder: where the file will lie."""
    rows = (row for manifest in manifests for row in read_manifest(manifest).rows)
    write_manifest(path, (replace(row, points=None, centres=None) for row in rows), folder=folder)


def write_radiographs(out: Path, patients: Iterable[int], seed: int = 1) -> None:
    """A folder of simulated films and nothing else. The built-in model learnt from the seed 0."""
    with open_folder(out) as folder:
        for number in patients:
            folder.reserve([name := f"{patient_name(number)}.png"])
            write_bytes(folder.staging / name, encode_png(make_radiograph(seed, number).image))


def patient_name(number: int) -> str:
    return f"patient{number:03}"


def stage_phantoms(
    folder: OutputFolder,
    manifest: str,
    layout: Layout,
    phantoms: Iterable[tuple[int, DxaPhantom]],
    annotated: bool = True,
) -> None:
    """phantoms: each with its patient's number. annotated: whether to write their points and statuses."""
    folder.reserve([manifest, LAYOUT_NAME])
    write_layout(folder.staging / LAYOUT_NAME, layout)
    rows = []
    for number, phantom in phantoms:
        name, spacing = patient_name(number), (phantom.spacing_mm, phantom.spacing_mm)
        files = f"images/{name}.png", f"points/{name}.pts", f"centres/{name}.pts"
        folder.reserve(files)
        image, points, centres = (folder.staging / file for file in files)
        write_bytes(image, encode_png(phantom.image))
        write_pts(centres, phantom.centres)
        if annotated:
            write_pts(points, phantom.points)
        statuses = dict(zip(map(column_key, layout.names), phantom.status, strict=True)) if annotated else {}
        rows.append(
            Row(name, name, image, name, points if annotated else None, centres, spacing, name, statuses)
        )
    write_manifest(folder.staging / manifest, rows, layout.names)
