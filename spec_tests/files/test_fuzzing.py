"""Whatever a text file holds, our parsers give a sound result or one line of InputError."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from hypothesis import given, settings
from hypothesis import strategies as st

from spec_tests.files.samples import LAYOUT
from spec_tests.files.test_landmarks import GRID, SAME_POINTS
from spec_tests.files.test_manifests import AS_SAVED
from spinefit.errors import InputError
from spinefit.files.delimited import read_table
from spinefit.files.landmarks.layouts import read_layout
from spinefit.files.landmarks.points import read_centres, read_points, read_polygons
from spinefit.files.outputs.writing import write_csv
from spinefit.files.tables.manifests import read_manifest
from spinefit.files.tables.rows import row_geometry

thorough = settings(max_examples=5 * settings().max_examples)

PIECES = [
    *"{}[],;\t\n\r\"'\\/.-=#: \0é٣²",
    "",
    "..",
    "nan",
    "1e999",
    "9" * 5000,
    "null",
    "true",
    "L1",
    "image",
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**400) | st.floats() | st.sampled_from(PIECES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["id", "points"]), inner),
    max_leaves=6,
)


@st.composite
def spoiled(draw, text):
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        text = text[:start] + draw(st.sampled_from(PIECES)) + text[start + draw(st.integers(0, 12)) :]
    return text


@st.composite
def grafted(draw, value):
    """A JSON document with one value, at any depth, replaced."""
    if not isinstance(value, dict | list) or not value or draw(st.integers(0, 5)) == 5:
        return draw(JSON_VALUES)
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy = value.copy()
    copy[key] = draw(grafted(value[key]))
    return copy


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@contextmanager
def refusal_allowed(path):
    try:
        yield
    except InputError as error:
        assert str(error).startswith(str(path))
        assert "\n" not in str(error)


def read_every_way(path):
    for layout in (LAYOUT, None):
        with refusal_allowed(path):
            points = read_points(path, GRID, layout, image=Path("p1/scan.png"))
            assert points.shape == (18 if layout else len(points), 2)
            assert np.isfinite(points).any() and not np.isinf(points).any()
    with refusal_allowed(path):
        assert read_centres(path, GRID, LAYOUT).shape == (3, 2)
    with refusal_allowed(path):
        assert all(np.isfinite(polygon).all() for polygon in read_polygons(path).values())


@thorough
@given(st.sampled_from(SAME_POINTS), st.data())
def test_spoiled_point_files(folder, sample, data):
    (folder / sample[0]).write_bytes(data.draw(spoiled(sample[1])).encode())
    read_every_way(folder / sample[0])


@thorough
@given(st.sampled_from([json.loads(text) for name, text in SAME_POINTS if name == "a.json"]).flatmap(grafted))
def test_json_of_the_wrong_shape(folder, document):
    (folder / "a.json").write_text(json.dumps(document))
    read_every_way(folder / "a.json")


@thorough
@given(st.sampled_from(list(AS_SAVED.values())).flatmap(spoiled).map(str.encode) | st.binary())
def test_spoiled_manifests(folder, data):
    path = folder / "data.csv"
    path.write_bytes(data)
    with refusal_allowed(path):
        for row in read_manifest(path).rows:
            assert "/" not in row.stem
            with refusal_allowed(path):
                row_geometry(row)


@thorough
@given(spoiled(tomli_w.dumps({"vertebra": LAYOUT.to_plain()})))
def test_spoiled_layouts(folder, text):
    path = folder / "layout.toml"
    path.write_bytes(text.encode())
    with refusal_allowed(path):
        layout = read_layout(path)
        assert sorted(layout.indices(range(len(layout.names)))) == list(range(layout.n_points))


@thorough
@given(st.text(st.sampled_from("=+-@,;\"' aé1\n"), min_size=1).map(str.strip), st.floats(-1e6, 1e6))
def test_a_table_that_we_wrote_reads_back(folder, name, number):
    write_csv(folder / "a.csv", ["image", "x"], [[name, number]])
    table = read_table(folder / "a.csv", ["image"], numeric=["x"])
    assert table.records[0].cells["image"] == name
    assert table.number(table.records[0], "x") == pytest.approx(number, rel=1e-6)
