import shutil

import pytest

from spec_tests.workflows.outlining import tiny_settings, write_six_point_set
from spinefit.workflows import studying, training


@pytest.fixture(scope="session")
def tiny_study(tmp_path_factory):
    """A folder with data/ and a model.npz that has no finder. A module may override this, to add files."""
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "choose_settings", tiny_settings)
        training.train(write_six_point_set(folder / "data") / "train.csv", folder / "model.npz")
    return folder


@pytest.fixture
def in_a_tiny_study(tiny_study, tmp_path, monkeypatch):
    """The test runs in its own copy, and any model that it trains is tiny too."""
    shutil.copytree(tiny_study, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for module in (training, studying):
        monkeypatch.setattr(module, "choose_settings", tiny_settings)
