"""The errors that a user can mend."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input. The message is one line that names the file, the row and the cause."""


class MissingExtraError(InputError):
    """The job needs an optional dependency."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(purpose, extra)

    def __str__(self) -> str:
        purpose, extra = self.args
        # This Python's pip finds spinefit installed, from whatever source, and adds only the extra.
        command = f'{sys.executable} -m pip install "spinefit[{extra}]"'
        return f'{purpose} needs the "{extra}" extra. Run: {command}'


@contextmanager
def prefix_errors(where: object) -> Iterator[None]:
    """Start the message of any input or file error with where it arose, unless it already starts so."""
    try:
        yield
    except MissingExtraError:
        raise
    except (InputError, OSError) as error:
        message = str(error)
        raise InputError(message if message.startswith(str(where)) else f"{where}: {message}") from error


@contextmanager
def collect_errors(errors: list[str]) -> Iterator[None]:
    """Add the message of an input error to `errors` and go on, so that one bad row does not hide the next."""
    try:
        yield
    except MissingExtraError:
        raise
    except InputError as error:
        errors.append(str(error))
