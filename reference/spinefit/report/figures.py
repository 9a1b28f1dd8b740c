"""A matplotlib figure as a file."""

import io

from matplotlib.figure import Figure


def as_png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110, pil_kwargs={"compress_level": 3})
    return picture.getvalue()
