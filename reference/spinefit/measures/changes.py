"""New fractures: each vertebra of a later visit against the same one at the baseline."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from spinefit.arrays import Bools, Floats, Ints
from spinefit.measures.grades import strongest
from spinefit.measures.heights import SUSPECT_LOSS
from spinefit.measures.patients import Examination, Findings, Problems, Visits, merge_rows
from spinefit.measures.unknowns import divided, mean_of_known, quantile_of_known

INCIDENT_SHARE, INCIDENT_MM = 0.2, 4.0  # a new fracture has lowered some height by both
MOST_MAGNIFICATION = 1.5  # between two images in mm; more than this means that a spacing is wrong
LEAST_MISFIT = 0.02  # of a length: outlines never repeat much better, so a closer match proves no more
MISCOUNT_EVIDENCE = 6.0  # the log likelihood ratio from which other names are taken to match better
SHIFTS = (0, -2, -1, 1, 2)  # the names as they are, and the miscounts that are tried, in levels


class Change(IntEnum):
    """What has become of a vertebra. Among the images of one visit, the highest counts."""

    UNASSESSED = 0
    PENDING = 1  # it waits on a flag, at this visit or at the baseline
    NONE = 2
    NEW = 3
    WORSENED = 4
    DOUBTFUL = 5  # the images contradict each other


@dataclass(frozen=True)
class Changes:
    """Each array is (visits, levels).

    before, after: the images that were compared. `before` is -1 where no earlier visit shows the level.
    magnification: how much larger the later image shows the spine.
    lost, lost_share: of the height that has fallen by the greatest share, at the earlier image's scale.
    unchecked: whether either of the two outlines is only a prediction.
    """

    kinds: Ints
    before: Ints
    after: Ints
    magnification: Floats
    lost: Floats
    lost_share: Floats
    unchecked: Bools
    problems: Problems


def is_fracture(kinds: Ints) -> Bools:
    return np.isin(kinds, (Change.NEW, Change.WORSENED))


def has_fallen(before: Floats, after: Floats, in_mm: Bools) -> Bools:
    """Whether one of (..., 3) heights has fallen by 20% and, if they are in millimetres, by 4 mm."""
    least = np.maximum(INCIDENT_SHARE * before, INCIDENT_MM * in_mm[..., None])
    # The rounding keeps a fall of exactly the limit from being lost to floating point.
    return np.asarray(((before - after - least).round(9) >= 0).any(axis=-1))


def magnification(before: Floats, after: Floats) -> Floats:
    """How much larger the second of two images shows the spine, from (pairs, levels, 4) lengths.

    It is the median ratio of the lengths. A fracture hardly changes a depth, so the depths give a first
    estimate, by which the heights of the vertebrae that have changed are left out.
    """
    ratios = divided(after, before)
    by_depth = quantile_of_known(ratios[..., 3], 0.5, axis=1)[:, None, None]
    changed = (np.abs(divided(ratios[..., :3], by_depth) - 1) > SUSPECT_LOSS).any(axis=-1)
    ratios[changed, :3] = np.nan
    return quantile_of_known(ratios.reshape(len(ratios), 4 * ratios.shape[1]), 0.5, axis=1)


def miscount(before: Floats, after: Floats) -> Ints:
    """How many levels further down the first image names the same bones, from (pairs, levels, 4) lengths.

    Each vertebra has proportions of its own, so the right names leave the least misfit between the images.
    """
    padded = np.pad(before, ((0, 0), (max(SHIFTS),) * 2, (0, 0)), constant_values=np.nan)
    shifted = (np.roll(padded, -shift, axis=1)[:, max(SHIFTS) : -max(SHIFTS)] for shift in SHIFTS)
    misfits, counts = np.array([_misfit(each, after) for each in shifted]).swapaxes(0, 1)
    evidence = np.nan_to_num(np.minimum(counts[0], counts) * np.log(misfits[0] / misfits))
    return np.where(evidence.max(axis=0) > MISCOUNT_EVIDENCE, np.take(SHIFTS, evidence.argmax(axis=0)), 0)


def _misfit(before: Floats, after: Floats) -> tuple[Floats, Ints]:
    """The mean share by which the lengths differ, and their number. A new fracture is no misfit."""
    errors = divided(after, before * magnification(before, after)[:, None, None]) - 1
    errors[(errors[..., :3] < -SUSPECT_LOSS).any(axis=-1), :3] = np.nan
    errors = np.abs(errors).reshape(len(errors), 4 * errors.shape[1])
    return np.hypot(mean_of_known(errors), LEAST_MISFIT), (~np.isnan(errors)).sum(axis=1)


def follow_patients(found: Findings, visits: Visits) -> Changes:
    """Compare each later visit with the first that shows the level, and after a fracture with that visit.

    So a slow collapse adds up, and a vertebra counts again only if it loses as much once more.
    All patients go through their first visit together, then their second, and so on.
    """
    shape, visit_of = found.grades.shape, visits.of_image
    kinds, before, scales = np.zeros(shape, np.intp), np.full(shape, -1), np.full(shape, np.nan)
    shown = (~np.isnan(found.grades) | ~np.isnan(found.lengths[..., 3])) & ~visits.pending[visit_of]
    reference = np.full(shape, -1)  # a row a patient: the image with which each level is compared
    waiting = np.zeros(shape, bool)  # a row a patient: the levels that were pending when they were first seen
    ranks = np.where(visits.ordered, visits.ranks, -1)[visit_of]
    problems = list(_conflicts_within_visits(found, visits))
    for rank in range(ranks.max(initial=-1) + 1):
        now = np.flatnonzero(ranks == rank)
        patients, pending = visits.patients[visit_of[now]], visits.pending[visit_of[now]]
        before[now] = reference[patients]
        if rank:
            own, scales[now], doubts = _compare(found, np.where(shown[now], before[now], -1), now, kinds)
            is_cleared = found.by_reader[now] & (found.grades[now] == 0)
            is_open = waiting[patients] & (pending | shown[now]) & ~is_cleared
            is_open |= pending & (before[now] >= 0)
            kinds[now] = np.where(is_open & (own <= Change.NONE), Change.PENDING, own)
            problems += [(int(visit_of[image]), line) for image, line in doubts]
        waiting[patients] |= pending & (before[now] < 0)
        is_sound = ~(kinds[now] == Change.DOUBTFUL).any(axis=1, keepdims=True)
        rows, levels = np.nonzero((shown[now] & (before[now] < 0) & is_sound) | is_fracture(kinds[now]))
        # Of the images of one visit, the first serves.
        _, first = np.unique(patients[rows] * shape[1] + levels, return_index=True)
        reference[patients[rows[first]], levels[first]] = now[rows[first]]
    return _by_visit(found, visits, kinds, before, scales, problems)


def _compare(found: Findings, before: Ints, now: Ints, kinds: Ints) -> tuple[Ints, Floats, Problems]:
    """The changes and the magnifications in the images `now`, and each contradiction with its image.

    before: (now, levels) the image with which to compare each vertebra, or -1.
    kinds: (images, levels) the changes so far, in which a new fracture that seems to heal is made doubtful.
    """
    rows, levels = np.nonzero(before >= 0)
    old, new = (before[rows, levels], levels), (now[rows], levels)
    # Each pair of images has a magnification of its own, and a visit may have several films.
    codes, pair_of = np.unique(old[0] * len(kinds) + new[0], return_inverse=True)
    pairs = np.array(np.divmod(codes, len(kinds)))
    scales = magnification(*found.lengths[pairs])
    in_mm = np.array([found.images[image].in_mm for image in pairs[1]], bool)[pair_of]
    earlier, later = found.lengths[old][:, :3], divided(found.lengths[new][:, :3], scales[pair_of, None])
    grades, by_reader = (found.grades[old], found.grades[new]), (found.by_reader[old], found.by_reader[new])
    counted = is_fracture(kinds[old])

    judged = judge_changes(has_fallen(earlier, later, in_mm), grades, by_reader, counted)
    has_grounds = ~np.isnan(earlier + later).all(axis=1) | (by_reader[1] & (grades[0] >= 0))
    judged[~has_grounds] = Change.UNASSESSED
    healed = np.flatnonzero(seems_healed(has_fallen(later, earlier, in_mm), grades, by_reader))
    lines = dict(_contradictions(found, pairs, scales, {pair_of[k]: found.levels[levels[k]] for k in healed}))
    judged[np.isin(new[0], pairs[1, list(lines)])] = Change.DOUBTFUL
    doubts = [(pairs[1, pair], line) for pair, line in lines.items()]
    for k in healed[counted[healed]]:
        kinds[old[0][k], levels[k]] = Change.DOUBTFUL
        doubts.append((old[0][k], lines[pair_of[k]]))

    changes, magnifications = np.zeros_like(before), np.full(before.shape, np.nan)
    changes[rows, levels], magnifications[rows, levels] = judged, scales[pair_of]
    return changes, magnifications, doubts


def seems_healed(rose: Bools, grades: tuple[Floats, Floats], by_reader: tuple[Bools, Bools]) -> Bools:
    """Whether a fracture has gone, by its heights or by readers' grades. rose: `has_fallen`, backwards."""
    before, after = grades
    by_grades = by_reader[0] & by_reader[1] & (before > 0) & (after == 0)
    return np.asarray(by_grades | (rose & (before != 0) & ~(before <= after)))


