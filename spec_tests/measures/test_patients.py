from datetime import date
from statistics import median
from typing import NamedTuple

import numpy as np
import pytest
from scipy.stats import binomtest

from spinefit.measures.changes import Change, follow_patients, has_fallen, magnification, miscount
from spinefit.measures.patients import Examination, Findings, join_visits
from spinefit.measures.prevalence import count_patients, incident_fractures, prevalent_fractures

LEVELS = ("L1", "L2", "L3")
NAN = (np.nan,) * 4


class Seen(NamedTuple):
    grade: float = 0
    lengths: tuple = (30, 28, 30, 40)
    by_reader: bool = False
    pending: bool = False
    unchecked: bool = False


WHOLE, WEDGED, FLAGGED, ABSENT = (
    Seen(),
    Seen(2, (21, 24, 30, 40)),
    Seen(np.nan, NAN, pending=True),
    Seen(np.nan, NAN),
)


def read(grade, seen=WHOLE):
    return seen._replace(grade=grade, by_reader=True)


def front(height, grade):
    return Seen(grade, (height, 28, 30, 40))


def image(visit, *seen, patient="p", scale=1, in_mm=False, time=None):
    time = time or (float(visit) if str(visit).isdigit() else None)
    seen = [
        each._replace(lengths=scale * np.array(each.lengths, float))
        for each in (*seen, ABSENT, ABSENT, ABSENT)
    ]
    return Examination("", patient, patient, str(visit), time, in_mm), seen[:3]


def study(*images):
    examinations = [each._replace(where=f"row {row}") for row, (each, _) in enumerate(images, 2)]
    grades, lengths, *marks = (np.array([[each[k] for each in seen] for _, seen in images]) for k in range(5))
    found = Findings(examinations, LEVELS, grades.astype(float), marks[0], lengths, *marks[1:])
    visits = join_visits(found)
    return found, visits, follow_patients(found, visits)


def words(changes):
    return [" ".join(Change(kind).name.lower() for kind in row) for row in changes.kinds[1:]]


def history(*seen, **options):
    """What becomes of L2 at each later visit, between two vertebrae that stay as they are."""
    *_, changes = study(*(image(k, WHOLE, each, WHOLE, **options) for k, each in enumerate(seen, 1)))
    return " ".join(row.split()[1] for row in words(changes))


def test_the_films_of_one_visit_are_joined_and_what_they_lack_is_unassessed():
    _, visits, changes = study(image("", WEDGED, FLAGGED), image("", WEDGED, WHOLE, Seen(np.nan)))
    assert (visits.images, visits.problems) == ([[0, 1]], [])
    assert visits.grades[0] == pytest.approx([2, 0, np.nan], nan_ok=True)
    assert not visits.pending.any()
    assert not changes.kinds.any()


@pytest.mark.parametrize(
    ("before", "after", "in_mm", "expected"),
    [
        (30, 24, True, True),
        (30, 24.1, True, False),
        (15, 11.5, True, False),
        (15, 11.5, False, True),
        (15, 11, True, True),
        (24, 30, False, False),
    ],
)
def test_a_new_fracture_has_lost_20_percent_and_4_mm(before, after, in_mm, expected):
    assert (
        has_fallen(np.array([30, np.nan, before]), np.array([30, np.nan, after]), np.array(in_mm)) == expected
    )


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        ((WHOLE, WEDGED, WEDGED), "new none"),
        ((WHOLE, front(25.5, 0), front(21, 2), front(18, 2), front(16, 3)), "none new none worsened"),
        ((WEDGED, WEDGED, front(15, 3)), "none worsened"),
        ((WHOLE, ABSENT, WEDGED), "unassessed new"),
        ((ABSENT, WEDGED, WEDGED), "unassessed none"),
        # Flags
        ((WHOLE, FLAGGED, WEDGED), "pending new"),
        ((FLAGGED, WEDGED, WEDGED, front(15, 3)), "pending pending worsened"),
        ((FLAGGED, read(0)), "unassessed"),
        # Readers
        ((WHOLE, read(0, WEDGED)), "none"),
        ((WHOLE, read(2), WHOLE, read(2), read(3)), "new none none worsened"),
        ((WHOLE, read(3, ABSENT)), "new"),
        ((read(0, WEDGED), WEDGED), "none"),
        ((read(2), WEDGED), "worsened"),
        ((WHOLE, WEDGED, read(3, WEDGED)), "new none"),
        ((front(17, 3), read(3, front(10, 3))), "worsened"),
        # Healing
        ((WEDGED, WHOLE), "doubtful"),
        ((read(2), read(0)), "doubtful"),
        ((WHOLE, WEDGED, WHOLE), "doubtful doubtful"),
        ((front(25, 1), front(26, 0)), "none"),
        ((read(0, WEDGED), WHOLE), "none"),
    ],
)
def test_the_history_of_a_vertebra(seen, expected):
    assert history(*seen) == history(*seen, in_mm=True) == expected


