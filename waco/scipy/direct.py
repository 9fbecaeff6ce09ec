"""Work on SciPy's arrays as they are, which needs no packing, bank or compiler."""

from typing import Any

import numpy as np

from waco.scipy import _direct
from waco_kernels.errors import InputError
from waco_kernels.runtime import machine
from waco_kernels.runtime._launch import thread_limit
from waco_kernels.runtime.target import MOST_THREADS
from waco_kernels.tensor.reading import Team

Arrays = tuple[Any, Any, Any]  # `data`, `indices` and `indptr`. A user may have put anything there.

_WORTH_A_THREAD = 12_000  # Multiply-adds.


def team_for(work: int) -> Team:
    if work < 2 * _WORTH_A_THREAD:
        return 1, False
    threads = min(machine.default_threads(), thread_limit(), MOST_THREADS, work // _WORTH_A_THREAD)
    return threads, machine.is_pinned(threads)


def checked_copy(A: Any, shape: tuple[int, int]) -> Arrays:
    """Of a CSR matrix's arrays, with their types, order and repeats. SciPy's C code trusts the indices."""
    data, indices, pointers = map(np.asarray, (A.data, A.indices, A.indptr))
    rows, columns = shape
    if indices.dtype.kind not in "iu" or pointers.dtype.kind not in "iu" or data.dtype.kind not in "biufc":
        raise _malformed("its indices must be integers, and its data numbers")
    if pointers.shape != (rows + 1,) or pointers[0] or (pointers[1:] < pointers[:-1]).any():
        raise _malformed(f"indptr must be a non-decreasing sequence of {rows + 1:,} that starts with 0")
    count = int(pointers[-1])
    if indices.ndim != 1 or data.shape != indices.shape or count > len(indices):
        raise _malformed("indices and data must have the same length, and indptr must end within it")
    index_type = np.int32 if indices.dtype == pointers.dtype == np.int32 else np.int64
    data = np.require(data[:count], data.dtype.newbyteorder("="), ["C", "A"])
    copies = _direct.copy(team_for(count), data, np.require(indices[:count], index_type, ["C", "A"]), columns)
    if copies is None:
        raise _malformed("its indices must be at least 0 and less than its sides")
    return *copies, pointers.astype(index_type)


def _malformed(cause: str) -> InputError:
    return InputError(f"the sparse operand is malformed: {cause}")
