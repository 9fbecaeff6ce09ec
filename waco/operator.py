"""A matrix with its kernel."""

from typing import Any

import numpy as np
import scipy.sparse

from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.launch import Call
from waco_kernels.schedule.value import Schedule


class Operator:
    """Made by `waco.tune` or `waco.compile`. It holds its own copy of the matrix."""

    def __init__(self, sparse: Sparse, problem: Problem, schedule: Schedule, call: Call) -> None:
        self._sparse, self._problem, self._schedule, self._call = sparse, problem, schedule, call

    @property
    def schedule(self) -> Schedule:
        return self._schedule

    @property
    def shape(self) -> tuple[int, ...]:
        """The sparse operand's."""
        return self._sparse.shape

    @property
    def dtype(self) -> np.dtype:
        return self._problem.dtype

    def __call__(self, *operands: Any, out: np.ndarray | None = None) -> Any:
        """Compute with the other operands, in their order of appearance in the expression.

        A sparse result is returned as a sparse array, or written to `out` as its values in row-major order.
        """
        if out is not None:
            return self._call(*operands, out=out)
        result = self._call(*operands)
        if self._problem.expression.sparse_output:
            return self._sparse.with_values(result).to_scipy()
        return result

    def __matmul__(self, operand: Any) -> Any:
        """`op @ x` is `op(x)`. As with a matrix, an SpMV also takes a column of shape (n, 1)."""
        if (
            self._problem.name == "spmv"
            and not scipy.sparse.issparse(operand)
            and np.shape(operand)[1:] == (1,)
        ):
            return self(np.asarray(operand)[:, 0])[:, None]
        return self(operand)

    def __repr__(self) -> str:
        shape = " x ".join(map(str, self.shape))
        return f"<waco.Operator {self._problem.label} on {shape} {self.dtype}: {self.schedule}>"
