"""The order of a clip's frames and the time of each, from headers or from the numbers in file names."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from spinefit.arrays import Floats
from spinefit.errors import InputError
from spinefit.files.images.grids import Header
from spinefit.files.outputs.writing import image_stem
from spinefit.files.text import folded

GAP = 1.5  # usual intervals; a longer one has lost at least a frame
LONGEST_STRIDE = 15  # names that step by more are not frame numbers, but times, such as 40, 80 and 120 ms
MOST_DIGITS = 8  # a longer number is a date or an identifier, and its steps mean nothing
DAY_S = 24 * 60 * 60
LONGEST_PAUSE_S = 5 * 60
LONGEST_CLIP_S = 2 * 60 * 60  # that is taken to run past midnight


@dataclass(frozen=True)
class Timeline:
    """When a clip's frames were taken.

    ticks: each frame's time since the first, in usual intervals: 0, 1, 2, 5 if two frames were dropped.
    fps: usual intervals in a second, or None if the clip does not say. Seconds are ticks / fps.
    """

    ticks: tuple[float, ...]
    fps: float | None = None


def file_timeline(header: Header) -> Timeline:
    """Of a file that holds all the frames."""
    return _from_clock(header.times, 1) if header.times else _even(header.n_frames, header.fps)


def order_by_names(files: Sequence[Path]) -> tuple[list[Path], Timeline]:
    """Files that are in numeric order, reordered if their names hold decimals, and timed by those names."""
    stems = [folded(image_stem(path)) for path in files]
    found = _decimals(stems) or _varying_number(stems, r"([0-9]+)")
    if not found:
        return list(files), _even(len(files))
    before, numbers, after = found
    values = np.array(numbers, float)
    if (seconds := _clock_readings(numbers)) is not None:
        unit_s = 1 if len(max(numbers, key=len)) > 4 else None
        return [files[index] for index in np.argsort(seconds)], _from_clock(np.sort(seconds), unit_s)
    order, whole = np.argsort(values), all(number.isdigit() for number in numbers)
    ordered, values = [files[index] for index in order], values[order]
    if unit := re.match(r"[ _-]?(ms|s|sec)(?![a-z0-9])", after):
        return ordered, _from_clock(values, 1e-3 if unit[1] == "ms" else 1)
    if whole:
        return ordered, _from_counter(values)
    return ordered, _from_clock(values, 1 if re.search(r"(?<![a-z])(t|time)[ _=-]?$", before) else None)


def _clock_readings(numbers: list[str]) -> Floats | None:
    """Seconds, if the numbers are times such as 105959 and 110000, which jump only where a clock carries."""
    if not 4 <= (width := max(len(number.partition(".")[0]) for number in numbers)) <= 12:
        return None
    values = np.array(numbers, float) / 10 ** max(width - 6, 0)  # any further digits are a second's fraction
    hours, minutes, seconds = values // 10_000, values // 100 % 100, values % 100
    if hours.max() > 23 or minutes.max() > 59 or seconds.max() >= 60:
        return None
    times = _past_midnight(3600 * hours + 60 * minutes + seconds)
    steps, carries = np.diff(np.sort(times)), np.diff(np.sort(times) // 60) > 0
    is_smooth = carries.any() and steps[carries].max() <= GAP * steps[~carries].max(initial=0)
    at_hours = steps[np.diff(np.sort(times) // 3600) > 0]  # frames may have been dropped just there
    is_smooth = is_smooth or 0 < at_hours.max(initial=0) < LONGEST_PAUSE_S
    jumps = np.abs(np.diff(values[np.argsort(times)])).max() > GAP * steps.max()
    return times if is_smooth and jumps else None


def _past_midnight(clock: Floats) -> Floats:
    """Seconds that run on past midnight, where times that come without their date start again."""
    if clock.min() // DAY_S == clock.max() // DAY_S and np.ptp(clock) > DAY_S - LONGEST_CLIP_S:
        return np.where(clock < clock.max() - DAY_S / 2, clock + DAY_S, clock)
    return clock


def _decimals(stems: list[str]) -> tuple[str, list[str], str] | None:
    """As `_varying_number`, unless the point may only part two counters, as in scan1.9 and scan1.10."""
    found = _varying_number(stems, r"(?<![0-9.])([0-9]+(?:\.[0-9]+)?)(?!\.?[0-9])")
    if not found or not (fractions := [number.partition(".")[2] for number in found[1] if "." in number]):
        return None
    # Python and spreadsheets write no zero at the end of a fraction, but a counter reaches 10.
    counts_to_ten = len(set(map(len, fractions))) > 1 and any(
        re.fullmatch(r"[1-9][0-9]*0", f) for f in fractions
    )
    return None if counts_to_ten else found


def _varying_number(stems: list[str], pattern: str) -> tuple[str, list[str], str] | None:
    """If all the names differ in one number alone: the text before it, each name's, and the text after."""
    parts = [re.split(pattern, stem) for stem in stems]
    if len(set(map(len, parts))) > 1:
        return None
    varying = [place for place, column in enumerate(zip(*parts, strict=True)) if len(set(column)) > 1]
    if len(varying) != 1 or varying[0] % 2 == 0:  # the split puts numbers at odd places
        return None
    place = varying[0]
    numbers = [own[place] for own in parts]
    too_long = any(len(number.partition(".")[0].lstrip("0")) > MOST_DIGITS for number in numbers)
    if (too_long and _clock_readings(numbers) is None) or len(set(map(float, numbers))) < len(numbers):
        return None
    return "".join(parts[0][:place]), numbers, "".join(parts[0][place + 1 :])


