"""A part's loop nest: walk or search each level, multiply at the bottom, and sum in registers."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass, replace

from waco_kernels.ir.numbers import Number
from waco_kernels.ir.program import Assign
from waco_kernels.ir.values import Binary, BitCount, Blank, Integer, Operator, Value, Variable, less, smaller
from waco_kernels.lowering import ranges, staging, turning
from waco_kernels.lowering.dots import by_vector, in_trees, loading_once, viewed_rows
from waco_kernels.lowering.finishing import flush_tile
from waco_kernels.lowering.pieces import prefetch_sums, summed_apart
from waco_kernels.lowering.reading import coordinate_place, multiply
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.lowering.shuffling import Shuffled, in_word
from waco_kernels.lowering.tile import Tile
from waco_kernels.lowering.unrolling import known_mask, may_overrun, pieces, spread, thriftily, walks_stored
from waco_kernels.notation.tree import Divisor, Node, indices_of
from waco_kernels.schedule.value import INNER, LANES, MASK, OUTER, SERIAL, SLOT, UNROLLED, WINDOW, Axis, Loop


@dataclass(frozen=True)
class _Descent:
    """The state on the way in: the loops opened so far, and the copies of the body that run together."""

    scope: Scope
    points: list[Point]
    factors: tuple[Node, ...]
    depth: int = 0
    tile: Tile | None = None
    wanted: tuple[staging.Wanted, ...] = ()  # What the loop over a dense index's blocks is to prefetch.
    turn: Variable | None = None  # Counts the steps through a tile of rows.


def lower_loops(scope: Scope) -> None:
    _descend(_Descent(scope, [Point()], scope.nest.expression.factors))


def _descend(state: _Descent) -> None:
    scope, nest = state.scope, state.scope.nest
    if not state.points:
        return
    if state.tile is None and state.depth == nest.tile_depth:
        if nest.part.fresh:
            staging.prefetch_fresh(scope, state.points[0])
        flush_tile(scope, in_trees(scope, _sum_in_tile(state)))
    elif state.depth == len(nest.part.loops):
        _multiply_out(state)
    elif hoisted := _hoistable(state):
        assert state.tile is not None
        rest = tuple(factor for factor in state.factors if factor not in hoisted)
        totals = _sum_in_tile(replace(state, factors=rest))
        state.tile.add([(point.cell, multiply(scope, total, hoisted, point)) for point, total in totals])
    else:
        loop = nest.part.loops[state.depth]
        if loop.axis.kind == MASK:
            if staging.is_paced(nest) and Axis(nest.row, OUTER) in state.points[0].axes:
                state = replace(state, turn=scope.code.let("turn", 0))
            for mask in range(1, nest.extent(loop.axis)):
                _enter(state, [point.bind(loop.axis, Number(mask)) for point in state.points])
        elif loop.static:
            _enter(state, spread(scope, loop, state.points, state.tile is not None))
        elif walks_stored(scope, loop):
            _walk(state, loop, nest.walked[loop.axis])
        elif _opens_dense_blocks(state, loop):
            with viewed_rows(scope, loop.axis.index, state.points, state.wanted):
                _count_blocks(state, loop)
        else:
            _count(state, loop)


def _sum_in_tile(state: _Descent) -> list[tuple[Point, Value]]:
    """Run the remaining loops into fresh accumulators, and return each output's point with its sum."""
    scope, points = state.scope, state.points
    if state.tile is None:
        points = [replace(point, cell=(number,)) for number, point in enumerate(points)]
    outputs = points
    for loop in scope.nest.part.loops[state.depth :]:
        if scope.nest.is_output(loop.axis):
            outputs = spread(scope, loop, outputs, in_tile=True, stored=False)
    if scope.nest.in_pieces and state.tile is None:
        prefetch_sums(scope, outputs)
    # A segment's sum is short, and overlaps with the next segment's.
    tile = Tile(
        scope, len(outputs), short=state.tile is not None and scope.nest.part.loops[state.depth].static
    )
    _descend(replace(state, points=points, tile=tile))
    return [(point, tile.total(point.cell, point.lanes)) for point in outputs]


def _hoistable(state: _Descent) -> list[Node]:
    """The factors that no remaining sum changes, so that they can multiply the sum instead of each term."""
    scope, nest = state.scope, state.scope.nest
    if not nest.part.hoist or state.tile is None or len(state.points) > 1 or nest.expression.sparse_output:
        return []
    loop = nest.part.loops[state.depth]
    if (loop.static and loop.axis.kind != SLOT) or any(isinstance(each, Divisor) for each in state.factors):
        return []
    return [
        factor
        for factor in state.factors
        if all(
            scope.knows(state.points[0], each) or not nest.expression.is_summed(each)
            for each in indices_of(factor)
        )
    ]


