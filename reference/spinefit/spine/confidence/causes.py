"""Every cause for which a fit is flagged. `flag_cause` holds these words."""

from enum import StrEnum


class Cause(StrEnum):
    """In the order in which they are tested: a vertebra gets the first that applies."""

    NO_RADIOGRAPH = "unlike a lateral radiograph of the spine: train a model on such images"
    LEFT_IMAGE = "a point left the image"
    BLANK = "there is nothing to see at a point"
    NO_VOTES = "a point had no votes"
    FAR_FROM_CLICK = "the fit is far from its click"
    UPSIDE_DOWN = "the spine is upside down, or the clicks are in reverse order"
    SKIPPED_VERTEBRA = "the clicks seem to skip a vertebra"
    UNLIKE_TRAINING = "unlike the training images"
    FACING = "the facing is doubtful"
    LARGE_ERROR = "a large error is likely"
    MAYBE_FRACTURED = "it may or may not be fractured"
    SUNKEN_ENDPLATE = "an endplate may have sunk between its corners"
    OTHER_LEVELS = "most other levels are doubtful"
    # These come last, so that a vertebra with one of them has nothing in doubt but its name.
    COUNT = "the count of levels is doubtful"
    CLICKS_MISNAMED = "the clicks seem to be one level off"


def is_about_names(flag: str) -> bool:
    """Whether a stored flag doubts only the vertebra's name, so that settling the names clears it."""
    return flag in (Cause.COUNT, Cause.CLICKS_MISNAMED)


# What each means, and what to do about it.
ADVICE: dict[str, tuple[str, str]] = {
    Cause.NO_RADIOGRAPH: (
        "The built-in model knows only lateral radiographs, and sees no such spine here.",
        "Check the image and the clicks, or outline a few images and train a model.",
    ),
    Cause.LEFT_IMAGE: ("The vertebra is cut off, or the fit is lost.", "Leave it out if it is cut off."),
    Cause.BLANK: (
        "The image is blank round a point, or the outline is under 5 pixels across.",
        "Check the image, and that the clicks are in its pixels.",
    ),
    Cause.NO_VOTES: ("No vote fell near one of the points.", "Check the click."),
    Cause.FAR_FROM_CLICK: (
        "The outline ended most of a vertebra away from its click.",
        "Look for swapped, repeated or stray clicks.",
    ),
    Cause.UPSIDE_DOWN: (
        "The spine is turned over 120° from its usual angle.",
        "Click from the top down, or turn the image.",
    ),
    Cause.SKIPPED_VERTEBRA: ("One gap is far wider than the others.", "Click every vertebra in turn."),
    Cause.UNLIKE_TRAINING: (
        "The votes support this outline far less than they support most.",
        "Check the kind of image, the clicks and the spacing, or train on such images.",
    ),
    Cause.FACING: (
        "The image does not show clearly which side is the front, or it contradicts the facing given.",
        "Check the mark on the front, and give the facing.",
    ),
    Cause.COUNT: (
        "The outline may be right, but another count of the levels fits nearly as well.",
        "Check the names, or click one vertebra and fill in the rest.",
    ),
    Cause.CLICKS_MISNAMED: (
        "The anatomy suggests that each click is on the vertebra above or below the one it names.",
        "Count the levels again.",
    ),
    Cause.LARGE_ERROR: (
        "Fits like this one often failed on the held-back patients.",
        "Click nearer the centre, or correct the outline.",
    ),
    Cause.MAYBE_FRACTURED: (
        "A whole vertebra and a fractured one both fit the image, so the grade may be wrong.",
        "Look at both endplates, and correct or accept the outline.",
    ),
    Cause.SUNKEN_ENDPLATE: (
        "Four corners cannot show this kind of fracture, so the grade may be too low.",
        "Look at the middle of both endplates, and give the grade yourself.",
    ),
    Cause.OTHER_LEVELS: ("Over half of this image's levels are flagged.", "Check the whole image."),
}
