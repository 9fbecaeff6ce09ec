"""Whole numbers of the generated code, which may differ from lane to lane."""

from __future__ import annotations

from dataclasses import dataclass, replace

Integer = int | str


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
    """In each lane: `base + step * lane + table[lane]`."""

    base: Integer
    step: int = 0
    table: Table | None = None

    @property
    def varies(self) -> bool:
        return bool(self.step or self.table)

    def lane(self, lane: Integer) -> Integer:
        linear = add(self.base, times(self.step, lane))
        if self.table is None:
            return linear
        return add(linear, f"(int64_t){self.table.array}[{add(self.table.start, lane)}]")

    def plus(self, other: Number) -> Number:
        assert not (self.table and other.table)
        return Number(add(self.base, other.base), self.step + other.step, self.table or other.table)

    def scaled(self, factor: Integer) -> Number:
        assert self.table is None and (not self.step or isinstance(factor, int))
        return replace(self, base=times(self.base, factor), step=self.step and self.step * int(factor))


def lookup(array: str, position: Number, bits: int, span: int | None = None) -> Number:
    """`array[position]`, where the lanes' positions are equal or consecutive."""
    assert position.table is None and position.step in (0, 1)
    if position.step:
        return Number(0, table=Table(array, position.base, bits, span))
    return Number(f"(int64_t){array}[{position.base}]")
