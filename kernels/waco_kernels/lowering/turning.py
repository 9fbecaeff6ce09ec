"""Column-major arrays, transposed into scratch memory so that the loops meet only row-major ones."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import NamedTuple

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.memory import Buffer
from waco_kernels.ir.program import SHARE, Slide, Turn
from waco_kernels.ir.values import Integer, equal, smaller
from waco_kernels.lowering import ranges, staging
from waco_kernels.lowering.scope import LINE, Point, Scope, Turned
from waco_kernels.notation.tree import Access
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import OUTER, Axis, Loop


class Way(Enum):
    BAND = auto()  # Each share holds the rows of its present band.
    WINDOW = auto()  # Each share holds the range of rows that its band's nonzeros name.
    SHARED = auto()  # All share the whole, which they transpose together beforehand.


class Twin(NamedTuple):
    """The row-major copy of an operand or, with no access, of the output."""

    access: Access | None
    along: str  # Its sparse index.
    way: Way


def twins(nest: Nest) -> list[Twin]:
    """Those of a straightened nest, apart from the panels that `staging` copies."""
    if not nest.part.turn:
        return []
    ways, panels = {}, staging.copied(nest)
    if nest.band_loop and not nest.padded:  # Padding would read beyond a band.
        ways[nest.band_loop.axis.index] = Way.BAND
    if nest.window_level:
        ways[nest.part.levels[nest.window_level].axis.index] = Way.WINDOW
    found = [
        Twin(access, access.indices[0], ways.get(access.indices[0], Way.SHARED))
        for access in dict.fromkeys(nest.expression.dense_accesses)
        if access.name in nest.turned.operands and access not in panels
    ]
    return [*found, Twin(None, nest.row, Way.BAND)] if nest.turned.output else found


def turns_beforehand(nest: Nest) -> bool:
    return any(twin.way == Way.SHARED for twin in twins(nest))


def room(nest: Nest, twin: Twin) -> tuple[int, int]:
    """A twin's elements: so many for each value of its index, and so many more."""
    (dense,) = nest.expression.dense_indices
    stride = nest.splits[dense] if twin.way != Way.SHARED and _in_panels(nest) else nest.sizes[dense]
    if twin.way == Way.BAND:
        return 0, nest.part.turn * stride
    return stride, _header(nest) if twin.way == Way.WINDOW else 0


def _header(nest: Nest) -> int:
    """The elements before a window, where it notes what it holds."""
    return LINE // nest.problem.dtype.itemsize


def _in_panels(nest: Nest) -> bool:
    return nest.band_loop != nest.part.loops[0]


def _carved(scope: Scope, number: int, start: Integer = 0) -> Buffer:
    return scope.code.carve("turned", scope.arithmetic.summed, scope.scratch(Field.TURNED, number), start)


def turn_beforehand(scope: Scope) -> None:
    for number, (access, index, way) in enumerate(twins(scope.nest)):
        if access and way == Way.SHARED:
            length, width = scope.size(index), scope.size(access.indices[1])
            begin, end = (scope.code.integer("row", each) for each in ranges.even_share(scope, 0, length))
            to, source = _carved(scope, number).at(begin * width), scope.operand(access.name).at(begin)
            scope.code.add(Turn(to, width, source, length, width, end - begin))


def open_shared(scope: Scope) -> None:
    for number, (access, _, way) in enumerate(twins(scope.nest)):
        if way == Way.SHARED:
            scope.turned[access] = Turned(_carved(scope, number), 0, in_block=False)


@contextmanager
def bands(scope: Scope, loop: Loop, point: Point, begin: Integer, end: Integer) -> Iterator[ranges.Stretch]:
    """The body runs once for each band of `begin..end`, between the operands' turning and the output's."""
    nest, code = scope.nest, scope.code
    own = {twin: number for number, twin in enumerate(twins(nest)) if twin.way != Way.SHARED}
    if not own or loop != nest.band_loop:
        yield begin, end
        return
    (dense,), in_block = nest.expression.dense_indices, _in_panels(nest)
    stride = nest.splits[dense] if in_block else scope.size(dense)
    width = scope.block(point, dense) if in_block else stride
    column = point.axes[Axis(dense, OUTER)].base * stride if in_block else 0
    height = nest.splits.get(loop.axis.index, 1)
    step, begin, end = nest.part.turn // height, code.integer("begin", begin), code.integer("end", end)
    buffers = {twin: _own_part(scope, twin, number, stride) for twin, number in own.items()}
    with code.count("band", begin, end, step) as band:
        stop, first = code.integer("stop", smaller(band + step, end)), code.integer("first", band * height)
        count = code.integer("count", smaller(stop * height, scope.size(loop.axis.index)) - first)
        for (access, index, way), buffer in buffers.items():
            length, held = scope.size(index), first
            source = scope.operand(access.name).at(column * length) if access else None
            if source and way == Way.WINDOW:
                held, level = code.variable("held"), scope.stored(nest.window_level)
                each = math.prod(nest.extent(one.axis) for one in nest.part.levels[1 : nest.window_level])
                under = level.pointers.at(band * each), (stop - band) * each, level.coordinates.at(0)
                code.add(Slide(held, buffer.at(0), stride, source, length, width, *under, equal(band, begin)))
            elif source:
                code.add(Turn(buffer.at(0), stride, source + first, length, width, count))
            scope.turned[access] = Turned(buffer, held, in_block)
        yield band, stop
        if nest.turned.output:
            length, sums = scope.size(nest.row), scope.turned[None].buffer.at(0)
            code.add(Turn(scope.output().at(column * length + first), length, sums, stride, count, width))


def _own_part(scope: Scope, twin: Twin, number: int, stride: Integer) -> Buffer:
    """As `room` counts it."""
    if twin.way == Way.BAND:
        return _carved(scope, number, SHARE * scope.whole_lines(scope.nest.part.turn * stride))
    header = _header(scope.nest)
    return _carved(
        scope, number, SHARE * scope.whole_lines(scope.size(twin.along) * stride + header) + header
    )
