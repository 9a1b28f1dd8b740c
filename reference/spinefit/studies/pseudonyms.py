"""`--from-headers`: patients and visits from DICOM headers, with no identifier in anything that is written.

File and folder names may hold identifiers too, so a study stores each as its keyed digest, and finds it again
by listing the folder above. Without the study's key, no digest can be tested against a guess.
"""

import hmac
import os
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from spinefit.errors import InputError
from spinefit.files.delimited import column_key
from spinefit.files.images.dicom import summary_of
from spinefit.files.outputs.writing import write_text
from spinefit.files.tables.listed_rows import patient_key
from spinefit.files.tables.results import FITS
from spinefit.files.tables.rows import Row
from spinefit.files.text import read_text

KEY_NAME = "private.key"
KEY_HEADING = "# The key to this study's pseudonyms. Keep it, and leave it out of whatever you share.\n"
SHIFTED_DAY = "shifted_day"  # in fits.csv: the date plus a secret number of days, which is the patient's own
TRAITS = ("date of birth", "sex", "name")  # which two people with one patient ID may differ in

_MASK = re.compile(r"~[0-9a-f]{12}")
_PLACEHOLDER = re.compile(r"[\W_0]*(anon(ym[a-z]*)?|unknown|none|removed)?[\W_]*", re.IGNORECASE)


@dataclass
class Pseudonyms:
    """Those of the study in this folder."""

    folder: Path
    _listings: dict[Path, dict[str, str]] = field(default_factory=dict)

    @cached_property
    def _key(self) -> bytes:
        """Written as soon as it is needed, so that a run that is cut short goes on under the same names."""
        if not (path := self.folder / KEY_NAME).exists():
            if (own := self.folder / FITS).exists() and _MASK.search(read_text(own)):
                raise InputError(f"{path} is missing, and a new key would rename every patient; put it back")
            write_text(path, f"{KEY_HEADING}{secrets.token_hex()}\n")
        return read_text(path).split()[-1].encode()

    def _digest(self, *parts: object) -> str:
        return hmac.new(self._key, ascii(parts).encode(), "sha256").hexdigest()[:12]

    def masked(self, path: str) -> str:
        """A path from the study's folder, with a digest in place of each name."""
        parts = (
            part if re.fullmatch(rf"\.*|.:|{_MASK.pattern}", part) else f"~{self._digest(part)}"
            for part in path.split("/")
        )
        return "/".join(parts)

    def unmasked(self, path: str) -> str:
        """The inverse of `masked`, as far as the files are at hand."""
        parts = path.split("/")
        for index, part in enumerate(parts):
            if _MASK.fullmatch(part) and (self.folder / KEY_NAME).exists():
                parent = self.folder / "/".join([*parts[:index], "."])
                if parent not in self._listings:
                    names = os.listdir(parent) if os.access(parent, os.R_OK) and parent.is_dir() else ()  # noqa: PTH208
                    self._listings[parent] = {self.masked(name): name for name in names}
                parts[index] = self._listings[parent].get(part, part)
        return "/".join(parts)

    def named(self, rows: Sequence[Row]) -> list[Row]:
        """The rows with pseudonyms, and with days since each patient's first visit.

        A row whose image is not at hand keeps what fits.csv says of it, and counts towards that first visit.
        """
        rows, day_key = list(map(self._from_header, rows)), column_key(SHIFTED_DAY)
        days, traits = defaultdict[str, list[int]](list), defaultdict[tuple[str, str], set[str]](set)
        for row in rows:
            days[row.group] += [int(day)] if (day := row.cells.get(day_key, "")).isdigit() else []
            for trait in TRAITS:
                traits[row.group, trait] |= {row.cells.get(trait, "")} - {""}
        uses: Counter[str] = Counter()
        for index, row in enumerate(rows):
            uses[row.name] += 1
            name = row.name if uses[row.name] == 1 else f"{row.name}_{uses[row.name]}"
            day, problem = row.cells.get(day_key, ""), row.problem
            if not row.group:
                problem = (
                    f"{name}: {row.image} has no DICOM header that names its patient; list it in a manifest"
                )
            elif other := next((trait for trait in TRAITS if len(traits[row.group, trait]) > 1), ""):
                problem = f"{name}: {row.image} shares its patient ID with someone of another {other}"
            visit = str(int(day) - min(days[row.group])) if day.isdigit() else ""
            rows[index] = replace(
                row, where=name, name=name, visit=visit, problem=problem, cells={day_key: day}
            )
        return rows

    def _from_header(self, row: Row) -> Row:
        if not row.image.is_file():
            return row
        header = summary_of(row.image)
        patient = "" if _PLACEHOLDER.fullmatch(header.patient_id) else patient_key(header.patient_id)
        if not patient and not _PLACEHOLDER.fullmatch(header.patient_name):
            patient = f"{header.patient_name.casefold().rstrip('^')} {header.birth_date}"
        group = patient and f"P{self._digest('patient', patient)[:10]}"
        day = header.day and header.day.toordinal() + int(self._digest("shift", patient)[:6], 16)
        name = f"{group or 'image'}_{self._digest('image', header.instance or row.image.name)[:6]}"
        # People change their names, so a name tells them apart only where there is no date of birth.
        surname = "" if header.birth_date else header.patient_name.casefold().partition("^")[0]
        traits = (header.birth_date, header.sex * (header.sex in ("F", "M")), surname)
        cells = {column_key(SHIFTED_DAY): str(day or ""), **dict(zip(TRAITS, traits, strict=True))}
        return replace(row, name=name, group=group, cells=cells)


def is_from_headers(row: Row) -> bool:
    return row.options.from_headers
