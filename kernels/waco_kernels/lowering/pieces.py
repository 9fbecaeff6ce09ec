"""A panel of results that is summed in contiguous scratch memory, one block of sparse columns at a time.

Rows of a wide operand lie a multiple of a page apart, or nearly so, and crowd into a few sets of the cache.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.program import SHARE, Fill, Prefetch
from waco_kernels.lowering.finishing import panel_offset, store_results
from waco_kernels.lowering.reading import load
from waco_kernels.lowering.scope import LINE, Point, Scope
from waco_kernels.lowering.unrolling import spread
from waco_kernels.schedule.value import Axis


@contextmanager
def summed_apart(scope: Scope, point: Point) -> Iterator[None]:
    """The loops inside add to a cleared panel, which then becomes the point's block of the output."""
    nest, code, lanes = scope.nest, scope.code, scope.nest.part.loops[-1]
    length = scope.size(nest.row) * scope.split(lanes.axis.index)
    start = SHARE * scope.whole_lines(length)
    panel = scope.mine = code.carve("sums", scope.arithmetic.summed, scope.scratch(Field.PRIVATE), start)
    code.add(Fill(panel.at(0), length, scope.arithmetic.identity()))
    yield
    scope.mine, scope.listed_rows = None, False
    with code.count(nest.row, 0, scope.size(nest.row)) as row:
        points = spread(scope, lanes, [point.bind(Axis(nest.row), Number(row))], in_tile=False)
        sums = [load(scope, panel.at(panel_offset(scope, each)), each.lanes) for each in points]
        store_results(scope, [(each, code.let("total", one)) for each, one in zip(points, sums, strict=True)])
    scope.listed_rows = True


def prefetch_sums(scope: Scope, outputs: list[Point]) -> None:
    """The rows of a slice lie anywhere in the panel, and are needed only when its loop ends."""
    assert scope.mine is not None
    for point in outputs:
        column = point.axes[scope.nest.part.loops[-1].axis].base
        if column * scope.nest.problem.dtype.itemsize % LINE == 0:
            scope.code.add(Prefetch(scope.mine.at(panel_offset(scope, point)), 1))