def judge_changes(
    fell: Bools, grades: tuple[Floats, Floats], by_reader: tuple[Bools, Bools], counted: Bools
) -> Ints:
    """NONE, NEW or WORSENED. A reader's grade at the later visit decides, and else the heights do.

    grades, by_reader: before and after. counted: whether the earlier visit showed a new fracture there.
    """
    before, after = grades
    # A reader who regrades a fracture that the heights have counted must not count it again.
    rose = (after > before) & (fell | by_reader[0] | ~counted)
    grade_cannot_tell = (after > 0) & (np.isnan(before) | ((before == 3) & (after == 3)))
    is_incident = np.where(by_reader[1] & ~grade_cannot_tell, rose, fell)
    return np.where(is_incident, np.where(counted | (before > 0), Change.WORSENED, Change.NEW), Change.NONE)


def _contradictions(
    found: Findings, pairs: Ints, scales: Floats, healed: dict[int, str]
) -> Iterator[tuple[int, str]]:
    """Why each of (2, pairs) images of a patient cannot be compared. healed: a level, by pair."""
    for pair, shift in enumerate(miscount(*found.lengths[pairs]).tolist()):
        before, after = (found.images[image] for image in pairs[:, pair].tolist())
        cause = _spacing_conflict(before, after, scales[pair])
        if not cause and shift:
            offset = f"{abs(shift)} {'higher' if shift > 0 else 'lower'}"
            cause = (
                f"the levels seem to be named {offset} in {after.where} than in {before.where}; check both"
            )
        elif not cause and pair in healed:
            cause = f"the fracture of {healed[pair]} in {before.where} seems to have healed in {after.where}"
            cause += "; check its outlines and the levels' names"
        if cause:
            yield pair, f"no new fracture of {after.group} is called, because {cause}"


