"""What happens to a sum after its last term: watch for padding gone wrong, apply the epilogue, store."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, reduce

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.program import SHARE, Assign, Fill, Store
from waco_kernels.ir.types import Scalar
from waco_kernels.ir.values import Binary, Integer, Operator, Value, equal, lane_of, less, real, widen
from waco_kernels.lowering.ranges import even_share
from waco_kernels.lowering.reading import evaluate, flatten, in_turned, load, stored_value
from waco_kernels.lowering.scope import LENGTHS, Point, Scope
from waco_kernels.notation.tree import Access, Apply, Constant, Node, Total, indices_of
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import SHARED, Axis


def is_watched(nest: Nest) -> bool:
    """Whether an infinity can give another answer than in CSR. The kernel then reports any sum that isn't
    finite, and the call is redone in plain CSR.

    A padded zero times an infinity is a NaN. And with an infinite factor, it matters whether the terms are
    added before it multiplies them: hoisting changes that, as does a sparse result summed in pieces.
    Shared sums may overflow before a row's factor scales them.
    """
    if nest.part.values == SHARED:
        return True
    return not nest.direct if nest.expression.sparse_output else nest.padded or nest.part.hoist


def needs_finishing(nest: Nest) -> bool:
    left = nest.private or is_watched(nest) or _epilogue(nest) != Total()
    return left and not nest.direct and not nest.in_pieces


def _epilogue(nest: Nest) -> Node:
    """What makes a result of a total. Only the named products, which have no epilogue, do other than sum."""
    expression, length = nest.expression, Access(LENGTHS, (nest.row,))
    if expression.reduction == "mean":
        return Apply("/", (Total(), Apply("max", (length, Constant(1.0)))))
    return Apply("unless_empty", (Total(), length)) if expression.selects else expression.epilogue


def flush_tile(scope: Scope, totals: list[tuple[Point, Value]]) -> None:
    """Move a tile's sums to memory."""
    nest = scope.nest
    together = bool(nest.expression.dense_indices) and not nest.expression.sparse_output
    if together and nest.direct:
        _watch_together(scope, [total for _, total in totals])
    for point, total in totals:
        _flush(scope, point, total, watch=nest.direct and not together)


def store_results(scope: Scope, totals: list[tuple[Point, Value]]) -> None:
    """Make the results of whole sums that lie along the output's rows."""
    _watch_together(scope, [total for _, total in totals])
    for point, total in totals:
        result = widen(evaluate(scope, _epilogue(scope.nest), point, total), point.lanes)
        streams = scope.nest.part.stream and point.lanes == scope.vector
        scope.code.add(Store(scope.output().at(_offset(scope, point)), result, streams))


def panel_offset(scope: Scope, point: Point) -> Integer:
    """In the panel where pieces are summed."""
    row, dense = scope.nest.row, scope.nest.part.loops[-1].axis
    return flatten([scope.coordinate(point, row).base, point.axes[dense].base], [scope.split(dense.index)])


def _watch_together(scope: Scope, totals: list[Value]) -> None:
    """Or each would wait for the one before. If their sum alone overflows, the call is redone for nothing."""
    for lanes in sorted({total.lanes for total in totals}):
        _watch(scope, _added([total for total in totals if total.lanes == lanes]))


def _added(values: list[Value]) -> Value:
    half = len(values) // 2
    return Binary(Operator.ADD, _added(values[:half]), _added(values[half:])) if half else values[0]


def _flush(scope: Scope, point: Point, total: Value, watch: bool) -> None:
    nest, code, sparse = scope.nest, scope.code, scope.nest.expression.sparse_output
    if sparse:
        total = Binary(Operator.MULTIPLY, stored_value(scope, point), total)
    total = code.value("total", widen(total, point.lanes))
    if watch:
        _watch(scope, total)
    # A sparse result needs no test at the edge, since its padding has no origin.
    edges = [index for index in nest.expression.output.indices if index in point.loose and not sparse]

    def inside(each: Point) -> Value:
        tests = [less(scope.rank(each, index).base, scope.limit(index)) for index in edges]
        return reduce(partial(Binary, Operator.AND), tests)

    with code.when(inside(point.in_lane(point.lanes - 1))) if edges else ExitStack():
        if point.lanes == 1 or _is_contiguous(scope, point):
            _write(scope, point, total)
        else:
            with code.count("lane", 0, point.lanes, unroll=True) as lane:
                _write(scope, point.in_lane(lane), lane_of(total, lane))
    if any(scope.rank(point, index).varies for index in edges):
        with (
            code.otherwise(),
            code.count("lane", 0, point.lanes) as lane,
            code.when(inside(point.in_lane(lane))),
        ):
            # A copy, so that only this rare path keeps the vector in memory.
            _write(scope, point.in_lane(lane), lane_of(code.let("spilled", total), lane))


def _places(scope: Scope, point: Point, private: bool) -> tuple[list[Number], list[Integer]]:
    """A private copy has only the part's own rows, in the part's order."""
    place, size = (scope.rank, scope.limit) if private else (scope.coordinate, scope.size)
    indices = scope.nest.expression.output.indices
    return [place(point, index) for index in indices], [size(index) for index in indices[1:]]


