"""Pictures of a track: its outlines in motion, and OTRF's votes (Ioannidis and Nait-Charif, Fig. 5)."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw

from spinefit.arrays import Floats, Image, to_points
from spinefit.files.clips.frames import MOST_OF_MIXED_SIZES
from spinefit.report.overlay import (
    FITTED,
    FLAGGED,
    TRUE,
    Viewport,
    draw_front,
    draw_vertebrae,
    name_front,
    palette_picture,
    viewport_around,
    write_label,
)
from spinefit.tracking.outlines import place
from spinefit.tracking.track import Track, VoteTally

ANIMATION_SIZE, TILE_SIZE = 400, 360  # pixels on the longer side
SURROUND = 0.12  # of the animation, as a share of the extent of all outlines
SIZE_LEEWAY = 0.15  # the share by which the animation may be larger or smaller
MOST_ANIMATED_FRAMES = 300  # a longer clip shows every second frame, or third, and so on
SHORTEST_PICTURE_S, LONGEST_PICTURE_S = 0.02, 10  # browsers slow down a GIF that asks for less
GREYS = 32  # noise hides the steps between so few, and the file is smaller and sooner written
TILE_GREYS = 80


def draw_animation(frames: Sequence[Image], track: Track, stems: Sequence[str], times: Floats) -> bytes:
    """A GIF of the outlines on their frames, orange where flagged. times: of each frame, in seconds."""
    # Radiographs may differ in size, and a GIF's pictures may not, so the smaller ones are padded.
    stride = -(-len(frames) // MOST_ANIMATED_FRAMES)
    shape = np.max([frames[index].shape for index in range(min(len(frames), MOST_OF_MIXED_SIZES))], axis=0)
    view = _in_whole_pixels(
        viewport_around(tuple(shape), track.points.reshape(-1, 2), ANIMATION_SIZE, SURROUND)
    )
    flagged, pictures = track.flagged, []
    for index in range(0, len(frames), stride):
        frame = frames[index]
        if (missing := shape - frame.shape).any():
            frame = np.pad(frame, [(0, max(each, 0)) for each in missing], "minimum")
        picture = palette_picture(frame, view, GREYS)
        draw_vertebrae(picture, view(track.points[index]), track.layout, flagged[index], track.layout.names)
        write_label(picture, 6, 4, stems[index], FITTED, 12)
        pictures.append(picture)
    gif, durations = io.BytesIO(), _durations_ms(times[::stride])
    pictures[0].save(
        gif, "GIF", save_all=True, append_images=pictures[1:], duration=durations, loop=0, optimize=False
    )
    return gif.getvalue()


def _in_whole_pixels(view: Viewport) -> Viewport:
    """The view with a whole number of the frame's pixels to each of its own, if that is about as large.

    Resampling by a few per cent takes long, and only blurs.
    """
    width, height = view.right - view.left, view.bottom - view.top
    shrinkage = max(width, height) / max(view.size)
    factor = round(shrinkage)
    if abs(shrinkage - factor) > SIZE_LEEWAY * factor or factor > min(width, height):
        return view
    size = width // factor, height // factor
    return Viewport(view.left, view.top, view.left + factor * size[0], view.top + factor * size[1], size)


def _durations_ms(times: Floats) -> list[int]:
    """How long each picture stays. A GIF counts in 10 ms, so times are rounded, and errors do not add up."""
    steps = np.diff(times).clip(SHORTEST_PICTURE_S, LONGEST_PICTURE_S) if len(times) > 1 else np.ones(1)
    ends = np.append(steps, np.median(steps))[: len(times)].cumsum()
    return [10 * int(hundredths) for hundredths in np.diff((100 * ends).round(), prepend=0)]


def draw_votes(frame: Image, track: Track, index: int) -> Pillow.Image:
    """A column a vertebra, on the frame with this index: the first iteration and, below it, the last."""
    assert track.solid
    n_rows = min(max(map(len, track.tallies.values())), 2)
    sheet = Pillow.new("P", (TILE_SIZE * len(track.tallies), TILE_SIZE * n_rows))
    for column, (level, tallies) in enumerate(track.tallies.items()):
        view = viewport_around(frame.shape, track.points[index, track.layout.indices([level])], TILE_SIZE - 4)
        scale = 1 if track.scales is None else track.scales[index, level]
        for row, iteration in enumerate((0, len(tallies) - 1)[:n_rows]):
            tile = palette_picture(frame, view, TILE_GREYS)
            pen = ImageDraw.Draw(tile)
            _draw_tally(pen, tallies[iteration], track.solid.poses[index, level], scale, view)
            if track.layout.is_spine:
                corners = track.points[index, list(track.layout.vertebrae[level].corners)]
                name_front(tile, draw_front(pen, view(corners), FITTED))
            write_label(tile, 6, 4, f"{track.layout.names[level]}, iteration {iteration + 1}", FITTED, 15)
            sheet.paste(tile, (column * TILE_SIZE, row * TILE_SIZE))
    sheet.putpalette(tile.getpalette() or ())
    return sheet


def _draw_tally(
    pen: ImageDraw.ImageDraw, tally: VoteTally, pose: Floats, scale: float, view: Viewport
) -> None:
    """The shape in blue. A dot's area is its share of a landmark's votes; one that won a move is orange."""
    places, stay = view(to_points(place(pose, scale * tally.places))), tally.places.shape[1] // 2
    radii = 4 * np.sqrt(tally.counts / tally.counts.sum(axis=1, keepdims=True))
    pen.polygon(places[:, stay].ravel().tolist(), outline=FITTED)
    for landmark, chosen in enumerate(tally.chosen):
        for option in np.flatnonzero(radii[landmark] > 0.7):
            (x, y), radius = places[landmark, option], radii[landmark, option]
            colour = FLAGGED if option == chosen != stay else TRUE
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], colour)
