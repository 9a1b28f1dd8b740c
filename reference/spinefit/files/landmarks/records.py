"""The record that travels inside a points file: who made each outline, and whether anyone has checked it."""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from enum import StrEnum
from functools import lru_cache
from math import isnan, nan
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.fingerprints import Fingerprint
from spinefit.files.images.grids import Header, PixelSize
from spinefit.files.options import PtsConvention
from spinefit.files.text import folded, quoted, refusing
from spinefit.layout import Layout
from spinefit.spine.confidence.causes import is_about_names

FORMAT = "1"
LABELME = "labelme"  # the convention of labelme's files; those of .pts files are PtsConvention's
LEAST_MOVE = 0.75  # pixels along an axis; rounding, and a program that counts from a pixel's corner, give 0.5


class State(StrEnum):
    PREDICTED = "predicted"  # by a model or the tracker, and checked by no one
    ACCEPTED = "accepted"  # someone has said that it is right as it is
    CORRECTED = "corrected"  # predicted, and then moved by someone
    DRAWN = "drawn"  # by someone, from nothing
    UNREADABLE = "unreadable"  # someone has said that it cannot be outlined


class Decision(NamedTuple):
    """verdict: the state that the reader gave a vertebra, or their grade. The name may be empty."""

    reader: str
    verdict: State | int

    @property
    def is_grade(self) -> bool:
        return isinstance(self.verdict, int)

    def __str__(self) -> str:
        return f"{'grade ' * self.is_grade}{self.verdict}" + f" by {self.reader}" * bool(self.reader)


@dataclass(frozen=True)
class VertebraRecord:
    """flag: why the fit doubted it, or empty. expected_error: the fit's, in pixels.

    reader_grade: the last grade that a reader gave, which stands beside the measured one.
    reader: who gave that grade or, if there is none, who decided its state.
    history: all its `decisions`, where the other fields do not tell them.
    name_flag: why the fit doubted its level's name, or empty.
    """

    state: State = State.DRAWN
    flag: str = ""
    expected_error: float = nan
    reader: str = ""
    reader_grade: int | None = None
    history: tuple[Decision, ...] = ()
    name_flag: str = ""

    @property
    def open_flag(self) -> str:
        """The flag, until someone has dealt with it."""
        return (self.flag if self.state is State.PREDICTED else "") or self.open_name_flag

    @property
    def open_name_flag(self) -> str:
        """The doubt about its name. Correcting the outline does not settle that, but accepting it does."""
        if self.state not in (State.PREDICTED, State.CORRECTED):
            return ""
        return self.flag if is_about_names(self.flag) else self.name_flag

    def named(self) -> "VertebraRecord":
        """The record once a reader has confirmed its name."""
        return replace(self, flag="" if is_about_names(self.flag) else self.flag, name_flag="")

    @property
    def decisions(self) -> tuple[Decision, ...]:
        """Each reader's decisions, oldest first. The last state and the last grade hold."""
        verdicts = (None if self.state is State.PREDICTED else self.state, self.reader_grade)
        return self.history or tuple(Decision(self.reader, each) for each in verdicts if each is not None)

    def decided(self, verdict: State | int, reader: str) -> "VertebraRecord":
        """The record after a reader's decision. What it overrules is kept, but for their own grade."""
        new = Decision(reader, verdict)
        earlier = (self.without_grade(reader) if new.is_grade else self).decisions
        return self._after([*(each for each in earlier if each != new), new])

    def moved(self, reader: str = "") -> "VertebraRecord":
        """The record once someone has moved the outline, when what the fit said of it no longer holds."""
        state = State.CORRECTED if self.state in (State.PREDICTED, State.ACCEPTED) else self.state
        return replace(
            self.decided(state, reader), flag="", expected_error=nan, name_flag=self.open_name_flag
        )

    def without_grade(self, reader: str) -> "VertebraRecord":
        """The record once this reader has withdrawn their grade. One that it overruled holds again."""
        return self._after([each for each in self.decisions if not (each.is_grade and each.reader == reader)])

    def readable_again(self, reader: str) -> "VertebraRecord":
        """The record with the state that it had before it was marked as unreadable."""
        restored = self._after([each for each in self.decisions if each != (reader, State.UNREADABLE)])
        if restored.state is not State.UNREADABLE:
            return restored
        before = self._after([each for each in self.decisions if each.verdict is not State.UNREADABLE])
        return restored.decided(before.state, reader)

    def _after(self, decisions: Sequence[Decision]) -> "VertebraRecord":
        last = {each.is_grade: each for each in (Decision("", State.PREDICTED), *decisions)}
        state, grade = last[False], last.get(True)
        record = replace(self, state=State(str(state.verdict)), reader=(grade or state).reader, history=())
        record = replace(record, reader_grade=int(grade.verdict) if grade else None)
        return record if record.decisions == tuple(decisions) else replace(record, history=tuple(decisions))


