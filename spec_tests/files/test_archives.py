import json
import pickle
import time
import zipfile

import numpy as np
import pytest

from spinefit.errors import InputError
from spinefit.files.models.archives import StoredArrays, read_archive, write_archive

ARRAYS = {
    "L1/trees": np.arange(12, dtype=np.int16).reshape(3, 4).T,
    "none": np.empty((0, 2)),
    "one": np.array(2.5),
}


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "spine.model", {"seed": 2**63 - 1}, ARRAYS)
    return tmp_path / "spine.model"


def test_we_and_numpy_read_it_back(path):
    header, arrays = read_archive(path)
    assert header == {"seed": 2**63 - 1}
    with np.load(path) as plain:
        assert json.loads(plain["header"].tobytes())["format_version"] == 1
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(arrays[name], array, strict=True)
            np.testing.assert_array_equal(plain[name], array, strict=True)


def test_the_bytes_do_not_depend_on_the_time(path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 2e9)
    write_archive(path.with_name("later"), {"seed": 2**63 - 1}, ARRAYS)
    assert path.with_name("later").read_bytes() == path.read_bytes()


def test_every_cut_and_every_altered_byte_is_refused_by_name(path):
    whole = path.read_bytes()
    for index in range(len(whole)):
        for data in (whole[:index], whole[:index] + bytes([whole[index] ^ 0x41]) + whole[index + 1 :]):
            path.write_bytes(data)
            with pytest.raises(InputError, match=r"spine\.model"):
                read_archive(path)


@pytest.mark.parametrize(("version", "cause"), [(1, "altered"), (99, "format 99, which needs a newer")])
def test_saved_again_by_numpy(path, version, cause):
    header = json.dumps({"format": "spinefit model", "format_version": version}).encode()
    np.savez(path.with_name("a.npz"), header=np.frombuffer(header, np.uint8), **ARRAYS)
    with pytest.raises(InputError, match=cause):
        read_archive(path.with_name("a.npz"))


def test_objects_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", header=np.array([{"format_version": 1}], object))
    with pytest.raises(InputError, match="not a plain array"):
        read_archive(tmp_path / "a.npz")


def test_a_claimed_shape_allocates_nothing(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as member:
        np.lib.format.write_array_header_1_0(
            member, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
        )
    with pytest.raises(InputError, match="not a plain array"):
        StoredArrays(tmp_path / "a.npz")["a"]


def test_a_file_that_unpacks_to_far_more_is_refused(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", header=np.zeros(90 * 2**20, np.uint8))
    with pytest.raises(InputError, match="once unpacked"):
        read_archive(tmp_path / "a.npz")


def test_arrays_travel_by_name_and_notice_a_new_file(path):
    sent = pickle.dumps(read_archive(path)[1])
    assert pickle.loads(sent)["one"] == 2.5
    write_archive(path, {}, {"one": np.array(3.5)})
    with pytest.raises(InputError, match="replaced"):
        pickle.loads(sent)
