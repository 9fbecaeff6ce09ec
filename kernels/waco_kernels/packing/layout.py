"""What a schedule asks of the packer, as the plain numbers of `plan.h`."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from waco_kernels.levels import KINDS
from waco_kernels.levels.storage import Positions, mask_bits
from waco_kernels.packing._packer import MOST_LEVELS
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import (
    ALIKE,
    CLUSTERS,
    DIAGONAL,
    FILLED,
    INNER,
    LENGTH,
    LONG,
    MASK,
    NEAR,
    OUTER,
    PIECES,
    SLOT,
    SPREAD,
    WHOLE,
    WINDOW,
    Level,
)

# In the order of the header's enumerations.
_AXES = (WHOLE, OUTER, INNER, SLOT, WINDOW, DIAGONAL, MASK)
_POSITIONS = (Positions.EVERY, Positions.DISTINCT, Positions.NONZERO, Positions.PARENT)
_RULES = ("", LONG, FILLED, ALIKE)
_ORDERS = ("", LENGTH, NEAR, PIECES, CLUSTERS, SPREAD)


class LevelLayout(NamedTuple):
    mode: int
    axis: int
    split: int
    positions: int
    coordinate_bytes: int
    mask_bytes: int


class PartLayout(NamedTuple):
    rule: int
    rule_number: int
    order: int
    order_number: int
    granule: int
    common_cuts: int
    bundle: int
    inside: int
    row_split: int
    fresh: int
    levels: tuple[LevelLayout, ...]

    @property
    def is_tried(self) -> bool:
        """Whether it takes the slices that it fills well. Such parts come first."""
        return _RULES[self.rule] == FILLED

    @property
    def near(self) -> int:
        """The number of `order=near` or `order=clusters`, or 0."""
        return self.order_number if _ORDERS[self.order] in (NEAR, CLUSTERS) else 0


class Layout(NamedTuple):
    """The packer walks rows, so it sees the modes in the order of `modes`, and its levels count in that."""

    modes: tuple[int, ...]
    value_bytes: int
    origins: bool  # Whether each stored value's place among the nonzeros is stored too.
    reads_origins: bool  # Whether the kernel needs that.
    parts: tuple[PartLayout, ...]

    @staticmethod
    def of(nests: Sequence[Nest]) -> Layout:
        return _layout(tuple(nests))

    def to_bytes(self) -> bytes:
        """As a `matrix_layout`, but for the parts that it lacks."""
        return _words(self)


@lru_cache(maxsize=1024)
def _layout(nests: tuple[Nest, ...]) -> Layout:
    first = nests[0]
    names = first.expression.sparse.indices
    walked = first.row if _is_by_row(first) else names[0]
    others = names if walked == names[0] else first.expression.indices[: len(names)]
    indices = (walked, *(name for name in others if name != walked))
    read = first.expression.sparse_output and not first.canonical
    modes, parts = tuple(map(names.index, indices)), tuple([_part(nest, indices) for nest in nests])
    return Layout(modes, first.problem.dtype.itemsize, read or modes[0] > 0, read, parts)


@lru_cache(maxsize=1024)
def _words(layout: Layout) -> bytes:
    words = [layout.value_bytes, layout.origins, layout.reads_origins, len(layout.parts)]
    for part in layout.parts:
        words += (*part[:-1], len(part.levels))
        for level in part.levels:
            words += level
        words += (0,) * (len(LevelLayout._fields) * (MOST_LEVELS - len(part.levels)))
    return array("i", words).tobytes()


def _is_by_row(nest: Nest) -> bool:
    """Whether the packer must walk the result's rows, even if those aren't the matrix's."""
    levels = nest.part.levels
    derived = any(level.axis.kind in (DIAGONAL, MASK) for level in levels)
    return bool(nest.row_granule) or derived or levels[0].axis.index == nest.row


def _part(nest: Nest, indices: tuple[str, ...]) -> PartLayout:
    rows, order, granule = nest.part.rows, nest.part.order, nest.row_granule
    levels = tuple([_level(nest, level, indices) for level in nest.part.levels])
    top = levels[0]
    by_rows = (
        top.mode == 0 and _AXES[top.axis] in (WHOLE, OUTER) and _POSITIONS[top.positions] == Positions.EVERY
    )
    in_place = order.name not in (NEAR, CLUSTERS)
    common_cuts = bool(granule) and by_rows and in_place and rows.name != LONG and nest.balanced
    return PartLayout(
        _RULES.index(rows.name),
        rows.number,
        _ORDERS.index(order.name),
        order.number,
        granule,
        int(common_cuts),
        nest.part.bundle or 1,
        int(nest.part.inside),
        nest.splits.get(indices[0], 1),
        nest.part.fresh,
        levels,
    )


def _level(nest: Nest, level: Level, indices: tuple[str, ...]) -> LevelLayout:
    axis, storage = level.axis, KINDS[level.kind].storage
    return LevelLayout(
        indices.index(axis.index),
        _AXES.index(axis.kind),
        (axis.kind == SLOT and nest.part.segment) or nest.splits.get(axis.index, 1),
        _POSITIONS.index(storage.positions),
        nest.bits(level) // 8 if storage.coordinates else 0,
        mask_bits(nest.extent(axis)) // 8 if storage.masks else 0,
    )
