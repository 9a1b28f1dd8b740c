"""Install the last commit as users would, each time in a clean environment outside the checkout, and run it.

    python -m tools.check_installs [CHECK...] [--python PYTHON]

wheel, sdist, git   `demo` and `verify`. Add [all] for every extra. The wheel is built from the sdist.
oldest              the tests, with every dependency at its declared lower bound. Needs Python 3.11 or 3.12.
other-blas          `verify` on an older x86 kernel of OpenBLAS

pip picks the newest numpy that a Python can have, so give the newest Python to check the upper bound.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CHECKS = (
    *(source + extras for source in ("wheel", "sdist", "git") for extras in ("", "[all]")),
    "oldest",
    "other-blas",
)
OTHER_KERNEL = "Nehalem"  # it has neither AVX nor fused multiply-add, so its sums round differently


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checks", nargs="*", default=CHECKS)
    parser.add_argument("--python", default=sys.executable, help="the Python to install into")
    given = parser.parse_args()
    if unknown := set(given.checks) - set(CHECKS):
        parser.error(f"there is no check {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch, "clone")
        run(scratch, "git", "clone", ROOT, clone)
        run(clone, sys.executable, "-m", "build")
        for name in given.checks:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{name}: {check(name, clone, given.python, Path(folder))}", flush=True)


def check(name: str, clone: Path, python: str, folder: Path) -> str:
    run(folder, python, "-m", "venv", "env")
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    python, spinefit = str(programs / "python"), programs / "spinefit"
    run(folder, python, "-m", "pip", "install", *requirements(name, clone))
    numpy = run(folder, python, "-c", "import numpy; print(numpy.__version__)")
    environment = {"OPENBLAS_NUM_THREADS": "1"}
    if name == "other-blas":
        environment["OPENBLAS_CORETYPE"] = OTHER_KERNEL
        said = run(folder, python, "-c", "import numpy", OPENBLAS_VERBOSE="2", **environment)
        if OTHER_KERNEL not in said:
            sys.exit(f"this numpy cannot use OpenBLAS's {OTHER_KERNEL} kernel")
    verdict = run(folder, spinefit, "verify", "--", spinefit, "adapter", **environment)
    if name == "oldest":
        verdict += " Tests: " + run(clone, python, "-m", "pytest", "--quiet", **environment)
    elif name != "other-blas":
        run(folder, spinefit, "demo")
        has_extras = (folder / "spinefit-demo/spine.glb").exists()
        if has_extras != name.endswith("[all]") or not (folder / "spinefit-demo/fits/report.html").exists():
            sys.exit(f"{name}: the demo did not write what its extras allow")
        installed, written = (
            {path.name for path in root.glob("**/spinefit/reviewing/page/*")}
            for root in (folder, clone / "reference")
        )
        if not written or installed != written:
            sys.exit(f"{name}: some of the review page's files were not installed")
        verdict += " The demo ran."
    return f"numpy {numpy}. {verdict}"


def requirements(name: str, clone: Path) -> list[str]:
    source, bracket, extras = name.partition("[")
    wheel, sdist = (next(clone.glob(f"dist/*{suffix}")).as_uri() for suffix in (".whl", ".tar.gz"))
    if name == "oldest":
        return [f"spinefit[dev] @ {wheel}", *lower_bounds(clone)]
    git = clone.as_uri().replace("file://", "git+file://localhost")  # pip 23 wants a host after a name
    address = {"sdist": sdist, "git": git}.get(source, wheel)
    return [f"spinefit{bracket}{extras} @ {address}"]


def lower_bounds(clone: Path) -> list[str]:
    project = tomllib.loads((clone / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = (each for name, own in project["optional-dependencies"].items() if name != "dev" for each in own)
    return [
        each.partition(",")[0].replace(">=", "==")
        for each in (*project["dependencies"], *extras)
        if ">=" in each
    ]


def run(folder: Path | str, *command: object, **environment: str) -> str:
    """The last line that the command prints. Stops the script if it fails."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stdout[-8000:]}\nfailed: {' '.join(done.args)}")
    return done.stdout.strip().rpartition("\n")[2]


if __name__ == "__main__":
    main()
