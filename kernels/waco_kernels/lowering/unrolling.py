"""Loops that are written out: one copy of the body for each iteration, or for each vector of them."""

from dataclasses import replace
from typing import NamedTuple

from waco_kernels.ir.numbers import Number
from waco_kernels.ir.values import BitCount, Integer
from waco_kernels.lowering.generality import last_cover, may_repeat
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.schedule.value import INNER, LANES, MASK, Axis, Loop


class Piece(NamedTuple):
    start: Integer
    lanes: int
    repeated: Integer = 0  # Lanes at its start that the piece before has too, where that matters.


def pieces(length: int, vector: int, overlap: bool = False) -> list[Piece]:
    """Cover a length with vectors whose sizes are powers of two, with no masks.

    Where computing an element twice does no harm, the last vector overlaps the one before it.
    """
    found: list[Piece] = []
    start = 0
    while start < length:
        left = length - start
        lanes = min(vector, 1 << (left.bit_length() - 1))
        if overlap and lanes < left < vector and 2 * lanes <= length:
            return [*found, Piece(length - 2 * lanes, 2 * lanes)]
        found.append(Piece(start, lanes))
        start += lanes
    return found


def _pieces_of(scope: Scope, loop: Loop, point: Point) -> list[Piece]:
    nest, index, vector = scope.nest, loop.axis.index, scope.vector if loop.role == LANES else 1
    if index not in nest.expression.dense_indices:
        extent = nest.extent(loop.axis)
        return pieces(extent, min(vector, extent // (nest.part.bundle or 1)))
    length, harmless = scope.block(point, index), may_repeat(nest, index)
    if isinstance(length, int):
        return pieces(length, vector, overlap=harmless)
    lanes, count, exact = last_cover(nest, vector)
    found = [Piece(number * lanes, lanes) for number in range(count)]
    if not exact:
        found[-1] = Piece(length - lanes, lanes, 0 if harmless else count * lanes - length)
    return found


def walks_stored(scope: Scope, loop: Loop) -> bool:
    """Whether the loop steps through a level's stored positions, and so meets only what is present."""
    level = scope.nest.walked.get(loop.axis)
    return level is not None and scope.nest.part.levels[level].traits.walkable


def may_overrun(scope: Scope, loop: Loop, point: Point) -> list[str]:
    """The indices that this loop completes, if a block at the edge can take them outside the operands."""
    nest = scope.nest
    stored, found = [level.axis for level in nest.part.levels], []
    for index in nest.expression.indices:
        axes = nest.axes_of(index)
        if len(axes) == 1 or loop.axis not in axes or not scope.knows(point, index):
            continue
        if index in nest.expression.dense_indices:
            if not loop.static and nest.sizes[index] % nest.splits[index]:
                found.append(index)
        elif nest.within_edges:
            continue
        elif not walks_stored(scope, loop) or not set(axes) <= set(stored[: nest.walked[loop.axis] + 1]):
            found.append(index)
    return found


def spread(scope: Scope, loop: Loop, points: list[Point], in_tile: bool, stored: bool = True) -> list[Point]:
    """The copies that a static loop makes of each point. Unless `stored`, masks leave none out."""
    nest, axis, last = scope.nest, loop.axis, scope.nest.part.levels[-1]
    dense = axis.index in nest.expression.dense_indices
    masked = stored and last.traits.masked and last.axis == axis
    copies = []
    for point in points:
        for number, (start, lanes, repeated) in enumerate(_pieces_of(scope, loop, point)):
            copy = replace(
                point.bind(axis, Number(start, step=int(lanes > 1))), lanes=lanes, repeated=repeated
            )
            if in_tile and nest.is_output(axis):
                copy = replace(copy, cell=(*copy.cell, number))
            if not masked or loop.role == LANES:
                overrun = (
                    may_overrun(scope, loop, copy) if stored or dense or nest.within_edges else [axis.index]
                )
                copy = replace(copy, loose=copy.loose.union(overrun))
            present = _present(scope, copy, start) if masked else copy
            if present is not None:
                copies.append(present)
    return copies


def thriftily(scope: Scope, points: list[Point]) -> list[Point]:
    """The copies in the order that keeps the fewest registers busy beside their sums.

    Rows that share a column multiply each of their values by each of its vectors, so one of the two sets
    stays in registers while the other passes. The smaller should stay.
    """
    nest, last = scope.nest, scope.nest.part.levels[-1]
    shared = last.axis == Axis(nest.row, INNER) and Axis(nest.part.levels[-2].axis.index) in nest.depths
    shared |= nest.part.bundle == nest.splits.get(nest.row)
    lanes = nest.part.loops[-1]
    if not shared or not lanes.static or lanes.axis.index not in nest.expression.dense_indices:
        return points
    rows, vectors = {point.cell[:-1] for point in points}, {point.cell[-1:] for point in points}
    if not nest.is_output(lanes.axis) or len(rows) >= len(vectors):
        return points
    size = len(rows) * len(vectors)
    tiles = (points[start : start + size] for start in range(0, len(points), size))
    return [point for tile in tiles for point in sorted(tile, key=lambda each: each.cell[-1])]


def known_mask(scope: Scope, point: Point) -> int | None:
    """Which rows are present, where the code has a case for each set of them."""
    case = point.axes.get(Axis(scope.nest.row, MASK))
    return case.base if case is not None and isinstance(case.base, int) else None


def _present(scope: Scope, point: Point, start: Integer) -> Point | None:
    """The point at its place in the masked level, or None if the mask is known to lack it."""
    assert isinstance(start, int) and point.cursor is not None
    last, below = len(scope.nest.part.levels), (1 << start) - 1
    if (mask := known_mask(scope, point)) is not None:
        position = Number(point.cursor + (mask & below).bit_count())
        return replace(point, resolved=last, position=position) if mask >> start & 1 else None
    bits = scope.stored(last - 1).masks[point.position.base]
    position = Number(point.cursor + (BitCount(bits & below) if start else 0))
    return replace(point, resolved=last, position=position, present=bits >> start & (1 << point.lanes) - 1)
