"""Place, correct and accept outlines in a browser."""

import secrets
import socket
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from spinefit.arguments import checks_arguments
from spinefit.errors import InputError, MissingExtraError
from spinefit.files.options import DEFAULT_READING, ReadingOptions
from spinefit.files.text import read_toml
from spinefit.parallel import Progress, no_progress
from spinefit.reviewing.edits import checked_reader
from spinefit.reviewing.opening import Lifecycle, ReviewPlan
from spinefit.reviewing.stills import Stills
from spinefit.reviewing.tasks import ImageState
from spinefit.spine.presets import PRESETS

HOST, USUAL_PORTS = "127.0.0.1", range(20_000, 30_000)


@dataclass(frozen=True)
class Review:
    """n_images: or frames. n_checked: the still images of which every level is checked.

    model: the one in the folder, if any. skipped: a line for each image that could not be opened.
    problem: why the tables are not up to date, or empty. notes: on rows that are left out or behind.
    """

    folder: Path
    n_images: int = 0
    n_checked: int | None = None
    model: Path | None = None
    skipped: tuple[str, ...] = ()
    problem: str = ""
    notes: tuple[str, ...] = ()


@checks_arguments
def review(
    data: Path | str,
    out: Path | str,
    *,
    model: Path | str | None = None,
    layout: Path | str | None = None,
    reader: str = "",
    clip: bool = False,
    frames: str | None = None,
    fps: float | None = None,
    port: int | None = None,
    browser: bool = True,
    on_ready: Callable[[str], object] | None = None,
    preset: str = "default",
    config: Path | str | None = None,
    options: ReadingOptions = DEFAULT_READING,
    jobs: int = 1,
    progress: Progress = no_progress,
) -> Review:
    """Serve the review page on 127.0.0.1, and return once the reader finishes there or presses Ctrl-C.

    data: a manifest, a folder of images, the folder of `fit`, or a clip. clip: a folder holds frames.
    frames: a stretch of the clip, "A:B". fps: its rate.
    out: gets each edit at once, and the files of `fit` or, for a clip, of `track`.
    model: fits the images. By default the built-in one does, until one is trained with
        `preset`, `config` and `jobs`.
    port: 0 takes a free one. By default a study has its own, if that is free.
    on_ready: is called with the page's address, which holds the token.

    It starts other processes, so a script needs a `__main__` guard.
    """
    if not find_spec("flask"):
        raise MissingExtraError("The review page", "review")
    if preset not in PRESETS:
        raise InputError(f"there is no preset {preset!r}; there are {', '.join(PRESETS)}")
    if config:
        read_toml(Path(config))
    data, out, model = Path(data), Path(out), Path(model) if model else None
    training = {"preset": preset, "config": config, "options": options, "jobs": jobs}
    with ExitStack() as stack:
        temporary = TemporaryDirectory(prefix="spinefit-", ignore_cleanup_errors=True)
        scratch = Path(stack.enter_context(temporary))
        plan = ReviewPlan(data, out, model, layout, clip, frames, fps, options, training, scratch, progress)
        lifecycle, token = Lifecycle(plan, checked_reader(reader)), secrets.token_urlsafe(24)
        listener = stack.enter_context(_listen(port, lifecycle))
        address = f"http://{HOST}:{listener.getsockname()[1]}/{token}/"
        try:
            with lifecycle.stack, suppress(KeyboardInterrupt):
                lifecycle.begin()
                if on_ready:
                    on_ready(address)
                if browser:
                    _open_in_browser(address, scratch)
                from spinefit.reviewing.server import serving  # flask loads while the browser starts

                stack.enter_context(serving(lifecycle, listener, token))
                while not lifecycle.finishing.wait(0.2):  # on Windows, Ctrl-C does not end a longer wait
                    pass
        finally:
            lifecycle.finished.set()
    return _outcome(lifecycle)


def _open_in_browser(address: str, private_folder: Path) -> None:
    """Open the page by way of a file, since other users can read a browser's command line, token and all."""
    link = private_folder / "review.html"
    link.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">', "utf-8")
    webbrowser.open(link.as_uri())


def _listen(port: int | None, lifecycle: Lifecycle) -> socket.socket:
    """A browser keeps unsaved edits by the page's port, so a study returns to the same one if it can."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, USUAL_PORTS[int(lifecycle.identifier, 16) % len(USUAL_PORTS)]))
    try:
        return socket.create_server((HOST, port or 0))
    except (OSError, OverflowError):
        raise InputError(f"port {port} cannot be used; choose another, or 0 for any free one") from None


def _outcome(lifecycle: Lifecycle) -> Review:
    out, session = lifecycle.plan.out, lifecycle.session
    if not session:
        return Review(out)
    source, model = session.source, replace(lifecycle.plan, model=None).model_file
    if not isinstance(source, Stills):
        return Review(out, len(source.rows), model=model, problem=source.problem)
    n_checked = sum(each.state is ImageState.CHECKED for each in source.statuses)
    skipped = tuple(each.problem for each in source.statuses if each.problem)
    return Review(out, len(source.rows), n_checked, model, skipped, source.problem, source.study.notes)
