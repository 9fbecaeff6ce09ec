"""The steps of tuning: the model's choice, and then a race. Each packs a copy of the matrix."""

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from waco.dispatch.pattern import Policy, TunedPattern
from waco.dispatch.settings import Settings
from waco.scipy.direct import Arrays, team_for
from waco_kernels.kernel import banked_choices
from waco_kernels.notation.orders import row_major
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.launch import Call
from waco_kernels.tensor import _rows
from waco_kernels.tensor.sparse import LIMIT, Sparse

# Rough costs in seconds, which only decide when a step is taken.
_LOADING = 0.015  # Of the model and the bank, once for each operation.
_COMPILING = 0.3
_PACKING, _TRANSPOSING = 4e-9, 1e-8  # For each nonzero and row.
_MOST_RACED = 4_000_000  # A larger matrix races on a sample.

_loaded: set[str | None] = set()


class Matrix(NamedTuple):
    """Arrays that a direct kernel has taken. With `transposed`, they are those of CSC."""

    arrays: Arrays
    shape: tuple[int, int]
    transposed: bool

    def plain(self) -> Any:
        kind = scipy.sparse.csc_array if self.transposed else scipy.sparse.csr_array
        return kind(self.arrays, self.shape)


class Step(NamedTuple):
    finalists: int
    seconds: float
    products: int  # What its timings cost.
    gain: float  # The share of a product's time that it is expected to save.

    def cost(self, size: int, transposed: bool, product_seconds: float) -> float:
        """With everything loaded, and every kernel in the bank."""
        raced = min(1.0, _MOST_RACED / size)
        packing = size * (_PACKING * (1 + self.finalists * raced) + _TRANSPOSING * transposed)
        return self.seconds + packing + self.products * raced * product_seconds


STEPS = (Step(0, 0.004, 0, 0.6), Step(10, 0.03, 100, 0.1))


def loading_cost(operation: str) -> float:
    return 0.0 if operation in _loaded else _LOADING


def compiling_cost(problem: Problem, step: Step) -> float:
    """Asking loads the bank."""
    target = Settings().target()
    if banked_choices(problem, target):
        return 0.0
    return _COMPILING * (1 + step.finalists) if target.has_compiler else math.inf


def packed_call(matrix: Matrix, problem: Problem, step: Step, budget: float) -> Call:
    """The call is right until the arrays change. It adds no reference to them, and stores no plan."""
    settings = Settings(measure=step.finalists, budget=budget if step.finalists else None, cache=False)
    sparse = _sharing_values(matrix, problem.dtype) or _copied(matrix, problem.dtype)
    call = TunedPattern(sparse, Policy(settings, settings.target())).bind(problem, sparse.values)
    _loaded.add(row_major(problem).name)
    return call


def _copied(matrix: Matrix, dtype: np.dtype) -> Sparse:
    data, indices, pointers = matrix.arrays  # `astype` would sort them in place.
    cast = matrix._replace(arrays=(np.asarray(data, dtype), indices, pointers))
    return Sparse.from_scipy(cast.plain(), *team_for(len(data)))


def _sharing_values(matrix: Matrix, dtype: np.dtype) -> Sparse | None:
    """For canonical rows. The pattern is still copied, since the packer counts on one that stays as it is."""
    data, indices, pointers = matrix.arrays
    count = int(pointers[-1])
    if matrix.transposed or data.dtype != dtype or max(count, *matrix.shape) > LIMIT:
        return None
    own = np.empty(len(pointers), np.int32), np.empty(count, np.int32)
    if _rows.copy(team_for(count), matrix.shape, count, (pointers, indices, None), (*own, None)):
        return None
    # This view keeps the tuple alive, and so the values, whose own count of references stays at one.
    view = SimpleNamespace(__array_interface__=data.__array_interface__, arrays=matrix.arrays)
    return Sparse(matrix.shape, own[0], (own[1],), np.asarray(view)[:count])
