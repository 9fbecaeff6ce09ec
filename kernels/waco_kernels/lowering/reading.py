"""Dense operands and stored values, as scalars or vectors."""

from collections.abc import Sequence

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.memory import Address, Buffer, Decode, Expand, Gather, Load, Span, Window
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.types import Scalar, Type
from waco_kernels.ir.values import Binary, Integer, Math, Operator, Value, Vector, real, widen
from waco_kernels.lowering.scope import Point, Scope, Turned
from waco_kernels.notation.tree import OPERATORS, Access, Apply, Constant, Divisor, Node, Total
from waco_kernels.schedule.value import CODED, INNER, Axis

_BEYOND_COORDINATES = 1 << 40  # A size for which the compiler drops the test at the edge.


def flatten(coordinates: Sequence[Integer], sizes: Sequence[Integer]) -> Integer:
    """The row-major offset, given the sizes of all dimensions but the first."""
    offset: Integer = 0
    for coordinate, size in zip(coordinates, (0, *sizes), strict=False):
        offset = offset * size + coordinate
    return offset


def evaluate(scope: Scope, node: Node, point: Point, total: Value | None = None) -> Value:
    match node:
        case Total():
            assert total is not None
            return total
        case Constant(value):
            return real(scope.arithmetic.summed, value)
        case Access():
            return _read(scope, node, point)
        case Apply(function, arguments):
            values = [evaluate(scope, argument, point, total) for argument in arguments]
            if function in OPERATORS:
                return Binary(Operator(function), *values)
            widened = tuple(widen(value, max(each.lanes for each in values)) for value in values)
            return Math(widened[0].type, function, widened)


def multiply(scope: Scope, first: Value | None, factors: Sequence[Node], point: Point) -> Value:
    """From left to right, and dividing by each divisor."""
    one, result = real(scope.arithmetic.summed, 1.0), first
    for factor in factors:
        if isinstance(factor, Divisor):
            result = Binary(Operator.DIVIDE, result or one, evaluate(scope, factor.arguments[0], point))
        else:
            value = evaluate(scope, factor, point)
            result = Binary(Operator.MULTIPLY, result, value) if result else value
    return result or one


def load(scope: Scope, address: Address, lanes: int = 1) -> Value:
    return Load(Type(scope.arithmetic.summed, lanes), address)


def stored_value(scope: Scope, point: Point) -> Value:
    values, position = scope.array(Field.VALUES, scope.arithmetic.stored), point.position
    if scope.nest.part.values == CODED:
        codes, distinct = scope.array(Field.CODES, Scalar.UINT8), scope.number(Field.DISTINCT)
        return Decode(Type(scope.arithmetic.summed, point.lanes), values, codes, position.base, distinct)
    if scope.nest.part.values:
        return load(scope, values.at(pooled_place(scope, point)), point.lanes)
    if point.present:
        return Expand(Type(scope.arithmetic.summed, point.lanes), values.at(position.base), point.present)
    if not position.varies:
        return load(scope, values.at(position.base))
    if position.consecutive:
        return load(scope, values.at(position.base), point.lanes)
    return _assembled(scope, [values.at(position.lane(lane)) for lane in range(point.lanes)])


def pooled_place(scope: Scope, point: Point) -> Integer:
    number, offset = _run_of(point.position.base, scope.nest.part.run)
    return scope.array(Field.PLACES, Scalar.INT32)[number] + offset


def coordinate_place(scope: Scope, position: Number) -> Number:
    """Where a singleton level has a position's coordinate. The rows of a bundle share theirs."""
    nest = scope.nest
    if not nest.part.bundle:
        return position
    slot, row = _run_of(position.base, nest.splits[nest.row])
    lanes = nest.splits[nest.row] // nest.part.bundle
    return Number(slot * lanes + row % lanes, position.step)


