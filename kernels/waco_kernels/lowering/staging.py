"""Bringing dense operands close before they are needed: copied panels and prefetches."""

from typing import NamedTuple

import numpy as np

from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.program import SHARE, Assign, Copy, Prefetch, Turn
from waco_kernels.ir.types import Scalar
from waco_kernels.ir.values import Integer, Operator, Variable, smaller
from waco_kernels.lowering.generality import last_cover
from waco_kernels.lowering.reading import coordinate_place, flatten, locate, pooled_place
from waco_kernels.lowering.scope import LINE, Point, Scope
from waco_kernels.notation.tree import Access, accesses
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import INNER, MIRRORED, OUTER, Axis

_MOST_LINES = 16
_AHEAD = 384  # Stored positions.
_FRESH_AHEAD = 2  # Rows.


class Wanted(NamedTuple):
    """The dense rows that these indices choose at a point."""

    point: Point
    named: set[str]


def row_reads(nest: Nest) -> list[Access]:
    """Accesses that read a dense row chosen by one of a nonzero's coordinates."""
    expression = nest.expression
    return [
        access
        for access in dict.fromkeys(each for factor in expression.factors for each in accesses(factor))
        if len(access.indices) == 2
        and access.indices[0] in expression.sparse.indices
        and access.indices[1] in expression.dense_indices
    ]


def copied(nest: Nest) -> list[Access]:
    index = nest.part.loops[0].axis.index
    reads = row_reads(nest) if nest.part.copy else []
    if nest.window_level:  # Which takes the place of a column-major operand's panel.
        reads = [each for each in reads if each.name not in nest.turned.operands]
    return [access for access in reads if access.indices[0] != nest.row and access.indices[1] == index]


def copy_panels(scope: Scope, point: Point) -> None:
    """Make one block of columns contiguous, so that its rows don't crowd into a few sets of the cache."""
    code = scope.code
    for number, access in enumerate(copied(scope.nest)):
        rows, index = access.indices
        split, source = scope.split(index), scope.operand(access.name)
        start = SHARE * scope.whole_lines(scope.size(rows) * split)
        panel = code.carve("panel", source.element, scope.scratch(Field.PANEL, number), start)
        scope.panels[access] = panel
        if access.name in scope.nest.turned.operands:
            length = scope.size(rows)
            corner = source.at(point.axes[Axis(index, OUTER)].base * split * length)
            code.add(Turn(panel.at(0), split, corner, length, scope.block(point, index), length))
            continue
        with code.count("row", 0, scope.size(rows)) as row:
            origin = flatten([row, point.axes[Axis(index, OUTER)].base * split], [scope.size(index)])
            code.add(Copy(panel.at(row * split), source.at(origin), scope.block(point, index)))


def copy_blocks(scope: Scope, point: Point) -> None:
    """Of each panel, only the rows that one block of the sparse operand reads, which then stay in L1."""
    code = scope.code
    for number, access in enumerate(copied(scope.nest)):
        rows, index = access.indices
        split, source = scope.split(index), scope.operand(access.name)
        start = SHARE * scope.whole_lines(scope.size(rows) * split)
        block = code.carve("block", source.element, scope.scratch(Field.PANEL, number), start)
        scope.panels[access] = block
        first = code.integer("first", point.axes[Axis(rows, OUTER)].base * scope.split(rows))
        with code.count("row", 0, smaller(scope.split(rows), scope.size(rows) - first)) as row:
            origin = flatten([first + row, point.axes[Axis(index, OUTER)].base * split], [scope.size(index)])
            code.add(Copy(block.at(row * split), source.at(origin), scope.block(point, index)))


def upcoming(scope: Scope, point: Point, level: int, position: Integer) -> Wanted:
    """The dense rows that the nonzero some positions ahead will read. `point` is at its parent."""
    nest, levels = scope.nest, scope.nest.part.levels
    distance = scope.number(Field.PREFETCH) if scope.general.prefetch else nest.part.prefetch
    parent, ahead, named = point.position, Number(position + distance), set()
    for number in range(level, len(levels)):
        if number > level and not levels[number].traits.singleton:
            break
        if (coordinate := levels[number].traits.coordinate(scope.stored(number), parent, ahead)) is not None:
            point = point.bind(levels[number].axis, coordinate)
            named.add(levels[number].axis.index)
        parent = ahead
    return Wanted(point, named - {nest.row})


def is_paced(nest: Nest) -> bool:
    """Whether rows are prefetched a block at a time, by the loop over the blocks of the dense index.

    A burst of a whole row's lines fills the queue of misses, and the multiply-adds wait behind it.
    """
    blocks = [
        nest.depths[Axis(index, OUTER)] for index in nest.expression.dense_indices if index in nest.splits
    ]
    return nest.part.paced and len(blocks) == 1 and blocks[0] > nest.resolved_at[-1]