def test_visits_are_put_in_order():
    *_, changes = study(image(10, WEDGED, WEDGED), image(1, WHOLE, WHOLE), image(2, WEDGED))
    assert words(changes) == ["new unassessed unassessed", "none new unassessed"]


@pytest.mark.parametrize(("scale", "in_mm"), [(0.5, False), (2, False), (0.75, True), (1.3, True)])
def test_magnification_neither_makes_nor_hides_a_fracture(scale, in_mm):
    crushed = Seen(2, (21, 20, 21, 40))
    first = image(1, WHOLE, WHOLE, WHOLE, in_mm=in_mm)
    *_, changes = study(first, image(2, WHOLE, crushed, crushed, scale=scale, in_mm=in_mm))
    assert words(changes) == ["none new new"]
    assert changes.magnification[1] == pytest.approx([scale] * 3)
    assert (changes.lost[1, 1], changes.lost_share[1, 1]) == pytest.approx((9, 0.3))


def test_each_film_of_a_visit_has_its_own_magnification():
    films = image(1, WHOLE), image(1, ABSENT, WHOLE, WHOLE, scale=1.4)
    assert words(study(*films, image(2, WHOLE, WHOLE, WEDGED))[2]) == ["none none new"]


def test_rows_that_disagree_are_named_and_the_level_is_neither_normal_nor_fractured():
    later = image(2, WHOLE, WEDGED), image(2, WEDGED, WEDGED._replace(grade=3))
    _, visits, changes = study(image(1, WHOLE, WHOLE), *later)
    assert visits.grades[1] == pytest.approx([np.nan, 2, np.nan], nan_ok=True)
    assert words(changes) == ["pending new unassessed"]
    assert "L1 has grade 0 in row 3 but grade 2 in row 4" in visits.problems[0][1]
    assert "L2 has grade 2 in row 3 but grade 3 in row 4" in visits.problems[1][1]
    *_, changes = study(image(1, WHOLE), image(2, front(25, 1)), image(2, front(23, 1)))
    assert words(changes) == ["doubtful unassessed unassessed"]
    assert "a new fracture in row 4, but not in another" in changes.problems[0][1]


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (image(2, WEDGED), "row 2 is in mm, but row 3 is in pixels"),
        (image(2, WHOLE, scale=0.1, in_mm=True), "0.1 times as wide in row 3 as in row 2"),
        (image("later", WEDGED, in_mm=True), "row 2 has '1'; row 3 has 'later'"),
        (image("", WEDGED, in_mm=True), "row 2 has '1'; row 3 has ''"),
        (image("2024-01-31", WEDGED, time=date(2024, 1, 31), in_mm=True), "cannot be put in order"),
    ],
)
def test_visits_that_cannot_be_compared_are_named_and_still_graded(second, message):
    _, visits, changes = study(image(1, WHOLE, in_mm=True), second)
    assert message in [*visits.problems, *changes.problems][0][1]
    assert changes.kinds[1, 0] in (Change.UNASSESSED, Change.DOUBTFUL)
    assert visits.grades[1, 0] >= 0