def _spacing_conflict(first: Examination, second: Examination, scale: float) -> str:
    """Why one of the spacings of a patient's two images must be wrong or missing, or else nothing."""
    if first.in_mm != second.in_mm:
        in_mm, in_pixels = (first, second) if first.in_mm else (second, first)
        return (
            f"{in_mm.where} is in mm, but {in_pixels.where} is in pixels; give a spacing for both or neither"
        )
    if second.in_mm and max(scale, 1 / scale) > MOST_MAGNIFICATION:
        ratio = f"{scale:.3g} times as wide in {second.where} as in {first.where}"
        return f"the vertebrae are {ratio}; check both spacings and their units"
    return ""


def _conflicts_within_visits(found: Findings, visits: Visits) -> Iterator[tuple[int, str]]:
    """Each film's spacing against that of the first film of its visit."""
    firsts = np.array([own[0] for own in visits.images], np.intp)[visits.of_image]
    is_measured = np.asarray((found.lengths > 0).any(axis=(1, 2)))
    others = np.flatnonzero((firsts != np.arange(len(firsts))) & is_measured & is_measured[firsts])
    scales = magnification(found.lengths[firsts[others]], found.lengths[others])
    for image, scale in zip(others.tolist(), scales.tolist(), strict=True):
        first, second = found.images[firsts[image]], found.images[image]
        if second.visit and (cause := _spacing_conflict(first, second, scale)):
            yield int(visits.of_image[image]), f"at one visit of {second.group}, {cause}"


def _by_visit(
    found: Findings, visits: Visits, kinds: Ints, before: Ints, scales: Floats, problems: Problems
) -> Changes:
    """From (images, levels) to (visits, levels), each by the image whose change counts."""
    count, levels = len(kinds), np.arange(len(found.levels))
    ranked = kinds * count + np.arange(count)[:, None]  # so that a maximum also tells whose it is
    merged, after = np.divmod(merge_rows(np.maximum, ranked, visits.of_image), count)
    disputed = is_fracture(merged) & merge_rows(np.maximum, kinds == Change.NONE, visits.of_image)
    for visit, level in np.argwhere(disputed).tolist():
        image = found.images[after[visit, level]]
        subject = f"{found.levels[level]} of {image.group} has a new fracture in {image.where}"
        problems.append((visit, f"{subject}, but not in another image of that visit; it is not called"))
    before, scales = before[after, levels], scales[after, levels]
    earlier = found.lengths[before, levels, :3]
    falls = earlier - divided(found.lengths[after, levels, :3], scales[..., None])
    shares = divided(falls, earlier)
    lost, share = (np.choose(strongest(shares), np.moveaxis(each, -1, 0)) for each in (falls, shares))
    unchecked = (before >= 0) & (found.unchecked[before, levels] | found.unchecked[after, levels])
    merged[disputed] = Change.DOUBTFUL
    return Changes(merged, before, after, scales, lost, share, unchecked, problems)
