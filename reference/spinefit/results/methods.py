"""The Methods paragraph of a paper on a study."""

from collections import Counter
from collections.abc import Iterator, Sequence

from spinefit import __version__
from spinefit.files.landmarks.outlines import Outlines
from spinefit.files.landmarks.records import Maker, State
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import model_digest
from spinefit.measures.changes import INCIDENT_MM, INCIDENT_SHARE
from spinefit.results.grades import MeasuredImage
from spinefit.results.normals import NORMALS
from spinefit.studies.checks import patient_of
from spinefit.studies.settings import StudySettings

RULES = {
    "default": "spinefit's default rule (a collapse index, and Genant's bands of height loss)",
    "genant": "Genant's bands of the ratios between them",
    "eastell": "Eastell's rule",
    "mccloskey": "McCloskey's rule",
}
STATES = {
    State.DRAWN: "drawn",
    State.CORRECTED: "corrected after a fit",
    State.ACCEPTED: "accepted unchanged",
    State.UNREADABLE: "marked as unreadable",
}


def methods(images: Sequence[MeasuredImage], settings: StudySettings, has_follow_up: bool) -> Iterator[str]:
    """The paragraph, a sentence or a clause at a time. Each says only what is true of these images."""
    results, rule = [result for image in images for result in image.results], settings.grader.rule
    states = Counter(result.state for result in results)
    signed = (own for image in images for own in image.outlines.records.values() if own.reader or own.history)
    readers = {each.reader for record in signed for each in record.decisions} - {""}
    patients = _counted(len({patient_of(image.row) for image in images}), "patient")
    seen = _counted(len(images), "image")
    yield f"Vertebral morphometry was done with spinefit {__version__}, on {seen} of {patients}."
    if digests := sorted({image.outlines.origin.model for image in images if _was_fitted(image.outlines)}):
        yield f"Outlines were fitted by {' and '.join(_model_name(each, settings) for each in digests)}."
    ways = ", ".join(f"{states[state]:,} {words}" for state, words in STATES.items() if states[state])
    checked = f"{len(results) - states[State.PREDICTED]:,} had been checked" + f" ({ways})" * bool(ways)
    yield f"Of {_counted(len(results), 'outline')}, {checked} and {states[State.PREDICTED]:,} had not."
    if readers:
        yield f"Decisions were signed by {_counted(len(readers), 'reader')} ({', '.join(sorted(readers))})."
    middle = ", middle" * any(result.middle_height > 0 for result in results)
    normals = f", against {NORMALS[settings.grader.source]}" * (rule != "genant")
    yield f"Grades came from the anterior{middle} and posterior heights by {RULES[rule]}{normals}."
    if differs := [each.reader_grade != each.grade for each in results if each.reader_grade is not None]:
        graded = _counted(len(differs), "outline")
        yield f"A reader's grade was given for {graded} and overruled the measured one in {sum(differs):,}."
    if n_pending := sum(result.pending for result in results):
        yield f"Flagged outlines, {n_pending:,} in all, were counted as pending."
    yield "A prevalent fracture was a grade of 1 or more at the first visit."
    if has_follow_up:
        units, loss = {result.unit for result in results}, f"{INCIDENT_SHARE:.0%}"
        if "mm" in units:
            loss += f" and {INCIDENT_MM:g} mm" + " (where the scale was known)" * ("px" in units)
        yield f"An incident fracture was a loss of {loss} in any height since the baseline,"
        by_grade = "; where a reader had graded the later image, it was a rise in grade" * bool(differs)
        yield f"after correction for magnification{by_grade}."
    yield f"Intervals are Wilson's 95% limits{', allowing for the pending either way' * bool(n_pending)}."


def _was_fitted(outlines: Outlines) -> bool:
    """Earlier releases did not record their models, but only a fit has an expected error."""
    has_fits = any(
        own.expected_error > 0 or own.state is State.CORRECTED for own in outlines.records.values()
    )
    return bool(outlines.origin.model) or outlines.origin.maker is Maker.FIT or has_fits


def _model_name(digest: str, settings: StudySettings) -> str:
    if not digest:
        return "a model whose fingerprint was not recorded"
    name = "its built-in model" if digest == model_digest(BUILTIN_MODEL) else "a trained model"
    if digest == settings.model_digest and settings.learnt_from:
        name = f"a model that was trained on {settings.learnt_from:,} of these images"
    return f"{name} (fingerprint {digest[:12]})"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
