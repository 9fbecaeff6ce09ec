"""One function being lowered, and a point of its iteration space."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.ir.builder import Builder
from waco_kernels.ir.memory import Address, Buffer
from waco_kernels.ir.numbers import Number, lookup
from waco_kernels.ir.types import Scalar
from waco_kernels.ir.values import SUM, Binary, Integer, Reduction, Value, Variable, real
from waco_kernels.levels.kind import Stored
from waco_kernels.lowering.generality import Generality
from waco_kernels.notation.tree import Access
from waco_kernels.schedule.nest import LARGEST_BLOCK, Nest
from waco_kernels.schedule.value import DIAGONAL, INNER, MASK, OUTER, SLOT, Axis

LINE = 64  # Bytes in a cache line.
LENGTHS = "row lengths"  # Read like an operand, whose name this can't be.


class Arithmetic(NamedTuple):
    """The types of the sparse operand's stored values and of all other numbers, and how terms are joined."""

    stored: Scalar
    summed: Scalar
    reduction: Reduction = SUM

    def identity(self, lanes: int = 1) -> Value:
        return real(self.summed, self.reduction.identity, lanes)

    def join(self, left: Value, right: Value) -> Value:
        return Binary(self.reduction.operator, left, right)


@dataclass(frozen=True)
class Point:
    """What is known in one copy of a loop's body. Unrolling and lanes make several copies run together."""

    axes: dict[Axis, Number] = field(default_factory=dict)
    resolved: int = 0  # How many levels have a known position.
    position: Number = field(default=Number(0))
    lanes: int = 1
    repeated: Integer = 0  # The first so many lanes belong to another copy, and must not count again.
    loose: frozenset[str] = frozenset()  # Indices that may lie outside the operands, in a block at the edge.
    tails: frozenset[str] = frozenset()  # Dense indices now in their last, shorter block.
    cell: tuple[int, ...] = ()  # Which accumulator of the tile this copy adds to.
    cursor: Value | None = None  # Where a masked level's values start...
    present: Value | None = None  # ...and which lanes have one.

    def bind(self, axis: Axis, number: Number) -> Point:
        return replace(self, axes=self.axes | {axis: number})

    def in_lane(self, lane: Integer) -> Point:
        axes = {axis: Number(number.lane(lane)) for axis, number in self.axes.items()}
        return replace(self, axes=axes, position=Number(self.position.lane(lane)), lanes=1)


class Handed(NamedTuple):
    """A function runs `first..stop` of its outermost loop. Its caller divides the range `begin..end`."""

    first: Variable
    stop: Variable
    begin: Integer
    end: Integer


class Turned(NamedTuple):
    """A column-major array's rows from `first` on, as row-major ones: whole, or one block of each."""

    buffer: Buffer
    first: Integer
    in_block: bool


