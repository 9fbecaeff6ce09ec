"""HYTE's tiles on the pattern that they cut: what a study keeps of them, and the drawing."""

import base64
import math
import zlib
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from waco_accelerators.hyte.product import Product
from waco_accelerators.hyte.scheme import AXES, TENSORS, B, Plan
from waco_kernels.tensor.sparse import Sparse
from waco_suite.corpus.thumbnail import SHADES, thumbnail
from waco_suite.report.document import Drawing
from waco_suite.store.studies import Row

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TILES_ACROSS = 40  # More would hide the pattern, so the picture is then of a part.
_COLUMNS, _PANELS, _MOST_PANELS = 4, 12, 48
_LONGEST_NAME = 18


def capture(product: Product, plan: Plan) -> Row:
    """A window on the tensor that the dataflow reuses, around its first nonzero, with the cuts inside it."""
    dataflow, sides = plan.policy.dataflow, plan.sides or product.extents
    if dataflow.reused != B:
        pattern, scale = product.c_micro_tiles, product.micro
    else:
        pattern, scale = (product.b_micro_tiles, product.micro) if product.dense else (product.b, 1)
    reach = _TILES_ACROSS * max(product.micro, min(sides[axis] for axis in dataflow.tiled))
    first = (int(np.searchsorted(pattern.indptr, 1)) - 1, int(pattern.indices[0])) if pattern.nnz else (0, 0)
    window = []
    for axis, place in zip(dataflow.tiled, first, strict=True):
        extent = product.extents[axis]
        low = max(0, min(place * scale - reach // 2, extent - reach)) // scale * scale
        window.append((low, extent if low + reach + scale > extent else low + reach))
    rows, columns = (slice(low // scale, -(-high // scale)) for low, high in window)
    shades = thumbnail(Sparse.from_scipy(pattern[rows, columns]))
    spans = list(zip(dataflow.tiled, window, strict=True))
    grids = [[np.unique(block[axis].clip(*ends)).tolist() for axis, ends in spans] for block in plan.blocks]
    return {
        "tensor": TENSORS[dataflow.reused],
        "axes": [AXES[axis] for axis in dataflow.tiled],
        "window": window,
        "grids": [grid for grid in grids if min(map(len, grid)) > 1],
        "height": len(shades),
        "shades": base64.b64encode(zlib.compress(shades.tobytes())).decode(),
    }


def pictures(rows: Sequence[Row]) -> list[Drawing]:
    shown, found = rows[:_MOST_PANELS], []
    columns, side = (len(rows), 3.2) if len(rows) <= 2 else (_COLUMNS, 1.75)
    for start in range(0, len(shown), _PANELS):
        batch = shown[start : start + _PANELS]
        title = "HYTE's tiles on the reused tensor, cut along the red lines"
        if len(rows) > _PANELS:
            title += f": matrices {start + 1} to {start + len(batch)} of {len(rows)}"
        found.append(Drawing(title, partial(_draw, batch, columns), side * math.ceil(len(batch) / columns)))
    return found


def _draw(rows: Sequence[Row], columns: int, figure: "Figure") -> None:
    for number, row in enumerate(rows, start=1):
        _panel(figure.add_subplot(math.ceil(len(rows) / columns), columns, number), row)


def _panel(axes: "Axes", row: Row) -> None:
    picture = row["picture"]
    (top, bottom), (left, right) = picture["window"]
    shades = np.frombuffer(zlib.decompress(base64.b64decode(picture["shades"])), np.uint8)
    shades = shades.reshape(picture["height"], -1)
    # The faintest nonzeros must still show beside the lines.
    shades = np.where(shades > 0, shades + 2, 0)
    place = (left, right, bottom, top)
    axes.imshow(shades, "Greys", vmin=0, vmax=SHADES + 1, extent=place, aspect="auto", interpolation="none")
    lines: list[tuple[float, float]] = []
    for downs, acrosses in picture["grids"]:
        ends = [((acrosses[0], down), (acrosses[-1], down)) for down in downs]
        ends += [((across, downs[0]), (across, downs[-1])) for across in acrosses]
        lines += [point for pair in ends for point in (*pair, (math.nan, math.nan))]
    axes.plot(*np.reshape(lines, (-1, 2)).T, color="tab:red", linewidth=0.6, clip_on=False)
    extents = [row["extents"][AXES.index(axis)] for axis in picture["axes"]]
    part = "" if [bottom - top, right - left] == extents else "part of "
    name = row["matrix"] if len(row["matrix"]) <= _LONGEST_NAME else f"{row['matrix'][: _LONGEST_NAME - 1]}…"
    axes.set_title(f"{name}: {part}{picture['tensor']}", fontsize="medium", parse_math=False)
    axes.set(xticks=[left, right], yticks=[top, bottom], xlim=(left, right), ylim=(bottom, top))
    axes.set_ylabel(picture["axes"][0], rotation=0, labelpad=-12)
    axes.set_xlabel(picture["axes"][1], labelpad=-8)
    axes.set_box_aspect(1)
    axes.grid(False)
