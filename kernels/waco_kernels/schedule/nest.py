"""What follows from putting a part to work on a problem: the facts that rules, packer and lowering share."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from waco_kernels.notation.expression import Expression
from waco_kernels.notation.orders import Arrays, column_major, row_major
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.value import (
    DIAGONAL,
    FILLED,
    INNER,
    LANES,
    MASK,
    OUTER,
    PARALLEL,
    PIECES,
    SLOT,
    WHOLE,
    WINDOW,
    Axis,
    Level,
    Loop,
    Part,
    Schedule,
)

LARGEST_BLOCK = 64
_NONE = Arrays()
PIECE = 16  # Consecutive columns whose products `values=shared` finds together.
_NARROW_PRODUCTS = 3 << 14  # As in `sums.h`.


def row_index(expression: Expression) -> str:
    """The index whose values are called rows: the first of the output that the sparse operand has."""
    sparse = expression.sparse.indices
    return next((index for index in expression.output.indices if index in sparse), sparse[0])


def nests(schedule: Schedule, problem: Problem, shape: tuple[int, ...]) -> list[Nest]:
    return [_shared(part, problem, shape, len(schedule.parts) == 1) for part in schedule.parts]


@lru_cache(maxsize=1024)
def _shared(part: Part, problem: Problem, shape: tuple[int, ...], alone: bool) -> Nest:
    """Each stage of a tuning asks for the same facts, which a nest finds once."""
    return Nest(part, problem, shape, alone)


@dataclass(frozen=True)
class Nest:
    part: Part
    problem: Problem
    shape: tuple[int, ...]
    alone: bool
    turned: Arrays = _NONE  # Those that the problem calls row-major, and the caller holds column-major.

    @cached_property
    def straightened(self) -> Nest:
        """As the loops see it, once `turn` has transposed the column-major arrays."""
        if not self.part.turn or self.turned != _NONE:
            return self
        return replace(self, problem=row_major(self.problem), turned=column_major(self.expression))

    @cached_property
    def band_loop(self) -> Loop | None:
        """The loop that `turn` cuts into bands, if one counts through a sparse index in its order."""
        loops, first, dense = self.part.loops, self.part.levels[0], self.expression.dense_indices
        depth = int(loops[0].axis.kind == OUTER and loops[0].axis.index in dense)
        loop, index = loops[depth], first.axis.index
        counts = loop.axis == first.axis and first.traits.full and first.axis.kind in (WHOLE, OUTER)
        short = self.splits.get(index, 1) <= min(self.part.turn, LARGEST_BLOCK)
        owned = all(inner.role != PARALLEL for inner in loops[depth + 1 :])
        return loop if counts and short and owned and not (index == self.row and self.row_granule) else None

    @cached_property
    def window_level(self) -> int:
        """The compressed level whose range of coordinates, in each band, is all that `copy` turns; or 0."""
        part, loop = self.part, self.band_loop
        if not part.copy or not loop or (part.chunk and loop.role == PARALLEL):
            return 0
        for number, level in enumerate(part.levels[1:], 1):
            if level.axis.index != loop.axis.index or level.axis.kind not in (INNER, MASK):
                walks = level.kind == "C" and level.axis.kind == WHOLE and level.axis in self.walked
                return number if walks else 0
            if not level.traits.full:
                break
        return 0

    @cached_property
    def expression(self) -> Expression:
        return self.problem.expression

    @cached_property
    def row(self) -> str:
        return row_index(self.expression)

    @cached_property
    def splits(self) -> dict[str, int]:
        return dict(self.part.splits)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return self.problem.extents(self.shape)

    def extent(self, axis: Axis, rows: int | None = None) -> int:
        """An upper bound on the axis's coordinates; `rows` is the part's own number of rows, if known."""
        size = rows if rows is not None and axis.index == self.row else self.sizes[axis.index]
        split = self.splits.get(axis.index, 1)
        extents = {OUTER: -(-size // split), INNER: split, DIAGONAL: size + self.splits.get(self.row, 1)}
        if axis.kind == SLOT and self.part.segment:
            return self.part.segment
        return 1 << split if axis.kind == MASK else extents.get(axis.kind, size)

    def bits(self, level: Level) -> int:
        extent = self.extent(level.axis) if level.axis.kind != SLOT else 1 << 31
        return next(bits for bits in (8, 16, 32) if bits >= level.bits and extent <= 1 << bits)

    @property
    def term_bits(self) -> int:
        """With `values=shared`, a term is a product or a sum, so it needs more numbers than a column."""
        level = self.part.levels[-1]
        return 16 if level.bits < 32 and self.extent(level.axis) <= _NARROW_PRODUCTS else 32

    def axes_of(self, index: str) -> tuple[Axis, ...]:
        """The axes that together give the index its value."""
        stored = [level.axis.kind for level in self.part.levels if level.axis.index == index]
        if DIAGONAL in stored:
            return Axis(index, DIAGONAL), Axis(self.row, INNER)
        if index in self.splits:
            return Axis(index, WINDOW if WINDOW in stored else OUTER), Axis(index, INNER)
        return (Axis(index),)

    @cached_property
    def depths(self) -> dict[Axis, int]:
        return {loop.axis: depth for depth, loop in enumerate(self.part.loops)}

    @cached_property
    def resolved_at(self) -> tuple[int, ...]:
        """For each level, the loop in which its position becomes known."""
        found = [-1]
        for level in self.part.levels:
            found.append(max(found[-1], self.depths.get(level.axis, -1)))
        return tuple(found[1:])

    @cached_property
    def walked(self) -> dict[Axis, int]:
        """The loops that step through a level's stored positions, with that level's number.

        Any other loop counts through its whole range, and its level is searched.
        """
        before = (-1, *self.resolved_at)
        levels = enumerate(self.part.levels)
        return {level.axis: n for n, level in levels if self.depths.get(level.axis, -1) > before[n]}

    def is_output(self, axis: Axis) -> bool:
        return axis.kind != MASK and not self.expression.is_summed(axis.index)

    @cached_property
    def tile_depth(self) -> int:
        """Inside this many loops, the outputs being summed stay the same, so they live in registers."""
        loops, levels = self.part.loops, self.part.levels
        ends = [n for n, loop in enumerate(loops) if self.is_output(loop.axis) and not loop.static]
        ends += [
            depth
            for level, depth in zip(levels, self.resolved_at, strict=True)
            if self.expression.sparse_output or (level.traits.singleton and self.is_output(level.axis))
        ]
        return 1 + max(ends, default=-1)

    @cached_property
    def direct(self) -> bool:
        """Whether each output is summed whole in registers. Otherwise it's zeroed, added to and finished."""
        outside = self.part.loops[: self.tile_depth]
        if self.expression.sparse_output:
            return all(loop.axis.index in self.expression.sparse.indices for loop in outside)
        levels = zip(self.part.levels, self.resolved_at, strict=True)
        complete = all(level.traits.full for level, depth in levels if depth < self.tile_depth)
        return complete and not self.private and all(self.is_output(loop.axis) for loop in outside)

    @cached_property
    def in_pieces(self) -> bool:
        """Whether each block of columns has its own order of rows. Results are then summed in a panel."""
        return self.part.order.name == PIECES

    @cached_property
    def within_edges(self) -> bool:
        """Whether the packer gives the part only blocks that lie inside the sparse operand."""
        return self.part.inside or bool(self.part.bundle)

    @cached_property
    def private(self) -> bool:
        """Whether threads may meet at one output, so that each sums into a copy of its own."""
        loop = self.part.parallel
        return loop is not None and self.meets(loop)

    def meets(self, loop: Loop) -> bool:
        """Whether threads that divide this loop may meet at one output."""
        if self.expression.sparse_output:
            return False
        repeats = any(level.axis == loop.axis and level.traits.repeats for level in self.part.levels)
        return repeats or not self.is_output(loop.axis) or loop.axis.kind in (SLOT, WINDOW)

    @cached_property
    def balanced(self) -> bool:
        """Whether the threads divide the first level by its nonzeros."""
        loop = self.part.parallel
        return loop is not None and not self.part.chunk and self.walked.get(loop.axis) == 0

    @cached_property
    def padded(self) -> bool:
        """Whether zeros that the matrix doesn't hold take part in the products."""
        last = [level for level in self.part.levels if not level.traits.singleton][-1]
        return last.traits.full or (
            last.traits.masked and self.part.loops[self.depths[last.axis]].role == LANES
        )

    @cached_property
    def row_granule(self) -> int:
        """How many consecutive rows one entry of the part's list of rows stands for; 0 with no list."""
        if self.part.rows.name == FILLED:
            return self.splits[self.row]
        return int(not self.alone or bool(self.part.order.name))

    @cached_property
    def canonical(self) -> bool:
        """Whether the stored values are the nonzeros, in their canonical order."""
        axes = tuple(level.axis for level in self.part.levels)
        return (
            not self.row_granule
            and not self.padded
            and axes == tuple(map(Axis, self.expression.sparse.indices))
        )
