"""A pattern with values that never change, and the answer to any call on them."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from waco.dispatch.complex_products import check_is_product, complex_dtype, multiply_out
from waco.dispatch.fallback import sums_rows
from waco.dispatch.lazy import keep, lazy
from waco.dispatch.orders import Route, route, signature
from waco.dispatch.pattern import TunedPattern
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.tree import Total
from waco_kernels.runtime.launch import Call, check_output, check_shapes, dense_operands

_PYTHON_SCALARS = (bool, int, float, complex)  # As in NumPy, they take the precision of the arrays.


def is_matrix_product(problem: Problem) -> bool:
    """SpMV or SpMM, however its indices are named."""
    return problem.expression.reduction == "sum" and _reduces_rows(problem)


def _reduces_rows(problem: Problem) -> bool:
    return problem.expression.epilogue == Total() and sums_rows(problem)


class PackedMatrix:
    """Packs its values for each problem when it is first met, and fits any operands to a kernel."""

    def __init__(self, pattern: TunedPattern, values: np.ndarray) -> None:
        self.pattern, self.values = pattern, values
        self._routes: dict[Hashable, Route] = {}
        self._calls: dict[Problem, tuple[Call, ...]] = {}

    @lazy
    def _transpose(self) -> PackedMatrix | None:
        pattern, entries = self.pattern.transposition
        values = self.values[entries]
        if pattern is None and same_bits(values, self.values):
            return None
        return PackedMatrix(pattern or self.pattern, values)

    @property
    def transposed(self) -> PackedMatrix:
        """A symmetric pattern shares its schedules, and a symmetric matrix its packed arrays too."""
        return self._transpose or self

    def calls(self, problem: Problem) -> tuple[Call, ...]:
        """One for the real part and, if the values are complex, one for the imaginary part."""
        if known := self._calls.get(problem):
            return known
        halves = (self.values.real, self.values.imag) if self.values.dtype.kind == "c" else (self.values,)
        calls = tuple(
            self.pattern.bind(problem, np.ascontiguousarray(half, problem.dtype)) for half in halves
        )
        return keep(self._calls, problem, calls)

    def entry(self, problem: Problem) -> Call:
        """`answer`, with the usual call taken in C."""

        def answer(*operands: Any, out: np.ndarray | None = None) -> np.ndarray:
            return self.answer(problem, operands, out)

        first, *imaginary = self.calls(problem)
        if imaginary or problem in self.pattern.uncompiled:
            return answer
        return self.pattern.hosted(first, convert=lambda _, *operands, out=None: answer(*operands, out=out))

    def answer(self, problem: Problem, operands: Sequence[Any], out: np.ndarray | None) -> np.ndarray:
        """The operands may have any width, layout and type of number. Types are promoted as in SciPy."""
        if way := self._routes.get(met := signature(problem, operands, out)):
            return way.follow(self.calls(way.problem)[0], operands, out)
        sparse, is_product = self.pattern.sparse, is_matrix_product(problem)
        arrays = dense_operands(problem.expression.operands, operands)
        pairs = zip(operands, arrays, strict=True)
        dtype = np.result_type(
            self.values, *(one if type(one) in _PYTHON_SCALARS else two for one, two in pairs)
        )
        if out is not None and not (isinstance(out, np.ndarray) and out.dtype == dtype):
            return self.written(self.answer(problem, operands, None), out)
        if is_product and arrays[0].ndim > 2:
            return self.written(self._stacked(problem, arrays[0]), out)
        if is_product and problem.width != 1 and arrays[0].shape == (sparse.shape[1], 1):
            return self.written(self.answer(problem, [arrays[0][:, 0]], None)[:, None], out)
        fitted = _fitted(problem, arrays)
        check_shapes(fitted.expression.operands, fitted.operand_shapes(sparse.shape), arrays)
        if is_product and dtype.char in "gG":  # No kernel has long doubles.
            return self.written(sparse.with_values(self.values).to_scipy() @ arrays[0], out)
        if (precision := np.finfo(dtype).dtype) != fitted.dtype:
            fitted = replace(fitted, dtype=precision)
        if dtype.kind != "c":
            if out is not None:
                check_output(out, fitted.output_shape(sparse), precision)
            if met:
                keep(self._routes, met, self._route(fitted, arrays, out))
            return self.multiply(fitted, arrays, out)
        check_is_product(fitted.expression)
        return self.written(multiply_out(self.calls(fitted), arrays, precision), out)

    def multiply(self, problem: Problem, arrays: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
        """For arrays of the problem's shapes, in either order."""
        way = self._route(problem, arrays, out)
        return way.follow(self.calls(way.problem)[0], arrays, out)

    def _route(self, problem: Problem, arrays: Sequence[np.ndarray], out: np.ndarray | None) -> Route:
        if self.pattern.policy.given is not None:  # A given schedule knows only its own orders.
            return Route(problem, (False,) * (len(arrays) + 1))
        return route(problem, arrays, out, self.pattern.policy.target)

    def written(self, result: np.ndarray, out: np.ndarray | None) -> np.ndarray:
        """`out` has the result's type or, to ask for it to be rounded, the matrix's own precision."""
        if out is None:
            return result
        own = complex_dtype(self.values.dtype) if result.dtype.kind == "c" else self.values.dtype
        check_output(
            out, result.shape, own if isinstance(out, np.ndarray) and out.dtype == own else result.dtype
        )
        out[...] = result
        return out

    def _stacked(self, problem: Problem, stack: np.ndarray) -> np.ndarray:
        """The product with each matrix of a stack, as `np.matmul` gives it."""
        rows, columns = self.pattern.sparse.shape
        if stack.shape[-2] != columns:
            name = problem.expression.operands[0]
            raise InputError(f"{name} must have shape (..., {columns}, n), not {stack.shape}")
        others = (*stack.shape[:-2], stack.shape[-1])
        side_by_side = np.moveaxis(stack, -2, 0).reshape(columns, math.prod(others))
        return np.moveaxis(self.answer(problem, [side_by_side], None).reshape(rows, *others), 0, -2)


def same_bits(one: np.ndarray, other: np.ndarray) -> bool:
    """For contiguous arrays. Values that changed mostly differ at once, so the start is compared first."""
    return one.dtype == other.dtype and all(
        np.array_equal(one[:end].view(np.int32), other[:end].view(np.int32)) for end in (64, None)
    )


def _fitted(problem: Problem, arrays: Sequence[np.ndarray]) -> Problem:
    """The problem at the width of these operands."""
    expression = problem.expression
    if _reduces_rows(problem) and arrays[0].ndim != len(expression.output.indices):
        if arrays[0].ndim not in (1, 2):
            found = f"an array of shape {arrays[0].shape}" if arrays[0].ndim else "a scalar"
            raise InputError(f"{expression.operands[0]} must be a vector or a matrix, not {found}")
        name, width = ("spmv", None) if arrays[0].ndim == 1 else ("spmm", arrays[0].shape[1])
        return Problem.create(name, 2, problem.dtype, width).reduced(expression.reduction)
    shapes = {name: array.shape for name, array in zip(expression.operands, arrays, strict=True)}
    widths = (
        side
        for access in expression.dense_accesses
        if len(shapes[access.name]) == len(access.indices)
        for index, side in zip(access.indices, shapes[access.name], strict=True)
        if index in expression.dense_indices
    )
    width = next(widths, problem.width)
    return problem if width == problem.width else replace(problem, width=width)
