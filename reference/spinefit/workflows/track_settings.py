"""What a track's folder remembers: its clip and options in clip.toml, and the drawings made in `review`."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomli_w

from spinefit.arguments import checked_type
from spinefit.errors import InputError, prefix_errors
from spinefit.files.clips.frames import Frames, open_frames
from spinefit.files.images.fingerprints import frame_fingerprint
from spinefit.files.landmarks.outlines import read_record
from spinefit.files.landmarks.tracks import TRACK_FILE, read_track
from spinefit.files.options import DEFAULT_READING, ReadingOptions, given_reading, reading_from, with_given
from spinefit.files.outputs.writing import relative_path, write_text
from spinefit.files.text import quoted, read_toml

SETTINGS_NAME, DRAWINGS = "clip.toml", "annotations"
BUILT_IN = "built-in"  # in place of a model's path, which would differ between installations
PATHS = "source", "annotations", "model", "centres", "layout", "examples"


@dataclass(frozen=True)
class ClipSettings:
    """The arguments of `track` that a later run need not repeat. An empty one was never given.

    annotations: may be the folder's own track.json, if the drawings behind that are not known.
    """

    source: str = ""
    annotations: str = ""
    model: str = ""
    centres: str = ""
    layout: str = ""
    examples: str = ""
    frames: str = ""
    facing: str = ""
    fps: float = 0
    method: str = "otrf"
    vote: bool = True
    options: ReadingOptions = DEFAULT_READING


def settings_for(source: Path, out: Path, options: ReadingOptions, **given: Any) -> ClipSettings:
    """The `given` settings that are not None, and for the rest those of the folder, if it holds this clip."""
    if given.get("fps") is not None and not 0 < given["fps"] < float("inf"):
        raise InputError(f"--fps must be above 0, not {given['fps']:g}")
    settings, has_file = ClipSettings(), (out / SETTINGS_NAME).exists()
    if holds_clip(out, source):
        settings = read_settings(out) if has_file else _settings_of_older_folder(out, source)
    elif any((out / DRAWINGS).glob("*.pts")):
        raise InputError(f"{out} holds outlines of another clip; choose another --out")
    if settings.annotations and not Path(settings.annotations).exists():  # the folder has been copied alone
        settings = replace(settings, annotations=str(out / TRACK_FILE), examples="")
    if given.get("annotations"):
        settings = replace(settings, model="", centres="")
    elif given.get("model") or given.get("centres"):
        settings = replace(settings, annotations="", centres="", layout="", examples="")
    given = {name: str(value) if name in PATHS and value else value for name, value in given.items()}
    options = with_given(settings.options, **given_reading(options))
    return with_given(settings, source=str(source), options=options, **given)


def holds_clip(out: Path, source: Path) -> bool:
    """Whether the folder's outlines, if any, were made on this clip. It may have been moved since."""
    settings = read_settings(out)
    saved = sorted((out / DRAWINGS).glob("*.pts")) or sorted(out.glob("*.pts"))
    record = read_record(path := saved[len(saved) // 2]) if saved else None
    if not (record and record.image.pixels):
        return not settings.source or Path(settings.source).resolve() == source.resolve()
    with suppress(InputError, ValueError):  # this clip has no frame of that name
        clip = open_frames(source, settings.frames, settings.options)
        number = clip.all_stems.index(path.stem)
        return frame_fingerprint(replace(clip, numbers=range(number, number + 1))[0]) == record.image
    return False


def read_settings(out: Path) -> ClipSettings:
    with prefix_errors(path := out / SETTINGS_NAME):
        plain = read_toml(path) if path.exists() else {}
        options = reading_from(plain)
        own = {name: value for name, value in plain.items() if name not in vars(options)}
        for name, value in own.items():
            if name not in vars(ClipSettings()):
                raise InputError(f"there is no setting called {quoted(name)}")
            checked_type(value, ClipSettings.__annotations__[name], name)
    paths: dict[str, Any] = {name: str(out / own[name]) for name in PATHS if _is_path(name, own.get(name))}
    return replace(ClipSettings(options=options), **own | paths)


def write_settings(folder: Path, out: Path, settings: ClipSettings) -> None:
    """Write them into `folder`, with paths that lead from `out`."""
    plain = {name: value for name, value in vars(settings).items() if value != getattr(ClipSettings, name)}
    for name in PATHS:
        if _is_path(name, plain.get(name)):
            plain[name] = relative_path(Path(plain[name]), out).as_posix()
    plain |= given_reading(plain.pop("options", DEFAULT_READING))
    write_text(folder / SETTINGS_NAME, tomli_w.dumps(plain))


def open_clip(settings: ClipSettings) -> Frames:
    return open_frames(Path(settings.source), settings.frames, settings.options)


def _is_path(name: str, value: str | None) -> bool:
    """Whether a setting names a file, as the built-in model and a layout such as six-point:L1-L5 do not."""
    return bool(value) and value != BUILT_IN and (name != "layout" or ":" not in Path(str(value)).name)


def _settings_of_older_folder(out: Path, source: Path) -> ClipSettings:
    """Before clip.toml, `review` kept its reading options in a file, and `track` only what it found."""
    drawings, path = out / DRAWINGS, out / DRAWINGS / "review.toml"
    options = reading_from(read_toml(path)) if path.exists() else DEFAULT_READING
    if not (out / TRACK_FILE).exists():
        return ClipSettings(options=options)
    stored, stretch = read_track(out), ""
    with suppress(InputError, ValueError):  # it is another clip
        stems = open_frames(source, None, options).all_stems
        if stems != stored.stems:
            stretch = f"{stems.index(stored.stems[0])}:{stems.index(stored.stems[-1]) + 1}"
    if stored.spacing_source == "option" and not options.spacing_mm:
        options = replace(options, spacing_mm=stored.spacing_mm)
    if stored.spacing_source == "dicom detector":
        options = replace(options, detector_spacing=True)
    return ClipSettings(
        annotations="" if any(drawings.glob("*.pts")) else str(out / TRACK_FILE),
        frames=stretch,
        fps=stored.fps or 0,
        method=stored.track.method,
        options=options,
    )
