"""What the page may ask to be done to a drawing. `outlining.py` and `deciding.py` do it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spinefit.arguments import checked_points
from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.text import quoted
from spinefit.layout import Facing, Layout
from spinefit.reviewing.drawings import Picture
from spinefit.spine.model import SpineModel

LONGEST_NAME = 100


@dataclass(frozen=True)
class Edit:
    """An action and its arguments. Each action reads only those that it needs.

    level, point: positions in the layout. at: a place in the image or, for `move`, a displacement.
    amount: a grade, or a number of levels. alone: no other point follows a drag. nudge: it was by a key.
    facing: the usual one, for a mean shape. reader: who asks.
    is_preview: the pointer is still moving, so the answer must be quick.
    """

    action: str
    level: int | None
    point: int
    at: Floats
    amount: int | None
    alone: bool
    nudge: bool
    facing: Facing
    reader: str
    is_preview: bool = False

    @property
    def vertebra(self) -> int:
        """The level, for an action that needs one."""
        if self.level is None:
            raise InputError("Select a vertebra first.")
        return self.level


@dataclass(frozen=True)
class Tools:
    """What an edit works with. rigid: predicted outlines were tracked, so they err only in their pose."""

    picture: Picture
    model: SpineModel | None
    rigid: bool = False


def read_edit(plain: dict[str, Any], layout: Layout) -> Edit:
    """Check the page's JSON, whose values may be anything."""

    def whole(key: str, allowed: range) -> int | None:
        if (value := plain.get(key)) is not None and (type(value) is not int or value not in allowed):
            raise InputError(f"The {key} cannot be {quoted(value)}.")
        return value

    if np.isnan(at := checked_points(plain.get("at", (0, 0)), (), "the place")).any():
        raise InputError("The place must be two numbers.")
    return Edit(
        str(plain.get("action")),
        whole("level", range(len(layout.vertebrae))),
        whole("point", range(layout.n_points)) or 0,
        at,
        whole("amount", range(-1, 4)),
        bool(plain.get("alone")),
        bool(plain.get("nudge")),
        "right" if plain.get("facing") == "right" else "left",
        checked_reader(str(plain.get("reader", ""))),
    )


def checked_reader(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(f"A reader's name must be at most {LONGEST_NAME} printable characters.")
    return name
