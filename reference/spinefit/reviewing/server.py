"""The routes of the page. An image is asked for by its number, so no path from outside reaches the disk."""

import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from flask import Blueprint, Flask, Response, abort, jsonify, request
from werkzeug.serving import WSGIRequestHandler, make_server

from spinefit.arrays import Image
from spinefit.errors import InputError
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.reviewing.edits import read_edit
from spinefit.reviewing.models import unpack
from spinefit.reviewing.opening import Lifecycle
from spinefit.reviewing.session import ChangedError, Session
from spinefit.reviewing.views import Plain

if TYPE_CHECKING:
    from spinefit.reviewing.clip import Clip

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # no patient's image stays in the browser's cache
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
WHITE = 2**16 - 1
LARGEST_REQUEST = 2**14  # bytes
# The system's own table may be wrong, and a browser refuses a module of the wrong type.
MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@contextmanager
def serving(lifecycle: Lifecycle, listener: socket.socket, token: str) -> Iterator[None]:
    """Serve until the block ends."""
    host, port = listener.getsockname()
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = LARGEST_REQUEST
    app.before_request(partial(_guard, {f"{host}:{port}", f"localhost:{port}"}, token))
    app.after_request(_with_headers)
    app.register_blueprint(_routes(lifecycle), url_prefix=f"/{token}")
    server = make_server(host, port, app, threaded=True, request_handler=_QuietHandler, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
    try:
        yield
    finally:
        if lifecycle.finishing.is_set():
            lifecycle.answered.wait(2)
        server.shutdown()


def _guard(hosts: set[str], token: str) -> None:
    """Refuse any request without the token as the first part of its path, or with another Host or Origin.

    There is no cookie, since a browser would also send that to every other port of this machine.
    """
    host, given = request.headers.get("Host"), request.path.split("/")[1]
    if host not in hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
        abort(403, "This page answers only itself, at the address that spinefit printed.")
    if not secrets.compare_digest(given.encode(errors="replace"), token.encode()):
        abort(403, "Open the whole address that spinefit printed. It changes each time.")


def _with_headers(response: Response) -> Response:
    response.headers.update({name: value for name, value in HEADERS.items() if name not in response.headers})
    return response


class _QuietHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, *_: Any) -> None:
        """Log nothing, since each line would hold the token."""


def to_16_bits(pixels: Image) -> bytes:
    """The pixels as little-endian rows. Whole numbers that fit are kept, so a clip's frames share a scale."""
    if pixels.dtype.kind == "i" and pixels.itemsize <= 2:
        pixels = pixels.astype(np.int32) - np.iinfo(pixels.dtype).min
    elif pixels.dtype.kind == "f" or pixels.itemsize > 2:
        low, high = float(pixels.min()), float(pixels.max())
        pixels = ((pixels - low) * (WHITE / (high - low or 1))).round()
    return pixels.astype("<u2", copy=False).tobytes()


def _routes(lifecycle: Lifecycle) -> Blueprint:
    routes = Blueprint("review", __name__)
    page = {file.name: file.read_bytes() for file in files("spinefit.reviewing").joinpath("page").iterdir()}

    def session_for(*indices: int) -> Session:
        session = lifecycle.session
        return session if session and all(0 <= i < len(session.source.rows) for i in indices) else abort(404)

    def clip() -> "Clip":
        return cast("Clip", session_for().source) if lifecycle.plan.is_clip else abort(404)

    def body() -> Plain:
        return plain if isinstance(plain := request.get_json(), dict) else abort(400)

    @routes.get("/", defaults={"name": "index.html"})
    @routes.get("/page/<name>")
    def page_file(name: str) -> Response:
        media_type = MEDIA_TYPES.get(name.rpartition(".")[2])
        return Response(page[name], mimetype=media_type) if name in page and media_type else abort(404)

    routes.get("/study")(lifecycle.describe)
    routes.get("/sample", endpoint="sample")(lambda: Response(lifecycle.sample(), mimetype="image/jpeg"))
    routes.get("/overview", endpoint="overview")(lambda: session_for().source.overview())
    routes.get("/images/<int:index>", endpoint="view")(lambda index: session_for(index).view(index))

    @routes.post("/start")
    def start() -> Plain:
        layout = scheme_layout(str(body().get("layout")))
        lifecycle.choose(layout, bool(body().get("clip")), bool(body().get("builtin")))
        return lifecycle.describe()

    @routes.get("/status/<int:index>")
    def status(index: int) -> Plain:
        session = session_for(index, *(upcoming := request.args.getlist("next", int)))
        shared = {"model": session.models.status(), "problem": session.source.problem, "run": lifecycle.run}
        return session.source.status(index, upcoming) | shared

    @routes.get("/images/<int:index>/pixels")
    def pixels(index: int) -> Response:
        image = session_for(index).picture(index).pixels
        headers = {"X-Width": str(image.shape[1])}
        response = Response(to_16_bits(image), mimetype="application/octet-stream", headers=headers)
        response.call_on_close(partial(unpack, session_for().models.model))  # only now, to show it sooner
        return response

    @routes.post("/images/<int:index>/preview")
    def preview(index: int) -> Plain:
        session = session_for(index)
        return session.preview(index, read_edit(body(), session.layout))

    @routes.post("/images/<int:index>/edit")
    def edit(index: int) -> Plain:
        session = session_for(index)
        version, identifier = str(body().get("version")), str(body().get("id", ""))
        return session.edit(index, read_edit(body(), session.layout), version, identifier)

    @routes.post("/track")
    def track() -> Plain:
        clip().start_tracking()
        return {}

    @routes.get("/report")
    def report() -> Response:
        policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox"
        headers = {"Content-Security-Policy": policy}
        return Response(clip().report.read_bytes(), headers=headers) if clip().report.exists() else abort(404)

    @routes.post("/finish")
    def finish() -> Response:
        lifecycle.finishing.set()
        lifecycle.finished.wait()
        response = jsonify(problem=lifecycle.session.source.problem if lifecycle.session else "")
        response.call_on_close(lifecycle.answered.set)
        return response

    routes.errorhandler(InputError)(lambda error: ({"error": str(error)}, 422))
    routes.errorhandler(ChangedError)(lambda error: ({"error": str(error)}, 409))
    routes.errorhandler(OSError)(lambda error: ({"error": error.strerror or str(error)}, 507))
    return routes
