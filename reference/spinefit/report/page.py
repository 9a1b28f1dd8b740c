"""What the reports of a study and of a track share."""

from collections.abc import Sequence
from html import escape
from importlib.resources import files
from string import Template

MOST_OPEN_LINES = 8  # a longer list starts folded


def fill_template(template: str, /, **parts: str) -> str:
    """One of this folder's pages, with the style that they share. The parts must be escaped already."""
    return Template(resource(template)).substitute(parts, style=resource("style.css"))


def resource(name: str) -> str:
    return files("spinefit.report").joinpath(name).read_text("utf-8")


def titled_list(title: str, lines: Sequence[str]) -> str:
    """Nothing, if there are no lines."""
    items = "".join(f"<li>{escape(line)}</li>" for line in lines)
    opening = "<details open>" if len(lines) <= MOST_OPEN_LINES else "<details>"
    return items and f"{opening}<summary>{title} ({len(lines):,})</summary><ul>{items}</ul></details>"


def describe_spacing(spacing_mm: float | None, source: str) -> str:
    if spacing_mm:
        return f"A pixel is {spacing_mm:g} mm (from: {source})."
    return "The size of a pixel is unknown, so lengths are in pixels."