def _offset(scope: Scope, point: Point, private: bool = False) -> Integer:
    places, sizes = _places(scope, point, private)
    return flatten([place.base for place in places], sizes)


def _is_contiguous(scope: Scope, point: Point) -> bool:
    if scope.nest.expression.sparse_output:
        return scope.nest.canonical and point.position.consecutive
    *leading, last = _places(scope, point, scope.nest.private)[0]
    return last.consecutive and not any(place.varies for place in leading)


def _write(scope: Scope, point: Point, total: Value) -> None:
    nest, code = scope.nest, scope.code
    with ExitStack() as guard:
        if nest.in_pieces:
            offset = panel_offset(scope, point)
        elif not nest.expression.sparse_output:
            offset = _offset(scope, point, nest.private)
        elif nest.canonical:
            offset = point.position.base
        else:
            offset = code.integer("origin", scope.array(Field.ORIGINS, Scalar.INT32)[point.position.base])
            if nest.padded:
                guard.enter_context(code.when(less(-1, offset)))
        address = (scope.mine or scope.output()).at(offset)
        if None in scope.turned:
            band, places, sizes = in_turned(scope, scope.turned[None], nest.expression.output, point)
            address = band.at(flatten([place.base for place in places], sizes))
        if nest.direct:
            result = widen(evaluate(scope, _epilogue(nest), point, total), point.lanes)
        else:
            result = scope.arithmetic.join(load(scope, address, point.lanes), total)
        streams = nest.direct and nest.part.stream and point.lanes == scope.vector and not nest.turned.output
        code.add(Store(address, result, streams))


def _watch(scope: Scope, total: Value) -> None:
    if is_watched(scope.nest):
        if total.lanes not in scope.probes:
            scope.probes[total.lanes] = scope.code.variable("probe", total.type)
        zero_if_finite = Binary(Operator.MULTIPLY, total, real(total.type.scalar, 0.0))
        scope.code.add(Assign(scope.probes[total.lanes], zero_if_finite, Operator.ADD))


def _private_length(scope: Scope) -> Integer:
    """Elements in one share's copy of the output."""
    cells: Integer = 1
    for index in scope.nest.expression.output.indices:
        cells = cells * scope.limit(index)
    return scope.whole_lines(cells)


def open_private_copy(scope: Scope) -> None:
    length, arithmetic = _private_length(scope), scope.arithmetic
    scope.mine = scope.code.carve("mine", arithmetic.summed, scope.scratch(Field.PRIVATE), SHARE * length)
    scope.code.add(Fill(scope.mine.at(0), length, arithmetic.identity()))


@contextmanager
def _sweep(scope: Scope) -> Iterator[tuple[Point, Integer]]:
    """Visit this share of the part's outputs: a point, and its offset in the output."""
    expression, code = scope.nest.expression, scope.code
    with ExitStack() as loops:
        point = Point()
        if expression.sparse_output:
            bounds = even_share(scope, 0, scope.number(Field.NONZEROS))
            offset: Integer = loops.enter_context(code.count("nonzero", *bounds))
        else:
            for number, index in enumerate(expression.output.indices):
                bounds = (0, scope.limit(index)) if number else even_share(scope, 0, scope.limit(index))
                point = point.bind(Axis(index), Number(loops.enter_context(code.count(index, *bounds))))
            if not expression.output.indices:
                loops.enter_context(code.when(equal(SHARE, 0)))
            offset = _offset(scope, point)
        yield point, offset


def clear(scope: Scope) -> None:
    with _sweep(scope) as (_, offset):
        scope.code.add(Store(scope.output().at(offset), scope.arithmetic.identity()))


def finish(scope: Scope) -> None:
    nest, code, arithmetic = scope.nest, scope.code, scope.arithmetic
    copies = code.carve("copies", arithmetic.summed, scope.scratch(Field.PRIVATE)) if nest.private else None
    with _sweep(scope) as (point, offset):
        total = code.let("total", arithmetic.identity() if copies else load(scope, scope.output().at(offset)))
        if copies:
            with code.count("other", 0, scope.number(Field.SHARES)) as other:
                place = other * _private_length(scope) + _offset(scope, point, private=True)
                code.add(Assign(total, load(scope, copies.at(place)), arithmetic.reduction.operator))
        if nest.expression.sparse_output:
            scope.listed_rows = False  # These coordinates are the matrix's own.
            for mode, index in enumerate(nest.expression.sparse.indices):
                if index in indices_of(nest.expression.epilogue):
                    coordinates = scope.array(Field.COORDINATES, Scalar.INT32, mode)
                    point = point.bind(Axis(index), Number(coordinates[offset]))
        # A sum of no pieces has not met its stored value, which may be infinite.
        unmet = nest.expression.sparse_output and nest.problem.width == 0
        _watch(scope, real(arithmetic.summed, math.nan) if unmet else total)
        code.add(Store(scope.output().at(offset), evaluate(scope, _epilogue(nest), point, total)))
