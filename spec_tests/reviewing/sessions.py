"""A review in a thread of the test's own process, where its files can be made to fail."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

import numpy as np

import spinefit
from spinefit.files.landmarks.layouts import scheme_layout
from spinefit.files.landmarks.pts import read_pts
from spinefit.reviewing import outlining
from tools.review_driver import Client

LAYOUT = scheme_layout("six-point:L1-L2")


@contextmanager
def reviewing(data, out, **options):
    """Yields a client. Once the block has ended, the review is finished and `client.result` is its result."""
    address = Future()
    with ThreadPoolExecutor(1) as thread:
        run = thread.submit(
            spinefit.review, data, out, port=0, browser=False, on_ready=address.set_result, **options
        )
        wait([run, address], return_when="FIRST_COMPLETED")
        client = Client(address.result() if address.done() else run.result())
        try:
            yield client
        finally:
            with suppress(ConnectionError):  # the page may have finished it
                if not run.done():
                    client.ask("finish", {})
            client.result = run.result()


@contextmanager
def slow_predictions(monkeypatch):
    """The server's predictions wait until the block ends. Yields an event that is set once one has begun."""
    has_begun, may_end, predict = threading.Event(), threading.Event(), outlining.predict

    def slowly(*arguments):
        has_begun.set()
        may_end.wait(60)
        return predict(*arguments)

    monkeypatch.setattr(outlining, "predict", slowly)
    try:
        yield has_begun
    finally:
        may_end.set()


def true_points(study, number):
    return read_pts(study / f"data/points/patient{number:03}.pts")


def points_of(view):
    return np.array([point or [np.nan, np.nan] for point in view["points"]])


def states_of(view):
    return [vertebra["state"] for vertebra in view["vertebrae"]]


def draw(client, index, points, **more):
    """Outline an image from nothing, as a reader would."""
    for level, centre in enumerate(LAYOUT.centres(points).tolist()):
        client.edit(index, "place", level=level, at=centre, **more)
    for point, place in enumerate(points.tolist()):
        view = client.edit(index, "drag", point=point, at=place, **more)
    return view
