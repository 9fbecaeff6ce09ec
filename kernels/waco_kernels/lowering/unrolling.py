"""Loops that are written out: one copy of the body for each iteration, or for each vector of them."""

from dataclasses import replace

from waco_kernels.levels.masked import Masked
from waco_kernels.levels.numbers import Number, add
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.schedule.value import LANES, MASK, Axis, Loop


def pieces(length: int, vector: int, overlap: bool = False) -> list[tuple[int, int]]:
    """Cover a length with vectors whose sizes are powers of two, as (start, lanes), with no masks.

    Where computing an element twice does no harm, the last vector overlaps the one before it.
    """
    found: list[tuple[int, int]] = []
    start = 0
    while start < length:
        left = length - start
        lanes = min(vector, 1 << (left.bit_length() - 1))
        if overlap and lanes < left < vector and 2 * lanes <= length:
            return [*found, (length - 2 * lanes, 2 * lanes)]
        found.append((start, lanes))
        start += lanes
    return found


def walks_stored(scope: Scope, loop: Loop) -> bool:
    """Whether the loop steps through a level's stored positions, and so meets only what is present."""
    level = scope.nest.walked.get(loop.axis)
    return level is not None and scope.nest.part.levels[level].kind not in "UM"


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
        elif not walks_stored(scope, loop) or not set(axes) <= set(stored[: nest.walked[loop.axis] + 1]):
            found.append(index)
    return found


def spread(scope: Scope, loop: Loop, points: list[Point], in_tile: bool, stored: bool = True) -> list[Point]:
    """The copies that a static loop makes of each point. Unless `stored`, masks leave none out."""
    nest, axis = scope.nest, loop.axis
    dense = axis.index in nest.expression.dense_indices
    masked = stored and nest.part.levels[-1].kind == "M" and nest.part.levels[-1].axis == axis
    copies = []
    for point in points:
        length = point.tails.get(axis.index, nest.extent(axis))
        overlap = dense and nest.direct and nest.is_output(axis)
        for start, lanes in pieces(length, scope.vector if loop.role == LANES else 1, overlap):
            copy = replace(point.bind(axis, Number(start, step=int(lanes > 1))), lanes=lanes)
            if in_tile and nest.is_output(axis):
                copy = replace(copy, cell=(*copy.cell, start))
            if not masked or loop.role == LANES:
                overrun = may_overrun(scope, loop, copy) if stored or dense else [axis.index]
                copy = replace(copy, loose=copy.loose.union(overrun))
            present = _present(scope, copy, start) if masked else copy
            if present is not None:
                copies.append(present)
    return copies


def _present(scope: Scope, point: Point, start: int) -> Point | None:
    """The point at its place in the masked level, or None if the mask is known to lack it."""
    last, below = len(scope.nest.part.levels), (1 << start) - 1
    case = point.axes.get(Axis(scope.nest.row, MASK))
    if case is not None:
        mask = int(case.base)
        position = Number(add(point.cursor, (mask & below).bit_count()))
        return replace(point, resolved=last, position=position) if mask >> start & 1 else None
    bits = f"{Masked.masks(scope.stored(last - 1))}[{point.position.base}]"
    position = Number(add(point.cursor, f"bits_set({bits} & {below}u)" if start else 0))
    return replace(
        point, resolved=last, position=position, present=f"{bits} >> {start} & {(1 << point.lanes) - 1}"
    )