def _multiply_out(state: _Descent) -> None:
    scope, nest = state.scope, state.scope.nest
    assert state.tile is not None
    terms, stored = [], Shuffled(scope, state.points)
    for point in by_vector(scope, thriftily(scope, state.points)):
        if nest.part.ahead:
            staging.prefetch_stored(scope, point)
        # In a sparse result, the stored value multiplies the finished sum.
        value = None if nest.expression.sparse_output else stored.value(point)
        term = multiply(scope, value, state.factors, point)
        if point.repeated != 0:  # Replaced and not multiplied away, since zero times an infinity is a NaN.
            term = Blank(term.type, term, point.repeated, scope.arithmetic.reduction.identity)
        terms.append((point.cell, term))
    state.tile.add(loading_once(scope, terms))


def _enter(state: _Descent, points: list[Point]) -> None:
    """Inside a loop: find the position in every level that now can be, skipping what is absent or outside."""
    scope, nest = state.scope, state.scope.nest
    loop = nest.part.loops[state.depth]
    if not points:
        return
    with ExitStack() as guards:
        for index in () if loop.static else may_overrun(scope, loop, points[0]):
            if loop.jammed:
                points = [replace(point, loose=point.loose | {index}) for point in points]
            elif not _stops_at_edge(scope, loop, index):
                inside = Binary(Operator.WITHIN, scope.rank(points[0], index).base, scope.limit(index))
                guards.enter_context(scope.code.when(inside))
        for number in range(points[0].resolved, len(nest.part.levels)):
            if nest.resolved_at[number] > state.depth:
                break
            points = _resolve(scope, number, points, guards)
        _descend(replace(state, points=points, depth=state.depth + 1))


def _resolve(scope: Scope, number: int, points: list[Point], guards: ExitStack) -> list[Point]:
    level, stored = scope.nest.part.levels[number], scope.stored(number)
    kind, resolved = level.traits, []
    found: dict[Number, Number] = {}
    for point in points:
        position = kind.locate(stored, point.position, point.axes.get(level.axis))
        if kind.walkable:  # So it was searched, and may lack the coordinate.
            if position not in found:
                found[position] = Number(scope.code.integer("found", position.base))
                guards.enter_context(scope.code.when(less(-1, found[position].base)))
            position = found[position]
        place = coordinate_place(scope, position) if kind.singleton else position
        if kind.singleton and (coordinate := kind.coordinate(stored, point.position, place)):
            point = point.bind(level.axis, in_word(scope, coordinate) if len(points) > 1 else coordinate)
        resolved.append(replace(point, resolved=number + 1, position=position))
    return resolved


def _stops_at_edge(scope: Scope, loop: Loop, index: str) -> bool:
    """Whether the loop's own end keeps the index inside, with no test in its body."""
    nest = scope.nest
    outer, inner = nest.axes_of(index)
    if loop.axis != inner or outer.kind not in (OUTER, WINDOW) or walks_stored(scope, loop):
        return False
    return index in nest.expression.dense_indices or loop.role == SERIAL


def _count(state: _Descent, loop: Loop) -> None:
    """A loop over every coordinate of its axis."""
    scope, nest, axis, first = state.scope, state.scope.nest, loop.axis, state.points[0]
    end = extent = scope.extent(axis)
    in_block = axis.kind == INNER and nest.axes_of(axis.index)[0] in first.axes
    if in_block and _stops_at_edge(scope, loop, axis.index):
        if axis.index in nest.expression.dense_indices:
            end = scope.block(first, axis.index)
        else:
            start = scope.rank(first.bind(axis, Number(0)), axis.index).base
            end = smaller(extent, scope.limit(axis.index) - start)
    # A shorter last block would change hands among the threads if they divided its own length.
    steady = end if loop.role == SERIAL else extent
    with (
        ranges.stretches(scope, loop, 0, steady) as (begin, stop),
        turning.bands(scope, loop, first, begin, stop if steady == end else smaller(stop, end)) as band,
        scope.code.count(str(axis), *band) as coordinate,
    ):
        points = [point.bind(axis, Number(coordinate)) for point in state.points]
        if axis == Axis(nest.row) and nest.row_granule == 1:
            staging.prefetch_next_row(scope, points[0])
        if nest.in_pieces:
            staging.copy_blocks(scope, points[0])
        _enter(state, points)


def _opens_dense_blocks(state: _Descent, loop: Loop) -> bool:
    index = loop.axis.index
    dense = index in state.scope.nest.expression.dense_indices
    return dense and loop.axis.kind == OUTER and Axis(index, INNER) not in state.points[0].axes


