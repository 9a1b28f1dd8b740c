"""The options of the commands that grade and compare outlines."""

from pathlib import Path
from typing import Annotated

import typer

NormalsModel = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="MODEL", help="Grade against its normals.", show_default="the study's, or NHANES"
    ),
]
NormalsFile = Annotated[
    Path | None,
    typer.Option("--normals", metavar="FILE", help="Grade against the normals of these outlines, or NHANES."),
]
RuleName = Annotated[
    str | None,
    typer.Option("--rule", metavar="RULE", help="The grading rule: default, genant, eastell or mccloskey."),
]
Spans = Annotated[
    list[str] | None,
    typer.Option("--span", metavar="L1-L5,...", help="Also measure the angles between these levels."),
]


Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN,...", help="Carry these columns of the manifest into patients.csv."),
]
By = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="Split prevalence and incidence by this column of the manifest."),
]
Unchecked = Annotated[
    bool, typer.Option("--unchecked", help="Count predictions that no one has checked too.")
]


def split_names(given: list[str] | None) -> list[str] | None:
    """None if the option is not given, so that a study keeps its own. An empty one clears that."""
    return given and [name.strip() for option in given for name in option.split(",") if name.strip()]
