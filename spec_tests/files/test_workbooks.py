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
