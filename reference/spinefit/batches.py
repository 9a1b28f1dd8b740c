"""A task an image, with workers only if the batch is long enough to repay starting them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from spinefit.errors import InputError, MissingExtraError
from spinefit.parallel import Progress, no_progress, run_tasks, workers

Done = TypeVar("Done")

WORTH_WORKERS_S = 1.5  # a worker takes about a third of this to start
TASK_S = 0.1  # quick rows travel in bundles of about this much work


@dataclass(frozen=True)
class Skipped:
    problem: str


def run_batch(
    function: Callable[..., Done],
    tasks: Sequence[tuple[Any, ...]],
    label: str,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> tuple[list[Done], tuple[str, ...]]:
    """What function(*task) returned for the good rows, and a line for each bad one. Raises if all are bad."""
    done, problems = split_outcomes(attempt_each(function, tasks, label, jobs, executor, progress))
    if not done:
        raise none_usable(problems)
    return done, problems


def attempt_each(
    function: Callable[..., Done],
    tasks: Sequence[tuple[Any, ...]],
    label: str,
    jobs: int = 1,
    executor: Executor | None = None,
    progress: Progress = no_progress,
) -> list[Done | Skipped]:
    """For each task, what function(*task) returned or why its input is bad."""
    outcomes: list[Done | Skipped] = []
    any_good = False  # no bar is drawn before then, so that an error stays one line
    for outcome in _outcomes(function, tasks, jobs, executor):
        outcomes.append(outcome)
        any_good = any_good or not isinstance(outcome, Skipped)
        if any_good and len(tasks) > 1:
            progress(label, len(outcomes), len(tasks))
    return outcomes


def split_outcomes(outcomes: Collection[Done | Skipped]) -> tuple[list[Done], tuple[str, ...]]:
    problems = tuple(each.problem for each in outcomes if isinstance(each, Skipped))
    return [each for each in outcomes if not isinstance(each, Skipped)], problems


def none_usable(problems: Sequence[str]) -> InputError:
    others = f" (and none of the other {len(problems) - 1} rows is usable)" if len(problems) > 1 else ""
    return InputError(problems[0] + others)


def _outcomes(
    function: Callable[..., Done], tasks: Sequence[tuple[Any, ...]], jobs: int, executor: Executor | None
) -> Iterator[Done | Skipped]:
    """Work here until the pace shows that the rest should be shared out."""
    count, seconds = 0, [TASK_S]
    while count < len(tasks) and executor is None:
        start = perf_counter()
        yield from _attempt(function, tasks[count : count + 1])
        count, seconds = count + 1, [seconds[-1], perf_counter() - start]
        # The first row is slow, for it loads the model, so the pace is the quicker of the last two.
        if jobs != 1 and count > 1 and min(seconds) * (len(tasks) - count - 1) > WORTH_WORKERS_S:
            break
    size = max(int(TASK_S / min(seconds)), 1)
    bundles = [(function, tasks[first : first + size]) for first in range(count, len(tasks), size)]
    with workers(min(jobs, max(len(bundles), 1)), executor) as pool:
        for outcomes in run_tasks(_attempt, bundles, pool):
            yield from outcomes


def _attempt(function: Callable[..., Done], tasks: Sequence[tuple[Any, ...]]) -> list[Done | Skipped]:
    outcomes: list[Done | Skipped] = []
    for task in tasks:
        try:
            outcomes.append(function(*task))
        except MissingExtraError:
            raise
        except InputError as error:
            outcomes.append(Skipped(str(error)))
    return outcomes
