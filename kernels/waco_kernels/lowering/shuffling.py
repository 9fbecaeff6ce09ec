"""Stored values that multiply dense rows, and their coordinates, loaded a few at a time.

In a narrow product, half of the vector loads only spread one value over the lanes. A shuffle can do that.
"""

import numpy as np

from waco_kernels.ir.arguments import Field
from waco_kernels.ir.memory import WORD_BYTES, Group, InWord, Load
from waco_kernels.ir.numbers import Number
from waco_kernels.ir.types import Type
from waco_kernels.ir.values import GROUP_BYTES, Binary, Integer, Operator, Shuffle, Value
from waco_kernels.lowering.reading import stored_value
from waco_kernels.lowering.scope import Point, Scope


class Shuffled:
    """The stored values of the copies of one loop's body. Spare zeros let a group pass the array's end."""

    def __init__(self, scope: Scope, points: list[Point]) -> None:
        self._scope, self._itemsize = scope, np.dtype(scope.arithmetic.summed).itemsize
        self._groups: dict[tuple[Integer, int], Value] = {}
        part, arithmetic = scope.nest.part, scope.arithmetic
        plain = part.shuffle and not part.values and arithmetic.stored == arithmetic.summed
        self._places = {apart(point.position.base) for point in points} if plain else set()

    def value(self, point: Point) -> Value:
        scope, count = self._scope, GROUP_BYTES // self._itemsize
        base, offset = apart(point.position.base)
        first, size = offset - offset % count, point.lanes * self._itemsize
        shared = sum((base, first + place) in self._places for place in range(count)) > 1
        if not shared or point.position.varies or point.present or size not in (GROUP_BYTES, 2 * GROUP_BYTES):
            return stored_value(scope, point)
        result, key = Type(scope.arithmetic.summed, point.lanes), (base + first, point.lanes)
        if key not in self._groups:
            address = scope.array(Field.VALUES, scope.arithmetic.stored).at(base + first)
            group = Load(result, address) if size == GROUP_BYTES else Group(result, address)
            self._groups[key] = scope.code.let("group", group)
        return Shuffle(result, self._groups[key], offset - first)


def in_word(scope: Scope, coordinate: Number) -> Number:
    """A stored coordinate, cut from a word that the body's other copies read too."""
    if not scope.nest.part.words or coordinate.varies or not isinstance(coordinate.base, Load):
        return coordinate
    address = coordinate.base.address
    base, offset = apart(address.offset)
    place = offset % (WORD_BYTES // np.dtype(address.buffer.element).itemsize)
    return Number(InWord(address.buffer.at(base + (offset - place)), place))


def apart(position: Integer) -> tuple[Integer, int]:
    """As a variable part, and a constant added to it."""
    match position:
        case Binary(Operator.ADD, left, int(added)):
            base, offset = apart(left)
            return base, offset + added
        case Binary(Operator.MULTIPLY, left, int(factor)):
            base, offset = apart(left)
            return base * factor, offset * factor
        case int():
            return 0, position
    return position, 0
