"""Graphs of how each joint moves. Pillow draws them: matplotlib alone would take as long as the tracking."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw

from spinefit.arrays import Floats, Ints
from spinefit.measures.kinematics import Motion
from spinefit.report.overlay import default_font

# These stay apart under the common kinds of colour blindness.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#666666")
FINE = 2  # everything is drawn this many times as large and then reduced, which smooths the lines
WIDTH, HEIGHT = 420 * FINE, 230 * FINE  # of a graph with its margins
LEFT, RIGHT, TOP, BOTTOM = (FINE * margin for margin in (46, 14, 28, 38))
LEGEND_ENTRY = 84 * FINE, 22 * FINE  # its width and height


@dataclass(frozen=True)
class Graph:
    """values, margins: (frames, lines), NaN where a frame is flagged. A band shows each line's margin."""

    values: Floats
    margins: Floats | None = None
    colours: Sequence[str] = COLOURS


def draw_motion(motion: Motion, times: Floats | Ints, time_label: str, unit: str) -> Pillow.Image:
    """Changes start from each joint's first usable frame, and flagged frames are gaps."""
    angle, slip, front, back = (
        np.where(motion.flagged, np.nan, values)
        for values in (
            motion.angle_deg,
            motion.translation,
            motion.anterior_disc_height,
            motion.posterior_disc_height,
        )
    )
    graphs = {
        "Change in flexion (°)": graph_of_change(angle, motion.angle_uncertainty_deg),
        f"Forward slip ({unit})": graph_of_change(slip, motion.length_uncertainty),
        f"Anterior disc height ({unit})": Graph(front),
        f"Posterior disc height ({unit})": Graph(back),
    }
    if (segment := motion.segment) and len(motion.joints[segment.joints]) > 1:
        whole = np.where(segment.flagged, np.nan, segment.angle_deg)[:, None]
        graphs[f"Change in flexion of {segment.name} as a whole (°)"] = graph_of_change(
            whole, segment.angle_uncertainty_deg[:, None], ["black"]
        )
    sheet = _draw_sheet(graphs, motion.joints, times, time_label)
    return sheet.quantize(method=Pillow.Quantize.FASTOCTREE)  # with a palette, it is saved far sooner


def graph_of_change(values: Floats, uncertainties: Floats, colours: Sequence[str] = COLOURS) -> Graph:
    """The change since the first usable frame, whose own uncertainty counts too, as it does in a range."""
    first = np.isnan(values).argmin(axis=0), range(values.shape[1])
    margins = np.hypot(uncertainties, uncertainties[first])
    margins[first] = 0
    return Graph(values - values[first], margins, colours)


def _draw_sheet(
    graphs: Mapping[str, Graph], names: Sequence[str], times: Floats | Ints, time_label: str
) -> Pillow.Image:
    """The legend, and under it the graphs in two columns."""
    legend, (width, height) = _draw_legend(names), (WIDTH // FINE, HEIGHT // FINE)
    sheet = Pillow.new("RGB", (2 * width, legend.height + height * -(-len(graphs) // 2)), "white")
    sheet.paste(legend)
    for index, (title, graph) in enumerate(graphs.items()):
        panel, pen = _blank(WIDTH, HEIGHT)
        pen.text((LEFT, TOP - 6 * FINE), title, "black", anchor="ld")
        pen.text(((WIDTH + LEFT - RIGHT) / 2, HEIGHT - 4 * FINE), time_label, "#555", anchor="md")
        _draw_graph(pen, graph, times)
        sheet.paste(panel.reduce(FINE), (width * (index % 2), legend.height + height * (index // 2)))
    return sheet


def _blank(width: int, height: int) -> tuple[Pillow.Image, ImageDraw.ImageDraw]:
    picture = Pillow.new("RGB", (width, height), "white")
    pen = ImageDraw.Draw(picture, "RGBA")
    pen.font = default_font(12 * FINE)
    return picture, pen


def _draw_legend(names: Sequence[str]) -> Pillow.Image:
    entry_width, entry_height = LEGEND_ENTRY
    entries_a_row = (2 * WIDTH - LEFT) // entry_width
    legend, pen = _blank(2 * WIDTH, entry_height * (1 + (len(names) - 1) // entries_a_row) + 8 * FINE)
    for index, (name, colour) in enumerate(zip(names, cycle(COLOURS))):
        x, y = LEFT + entry_width * (index % entries_a_row), entry_height * (index // entries_a_row + 0.8)
        pen.line([x, y, x + 16 * FINE, y], colour, 3 * FINE)
        pen.text((x + 20 * FINE, y), name, "black", anchor="lm")
    return legend.reduce(FINE)


def _draw_graph(pen: ImageDraw.ImageDraw, graph: Graph, times: Floats | Ints) -> None:
    left, top, right, bottom = box = LEFT, TOP, WIDTH - RIGHT, HEIGHT - BOTTOM
    margins = np.zeros(1) if graph.margins is None else np.nan_to_num(graph.margins)
    curves = np.array([graph.values, graph.values - margins, graph.values + margins])
    (x_limits, x_ticks), (y_limits, y_ticks) = _axis(times), _axis(curves[np.isfinite(curves)])
    for tick, x in zip(x_ticks, np.interp(x_ticks, x_limits, (left, right)).tolist(), strict=True):
        pen.line([x, top, x, bottom], "#e4e4e4", FINE)
        pen.text((x, bottom + 4 * FINE), f"{tick:zg}", "#555", anchor="ma")
    for tick, y in zip(y_ticks, np.interp(y_ticks, y_limits, (bottom, top)).tolist(), strict=True):
        pen.line([left, y, right, y], "#e4e4e4", FINE)
        pen.text((left - 5 * FINE, y), f"{tick:zg}", "#555", anchor="rm")
    pen.rectangle(box, outline="#999", width=FINE)

    xs, ys = np.interp(times, x_limits, (left, right)), np.interp(curves, y_limits, (bottom, top))
    for (line, low, high), colour in zip(ys.transpose(2, 0, 1), cycle(graph.colours)):
        shown = np.flatnonzero(np.isfinite(line))
        for run in filter(len, np.split(shown, np.flatnonzero(np.diff(shown) > 1) + 1)):
            band = np.column_stack([xs[np.append(run, run[::-1])], np.append(low[run], high[run[::-1]])])
            pen.polygon(band.ravel().tolist(), (*ImageColor.getrgb(colour), 40))
            points = np.column_stack([xs[run], line[run]])
            pen.line(points.ravel().tolist(), colour, 2 * FINE)
            for point in points.tolist() if len(run) < 10 else ():  # such as radiographs
                pen.circle(point, 3 * FINE, colour)


def _axis(values: Floats | Ints) -> tuple[tuple[float, float], Floats]:
    """Limits that hold the values with a little room, and round numbers between them."""
    low, high = (values.min(), values.max()) if values.size else (0, 0)
    room = max(0.04 * (high - low), 0.01)
    low, high = low - room, high + room
    steps = 10 ** np.floor(np.log10((high - low) / 7)) * np.array([1, 2, 5, 10])
    step = steps[(steps >= (high - low) / 7).argmax()]
    step = max(step, 1) if values.dtype.kind == "i" else step
    return (low, high), step * np.arange(np.ceil(low / step), high / step)
