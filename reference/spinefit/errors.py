"""The errors that a user can mend."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file, the row and the cause."""


class MissingExtraError(InputError):
    """The job needs an optional dependency."""

    def __init__(self, purpose: str, extra: str) -> None:
        super().__init__(purpose, extra)

    def __str__(self) -> str:
        purpose, extra = self.args
        return f'{purpose} needs the "{extra}" extra. In the project\'s folder, run: pip install ".[{extra}]"'
