"""What happens to a sum after its last term: watch for padding gone wrong, apply the epilogue, store."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from waco_kernels.levels.numbers import Integer, Number, add, times
from waco_kernels.lowering.reading import combine, evaluate, flatten, stored_value, widen
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.lowering.tree import Value
from waco_kernels.notation.tree import Total
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import Axis


def is_watched(nest: Nest) -> bool:
    """A padded zero times an infinity gives a NaN that CSR would not, and hoisting can hide one.

    Such kernels report any sum that isn't finite, and the call is then redone in plain CSR.
    """
    return (nest.padded or nest.part.hoist) and not nest.expression.sparse_output


def needs_finishing(nest: Nest) -> bool:
    return not nest.direct and (nest.private or is_watched(nest) or nest.expression.epilogue != Total())


def flush(scope: Scope, point: Point, total: Value) -> None:
    """Move a tile's sum to memory."""
    nest, code = scope.nest, scope.code
    if nest.expression.sparse_output:
        total = combine("*", stored_value(scope, point), total)
    total = code.value("total", widen(total, point.lanes))
    if nest.direct:
        _watch(scope, total)
    edges = [index for index in nest.expression.output.indices if index in point.loose]
    if nest.expression.sparse_output:
        edges = []  # Its padding has no origin.

    def inside(each: Point) -> str:
        return " && ".join(f"{scope.rank(each, index).base} < {scope.limit(index)}" for index in edges)

    if point.lanes == 1:
        with code.when(inside(point)) if edges else ExitStack():
            _write(scope, point, total)
        return
    with code.when(inside(point.in_lane(point.lanes - 1))) if edges else ExitStack():
        if _is_contiguous(scope, point):
            _write(scope, point, total)
        else:
            with code.count("lane", 0, point.lanes, unroll=True) as lane:
                _write(scope, point.in_lane(lane), Value(f"{total.code}[{lane}]"))
    if edges:
        with (
            code.otherwise(),
            code.count("lane", 0, point.lanes) as lane,
            code.when(inside(point.in_lane(lane))),
        ):
            _write(scope, point.in_lane(lane), Value(f"lane{point.lanes}({total.code}, {lane})"))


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
        return scope.nest.canonical and point.position.step == 1
    *leading, last = _places(scope, point, scope.nest.private)[0]
    return last.step == 1 and last.table is None and not any(place.varies for place in leading)


def _write(scope: Scope, point: Point, total: Value) -> None:
    nest, code = scope.nest, scope.code
    with ExitStack() as guard:
        if not nest.expression.sparse_output:
            offset = _offset(scope, point, nest.private)
        elif nest.canonical:
            offset = point.position.base
        else:
            offset = code.integer("origin", f"{scope.array('origins', 'int32_t')}[{point.position.base}]")
            if nest.padded:
                guard.enter_context(code.when(f"{offset} >= 0"))
        address = add("mine" if nest.private else scope.output(), offset)
        lanes = point.lanes
        if nest.direct:
            result = widen(evaluate(scope, nest.expression.epilogue, point, total), lanes)
        else:
            result = combine("+", Value(f"load{lanes}({address})", lanes), total)
        streams = nest.direct and nest.part.stream and lanes == scope.vector
        code.do(f"{'stream' if streams else f'store{lanes}'}({address}, {result.code})")


def _watch(scope: Scope, total: Value) -> None:
    if is_watched(scope.nest):
        probe = scope.probes.setdefault(total.lanes, f"probe{total.lanes}")
        scope.code.do(f"{probe} += {total.code} * 0")


def private_length(scope: Scope) -> Integer:
    """Elements in one thread's copy of the output, rounded up so that no two copies share a cache line."""
    cells: Integer = 1
    for index in scope.nest.expression.output.indices:
        cells = times(cells, scope.limit(index))
    return f"whole_lines({cells})"


def private_copies(scope: Scope) -> str:
    return f"(real *)({scope.scratch()} + {scope.number('private')})"


@contextmanager
def _sweep(scope: Scope) -> Iterator[tuple[Point, Integer]]:
    """Visit this share of the part's outputs: a point, and its offset in the output."""
    expression, code = scope.nest.expression, scope.code

    def mine(size: Integer) -> tuple[str, str]:
        shares = scope.number("shares")
        return f"{size} * share / {shares}", f"{size} * (share + 1) / {shares}"

    with ExitStack() as loops:
        point = Point()
        if expression.sparse_output:
            offset: Integer = loops.enter_context(code.count("nonzero", *mine(scope.number("nonzeros"))))
        else:
            for number, index in enumerate(expression.output.indices):
                bounds = (0, scope.limit(index)) if number else mine(scope.limit(index))
                point = point.bind(Axis(index), Number(loops.enter_context(code.count(index, *bounds))))
            if not expression.output.indices:
                loops.enter_context(code.when("share == 0"))
            offset = _offset(scope, point)
        yield point, offset


def clear(scope: Scope) -> None:
    with _sweep(scope) as (_, offset):
        scope.code.do(f"{scope.output()}[{offset}] = 0")


def finish(scope: Scope) -> None:
    nest, code = scope.nest, scope.code
    with _sweep(scope) as (point, offset):
        if nest.private:
            total = Value(code.let("real", "total", 0))
            with code.count("other", 0, scope.number("shares")) as other:
                place = add(times(other, private_length(scope)), _offset(scope, point, private=True))
                code.do(f"{total.code} += ({private_copies(scope)})[{place}]")
        else:
            total = code.value("total", Value(f"{scope.output()}[{offset}]"))
        if nest.expression.sparse_output:
            scope.listed_rows = False  # These coordinates are the matrix's own.
            for index in nest.expression.sparse.indices:
                array = scope.array(f"index:{index}", "int32_t")
                point = point.bind(Axis(index), Number(f"(int64_t){array}[{offset}]"))
        _watch(scope, total)
        code.do(
            f"{scope.output()}[{offset}] = {evaluate(scope, nest.expression.epilogue, point, total).code}"
        )
