"""A clip's frames as pictures to draw on."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path

from spinefit.arguments import checks_arguments
from spinefit.arrays import Image
from spinefit.errors import InputError
from spinefit.files.clips.frames import open_frames
from spinefit.files.images.grey_values import to_screen
from spinefit.files.images.reading import encode_png
from spinefit.files.outputs.folders import open_folder
from spinefit.files.outputs.writing import write_bytes
from spinefit.parallel import Progress, no_progress, run_tasks, workers
from spinefit.studies.notes import burned_in_notes


@dataclass(frozen=True)
class Export:
    folder: Path
    pictures: tuple[Path, ...]
    notes: tuple[str, ...] = ()


@checks_arguments
def export(
    source: Path | str,
    out: Path | str,
    frames: str | None = None,
    *,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> Export:
    """Write <frame stem>.png for each frame, or for "A:B": contrast-stretched, on the file's own grid."""
    source, out = Path(source), Path(out)
    clip = open_frames(source, frames, square=False)
    names = [f"{stem}.png" for stem in clip.stems]
    with open_folder(out, clip.files) as folder, workers(jobs, executor) as pool:
        folder.reserve(names)
        if out.samefile(source):
            raise InputError(f"{out}: pictures in this folder would pass for frames; choose another --out")
        for done, png in enumerate(run_tasks(_picture, ((frame,) for frame in clip), pool)):
            # Annotations are tied to pictures by name alone, so they would pass to the new clip.
            if (earlier := out / names[done]).exists() and earlier.read_bytes() != png:
                raise InputError(f"{earlier}: this picture is of another clip; choose another --out")
            write_bytes(folder.staging / names[done], png)
            progress("Exporting", done + 1, len(names))
    notes = burned_in_notes([source] if clip.geometry.header.burned_in_text else [])
    return Export(out, tuple(out / name for name in names), (*clip.notes, *notes))


def _picture(frame: Image) -> bytes:
    return encode_png(to_screen(frame))
