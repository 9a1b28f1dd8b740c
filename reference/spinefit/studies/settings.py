"""study.toml: where a study's images come from, and every setting that its numbers depend on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import tomli_w

from spinefit.arguments import checked_type
from spinefit.errors import InputError, prefix_errors
from spinefit.files.options import DEFAULT_READING, ReadingOptions, given_reading, reading_from
from spinefit.files.outputs.folders import OutputFolder
from spinefit.files.outputs.ledger import file_digest
from spinefit.files.outputs.writing import write_text
from spinefit.files.tables.manifests import TABLE_SUFFIXES
from spinefit.files.text import first_line, quoted, read_toml
from spinefit.layout import Facing
from spinefit.measures.morphometry import Rule
from spinefit.measures.normals import NHANES, Normals, model_normals
from spinefit.spine.model import SpineModel
from spinefit.studies.pseudonyms import Pseudonyms

Settings = TypeVar("Settings")

SETTINGS_NAME, FORMAT, MODEL_NAME = "study.toml", 1, "model.npz"
HEADING = (
    "# This study's settings. You may edit them; spinefit rewrites the file when an option changes one.\n"
)


@dataclass(frozen=True)
class Grader:
    """How vertebrae are graded. source: where the normals come from, as results.csv names it."""

    normals: Normals = field(default=NHANES, repr=False)
    source: Literal["NHANES", "model", "reference"] = "NHANES"
    rule: Rule = "default"

    def with_model(self, model: SpineModel) -> "Grader":
        return Grader(model_normals(model.layout.names, model.normal_ratios), "model", self.rule)


@dataclass(frozen=True)
class ImageSource:
    """A manifest, folder or image, with the options that it was given with. Paths lead from the study.

    Each batch has its own, so that the spacing of one never changes the lengths of another.
    """

    path: str
    options: ReadingOptions = DEFAULT_READING
    centres: str = ""
    fill: bool = False
    facing: Facing | None = None

    @property
    def is_table(self) -> bool:
        return self.path.lower().endswith(TABLE_SUFFIXES)


@dataclass(frozen=True)
class StudySettings:
    """model: the path of the study's own, if it has one. model_digest: shows when that file is replaced.

    learnt_from: the number of images behind it, if `review` trained it.
    builtin_model: `review` outlines with that one while the study has none of its own.
    spans: for joints.csv. keep, by: columns of the manifests, to carry into patients.csv and to split by.
    """

    sources: Sequence[ImageSource] = ()
    grader: Grader = Grader()
    model: str = ""
    model_digest: str = ""
    learnt_from: int = 0
    spans: Sequence[str] = ()
    keep: Sequence[str] = ()
    by: str = ""
    builtin_model: bool = False

    def source(self, path: str) -> ImageSource | None:
        return next((each for each in self.sources if each.path == path), None)


def read_settings(folder: Path) -> StudySettings:
    plain = read_toml(path := folder / SETTINGS_NAME)
    if (version := plain.pop("format", None)) != FORMAT:
        cause = f"its format {quoted(version)} needs a newer spinefit" if version else "it is not a study's"
        raise InputError(f"{path}: {cause}")
    with prefix_errors(path):
        try:
            sources = _with_paths(map(_source_from, plain.pop("source", ())), Pseudonyms(folder).unmasked)
            source, values = plain.pop("normals", "NHANES"), plain.pop("normal_values", {})
            normals = NHANES if source == "NHANES" else _normals_from(values)
            grader = _built(Grader, normals=normals, source=source, rule=plain.pop("rule", "default"))
            return _built(StudySettings, sources=sources, grader=grader, **plain)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"a setting cannot be read: {first_line(error)}") from None


def settings_text(settings: StudySettings) -> str:
    grader, normals = settings.grader, settings.grader.normals
    plain: dict[str, Any] = {"format": FORMAT, "rule": grader.rule, "normals": grader.source}
    plain |= {name: value for name, value in vars(settings).items() if name not in ("sources", "grader")}
    plain["source"] = [
        {
            name: value
            for name, value in (vars(each) | given_reading(each.options)).items()
            if name != "options" and value
        }
        for each in settings.sources
    ]
    if grader.source != "NHANES":  # their values, since the model or the outlines behind them may change
        table = np.hstack([normals.heights, normals.spreads, normals.deviations]).tolist()
        plain["normal_values"] = {
            level: " ".join(map(repr, row)) for level, row in zip(normals.levels, table, strict=True)
        }
    return HEADING + tomli_w.dumps({name: value for name, value in plain.items() if value})


def stage_settings(folder: OutputFolder, settings: StudySettings) -> None:
    """Stage study.toml, unless it holds these settings. The user's comments then stay."""
    text, path = settings_text(settings), folder.path / SETTINGS_NAME
    if not path.exists() or settings_text(read_settings(folder.path)) != text:
        sources = _with_paths(settings.sources, Pseudonyms(folder.path).masked)
        write_text(folder.staging / SETTINGS_NAME, settings_text(replace(settings, sources=sources)))
        folder.amend(SETTINGS_NAME, file_digest(path))


def _with_paths(sources: Iterable[ImageSource], convert: Callable[[str], str]) -> tuple[ImageSource, ...]:
    """The sources, with the paths of those converted whose names may identify patients."""
    return tuple(
        replace(each, path=convert(each.path), centres=convert(each.centres))
        if each.options.from_headers
        else each
        for each in sources
    )


def _source_from(plain: Mapping[str, Any]) -> ImageSource:
    others = {name: value for name, value in plain.items() if name not in asdict(DEFAULT_READING)}
    return _built(ImageSource, options=reading_from(plain), **others)


def _normals_from(values: Mapping[str, str]) -> Normals:
    table = np.array([row.split() for row in values.values()], float)
    if table.shape[1:] != (6 + NHANES.deviations.shape[1],):
        raise InputError("normal_values is missing or damaged; give `measure` the --model or --normals again")
    return Normals(tuple(values), table[:, :3], table[:, 3:6], table[:, 6:])


def _built(kind: type[Settings], **values: Any) -> Settings:
    """The dataclass, from values that someone may have typed."""
    for name, value in values.items():
        if name not in kind.__annotations__:
            raise InputError(f"there is none called {quoted(name)}")
        checked_type(value, kind.__annotations__[name], name)
    return kind(**values)
