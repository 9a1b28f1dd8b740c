from pathlib import Path

import numpy as np
import pytest

from spec_tests.files.samples import (
    LAYOUT,
    functional_group,
    picture,
    save_dicom,
    save_png,
    save_pts,
    save_video,
    spine,
)
from spinefit.errors import InputError
from spinefit.files.clip_annotations import read_clip_annotations
from spinefit.files.clips.frames import open_frames
from spinefit.files.clips.timing import order_by_names
from spinefit.files.options import DEFAULT_READING

CLIP = np.stack([picture(16, 16, seed) for seed in range(6)])
TIMES = np.array([0, 0.04, 0.08, 0.4, 0.44, 0.48])


def seconds(frames):
    return frames.ticks / frames.fps


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [("avi", "mpeg4"), ("avi", "mjpeg"), ("mp4", "libx264"), ("mkv", "libx264"), ("wmv", "wmv2")],
)
def test_dropped_frames_leave_a_gap(tmp_path, suffix, codec):
    pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    path = save_video(tmp_path / f"a.{suffix}", CLIP, codec, pixel_format, times=[0, 1, 2, 10, 11, 12])
    assert open_frames(path).fps == 25
    np.testing.assert_allclose(seconds(open_frames(path)), TIMES)
    np.testing.assert_allclose(seconds(open_frames(path, "3:")), TIMES[3:])


@pytest.mark.parametrize(("suffix", "codec"), [("wmv", "wmv2"), ("mkv", "ffv1"), ("mp4", "libx264")])
def test_a_screen_recording_at_a_nominal_1000_frames_a_second(tmp_path, suffix, codec):
    ms = [0, 33, 70, 99, 134, 166]
    frames = open_frames(save_video(tmp_path / f"a.{suffix}", CLIP, codec, "yuv420p", times=ms, rate=1000))
    np.testing.assert_allclose(1000 * seconds(frames), ms)
    assert frames.fps == pytest.approx(30, abs=0.2)


def test_rounding_to_milliseconds_is_not_an_uneven_rate(tmp_path):
    frames = open_frames(save_video(tmp_path / "a.mkv", CLIP, rate=30))
    assert (frames.fps, frames.ticks.tolist()) == (30, [0, 1, 2, 3, 4, 5])


def frame_contents(name):
    stamps = [f"20240101235959.{round(1e6 * (0.9 + t)):06}" for t in TIMES[:3]]
    stamps += [f"20240102000000.{round(1e6 * (t - 0.1)):06}" for t in TIMES[3:]]
    return [functional_group(FrameContentSequence={name: stamp}) for stamp in stamps]


@pytest.mark.parametrize(
    "attributes",
    [
        {"FrameTimeVector": [0, 40, 40, 320, 40, 40], "CineRate": 30, "FrameTime": 96},
        {"PerFrameFunctionalGroupsSequence": frame_contents("FrameReferenceDateTime")},
        {"PerFrameFunctionalGroupsSequence": frame_contents("FrameAcquisitionDateTime")},
    ],
)
def test_each_frame_of_a_dicom_file_has_its_own_time(tmp_path, attributes):
    frames = open_frames(save_dicom(tmp_path / "a", CLIP, **attributes))
    np.testing.assert_allclose(seconds(frames), TIMES, atol=1e-6)


SHUFFLED = [3, 0, 5, 1, 4, 2]
ACROSS_MIDNIGHT = ["235959.9", "235959.94", "235959.98", "000000.3", "000000.34", "000000.38"]


@pytest.mark.parametrize(
    "attributes_of",
    [
        lambda n: {"InstanceNumber": [1, 2, 3, 11, 12, 13][n], "FrameTime": 40, "AcquisitionTime": "120000"},
        lambda n: {
            "InstanceNumber": n + 1,
            "ContentTime": f"{120000 + TIMES[n]:.3f}",
            "AcquisitionTime": "12",
        },
        lambda n: {"InstanceNumber": 1, "AcquisitionTime": ACROSS_MIDNIGHT[n]},
        lambda n: {"AcquisitionDateTime": f"20240101120000.{round(1000 * TIMES[n]):03}+0100"},
    ],
)
def test_a_dicom_series_is_ordered_and_timed_by_its_headers(tmp_path, attributes_of):
    for name, number in enumerate(SHUFFLED):
        save_dicom(tmp_path / f"IM{name}", CLIP[number], **attributes_of(number))
    frames = open_frames(tmp_path, "1:")
    np.testing.assert_array_equal(list(frames), CLIP[1:])
    assert frames.stems == ("IM3", "IM5", "IM0", "IM4", "IM2")
    np.testing.assert_allclose(seconds(frames), TIMES[1:], atol=1e-6)


