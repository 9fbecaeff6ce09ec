"""A matrix under a schedule: everything that its kernel reads."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.ir.arguments import Argument, Field
from waco_kernels.levels import KINDS
from waco_kernels.levels.kind import Kind
from waco_kernels.packing import _packer
from waco_kernels.packing.arena import Arena
from waco_kernels.packing.coding import code
from waco_kernels.packing.counting import Count, PartSize, count
from waco_kernels.packing.layout import Layout
from waco_kernels.packing.pooling import pool
from waco_kernels.packing.sharing.sums import share
from waco_kernels.runtime.memory import aligned_empty
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import CODED, SHARED
from waco_kernels.tensor.reading import Team
from waco_kernels.tensor.slack import LINE, SLACK, empty_with_slack, has_slack
from waco_kernels.tensor.sparse import Sparse

_VALUES, _ORIGINS = Argument(Field.VALUES), Argument(Field.ORIGINS)
_ROW_COUNT, _NONZEROS = Argument(Field.ROW_COUNT), Argument(Field.NONZEROS)
_EXTENTS = [Argument(Field.EXTENT, level) for level in range(_packer.MOST_LEVELS)]
_PART_ARRAYS = (_VALUES, _ORIGINS, Argument(Field.ROWS), Argument(Field.CUTS))
_LEVEL_ARRAYS = ("pointers", "coordinates", "masks")
_FRESH_ARRAYS = (Argument(Field.FRESH, 0, "pointers"), Argument(Field.FRESH, 0, "coordinates"))
# By level and then by role, as `packer.h` numbers those.
_ARRAYS = [
    (*_PART_ARRAYS, *(Argument(Field.LEVEL, level, name) for name in _LEVEL_ARRAYS), *_FRESH_ARRAYS)
    for level in range(_packer.MOST_LEVELS)
]
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4)}
_SIGNED = {size: np.dtype(f"i{size}") for size in (4, 8)}
_TYPES = [_UNSIGNED if each.name in ("coordinates", "masks") else _SIGNED for each in _ARRAYS[0]]


@dataclass(frozen=True)
class PackedPart(PartSize):
    arguments: dict[Argument, int | np.ndarray]


@dataclass
class _Placement:
    """How the matrix's values become the stored ones. The packings that differ only in values share one."""

    nests: Sequence[Nest]
    layout: Layout
    team: Team
    bytes: int  # With no values pooled.
    # Each part's origins, or None where the order is kept. They take memory, so they are found when needed.
    origins: Sequence[np.ndarray | None] | None

    def find_origins(self, sparse: Sparse) -> Sequence[np.ndarray | None]:
        if self.origins is None:
            counted = count(self.nests, self.layout._replace(origins=True), sparse, self.team, None, math.inf)
            self.origins = [each[_ORIGINS] for each in _fill(counted, None, None)]
        return self.origins


@dataclass(frozen=True)
class Packed:
    sparse: Sparse
    parts: tuple[PackedPart, ...]
    bytes: int
    _placement: _Placement = field(repr=False)

    def argument(self, part: int, argument: Argument) -> int | np.ndarray:
        """One of those that the packer finds."""
        if argument.field == Field.COORDINATES:
            return self.sparse.coordinates[argument.number]
        if argument.field == Field.LENGTHS:
            return np.diff(self.sparse.pointers).astype(self._placement.nests[0].problem.dtype)
        return self.parts[part].arguments[argument]

    def with_values(self, values: np.ndarray) -> Packed:
        """The same index arrays, with arrays of values of its own. `values` must not change afterwards."""
        if values.shape != (self.sparse.nnz,):
            raise InputError(f"expected {self.sparse.nnz:,} values, not an array of shape {values.shape}")
        placement, sparse = self._placement, self.sparse.with_values(values)
        values, parts = _stored_values(sparse, placement.nests), []
        for part, origins in zip(self.parts, placement.find_origins(sparse), strict=True):
            stored = values
            if origins is not None or not has_slack(values):
                stored = empty_with_slack(part.sizes[-1], values.dtype)
                _packer.gather(placement.team, stored, values, origins)
            parts.append(PackedPart(part.rows, part.sizes, part.extents, part.arguments | {_VALUES: stored}))
        return Packed(sparse, tuple(parts), placement.bytes, placement).pooled(placement.nests)

    def pooled(self, nests: Sequence[Nest]) -> Packed:
        """From a packing with no pool, that of nests which differ from its own only in `values=`."""
        if not any(nest.part.values for nest in nests):
            return self
        parts, size, team = list(self.parts), self.bytes, self._placement.team
        for number, (nest, part) in enumerate(zip(nests, self.parts, strict=True)):
            if nest.part.values == SHARED:  # Its kernel reads no other arrays.
                arrays = share(nest, part.arguments, team, self.sparse.derived)
                size = _bytes_of(arrays)
                parts[number] = replace(part, arguments=part.arguments | arrays)
            elif nest.part.values:
                if nest.part.values == CODED:
                    arrays = code(np.asarray(part.arguments[_VALUES]), team)
                else:
                    arrays = pool(nest, part.arguments, team)
                size += _bytes_of(arrays)
                size -= part.sizes[-1] * nest.problem.dtype.itemsize
                parts[number] = replace(part, arguments=part.arguments | arrays)
        placement = self._placement
        if placement.nests is not nests:
            placement = replace(placement, nests=nests)
        return Packed(self.sparse, tuple(parts), size, placement)

    def without_values(self) -> Packed:
        """What `with_values` needs, so that keeping it keeps no values alive."""
        pattern = self.sparse.with_values(np.broadcast_to(np.float32(1), self.sparse.nnz))
        parts = [replace(part, arguments=_of_pattern(part.arguments)) for part in self.parts]
        return Packed(pattern, tuple(parts), self.bytes, self._placement)


