"""Draw the README's picture from real runs on the phantoms: python -m tools.readme_picture"""

from itertools import count, islice
from pathlib import Path

from PIL import Image, ImageDraw

from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model
from spinefit.measures.morphometry import measure_vertebrae
from spinefit.measures.normals import NHANES
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.phantom.radiograph import LEVELS, make_radiograph
from spinefit.report.overlay import draw_overlay
from spinefit.spine.fitting import fit_image
from spinefit.tracking.clip import track_clip

PICTURE = Path(__file__).resolve().parents[1] / "docs/phantom.jpg"
N_SHOWN = 3
FILMS = "Simulated films, outlined with no clicks. Pink is fractured, and orange is flagged for you to check"
HEIGHT, CAPTION, GAP = 480, 28, 12


def outlined() -> list[Image.Image]:
    """The first unseen patients who have a fracture in view, with no clicks."""
    model, panels = load_model(BUILTIN_MODEL), []
    films = (make_radiograph(1, index, field=("T9", "S3")) for index in count())
    for film in islice((each for each in films if "grade3" in each.status[-8:-1]), N_SHOWN):
        fit, layout = fit_image(model, film.image), model.layout
        grades = [vertebra.grade for vertebra in measure_vertebrae(fit.points, layout, NHANES)]
        labels = [
            f"{name}, grade {grade}" if grade else name for name, grade in zip(LEVELS, grades, strict=True)
        ]
        flagged = [name in {level.name for level in fit.levels if level.flagged} for name in LEVELS]
        marks = {"labels": labels, "flagged": flagged, "fractured": list(map(bool, grades))}
        panels.append(draw_overlay(film.image, fit.points, layout, size=HEIGHT, **marks))
    return panels


def tracked() -> list[Image.Image]:
    """The two frames that lie farthest apart."""
    clip = make_fluoroscopy()
    track = track_clip(clip.frames, {0: clip.points[0]}, clip.layout)
    bend = clip.flexion_deg.sum(axis=1)
    frames = bend.argmin(), bend.argmax()
    return [draw_overlay(clip.frames[f], track.points[f], track.layout, size=HEIGHT) for f in frames]


def main() -> None:
    groups = {
        FILMS: outlined(),
        "Tracked from one outlined frame": tracked(),
    }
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
