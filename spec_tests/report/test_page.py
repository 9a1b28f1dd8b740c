import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from spec_tests.workflows.cohorts import LAYOUT, outlines, write_study
from spinefit import measure
from spinefit.files.landmarks.outlines import Outlines, write_outlines
from spinefit.files.landmarks.points import NO_GEOMETRY
from spinefit.files.landmarks.records import State, VertebraRecord
from spinefit.results import report as report_page

WEDGE, CRUSH = ("wedge", 0.32), ("crush", 0.48)
OVERRULED = VertebraRecord().decided(2, "Ann").decided(0, "Bo <b>")
IMAGES = [  # patient, visit, losses and records
    ("p1", 1, {}, {}),
    ("p1", 2, {"L2": WEDGE}, {"L3": VertebraRecord(State.PREDICTED)}),
    ("p10", 1, {}, {}),
    ("p10", 2, {"L3": CRUSH}, {"L3": OVERRULED}),
    ('"p#3"', 1, {"L2": WEDGE}, {"L2": VertebraRecord(State.PREDICTED, "it may be fractured")}),
]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    rows = [
        (outlines(**lost), name, visit, 1, f"{k} #%.png") for k, (name, visit, lost, _) in enumerate(IMAGES)
    ]
    data = write_study(folder, rows, "group,visit,spacing_mm,image")
    for k, (*_, lost, records) in enumerate(IMAGES):
        every = dict.fromkeys(LAYOUT.names, VertebraRecord()) | records
        write_outlines(folder / f"p{k}.pts", Outlines(outlines(**lost), every), LAYOUT, NO_GEOMETRY)
        Image.new("L", (120, 220), k).save(folder / f"{k} #%.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(report_page, "MOST_EMBEDDED", 4)
        return measure(data, folder / "out")


def test_the_findings_lead_and_doubt_is_not_zero(study):
    text = study.report.read_text(encoding="utf-8")
    prevalence, incidence = re.findall(r"<p><b>(.*?)</b> (.*?)</p>", text)
    assert (prevalence[0], incidence[0]) == ("Not yet known", "50.0%")
    assert prevalence[1].startswith("(95% interval 0.0 to 79.2%).")
    assert "0 of 2 assessed patients. Unchecked among them: 0. Pending: 1." in prevalence[1]
    assert incidence[1].endswith("Unchecked among them: 1. Pending: 0. Otherwise unassessed: 1.")
    assert "<li>p1, visit 2, L2: new, 32% lower</li>" in text
    assert "<td>L2<td>pending<td>it may be fractured; measured as grade 2" in text


def test_a_readers_grade_is_the_one_that_is_shown(study):
    assert "<tr><td>L3<td>0\xa0(reader)<td>measured as grade 3" in study.report.read_text(encoding="utf-8")
    pictures = (np.asarray(Image.open(study.folder / f"overlays/{k} #%.jpg"), int) for k in (1, 3))
    is_pink = [((each[..., 0] > 220) & (each[..., 1] < 90) & (each[..., 2] > 170)).any() for each in pictures]
    assert is_pink == [True, False]


def test_the_methods_are_those_of_this_study(study):
    for fact in (
        "on 5 images of 3 patients",
        "Of 20 outlines, 18 had been checked (18 drawn) and 2 had not",
        "2 readers (Ann, Bo <b>)",
        "anterior, middle and posterior heights by spinefit's default rule",
        "NHANES",
        "given for 1 outline and overruled the measured one in 1",
        "Flagged outlines, 1 in all",
        "a loss of 20% and 4 mm in any height",
    ):
        assert fact in study.tables.methods
    assert "(Ann, Bo &lt;b&gt;)" in study.report.read_text(encoding="utf-8")


def test_the_methods_of_a_plainer_study_claim_no_more(tmp_path):
    methods = measure(
        write_study(tmp_path, [(outlines(), "a")]), tmp_path / "out", rule="genant"
    ).tables.methods
    assert not re.search("reader|incident|normals|pending|fitted", methods)


def test_the_page_fits_a_laptop_is_filtered_and_reaches_its_pictures(study):
    pytest.importorskip("playwright")
    from tools.review_driver import CHROMIUM, chromium

    if not CHROMIUM:
        pytest.skip("there is no Chromium")
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 4000})
        page.goto(Path(study.report).as_uri())
        page.wait_for_function("() => [...document.images].filter((each) => each.naturalWidth).length == 5")
        widths = page.eval_on_selector_all(
            "html, section > div", "all => all.map((e) => e.scrollWidth - e.clientWidth)"
        )
        assert widths == [0] * 6

        def shown(patient="", flag="", grade=""):
            page.fill("[name=patient]", patient)
            page.select_option("[name=flag]", flag)
            page.select_option("[name=grade]", grade)
            return "".join(
                sorted(each[0] for each in page.locator("section:not([hidden]) h3").all_text_contents())
            )

        assert [shown("P1"), shown("p"), shown("3 #")] == ["01", "01234", "3"]
        assert [shown(flag=each) for each in ("flagged", "unflagged", "unchecked")] == ["4", "0123", "14"]
        assert [shown(grade=each) for each in ("1", "3", "incident")] == ["1", "", "1"]