@pytest.mark.parametrize("stem", ["IM1", "000000"])
def test_an_annotation_names_a_frame_of_a_series_by_its_file_or_its_place(tmp_path, stem):
    for name, number in enumerate(SHUFFLED):
        save_dicom(tmp_path / f"IM{name}", CLIP[number], InstanceNumber=number)
    drawn = save_pts(tmp_path / f"{stem}.pts", spine())
    assert list(
        read_clip_annotations(drawn, open_frames(tmp_path), LAYOUT, None, DEFAULT_READING).points
    ) == [0]


@pytest.mark.parametrize("later", ["20240101220000", "20240102070000"])
def test_radiographs_that_are_many_hours_apart_keep_their_order(tmp_path, later):
    for name, moment in enumerate([later, "20240101080000"]):
        save_dicom(tmp_path / f"IM{name}", CLIP[name], AcquisitionDateTime=moment)
    assert open_frames(tmp_path).stems == ("IM1", "IM0")


def test_two_series_in_one_folder_are_refused(tmp_path):
    for name, number in enumerate([1, 2, 1, 2]):
        save_dicom(tmp_path / f"IM{name}", CLIP[0], InstanceNumber=number)
    with pytest.raises(InputError, match="several series"):
        open_frames(tmp_path)


@pytest.mark.parametrize(
    ("stems", "ticks", "fps"),
    [
        (["f8", "f9", "f10", "f14"], [0, 1, 2, 6], None),
        (["p3_000_x2", "p3_002_x2", "p3_004_x2"], [0, 2, 4], None),
        (["t0", "t0.04", "t0.08", "t0.2"], [0, 1, 2, 5], 25),
        (["x0.96", "x1.0", "x1.04", "x1.2"], [0, 1, 2, 6], None),
        (["a_0ms", "a_40ms", "a_80ms", "a_200ms"], [0, 1, 2, 5], 25),
        (["a_0", "a_40", "a_80", "a_200"], [0, 1, 2, 5], None),
        (["scan1.8", "scan1.9", "scan1.10", "scan1.12"], [0, 1, 2, 4], None),
        (["1.2.840.5", "1.2.840.6", "1.2.840.11"], [0, 1, 6], None),
        (["20240101120059", "20240101120100", "20240101120101"], [0, 1, 2], None),
        (["12-00-59", "12-01-00", "12-01-01"], [0, 1, 2], None),
        (["extension", "flexion"], [0, 1], None),
    ],
)
def test_names_order_and_time_a_folder(tmp_path, stems, ticks, fps):
    for stem in stems:
        save_png(tmp_path / f"{stem}.png", CLIP[0])
    frames = open_frames(tmp_path)
    assert (list(frames.stems), frames.fps) == (stems, fps)
    np.testing.assert_allclose(frames.ticks, ticks)


@pytest.mark.parametrize(
    ("names", "ticks", "fps"),
    [
        ("105958 105959 110000 110001", [0, 1, 2, 3], 1),
        ("95958 95959 100000 100002 100003", [0, 1, 2, 4, 5], 1),
        ("235958 235959 000000 000001", [0, 1, 2, 3], 1),
        ("105959.6 105959.8 110000.0 110000.2", [0, 1, 2, 3], 5),
        ("105959920 105959960 110000000 110000040", [0, 1, 2, 3], 25),
        ("105958 105959 110003 110004", [0, 1, 5, 6], 1),
        ("105800 105900 110000 110100", [0, 1, 2, 3], 1 / 60),
        ("1058 1059 1100 1101", [0, 1, 2, 3], None),
        ("000010 000011 000110 000111", [0, 1, 100, 101], None),
    ],
)
def test_names_that_are_clock_times_do_not_jump_at_the_minute_or_the_hour(names, ticks, fps):
    files = [Path(f"IMG_{name}.png") for name in names.split()]
    ordered, timeline = order_by_names(sorted(files))
    assert ordered == files
    assert timeline.ticks == pytest.approx(ticks, abs=1e-3)
    assert timeline.fps == (fps and pytest.approx(fps, rel=1e-3))
