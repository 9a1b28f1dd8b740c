"""Graphs of how each joint moves."""

import numpy as np
from matplotlib.figure import Figure

from spinefit.arrays import Floats
from spinefit.measures.kinematics import Motion
from spinefit.report.figures import as_png


def draw_motion(motion: Motion, times: Floats, time_label: str, unit: str) -> bytes:
    """A PNG. Angle and translation start from each joint's first usable frame; flagged frames are gaps."""
    figure = Figure(figsize=(8, 7.5))
    figure.subplots_adjust(left=0.1, right=0.85, bottom=0.07, top=0.98, hspace=0.08)
    panels = figure.subplots(3, sharex=True)
    first = motion.flagged.argmin(axis=0), np.arange(len(motion.joints))
    series = {
        "change in flexion (°)": motion.angle_deg - motion.angle_deg[first],
        f"forward slip ({unit})": motion.translation - motion.translation[first],
        f"disc height ({unit})": motion.disc_height,
    }
    for panel, (label, values) in zip(panels, series.items(), strict=True):
        lines = panel.plot(times, np.where(motion.flagged, np.nan, values), marker=".", markersize=3)
        panel.set_ylabel(label)
        panel.grid(alpha=0.3)
    panels[-1].set_xlabel(time_label)
    for text in figure.legend(lines, motion.joints, loc="upper right", frameon=False).get_texts():
        text.set_parse_math(False)
    return as_png(figure)
