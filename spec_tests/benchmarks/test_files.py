import numpy as np
import pytest

from spec_tests.files.samples import LAYOUT, save_dicom, save_png, save_pts, save_video, spine
from spinefit.files.clips.frames import open_frames
from spinefit.files.images.reading import read_image
from spinefit.files.models.archives import read_archive, write_archive
from spinefit.files.tables.manifests import read_manifest
from spinefit.studies.annotated import load_annotated
from spinefit.studies.sources import with_centres

pytestmark = pytest.mark.benchmark(group="files")


def radiograph(rows, columns, top):
    shading = np.add.outer(np.sin(np.arange(rows) / 40), np.cos(np.arange(columns) / 55)) / 5 + 0.5
    noise = np.random.default_rng(0).normal(0, 0.005, shading.shape)
    return (top * (shading + noise)).astype(np.min_scalar_type(top))


@pytest.mark.parametrize("save", [save_png, save_dicom])
def test_read_a_6_megapixel_radiograph(benchmark, tmp_path, save):
    assert benchmark(read_image, save(tmp_path / "a", radiograph(3000, 2000, 4095))).shape == (3000, 2000)


def test_read_75_frames_of_video(benchmark, tmp_path):
    frame = radiograph(920, 1512, 255)
    path = save_video(
        tmp_path / "a.avi", [np.roll(frame, shift, 0) for shift in range(75)], "mpeg4", "yuv420p"
    )
    assert benchmark(lambda: sum(1 for _ in open_frames(path))) == 75


def test_load_300_annotated_rows(benchmark, tmp_path):
    for number in range(300):
        save_png(tmp_path / f"{number}.png")
        save_pts(tmp_path / f"{number}.pts", spine())
    assert len(benchmark(load_annotated, tmp_path, LAYOUT).cases) == 300


def test_match_clicks_to_3000_rows(benchmark, tmp_path):
    names = [f"p{number}/IM0001" for number in range(3000)]
    (tmp_path / "data.csv").write_text("\n".join(["image", *names]))
    (tmp_path / "clicks.csv").write_text(
        "\n".join(["image,level,x,y", *(f"{name},L1,1,2" for name in names)])
    )
    matched = benchmark(lambda: with_centres(read_manifest(tmp_path / "data.csv"), tmp_path / "clicks.csv"))
    assert all(row.centres for row in matched.rows)


def test_open_a_10_megabyte_model(benchmark, tmp_path):
    random = np.random.default_rng(0)
    write_archive(
        tmp_path / "a", {}, {str(n): random.integers(0, 4096, 55_000, np.int16) for n in range(100)}
    )
    assert len(benchmark(read_archive, tmp_path / "a")[1]) == 101
