"""A task an image, with workers only if the batch is long enough to repay starting them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from time import perf_counter
from typing import Any, TypeVar

from spinefit.errors import InputError, MissingExtraError
from spinefit.parallel import Progress, no_progress, run_tasks, workers

Done = TypeVar("Done")
Tasks = Sequence[tuple[Any, ...]]

WORTH_WORKERS_S = 1.5  # a worker takes about a third of this to start
TASK_S = 0.1  # quick rows travel in bundles of about this much work


@dataclass(frozen=True)
class Skipped:
    problem: str


@dataclass(frozen=True)
class Runner:
    """How a command runs its tasks."""

    jobs: int = 1
    executor: Executor | None = None
    progress: Progress = no_progress

    def each(self, function: Callable[..., Done], tasks: Tasks, label: str = "") -> list[Done | Skipped]:
        """For each task, what function(*task) returned or why its input is bad."""
        outcomes: list[Done | Skipped] = []
        any_good = False  # no bar is drawn before then, so that an error stays one line
        for outcome in self._outcomes(function, tasks):
            outcomes.append(outcome)
            any_good = any_good or not isinstance(outcome, Skipped)
            if any_good and len(tasks) > 1:
                self.progress(label, len(outcomes), len(tasks))
        return outcomes

    def _outcomes(self, function: Callable[..., Done], tasks: Tasks) -> Iterator[Done | Skipped]:
        """Work here until the pace shows that the rest should be shared out."""
        count, seconds = 0, [TASK_S]
        while count < len(tasks) and self.executor is None:
            start = perf_counter()
            yield from _attempt(function, tasks[count : count + 1])
            count, seconds = count + 1, [seconds[-1], perf_counter() - start]
            # The first row is slow, for it loads the model, so the pace is the quicker of the last two.
            if self.jobs != 1 and count > 1 and min(seconds) * (len(tasks) - count - 1) > WORTH_WORKERS_S:
                break
        size = max(int(TASK_S / min(seconds)), 1)
        bundles = [(function, tasks[first : first + size]) for first in range(count, len(tasks), size)]
        with workers(min(self.jobs, max(len(bundles), 1)), self.executor) as pool:
            for outcomes in run_tasks(_attempt, bundles, pool):
                yield from outcomes


def split_outcomes(outcomes: Collection[Done | Skipped]) -> tuple[list[Done], tuple[str, ...]]:
    """The good rows' results, and a line for each bad row."""
    problems = tuple(each.problem for each in outcomes if isinstance(each, Skipped))
    return [each for each in outcomes if not isinstance(each, Skipped)], problems


def usable(outcomes: Collection[Done | Skipped]) -> tuple[list[Done], tuple[str, ...]]:
    """As `split_outcomes`, but raises if all the rows are bad."""
    done, problems = split_outcomes(outcomes)
    if not done:
        raise none_usable(problems)
    return done, problems


def none_usable(problems: Sequence[str]) -> InputError:
    others = f" (and none of the other {len(problems) - 1} rows is usable)" if len(problems) > 1 else ""
    return InputError(problems[0] + others)


def _attempt(function: Callable[..., Done], tasks: Tasks) -> list[Done | Skipped]:
    outcomes: list[Done | Skipped] = []
    for task in tasks:
        try:
            outcomes.append(function(*task))
        except MissingExtraError:
            raise
        except InputError as error:
            outcomes.append(Skipped(str(error)))
    return outcomes
