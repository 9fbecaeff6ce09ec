"""Figures and patterns as data URLs, which keep the page in one file."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, image
from matplotlib.figure import Figure

from waco_suite.corpus.thumbnail import SHADES


def figure_url(figure: Figure) -> str:
    data = io.BytesIO()
    figure.savefig(data, format="svg", metadata={"Date": None, "Creator": None})
    return _url("image/svg+xml", data)


def pattern_url(shades: Sequence[Sequence[int]]) -> str:
    # The faintest shade starts well away from white, so that a lone nonzero can be seen.
    palette = colormaps["Blues"](np.linspace(0.2, 1, SHADES), bytes=True)
    palette[0] = 255
    data = io.BytesIO()
    image.imsave(data, palette[np.array(shades)], format="png")
    return _url("image/png", data)


def _url(kind: str, data: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(data.getvalue()).decode()}"
