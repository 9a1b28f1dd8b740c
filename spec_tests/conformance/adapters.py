"""Ways to run `verify` in tests."""

import sys
from pathlib import Path

from typer.testing import CliRunner

from spinefit.cli.main import app
from spinefit.conformance.registry import Selection
from spinefit.workflows.verifying import verify

ROOT = Path(__file__).parents[2]
OURS = [sys.executable, "-m", "spinefit", "adapter"]
REAL_SIZE = "*/real-size*"
TWO_OPERATIONS = Selection(ops=["mahalanobis,limit_to_box"], skip=[REAL_SIZE])
FIRST = "mahalanobis/two-modes"

# Answers by looking cases up, which needs no numpy and so starts at once.
SCRIPT = """
import json, os, sys, time
def right(request):
    with open(os.path.join({golden!r}, request["id"] + ".json"), "rb") as file:
        print(json.dumps(dict(id=request["id"], output=json.load(file)["output"])), flush=True)
requests = map(json.loads, sys.stdin)
"""


def scripted(body, selection=TWO_OPERATIONS, **options):
    command = [sys.executable, "-S", "-c", SCRIPT.format(golden=str(ROOT / "golden")) + body]
    return verify(command, selection=selection, **options)


def run(*arguments):
    return CliRunner().invoke(app, ["verify", *map(str, arguments)])
