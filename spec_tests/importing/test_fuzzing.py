"""Whatever a file holds, it gives sound points or one line of InputError."""

import json
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spec_tests.files.test_fuzzing import grafted, refusal_allowed, spoiled, thorough
from spec_tests.importing.samples import FILES, HEIGHT, POINTS, SCHEME, WIDTH, slicer_files
from spinefit.errors import InputError
from spinefit.files.images.grids import Geometry
from spinefit.files.importing.placing import place_annotation
from spinefit.files.landmarks.formats import read_annotations
from spinefit.files.landmarks.layouts import scheme_layout

TEXTS = [(name, content) for name, content in FILES.values() if isinstance(content, str)]
TEXTS += slicer_files(np.c_[POINTS, [0] * 12])
LAYOUTS = (scheme_layout(SCHEME), scheme_layout("six-point:L2-L4"), None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


def import_every_way(path, content):
    path.write_bytes(content.encode())
    annotations = []
    for of_one_image in (True, False) if path.suffix == ".csv" else (True,):
        with refusal_allowed(path):
            annotations += read_annotations(path, None, of_one_image)[:2]
    for annotation in annotations:
        for layout in LAYOUTS:
            with suppress(InputError):
                points = place_annotation(annotation, Geometry(WIDTH, HEIGHT), layout, "left", None).points
                assert np.isfinite(points).any() and not np.isinf(points).any()
                assert (
                    not layout
                    or layout.present(points).sum() * len(layout.vertebrae[0].outline)
                    == np.isfinite(points).sum() / 2
                )


@thorough
@given(st.sampled_from(TEXTS), st.data())
def test_spoiled_text(folder, sample, data):
    import_every_way(folder / sample[0], data.draw(spoiled(sample[1])))


@thorough
@given(st.sampled_from([json.loads(text) for name, text in TEXTS if name.endswith(".json")]).flatmap(grafted))
def test_json_of_the_wrong_shape(folder, document):
    import_every_way(folder / "a.json", json.dumps(document))


@pytest.mark.parametrize("value", [0, 14, 200])
def test_a_matlab_file_with_any_byte_of_its_tags_damaged(folder, value):
    content, path = FILES["mat"][1], folder / "a.mat"
    for place in range(120, 200):
        path.write_bytes(content[:place] + bytes([value]) + content[place + 1 :])
        with refusal_allowed(path):
            assert len(read_annotations(path)) <= 1
