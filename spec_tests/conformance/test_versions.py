"""A released case changes only with a line in docs/spec/versions.md."""

import hashlib
import json
import re
from importlib.metadata import version
from pathlib import Path

from typer.testing import CliRunner

from spinefit.cli.main import app
from spinefit.conformance import SUITE_VERSION

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/spec/versions.md").read_text(encoding="utf-8")
NEWEST = PAGE.split("\n## ")[1]  # what has changed since the suite of released_suite.json


def fingerprint(file):
    """Of what decides whether a port passes the case."""
    case = json.loads(file.read_bytes())
    decisive = [case.get(key) for key in ("tier", "input", "output", "max_mean_error")]
    return hashlib.sha256(json.dumps(decisive, sort_keys=True).encode()).hexdigest()[:8]


def test_every_change_to_a_released_case_is_listed():
    released = json.loads(Path(__file__).with_name("released_suite.json").read_bytes())
    listed = set(re.findall(r"`([\w/-]+)`", " ".join(re.findall(r"^\|.*?\|", NEWEST, re.MULTILINE))))
    files = {id_: ROOT / "golden" / f"{id_}.json" for id_ in released}
    changed = [id_ for id_, file in files.items() if not file.exists() or fingerprint(file) != released[id_]]
    assert [id_ for id_ in changed if not {id_, id_.partition("/")[0]} & listed] == []


def test_the_page_and_the_command_state_the_suites_version():
    assert re.search(r"^## Suite (\d+)", PAGE, re.MULTILINE)[1] == str(SUITE_VERSION)
    result = CliRunner().invoke(app, ["--version"])
    assert (result.exit_code, result.stdout) == (
        0,
        f"spinefit {version('spinefit')}, suite {SUITE_VERSION}\n",
    )
