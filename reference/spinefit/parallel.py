"""Pure tasks, run in order here or spread over an executor."""

import atexit
import gc
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

from spinefit.errors import InputError

Result = TypeVar("Result")
Progress = Callable[[str, int, int], None]  # what is being done, steps done, steps in all

MOST_WORKERS_ON_WINDOWS = 61  # ProcessPoolExecutor refuses more there
KEPT_BYTES = 2**24
BLAS_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")


def no_progress(label: str, done: int, total: int) -> None:
    """The progress callback of a caller who wants none."""


def keep_freed_memory() -> None:
    """Stop glibc from handing our temporary arrays back to the system, which slows every search.

    It keeps blocks up to the size of the largest that has been freed (see M_MMAP_THRESHOLD in mallopt(3)).
    """
    bytes(KEPT_BYTES)


def tune_memory() -> None:
    """Suit the allocator and the garbage collector to our work, in a process that is ours alone."""
    keep_freed_memory()
    gc.set_threshold(50_000)  # few cycles arise, and by default Python seeks them all through its imports
    atexit.register(gc.freeze)  # or Python would search all its modules for garbage as it exits


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


MOST_PENDING = max(2 * available_cores(), 16)  # tasks; a cluster has more workers than this machine has cores


def run_tasks(
    function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], executor: Executor | None
) -> Iterator[Result]:
    """Yield function(*task) for each task, in order. Tasks are drawn lazily, which bounds memory."""
    waiting: deque[Future[Result]] = deque()
    with TaskQueue(executor) as queue:
        for task in tasks:
            waiting.append(queue.submit(function, *task))
            while waiting and waiting[0].done():
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


class TaskQueue:
    """Tasks whose results are wanted later. `submit` waits while too many are unfinished, to bound memory.

    Without an executor, each task runs as it is submitted. `on_done` is called once for each that finishes.
    """

    def __init__(self, executor: Executor | None, on_done: Callable[[], None] = lambda: None) -> None:
        self._executor, self._on_done = executor, on_done
        self._pending: deque[Future[Any]] = deque()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if self._executor is None:
            future: Future[Result] = Future()
            future.set_result(function(*arguments))
        else:
            future = self._executor.submit(function, *arguments)
        self._pending.append(future)
        while self._pending and (len(self._pending) >= MOST_PENDING or self._pending[0].done()):
            self._finish_oldest()
        return future

    def result(self, future: Future[Result]) -> Result:
        """Wait for this task, and for those submitted before it."""
        while future in self._pending:
            self._finish_oldest()
        return future.result()

    def __enter__(self) -> "TaskQueue":
        return self

    def __exit__(self, *_: object) -> None:
        for future in self._pending:
            future.cancel()

    def _finish_oldest(self) -> None:
        self._pending.popleft().result()
        self._on_done()


@contextmanager
def workers(
    jobs: int = 1, executor: Executor | None = None, preload: str = __name__
) -> Iterator[Executor | None]:
    """The caller's executor, or a pool of `jobs` processes, or None for one job.

    preload: a module that new workers import at once, while the caller prepares their tasks.
    """
    if jobs < 1:
        raise InputError(f"jobs must be 1 or more, not {jobs}")
    if executor is not None or jobs == 1:
        yield executor
        return
    if sys.platform == "win32":
        jobs = min(jobs, MOST_WORKERS_ON_WINDOWS)
    with _process_pool(jobs, preload) as pool:
        yield pool


@contextmanager
def background_process() -> Iterator[Executor]:
    """One process that gives way to all others. It is killed when the block ends, even amid a task."""
    with _process_pool(1, __name__) as pool:
        identifier = pool.submit(_give_way)
        try:
            yield pool
        finally:
            with suppress(BrokenExecutor, OSError):  # it may have died already
                pool.submit(int)  # raises if so, since its identifier may now be another's
                os.kill(identifier.result(), signal.SIGTERM)


@contextmanager
def _process_pool(jobs: int, preload: str) -> Iterator[Executor]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Workers inherit the environment, and each already has a core to itself.
    unset = [name for name in BLAS_THREAD_VARIABLES if name not in os.environ]
    os.environ.update(dict.fromkeys(unset, "1"))
    pool = ProcessPoolExecutor(jobs, get_context("spawn"), _start_worker, (preload,))
    try:
        with _handling_interrupts(signal.SIG_IGN):  # they inherit this too, so Ctrl-C cannot break an import
            for _ in range(jobs):
                pool.submit(int)
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        for name in unset:
            os.environ.pop(name, None)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Hold a Ctrl-C back until the block ends, since Python can lose one that comes amid an import."""
    held: list[int] = []
    with _handling_interrupts(lambda number, _: held.append(number)):
        yield
    if held:
        signal.raise_signal(signal.SIGINT)


def _give_way() -> int:
    """Take the lowest priority, where the system has priorities. Returns the process's identifier."""
    if hasattr(os, "nice"):
        os.nice(19)
    return os.getpid()


@contextmanager
def _handling_interrupts(handler: Callable[[int, Any], object] | int) -> Iterator[None]:
    """Give Ctrl-C another handler for a block. Only the main thread can, and only it receives one."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, handler))
        yield


def _start_worker(preload: str) -> None:
    """Leave Ctrl-C to the parent, exit when the parent dies, and get ready for the tasks."""
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
    tune_memory()
    import_module(preload)
