"""Run an adapter and collect its answers, even if it crashes, hangs or prints something else."""

import json
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

from spinefit.conformance.cases import Case
from spinefit.conformance.comparison import shown
from spinefit.conformance.operation import Plain, to_line
from spinefit.conformance.real_size import request_of
from spinefit.errors import InputError

MAX_LINE_BYTES = 2**26
MAX_STARTS = 10
GRACE_S = 1.0  # for an adapter to exit after its last answer
STDERR_LINES, STDERR_LINE_BYTES = 12, 300


@dataclass(frozen=True)
class Fault:
    """Something that an adapter did in place of answering."""

    kind: str  # "died", "hung", "flooded" or "junk"
    cause: str
    case: str | None  # the id of the first case that it had not answered
    stderr: str  # its last lines


class _AdapterError(Exception):
    """The arguments are a Fault's kind and cause."""


def ask(
    command: Sequence[str], cases: Sequence[Case], timeout_s: float, receive: Callable[[Case, Plain], None]
) -> list[Fault]:
    """Pass each case that is answered to `receive`, with its answer.

    An adapter that has answered something and then dies is started again, from the next operation.
    """
    waiting, faults, has_answered = {case.id: case for case in cases}, [], False
    for _ in range(MAX_STARTS):
        before = len(waiting)
        if fault := _run_once(command, waiting, timeout_s, receive):
            faults.append(fault)
        has_answered |= len(waiting) < before
        if not (fault and fault.case and fault.kind == "died" and has_answered):
            break
        fatal = waiting[fault.case].op
        if not (waiting := {id_: case for id_, case in waiting.items() if case.op != fatal}):
            break
    return faults


def _run_once(
    command: Sequence[str], waiting: dict[str, Case], timeout_s: float, receive: Callable[[Case, Plain], None]
) -> Fault | None:
    """One run of the adapter. Answered cases leave `waiting`."""
    lines: SimpleQueue[bytes] = SimpleQueue()
    stderr: deque[bytes] = deque(maxlen=STDERR_LINES)
    with _running(command) as process:
        _in_background(_write, process.stdin, list(waiting.values()))
        _in_background(_read, process.stdout, lines, len(waiting) + 1)
        stderr_reader = _in_background(_keep_last_lines, process.stderr, stderr)
        try:
            while waiting:
                answer = _next_answer(lines, process, timeout_s)
                if not isinstance(id_ := answer.get("id"), str) or id_ not in waiting:
                    raise _AdapterError("junk", f"it answered the id {shown(id_)}, which is not waiting")
                receive(waiting.pop(id_), answer)
            _expect_end(lines, process)
            return None
        except _AdapterError as error:
            kind, cause = error.args
    stderr_reader.join(GRACE_S)
    text = b"".join(stderr.copy()).decode(errors="replace")
    printable = "".join(letter for letter in text if letter.isprintable() or letter == "\n")
    return Fault(kind, cause, next(iter(waiting), None), printable.rstrip())


def _next_answer(lines: SimpleQueue[bytes], process: subprocess.Popen[bytes], timeout_s: float) -> Plain:
    try:
        line = lines.get(timeout=timeout_s)
    except Empty:
        raise _AdapterError("hung", f"it gave no answer for {timeout_s:g} s (see --timeout)") from None
    if not line:
        status = _status(process)
        raise _AdapterError("died", "it closed its output" if status is None else _describe_exit(status))
    if len(line) > MAX_LINE_BYTES:
        raise _AdapterError("flooded", f"it printed a line of over {MAX_LINE_BYTES >> 20} MB")
    with suppress(ValueError, RecursionError):
        if isinstance(answer := json.loads(line), dict):
            return answer
    raise _AdapterError("junk", f"it printed {_quoted(line)}, which is not a JSON object; log to stderr")


def _expect_end(lines: SimpleQueue[bytes], process: subprocess.Popen[bytes]) -> None:
    """An adapter may keep running after its last answer, but may neither go on printing nor crash."""
    with suppress(Empty):
        if line := lines.get(timeout=GRACE_S):
            raise _AdapterError("flooded", f"it printed {_quoted(line)} after its last answer")
        if status := _status(process):
            raise _AdapterError("died", f"{_describe_exit(status)} after its last answer")


def _quoted(line: bytes) -> str:
    return shown(line[:200].decode(errors="replace").strip())


def _status(process: subprocess.Popen[bytes]) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_S)
    return process.returncode


def _describe_exit(status: int) -> str:
    return f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"


@contextmanager
def _running(command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
    """On POSIX the adapter leads its own process group, so that what it has started ends with it."""
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        raise InputError(f"cannot start the adapter {command[0]}: {error.strerror}") from error
    try:
        yield process
    finally:
        if sys.platform != "win32":
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


def _in_background(function: Callable[..., None], *arguments: Any) -> Thread:
    thread = Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _write(stream: IO[bytes], cases: Sequence[Case]) -> None:
    """Requests do not wait for answers, so an adapter may buffer its output, or read to the end first."""
    with suppress(OSError), stream:
        for case in cases:
            stream.write(to_line(request_of(case)).encode() + b"\n")
            stream.flush()


def _read(stream: IO[bytes], lines: SimpleQueue[bytes], max_lines: int) -> None:
    """Queue the lines that are not blank, and then b"" for the end."""
    with stream:
        everything = iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b"")
        for line in islice(filter(bytes.strip, everything), max_lines):
            lines.put(line)
    lines.put(b"")


def _keep_last_lines(stream: IO[bytes], last: deque[bytes]) -> None:
    with stream:
        while line := stream.readline(STDERR_LINE_BYTES):
            last.append(line)
