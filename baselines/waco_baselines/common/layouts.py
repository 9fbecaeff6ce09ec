"""Transposed products and column-major operands, by methods that know only the plain product.

The matrix is transposed once, as set-up. The dense arrays stay in the caller's layout, so every call pays
for whatever it must copy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from waco_baselines.common import variants
from waco_baselines.method import Method, Prepared
from waco_kernels.notation.orders import column_major, row_major
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.tree import Access, Total
from waco_kernels.phases import Phases
from waco_kernels.runtime.memory import aligned_empty
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

NATIVE, COPIED, BY_COLUMN = "column-major", "copied to row-major", "a column at a time"
_COLUMN_MAJOR = "C[j,i] = A[i,k] * B[j,k]"
_BAND_ELEMENTS = 1 << 13


@dataclass(frozen=True)
class Layout:
    """Of a matrix times a vector or a dense matrix. A column-major array comes as its row-major transpose."""

    transposed: bool
    operand_by_columns: bool
    output_by_columns: bool

    @staticmethod
    def of(problem: Problem) -> "Layout | None":
        """None for any other expression. Names mean nothing."""
        expression = problem.expression
        if problem.order != 2 or len(expression.factors) != 1 or expression.reduction != "sum":
            return None
        operand, output, dense = expression.factors[0], expression.output, expression.dense_indices
        if not isinstance(operand, Access) or expression.epilogue != Total() or len(dense) > 1:
            return None
        found = sorted(output.indices), sorted(operand.indices)
        row, column = (sorted((index, *dense)) for index in expression.sparse.indices)
        if found not in ((row, column), (column, row)):
            return None
        return Layout(found == (column, row), operand.indices[0] in dense, output.indices[0] in dense)


def is_column_major(problem: Problem) -> bool:
    """SpMM as BLAS lays it out."""
    return Layout.of(problem) == Layout(False, True, True)


def strides(sparse: Sparse, problem: Problem) -> tuple[int, int]:
    """The leading dimensions of a product's operand and output."""
    return (sparse.shape[1], sparse.shape[0]) if is_column_major(problem) else (problem.width or 1,) * 2


def relaid(method: Method, problem: Problem) -> Method | None:
    """The method, if it can do the problem in one of these ways."""
    return _Relaid(method) if _ways(method, problem) else None


def _ways(method: Method, problem: Problem) -> dict[str, Problem]:
    """What the method would be given, with a matrix that is already transposed where it must be."""
    if (layout := Layout.of(problem)) is None:
        twin = row_major(problem)
        return {COPIED: twin} if method.peer and twin != problem and method.supports(twin) else {}
    dtype, width = problem.dtype, problem.width
    spmv = Problem.create("spmv", 2, dtype, None)
    plain = spmv if width is None else Problem.create("spmm", 2, dtype, width)
    if not (layout.operand_by_columns or layout.output_by_columns):
        ways = {"": plain}
    elif not (layout.operand_by_columns and layout.output_by_columns):
        ways = {COPIED: plain} if method.peer else {}
    else:
        ways = {NATIVE: Problem.create(_COLUMN_MAJOR, 2, dtype, width)}
        # Only a peer has to be as strong as its user could make it. Others are timed as they are.
        ways |= {COPIED: plain, BY_COLUMN: spmv} if method.peer else {}
    return {way: given for way, given in ways.items() if method.supports(given)}


@dataclass(frozen=True)
class _Relaid:
    inner: Method

    @property
    def name(self) -> str:
        return self.inner.name

    @property
    def description(self) -> str:
        return self.inner.description

    @property
    def peer(self) -> bool:
        return self.inner.peer

    def supports(self, problem: Problem) -> bool:
        return bool(_ways(self.inner, problem))

    def applies(self, sparse: Sparse) -> bool:
        return not hasattr(self.inner, "applies") or self.inner.applies(sparse)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        layout, phases, matrix = Layout.of(problem), Phases(), sparse
        if layout and layout.transposed:
            with phases("pack"):
                matrix = Sparse.from_scipy(sparse.to_scipy().T, target.threads, target.openmp)
        made = {}
        for way, given in _ways(self.inner, problem).items():
            prepared = self.inner.prepare(matrix, given, target)
            if way == COPIED:
                prepared = replace(prepared, call=_copying(prepared.call, problem, sparse))
            elif way == BY_COLUMN:
                prepared = replace(prepared, call=_by_column(prepared.call))
            made[way] = prepared
            for phase, seconds in prepared.phases.items():
                phases.seconds[phase] = phases.seconds.get(phase, 0.0) + seconds
        calls = {way: prepared.call for way, prepared in made.items()}
        best = made[way := variants.fastest(calls, sparse, problem, target, phases)]
        # A schedule's own text must stay as it can be read.
        schedule = ", ".join(filter(None, (best.schedule, way))) if self.peer else best.schedule
        return replace(best, phases=dict(phases.seconds), schedule=schedule)


def _by_column(product: Callable[..., object]) -> Callable[..., None]:
    def call(operand: np.ndarray, *, out: np.ndarray) -> None:
        for column, result in zip(operand, out, strict=True):
            product(column, out=result)

    return call


def _copying(product: Callable[..., object], problem: Problem, sparse: Sparse) -> Callable[..., None]:
    """Through row-major arrays that are kept between calls."""
    turned, twin = column_major(problem.expression), row_major(problem)
    named = zip(problem.expression.operands, twin.operand_shapes(sparse.shape), strict=True)
    copies = [aligned_empty(shape, twin.dtype) if name in turned.operands else None for name, shape in named]
    result = aligned_empty(twin.output_shape(sparse), twin.dtype) if turned.output else None
    if result is not None:
        result.fill(0)  # For a product that reads its output.

    def call(*operands: np.ndarray, out: np.ndarray) -> None:
        rows = list(operands)
        for place, copy in enumerate(copies):
            if copy is not None:
                copy[...], rows[place] = operands[place].T, copy
        product(*rows, out=out if result is None else result)
        if result is not None:
            # In bands that stay in the cache, this is up to three times as fast as one copy.
            step = max(64, _BAND_ELEMENTS // max(1, result.shape[1]))
            for start in range(0, len(result), step):
                out[:, start : start + step] = result[start : start + step].T

    return call
