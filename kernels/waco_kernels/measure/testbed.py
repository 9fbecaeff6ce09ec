"""The operands that a tuner runs kernels on, and a check of their results that costs less than a call."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from waco_kernels.measure.operands import seeded_operands
from waco_kernels.measure.reference import Reference
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.expression import Expression
from waco_kernels.notation.orders import column_major, row_major
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.memory import aligned_empty
from waco_kernels.tensor.slack import empty_with_slack
from waco_kernels.tensor.sparse import Sparse

_PERIODS = (8191, 8179, 8171, 8167, 8161)  # Primes, one for each array, so that no two repeat together.
_CHECKED_PRODUCTS = 1 << 21
_GLANCE = 1 << 15  # Elements of the output.
_PIECE = 1 << 16  # Nonzeros or rows at a time.
_JOINS = {"max": np.maximum, "min": np.minimum}


@lru_cache(maxsize=32)
def _period(number: int, dtype: np.dtype, seed: int) -> np.ndarray:
    """Magnitudes lie from 0.5 to 1, so that no dropped or repeated term can hide in the tolerance."""
    drawn = np.random.default_rng([seed, 2, number]).random(_PERIODS[number], dtype) - dtype.type(0.5)
    return drawn + np.copysign(dtype.type(0.5), drawn)


def periodic(length: int, dtype: np.dtype, seed: int, number: int = 0) -> np.ndarray:
    """Seeded, signed values, at the cost of a copy."""
    period, array = _period(number, dtype, seed), empty_with_slack(length, dtype)
    whole = length - length % len(period)
    array[:whole].reshape(-1, len(period))[...] = period
    array[whole:] = period[: length - whole]
    return array


class Testbed:
    """A named operation gets dense operands of rank one.

    Its result then follows from one pass over the nonzeros, whatever the width. Any other expression
    is checked against the reference, on a sample of its output.
    """

    __test__ = False  # Despite its name.

    def __init__(self, problem: Problem, sparse: Sparse, seed: int) -> None:
        self.out = aligned_empty(problem.output_shape(sparse), problem.dtype)
        self.out.fill(0)  # Or the first call would pay for its pages.
        self._reference: Reference | None = None
        turned, named = column_major(problem.expression), row_major(problem)
        self._rows = self.out.T if turned.output else self.out
        if named.name is None or problem.width == 0:
            self.operands = seeded_operands(problem, sparse, seed)
            self._reference = Reference(problem, sparse, self.operands, _CHECKED_PRODUCTS)
            return
        expression, dtype = named.expression, problem.dtype
        downs, operands, across = {}, [], np.ones(problem.width or 1)
        for number, access in enumerate(expression.dense_accesses):
            mode = expression.sparse.indices.index(access.indices[0])
            operand = downs[mode] = periodic(sparse.shape[mode], dtype, seed, 1 + number)
            if problem.width:
                # Positive, so that nothing cancels along the width, and a row has one greatest term.
                own = np.abs(periodic(problem.width, dtype, seed, 3 + number))
                across *= own
                down, along = (own, operand) if access.name in turned.operands else (operand, own)
                operand = np.einsum("i,j->ij", down, along, out=aligned_empty((len(down), len(along)), dtype))
            operands.append(operand)
        self.operands = tuple(operands)
        self._weights = across.astype(dtype)
        scale = np.square(across).sum() if self.out.ndim == 2 else across.sum()
        self._expected, self._tolerance = np.empty((2, len(self._rows)), dtype)
        limits = np.finfo(dtype)
        with np.errstate(all="ignore"):
            for cells, total, magnitude, terms in _sums(sparse, downs, expression):
                # Rounding errors of n terms grow like the square root of n, and a few may be unlucky.
                rounding = float(limits.eps) * (12 + np.sqrt(terms) + len(across) ** 0.5)
                tolerance = scale * rounding * magnitude + float(limits.tiny) * len(across) * (terms + 1)
                # Sums that may overflow have no one right answer. Only the matrix's own values make any.
                tolerance[~(scale * magnitude < float(limits.max) / 4)] = np.inf
                self._expected[cells], self._tolerance[cells] = scale * total, tolerance

    def check(self, call: Callable[..., Any], *, whole: bool) -> tuple[float, str | None]:
        """The seconds of one call, and where its result is wrong, if it is.

        Unless `whole`, only evenly spread rows of a large output are looked at.
        """
        step = 1 if whole or self._reference else self.out.size // _GLANCE | 1
        found = self._rows[::step] if self.out.ndim else self.out
        found.fill(np.nan)
        seconds = time_batch(call, self.operands, self.out, 1)
        if self._reference:
            return seconds, self._reference.mismatch(self.out)
        expected, tolerance = self._expected[::step], self._tolerance[::step]
        with np.errstate(all="ignore"):
            # Not `@`: BLAS would wake its own threads, which then spin while the finalists are being timed.
            sums = np.einsum("ij,j->i", found, self._weights) if found.ndim == 2 else found
            sums = sums if found.size else np.zeros(sums.shape)  # There `einsum` reads stray memory.
            right = np.abs(sums - expected) <= tolerance
        if right.all() or (right := right | np.isinf(tolerance)).all():
            return seconds, None
        row = int(right.argmin())
        return seconds, f"row {row * step} gives {sums[row]:.7g} where {expected[row]:.7g} is right"


def _sums(
    sparse: Sparse, vectors: dict[int, np.ndarray], expression: Expression
) -> Iterator[tuple[slice, np.ndarray, np.ndarray, Any]]:
    """Each value times a vector's element for each mode, in float64, reduced by row for a dense result.

    It yields pieces of the result: where they lie, the sums, the sums of magnitudes and the counts of terms.
    """
    pointers, rows = sparse.pointers, sparse.shape[0]
    by_nonzeros = np.searchsorted(pointers, np.arange(_PIECE, sparse.nnz, _PIECE, dtype=np.int32))
    for first, last in pairwise(sorted({*range(0, rows, _PIECE), *by_nonzeros.tolist(), rows})):
        piece, lengths = slice(pointers[first], pointers[last]), np.diff(pointers[first : last + 1])
        terms = sparse.values[piece].astype(np.float64)
        for mode, vector in vectors.items():
            terms *= (
                vector.take(sparse.indices[mode - 1][piece]) if mode else vector[first:last].repeat(lengths)
            )
        if expression.sparse_output:
            yield piece, terms, np.abs(terms), 1
            continue
        total, magnitude = np.zeros((2, last - first))
        filled = np.flatnonzero(lengths)
        starts = pointers[first:last][filled] - pointers[first]
        total[filled] = _JOINS.get(expression.reduction, np.add).reduceat(terms, starts)
        widest = np.maximum if expression.selects else np.add
        magnitude[filled] = widest.reduceat(np.abs(terms, out=terms), starts)
        if expression.reduction == "mean":
            total, magnitude = np.array([total, magnitude]) / np.maximum(lengths, 1)
        yield slice(first, last), total, magnitude, lengths
