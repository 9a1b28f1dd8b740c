"""From a stored real-size case, which is a recipe and a digest, to an ordinary request and output.

Anywhere in a stored input, {"$": NAME, ...} stands for what the generator NAME makes of the other members.
A change to a generator changes the cases that use it, so add a new one instead.
"""

import base64
import io
import json
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np

from spinefit import random
from spinefit.arrays import Floats, Ints, to_complex, to_points
from spinefit.conformance.cases import Case, is_digest
from spinefit.conformance.comparison import is_output
from spinefit.conformance.operation import Plain, encode, to_line
from spinefit.conformance.registry import OPERATIONS
from spinefit.errors import InputError

ROUNDING = 0.4142  # added before truncating; unlike 0.5, it leaves no simple fraction on an edge


def full_input(case: Case) -> Plain:
    """What an adapter is sent."""
    return dict(encode(expand(case.input))) if case.is_real_size else case.input


def request_of(case: Case) -> Plain:
    return {"id": case.id, "op": case.op, "input": full_input(case)}


def with_full_output(case: Case) -> Case:
    """The case with every number of its output, so that an answer is judged as in any other case.

    We work the output out again, and trust it only if it fits the stored digest.
    """
    if not is_digest(case.output):
        return case.with_output(encode(expand(case.output))) if case.is_real_size else case
    operation = OPERATIONS[case.op]
    output = operation(expand(case.input))
    if not is_output(operation, case, case.output, output):
        raise InputError(
            f"{case.id}: this installation of spinefit does not reproduce the stored answer, so it cannot"
            " judge yours; reinstall it, or skip the case"
        )
    return case.with_output({name: output[name] for name in case.output_names})


def in_full(case: Case) -> Case:
    """The case with every number of its input and its output."""
    return replace(with_full_output(case), input=full_input(case))


def expand(value: Any) -> Any:
    """The value with each generator's result in its place. Results may be arrays, and must not be changed."""
    if isinstance(value, list):
        return [expand(item) for item in value]
    if not isinstance(value, dict):
        return value
    return _generate(to_line(value)) if "$" in value else {key: expand(item) for key, item in value.items()}


@cache  # cases share inputs, and some inputs are trained forests
def _generate(recipe: str) -> Any:
    arguments = json.loads(recipe)
    return GENERATORS[arguments.pop("$")](**expand(arguments))


def wholes(seed: int, shape: list[int], low: int, high: int) -> Ints:
    """Random whole numbers from low to high, both included."""
    return low + random.integers(seed, np.arange(np.prod(shape, dtype=int)), high - low + 1).reshape(shape)


def reals(seed: int, shape: list[int], low: float, high: float, decimals: int = 3) -> Floats:
    draws = random.uniform(seed, np.arange(np.prod(shape, dtype=int))).reshape(shape)
    return np.asarray(low + (high - low) * draws).round(decimals)


def runs(values: list[Any], lengths: list[int], times: int = 1) -> list[Any]:
    """A list in which each value is repeated so often, and all of that so many times."""
    return [value for value, length in zip(values, lengths, strict=True) for _ in range(length)] * times


