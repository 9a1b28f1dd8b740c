"""Figures as files, and the experiments' graphs (Bromiley et al., Figs. 2 to 5), with SDs over repeats."""

import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spinefit.arrays import Floats
from spinefit.scores.outlines import Unit
from spinefit.scores.summary import cdf, mean_and_deviation

Curves = Mapping[str, Sequence[Floats] | Floats]  # a label, and an array for each repeat

BARS_EVERY = 20  # of the points along a CDF


def draw_cdfs(panels: Mapping[str, Curves], unit: Unit) -> bytes:
    """A PNG with a panel a title. The arrays are errors, without NaN."""
    figure = Figure(figsize=(6.5 * len(panels), 4.8), layout="constrained")
    at = np.linspace(0, 2 * unit.limit, 201)
    for axes, (title, curves) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        for rank, (label, repeats) in enumerate(curves.items()):
            mean, deviation = mean_and_deviation(100 * np.array([cdf(errors, at) for errors in repeats]))
            staggered = (3 * rank % BARS_EVERY, BARS_EVERY)
            axes.errorbar(at, mean, deviation, errorevery=staggered, label=label, elinewidth=0.8)
        axes.set(xlim=(0, at[-1]), ylim=(0, 101), title=title)
        _finish(axes, f"error ({unit.name})", "cases with no more error (%)")
    return as_png(figure)


def draw_sweep(setting: str, values: Sequence[str], curves: Curves, unit: Unit) -> bytes:
    """A PNG. The arrays hold the area under the CDF at each of the setting's values."""
    figure = Figure(figsize=(6.5, 4.8), layout="constrained")
    axes = figure.subplots()
    for label, repeats in curves.items():
        axes.errorbar(values, *mean_and_deviation(np.array(repeats)), marker="o", capsize=3, label=label)
    _finish(axes, setting, f"area under the CDF up to {2 * unit.limit:g} {unit.name} (%)")
    return as_png(figure)


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    for text in axes.legend(loc="lower right").get_texts():
        text.set_parse_math(False)


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return picture.getvalue()