def order_by_headers(
    folder: Path, headers: Mapping[Path, Header], by_names: Timeline
) -> tuple[list[Path], Timeline]:
    """A DICOM series in the order of its times, or else of its instance numbers, or else as it is given."""
    files, series = list(headers), list(headers.values())
    for clock in map(_past_midnight, np.array([header.clocks for header in series]).T):
        if _all_differ(clock):
            return [files[index] for index in np.argsort(clock)], _from_clock(np.sort(clock), 1)
    instances, fps = np.array([header.instance_number for header in series], float), series[0].fps
    if _all_differ(instances):
        return [files[index] for index in np.argsort(instances)], _from_counter(np.sort(instances), fps)
    if (np.diff(instances) < 0).any():
        raise InputError(
            f"{folder}: its DICOM instance numbers repeat and no times order the frames, "
            "so it may hold several series; give each a folder of its own"
        )
    return files, Timeline(by_names.ticks, by_names.fps or fps)


def _all_differ(values: Floats) -> bool:
    return bool(len(values) > 1 and (np.diff(np.sort(values)) > 0).all())


def _even(count: int, fps: float | None = None) -> Timeline:
    return Timeline(tuple(map(float, range(count))), fps)


def _from_counter(counts: Floats, fps: float | None = None) -> Timeline:
    """From rising whole numbers, which count frames unless every step is too long for that."""
    if np.diff(counts).min() > LONGEST_STRIDE:
        return Timeline(_from_clock(counts, None).ticks, fps)
    return Timeline(tuple((counts - counts[0]).tolist()), fps)


def _from_clock(readings: ArrayLike, unit_s: float | None) -> Timeline:
    """From rising times. unit_s: their unit in seconds, if it is known."""
    times = np.asarray(readings, float)
    times = (times - times[0]).round(6)
    if not (np.diff(times) > 0).all():
        return _even(len(times))
    steps = np.diff(times)
    usual = float(steps[steps < GAP * np.quantile(steps, 0.5, method="lower")].mean())
    return Timeline(tuple((times / usual).tolist()), round(1 / (usual * unit_s), 9) if unit_s else None)
