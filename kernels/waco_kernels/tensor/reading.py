"""Checked copies of SciPy's arrays, whose flags go stale and whose C code trusts the indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from waco_kernels.tensor import _rows
from waco_kernels.tensor.slack import empty_with_slack
from waco_kernels.tensor.touching import copy_for, empty_for

Team = tuple[int, bool]  # Threads, and whether they are OpenMP's.
Arrays = tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray]


def compressed_copy(array: Any, dtype: np.dtype, team: Team) -> Arrays:
    """Pointers, indices and values, with repeats added up. Raises `ValueError` for a malformed array."""
    shape = tuple(map(int, array.shape))
    if array.format == "csr":
        return _copy_rows(array, shape, dtype, team)
    if array.format == "csc":
        pointers, (rows,), values = _copy_rows(array, shape[::-1], dtype, team)
        by_rows = scipy.sparse.csc_array((values, rows, pointers), shape=shape).tocsr()
        return _copy_rows(by_rows, shape, dtype, team)
    if array.format == "bsr":
        blocks = scipy.sparse.bsr_array(
            (array.data.astype(dtype), array.indices, array.indptr), shape, copy=True
        )
        blocks.check_format(full_check=True)
        if np.any(np.diff(blocks.indptr) < 0):
            raise ValueError(_FALLING)
        return _copy_rows(blocks.tocsr(), shape, dtype, team)
    entries = array.tocoo(copy=False)
    return _copy_entries(shape, entries.coords, np.asarray(entries.data, dtype), team)


def arranged(
    shape: tuple[int, ...], coordinates: Sequence[np.ndarray], team: Team
) -> tuple[np.ndarray, tuple[np.ndarray, ...], np.ndarray, int]:
    """Pointers, indices, each entry's place among the int32 coordinates, and what `_rows` found."""
    count = len(coordinates[0])
    pointers, entries = np.empty(shape[0] + 1, np.int32), np.empty(count, np.int32)
    indices = tuple(np.empty(count, np.int32) for _ in shape[1:])
    found = _rows.arrange(team, shape, count, tuple(coordinates), pointers, indices, entries)
    if found & _rows.MALFORMED:
        raise ValueError(_OUTSIDE)
    return pointers, indices, entries, found


_FALLING = "indptr must be a non-decreasing sequence that starts with 0"
_OUTSIDE = "its indices must be at least 0 and less than its sides"


def _integers(given: Any) -> np.ndarray:
    array = np.asarray(given)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ValueError("its indices must be one-dimensional arrays of integers")
    return _plain(array, np.int32 if array.dtype == np.int32 else np.int64)


def _plain(array: np.ndarray, dtype: Any) -> np.ndarray:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def _copy_rows(array: Any, shape: tuple[int, ...], dtype: np.dtype, team: Team) -> Arrays:
    given, columns, data = _integers(array.indptr), _integers(array.indices), np.asarray(array.data)
    if len(given) != shape[0] + 1:
        raise ValueError(f"indptr must have {shape[0] + 1:,} entries, not {len(given):,}")
    count = int(given[-1])
    if data.shape != columns.shape or not 0 <= count <= len(columns):
        raise ValueError("indices and data must have the same length, and indptr must end within it")
    copies = np.empty(len(given), np.int32), np.empty(count, np.int32), empty_with_slack(count, dtype)
    pointers, indices, values = copies
    as_they_are = data.dtype == dtype and data.flags.c_contiguous and data.flags.aligned
    found = _rows.copy(team, shape, count, (given, columns, data if as_they_are else None), copies)
    if found & _rows.MALFORMED:
        raise ValueError(_FALLING if given[0] or np.any(given[1:] < given[:-1]) else _OUTSIDE)
    if not as_they_are:
        values = copy_for(team, data[:count], dtype)
    if found & _rows.UNSORTED:
        own = scipy.sparse.csr_array((values, indices, pointers), shape=shape)
        own.sum_duplicates()
        return _plain(own.indptr, np.int32), (_plain(own.indices, np.int32),), own.data
    return pointers, (indices,), values


def _copy_entries(shape: tuple[int, ...], given: Sequence[Any], data: np.ndarray, team: Team) -> Arrays:
    modes = list(map(_integers, given))
    if len(modes) != len(shape) or any(mode.shape != data.shape for mode in modes):
        raise ValueError("it must have an array of indices for each dimension, each as long as its data")
    # 64-bit indices must be in range before they are narrowed.
    if any(mode.itemsize == 8 and mode.view(np.uint64).max(initial=0) >> 31 for mode in modes):
        raise ValueError(_OUTSIDE)
    pointers, indices, entries, found = arranged(shape, [_plain(mode, np.int32) for mode in modes], team)
    values = empty_for(team, len(data), data.dtype)
    if found & _rows.UNSORTED:
        data.take(entries, out=values, mode="wrap")  # "raise" would buffer.
    else:
        values[:] = data
    if not found & _rows.REPEATS:
        return pointers, indices, values
    first = np.zeros(len(values) + 1, bool)
    first[pointers] = True
    for mode in indices:
        first[1:-1] |= mode[1:] != mode[:-1]
    starts = np.flatnonzero(first[:-1])
    ranks = np.cumsum(first, dtype=np.int32) - 1
    return ranks[pointers], tuple(mode[starts] for mode in indices), np.add.reduceat(values, starts)
