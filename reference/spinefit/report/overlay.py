"""Outlines drawn over an image."""

import cmath
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import compress
from math import isfinite, isqrt
from numbers import Integral

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from spinefit.arguments import checked_flags, checked_image, checked_points, checked_type
from spinefit.arrays import Bools, Floats, Image, known, to_complex
from spinefit.errors import InputError
from spinefit.geometry.splines import sample_spline
from spinefit.layout import Layout

# These stay apart under the common kinds of colour blindness.
FITTED, FLAGGED, TRUE, CLICKED = "#10b8ff", "#ff7a1a", "#ffee55", "#ffffff"
FRACTURED = "#ff3dcb"  # drawn twice as thick, which shows in grey too
MAX_SIZE = 10_000  # pixels on a picture's longer side
OVERLAY_SIZE = 800
SHOWN_SIZE = 640  # in the report. Enlarging a small image any further adds time, but no detail
STRIP_ROWS = 128
RANKED_PIXELS = 5000  # about how many are sorted to find a picture's black and white
INDEX_SPACING = 3  # of a palette's greys: Pillow saves a GIF a sixth sooner than with consecutive indices
CURVE_STEPS = 60  # at the least, round an outline
ARROWHEAD = (2 + 4j, 9, 2 - 4j)  # in pixels, along and across the way that it points


@dataclass(frozen=True)
class Viewport:
    """A box of whole pixels of an image, and the size of the picture that shows it."""

    left: int
    top: int
    right: int
    bottom: int
    size: tuple[int, int]

    def __call__(self, points: Floats) -> Floats:
        """(..., 2) points of the image, in the picture. Both have (0, 0) at the centre of a pixel."""
        zoom = np.divide(self.size, (self.right - self.left, self.bottom - self.top))
        far = 4 * max(self.size)  # pillow takes long over lines that end very far away
        return np.asarray(((points + 0.5 - (self.left, self.top)) * zoom - 0.5).clip(-far, far))


def viewport_around(
    shape: tuple[int, ...], points: Floats, size: int, surround: float = 0.2, enlarged: int = MAX_SIZE
) -> Viewport:
    """The points with their surroundings, or else the whole image, `size` pixels on the longer side.

    surround: the margin, as a share of the points' extent. enlarged: the most that a smaller view grows to.
    """
    whole = np.array(shape[1::-1])
    low, high = np.zeros(2), whole
    seen = points[((points >= 0) & (points < whole)).all(axis=-1)]
    if len(seen):
        margin = max(surround * np.ptp(seen, axis=0).max(), 32)
        low, high = np.maximum(seen.min(axis=0) - margin, 0), np.minimum(seen.max(axis=0) + margin, whole)
    (left, top), (right, bottom) = low.astype(int).tolist(), high.astype(int).tolist()
    extent = max(right - left, bottom - top)
    zoom = min(size, max(extent, enlarged)) / extent
    width, height = max(round(zoom * (right - left)), 1), max(round(zoom * (bottom - top)), 1)
    return Viewport(left, top, right, bottom, (width, height))


def grey_picture(image: Image, view: Viewport) -> Pillow.Image:
    """The view as an RGB picture, stretched between its 0.5th and 99.5th percentiles."""
    return Pillow.merge("RGB", [_stretched(image, view)] * 3)


def palette_picture(image: Image, view: Viewport, greys: int) -> Pillow.Image:
    """As `grey_picture`, with a palette of up to 84 greys and the outlines' colours, which saves sooner."""
    indices, palette = _palette(greys)
    picture = _stretched(image, view).point(indices)
    picture.putpalette(palette)
    return picture


