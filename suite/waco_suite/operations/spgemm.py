"""C = A B, both sparse. B has the pattern of A if that is square, and else of its transpose.

A call finds the pattern of C as well as its values, and returns it.
"""

from typing import Any

import numpy as np
from scipy.sparse import _sparsetools

# The checks hold several copies of the result, in float64.
MOST_ENTRIES = 2**26


def operands(A: Any, width: None, rng: np.random.Generator) -> tuple[Any]:
    B = A.copy() if A.shape[0] == A.shape[1] else A.T.tocsr()
    entries = _sparsetools.csr_matmat_maxnnz(A.shape[0], B.shape[1], A.indptr, A.indices, B.indptr, B.indices)
    if entries > MOST_ENTRIES:
        raise MemoryError(f"the product has {entries:,} entries, and at most {MOST_ENTRIES:,} are checked")
    B.data = rng.uniform(0.5, 1, B.nnz) * rng.choice([-1, 1], B.nnz)
    return (B,)


def vary(B: Any) -> None:
    """Mirrors the columns, so that no method can keep the pattern of C."""
    B.indices[:] = B.shape[1] - 1 - B.indices
    B.has_sorted_indices = False
    B.sort_indices()


def reference(A: Any, B: Any) -> Any:
    return A @ B


def magnitude(A: Any, B: Any) -> Any:
    return abs(A) @ abs(B)


def flops(A: Any, B: Any) -> int:
    return 2 * int(np.diff(B.indptr)[A.indices].sum(dtype=np.int64))
