from datetime import date
from itertools import pairwise

import pytest

from spinefit.files.tables.manifests import read_manifest
from spinefit.files.tables.visits import visit_times


@pytest.mark.parametrize(
    "cell",
    [
        "2024-03-09",
        "2024-3-9",
        "2024-03-09 14:30",
        "2024-03-09T14:30:00Z",
        "2024/03/09",
        "09.03.2024",
        "9-Mar-2024",
        "9-Mar-24",
        "March 9th, 2024",
        "Saturday, 9 March 2024 at 2:30 PM",
        "09MAR2024:14:30:00",
        "9. 3. 2024 14.30",
        "20240309",
        "20240309.0",
        "20240309143000",
        "20240309T1430",
        "2024:03:09 14:30:00",
        "2024年3月9日",
        "45360",
        "Sat Mar  9 14:30:00 CET 2024",
        "20240309.143000",
        "9. März 2024",
        "9 de marzo de 2024",
        "09-mrt-24",
        "14:30 2024/03/09",
        "2024-03-09_14-30-00",
        "ses-20240309",
        "Visit 2 - 2024-03-09",
    ],
)
def test_a_date_as_it_is_written(cell):
    assert visit_times([cell]) == {cell: date(2024, 3, 9)}


@pytest.mark.parametrize(
    "column",
    [
        "-1|0|0,5|2|10|365|1095",
        "0|0.25|1.25|1.5|2.21|11.19",
        "1.1|1.2|2.1",
        "0.5012|1.2019|1.8734|2.0041",
        "2019|2021",
        "2019.25|2019.5|2020",
        "11.2019|10.202|04.2021",
        "11,2019|4,2021",
        "2019.02|2019.11|2020.01",
        "11/2019|2020-03|Jun 2020|Apr-21",
        "11/19|04/21",
        "25112019|5042021",
        "11252019|04052021",
        "112019|42021",
        "201103|201911",
        "43794|2020-01-01|44291.5",
        "11/25/2019 9:30|4/5/2021 2:00 PM",
        "25/11/19|05/04/21",
        "05.04.2021|04.05.2021",
        "04.05.2021|05.04.2021|12.25.2021",
        "03/04/2019|2020-01-01|02/01/2021",
        "screening|Baseline|V1|v-2|Visit 10",
        "day -7|BL|6 wks|M3|month 12|18-month follow-up|2y",
        "baseline|follow-up|FU 2",
        "pre-op|post-op",
        "T0|T1|T12",
        "0|365|1,095",
        "0|1,095|2",
        "D-7|D-30",
        "1st visit|2nd visit",
        "first|Second visit|III",
        "V1 (baseline)|V2 (month 12)",
        "screening_arm_1|day -7|baseline_arm_1|month_12_arm_1",
        "visit 11.2019|visit 04.2021",
        "V 25112019|V 05042021",
        "Okt-19|Dez-20|Mai-21",
        "Mon 11/25/2019|Mon 04/05/2021|Sat 5/1/2021 9am",
        "19/12/25|20/06/26",
        "outcome 3|outcome 12",
    ],
)
def test_visits_come_in_their_order(column):
    cells = column.split("|")
    times = visit_times(cells)
    assert len({type(times[cell]) for cell in cells}) == 1
    assert all(times[before] < times[after] for before, after in pairwise(cells))


@pytest.mark.parametrize(
    "column",
    [
        "11.19|04.21",
        "1119|0421",
        "2019.2|2019.11",
        "251119|050421",
        "19-11-25|21-04-05",
        "19/12/25|21/04/05",
        "19.12.25|21.04.05",
        "19/12/06|23/04/05",
        "25.11|05.04",
        "scan 25112019|scan 05042021",
        "V1 (pre)|V1 (post)",
        "03/04/2024|04/03/2024",
        "11.2019|13.2019",
        "11.2019|2",
        "03/04/2024|2",
        "V2|month 12",
        "D-7|D1",
        "W-2|W0",
        "25-Nov|5-Apr",
        "3 months before|6 months before",
        "spring|autumn",
        "|nan",
    ],
)
def test_visits_that_may_come_either_way_get_no_order(column):
    kinds = {type(visit_times(column.split("|")).get(cell)) for cell in column.split("|")}
    assert kinds not in ({float}, {date})


def test_one_visit_may_be_spelt_in_two_ways():
    for column in (["2", "2.0"], ["month 12", "1 year"], ["2024-03-09 08:00", "9 March 2024"]):
        first, second = visit_times(column).values()
        assert first == second


@pytest.mark.parametrize(
    ("other", "expected"),
    [("25/12/2024", date(2024, 4, 3)), ("12/25/2024", date(2024, 3, 4))],
)
def test_days_and_months_are_told_apart_by_the_whole_column(other, expected):
    assert visit_times(["03/04/2024", other]).get("03/04/2024") == expected


def test_a_column_that_puts_both_first_has_no_order():
    assert visit_times(["25/12/2024", "12/25/2024", "03/04/2024"]) == {}


def test_a_manifest_says_why_its_dates_have_no_order(tmp_path):
    (path := tmp_path / "data.csv").write_text("image,visit\na.png,19/12/25\nb.png,21/04/05\n")
    (note,) = read_manifest(path).notes
    assert "'19/12/25' may be 2019-12-25 or 2025-12-19" in note
