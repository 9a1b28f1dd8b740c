"""The TOML file of `--config`, whose settings replace a preset's."""

import tomllib
from pathlib import Path
from typing import Any

from spinefit.errors import InputError
from spinefit.files.text import read_text


def read_config(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML ({error})") from None
