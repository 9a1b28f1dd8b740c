"""The graphs of `agree`, and of the experiments (Bromiley et al., Figs. 2 to 5) with SDs over repeats."""

import io
from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spinefit.arrays import Floats
from spinefit.measures.agreement import ALL_LEVELS, YES_OR_NO, GradeAgreement, MeasureAgreement, PairedMeasure
from spinefit.scores.outlines import Unit
from spinefit.scores.summary import cdf, mean_and_deviation

Curves = Mapping[str, Sequence[Floats] | Floats]  # a label, and an array for each repeat

BARS_EVERY = 20  # of the points along a CDF
COLUMNS = 4
OPAQUE_DOTS = 300  # in a panel; more are drawn fainter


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


def draw_agreement(
    errors: Mapping[str, Floats],
    unit: str,
    measures: Mapping[str, PairedMeasure],
    agreements: Mapping[str, Mapping[str, MeasureAgreement]],
    grades: Mapping[str, GradeAgreement],
) -> bytes:
    """A PNG of `agree`: point errors by level, a Bland-Altman plot a measure, and the tables of grades.

    errors: by level, without NaN. agreements: by measure and level. grades: by comparison.
    """
    count = 1 + len(measures) + len(grades)
    rows, columns = ceil(count / COLUMNS), min(count, COLUMNS)
    figure = Figure(figsize=(max(4.4 * columns, 9), 3.6 * rows))
    # Fixed margins, because matplotlib's own layout would draw every panel twice.
    left, right, bottom, top = 0.2 / columns, 1 - 0.14 / columns, 0.2 / rows, 1 - 0.1 / rows
    grid = figure.add_gridspec(
        rows, columns, left=left, right=right, bottom=bottom, top=top, wspace=0.5, hspace=0.4
    )
    panels = (figure.add_subplot(grid[number]) for number in range(count))
    _draw_errors(next(panels), errors, unit)
    for name, measure in measures.items():
        _draw_bland_altman(next(panels), name, measure, agreements[name][ALL_LEVELS])
    for title, agreement in grades.items():
        _draw_grades(next(panels), title, agreement)
    return as_png(figure)


def _draw_errors(axes: Axes, errors: Mapping[str, Floats], unit: str) -> None:
    axes.boxplot(list(errors.values()), flierprops={"markersize": 2})
    axes.set_xticks(range(1, len(errors) + 1), errors, rotation=90 * (len(errors) > 8), parse_math=False)
    axes.set(title="point error", ylabel=unit, ylim=(0, None))


def _draw_bland_altman(axes: Axes, name: str, measure: PairedMeasure, agreement: MeasureAgreement) -> None:
    (first, second), _, unit = measure
    paired = ~np.isnan(first + second)
    means, differences = ((first + second) / 2)[paired], (second - first)[paired]
    axes.plot(means, differences, ".", markersize=4, alpha=min(0.6, max(OPAQUE_DOTS / len(means), 0.1)))
    axes.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    lines = {agreement.bias.value: "-", agreement.lower_limit: "--", agreement.upper_limit: "--"}
    for height, style in lines.items():
        if np.isfinite(height):
            axes.axhline(height, color="black", linestyle=style, linewidth=1)
            label = f"{height:z.{2 if unit else 3}f}"
            axes.text(1.01, height, label, transform=axes.get_yaxis_transform(), va="center", size=8)
    icc = f", ICC {agreement.icc.value:.2f}" if np.isfinite(agreement.icc.value) else ""
    axes.set(xlabel="mean of A and B", ylabel=f"B − A ({unit})" if unit else "B − A")
    axes.set_title(name + icc, y=1, parse_math=False)  # or matplotlib lays out the ticks to place it


def _draw_grades(axes: Axes, title: str, agreement: GradeAgreement) -> None:
    size = 2 if agreement.kappas.keys() == YES_OR_NO.keys() else 4
    counts = np.array(agreement.counts)[:size, :size]
    shades = np.log1p(counts)  # most vertebrae have grade 0, which would leave all other cells white
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=2 * shades.max(), aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        axes.text(column, row, f"{count:,}", ha="center", va="center")
    axes.set_title(title, y=1)
    axes.set(xlabel="B", ylabel="A", xticks=range(size), yticks=range(size))