def _bytes_of(arguments: Mapping[Argument, int | np.ndarray]) -> int:
    return sum(each.nbytes for each in arguments.values() if isinstance(each, np.ndarray))


def _of_pattern(arguments: dict[Argument, int | np.ndarray]) -> dict[Argument, int | np.ndarray]:
    of_values = (Field.VALUES, Field.PLACES, Field.CODES, Field.SUMS)
    return {name: each for name, each in arguments.items() if name.field not in of_values}


def layout_key(nests: Sequence[Nest], shares: int) -> Hashable:
    """Equal for the schedules that one packing of a matrix serves, before its values are pooled."""
    kinds = tuple([level.kind for nest in nests for level in nest.part.levels])
    return Layout.of(nests), kinds, nests[0].expression.sparse.indices.index(nests[0].row), shares


def measure(
    nests: Sequence[Nest],
    sparse: Sparse,
    shares: int,
    *,
    arena: Arena | None = None,
    openmp: bool = False,
    most_bytes: float | None = None,
) -> tuple[tuple[PartSize, ...], int]:
    """The sizes and bytes that `pack` would give, or its refusal, with nothing filled."""
    counted = count(nests, Layout.of(nests), sparse, (shares, openmp), arena, most_bytes)
    return counted.parts, counted.bytes


def pack(
    nests: Sequence[Nest],
    sparse: Sparse,
    shares: int,
    *,
    arena: Arena | None = None,
    openmp: bool = False,
    most_bytes: float | None = None,
) -> Packed:
    """Raises `InputError`, before allocating, for a format past `most_bytes`: by default 20 times CSR's."""
    layout, team = Layout.of(nests), (shares, openmp)
    counted = count(nests, layout, sparse, team, arena, most_bytes)
    filled = _fill(counted, _stored_values(sparse, nests), arena)
    parts, size = [], counted.bytes
    for nest, part, arrays in zip(nests, counted.parts, filled, strict=True):
        for number, level in enumerate(nest.part.levels):
            if derives_arrays(kind := KINDS[level.kind]):
                size += _derive(kind, number, arrays, part.extents[number])
        numbers = dict(zip(_EXTENTS, part.extents, strict=False))
        numbers[_ROW_COUNT], numbers[_NONZEROS] = part.rows, sparse.nnz
        parts.append(PackedPart(part.rows, part.sizes, part.extents, {**arrays, **numbers}))
    known = layout.origins or counted.keeps_order
    origins = [arrays.get(_ORIGINS) for arrays in filled] if known else None
    return Packed(sparse, tuple(parts), size, _Placement(nests, layout, team, size, origins)).pooled(nests)


def derives_arrays(kind: Kind) -> bool:
    return type(kind).derive is not Kind.derive


def _stored_values(sparse: Sparse, nests: Sequence[Nest]) -> np.ndarray:
    values = np.ascontiguousarray(sparse.values, nests[0].problem.dtype)
    return values if values.flags.aligned else values.copy()


def _fill(counted: Count, values: np.ndarray | None, arena: Arena | None) -> list[dict[Argument, np.ndarray]]:
    """Each part's arrays. With no values, the layout must have origins."""
    planned = counted.plan.arrays()
    as_they_are = values is None or (counted.keeps_order and has_slack(values))
    # Values, origins and the rest each have a life of their own, and so a block of their own.
    ends, starts = [0, 0, 0], []
    for _, role, _, item_bytes, length in planned:
        block = min(role, 2)
        starts.append(ends[block])
        if role or not as_they_are:
            ends[block] += -(-(length + SLACK) * item_bytes // LINE) * LINE
    blocks = [
        None if not size else arena.take(size) if arena else aligned_empty((size,), np.uint8) for size in ends
    ]
    parts: list[dict[Argument, np.ndarray]] = [{} for _ in counted.parts]
    memory: list[np.ndarray | None] = []
    for (part, role, level, item_bytes, length), start in zip(planned, starts, strict=True):
        array = None
        if role:
            array = np.ndarray(length, _TYPES[role][item_bytes], blocks[min(role, 2)], start)
            parts[part][_ARRAYS[level][role]] = array
        elif values is not None:
            array = None if as_they_are else np.ndarray(length, values.dtype, blocks[0], start)
            parts[part][_VALUES] = values if array is None else array
        memory.append(array)
    counted.plan.fill(memory, values, counted.entries)
    return parts


def _derive(kind: Kind, level: int, arrays: dict[Argument, np.ndarray], extent: int) -> int:
    """Add the arrays that the kind makes from the level's own, and return their bytes."""
    own = {each.name: array for each, array in arrays.items() if each[:2] == (Field.LEVEL, level)}
    derived = kind.derive(own, extent)
    for name, array in derived.items():
        arrays[Argument(Field.LEVEL, level, name)] = stored = empty_with_slack(len(array), array.dtype)
        stored[:] = array
    return sum(array.nbytes for array in derived.values())
