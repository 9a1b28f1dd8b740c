"""One run of the review: it waits for a layout if need be, holds the session, and ends."""

import threading
import uuid
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import takewhile

import numpy as np

from spinefit.editing.renaming import shared_levels
from spinefit.errors import InputError
from spinefit.files.clips.frames import open_frames
from spinefit.files.landmarks.layouts import SPINE, find_layout
from spinefit.files.models.builtin import BUILTIN_MODEL
from spinefit.files.models.saving import load_model
from spinefit.files.outputs.ledger import digest_of
from spinefit.layout import Layout
from spinefit.report.overlay import encode_jpeg, grey_picture, viewport_around
from spinefit.reviewing.opening import ReviewPlan, check_layout, open_session
from spinefit.reviewing.session import Session
from spinefit.reviewing.views import Plain, earlier_images
from spinefit.studies.settings import MODEL_NAME

SAMPLE_SIZE = 900


class Lifecycle:
    """Its events are set in this order.

    finishing: the reader is done. finished: the folder is up to date. answered: the page has been told so.
    run: names the session, so that a page can tell when its own has ended.
    """

    def __init__(self, plan: ReviewPlan, reader: str) -> None:
        self.plan, self.reader = plan, reader
        self.session: Session | None = None
        self.run = ""
        self.finishing, self.finished, self.answered = (threading.Event() for _ in range(3))
        self.stack, self._starting = ExitStack(), threading.Lock()

    @property
    def identifier(self) -> str:
        """The same whenever this folder is reviewed."""
        return digest_of(str(self.plan.out.resolve()), self.plan.frames)

    def start(self, plan: ReviewPlan, layout: Layout) -> None:
        self.session = self.stack.enter_context(open_session(plan, layout))
        self.plan, self.run = plan, uuid.uuid4().hex

    def choose(self, layout: Layout, as_clip: bool, builtin: bool) -> None:
        """Start with the levels that the reader has chosen on the page, or start again with them."""
        with self._starting:
            plan, before = (
                replace(self.plan, is_clip=self.plan.is_clip or as_clip, builtin=builtin),
                self.session,
            )
            if before and plan.is_clip:
                raise InputError("A clip keeps its levels. For others, choose another --out.")
            if builtin and not shared_levels(load_model(BUILTIN_MODEL).layout, layout)[0]:
                raise InputError("The built-in model needs six points, and a level from T4 to L5.")
            check_layout(plan, layout)
            if not before:
                return self.start(plan, layout)
            self.stack.close()
            if (model := before.models.current) and model.n_checked:  # it was trained in this run
                self.plan = replace(self.plan, model=model, model_file=plan.out / MODEL_NAME)
            try:
                self.start(replace(self.plan, builtin=builtin), layout)
            except (InputError, OSError):
                self.start(self.plan, find_layout(plan.out) or before.layout)
                raise

    def describe(self) -> Plain:
        """What does not change while the page is open."""
        plan, session = self.plan, self.session
        about = {"id": self.identifier, "reader": self.reader, "out": str(plan.out), "isClip": plan.is_clip}
        about |= {"title": plan.data.resolve().name, "run": self.run}
        about |= {"spine": SPINE, "builtin": plan.builtin, "hasModel": bool(plan.model)}
        if not session:
            may_be_clip = plan.manifest.path.is_dir() and not plan.is_clip and len(plan.manifest.rows) > 1
            return about | {"choices": {"count": len(plan.manifest.rows), "mayBeClip": may_be_clip}}
        return about | {
            "names": _without_shared_folders([row.name for row in session.source.rows]),
            "stems": [row.stem for row in session.source.rows],
            "visits": [row.visit for row in session.source.rows],
            "earlier": earlier_images(session.source.rows),
            "levels": session.layout.to_plain(),
        }

    def model_status(self, session: Session) -> Plain:
        models, current = session.models, session.models.current
        return {
            "images": current and current.model.n_images,
            "isBuiltin": bool(current and current.n_checked == 0),
            "training": models.n_training,
            "nextAt": None if self.plan.is_clip else models.next_at,
            "problem": models.problem,
        }

    def sample(self) -> bytes:
        """The first image that can be opened, as a JPEG, to choose levels and facing by."""
        for row in self.plan.manifest.rows:
            with suppress(InputError):
                pixels = open_frames(row.image, None, self.plan.training.options)[0]
                viewport = viewport_around(pixels.shape, np.empty((0, 2)), SAMPLE_SIZE)
                return encode_jpeg(grey_picture(pixels, viewport))
        raise InputError("None of the images can be opened.")


def _without_shared_folders(names: list[str]) -> list[str]:
    paths = [name.split("/") for name in names]
    folders = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, folders)))
    return ["/".join(path[shared:]) for path in paths]