class Maker(StrEnum):
    """What wrote a points file that no one has worked on since."""

    FIT = "fit"  # with a model that the user chose
    DRAFT = "draft"  # with mean shapes or a stand-in model, which `review` improves on as it learns
    COPY = "copy"  # of the points that a manifest lists


@dataclass(frozen=True)
class Origin:
    """Where a file's outlines came from. model: the digest of the one that fitted them, if known.

    maker, inputs: what wrote the file, and a digest of all that it used, so that a rerun can skip it.
    Both are dropped once anyone works on the file.
    """

    model: str = ""
    maker: Maker | None = None
    inputs: str = ""


@dataclass(frozen=True)
class FileRecord:
    """What a file says of itself. outlines: where each vertebra lay when its record was written.

    Both mappings are by level. An outline's points are in pixels of the image's own grid, in the order of
    their numbers. header: the image's, so that it can be measured when it is not at hand.
    editing: what `review` needs to go on, such as the pinned points.
    """

    vertebrae: Mapping[str, VertebraRecord]
    outlines: Mapping[str, Floats]
    convention: str = PtsConvention.VXL
    facing: str = ""
    image: Fingerprint = field(default_factory=Fingerprint)
    origin: Origin = Origin()
    header: Header | None = None
    editing: Mapping[str, Any] = field(default_factory=dict)


def outlines_by_level(points: Floats, layout: Layout) -> dict[str, Floats]:
    """The marked vertebrae, as `FileRecord.outlines` holds them. A lone endplate is its two corners."""
    levels = zip(layout.vertebrae, layout.present(points), layout.endplate_only(points), strict=True)
    return {
        vertebra.name: points.take(sorted(vertebra.outline if whole else vertebra.corners[:2]), 0)
        for vertebra, whole, endplate in levels
        if whole or endplate
    }


def outline_ids(points_file: Path, points: Floats, layout: Layout) -> dict[str, str]:
    """A fingerprint of each vertebra that is there, by name, which ties a row of results to its outline.

    It starts with a letter, so that a spreadsheet never takes it for a number.
    """
    stem, rounded = points_file.stem.encode(errors="replace"), (points.round(2) + 0.0).astype("<f8")
    return {
        v.name: f"o{hashlib.sha256(stem + rounded.take(v.outline, 0).tobytes()).hexdigest()[:15]}"
        for v, there in zip(layout.vertebrae, layout.marked(points), strict=True)
        if there
    }


def current_records(stored: FileRecord, points: Floats, layout: Layout) -> dict[str, VertebraRecord]:
    """Each vertebra's record by level, now that the file holds these points, on the image's own grid."""
    now, whole = outlines_by_level(points, layout), Layout.single_object(1).names
    if (tuple(stored.vertebrae) == whole) != (layout.names == whole):
        # The points are grouped in another way, so nothing tells which have been checked.
        unchecked = [record for record in stored.vertebrae.values() if record.state is State.PREDICTED]
        flag = next((record.flag for record in unchecked if record.flag), "")
        return dict.fromkeys(now, VertebraRecord(State.PREDICTED, flag) if unchecked else VertebraRecord())
    names = {folded(name): name for name in stored.vertebrae}
    outlined = {key for key, name in names.items() if name in stored.outlines}
    if unknown := [names[key] for key in outlined - set(map(folded, layout.names))]:
        raise InputError(
            f"it was saved with a level {quoted(min(unknown))}, which the layout lacks; see --layout"
        )
    records, n_unmoved = {}, 0
    for name in layout.names:
        own = names.get(folded(name), "")
        record = stored.vertebrae.get(own)
        if name not in now:
            if record and (own not in stored.outlines or record.state is State.UNREADABLE):
                records[name] = record
            continue
        # An outline that was only given another level's name has not been corrected.
        alike = (other for other in (own, *names.values()) if _unmoved(stored.outlines.get(other), now[name]))
        if (same := next(alike, None)) is not None:
            records[name], n_unmoved = stored.vertebrae[same], n_unmoved + 1
        else:
            records[name] = record.moved() if record and own in stored.outlines else VertebraRecord()
    if n_unmoved == len(now) and stored.facing and layout.facing(points) not in (stored.facing, None):
        raise InputError(f"it was saved facing {stored.facing}, but this layout swaps front and back")
    return records


def _unmoved(before: Floats | None, now: Floats) -> bool:
    if before is None or before.shape != now.shape:
        return False
    move = np.abs(now - before).max()
    # A program may have cut the points to whole numbers, or to halves, which is the same in labelme.
    return bool(move < LEAST_MOVE or (move < 0.99999 and not (2 * now % 1).any()))


