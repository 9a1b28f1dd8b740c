"""Find the spine anywhere in a frame and at any bend: after a jump, or in the second radiograph of a pair.

Each vertebra is correlated with the frame at every place and angle. Its best places are seeds, from which
whole spines are grown joint by joint. Vertebrae look alike, so only the whole spine tells the levels apart.
"""

from dataclasses import replace

import numpy as np

from spinefit.arrays import Complexes, Floats, Image, Ints, to_complex
from spinefit.errors import InputError
from spinefit.geometry.resampling import bilinear
from spinefit.tracking.motion import matching
from spinefit.tracking.motion.matching import FOUND, FrameMatch, Target
from spinefit.tracking.outlines import make_poses
from spinefit.tracking.windows import Window

WIDE_REACH = 150  # in steps
TURN = np.radians(7)  # between the angles that are tried
TURNS = 8  # how many are tried either way
SEEDS = 6  # for each vertebra
APART = 5  # steps between two seeds, or two spines, that count as different
BEND, SLIDE = 4, 2  # how many turns and steps a joint may be from its drawn pose
BEND_COST, SLIDE_COST = 0.005, 0.015  # the correlation given up for a turn and a step, squared
HIDDEN = 0.15  # the correlation credited to a vertebra that is not found
OUTSIDE = 0.7  # the share of its seed's correlation that is credited to one beyond the frame
CANDIDATES = 3  # the most spines that are compared
CLEAR_LEAD = 0.04  # of the best spine's mean correlation, below which it may be a look-alike
CLEARLY_BETTER = 0.08  # the mean correlation by which a shifted, mirrored or inverted match must win


def find_anywhere(frame: Image, target: Target, drawn: Floats, last: FrameMatch) -> FrameMatch:
    """The best of `rank_spines`. If another place fits about as well, nothing matches."""
    best, *rivals = rank_spines(frame, target, drawn, last)
    if any(best.score - rival.score < CLEAR_LEAD for rival in rivals):
        return replace(best, correlations=np.zeros(len(drawn)))
    return best


def check_same_way(
    frame: Image, index: int, target: Target, drawn: Floats, last: FrameMatch, own: FrameMatch
) -> None:
    """Raise if a radiograph matches better when it is mirrored or inverted. own: its match as it is."""
    frame, target = frame.astype(np.float32), replace(target, covered=None)
    ways = {"a mirror image": frame[:, ::-1], "a negative": -frame, "a mirrored negative": -frame[:, ::-1]}
    scores = {way: find_anywhere(other, target, drawn, last).score for way, other in ways.items()}
    best = max(scores, key=scores.__getitem__)
    if own.score <= FOUND:  # `find_anywhere` also gives this when only the level is in doubt, so score again
        own = rank_spines(frame, target, drawn, last)[0]
    if scores[best] > own.score + CLEARLY_BETTER:
        raise InputError(f"frame {index} of those tracked is {best} of the drawn one; save all the same way")


def rank_spines(frame: Image, target: Target, drawn: Floats, last: FrameMatch) -> list[FrameMatch]:
    """The likeliest few spines that lie apart, the best first.

    drawn: (vertebrae, 3) poses, whose joints are the guide. last: gives the spine's likely turn and scale.
    """
    window = matching.coarse_window(frame, target, last.poses, last.scale, WIDE_REACH)
    step = last.scale * target.grid.step
    turns = np.mean(last.poses[:, 2] - drawn[:, 2]) + TURN * np.arange(-TURNS, TURNS + 1)
    maps = correlation_maps(window, target, drawn[:, 2, None] + turns, step)
    links = np.diff(to_complex(drawn[:, :2])) / target.grid.step
    places, turn_indices, scores = _grow_spines(maps, links, np.exp(1j * turns))
    chosen: list[int] = []
    for spine in np.argsort(-scores, kind="stable").tolist():
        gaps = (np.median(np.abs(places[spine] - places[k])) for k in chosen)
        if len(chosen) < CANDIDATES and all(gap > APART for gap in gaps):
            chosen.append(spine)
    spines = make_poses(window.origin + step * places[chosen], drawn[:, 2] + turns[turn_indices[chosen]])
    matches = [matching.find_at(frame, target, poses, last.scale) for poses in spines]
    return sorted(matches, key=lambda match: -match.score)


