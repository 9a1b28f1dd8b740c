import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice
from unittest.mock import Mock

import psutil
import pytest

from spinefit.errors import InputError
from spinefit.parallel import available_cores, background_process, interrupts_deferred, run_tasks, workers


def slow_when_even(number):
    time.sleep(0.005 * (number % 2 == 0))
    return number


def test_results_keep_the_order_of_the_tasks():
    with ThreadPoolExecutor(4) as pool:
        assert list(run_tasks(slow_when_even, ((n,) for n in range(40)), pool)) == list(range(40))


def test_tasks_are_drawn_lazily():
    numbers = count()
    with ThreadPoolExecutor(2) as pool:
        assert list(islice(run_tasks(slow_when_even, ((n,) for n in numbers), pool), 3)) == [0, 1, 2]
    assert next(numbers) <= 3 + max(2 * available_cores(), 16)


def test_an_error_in_a_task_reaches_the_caller():
    with ThreadPoolExecutor(2) as pool, pytest.raises(ZeroDivisionError):
        list(run_tasks(divmod, [(1, 1), (1, 0), (1, 1)], pool))


def test_one_job_needs_no_pool_and_a_callers_executor_stays_open():
    with workers(1) as executor:
        assert executor is None
    with ThreadPoolExecutor(1) as pool:
        with workers(4, pool) as executor:
            assert executor is pool
        assert pool.submit(abs, -1).result() == 1


def test_workers_get_one_blas_thread_and_the_caller_keeps_its_environment(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with workers(2) as pool:
        assert pool.submit(os.getenv, "OMP_NUM_THREADS").result() == "1"
    assert "OMP_NUM_THREADS" not in os.environ


def test_no_jobs_is_refused():
    with pytest.raises(InputError, match="jobs"), workers(0):
        pass


@pytest.mark.parametrize(("platform", "expected"), [("win32", 61), ("linux", 128)])
def test_windows_gets_no_more_workers_than_it_allows(monkeypatch, platform, expected):
    pool = Mock()
    monkeypatch.setattr("concurrent.futures.ProcessPoolExecutor", pool)
    monkeypatch.setattr("spinefit.parallel.sys", Mock(platform=platform))
    with workers(128):
        assert pool.call_args.args[0] == expected


def test_a_background_process_is_stopped_amid_its_task():
    with background_process() as process:
        identifier = process.submit(os.getpid).result()
        endless = process.submit(time.sleep, 3600)
    assert endless.done()
    assert not psutil.pid_exists(identifier)


def test_a_deferred_interrupt_comes_when_its_block_has_ended():
    steps = []

    def interrupted():
        with interrupts_deferred():
            signal.raise_signal(signal.SIGINT)
            steps.append("ended")

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert steps == ["ended"]
