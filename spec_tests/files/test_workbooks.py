from datetime import datetime

import openpyxl
import pytest

from spinefit.errors import InputError
from spinefit.files.delimited import read_table
from spinefit.files.tables.manifests import read_manifest

ROWS = [
    ["Our study"],
    [],
    ["Image", "Spacing (mm)", "Group", "Visit"],
    ["scans\\a.png", 0.1 + 0.2, 17, datetime(2024, 3, 1)],
    [],
    [" b.png ", 1.125, None, 2],
]


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def test_a_manifest_may_be_a_workbook(tmp_path):
    book = save(tmp_path / "data.xlsx", study=ROWS)
    book["study"].merge_cells("C4:C6")
    book.save(tmp_path / "data.xlsx")
    first, *_, last = read_manifest(tmp_path / "data.xlsx").rows
    assert (first.image, first.spacing_mm, first.group) == (tmp_path / "scans/a.png", (0.3, 0.3), "17")
    assert (last.name, last.spacing_mm, last.group) == ("b.png", (1.125, 1.125), "17")
    assert last.where.endswith("data.xlsx, row 6")
    assert read_table(tmp_path / "data.xlsx", ["image"]).records[0].cells["visit"] == "2024-03-01"


def test_two_sheets_that_could_be_the_table_are_refused_until_one_is_hidden(tmp_path):
    book = save(tmp_path / "data.xlsx", train=ROWS, test=ROWS[:4])
    with pytest.raises(InputError, match="'train' and 'test' may each"):
        read_manifest(tmp_path / "data.xlsx")
    book["train"].sheet_state = "hidden"
    book.save(tmp_path / "data.xlsx")
    assert len(read_manifest(tmp_path / "data.xlsx").rows) == 1


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["image", "spacing_mm"], ["a.png", "=1/4"]], "B2 has no saved value"),
        ([["picture"], ["a.png"]], "no header row"),
        ([["image"], {"XFD": 1}, *[[]] * 400, ["a.png"]], "cells in a sheet"),
    ],
)
def test_a_workbook_that_cannot_be_trusted_is_refused(tmp_path, rows, cause):
    save(tmp_path / "data.xlsx", study=rows)
    with pytest.raises(InputError, match=cause):
        read_manifest(tmp_path / "data.xlsx")


def test_a_file_that_is_cut_off_is_refused(tmp_path):
    save(path := tmp_path / "data.xlsx", study=ROWS)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"data\.xlsx: cut off"):
        read_manifest(path)


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (417, "00000", "00417"),
        (417, '"P"\\-0000', "P-0417"),
        (1234567, "000-000", "1234-567"),
        (123456789012, "General", "123456789012"),
        (10.202, "0.0000", "10.2020"),
        (0.143, "0.0", "0.143"),
        (1234, "#,##0", "1234"),
        (12, '0" px"', "12"),
        (417, "[$-409]00000_)", "00417"),
        (417, '0000"B"', "0417B"),
        (417, '"P_"General', "P_417"),
    ],
)
def test_a_cell_is_read_as_it_is_shown_with_no_digit_lost(tmp_path, value, form, shown):
    book = save(path := tmp_path / "data.xlsx", study=[["image", "group"], ["a.png", value]])
    book["study"]["B2"].number_format = form
    book["study"]["XFD1048576"].number_format = "0.00"  # formatting alone makes no row
    book.save(path)
    assert [row.group for row in read_manifest(path).rows] == [shown]


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ([1234567890123456789], "rounded"),
        (["1.23457E+11", "1.23457E11"], "rounded"),
        (["'00417", "417"], "differ only in leading"),
        (["1234567890123450000", "1234567890123460000"], "rounded"),
        (["#N/A", "#REF!", "#DIV/0!", "#WERT!", "####"], "error value"),
        (["00417", 417], "differ only in leading"),
        (["P07", "p7"], "differ only in leading"),
        (["417.0", "417"], "differ only in leading"),
        (["1234567890123450", "1234567890123451", "#12", "12E3", "1.1", "1.01", "1.10", "a", "A"], ""),
    ],
)
def test_ids_that_may_merge_or_split_patients_are_refused(tmp_path, groups, cause):
    save(path := tmp_path / "data.xlsx", study=[["image", "group"], *(["a.png", group] for group in groups)])
    for row in read_manifest(path).rows:
        assert cause in row.problem if cause else not row.problem
