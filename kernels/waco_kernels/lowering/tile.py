"""Sums held in registers."""

from functools import reduce

from waco_kernels.lowering.reading import combine
from waco_kernels.lowering.tree import Builder, Let, Value

_CHAINS = 8  # Independent sums that it takes to hide the latency of a multiply-add.


class Tile:
    """Accumulators for a few outputs. Each is declared, where the tile was opened, when first added to."""

    def __init__(self, code: Builder, cells: int) -> None:
        self._code = code
        self._opened, self._at = code.statements, len(code.statements)
        self._ways = max(1, min(4, _CHAINS // max(1, cells)))
        self._sums: dict[tuple[int, ...], dict[tuple[int, int], Value]] = {}

    def add(self, terms: list[tuple[tuple[int, ...], Value]]) -> None:
        """Add each term to its cell. Terms that meet in one cell take turns over several accumulators."""
        turns: dict[tuple[int, ...], int] = {}
        for cell, term in terms:
            turns[cell] = turns.get(cell, -1) + 1
            sums, key = self._sums.setdefault(cell, {}), (term.lanes, turns[cell] % self._ways)
            if key not in sums:
                sums[key] = Value(self._code.name("sum"), term.lanes)
                self._opened.insert(self._at, Let(term.type, sums[key].code, "{0}"))
                self._at += 1
            self._code.do(f"{sums[key].code} += {term.code}")

    def total(self, cell: tuple[int, ...], lanes: int) -> Value:
        """The cell's sum. Where the output has one lane, the accumulators' lanes are added together."""
        by_lanes: dict[int, Value] = {}
        for value in self._sums.get(cell, {}).values():
            by_lanes[value.lanes] = (
                combine("+", by_lanes[value.lanes], value) if value.lanes in by_lanes else value
            )
        values = [
            Value(f"across{value.lanes}({value.code})") if value.lanes > lanes else value
            for value in by_lanes.values()
        ]
        return reduce(lambda left, right: combine("+", left, right), values) if values else Value("(real)0")
