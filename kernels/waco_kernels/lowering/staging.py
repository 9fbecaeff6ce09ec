"""Bringing dense operands close before they are needed: copied panels and prefetches."""

from waco_kernels.levels import KINDS
from waco_kernels.levels.numbers import Integer, Number, add, times
from waco_kernels.lowering.reading import flatten, locate
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.notation.tree import Access, accesses
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import INNER, OUTER, Axis

_LINE = 64
_MOST_LINES = 16


def _row_reads(nest: Nest) -> list[Access]:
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
    reads = _row_reads(nest) if nest.part.copy else []
    return [access for access in reads if access.indices[0] != nest.row and access.indices[1] == index]


def copy_panels(scope: Scope, block: Integer, columns: int) -> None:
    """Make one block of columns contiguous, so that its rows don't crowd into a few sets of the cache."""
    code = scope.code
    for number, access in enumerate(copied(scope.nest)):
        rows, index = access.indices
        split, source = scope.split(index), scope.operand(access.name)
        length = f"whole_lines({times(scope.size(rows), split)})"
        start = f"(real *)({scope.scratch()} + {scope.number(f'panel{number}')}) + share * {length}"
        scope.panels[access] = panel = code.let("real *restrict", "panel", start)
        with code.count("row", 0, scope.size(rows)) as row:
            origin = add(source, flatten([row, times(block, split)], [scope.size(index)]))
            code.do(f"copy_reals({add(panel, times(row, split))}, {origin}, {columns})")


def prefetch(scope: Scope, point: Point, level: int, position: Integer) -> None:
    """Ask for the dense rows that the nonzero some positions ahead will read."""
    nest, levels = scope.nest, scope.nest.part.levels
    ahead, named = Number(add(position, nest.part.prefetch)), set()
    for number in range(level, len(levels)):
        if number > level and levels[number].kind != "S":
            break
        if (coordinate := KINDS[levels[number].kind].coordinate(scope.stored(number), ahead)) is not None:
            point = point.bind(levels[number].axis, coordinate)
            named.add(levels[number].axis.index)
    _prefetch_rows(scope, point, named - {nest.row})


def prefetch_next_row(scope: Scope, point: Point) -> None:
    """Rows in a listed order jump about in the operands, where the hardware can't foresee them."""
    row = Axis(scope.nest.row)
    _prefetch_rows(scope, point.bind(row, Number(add(point.axes[row].base, 2))), {row.index})


def _prefetch_rows(scope: Scope, point: Point, named: set[str]) -> None:
    nest = scope.nest
    for access in _row_reads(nest):
        rows, index = access.indices
        if rows not in named or not scope.knows(point, rows):
            continue
        if Axis(index, OUTER) in point.axes:
            columns = point.tails.get(index, nest.splits[index])
            start = point.bind(Axis(index, INNER), Number(0))
        else:
            columns, start = nest.sizes[index], point.bind(Axis(index), Number(0))
        array, coordinates, sizes = locate(scope, access, start)
        lines = min(_MOST_LINES, -(-columns * nest.problem.dtype.itemsize // _LINE))
        scope.code.do(f"prefetch({array}, {flatten([each.base for each in coordinates], sizes)}, {lines})")
