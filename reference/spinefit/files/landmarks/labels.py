"""What a label says of a point: `C3 top left`, `L2_lower_front`, `T12BB` and their like."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from spinefit.files.landmarks.marks import Marking
from spinefit.files.text import folded

ENDPLATES = {
    **dict.fromkeys(("upper", "top", "up", "superior", "sup", "cranial"), "upper"),
    **dict.fromkeys(("lower", "bottom", "bot", "down", "inferior", "inf", "caudal"), "lower"),
}
SIDES = {
    **dict.fromkeys(("front", "anterior", "ant", "antero", "ventral"), "front"),
    **dict.fromkeys(("back", "rear", "posterior", "post", "postero", "dorsal"), "back"),
    **dict.fromkeys(("middle", "mid", "centre", "center", "central", "centroid"), "middle"),
}
# In a pair of initials the endplate comes first, as in TF and LP, or else the side, as in AS and PI.
ENDPLATE_INITIALS = dict.fromkeys("tus", "upper") | dict.fromkeys("bli", "lower")
SIDE_INITIALS = {"f": "front", "a": "front", "b": "back", "p": "back", "m": "middle", "l": "", "r": ""}
LEVEL_FIELDS = ("level", "vertebra", "vertebrae", "vertebrallevel")  # the titles of columns and attributes
NAME_FIELDS = ("corner", "point", "landmark", "keypoint", "name", "position", "endplate", "side")

_FINDING = re.compile(
    r"(\w+ )?(endplate )?(fracture|fx|wedge|collapse|deformity)\b"
)  # says nothing of a place
_DISC = re.compile(r"(?<![a-z])(dis[ck]s?|ivd)(?![a-z])|[ctls][0-9]+ ?/ ?[0-9]")


class Meaning(NamedTuple):
    """Each part is empty where the label does not say. Left and right say nothing of the front.

    level: such as L2. endplate: upper or lower. side: front, middle or back.
    is_other: it marks something else, such as a disc or a body's centre.
    """

    level: str = ""
    endplate: str = ""
    side: str = ""
    is_other: bool = False


def words_of(label: str, keep_digits: bool = False) -> list[str]:
    """In lower case. `upperFront_2` has two words. With keep_digits, `L1 2` has `l1` and `2`."""
    parted = folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label))
    return re.findall(r"[^\W\d_]+[0-9]*|[0-9]+" if keep_digits else r"[^\W\d_]+", parted)


@lru_cache(maxsize=4096)  # a data set repeats its labels in every image
def meaning_of(label: str, name: str, levels: tuple[str, ...]) -> Meaning:
    """Of a point with this name in a marking with this label. levels: the layout's own names."""
    # A point's own level counts where its marking has none, or has a whole range such as L1-L5.
    (level, rest), (own_level, own_rest) = split_label(label, levels), split_label(name, levels)
    words = words_of(_FINDING.sub("", f"{rest} {own_rest}"))
    endplate, side = (next((known[w] for w in words if w in known), "") for known in (ENDPLATES, SIDES))
    for first, second in (tuple(word) for word in words if len(word) == 2 and not endplate and not side):
        if first in ENDPLATE_INITIALS and second in SIDE_INITIALS:
            endplate, side = ENDPLATE_INITIALS[first], SIDE_INITIALS[second]
        elif first in "ap" and second in "usli":
            endplate, side = ENDPLATE_INITIALS[second], SIDE_INITIALS[first]
    is_other = is_disc(f"{label} {name}") or (side == "middle" and not endplate)
    return Meaning(level or own_level, endplate, side, is_other)


@lru_cache(maxsize=4096)
def split_label(label: str, levels: tuple[str, ...] = ()) -> tuple[str, str]:
    """The one level in a label such as `L2_3`, if it has just one, and the rest in lower case.

    levels: a layout's names, which count besides those of the human spine, and give the spelling.
    """
    spelling = {_spaced(level): level for level in levels}
    if (text := _spaced(label)) in spelling:
        return spelling[text], ""
    worded = sorted((own for own in spelling if len(own) > 1 and not own.isdigit()), key=len, reverse=True)
    names = "|".join(map(re.escape, worded)) or "(?!)"
    pattern = rf"(?<![a-z0-9])(?:({names})|(th|[ctls]) ?0?([1-9][0-9]?))(?![0-9])"
    found = {own or part[0] + number for own, part, number in re.findall(pattern, text)}
    level = found.pop() if len(found) == 1 else ""
    return spelling.get(level, level.upper()), re.sub(pattern, " ", text).strip()


def _spaced(label: str) -> str:
    return " ".join(words_of(label, keep_digits=True)) or folded(label)


def with_attributes(marking: Marking, attributes: Mapping[str, object]) -> Marking:
    """A marking with any level or point's name that its attributes give.

    An attribute such as fracture=central says nothing of where a shape lies, so it is no part of the label.
    """
    for name, value in attributes.items():
        field, (level, rest) = "".join(words_of(name)), split_label(str(value))
        if level and (field in LEVEL_FIELDS or not (rest or split_label(marking.label)[0])):
            marking = marking._replace(label=f"{split_label(marking.label)[1]} {level}".strip())
        elif field in NAME_FIELDS and len(marking.points) == 1:
            marking = marking._replace(names=(" ".join([*marking.names, str(value)]),))
        elif value and field != "occluded":
            marking = marking._replace(other_attributes=(*marking.other_attributes, name))
    return marking


def is_disc(label: str) -> bool:
    return bool(_DISC.search(folded(label)))
