"""Sums held in registers."""

from collections.abc import Iterable
from functools import reduce

from waco_kernels.ir.program import Assign, Let
from waco_kernels.ir.values import Value, Variable, across
from waco_kernels.lowering.scope import Scope

_CHAINS = 8  # Independent sums that it takes to hide the latency of a multiply-add.


class Tile:
    """Accumulators for a few outputs. Each is declared, where the tile was opened, when first added to."""

    def __init__(self, scope: Scope, cells: int, short: bool = False) -> None:
        self._code, self._arithmetic = scope.code, scope.arithmetic
        self._opened, self._at = scope.code.statements, len(scope.code.statements)
        self._ways = 1 if short else max(1, min(4, _CHAINS // max(1, cells)))
        self._sums: dict[tuple[int, ...], dict[tuple[int, int], Variable]] = {}

    def add(self, terms: Iterable[tuple[tuple[int, ...], Value]]) -> None:
        """Add each term to its cell. Terms that meet in one cell take turns over several accumulators."""
        turns: dict[tuple[int, ...], int] = {}
        for cell, term in terms:
            turns[cell] = turns.get(cell, -1) + 1
            sums, key = self._sums.setdefault(cell, {}), (term.lanes, turns[cell] % self._ways)
            if key not in sums:
                sums[key] = self._code.variable("sum", term.type)
                self._opened.insert(self._at, Let(sums[key], self._arithmetic.identity(term.lanes)))
                self._at += 1
            self._code.add(Assign(sums[key], term, self._arithmetic.reduction.operator))

    def total(self, cell: tuple[int, ...], lanes: int) -> Value:
        """The cell's sum. Where the output has one lane, the accumulators' lanes are joined."""
        join, operator = self._arithmetic.join, self._arithmetic.reduction.operator
        by_lanes: dict[int, list[Value]] = {}
        for accumulator in self._sums.get(cell, {}).values():
            by_lanes.setdefault(accumulator.lanes, []).append(accumulator)
        sums = [reduce(join, alike) for alike in by_lanes.values()]
        sums = [across(operator, each) if each.lanes > lanes else each for each in sums]
        return reduce(join, sums) if sums else self._arithmetic.identity()