@cache
def _palette(greys: int) -> tuple[list[int], bytes]:
    """The index of each of 256 grey values, and the colour of each index."""
    ramp = np.linspace(0, 255, greys).astype(np.uint8).repeat(3 * INDEX_SPACING).tobytes()
    indices = [INDEX_SPACING * (value * greys // 256) for value in range(256)]
    return indices, ramp + bytes.fromhex((FITTED + FLAGGED + TRUE).replace("#", ""))


def _stretched(image: Image, view: Viewport) -> Pillow.Image:
    crop = image[view.top : view.bottom, view.left : view.right]
    # Averaging blocks first leaves few pixels to stretch and resample.
    factor = max(min(len(crop) // view.size[1], crop.shape[1]), 1)
    small = _block_means(crop, factor) if factor > 1 else crop.astype(np.float32)
    stride = max(isqrt(small.size // RANKED_PIXELS), 1)
    ranked = np.sort(small[::stride, ::stride], axis=None)
    black, white = float(ranked[len(ranked) // 200]), float(ranked[-1 - len(ranked) // 200])
    small -= black
    small *= 255 / (white - black or 1)
    grey = small.clip(0, 255, out=small).astype(np.uint8)
    box = (0, 0, crop.shape[1] / factor, len(crop) / factor)
    return Pillow.fromarray(grey).resize(view.size, Pillow.Resampling.BILINEAR, box)


def _block_means(image: Image, factor: int) -> Floats:
    """Pillow copies what it is given, so a large image goes to it in strips."""
    strips = np.split(image, range(STRIP_ROWS * factor, len(image), STRIP_ROWS * factor))
    return np.vstack(
        [np.asarray(Pillow.fromarray(each.astype(np.float32)).reduce(factor)) for each in strips]
    )


def draw_overlay(
    image: Image,
    points: Floats,
    layout: Layout,
    *,
    flagged: Sequence[bool] | None = None,
    fractured: Sequence[bool] | None = None,
    labels: Sequence[str] | None = None,
    truth: Floats | None = None,
    centres: Floats | None = None,
    numbered: bool = False,
    view: Viewport | None = None,
    size: int = OVERLAY_SIZE,
) -> Pillow.Image:
    """A picture of (n, 2) points on their image: blue, orange if flagged, or else pink if fractured.

    An arrowhead marks each vertebra's front. NaN is left out.
    flagged, fractured, labels: an entry a vertebra; the labels default to the names. truth: drawn in yellow.
    centres: drawn as crosses. numbered: write each point's index. view: by default, around the points.
    size: pixels on the longer side, where no view is given. Wrong arguments raise InputError.
    """
    image, n_vertebrae = checked_image(image), len(checked_type(layout, Layout, "layout").vertebrae)
    points = checked_points(points, (layout.n_points,))
    truth = None if truth is None else checked_points(truth, (layout.n_points,), "truth")
    centres = None if centres is None else checked_points(centres, ("any",), "centres")
    flags, fractures = (
        np.zeros(n_vertebrae, bool) if given is None else checked_flags(given, (n_vertebrae,), name)
        for name, given in (("flagged", flagged), ("fractured", fractured))
    )
    if labels is not None and (np.shape(labels) != (n_vertebrae,) or np.asarray(labels).dtype.kind != "U"):
        raise InputError(f"labels must be {n_vertebrae} strings, one for each vertebra")
    if not (isinstance(size, Integral) and 0 < size <= MAX_SIZE):
        raise InputError(f"size must be a whole number from 1 to {MAX_SIZE:,}, not {size!r}")
    view = checked_type(view or viewport_around(image.shape, points, size), Viewport, "view")
    picture = grey_picture(image, view)
    pen = ImageDraw.Draw(picture)
    if truth is not None:
        for vertebra in compress(layout.vertebrae, layout.present(truth)):
            _draw_outline(pen, view(truth[list(vertebra.outline)]), TRUE, layout.is_spine)
    places = view(points)
    draw_vertebrae(picture, places, layout, flags, layout.names if labels is None else labels, fractures)
    if numbered:
        number_points(picture, places, range(layout.n_points), flags[layout.vertebra_of_point])
    if centres is not None:
        for x, y in view(centres[known(centres)]).round().tolist():
            pen.line([x - 3, y, x + 3, y], CLICKED)
            pen.line([x, y - 3, x, y + 3], CLICKED)
    return picture


def draw_vertebrae(
    picture: Pillow.Image,
    places: Floats,
    layout: Layout,
    flagged: Bools,
    labels: Sequence[str],
    fractured: Bools | bool = False,
) -> None:
    """Each vertebra that is present, with its front and its label. places: (n, 2) points of the picture."""
    pen, fronts = ImageDraw.Draw(picture), []
    colours = np.where(flagged, FLAGGED, np.where(fractured, FRACTURED, FITTED)).tolist()
    for level in np.flatnonzero(layout.present(places)).tolist():
        vertebra, colour = layout.vertebrae[level], colours[level]
        outline = places.take(vertebra.outline, axis=0)
        _draw_outline(pen, outline, colour, layout.is_spine)
        if layout.is_spine:
            _draw_dots(pen, places.take(vertebra.upper + vertebra.lower, axis=0), colour)
            fronts.append(draw_front(pen, places.take(vertebra.corners, axis=0), colour))
            xs, ys = outline.T.tolist()
            write_label(picture, max(xs) + 14, sum(ys) / len(ys) - 8, labels[level], colour, 15)
    for level in np.flatnonzero(layout.endplate_only(places)).tolist():
        ends, colour = places.take(layout.vertebrae[level].corners[:2], axis=0), colours[level]
        _draw_outline(pen, ends, colour, joined=True)
        _draw_dots(pen, ends, colour)
        write_label(picture, ends[:, 0].max() + 14, ends[:, 1].mean(), labels[level], colour, 15)
    if fronts:
        name_front(picture, fronts[0])


def number_points(picture: Pillow.Image, places: Floats, indices: Iterable[int], flagged: Bools) -> None:
    """Write the index of each of these points that is present. flagged: an entry a point."""
    for index in indices:
        if isfinite(sum(place := places[index].tolist())):
            colour = FLAGGED if flagged[index] else FITTED
            write_label(picture, place[0] + 2, place[1] - 12, str(index), colour, 10)


def encode_jpeg(picture: Pillow.Image) -> bytes:
    """A fifth of a PNG's size and time. Colour keeps its full resolution, or thin lines would fade."""
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=85, subsampling=0)
    return buffer.getvalue()


def _draw_outline(pen: ImageDraw.ImageDraw, outline: Floats, colour: str, joined: bool) -> None:
    if not joined:
        _draw_dots(pen, outline, colour)
        return
    # A spline through a few corners would be an oval.
    curve = (
        _spline_matrix(len(outline)) @ outline if len(outline) > 8 else np.concatenate([outline, outline[:1]])
    )
    pen.line(curve.round().ravel().tolist(), colour, width=4 if colour == FRACTURED else 2)


def draw_front(pen: ImageDraw.ImageDraw, corners: Floats, colour: str) -> complex:
    """An arrowhead on the front wall. Returns a place for its name, beyond the upper front corner."""
    upper_front, upper_back, lower_back, lower_front = to_complex(corners).tolist()
    forward, up = (
        cmath.rect(1, cmath.phase(way))
        for way in (upper_front + lower_front - upper_back - lower_back, upper_front - lower_front)
    )
    arrowhead = [(upper_front + lower_front) / 2 + forward * corner for corner in ARROWHEAD]
    pen.polygon([(round(z.real), round(z.imag)) for z in arrowhead], colour)
    return complex(upper_front + 20 * forward + 12 * up)


def name_front(picture: Pillow.Image, place: complex) -> None:
    write_label(picture, max(place.real - 16, 0), max(place.imag - 8, 0), "front", CLICKED, 13)


@lru_cache(maxsize=16)
def _spline_matrix(count: int) -> Floats:
    """A spline is linear in its knots, so outlines of one length share the work of solving for it."""
    return sample_spline(np.eye(count), 1 + CURVE_STEPS // count)


def _draw_dots(pen: ImageDraw.ImageDraw, points: Floats, colour: str) -> None:
    for x, y in points.round().tolist():
        pen.ellipse([x - 2, y - 2, x + 2, y + 2], colour)


def write_label(picture: Pillow.Image, x: float, y: float, text: str, colour: str, size: int) -> None:
    """Text with a shadow, kept within the right edge."""
    # A palette has no colours in between, with which to smooth the letters' edges.
    mask, pen = _text_mask(text, size, "1" if picture.mode == "P" else "L"), ImageDraw.Draw(picture)
    left, top = min(round(x), picture.width - mask.width - 2), round(y)
    pen.bitmap((left + 1, top + 1), mask, "black")
    pen.bitmap((left, top), mask, colour)


@cache
def default_font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


@lru_cache(maxsize=256)
def _text_mask(text: str, size: int, mode: str) -> Pillow.Image:
    """Cached, because every picture of a batch has the same few labels."""
    font = default_font(size)
    mask = Pillow.new(mode, (int(font.getlength(text, mode)) + 1, size + size // 3))
    ImageDraw.Draw(mask).text((0, 0), text, 255, font)
    return mask
