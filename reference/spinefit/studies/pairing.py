"""Which rows of two manifests show the same image."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from spinefit.errors import InputError
from spinefit.files.outputs.writing import image_stem
from spinefit.files.tables.listed_rows import patient_key
from spinefit.files.tables.manifests import Manifest
from spinefit.files.tables.rows import Row
from spinefit.files.tables.visits import visit_times
from spinefit.files.text import folded
from spinefit.measures.patients import Time

# The ways of naming an image, from the surest. A row without an image is named by its points file.
KEYS: tuple[Callable[[Row], Hashable], ...] = (
    lambda row: row.image.resolve(),
    lambda row: (folded(row.group), folded(row.visit), folded(image_stem(row.image))),
    lambda row: row.group and (folded(row.group), folded(row.visit)),
    lambda row: folded(image_stem(row.image)),
)


def pair_rows(first: Manifest, second: Manifest) -> list[tuple[Row, Row]]:
    """Pair the rows that have points, by the first of KEYS that pairs the most of them."""
    sides = [[row for row in manifest.rows if row.points or row.problem] for manifest in (first, second)]
    # One side may show whether the other's days or months come first, unless their customs differ.
    together = visit_times(row.visit for row in (*first.rows, *second.rows))
    plain = [_plainly_spelt(rows, together) for rows in sides]
    listed = {id(own): row for own, row in zip(chain(*plain), chain(*sides), strict=True)}
    pairs: list[tuple[Row, Row]] = []
    for key in KEYS:
        if len(pairs) < min(map(len, sides)):
            pairs = max(pairs, _pairs_by(key, *plain), key=len)
    return [(listed[id(a)], listed[id(b)]) for a, b in pairs]


def _plainly_spelt(rows: Sequence[Row], together: Mapping[str, Time]) -> list[Row]:
    """The rows with one spelling for each patient and each visit."""
    times = visit_times(row.visit for row in rows) | dict(together)
    return [
        replace(row, group=patient_key(row.group), visit=str(times.get(row.visit, row.visit))) for row in rows
    ]


def paired_readings(first: Manifest, second: Manifest) -> list[tuple[Row, Row]]:
    """As `pair_rows`, but raises if there is no pair, or if a manifest lists an image twice."""
    for manifest in (first, second):
        _refuse_repeats([row for row in manifest.rows if row.points and not row.problem])
    if not (pairs := pair_rows(first, second)):
        raise InputError(
            f"{first.path} and {second.path} have no annotated image in common; "
            "rows are paired by their image's path or name, or by group and visit"
        )
    return pairs


def _pairs_by(
    key: Callable[[Row], Hashable], first: Sequence[Row], second: Sequence[Row]
) -> list[tuple[Row, Row]]:
    ours, theirs = (_uniquely_named(key, rows) for rows in (first, second))
    pairs = [(row, theirs[name]) for name, row in ours.items() if name in theirs]
    return pairs if key is KEYS[0] else [pair for pair in pairs if not _differ(*pair)]


def _differ(a: Row, b: Row) -> bool:
    """Whether two rows name different patients or visits."""
    cells = ((a.group, b.group), (a.visit, b.visit))
    return any(ours and theirs and folded(ours) != folded(theirs) for ours, theirs in cells)


def _uniquely_named(key: Callable[[Row], Hashable], rows: Sequence[Row]) -> dict[Hashable, Row]:
    names = list(map(key, rows))
    uses = Counter(names)
    return {name: row for name, row in zip(names, rows, strict=True) if name and uses[name] == 1}


def _refuse_repeats(rows: Sequence[Row]) -> None:
    seen: dict[Hashable, Row] = {}
    for row in rows:
        earlier = seen.setdefault((row.image, row.group, row.visit), row)
        if earlier is not row:
            raise InputError(
                f"{earlier.where} and {row.where} list the same image; give each reading its own manifest"
            )
