"""A matrix with its kernel."""

from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.launch import Call
from waco_kernels.schedule.value import Schedule


class Operator:
    """Made by `waco.tune` or `waco.compile`. It holds its own copy of the matrix.

    `op(*operands, out=None)` takes the other operands in their order of appearance in the expression. A
    sparse result is returned as a sparse array, or written to `out` as its values in row-major order.
    """

    def __init__(self, sparse: Sparse, problem: Problem, schedule: Schedule, call: Call) -> None:
        self._sparse, self._problem, self._schedule = sparse, problem, schedule
        self._call = partial(_with_sparse_result, sparse, call) if problem.expression.sparse_output else call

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

    if TYPE_CHECKING:

        def __call__(self, *operands: Any, out: np.ndarray | None = None) -> Any: ...

    else:  # Straight to the C extension: a Python frame would double the cost of a small call.
        __call__ = property(attrgetter("_call"))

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


def _with_sparse_result(sparse: Sparse, call: Call, *operands: Any, out: np.ndarray | None = None) -> Any:
    values = call(*operands, out=out)
    return sparse.with_values(values).to_scipy() if out is None else values