def texture(seed: int, shape: list[int], low: int, high: int, cell: int = 16) -> Ints:
    """An image of smooth hills about `cell` pixels wide, and noise of a sixteenth of its range."""
    noise, (rows, columns) = (high - low) // 16, shape
    values = wholes(seed, [rows // cell + 2, columns // cell + 2], low, high - noise)
    for length in shape:
        knot, share = np.divmod(np.arange(length), cell)
        values = (values[knot].T * (cell - share) + values[knot + 1].T * share) // cell
    return np.asarray(values + wholes(seed + 1, shape, 0, noise))


def spines(seed: int, count: int, sizes: list[int], width: float, roughness: float) -> Floats:
    """(count, n, 2) columns of rounded boxes, with `sizes` points each, that each bend and lie differently.

    A box's points run clockwise from its upper left corner. The first box lies about (2, 1.5) widths.
    """
    boxes = []
    for level, size in enumerate(sizes):
        rays = np.exp(2j * np.pi * (np.arange(size) / size - 3 / 8))
        rays /= (rays.real**4 + rays.imag**4) ** 0.25
        boxes.append(rays.real / 2 + 1j * (rays.imag * 0.35 + level))
    column = np.concatenate(boxes)
    scale, turn, bend, x, y = reals(seed, [5, count, 1], -1, 1)
    column = column + 0.2 * bend * np.sin(np.pi * column.imag / len(sizes))
    column = column * (1 + 0.06 * scale) * np.exp(0.05j * turn) + 2 + 0.2 * x + (1.5 + 0.2 * y) * 1j
    noise = reals(seed + 1, [*column.shape, 2], -roughness, roughness)
    return np.asarray(to_points(width * column) + noise).round(3)


def painted(
    seed: int, shape: list[int], points: Any, sizes: list[int], high: int, clutter: float = 0.5
) -> Ints:
    """A texture, brighter inside convex outlines that run clockwise and have `sizes` points each.

    clutter: the texture's share of the greatest value.
    """
    image: Ints = texture(seed, shape, 0, int(clutter * high))
    for outline in np.split(to_complex(np.asarray(points)), np.cumsum(sizes)[:-1]):
        low, far = (f(to_points(outline), axis=0).astype(int) for f in (np.min, np.max))
        (left, top), (right, bottom) = (low - 1).clip(0), np.minimum(far + 3, shape[::-1])
        y, x = np.mgrid[top:bottom, left:right]
        sides = np.roll(outline, -1) - outline
        depth = (((x + 1j * y)[..., None] - outline) * np.abs(sides) / sides).imag.min(axis=-1)
        image[y, x] += (high // 2 * (depth + 0.5).clip(0, 1) + ROUNDING).astype(int)
    return image


def ridges(seed: int, places: Any, side: int, height: int) -> Ints:
    """(n, side, side) accumulators: a ridge of votes about each of (n, 2) places, and some stray votes."""
    cells = np.arange(side) + 1j * np.arange(side)[:, None]
    angle, length = reals(seed, [2, len(places), 1, 1], 0, 1)
    away = (cells - to_complex(np.asarray(places))[:, None, None]) * np.exp(1j * np.pi * angle)
    ridge = height * np.exp(-((away.real / (1.5 + 2 * length)) ** 2) - (away.imag / 1.2) ** 2)
    return np.asarray((ridge + ROUNDING).astype(int) + wholes(seed + 1, list(ridge.shape), 0, 8) // 8)


def body_mesh(rings: int, around: int) -> Plain:
    """A closed, slightly wedged vertebral body with rings × around + 2 vertices."""
    turns = 2 * np.pi * (np.arange(around) + 0.3) / around
    turn, down = np.meshgrid(turns, np.pi * np.arange(1, rings + 1) / (rings + 1))
    rays = np.stack([np.sin(down) * np.cos(turn), np.sin(down) * np.sin(turn), np.cos(down)], axis=-1)
    rays = np.concatenate([rays.reshape(-1, 3), [(0.001, 0.002, 1), (0.002, 0.001, -1)]])
    x, y, z = (rays / (rays**6).sum(axis=1, keepdims=True) ** (1 / 6)).T
    vertices = np.column_stack([18 * x + z, 23 * y, 14 * z * (1 - 0.1 * x)])
    here = np.arange(rings * around).reshape(rings, around)
    beside, (top, bottom) = np.roll(here, -1, axis=1), np.full((2, around), [[here.size], [here.size + 1]])
    corners = [(here[:-1], here[1:], beside[:-1]), (beside[:-1], here[1:], beside[1:])]
    corners += [(top, here[0], beside[0]), (bottom, beside[-1], here[-1])]
    triangles = np.concatenate([np.stack(each, axis=-1).reshape(-1, 3) for each in corners])
    return {"vertices": vertices.round(6), "triangles": triangles}


def model_file(header: Plain, arrays: dict[str, Plain]) -> str:
    """A file of MODEL-CONTAINER in base64. Each array has a `type`, a `shape` and `values`."""
    typed = {name: np.reshape(a["values"], a["shape"]).astype("<" + a["type"]) for name, a in arrays.items()}
    file = io.BytesIO()
    np.savez_compressed(file, header=np.frombuffer(to_line(encode(header)).encode(), np.uint8), **typed)  # type: ignore[arg-type]
    with ZipFile(file, "a") as archive:
        archive.comment = b"0" * 8
    content = file.getvalue()[:-8]
    return base64.b64encode(content + b"%08x" % zlib.crc32(content)).decode()


GENERATORS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (wholes, reals, runs, texture, spines, painted, ridges, body_mesh, model_file)},
    # One output of our answer to an operation. Other cases pin that operation.
    "answer": lambda op, inputs, output: OPERATIONS[op](inputs)[output],
    # Modes whose first entries are positive, since an SVD's signs differ between machines.
    "signed_modes": lambda modes: modes * np.sign(modes[0]),
    # Shorter numbers make a request quicker to write and to read.
    "rounded": lambda values, decimals: np.round(values, decimals),
    "total": lambda terms: sum(map(np.asarray, terms)),  # they broadcast
    "product": lambda left, right: np.matmul(left, right),
    "joined": lambda parts: np.concatenate(parts),
    "flat": lambda values: np.ravel(values),
    "item": lambda of, index: of[index],
}