def correlation_maps(window: Window, target: Target, angles: Floats, step: float) -> Floats:
    """Each vertebra's correlation at its (vertebrae, turns) angles: (vertebrae, turns, rows, columns)."""
    grid = target.grid
    rows, columns = (int(size * window.cell / step) + 1 for size in window.cells.shape)
    places = window.origin + step * (np.arange(columns) + 1j * np.arange(rows)[:, None])
    image = matching.normalised_patches(window, target, places[None].astype(np.complex64))[0][0]
    half = int(np.abs(grid.places[target.weights > 0]).max(initial=0) / grid.step) + 1
    size = [-(-(max(length, half) + half + 1) // 16) * 16 for length in image.shape]  # that suit the FFT
    spectrum = np.fft.rfft2(np.pad(image, (half, 0)), size)
    offsets = np.arange(-half, half + 1) + 1j * np.arange(-half, half + 1)[:, None]
    maps = np.empty((*angles.shape, rows, columns), np.float32)
    for level, kernel in enumerate(target.kernels):
        own = np.exp(-1j * angles[level, :, None, None]) * offsets - grid.places[level, 0, 0] / grid.step
        on_grid = (own * np.exp(-1j * grid.tilts[level])).astype(np.complex64)
        turned = bilinear(np.pad(kernel, 1), on_grid.real + 1, on_grid.imag + 1)
        maps[level] = np.fft.irfft2(spectrum * np.fft.rfft2(turned, size).conj(), size)[:, :rows, :columns]
    return maps


def _seeds(maps: Floats) -> tuple[Ints, Ints, Complexes]:
    """The levels, turns and places of each vertebra's highest peaks."""
    seeds = []
    for level, peaks in enumerate(maps.max(axis=1)):
        for _ in range(SEEDS):
            y, x = divmod(int(peaks.argmax()), peaks.shape[1])
            seeds.append((level, maps[level, :, y, x].argmax(), complex(x, y)))
            peaks[max(y - APART, 0) : y + APART, max(x - APART, 0) : x + APART] = -1
    levels, turns, places = map(np.array, zip(*seeds, strict=True))
    return levels, turns, places


def _grow_spines(maps: Floats, links: Complexes, rotations: Complexes) -> tuple[Complexes, Ints, Floats]:
    """From each seed, add the best neighbour downwards and then upwards.

    links: from each drawn vertebra's centre to the next one's, in steps. rotations: e^(i turn) of each map.
    Returns (seeds, vertebrae) places and indices of turns, and each spine's mean correlation less its costs.
    """
    count, n_turns, rows, columns = maps.shape
    levels, seed_turns, seed_places = _seeds(maps)
    seed_scores = maps[levels, seed_turns, seed_places.imag.astype(int), seed_places.real.astype(int)]
    scores = seed_scores.astype(float)
    turns, places = seed_turns[:, None].repeat(count, axis=1), seed_places[:, None].repeat(count, axis=1)
    bends, down, across = np.mgrid[-BEND : BEND + 1, -SLIDE : SLIDE + 1, -SLIDE : SLIDE + 1].reshape(3, -1)
    costs = BEND_COST * bends**2 + SLIDE_COST * (across**2 + down**2)
    downwards = [(k, k + 1, links[k], levels <= k) for k in range(count - 1)]
    upwards = [(k + 1, k, -links[k], levels > k) for k in reversed(range(count - 1))]
    for source, level, link, growing in downwards + upwards:
        # A joint turns about its disc, so each of its vertebrae carries half of the link.
        options = (turns[growing, source, None] + bends).clip(0, n_turns - 1)
        turned = rotations[turns[growing, source, None]] + rotations[options]
        z = places[growing, source, None] + link / 2 * turned
        x, y = np.rint(z.real).astype(int) + across, np.rint(z.imag).astype(int) + down
        inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
        found = maps[level, options, y.clip(0, rows - 1), x.clip(0, columns - 1)]
        found = np.where(inside, found, OUTSIDE * seed_scores[growing, None])
        net = np.maximum(found, HIDDEN) - costs
        chosen = np.arange(len(net)), net.argmax(axis=1)
        turns[growing, level], places[growing, level] = options[chosen], (x + 1j * y)[chosen]
        scores[growing] += net[chosen]
    return places, turns, scores / count