def next_row(scope: Scope, point: Point, turn: Variable | None) -> Wanted:
    """A row soon after this one, or else the next tile's rows in turn."""
    nest, row = scope.nest, Axis(scope.nest.row)
    if row in point.axes:
        ahead = point.axes[row].base + (2 if nest.row_granule else 1)  # A listed row has no head start.
        return Wanted(point.bind(row, Number(ahead)), {row.index})
    if turn is None:
        return Wanted(point, set())
    scope.code.add(Assign(turn, 1, Operator.ADD))
    tile, within = nest.axes_of(row.index)
    point = point.bind(tile, Number(point.axes[tile].base + 1))
    return Wanted(point.bind(within, Number(turn % nest.splits[row.index])), {row.index})


def prefetch_fresh(scope: Scope, point: Point) -> None:
    """Ask for this block of the dense rows that a coming slice of rows is the first to read for a while."""
    nest, slices = scope.nest, scope.nest.part.levels[0].axis
    (index,) = set(nest.expression.sparse.indices) - {nest.row}
    pointers, columns = (
        scope.code.buffer_parameter(Argument(Field.FRESH, 0, name), f"fresh {name}", element)
        for name, element in (("pointers", Scalar.INT32), ("coordinates", Scalar.UINT32))
    )
    coming = point.axes[slices].base + (1 if slices.kind == OUTER else _FRESH_AHEAD)
    with scope.code.count("fresh", pointers[coming], pointers[coming + 1]) as at:
        prefetch_rows(scope, point.bind(Axis(index), Number(columns[at])), {index})


def prefetch_stored(scope: Scope, point: Point) -> None:
    """Ask for each line of the values and coordinates some way ahead, which gathers leave no room to do."""
    part, position = scope.nest.part, point.position.base
    values = scope.array(Field.VALUES, scope.arithmetic.stored)
    wanted = [] if part.values else [values.at(position + _AHEAD)]
    if part.values == MIRRORED:  # Each diagonal is a stream of its own, which moves one run for each slice.
        wanted.append(values.at(pooled_place(scope, point) + 2 * part.run))
    for number, level in enumerate(part.levels):
        if level.traits.singleton:
            place = coordinate_place(scope, point.position).base
            wanted.append(scope.stored(number).coordinates.at(place + _AHEAD))
    lane = point.axes[part.loops[-1].axis].base
    for address in wanted:
        if lane * np.dtype(address.buffer.element).itemsize % LINE == 0:
            scope.code.add(Prefetch(address, 1))


def prefetch_next_row(scope: Scope, point: Point) -> None:
    """Rows in a listed order jump about in the operands, where the hardware can't foresee them."""
    row = Axis(scope.nest.row)
    if not is_paced(scope.nest):
        prefetch_rows(scope, point.bind(row, Number(point.axes[row].base + 2)), {row.index})


def prefetch_rows(scope: Scope, point: Point, named: set[str]) -> None:
    for access in row_reads(scope.nest):
        rows, index = access.indices
        if rows not in named or not scope.knows(point, rows):
            continue
        in_block = Axis(index, OUTER) in point.axes
        start = point.bind(Axis(index, INNER) if in_block else Axis(index), Number(0))
        array, coordinates, sizes = locate(scope, access, start)
        address = array.at(flatten([each.base for each in coordinates], sizes))
        columns = scope.block(point, index) if in_block else scope.size(index)
        if not isinstance(columns, int):
            cover = last_cover(scope.nest, scope.vector)
            columns = cover.lanes * cover.vectors
            if not in_block and index in scope.nest.splits:
                columns += whole_blocks(scope.nest) * scope.nest.splits[index]
        lines = -(-columns * scope.nest.problem.dtype.itemsize // LINE)
        scope.code.add(Prefetch(address, min(_MOST_LINES, lines)))


def whole_blocks(nest: Nest) -> int:
    """Those of the one dense index, as far as code depends on them: whether any, or how many to fetch."""
    (index,) = nest.expression.dense_indices
    if index not in nest.splits:
        return 0
    split, most, depth = nest.splits[index], 1, nest.depths[Axis(index, OUTER)]
    walks = [level for level in nest.part.levels if level.traits.walkable and nest.depths[level.axis] < depth]
    by_row = nest.row_granule == 1 and any(access.indices[0] == nest.row for access in row_reads(nest))
    if by_row or (nest.part.prefetch and walks):
        most = -(-_MOST_LINES * LINE // (split * nest.problem.dtype.itemsize))
    return min(most, nest.sizes[index] // split)
