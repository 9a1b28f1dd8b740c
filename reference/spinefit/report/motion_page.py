"""One self-contained page for a track: its table, the clip with its outlines, and the graphs."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from html import escape
from math import isnan

from spinefit.measures.motion_ranges import LAXITY_SPAN_DEG, LEAST_TURN_DEG, JointRange, SegmentRange
from spinefit.report.page import fill_template, titled_list

KEY = (
    "± is an uncertainty that covers the error about 19 times in 20. The centre of rotation lies forwards "
    "and upwards of the lower body's upper posterior corner. A dash stands for what the clip cannot support: "
    f"the centre needs a turn of {LEAST_TURN_DEG:g}°, and laxity needs three frames within the segment's "
    f"first {LAXITY_SPAN_DEG:g}°."
)


def motion_page(
    name: str,
    summary: str,
    ranges: Sequence[JointRange],
    segment: SegmentRange | None,
    unit: str,
    pictures: Mapping[str, tuple[str, bytes]],
    notes: Sequence[str],
) -> bytes:
    """name: the clip's. pictures: for each description, a picture's format and its file's content."""
    rows = [_joint_cells(joint, unit) for joint in ranges]
    table = _table(rows) + (_table([_segment_cells(segment)]) if segment and len(ranges) > 1 else "")
    images = (
        f'<img src="data:image/{kind};base64,{b64encode(content).decode()}" alt="{description}">'
        for description, (kind, content) in pictures.items()
    )
    page = fill_template(
        "motion_page.html",
        name=escape(name),
        summary=escape(summary),
        notes=titled_list("Notes", notes),
        table=table,
        key=KEY if table else "",
        pictures="\n".join(images),
    )
    return page.encode(errors="backslashreplace")


def describe_range(value: float, uncertainty: float, unit: str, over: JointRange | SegmentRange) -> str:
    """Such as "4.1° ± 0.3 over 31 of 48 frames". The frames are named only if some are left out."""
    if isnan(value):
        return "too few frames without a flag"
    margin = "" if isnan(uncertainty) else f" ± {max(uncertainty, 0.1):.1f}"
    return f"{value:.1f}{unit}{margin}{_part_of_clip(over)}"


def describe_ranges(joint: JointRange, unit: str) -> tuple[str, str]:
    """A joint's range of flexion, and that of translation."""
    angle = describe_range(joint.angle_deg, joint.angle_uncertainty_deg, "°", joint)
    return angle, describe_range(joint.translation, joint.translation_uncertainty, f" {unit}", joint)


def _part_of_clip(over: JointRange | SegmentRange) -> str:
    return f" over {over.frames} of {over.total_frames} frames" if 0 < over.frames < over.total_frames else ""


def _number(value: float, digits: int = 1) -> str:
    return "–" if isnan(value) else f"{value:z.{digits}f}"


def _joint_cells(joint: JointRange, unit: str) -> dict[str, str]:
    part, (angle, translation) = _part_of_clip(joint), describe_ranges(joint, unit)
    return {
        "Joint": joint.joint,
        "Range of flexion": angle,
        "Range of translation": translation,
        "Translation (% of depth)": _number(joint.translation_percent) + part,
        f"Mean disc height ({unit})": _number(joint.mean_disc_height),
        f"Range of anterior height ({unit})": _number(joint.anterior_disc_range) + part,
        f"Range of posterior height ({unit})": _number(joint.posterior_disc_range) + part,
        f"Centre of rotation, forwards ({unit})": _number(joint.centre_forwards),
        f"Centre of rotation, upwards ({unit})": _number(joint.centre_upwards),
        "Laxity": _number(joint.laxity, 2),
    }


def _segment_cells(segment: SegmentRange) -> dict[str, str]:
    return {
        "Segment": segment.segment,
        "Range of flexion": describe_range(segment.angle_deg, segment.angle_uncertainty_deg, "°", segment),
        "Motion-sharing inequality": _number(segment.sharing_inequality, 2),
        "Motion-sharing variability": _number(segment.sharing_variability, 2),
    }


def _table(rows: Sequence[Mapping[str, str]]) -> str:
    if not rows:
        return ""
    lines = ["".join(f"<th>{column}" for column in rows[0])]
    lines += ["".join(f"<td>{escape(cell)}" for cell in row.values()) for row in rows]
    return "<table>\n" + "".join(f"<tr>{line}\n" for line in lines) + "</table>\n"