@pytest.mark.parametrize(
    ("scale", "in_mm", "message"), [(1, False, "row 3 is in pixels"), (2, True, "2 times as wide")]
)
def test_the_films_of_one_visit_must_agree_on_the_scale(scale, in_mm, message):
    *_, changes = study(image(1, WHOLE, in_mm=True), image(1, WHOLE, scale=scale, in_mm=in_mm))
    assert message in changes.problems[0][1]


def test_a_miscount_shows_in_the_proportions_and_a_new_fracture_does_not_pass_for_one():
    rng = np.random.default_rng(0)
    spines = np.array([30, 28, 30, 40]) * rng.normal(1, 0.05, (40, 14, 4))
    before, after = (spines * rng.normal(scale, 0.015, spines.shape) for scale in (1, 1.1))
    for shift in range(-2, 3):
        assert (miscount(before[:, 2:12], after[:, 2 + shift : 12 + shift]) == shift).all()
    alike = np.tile([30.0, 28, 30, 40], (40, 4, 1))
    for old in (before, alike):
        new = old.copy()
        new[:, [0, -1], :2] *= np.linspace(0.5, 1, 40)[:, None, None]
        assert not miscount(old, new).any()


def plainly(visits, in_mm):
    """The changes of one patient with no readers, level by level. visits: each a list of `Seen`."""
    answers = [[] for _ in visits[1:]]
    for level in range(3):
        old, waits = None, False
        for number, visit in enumerate(visits):
            answer, own = "unassessed", visit[level]
            if old and own.grade >= 0:
                pairs = [
                    (a.lengths, b.lengths) for a, b in zip(old, visit, strict=True) if a.grade + b.grade >= 0
                ]
                rough = median(b[3] / a[3] for a, b in pairs)
                ratios = [b[3] / a[3] for a, b in pairs]
                for a, b in pairs:
                    if all(abs(b[k] / a[k] / rough - 1) <= 0.15 for k in range(3)):
                        ratios += [b[k] / a[k] for k in range(3)]
                heights = zip(old[level].lengths[:3], own.lengths[:3], strict=True)
                fell = any(a - b / median(ratios) >= max(0.2 * a, 4 * in_mm) for a, b in heights)
                answer = "none" if not fell else "worsened" if old[level].grade else "new"
            if answer in ("unassessed", "none") and ((old and own.pending) or (waits and own is not ABSENT)):
                answer = "pending"
            waits |= own.pending and not old
            if answer in ("new", "worsened") or (own.grade >= 0 and not old):
                old = visit
            if number:
                answers[number - 1].append(answer)
    return [" ".join(row) for row in answers]


@pytest.mark.parametrize("in_mm", [False, True])
def test_a_cohort_equals_its_patients_followed_one_by_one(in_mm):
    rng, patients = np.random.default_rng(1), []
    for _ in range(150):
        lengths, grades, visits = (
            np.tile([22.0, 20, 22, 30], (3, 1)) * rng.normal(1, 0.05, (3, 4)),
            np.zeros(3),
            [],
        )
        for _ in range(rng.integers(1, 5)):
            sinks = rng.random(3) < 0.2
            lengths[sinks, :2] *= rng.uniform(0.65, 0.9)
            grades[sinks] = 2
            now = lengths * rng.normal(rng.uniform(0.9, 1.1), 0.003, (3, 4))
            fates = rng.choice(3, 3, p=[0.85, 0.1, 0.05])
            visits.append([(Seen(grades[k], tuple(now[k])), FLAGGED, ABSENT)[fates[k]] for k in range(3)])
        patients.append(visits)
    images = [
        image(k, *seen, patient=p, in_mm=in_mm)
        for p, own in enumerate(patients)
        for k, seen in enumerate(own, 1)
    ]
    _, visits, changes = study(*images)
    expected = [plainly(own, in_mm) for own in patients]
    later = [row for row, rank in zip(["", *words(changes)], visits.ranks, strict=True) if rank]
    assert later == [row for own in expected for row in own]

    levels_of = [
        [[row.split()[k] for row in own if row.split()[k] != "unassessed"] for k in range(3)]
        for own in expected
    ]
    called = [any({"new", "worsened"} & set(level) for level in own) for own in levels_of]
    last = [
        {level[-1] for level in own if level} for own, yes in zip(levels_of, called, strict=True) if not yes
    ]
    row = list(count_patients(incident_fractures(visits, changes), LEVELS))[-1]
    assert (row.fractured, row.pending) == (sum(called), sum("pending" in own for own in last))
    assert row.assessed == sum(called) + last.count({"none"})
    assert min(row.fractured, row.pending) > 10


