"""Which image each stem in an output folder belongs to, so that namesakes stay apart from run to run."""

import filecmp
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.manifests import Row
from spinefit.files.text import folded, read_text
from spinefit.files.writing import relative_path, write_text

CLAIMS = ".spinefit.images"


def refuse_namesakes(out: Path, rows: Sequence[Row]) -> None:
    """Raise if `out` has points of another image under a row's stem. An image may be moved or copied."""
    claims = _read_claims(out / CLAIMS)
    for row in rows:
        earlier = out / claims.get(folded(row.stem), "")
        taken = earlier.is_file() and row.image.is_file() and (out / f"{row.stem}.pts").exists()
        if taken and not (earlier.samefile(row.image) or filecmp.cmp(earlier, row.image, shallow=False)):
            raise InputError(
                f"{out / row.stem}.pts holds the fit of another image, {earlier.resolve()}; "
                "choose another --out, or fit both in one run"
            )


def claim_stems(out: Path, rows: Iterable[Row]) -> None:
    fitted = {folded(row.stem): relative_path(row.image, out).as_posix() for row in rows}
    write_text(out / CLAIMS, json.dumps({"format_version": 1, "images": _read_claims(out / CLAIMS) | fitted}))


def _read_claims(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    try:
        return {stem: str(image) for stem, image in json.loads(read_text(path))["images"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{path}: this record of earlier runs is damaged; delete it") from None
