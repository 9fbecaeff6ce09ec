"""Several dot products that run together: their rows, their loads, and their sums across the lanes."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from waco_kernels.ir.memory import Load
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.types import Type
from waco_kernels.ir.values import TREE_LANES, Across, Binary, Held, Integer, Operator, Tree, Value, lane_of
from waco_kernels.lowering.scope import Point, Scope, Turned
from waco_kernels.lowering.shuffling import apart
from waco_kernels.lowering.staging import Wanted, row_reads
from waco_kernels.notation.tree import Total
from waco_kernels.schedule.value import INNER, OUTER, Axis

Term = tuple[tuple[int, ...], Value]  # With its cell in the tile.
Totals = list[tuple[Point, Value]]


def by_vector(scope: Scope, points: list[Point]) -> list[Point]:
    """One vector of every row at a time, so that only the tile's shorter side stays in registers."""
    nest = scope.nest
    if not nest.part.together or not nest.expression.sparse_output:
        return points
    lanes, row = nest.part.loops[-1].axis, Axis(nest.row, INNER)
    vectors, rows = (list(dict.fromkeys(point.axes.get(axis) for point in points)) for axis in (lanes, row))
    tall = len(rows) ** 2 > len({point.cell for point in points})

    def place(point: Point) -> tuple[int, int]:
        return vectors.index(point.axes.get(lanes)), rows.index(point.axes.get(row)) if tall else 0

    return sorted(points, key=place)


@contextmanager
def viewed_rows(scope: Scope, index: str, points: list[Point], wanted: Iterable[Wanted]) -> Iterator[None]:
    """Find where each dense row starts, before a loop over the blocks of `index` that reads or fetches it."""
    nest = scope.nest
    uses = [*(Wanted(point, set(nest.expression.sparse.indices)) for point in points), *wanted]
    innermost = nest.part.loops[-2].axis == Axis(index, OUTER)
    for access in row_reads(nest) if nest.part.together and innermost else ():
        rows, along = access.indices
        for point, named in uses:
            if along != index or rows not in named or not scope.knows(point, rows) or access in scope.panels:
                continue
            if (key := (access, row := scope.coordinate(point, rows))) not in scope.views:
                turned = scope.turned.get(access, Turned(scope.operand(access.name), 0, in_block=False))
                safe = Binary(Operator.CLAMP, row.base, scope.size(rows)) if rows in point.loose else row.base
                start = turned.buffer.at((safe - turned.first) * scope.size(index))
                scope.views[key] = scope.code.view("row", start)
    yield
    scope.views.clear()


def loading_once(scope: Scope, terms: list[Term]) -> Iterator[Term]:
    """A vector that several products take is loaded into a register, just before the first of them."""

    def sides(term: Value) -> tuple[Integer, ...]:
        return (term.left, term.right) if isinstance(term, Binary) else ()

    uses = Counter(side for _, term in terms for side in sides(term) if scope.nest.part.together)
    loaded: dict[Value, Value] = {}

    def once(side: Integer) -> Integer:
        if not isinstance(side, Load) or side.lanes != scope.vector or uses[side] < 2:
            return side
        if side not in loaded:
            loaded[side] = scope.code.let("vector", Held(side.type, side))
        return loaded[side]

    for cell, term in terms:
        yield (
            cell,
            Binary(term.operator, once(term.left), once(term.right)) if isinstance(term, Binary) else term,
        )


def in_trees(scope: Scope, totals: Totals) -> Totals:
    """Four sums share the shuffles that join their lanes, and neighbours in a sparse result stay a vector."""
    if not scope.nest.part.together:
        return totals
    starts = range(0, len(totals), TREE_LANES)
    return [each for start in starts for each in _tree(scope, totals[start : start + TREE_LANES])]


def _tree(scope: Scope, totals: Totals) -> Totals:
    vectors = [
        total.vector for _, total in totals if isinstance(total, Across) and total.operator == Operator.ADD
    ]
    alike = len(vectors) == len(totals) > 1 and len({vector.lanes for vector in vectors}) == 1
    if not alike or vectors[0].lanes < TREE_LANES:
        return totals
    leaves = tuple((2 * vectors)[:TREE_LANES])
    sums = scope.code.let("sums", Tree(Type(scope.arithmetic.summed, TREE_LANES), leaves))
    first, expression = totals[0][0], scope.nest.expression
    base, offset = apart(first.position.base)
    neighbours = [(base, offset + lane) for lane in range(TREE_LANES)]
    bare = expression.sparse_output and expression.epilogue == Total()
    if bare and [apart(point.position.base) for point, _ in totals] == neighbours:
        return [(replace(first, position=Number(first.position.base, step=1), lanes=TREE_LANES), sums)]
    return [(point, lane_of(sums, lane)) for lane, (point, _) in enumerate(totals)]