def _run_of(position: Integer, run: int) -> tuple[Integer, int]:
    """A position in a dense level of this extent, as that of its parent and its coordinate."""
    match position:
        case Binary(Operator.ADD, start, int(coordinate)):
            return _run_of(start, run)[0], coordinate
        case Binary(Operator.MULTIPLY, parent, _):
            return parent, 0
    assert isinstance(position, int)
    return divmod(position, run)


def locate(scope: Scope, access: Access, point: Point) -> tuple[Buffer, list[Number], list[Integer]]:
    """The array that an access reads, its coordinates there, and the sizes that `flatten` needs."""
    *leading, last = access.indices
    if access in scope.panels:
        coordinates = [
            point.axes[Axis(index, INNER)] if scope.nest.in_pieces else scope.coordinate(point, index)
            for index in leading
        ]
        return scope.panels[access], [*coordinates, point.axes[Axis(last, INNER)]], [scope.split(last)]
    coordinates = [scope.coordinate(point, index) for index in access.indices]
    if view := scope.views.get((access, coordinates[0])):
        return view, [Number(0), coordinates[1]], [0]
    if access in scope.turned:
        return in_turned(scope, scope.turned[access], access, point)
    return scope.operand(access.name), coordinates, [scope.size(index) for index in access.indices[1:]]


def in_turned(
    scope: Scope, turned: Turned, access: Access, point: Point
) -> tuple[Buffer, list[Number], list[Integer]]:
    """As `locate`, in the transposed copy of an array."""
    rows, index = access.indices
    row = scope.coordinate(point, rows).plus(Number(0 - turned.first))
    if turned.in_block:
        return turned.buffer, [row, point.axes[Axis(index, INNER)]], [scope.split(index)]
    return turned.buffer, [row, scope.coordinate(point, index)], [scope.size(index)]


def _read(scope: Scope, access: Access, point: Point) -> Value:
    if not access.indices:
        return load(scope, scope.operand(access.name).at(0))
    array, coordinates, sizes = locate(scope, access, point)

    def safe(lane: int) -> list[Integer]:
        """Padding may point outside an operand. It then reads the nearest element, which meets a zero."""
        places = zip(access.indices, (number.lane(lane) for number in coordinates), strict=True)
        return [
            Binary(Operator.CLAMP, place, scope.size(index)) if index in point.loose else place
            for index, place in places
        ]

    lanes, last, index = point.lanes, coordinates[-1], access.indices[-1]
    if not any(number.varies for number in coordinates):
        return load(scope, array.at(flatten(safe(0), sizes)))
    if not any(number.varies for number in coordinates[:-1]):
        row = array.at(flatten([*safe(0)[:-1], 0], sizes))
        if last.table is not None and not last.step and index not in point.loose:
            return _indirect(scope, row, last, lanes, index)
        if last.consecutive and index in point.loose:
            return Span(Type(scope.arithmetic.summed, lanes), row, last.base, scope.size(index))
        if last.consecutive:
            return load(scope, row + last.base, lanes)
    return _assembled(scope, [array.at(flatten(safe(lane), sizes)) for lane in range(lanes)])


def _indirect(scope: Scope, row: Address, number: Number, lanes: int, index: str) -> Value:
    table, result, whole = number.table, Type(scope.arithmetic.summed, lanes), lanes == scope.vector
    assert table is not None
    if whole and table.start.buffer.element == Scalar.UINT8 and table.span and table.span <= 4 * lanes:
        vectors = next(count for count in (1, 2, 4) if table.span <= count * lanes)
        size = _BEYOND_COORDINATES if scope.nest.part.inside else scope.size(index)
        return Window(result, row, number.base, size, table.start, vectors)
    return Gather(result, row + number.base, table.start, at_once=whole and scope.nest.part.gather)


def _assembled(scope: Scope, addresses: list[Address]) -> Value:
    elements = tuple(load(scope, address) for address in addresses)
    return Vector(Type(scope.arithmetic.summed, len(elements)), elements)
