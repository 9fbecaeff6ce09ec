"""Expressions. A whole number may also be a plain `int`, so that arithmetic on constants is Python's own."""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from waco_kernels.ir.types import INDEX, TRUTH, Scalar, Type


class Operator(StrEnum):
    """Those that the notation has are spelt as it spells them."""

    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    MINIMUM = "min"
    MAXIMUM = "max"
    REMAINDER = "remainder"
    SHIFT_RIGHT = "shift right"
    BITWISE_AND = "bitwise and"
    CLAMP = "clamp"  # The index on the left if it is within the size on the right, and else the last index.
    WITHIN = "within"  # Whether 0 <= left < right.
    LESS = "less"
    EQUAL = "equal"
    UNEQUAL = "unequal"
    AND = "and"
    OR = "or"


_TESTS = (Operator.WITHIN, Operator.LESS, Operator.EQUAL, Operator.UNEQUAL, Operator.AND, Operator.OR)


class Reduction(NamedTuple):
    operator: Operator
    identity: float


SUM = Reduction(Operator.ADD, 0.0)
SELECTIONS = {"max": Reduction(Operator.MAXIMUM, -math.inf), "min": Reduction(Operator.MINIMUM, math.inf)}


class Value:
    """The arithmetic operators are for whole numbers, and leave out what changes nothing."""

    @property
    def type(self) -> Type:
        return INDEX

    @property
    def lanes(self) -> int:
        return self.type.lanes

    def __add__(self, other: Integer) -> Value:
        if not isinstance(other, int):
            return Binary(Operator.ADD, self, other)
        if other == 0:
            return self
        return Binary(Operator.ADD if other > 0 else Operator.SUBTRACT, self, abs(other))

    def __radd__(self, other: int) -> Value:
        return Binary(Operator.ADD, other, self) if other else self

    def __sub__(self, other: Integer) -> Value:
        return self + -other if isinstance(other, int) else Binary(Operator.SUBTRACT, self, other)

    def __rsub__(self, other: int) -> Value:
        return Binary(Operator.SUBTRACT, other, self)

    def __mul__(self, other: Integer) -> Integer:
        return 0 if other == 0 else self if other == 1 else Binary(Operator.MULTIPLY, self, other)

    def __rmul__(self, other: int) -> Integer:
        return self * other

    def __floordiv__(self, other: Integer) -> Value:
        return self if other == 1 else Binary(Operator.DIVIDE, self, other)

    def __rfloordiv__(self, other: int) -> Value:
        return Binary(Operator.DIVIDE, other, self)

    def __mod__(self, other: Integer) -> Value:
        return Binary(Operator.REMAINDER, self, other)

    def __rmod__(self, other: int) -> Value:
        return Binary(Operator.REMAINDER, other, self)

    def __rshift__(self, other: int) -> Value:
        return Binary(Operator.SHIFT_RIGHT, self, other) if other else self

    def __and__(self, other: int) -> Value:
        return Binary(Operator.BITWISE_AND, self, other)


Integer = int | Value


def type_of(value: Integer) -> Type:
    return INDEX if isinstance(value, int) else value.type


@dataclass(frozen=True)
class Typed(Value):
    """A value whose type doesn't follow from its parts."""

    result: Type

    @property
    def type(self) -> Type:
        return self.result


@dataclass(frozen=True)
class Variable(Typed):
    name: str


@dataclass(frozen=True)
class Real(Typed):
    """The same constant in every lane."""

    number: float


@dataclass(frozen=True)
class Binary(Value):
    """A scalar beside a vector counts for every lane. Whole numbers are divided only where not negative."""

    operator: Operator
    left: Integer
    right: Integer

    @property
    def type(self) -> Type:
        if self.operator in _TESTS:
            return TRUTH
        return max(type_of(self.left), type_of(self.right), key=lambda each: each.lanes)


@dataclass(frozen=True)
class BitCount(Value):
    bits: Value


@dataclass(frozen=True)
class Math(Typed):
    """One of the notation's functions or `unless_empty`, on arguments of the result's type."""

    function: str
    arguments: tuple[Value, ...]


@dataclass(frozen=True)
class Splat(Typed):
    scalar: Value


@dataclass(frozen=True)
class Vector(Typed):
    elements: tuple[Value, ...]


@dataclass(frozen=True)
class Lane(Typed):
    vector: Value
    lane: Integer


GROUP_BYTES = 16  # Shuffles within so many bytes are quick on every vector unit.


@dataclass(frozen=True)
class Shuffle(Typed):
    """In each `GROUP_BYTES` of the vector, the element at `place` fills all the lanes."""

    vector: Value
    place: int


@dataclass(frozen=True)
class Across(Typed):
    """A vector's lanes, combined by an operator."""

    operator: Operator
    vector: Value


@dataclass(frozen=True)
class Held(Typed):
    """A whole vector that stays in a register, where a compiler might load it again for each use."""

    vector: Value


TREE_LANES = 4


@dataclass(frozen=True)
class Tree(Typed):
    """In each of its `TREE_LANES`, the sum of one vector's lanes."""

    vectors: tuple[Value, ...]


@dataclass(frozen=True)
class Blank(Typed):
    """The vector with `filler` in its first `count` lanes, whatever they held."""

    vector: Value
    count: Integer
    filler: float


def smaller(left: Integer, right: Integer) -> Value:
    return Binary(Operator.MINIMUM, left, right)


def less(left: Integer, right: Integer) -> Value:
    return Binary(Operator.LESS, left, right)


def equal(left: Integer, right: Integer) -> Value:
    return Binary(Operator.EQUAL, left, right)


def unequal(left: Integer, right: Integer) -> Value:
    return Binary(Operator.UNEQUAL, left, right)


def real(scalar: Scalar, number: float, lanes: int = 1) -> Value:
    return Real(Type(scalar, lanes), number)


def widen(value: Value, lanes: int) -> Value:
    return value if value.lanes == lanes else Splat(Type(value.type.scalar, lanes), value)


def lane_of(vector: Value, lane: Integer) -> Value:
    return Lane(Type(vector.type.scalar), vector, lane)


def across(operator: Operator, value: Value) -> Value:
    return value if value.lanes == 1 else Across(Type(value.type.scalar), operator, value)
