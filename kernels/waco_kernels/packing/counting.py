"""The packer's first pass: how large a layout's arrays will be for a matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.packing import _packer
from waco_kernels.packing.arena import Arena
from waco_kernels.packing.layout import Layout, PartLayout
from waco_kernels.schedule.nest import Nest
from waco_kernels.schedule.value import FILLED, NEAR
from waco_kernels.tensor.reading import Team, arranged
from waco_kernels.tensor.sparse import LIMIT, Sparse

MOST_BYTES = 20  # Times those of CSR.
ALWAYS_ALLOWED = 1 << 20  # So that the padding of one block doesn't rule a format out on a tiny matrix.

Rows = tuple[tuple[int, ...], np.ndarray, tuple[np.ndarray, ...]]  # A shape, pointers and indices.


@dataclass(frozen=True)
class PartSize:
    rows: int
    sizes: tuple[int, ...]  # Positions in each level.
    extents: tuple[int, ...]


@dataclass(frozen=True)
class Count:
    plan: _packer.Plan
    entries: np.ndarray | None  # Each nonzero's place among the values, if the modes are in another order.
    parts: tuple[PartSize, ...]
    bytes: int
    keeps_order: bool  # Whether the stored values are just the matrix's, in their order.


def csr_bytes(sparse: Sparse, itemsize: int) -> int:
    """With pointers for the longest mode, so that a transposed product is judged alike."""
    return sparse.nnz * (itemsize + 4 * (sparse.order - 1)) + 4 * (max(sparse.shape) + 1)


def count(
    nests: Sequence[Nest],
    layout: Layout,
    sparse: Sparse,
    team: Team,
    arena: Arena | None = None,
    most_bytes: float | None = None,
) -> Count:
    if sparse.pointers[-1] != sparse.nnz:
        raise InputError(f"expected {sparse.pointers[-1]:,} values, not {sparse.nnz:,}")
    if most_bytes is None:
        most_bytes = max(MOST_BYTES * csr_bytes(sparse, layout.value_bytes), ALWAYS_ALLOWED)
    rows, entries = _by_rows(sparse, layout.modes, team)
    orders = tuple(
        [
            _near_order(sparse, rows, layout.modes[0], part.near, team) if part.near else None
            for part in layout.parts
        ]
    )
    trials = tuple([_trials(sparse, layout.modes, part) for part in layout.parts if part.is_tried])
    numbers = arena.numbers(sparse.nnz) if arena else np.empty(sparse.nnz, np.int32)
    plan = _packer.Plan(team, rows, layout.to_bytes(), orders, trials, numbers, most_bytes)
    found, size, (part, level, positions), keeps_order = plan.outcome()
    if found & _packer.TOO_MANY:
        axis = nests[part].part.levels[level].axis
        raise InputError(f"level {axis} would have {positions:,} positions, and the limit is {LIMIT:,}")
    if found & _packer.TOO_NARROW:
        raise InputError(f"a layout for the shape {nests[0].shape} can't hold the shape {sparse.shape}")
    if found:
        raise InputError(f"this format needs over {int(size):,} bytes, and the limit is {int(most_bytes):,}")
    parts = tuple(
        [
            PartSize(own if nest.row_granule else nest.sizes[nest.row], sizes, extents)
            for nest, (own, sizes, extents) in zip(nests, plan.sizes(), strict=True)
        ]
    )
    return Count(plan, entries, parts, int(size), keeps_order)


def transposed(sparse: Sparse, modes: tuple[int, ...], team: Team) -> Sparse:
    """With another mode first, or else as it is. The packer shares the sort."""
    rows, entries = _by_rows(sparse, modes, team)
    return sparse if entries is None else Sparse(*rows, sparse.values.take(entries))


def _by_rows(sparse: Sparse, modes: tuple[int, ...], team: Team) -> tuple[Rows, np.ndarray | None]:
    if modes[0] == 0:
        return (sparse.shape, sparse.pointers, sparse.indices), None
    shape = tuple(sparse.shape[mode] for mode in modes)
    if modes not in sparse.derived:
        coordinates = (sparse.expanded_rows(), *sparse.indices)
        sparse.derived[modes] = arranged(shape, [coordinates[mode] for mode in modes], team)
    pointers, indices, entries, _ = sparse.derived[modes]
    return (shape, pointers, indices), entries


def _trials(sparse: Sparse, modes: tuple[int, ...], part: PartLayout) -> np.ndarray:
    """The fewest slots that each slice can have. A search tries the same few layouts in many mixtures."""
    key = (FILLED, modes, part.levels)
    if key not in sparse.derived:
        sparse.derived[key] = np.zeros(-(-sparse.shape[modes[0]] // part.granule), np.int32)
    return sparse.derived[key]


def _near_order(sparse: Sparse, rows: Rows, mode: int, memory: int, team: Team) -> np.ndarray:
    key = (NEAR, mode, memory, team[0])
    if key not in sparse.derived:
        order = np.empty(sparse.shape[mode], np.int32)
        _packer.near(team, rows, memory, order)
        sparse.derived[key] = order
    return sparse.derived[key]