class Scope:
    def __init__(self, nest: Nest, vector: int, arithmetic: Arithmetic, general: Generality) -> None:
        self.nest, self.vector, self.arithmetic, self.general = nest, vector, arithmetic, general
        self.code = Builder()
        self.panels: dict[Access, Buffer] = {}  # The accesses that read a copy.
        self.views: dict[
            tuple[Access, Number], Buffer
        ] = {}  # Dense rows whose start is known, by coordinate.
        self.turned: dict[Access | None, Turned] = {}  # None stands for the output.
        self.mine: Buffer | None = None  # This share's private copy of the output.
        self.probes: dict[int, Variable] = {}  # By lanes: zero until a watched sum isn't finite.
        self.handed: Handed | None = None
        self.listed_rows = bool(nest.row_granule)

    def number(self, field: Field, number: int = 0, label: object = "") -> Variable:
        return self.code.number_parameter(Argument(field, number), f"{field} {label}")

    def array(self, field: Field, element: Scalar, number: int = 0) -> Buffer:
        return self.code.buffer_parameter(Argument(field, number), field, element)

    def operand(self, name: str) -> Buffer:
        if name == LENGTHS:
            return self.array(Field.LENGTHS, self.arithmetic.summed)
        number = self.nest.expression.operands.index(name)
        return self.code.buffer_parameter(number, name, self.arithmetic.summed)

    def output(self) -> Buffer:
        number = len(self.nest.expression.operands)
        return self.code.buffer_parameter(number, "out", self.arithmetic.summed, writable=True)

    def scratch(self, field: Field, number: int = 0) -> Address:
        after = len(self.nest.expression.operands) + 1
        memory = self.code.buffer_parameter(after, "scratch", Scalar.BYTE, writable=True)
        return memory.at(self.number(field, number, "at"))

    def whole_lines(self, count: Integer) -> Integer:
        """Rounded up, so that the copies of two shares have no cache line in common."""
        each = LINE // self.nest.problem.dtype.itemsize
        return (count + (each - 1)) & -each

    def size(self, index: str) -> Integer:
        """The index's extent in the operands. Only a dense width can be a constant."""
        expression = self.nest.expression
        if index in expression.dense_indices and not self.general.width:
            return self.nest.sizes[index]
        return self.number(Field.SIZE, expression.indices.index(index), index)

    def limit(self, index: str) -> Integer:
        """The index's extent in the loops, where rows are counted within the part."""
        listed = index == self.nest.row and self.nest.row_granule
        return self.number(Field.ROW_COUNT) if listed else self.size(index)

    def split(self, index: str) -> Integer:
        number = self.nest.expression.indices.index(index)
        return constant_split(self.nest, index) or self.number(Field.SPLIT, number, index)

    def block(self, point: Point, index: str) -> Integer:
        """The length of the block of a dense index that the point is in, or of the whole index."""
        if index not in self.nest.splits:
            return self.size(index)
        split = self.nest.splits[index]
        return self.size(index) % split if index in point.tails else split

    def extent(self, axis: Axis) -> Integer:
        nest = self.nest
        if axis.kind == INNER:
            return self.split(axis.index)
        if axis.kind == MASK or (axis.kind == SLOT and nest.part.segment):
            return nest.extent(axis)
        if axis.index in nest.expression.dense_indices:
            split = nest.splits.get(axis.index, 1)
            return (self.size(axis.index) + (split - 1)) // split
        if axis.kind in (OUTER, SLOT):
            number = [level.axis for level in nest.part.levels].index(axis)
            return self.number(Field.EXTENT, number, axis)
        return self.limit(axis.index)

    def stored(self, number: int) -> Stored:
        level = self.nest.part.levels[number]

        def array(name: str, element: Scalar) -> Buffer:
            return self.code.buffer_parameter(Argument(Field.LEVEL, number, name), f"{name}{number}", element)

        span = constant_split(self.nest, level.axis.index) if level.axis.kind == INNER else None
        return Stored(array, lambda: self.extent(level.axis), self.nest.bits(level), span)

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
            start = start.plus(Number(1 - self.split(second.index)))
        return start.plus(point.axes[second])

    def coordinate(self, point: Point, index: str) -> Number:
        """The index as the operands count it."""
        granule = self.nest.row_granule if index == self.nest.row and self.listed_rows else 0
        if not granule:
            return self.rank(point, index)
        rows = self.array(Field.ROWS, Scalar.INT32)
        if self.nest.in_pieces:
            block = point.axes[self.nest.part.levels[0].axis]
            return lookup(rows, block.scaled(self.limit(index)).plus(self.rank(point, index)))
        if granule == 1:
            return lookup(rows, self.rank(point, index))
        if Axis(index) in point.axes:
            rank = point.axes[Axis(index)].base
            return Number(rows[rank // granule] + rank % granule)
        return lookup(rows, point.axes[Axis(index, OUTER)]).plus(point.axes[Axis(index, INNER)])


def constant_split(nest: Nest, index: str) -> int | None:
    """None for a large block of the sparse operand, whose size is an argument."""
    size = nest.splits[index]
    small = size <= LARGEST_BLOCK * (nest.part.bundle or 1)
    return size if small or index in nest.expression.dense_indices else None