def to_plain(stored: FileRecord) -> dict[str, Any]:
    """Strings alone, as both a comment and JSON can hold them. Empty ones are left out."""
    vertebrae = []
    for name, record in stored.vertebrae.items():
        # Encoded, so that no one edits this copy of the points along with the real ones.
        outline = np.asarray(stored.outlines.get(name, []), "<f4").tobytes()
        fields = {
            "level": name,
            "state": str(record.state),
            "flag": record.flag,
            "name_flag": record.name_flag,
            "expected_error": "" if isnan(record.expected_error) else f"{record.expected_error:.4f}",
            "reader": record.reader,
            "reader_grade": "" if record.reader_grade is None else str(record.reader_grade),
            "decisions": json.dumps(record.history, ensure_ascii=False) if record.history else "",
            "outline": base64.b64encode(outline).decode(),
        }
        vertebrae.append({key: value for key, value in fields.items() if value})
    fields = {
        "spinefit_record": FORMAT,
        "convention": str(stored.convention),
        "facing": stored.facing,
        "image_file": stored.image.file,
        "image_pixels": stored.image.pixels,
        "image_header": json.dumps(_plain_header(stored.header)) if stored.header else "",
        "model": stored.origin.model,
        "made_by": str(stored.origin.maker or ""),
        "made_from": stored.origin.inputs,
        "editing": json.dumps(stored.editing) if stored.editing else "",
    }
    return {key: value for key, value in fields.items() if value} | {"vertebrae": vertebrae}


def from_plain(plain: Any) -> FileRecord:
    """The inverse of `to_plain`, for what a file holds, which may be anything."""
    with refusing("the record of its outlines cannot be read"):
        if plain["spinefit_record"] != FORMAT:
            raise ValueError(f"format {quoted(plain['spinefit_record'])} needs a newer spinefit")
        if plain["convention"] not in (*PtsConvention, LABELME):
            raise ValueError(f"there is no convention {quoted(plain['convention'])}")
        entries = {str(entry["level"]): entry for entry in plain["vertebrae"]}
        outlines = {
            name: np.frombuffer(base64.b64decode(entry["outline"]), "<f4").reshape(-1, 2)
            for name, entry in entries.items()
            if "outline" in entry
        }
        if not all(len(outline) and np.isfinite(outline).all() for outline in outlines.values()):
            raise ValueError("an outline is not made of numbers")
        text = defaultdict(str, {key: str(value) for key, value in plain.items() if key != "vertebrae"})
        return FileRecord(
            {name: _vertebra_record(entry) for name, entry in entries.items()},
            {name: outline.astype(float) for name, outline in outlines.items()},
            text["convention"],
            text["facing"],
            Fingerprint(text["image_file"], text["image_pixels"]),
            Origin(text["model"], Maker(text["made_by"]) if "made_by" in plain else None, text["made_from"]),
            _header(plain["image_header"]) if "image_header" in plain else None,
            dict(json.loads(plain.get("editing", "{}"))),
        )


def _plain_header(header: Header) -> list[Any]:
    """What decides an image's geometry and its flags. No date or time is among it."""
    facts = [name for name, value in vars(header).items() if value is True]
    return [header.width, header.height, *astuple(header.pixel_size()), facts]


@lru_cache  # a study's images have few different headers
def _header(text: str) -> Header:
    width, height, (across, down), measured_at, magnification, facts = json.loads(text)
    size = PixelSize((abs(across), abs(down)), measured_at, magnification and float(magnification))
    if not min(size.sides) > 0:
        raise ValueError("a pixel has no size")
    known: dict[str, Any] = dict.fromkeys(facts, True)
    return Header(int(width), int(height), pixel_sizes=(size,), **known)


def _vertebra_record(entry: Mapping[str, Any]) -> VertebraRecord:
    history = json.loads(entry["decisions"]) if "decisions" in entry else ()
    record = VertebraRecord(
        _state(entry["state"]),
        str(entry.get("flag", "")),
        float(entry.get("expected_error", nan)),
        str(entry.get("reader", "")),
        _grade(entry["reader_grade"]) if "reader_grade" in entry else None,
        name_flag=str(entry.get("name_flag", "")),
    )
    if not history:
        return record
    decisions = [Decision(str(who), (_grade if type(what) is int else _state)(what)) for who, what in history]
    logged = record._after(decisions)
    # Someone may have edited the state or the grade by hand since, which is then the last decision.
    for verdict, before in ((record.state, logged.state), (record.reader_grade, logged.reader_grade)):
        if verdict != before:
            logged = logged.without_grade(logged.reader) if verdict is None else logged.decided(verdict, "")
    return logged


def _state(text: str) -> State:
    try:
        return State(text.strip().lower())
    except ValueError:
        raise ValueError(f"a state must be {', '.join(State)}, not {quoted(text)}") from None


def _grade(grade: object) -> int:
    if str(grade) not in ("0", "1", "2", "3"):
        raise ValueError(f"a reader's grade must be 0 to 3, not {quoted(grade)}")
    return int(str(grade))
