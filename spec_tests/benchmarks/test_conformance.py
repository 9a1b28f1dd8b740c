import sys

from spinefit.workflows.verifying import verify


def test_a_full_run(benchmark):
    assert benchmark.pedantic(verify, ([sys.executable, "-m", "spinefit", "adapter"],), rounds=3).ok