def test_magnification_is_the_median_ratio_of_what_has_not_changed():
    before = np.array([[[30, 28, 30, 40], [30, np.nan, 30, 40.0]]])
    after = before * [[1.0, 1.02, 1.04, 1.06], [0.5, 1, 1, 1.08]]
    assert magnification(before, after) == pytest.approx([median([1.0, 1.02, 1.04, 1.06, 1.08])])


def prevalence(*images):
    _, visits, _ = study(*images)
    return list(count_patients(prevalent_fractures(visits), LEVELS))


def test_prevalence_counts_each_patient_once_and_only_what_was_assessed():
    rows = prevalence(
        image(2, WEDGED, WEDGED, patient="a"),
        image(1, WHOLE, WEDGED._replace(unchecked=True), patient="a"),
        image(1, WHOLE, patient="b"),
        image(1, patient="c"),
    )
    assert [(row.level, row.assessed, row.unassessed, row.fractured, row.unchecked) for row in rows] == [
        ("L1", 2, 1, 0, 0),
        ("L2", 1, 2, 1, 1),
        ("L3", 0, 3, 0, 0),
        ("any", 2, 1, 1, 1),
    ]
    assert [row.percent for row in rows] == pytest.approx([0, 100, np.nan, 50], nan_ok=True)
    assert (rows[0].low, rows[0].high) == (0, 65.76)


def test_a_stratum_is_never_taken_for_the_total():
    _, visits, _ = study(image(1, WEDGED, patient="a"), image(1, WHOLE, patient="b"))
    rows = count_patients(prevalent_fractures(visits), LEVELS, ["all", "some"])
    assert {row.stratum: row.assessed for row in rows if row.level == "any"} == {
        "all": 2,
        '"all"': 1,
        "some": 1,
    }


@pytest.mark.parametrize(("pending", "percent"), [(0, 10), (2, 100 * 4 / 38), (3, np.nan)])
def test_those_who_wait_on_a_flag_widen_the_interval_both_ways(pending, percent):
    patients = [(WEDGED, FLAGGED)] * 4 + [(WHOLE, FLAGGED)] * pending + [(WHOLE, WHOLE)] * (36 - pending)
    row = prevalence(*(image(1, *seen, patient=k) for k, seen in enumerate(patients)))[-1]
    assert (row.assessed, row.fractured, row.pending, row.unassessed) == (40 - pending, 4, pending, pending)
    least, most = (binomtest(count, 40).proportion_ci(method="wilson") for count in (4, 4 + pending))
    expected = percent, 100 * least.low, 100 * most.high
    assert (row.percent, row.low, row.high) == pytest.approx(expected, abs=0.01, nan_ok=True)


def test_visits_without_an_order_have_no_first():
    for visits in (("I", "II"), ("II", "I")):
        *_, whole = prevalence(image(visits[0], WHOLE), image(visits[1], WEDGED))
        assert (whole.assessed, whole.unassessed) == (0, 1)
