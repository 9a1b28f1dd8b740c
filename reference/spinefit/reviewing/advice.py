"""What a flag means, and what to do about it on the page. Keys stand between backticks."""

from spinefit.reviewing.drawings import ROUGH
from spinefit.spine.confidence.causes import ADVICE, Cause

CORRECT = "Drag any point that is off. If all are right, accept it."
RENAME = "Count the levels. `[` and `]` move the names up and down."
PLACE_AGAIN = "If it is not on its bone, press `C` and click that."

# The advice of the tables is for someone who gives `fit` clicks and options.
REMEDIES: dict[str, str] = {
    Cause.LEFT_IMAGE: "If it is cut off, `U` marks it as unreadable. Otherwise press `C` and click its bone.",
    Cause.BLANK: PLACE_AGAIN,
    Cause.NO_VOTES: PLACE_AGAIN,
    Cause.FAR_FROM_CLICK: PLACE_AGAIN,
    Cause.UPSIDE_DOWN: "If that is wrong, remove all with `Shift+Delete` and click from the top down.",
    Cause.SKIPPED_VERTEBRA: PLACE_AGAIN,
    Cause.UNLIKE_TRAINING: PLACE_AGAIN,
    Cause.FACING: "The arrows must point to the front. `M` swaps them.",
    Cause.COUNT: RENAME,
    Cause.CLICKS_MISNAMED: RENAME,
    Cause.LARGE_ERROR: PLACE_AGAIN,
}


def advice(cause: str) -> str:
    """Empty if there is no cause."""
    if cause == ROUGH:
        return "Its heights do not count yet. Drag its points onto the bone, and then accept it."
    if cause not in ADVICE:
        return cause and CORRECT
    meaning, remedy = ADVICE[cause]
    return f"{meaning} {REMEDIES.get(cause, remedy)}"
