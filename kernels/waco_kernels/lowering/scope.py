"""One function being lowered, and a point of its iteration space."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from waco_kernels.levels.kind import Stored
from waco_kernels.levels.numbers import Integer, Number, lookup
from waco_kernels.lowering.tree import Builder
from waco_kernels.runtime.target import VectorUnit
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.rules import LARGEST_BLOCK
from waco_kernels.schedule.value import DIAGONAL, INNER, MASK, OUTER, SLOT, Axis


@dataclass(frozen=True)
class Point:
    """What is known in one copy of a loop's body. Unrolling and lanes make several copies run together."""

    axes: dict[Axis, Number] = field(default_factory=dict)
    resolved: int = 0  # How many levels have a known position.
    position: Number = field(default=Number(0))
    lanes: int = 1
    loose: frozenset[str] = frozenset()  # Indices that may lie outside the operands, in a block at the edge.
    tails: dict[str, int] = field(default_factory=dict)  # Dense indices now in their last, shorter block.
    cell: tuple[int, ...] = ()  # Which accumulator of the tile this copy adds to.
    cursor: str = ""  # Where a masked level's values start...
    present: str = ""  # ...and which lanes have one.

    def bind(self, axis: Axis, number: Number) -> Point:
        return replace(self, axes=self.axes | {axis: number})

    def in_lane(self, lane: Integer) -> Point:
        axes = {axis: Number(number.lane(lane)) for axis, number in self.axes.items()}
        return replace(self, axes=axes, position=Number(self.position.lane(lane)), lanes=1)


class Scope:
    def __init__(self, nest: Nest, unit: VectorUnit) -> None:
        self.nest = nest
        self.code = Builder()
        self.vector = unit.bytes // nest.problem.dtype.itemsize
        self.panels: dict[object, str] = {}  # The accesses that read a copy, with its name.
        self.probes: dict[int, str] = {}
        self.listed_rows = bool(nest.row_granule)

    def number(self, key: str) -> str:
        return self.code.parameter("int64_t", key)

    def array(self, key: str, type: str) -> str:
        return self.code.parameter(f"const {type} *restrict", key)

    def operand(self, name: str) -> str:
        return self.code.parameter("const real *restrict", self.nest.expression.operands.index(name), name)

    def output(self) -> str:
        return self.code.parameter("real *restrict", len(self.nest.expression.operands), "out")

    def scratch(self) -> str:
        return self.code.parameter("char *", len(self.nest.expression.operands) + 1, "scratch")

    def size(self, index: str) -> Integer:
        """The index's extent in the operands. Only dense widths are compiled in."""
        dense = index in self.nest.expression.dense_indices
        return self.nest.sizes[index] if dense else self.number(f"size:{index}")

    def limit(self, index: str) -> Integer:
        """The index's extent in the loops, where rows are counted within the part."""
        return self.number("count") if index == self.nest.row and self.nest.row_granule else self.size(index)

    def split(self, index: str) -> Integer:
        size = self.nest.splits[index]
        small = size <= LARGEST_BLOCK or index in self.nest.expression.dense_indices
        return size if small else self.number(f"split:{index}")

    def extent(self, axis: Axis) -> Integer:
        if axis.kind == INNER:
            return self.split(axis.index)
        if axis.kind == MASK or axis.index in self.nest.expression.dense_indices:
            return self.nest.extent(axis)
        if axis.kind in (OUTER, SLOT):
            return self.number(f"extent{[level.axis for level in self.nest.part.levels].index(axis)}")
        return self.limit(axis.index)

    def stored(self, number: int) -> Stored:
        level = self.nest.part.levels[number]
        split = self.nest.splits.get(level.axis.index, 0)
        return Stored(
            lambda name, type: self.array(f"{name}{number}", type),
            lambda: self.extent(level.axis),
            self.nest.bits(level),
            split if level.axis.kind == INNER and split <= LARGEST_BLOCK else None,
        )

    def knows(self, point: Point, index: str) -> bool:
        return all(axis in point.axes for axis in self.nest.axes_of(index))

    def rank(self, point: Point, index: str) -> Number:
        """The index as the loops count it."""
        if Axis(index) in point.axes:
            return point.axes[Axis(index)]
        first, second = self.nest.axes_of(index)
        start = point.axes[first]
        if first.kind == OUTER:
            start = start.scaled(self.split(index))
        elif first.kind == DIAGONAL:
            start = start.plus(Number(1 - self.nest.splits[second.index]))
        return start.plus(point.axes[second])

    def coordinate(self, point: Point, index: str) -> Number:
        """The index as the operands count it."""
        granule = self.nest.row_granule if index == self.nest.row and self.listed_rows else 0
        if not granule:
            return self.rank(point, index)
        rows = self.array("rows", "int32_t")
        if granule == 1:
            return lookup(rows, self.rank(point, index), 32)
        if Axis(index) in point.axes:
            rank = point.axes[Axis(index)].base
            return Number(f"{rows}[({rank}) / {granule}] + ({rank}) % {granule}")
        return lookup(rows, point.axes[Axis(index, OUTER)], 32).plus(point.axes[Axis(index, INNER)])
