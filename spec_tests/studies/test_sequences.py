"""Any sequence of commands and mishaps keeps everyone's work, and gives the tables of a fresh start."""

import shutil
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from tempfile import mkdtemp

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from spec_tests.reviewing.sessions import reviewing
from spec_tests.studies.mishaps import (
    TABLES,
    change_line_ends,
    held_open,
    killed_after,
    out_of_reach,
    tables_of,
)
from spec_tests.workflows.outlining import rows_of
from spinefit import InputError, accept, fit, measure
from spinefit.files.landmarks.pts import read_pts

BATCHES = st.sampled_from(["first.csv", "second.csv"])
CHOICES, READERS, LEVELS = st.integers(0, 20), st.sampled_from(["AB", "CD"]), st.sampled_from(["L1", "L2"])


@dataclass
class Film:
    """What the test knows of an image. points: its file, once it has been fitted. work: on it, by level."""

    path: str
    number: int
    batch: str
    group: str
    visit: int
    spacing_mm: float = 1.6
    is_listed: bool = True
    points: Path | None = None
    work: dict = field(default_factory=lambda: {"L1": set(), "L2": set()})


class StudyLife(RuleBasedStateMachine):
    def __init__(self, template, scratch):
        super().__init__()
        self.template, self.model = template, template / "model.npz"
        self.home = Path(mkdtemp(dir=scratch))
        self.study, self.films, self.joined = self.home / "study", [], []
        self.rule, self.numbers, self.reviews = "default", count(), 0

    # What the user does to the images and their manifests.

    @initialize()
    def start(self):
        for batch in ("first.csv", "first.csv", "second.csv"):
            self.add_an_image(batch, is_copy=False)
        self.fit("first.csv", pictures=False)

    @precondition(lambda self: len(self.films) < 7)
    @rule(batch=BATCHES, is_copy=st.booleans())
    def add_an_image(self, batch, is_copy):
        """All have one name, and some the same pixels as another."""
        visit = next(self.numbers)
        number = self.films[0].number if is_copy else len(self.films)
        film = Film(f"v{visit}/P01.png", number, batch, f"patient{number % 2}", visit)
        (self.home / film.path).parent.mkdir()
        shutil.copy(self.template / f"data/images/patient{number:03}.png", self.home / film.path)
        if is_copy and not self.films[0].is_listed:  # a new file with its pixels would be that image, renamed
            self.films[0].is_listed = True
        self.films.append(film)
        self.write_manifests()

    @rule(choice=CHOICES)
    def rename_an_image(self, choice):
        film, path = self.pick(choice), f"renamed{next(self.numbers)}.png"
        if film.is_listed or sum(each.number == film.number for each in self.films) == 1:
            (self.home / film.path).rename(self.home / path)
            film.path = path
            self.write_manifests()
            self.measure_in_place(None)  # images with the same pixels are told apart by their rows

    @rule(choice=CHOICES, spacing_mm=st.sampled_from([0.8, 1.6]), group=st.sampled_from(["Ann", "Bob"]))
    def correct_a_row(self, choice, spacing_mm, group):
        film = self.pick(choice)
        film.spacing_mm, film.group = spacing_mm, group
        self.write_manifests()

    @rule(choice=CHOICES)
    def remove_or_restore_a_row(self, choice):
        film = self.pick(choice)
        others = [each for each in self.films if each is not film]
        has_company = any(each.is_listed and each.points and each.batch == film.batch for each in others)
        if all(each.number != film.number for each in others) and (has_company or not film.is_listed):
            film.is_listed = not film.is_listed
            self.write_manifests()

    # Commands.

    @rule(batch=BATCHES, pictures=st.sampled_from([False, False, True]))
    def fit(self, batch, pictures):
        fitting = fit(self.model, self.home / batch, self.study, pictures=pictures)
        self.joined += [batch] * (batch not in self.joined)
        for film, case in zip(self.listed([batch]), fitting.cases, strict=True):
            film.points = film.points or case.row.points
            assert case.row.points == film.points
        self.check(fitting.notes)

    @rule(grading=st.sampled_from([None, "genant", "default"]))
    def measure_in_place(self, grading):
        notes = measure(self.study, rule=grading, pictures=False).notes
        self.rule = grading or self.rule
        self.check(notes)

    @rule(choice=CHOICES, level=LEVELS, grade=st.integers(0, 3), reader=READERS, is_held=st.booleans())
    def grade(self, choice, level, grade, reader, is_held):
        film = self.pick(choice, fitted=True)
        film.work[level] = {each for each in film.work[level] if not each.endswith(reader)}
        film.work[level].add(f"grade {grade} by {reader}")
        if not is_held:
            return self.check(accept(film.points, levels=[level], grade=grade, reader=reader).notes)
        before = self.visible_files("*.csv")
        with held_open("prevalence.csv"), pytest.raises(InputError, match=r"prevalence\.csv is open"):
            accept(film.points, levels=[level], grade=grade, reader=reader)
        assert self.visible_files("*.csv") == before
        return None

    @rule(choice=CHOICES)
    def correct_in_an_editor(self, choice):
        film = self.pick(choice, fitted=True)
        old = film.points.read_text().splitlines()
        x, y = read_pts(film.points)[0]
        film.points.write_text("\n".join([*old[:-13], f"{x} {y - 1}", *old[-12:]]))
        film.work["L1"].add("corrected")

    @precondition(lambda self: not self.reviews)  # each starts a process
    @rule(choice=st.integers(0, 3))
    def review(self, choice):
        if choice or not all(film.points for film in self.listed(self.joined)):
            return
        self.reviews += 1
        with reviewing(self.study, self.study) as client:
            client.edit(0, "move", level=1, at=[1, 0], reader="EF")
        self.listed(self.joined)[0].work["L2"].add("corrected by EF")
        self.check(None)

    # Mishaps.

    @rule(batch=BATCHES)
    def kill_a_fit(self, batch):
        if sum(not film.points for film in self.listed([batch])) > 1:
            before = self.visible_files("*")
            with pytest.raises(KeyboardInterrupt):
                fit(self.model, self.home / batch, self.study, progress=killed_after(1))
            assert self.visible_files("*") == before

    @rule()
    def measure_with_a_manifest_out_of_reach(self):
        self.measure_in_place(None)
        with out_of_reach(self.home / "first.csv"):
            notes = measure(self.study, pictures=False).notes
        assert "first.csv is out of reach" in " ".join(notes)
        self.check(notes)

    @rule()
    def save_a_screenshot(self):
        shutil.copy(self.template / "data/images/patient027.png", self.study / "screenshot.png")

    @rule()
    def lose_the_hidden_folder(self):
        shutil.rmtree(self.study / ".spinefit", ignore_errors=True)

    @rule()
    def sync(self):
        change_line_ends(self.study)

    @rule(name=st.sampled_from([*TABLES, "fits.csv"]))
    def delete_a_table(self, name):
        if name != "fits.csv" or len({film.number for film in self.films}) == len(self.films):
            (self.study / name).unlink(missing_ok=True)

    # The invariants.

    def check(self, notes):
        """No one's work leaves the tables unsaid, and they equal those made afresh from the points files."""
        listed, rows = self.listed(self.joined), rows_of(self.study / "results.csv")
        decisions = {(row["image"], row["level"]): row["decisions"].split("; ") for row in rows}
        for film in self.films:
            if film not in listed:
                assert film.path not in {image for image, _ in decisions}
                assert not any(film.work.values()) or notes is None or film.points.name in " ".join(notes)
            for level, work in film.work.items() if film in listed and film.points else ():
                assert work <= set(decisions[film.path, level])
                assert work or decisions[film.path, level] == [""]
        self.write_manifest("fresh.csv", listed, with_points=True)
        shutil.rmtree(fresh := self.home / "fresh", ignore_errors=True)
        measure(self.home / "fresh.csv", fresh, self.model, rule=self.rule, pictures=False)
        assert tables_of(self.study) == tables_of(fresh)

    def visible_files(self, pattern):
        return {path: path.read_bytes() for path in self.study.glob(pattern) if path.is_file()}

    def listed(self, batches):
        return [film for batch in batches for film in self.films if film.batch == batch and film.is_listed]

    def pick(self, choice, fitted=False):
        films = [film for film in self.films if not fitted or (film.points and film.is_listed)]
        return films[choice % len(films)]

    def write_manifests(self):
        for batch in ("first.csv", "second.csv"):
            self.write_manifest(batch, self.listed([batch]))

    def write_manifest(self, name, films, with_points=False):
        lines = ["image,centres,spacing_mm,group,visit,points"]
        for film in films:
            clicks = self.template / f"data/centres/patient{film.number:03}.pts"
            points = (with_points and film.points) or ""
            lines.append(f"{film.path},{clicks},{film.spacing_mm},{film.group},{film.visit},{points}")
        (self.home / name).write_text("\n".join(lines))


def test_a_study_survives_any_sequence(tiny_study, tmp_path):
    run_state_machine_as_test(
        lambda: StudyLife(tiny_study, tmp_path),
        settings=settings(
            max_examples=15,
            stateful_step_count=25,
            derandomize=True,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
