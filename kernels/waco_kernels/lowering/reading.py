"""Dense operands and stored values, as scalars or vectors."""

from collections.abc import Sequence

from waco_kernels.levels.numbers import Integer, Number, add, times
from waco_kernels.lowering.scope import Point, Scope
from waco_kernels.lowering.tree import Value
from waco_kernels.notation.tree import OPERATORS, Access, Apply, Constant, Node, Total
from waco_kernels.schedule.value import INNER, Axis


def flatten(coordinates: Sequence[Integer], sizes: Sequence[Integer]) -> Integer:
    """The row-major offset, given the sizes of all dimensions but the first."""
    offset: Integer = 0
    for coordinate, size in zip(coordinates, (0, *sizes), strict=False):
        offset = add(times(offset, size), coordinate)
    return offset


def combine(operator: str, left: Value, right: Value) -> Value:
    return Value(f"({left.code} {operator} {right.code})", max(left.lanes, right.lanes))


def widen(value: Value, lanes: int) -> Value:
    return value if value.lanes == lanes else Value(f"splat{lanes}({value.code})", lanes)


def evaluate(scope: Scope, node: Node, point: Point, total: Value | None = None) -> Value:
    match node:
        case Total():
            assert total is not None
            return total
        case Constant(value):
            return Value(f"(real){value!r}")
        case Access():
            return _load(scope, node, point)
        case Apply(function, arguments):
            values = [evaluate(scope, argument, point, total) for argument in arguments]
            if function in OPERATORS:
                return combine(function, *values)
            lanes = max(value.lanes for value in values)
            return Value(
                f"{function}{lanes}({', '.join(widen(value, lanes).code for value in values)})", lanes
            )


def stored_value(scope: Scope, point: Point) -> Value:
    values, position, lanes = scope.array("values", "real"), point.position, point.lanes
    if point.present:
        return Value(f"expand{lanes}({values} + {position.base}, {point.present})", lanes)
    if not position.varies:
        return Value(f"{values}[{position.base}]")
    if position.step == 1:
        return Value(f"load{lanes}({values} + {position.base})", lanes)
    return _assembled([f"{values}[{position.lane(lane)}]" for lane in range(lanes)])


def locate(scope: Scope, access: Access, point: Point) -> tuple[str, list[Number], list[Integer]]:
    """The array that an access reads, its coordinates there, and the sizes that `flatten` needs."""
    *leading, last = access.indices
    if access in scope.panels:
        coordinates = [scope.coordinate(point, index) for index in leading]
        return scope.panels[access], [*coordinates, point.axes[Axis(last, INNER)]], [scope.split(last)]
    coordinates = [scope.coordinate(point, index) for index in access.indices]
    return scope.operand(access.name), coordinates, [scope.size(index) for index in access.indices[1:]]


def _load(scope: Scope, access: Access, point: Point) -> Value:
    if not access.indices:
        return Value(f"{scope.operand(access.name)}[0]")
    array, coordinates, sizes = locate(scope, access, point)

    def safe(lane: int) -> list[Integer]:
        """Padding may point outside an operand. It then reads the nearest element, which meets a zero."""
        return [
            f"clamp({number.lane(lane)}, {scope.size(index)})" if index in point.loose else number.lane(lane)
            for index, number in zip(access.indices, coordinates, strict=True)
        ]

    lanes, last = point.lanes, coordinates[-1]
    if not any(number.varies for number in coordinates):
        return Value(f"{array}[{flatten(safe(0), sizes)}]")
    if not any(number.varies for number in coordinates[:-1]):
        row = add(array, flatten([*safe(0)[:-1], 0], sizes))
        if last.table is not None and not last.step and access.indices[-1] not in point.loose:
            return _indirect(scope, row, last, lanes, access.indices[-1])
        if last == Number(last.base, step=1):
            if access.indices[-1] in point.loose:
                return Value(f"span{lanes}({row}, {last.base}, {scope.size(access.indices[-1])})", lanes)
            return Value(f"load{lanes}({add(row, last.base)})", lanes)
    return _assembled([f"{array}[{flatten(safe(lane), sizes)}]" for lane in range(lanes)])


def _indirect(scope: Scope, row: Integer, number: Number, lanes: int, index: str) -> Value:
    table = number.table
    assert table is not None
    offsets = f"(const uint{table.bits}_t *){add(table.array, table.start)}"
    if lanes == scope.vector and table.bits == 8 and table.span and table.span <= 4 * lanes:
        vectors = next(count for count in (1, 2, 4) if table.span <= count * lanes)
        return Value(f"window({row}, {number.base}, {scope.size(index)}, {offsets}, {vectors})", lanes)
    if lanes == scope.vector and scope.nest.part.gather:
        return Value(f"gather({add(row, number.base)}, widen_{table.bits}({offsets}))", lanes)
    return Value(f"pick{lanes}_{table.bits}({add(row, number.base)}, {offsets})", lanes)


def _assembled(elements: list[str]) -> Value:
    return Value(f"(real{len(elements)}){{{', '.join(elements)}}}", len(elements))
