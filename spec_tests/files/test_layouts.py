from pathlib import Path

import pytest

from spec_tests.files.samples import LAYOUT
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import find_layout, read_layout, write_layout
from spinefit.layout import Layout, Vertebra


@pytest.mark.parametrize("layout", [LAYOUT, Layout.single_object(5), Layout((Vertebra('é "\\𝛼', (0, 1)),))])
def test_a_written_layout_reads_back(tmp_path, layout):
    write_layout(tmp_path / "layout.toml", layout)
    assert find_layout(tmp_path / "data.csv") == find_layout(tmp_path) == layout


def test_the_shipped_schemes(tmp_path):
    corners = find_layout(tmp_path, Path("four-corner:t12-L2"))
    assert corners.names == ("T12", "L1", "L2")
    assert corners.vertebrae[1] == Vertebra("L1", (4, 5, 7, 6), (4, 5), (6, 7))
    assert find_layout(tmp_path, Path("six-point:T4-L4")).n_points == 78
    assert find_layout(tmp_path / "data.csv") is None


@pytest.mark.parametrize("name", ["six-point", "six-point:L1-L9", "six-point:L5-L1", "absent.toml"])
def test_a_bad_scheme(tmp_path, name):
    with pytest.raises(InputError, match=name):
        find_layout(tmp_path, Path(name))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[[vertebra]]", "[[bone]]", r"\[\[vertebra\]\]"),
        ('"L2"', "L2", r"not valid TOML.*line \d+"),
        ('"L2"', "2", "vertebra 2 needs a name"),
        ('"L2"', '"l1"', "letter case"),
        ("upper", "uper", "unknown key 'uper'"),
        (" 5,", " 5.0,", "point numbers"),
        ("17,\n    16,", "17, 17, 16,", "listed 2 times"),
    ],
)
def test_a_bad_layout_is_named(tmp_path, old, new, cause):
    write_layout(path := tmp_path / "layout.toml", LAYOUT)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"layout\.toml: .*{cause}"):
        read_layout(path)
