"""The guards, against a server that this test starts on 127.0.0.1."""

import os
import socket
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import psutil
import pytest

import spinefit
from spinefit.errors import InputError
from spinefit.reviewing import running
from tools.review_driver import review_command


@pytest.fixture(scope="module")
def client(study, tmp_path_factory):
    with review_command(study / "data/test.csv", "--out", tmp_path_factory.mktemp("out")) as client:
        yield client


def status_of(client, *arguments):
    with client.request(*arguments) as response:
        return response.status


def test_it_listens_on_the_loopback_address_alone(client):
    sockets = psutil.Process(client.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    assert client.address.startswith("http://127.0.0.1:")


@pytest.mark.parametrize("path", ["", "study", "page/main.js", "images/0", "images/0/pixels", "sample"])
def test_every_route_needs_the_token(client, path):
    token = urlsplit(client.address).path.strip("/")
    assert status_of(client, path) == 200
    for wrong in ("", "/x", f"/{token[:-1]}", f"/{token}x", "/%C3%A9"):
        assert status_of(client, f"{wrong}/{path}") == 403


def test_another_host_or_origin_changes_nothing(client):
    own, before = urlsplit(client.address).netloc, client.view(0)
    edit = {"action": "remove", "version": before["version"]}
    for headers in ({"Host": "other.invalid"}, {"Origin": "http://other.invalid"}, {"Origin": "null"}):
        assert status_of(client, "images/0/edit", edit, headers) == 403
        assert status_of(client, "images/0/pixels", None, headers) == 403
    assert status_of(client, "images/0/edit", edit, {"Content-Type": "text/plain"}) == 415
    assert status_of(client, "study", None, {"Origin": f"http://{own}"}) == 200
    assert client.view(0) == before


@pytest.mark.parametrize(
    "path", ["page/../server.py", "page/..%2Fserver.py", "page/..", "images/4", "images/-1", "fits.csv"]
)
def test_nothing_but_the_page_and_the_study_is_served(client, path):
    assert status_of(client, path) == 404


def test_the_page_may_load_nothing_from_elsewhere_and_is_not_cached(client):
    with client.request("") as response:
        assert response.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self'")
        assert response.headers["Cache-Control"] == "no-store"


@pytest.mark.parametrize(
    "body", [[], {}, {"action": "nonsense"}, {"action": "drag", "at": "x"}, {"a": "x" * 10**5}]
)
def test_a_senseless_edit_is_refused(client, body):
    before = client.view(1)
    versioned = body | {"version": before["version"]} if isinstance(body, dict) else body
    assert status_of(client, "images/1/edit", versioned) in (400, 413, 422)
    assert client.view(1) == before


def test_the_browsers_command_line_has_no_token(study, tmp_path, monkeypatch):
    addresses = []

    def open_browser(argument):
        link, token = Path(url2pathname(urlsplit(argument).path)), urlsplit(addresses[0]).path
        assert token not in argument
        assert addresses[0] in link.read_text()
        assert os.name == "nt" or not link.parent.stat().st_mode & 0o077
        addresses.append(argument)
        raise KeyboardInterrupt

    monkeypatch.setattr(running.webbrowser, "open", open_browser)
    spinefit.review(study / "bare/patient000.png", tmp_path, port=0, on_ready=addresses.append)
    assert addresses[1].startswith("file:")


def test_a_port_in_use_is_named(study, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as own, pytest.raises(InputError, match="cannot be used"):
        spinefit.review(study / "bare", tmp_path, port=own.getsockname()[1])


def test_the_missing_extra_is_named(study, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "find_spec", lambda name: None)
    with pytest.raises(spinefit.MissingExtraError, match='"review" extra'):
        spinefit.review(study / "bare", tmp_path)
