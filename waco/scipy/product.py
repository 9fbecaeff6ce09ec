"""One kind of product with arrays that stay as they are, which gets faster as it is repeated."""

import math
from contextlib import suppress
from functools import partial
from time import perf_counter as clock

import numpy as np

from waco.dispatch.orders import route
from waco.dispatch.settings import Settings
from waco.scipy import _direct, steps
from waco.scipy.direct import Arrays, team_for
from waco_kernels.errors import CompilerError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.launch import Call

_UNSAVED = (
    0.03  # Tuning may take what the products have saved, and this share of what SciPy would have taken.
)
_TRIAL = 8  # Products, after which a kernel that is no faster gives way to the one before it.
_PATIENCE = 1.1  # Times the products' seconds, until the next review.


def _of_transpose(call: Call, x: np.ndarray) -> np.ndarray:
    return call(x.T)


class Product:
    """It has no reference to the matrix's arrays, since it must be able to tell that nobody else has.

    Threads may share one. They can spoil its accounts, but every kernel that it has is right.
    """

    packed: Call | None = None
    _displaced: tuple[Call | None, float, int] | None = None  # Its least seconds, and when the trial ends.
    _calls = _step = 0
    _seconds = _spent = 0.0
    _least = math.inf
    _scipy_seconds: float | None = None
    _review_at = steps.STEPS[0].seconds / steps.STEPS[0].gain

    def __init__(self, shape: tuple[int, int], transposed: bool, dtype: np.dtype, work: int) -> None:
        """With `transposed`, the arrays are those of a CSC matrix of this shape."""
        self._shape, self._transposed, self._dtype = shape, transposed, dtype
        self._rows, self._columns = shape[::-1] if transposed else shape
        self._team = team_for(work)

    def answer(self, arrays: Arrays, x: np.ndarray) -> np.ndarray | None:
        """None for arrays that only SciPy can take, or refuse."""
        start, packed = clock(), self.packed
        if packed is not None:
            result: np.ndarray | None = packed(x)
        else:
            data, indices, pointers = arrays
            cast = np.asarray(data, self._dtype), indices, pointers
            dense = np.ascontiguousarray(x, self._dtype)
            result = _direct.multiply(self._team, self._rows, self._columns, self._transposed, cast, dense)
            del data, indices, pointers, cast
            if result is None:
                return None
        seconds = clock() - start
        self._calls += 1
        self._seconds += seconds
        if seconds < self._least:
            self._least = seconds
        if self._seconds > self._review_at:
            self._review_at = math.inf  # Which keeps other threads out.
            # The kernel in use needs neither memory, nor a compiler, nor a matrix that passes every check.
            with suppress(MemoryError, CompilerError, ValueError), np.errstate(all="ignore"):
                self._review_at = self._review(arrays, x)
        return result

    def _review(self, arrays: Arrays, x: np.ndarray) -> float:
        """Returns the products' seconds at which to review again."""
        if not self._judge():
            return 0.0
        if self._step >= len(steps.STEPS):
            return math.inf
        step, later = steps.STEPS[self._step], _PATIENCE * self._seconds
        operation, width = ("spmv", None) if x.ndim == 1 else ("spmm", x.shape[1])
        size = len(arrays[1]) + self._rows
        cost = step.cost(size, self._transposed, self._least) + steps.loading_cost(operation)
        # The products so far are the best guess of those to come, so a step is due once it would have paid.
        if self._calls < _TRIAL or cost > step.gain * self._seconds:
            return later
        matrix = steps.Matrix(arrays, self._shape, self._transposed)
        if not _direct.are_private(arrays) or cost > (allowed := self._allowance(matrix, x)):
            return later
        start, problem = clock(), Problem.create(operation, 2, self._dtype, width)
        way = route(problem, [x], None, Settings().target())
        if (cost := cost + steps.compiling_cost(way.problem, step)) > allowed:
            return max(later, cost)
        call = steps.packed_call(matrix, way.problem, step, allowed)
        self._displaced = self.packed, self._least, self._calls + _TRIAL
        self.packed, self._least = partial(_of_transpose, call) if way.flips[0] else call, math.inf
        self._step += 1
        self._spent += clock() - start
        return 0.0

    def _judge(self) -> bool:
        """Returns whether the newest kernel's trial is over."""
        if self._displaced:
            call, least, end = self._displaced
            if self._calls < end:
                return False
            if least < self._least:
                self.packed, self._least = call, least
            self._displaced = None
        return True

    def _allowance(self, matrix: steps.Matrix, x: np.ndarray) -> float:
        if self._scipy_seconds is None:
            plain, start = matrix.plain(), clock()
            plain @ x
            self._scipy_seconds = clock() - start
            self._spent += self._scipy_seconds
        saved = (1 + _UNSAVED) * self._calls * self._scipy_seconds - self._seconds
        return min(self._seconds, saved) - self._spent
