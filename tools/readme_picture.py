"""Draw the README's picture from real runs on the phantoms: python -m tools.readme_picture"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from spinefit.measures.morphometry import measure_vertebrae
from spinefit.phantom.dxa import dxa_layout, make_dxa
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.report.overlay import draw_overlay
from spinefit.spine.examples import Examples
from spinefit.spine.fitting import fit_image
from spinefit.spine.presets import choose_settings
from spinefit.spine.training import train_model
from spinefit.tracking.clip import track_clip

PICTURE = Path(__file__).resolve().parents[1] / "docs/phantom.jpg"
LEVELS = ("T12", "L1", "L2", "L3", "L4")
N_TRAINING, N_SHOWN, FRACTURE_RATE = 40, 2, 0.25
HEIGHT, CAPTION, GAP = 400, 28, 12


def outlined() -> list[Image.Image]:
    """The first unseen patients who have a fracture."""
    layout = dxa_layout(LEVELS)
    seen = [make_dxa(0, index, LEVELS, fracture_rate=FRACTURE_RATE) for index in range(N_TRAINING)]
    unfractured = np.array([each.status for each in seen]) == "normal"
    examples = Examples(
        [each.image for each in seen],
        np.array([each.points for each in seen]),
        layout,
        unfractured=unfractured,
    )
    model = train_model(
        examples, choose_settings("fast", examples, {"find_spine": False, "calibrate": False})
    )
    unseen = [make_dxa(1, index, LEVELS, fracture_rate=FRACTURE_RATE) for index in range(10)]
    panels = []
    for patient in [each for each in unseen if each.fractures][:N_SHOWN]:
        points = fit_image(model, patient.image, patient.centres).points
        grades = [vertebra.grade for vertebra in measure_vertebrae(points, layout, model.normal_ratios)]
        labels = [f"grade {grade}" if grade else name for name, grade in zip(LEVELS, grades, strict=True)]
        panels.append(
            draw_overlay(patient.image, points, layout, labels=labels, centres=patient.centres, size=HEIGHT)
        )
    return panels


def tracked() -> list[Image.Image]:
    """The two frames that lie farthest apart."""
    clip = make_fluoroscopy()
    track = track_clip(clip.frames, {0: clip.points[0]}, clip.layout)
    bend = clip.flexion_deg.sum(axis=1)
    frames = bend.argmin(), bend.argmax()
    return [draw_overlay(clip.frames[f], track.points[f], track.layout, size=HEIGHT) for f in frames]


def main() -> None:
    groups = {"Outlined from a click a vertebra": outlined(), "Tracked from one outlined frame": tracked()}
    width = sum(panel.width + GAP for panels in groups.values() for panel in panels) - GAP
    sheet, left = Image.new("RGB", (width, HEIGHT + CAPTION), "white"), 0
    for caption, panels in groups.items():
        ImageDraw.Draw(sheet).text((left + 2, HEIGHT + 6), caption, "black", font_size=16)
        for panel in panels:
            sheet.paste(panel, (left, 0))
            left += panel.width + GAP
    sheet.save(PICTURE, quality=80, subsampling=0, optimize=True)


if __name__ == "__main__":
    main()
