"""`spinefit reconstruct`."""

from pathlib import Path
from typing import Annotated

import typer

from spinefit.cli.common import progress_bars
from spinefit.errors import MissingExtraError

app = typer.Typer()


@app.command()
def reconstruct(
    track: Annotated[Path, typer.Argument(metavar="TRACK_DIR", help="The folder that `track` wrote.")],
    out: Annotated[Path, typer.Option(metavar="FILE.glb", help="The animation to write.")],
    meshes: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Your own <level>.obj, .stl or .ply, in place of the built-in body."
        ),
    ] = None,
    mesh_forward: Annotated[
        str, typer.Option(metavar="AXIS", help="The meshes' forward axis, such as -y.")
    ] = "x",
    mesh_up: Annotated[str, typer.Option(metavar="AXIS", help="The meshes' upward axis.")] = "z",
    mesh_unit: Annotated[str, typer.Option(metavar="mm|cm|m", help="The meshes' unit.")] = "mm",
) -> None:
    """Turn a track into a 3-D animation in glTF, as for Blender.

    One view cannot see width, so each vertebra's width is the generic shape's, scaled with its outline.
    """
    from spinefit.workflows import reconstructing

    with progress_bars() as progress:
        result = reconstructing.reconstruct(
            track,
            out,
            meshes,
            mesh_forward=mesh_forward,
            mesh_up=mesh_up,
            mesh_unit=mesh_unit,
            progress=progress,
        )
    levels = ", ".join(vertebra.name for vertebra in result.scene.vertebrae)
    typer.echo(f"Wrote {result.animation}: {levels} over {len(result.scene.stems)} frames.")
    for note in result.notes:
        typer.echo(note)
    if result.picture:
        typer.echo(f"Wrote {result.picture}.")
    else:
        typer.echo(f"Skipped: {MissingExtraError('the picture of surface differences', 'plot')}", err=True)
