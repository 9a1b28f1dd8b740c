import csv
import errno
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spinefit.files.outputs.writing import (
    atomic_file,
    unique_stems,
    write_csv,
)
from spinefit.files.text import folded


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path, fault):
    path = tmp_path / "model.npz"
    path.write_text("earlier")
    with pytest.raises(type(fault)) as raised, atomic_file(path) as file:
        file.write(b"half")
        raise fault
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "earlier"
    assert not isinstance(fault, OSError) or "model.npz" in str(raised.value)


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    row = [
        "=1+1",
        " @x",
        "-a",
        Path("+a.png"),
        "-1.5",
        -1.5,
        np.float32(0.25),
        np.int64(3),
        True,
        np.True_,
        np.nan,
        None,
    ]
    write_csv(tmp_path / "a.csv", ["image"] * len(row), [row])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [
            ["image"] * len(row),
            ["'=1+1", "' @x", "'-a", "./+a.png", "-1.5", "-1.5", "0.25", "3", "1", "1", "", ""],
        ]


@pytest.mark.parametrize(
    ("names", "stems"),
    [
        ("x/a.png y/b.1.png", "a b.1"),
        ("d/p1/IM0001 d/p2/IM0001 d/p2/IM0002", "p1_IM0001 p2_IM0001 IM0002"),
        ("1.2.840.7 1.2.840.8 1.2.840.9.dcm", "1.2.840.7 1.2.840.8 1.2.840.9"),
        ("a.png a.jpg", "a_png a_jpg"),
        ("a.png A.png", "a_png A_png_2"),
        ("p/a.png q/a.png p_a.png", "p_a_2 q_a p_a"),
    ],
)
def test_stems(names, stems):
    assert unique_stems([Path(name) for name in names.split()]) == stems.split()


@given(
    st.lists(st.from_regex(r"([aAb_2]{1,3}/){0,2}[aAb_2]{1,3}(\.png|\.2|_png)?", fullmatch=True), max_size=30)
)
def test_stems_never_clash(names):
    assert len({folded(stem) for stem in unique_stems([Path(name) for name in names])}) == len(names)
