"""The pages' links, names and examples. The other pages' examples run beside their workflows' tests."""

import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from typer.testing import CliRunner

from spec_tests.workflows.outlining import TINY, tiny_settings, write_six_point_set
from spinefit.cli.main import app
from spinefit.phantom.fluoroscopy import make_fluoroscopy
from spinefit.workflows import comparing, training
from spinefit.workflows.comparing import write_phantom_clip
from spinefit.workflows.phantom_sets import write_radiographs

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("tools/*.md")])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, kind):
    found = re.findall(rf"```{kind}\n(.*?)```", text_of(page), re.DOTALL)
    assert found
    return found


def short_clip(seed=0, n_frames=None):
    return make_fluoroscopy(seed, 6, levels=("L4", "L5"))


@pytest.fixture(scope="module")
def small_demo(tmp_path_factory):
    """What `demo` leaves for the examples, but far smaller."""
    folder = tmp_path_factory.mktemp("demo")
    write_six_point_set(folder / "data")
    write_radiographs(folder / "xrays", [0])
    write_phantom_clip(folder / "clip", short_clip())
    (folder / "small.toml").write_text(tomli_w.dumps({"find_spine": False, "stages": [TINY]}))
    return folder


@pytest.fixture
def in_the_demo(small_demo, tmp_path, monkeypatch):
    shutil.copytree(small_demo, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", text_of(page), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


def test_the_readme_lists_every_page():
    table = text_of("README.md").partition("## Manual")[2].partition("\n## ")[0]
    listed = re.findall(r"\]\(docs/([\w-]+\.md)\)", table)
    assert {page.name for page in ROOT.glob("docs/*.md")} == set(listed)


def test_the_architecture_names_real_files_and_functions():
    page = text_of("docs/architecture.md")
    paths = set(re.findall(r"`([\w/]+(?:\.py|/))`", page)) - {"reference/spinefit/"}
    assert [path for path in paths if not (ROOT / "reference/spinefit" / path).exists()] == []
    equations = re.findall(r"\| `([\w/]+)\.py` \| (`.*`) \|", page.partition("## Equations")[2])
    assert len(equations) > 20
    for file, names in equations:
        for name in re.findall(r"\w+", names):
            module = f"spinefit.{file.replace('/', '.')}"
            assert pkgutil.resolve_name(f"{module}:{name}").__module__ == module


def test_the_api_page_names_real_things():
    page = text_of("docs/api.md")
    assert all(map(pkgutil.resolve_name, re.findall(r"`(spinefit(?:\.\w+)+)`", page)))
    jobs = re.findall(r"^\| `(\w+)\((.*)\)` \| (.*) \|", page, re.MULTILINE)
    assert len(jobs) > 10
    for name, parameters, fields in jobs:
        *real, (_, result) = pkgutil.resolve_name(f"spinefit:{name}").__annotations__.items()
        assert parameters.split(", ") == [parameter for parameter, _ in real][: parameters.count(",") + 1]
        assert set(re.findall(r"\w+", fields)) <= set(result.__annotations__)


@pytest.mark.parametrize("number", range(len(blocks("docs/api.md", "python"))))
def test_the_api_examples_run_as_scripts(number, in_the_demo):
    script = blocks("docs/api.md", "python")[number]
    Path("example.py").write_text(script, encoding="utf-8")
    answer = subprocess.run([sys.executable, "example.py"], capture_output=True, text=True, timeout=300)
    assert answer.returncode == 0, answer.stderr
    assert Path(re.search(r"[\w-]+\.npz", script)[0]).exists()


def test_the_tracking_example_runs():
    exec(*blocks("docs/tracking.md", "python"), {})  # it asserts its own result


@pytest.mark.parametrize(
    ("page", "written"),
    [
        ("README.md", "bend.glb"),
        ("docs/tracking.md", "bend/motion.png"),
        ("docs/reconstruction.md", "spine.glb"),
    ],
)
def test_the_shell_examples_run(page, written, in_the_demo, monkeypatch):
    monkeypatch.setattr(training, "choose_settings", tiny_settings)
    monkeypatch.setattr(comparing, "make_fluoroscopy", short_clip)
    lines = "".join(block for block in blocks(page, "sh") if block.startswith("spinefit")).splitlines()
    for line in lines:
        words = shlex.split(line)[1:]
        if "--" in words:  # the test's environment need not be on the PATH
            words[words.index("--") + 1 : -1] = [sys.executable, "-m", "spinefit"]
        serial = ["--jobs", "1"] if words[0] in ("train", "fit", "track", "compare") else []
        answer = CliRunner().invoke(app, [*words, *serial], catch_exceptions=False)
        assert answer.exit_code == 0, answer.output
    assert Path(written).exists()
