"""A glance at the values, for ways to store fewer. It says what is worth trying: no answer rests on it."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter

import numpy as np

from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.value import CODED, MIRRORED, REPEATED, SHARED
from waco_kernels.tensor.sparse import Sparse

_FEWEST_BYTES = 1 << 17  # Fewer values stay in a near cache, and pooling them only adds a load.
_SAMPLED, _PAIRS, _NEIGHBOURS = 127, 12, 1024
_FEW = 32  # Distinct values, which two vectors can hold.
_LARGEST = 1e15  # Magnitudes further than this from 1 would not do for checking a kernel.


def redundancies(sparse: Sparse, problem: Problem) -> tuple[str, ...]:
    """The settings of `values=` that may pay. With a dense index, the values are little of what is read."""
    if not (sample := _sample(sparse, problem)):
        return ()
    counts = Counter(sample)
    found = {
        REPEATED: 2 * len(counts) <= len(sample),
        CODED: 1 < len(counts) <= _FEW,
        MIRRORED: (symmetric := _seems_symmetric(sparse)),
        SHARED: 2 * max(counts.values()) > len(sample) or _seems_factored(sparse, symmetric),
    }
    if not any(found.values()) or not 1 / _LARGEST < np.abs(sample).max() < _LARGEST:
        return ()
    return tuple(name for name, holds in found.items() if holds)


def has_equal_values(sparse: Sparse, problem: Problem) -> bool:
    """Where that matters."""
    return len(set(_sample(sparse, problem))) == 1


def _sample(sparse: Sparse, problem: Problem) -> list[float]:
    """Empty where storing fewer values can't pay."""
    thin = sparse.order == 2 and not problem.expression.dense_indices and not problem.expression.sparse_output
    if not thin or sparse.nnz * problem.dtype.itemsize < _FEWEST_BYTES:
        return []
    return sparse.values[:: sparse.nnz // _SAMPLED | 1].tolist()


def _seems_factored(sparse: Sparse, symmetric: bool) -> bool:
    """Whether the values go by row, by column, by the degrees of both, or by the diagonal."""
    pointers, columns, values = sparse.pointers.data, sparse.indices[0], sparse.values
    entries = range(1, sparse.nnz, sparse.nnz // _PAIRS)
    probes = [(bisect_right(pointers, entry) - 1, entry, float(values[entry])) for entry in entries]
    if all(values[pointers[row]] == value == values[pointers[row + 1] - 1] for row, _, value in probes):
        return True
    inverses = (value * value * (pointers[row + 1] - pointers[row]) for row, _, value in probes)
    if all(1e-10 < each < 2 and math.isclose(round(1 / each) * each, 1, rel_tol=1e-6) for each in inverses):
        return True
    by_diagonal = (
        math.isclose(value * value, _at(sparse, row, row) * _at(sparse, *[columns[entry]] * 2), rel_tol=1e-6)
        for row, entry, value in probes
    )
    if symmetric and all(by_diagonal):
        return True
    middle = slice(sparse.nnz // 2, sparse.nnz // 2 + _NEIGHBOURS)
    by_column: dict[int, float] = {}
    pairs = zip(columns[middle].data, values[middle].flat, strict=True)
    agree = all(by_column.setdefault(column, value) == value for column, value in pairs)
    return agree and len(by_column) < _NEIGHBOURS


def _at(sparse: Sparse, row: int, column: int) -> float:
    """NaN where the matrix has no entry."""
    columns, end = sparse.indices[0], int(sparse.pointers[row + 1])
    entry = bisect_left(columns.data, column, int(sparse.pointers[row]), end)
    return float(sparse.values[entry]) if entry < end and columns[entry] == column else math.nan


def _seems_symmetric(sparse: Sparse) -> bool:
    if sparse.shape[0] != sparse.shape[1]:
        return False
    step, mirrored = sparse.nnz // _PAIRS, 0
    for entry in range(step // 2, sparse.nnz - 1, step):
        for each in (entry, entry + 1):  # One of two neighbours is mostly off the main diagonal.
            row, column = bisect_right(sparse.pointers.data, each) - 1, int(sparse.indices[0][each])
            if _at(sparse, column, row) != sparse.values[each]:
                return False
            mirrored += row != column
    return mirrored > 0
