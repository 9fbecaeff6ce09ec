"""Solve L x = b, where L has what lies below a square matrix's diagonal, and a dominant diagonal."""

from typing import Any

import numpy as np
from scipy.sparse import diags_array, tril
from scipy.sparse.linalg import spsolve_triangular


def applies(A: Any) -> bool:
    return A.shape[0] == A.shape[1] > 0


def matrix(A: Any) -> Any:
    """With any other diagonal, x could grow exponentially."""
    below = tril(A, -1, format="csr")
    return below + diags_array(1 + 1.25 * abs(below).sum(axis=1), format="csr")


def operands(L: Any, width: None, rng: np.random.Generator) -> tuple[np.ndarray]:
    """Scaled as the rows are, so that all of x is of one size and no term can hide."""
    return (L.diagonal() * rng.uniform(0.5, 1, L.shape[0]) * rng.choice([-1, 1], L.shape[0]),)


def reference(L: Any, b: np.ndarray) -> np.ndarray:
    return spsolve_triangular(L, b)


def magnitude(L: Any, b: np.ndarray) -> np.ndarray:
    """The forward error's bound in Higham's Accuracy and Stability, 8.2, by the comparison matrix."""
    comparison = diags_array(2 * L.diagonal(), format="csr") - abs(L)
    return spsolve_triangular(comparison, abs(L) @ abs(reference(L, b)))


def flops(L: Any, b: np.ndarray) -> int:
    return 2 * L.nnz - L.shape[0]
