"""Whole numbers of the generated code, which may differ from lane to lane."""

from __future__ import annotations

from dataclasses import dataclass

Integer = int | str
_LANE = "@"


def add(left: Integer, right: Integer) -> Integer:
    if isinstance(left, int) and isinstance(right, int):
        return left + right
    if isinstance(right, int) and right < 0:
        return f"{left} - {-right}"
    return right if left == 0 else left if right == 0 else f"{left} + {right}"


def times(left: Integer, right: Integer) -> Integer:
    if isinstance(left, int) and isinstance(right, int):
        return left * right
    if 0 in (left, right):
        return 0
    return right if left == 1 else left if right == 1 else f"{_grouped(left)} * {_grouped(right)}"


def _grouped(number: Integer) -> str:
    return f"({number})" if " + " in str(number) or " - " in str(number) else str(number)


@dataclass(frozen=True)
class Table:
    """Consecutive stored numbers, one for each lane. `span` bounds them, where the code can know it."""

    array: str
    start: Integer
    bits: int
    span: int | None = None


@dataclass(frozen=True)
class Number:
    """In each lane: `base + step * lane + table[lane]`, the forms that vector loads can use.

    Any other is a `formula`, with a mark where the lane goes, and is computed lane by lane.
    """

    base: Integer
    step: int = 0
    table: Table | None = None
    formula: str = ""

    @property
    def varies(self) -> bool:
        return bool(self.step or self.table or self.formula)

    def lane(self, lane: Integer) -> Integer:
        if self.formula:
            return self.formula.replace(_LANE, str(lane))
        linear = add(self.base, times(self.step, lane))
        if self.table is None:
            return linear
        return add(linear, f"(int64_t){self.table.array}[{add(self.table.start, lane)}]")

    def plus(self, other: Number) -> Number:
        if self.formula or other.formula or (self.table and other.table):
            return _by_lane(add(self.lane(_LANE), other.lane(_LANE)))
        return Number(add(self.base, other.base), self.step + other.step, self.table or other.table)

    def scaled(self, factor: Integer) -> Number:
        if not self.varies:
            return Number(times(self.base, factor))
        if self.formula or self.table or not isinstance(factor, int):
            return _by_lane(times(self.lane(_LANE), factor))
        return Number(times(self.base, factor), self.step * factor)


def _by_lane(formula: Integer) -> Number:
    return Number(0, formula=str(formula))


def lookup(array: str, position: Number, bits: int, span: int | None = None) -> Number:
    """`array[position]`."""
    if not position.varies:
        return Number(f"(int64_t){array}[{position.base}]")
    if position == Number(position.base, step=1):
        return Number(0, table=Table(array, position.base, bits, span))
    return _by_lane(f"(int64_t){array}[{position.lane(_LANE)}]")
