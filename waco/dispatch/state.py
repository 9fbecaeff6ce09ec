"""A matrix bound to one problem, with values crossing in the order of the user's own array."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from waco.dispatch.lazy import lazy
from waco.dispatch.matrix import PackedMatrix
from waco.dispatch.pattern import Decision
from waco.dispatch.value_order import canonical_values, places_in
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.launch import Call, dense_array
from waco_kernels.tensor.touching import copy_for

_AMBIGUOUS = (
    "this operator's matrix wasn't stored by row and then by column, with no entry repeated, so a bare array "
    "of values could be meant in either order"
)


class OperatorState:
    """All that an operator is at one moment. New values replace it whole, so no call sees a mixture."""

    def __init__(self, matrix: PackedMatrix, problem: Problem, canonical: bool) -> None:
        self.matrix, self.problem = matrix, problem
        self.canonical = canonical  # Whether the user's own `A.data` is in our order.

    @lazy
    def call(self) -> Call:
        call = self.matrix.entry(self.problem)
        if self.problem.expression.sparse_output:
            return partial(_with_sparse_result, self.matrix, self.canonical, call)
        return call

    @lazy
    def transposed(self) -> OperatorState:
        """Never canonical: SciPy's `A.T.data` is `A.data`, in the order from before the transposing."""
        return OperatorState(self.matrix.transposed, self.problem, canonical=False)

    @property
    def decision(self) -> Decision:
        matrix = self.prepared().matrix
        return matrix.pattern.decision_for(self.problem, matrix.values.real)

    def prepared(self) -> OperatorState:
        assert self.call is not None
        return self

    def with_values(self, values: Any) -> OperatorState:
        matrix = PackedMatrix(self.matrix.pattern, _new_values(self, values))
        return OperatorState(matrix, self.problem, self.canonical).prepared()


def _new_values(state: OperatorState, given: Any) -> np.ndarray:
    """A copy, in canonical order and the operator's type."""
    sparse, dtype = state.matrix.pattern.sparse, state.matrix.values.dtype
    if issparse(given):
        values = canonical_values(given, sparse.with_values(state.matrix.values))
    elif not state.canonical:
        raise InputError(f"{_AMBIGUOUS}: pass the sparse array itself, as in op.update_values(A)")
    else:
        values = dense_array("values", given)
    if values.shape != (sparse.nnz,):
        raise InputError(f"values must have shape ({sparse.nnz},), one for each entry, not {values.shape}")
    if values.dtype.kind == "c" and dtype.kind != "c":
        raise InputError(f"a {dtype} operator can't take {values.dtype} values")
    copy = copy_for(state.matrix.pattern.team, values, dtype)
    if (
        issparse(given)
        and not np.can_cast(values, dtype)
        and not np.array_equal(copy, values, equal_nan=True)
    ):
        raise InputError(
            f"a {dtype} operator would round this {given.dtype} matrix: tune it afresh, or pass "
            f"A.astype('{dtype}')"
        )
    return copy


def _with_sparse_result(
    matrix: PackedMatrix, canonical: bool, call: Call, *operands: Any, out: Any = None
) -> Any:
    sparse = matrix.pattern.sparse
    if out is None:
        return sparse.with_values(call(*operands)).to_scipy()
    if not issparse(out):
        if not canonical:
            raise InputError(f"{_AMBIGUOUS}: let out be a sparse array with its pattern")
        return call(*operands, out=out)
    places, data = places_in(out, sparse), out.data[: sparse.nnz]
    if places is None:
        call(*operands, out=data)
    else:
        data[places] = call(*operands, out=np.empty_like(data))
    return out