def _count_blocks(state: _Descent, loop: Loop) -> None:
    """The last block of a dense index, if it is shorter, gets code of its own with fewer vectors."""
    scope, code, index = state.scope, state.scope.code, loop.axis.index
    split = scope.nest.splits[index]
    has_whole, has_tail = map(bool, divmod(scope.nest.sizes[index], split))
    whole = scope.size(index) // split

    def block(number: Integer, is_tail: bool) -> None:
        points = [point.bind(loop.axis, Number(number)) for point in state.points]
        if is_tail:
            points = [replace(point, tails=point.tails | {index}) for point in points]
        if state.depth == 0 and not scope.nest.in_pieces:
            staging.copy_panels(scope, points[0])
        for ahead, named in state.wanted:
            ahead = replace(ahead.bind(loop.axis, Number(number)), tails=points[0].tails)
            staging.prefetch_rows(scope, ahead, named)
        with summed_apart(scope, points[0]) if scope.nest.in_pieces else ExitStack():
            _enter(state, points)

    if not ranges.is_divided(scope, loop):
        if has_whole:
            with code.count(str(loop.axis), 0, whole) as number:
                block(number, is_tail=False)
        if has_tail:
            block(whole, is_tail=True)
        return
    with (
        ranges.stretches(scope, loop, 0, whole + has_tail) as stretch,
        code.count(str(loop.axis), *stretch) as number,
    ):
        if has_whole and has_tail:
            with code.when(less(number, whole)):
                block(number, is_tail=False)
            with code.otherwise():
                block(number, is_tail=True)
        elif has_whole or has_tail:
            block(number, has_tail)


def _walk(state: _Descent, loop: Loop, level: int) -> None:
    """A loop over the stored positions under the current one."""
    scope, nest, code = state.scope, state.scope.nest, state.scope.code
    kind, stored, first = nest.part.levels[level].traits, scope.stored(level), state.points[0]
    masked = level + 2 == len(nest.part.levels) and nest.part.levels[-1].traits.masked
    mask = known_mask(scope, first)
    paced = staging.is_paced(nest) and (masked or nest.resolved_at[level] == nest.resolved_at[-1])

    def body(at: Variable, count: int, cursor: Variable | None) -> None:
        points, coordinate = [], None
        wanted = [staging.next_row(scope, first, state.turn)] if paced else []
        for offset, lanes, _ in pieces(count, scope.vector if loop.role == LANES else 1):
            position = Number(at + offset, step=int(lanes > 1))
            coordinate = kind.coordinate(stored, first.position, position)
            if coordinate is not None and not coordinate.varies:
                coordinate = in_word(scope, coordinate) if count > 1 else coordinate
                coordinate = Number(code.integer(str(loop.axis), coordinate.base))
            if nest.part.prefetch and lanes == 1:
                wanted.append(staging.upcoming(scope, first, level, position.base))
                if not paced:
                    staging.prefetch_rows(scope, *wanted.pop())
            own = cursor and cursor + offset * (mask or 0).bit_count()
            for point in state.points:
                point = replace(point, resolved=level + 1, position=position, lanes=lanes, cursor=own)
                points.append(point if coordinate is None else point.bind(loop.axis, coordinate))
        with ExitStack() as guard:
            if coordinate is not None and ranges.owns_by_coordinate(scope, loop):
                guard.enter_context(code.when(ranges.ownership(scope, coordinate.base)))
            _enter(replace(state, wanted=tuple(wanted)), points)
        if cursor:
            taken = BitCount(scope.stored(level + 1).masks[at]) if mask is None else count * mask.bit_count()
            code.add(Assign(cursor, taken, Operator.ADD))

    def leftover(least: int, most: int) -> None:
        """Bisect to the code for just as many positions as are left."""
        if least == most:
            body(at, least, cursor)
            return
        with code.when(less(end - at, middle := (least + most + 1) // 2)):
            leftover(least, middle - 1)
        with code.otherwise():
            leftover(middle, most)

    with ranges.stretches(scope, loop, *kind.walk(stored, first.position.base)) as (begin, end):
        at, end = code.let("position", begin), code.integer("end", end)
        # A masked level's positions follow one another, so only its first pointer is read.
        cursor = code.let("cursor", scope.stored(level + 1).pointers[at]) if masked else None
        if loop.count:
            with code.advance(at, end - (loop.count - 1), loop.count):
                body(at, loop.count, cursor)
        if nest.part.together and loop.count and loop.role == UNROLLED:
            with code.when(less(at, end)):
                leftover(1, loop.count - 1)
        else:
            with code.advance(at, end):
                body(at, 1, cursor)
