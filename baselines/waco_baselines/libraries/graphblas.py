"""SuiteSparse:GraphBLAS, from the wheel `suitesparse-graphblas`.

The caller's arrays are lent by pack and unpack, with no copy. SpMV and SpMM zero the output and add into it,
which is its fastest path. A worker must not import the wheel earlier, or it gets an OpenMP of its own.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from waco_baselines.common import native
from waco_baselines.common.csr import value_array
from waco_baselines.common.layouts import is_column_major
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import make_launcher, threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


class GraphBlas:
    name = "graphblas"
    description = "SuiteSparse:GraphBLAS on CSR, with SDDMM as a masked product"
    peer = True

    def supports(self, problem: Problem) -> bool:
        return problem.name in ("spmv", "spmm", "sddmm") or is_column_major(problem)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        if sparse.nnz == 0 or problem.width == 0:
            return Prepared(native.zero_product, {}, threads=1)
        (ffi, lib), phases = load_library(), Phases()
        real = "FP32" if problem.dtype == np.float32 else "FP64"
        number, sampled, width = getattr(lib, f"GrB_{real}"), problem.name == "sddmm", problem.width or 1
        vectors = width == 1 and not sampled
        rows, columns = sparse.shape

        def full(length: int) -> Any:
            if vectors:
                return new("GrB_Vector", "new", number, length)
            return new("GrB_Matrix", "new", number, length, width)

        context = new_context(target.threads)
        with phases("pack"), engaged(context):
            values = value_array(sparse, problem.dtype)
            matrix = import_csr(sparse, values, real)
            result = sparse_only(new("GrB_Matrix", "new", number, rows, columns)) if sampled else full(rows)
            dense = (full(columns), full(rows))
        order = "C" if is_column_major(problem) else "R"
        lending = "GxB_Vector_{}_Full" if vectors else "GxB_Matrix_{}_Full" + order
        names = [lending.format("pack"), lending.format("unpack"), "GxB_Matrix_unpack_CSR"]
        names += ["GrB_mxv" if vectors else "GrB_mxm", "GxB_Context_engage", "GxB_Context_disengage"]
        pointers = [
            *(ffi.addressof(lib, name) for name in names),
            context[0],
            getattr(lib, f"GrB_PLUS_TIMES_SEMIRING_{real}"),
            getattr(lib, f"GrB_PLUS_{real}"),
            lib.GrB_DESC_RST1,
            *(each[0] for each in (matrix, *dense, result)),
        ]
        addresses = [int(ffi.cast("intptr_t", pointer)) for pointer in pointers]
        shim, _ = native.build_with_openmp(
            "libraries/graphblas.c", problem, target, ("-O3", *target.unit.flags)
        )
        call = make_launcher(
            shim.address("sampled" if sampled else "product"),
            [*addresses, rows, columns, width, sparse.nnz, target.threads, values, np.zeros(1, np.int64)],
            problem,
            sparse,
            keep=(shim, context, matrix, dense, result),
        )
        notes = {"version": metadata.version("suitesparse-graphblas")}
        return Prepared(call, dict(phases.seconds), threads=threads_obtained(target.threads), notes=notes)


@cache
def load_library() -> tuple[Any, Any]:
    native.share_openmp()
    import suitesparse_graphblas as package

    if not package.is_initialized():
        package.initialize(blocking=False, memory_manager="c")
    return package.ffi, package.lib


def new_context(threads: int) -> Any:
    _, lib = load_library()
    context = new("GxB_Context", "new")
    check(lib.GxB_Context_set_INT32(context[0], lib.GxB_CONTEXT_NTHREADS, threads))
    return context


@contextmanager
def engaged(context: Any) -> Iterator[None]:
    _, lib = load_library()
    check(lib.GxB_Context_engage(context[0]))
    try:
        yield
    finally:
        lib.GxB_Context_disengage(context[0])


def check(status: int) -> None:
    if status:
        raise RuntimeError(f"GraphBLAS failed with status {status}")


def new(kind: str, maker: str, *arguments: Any) -> Any:
    """A pointer to a new object, which is freed with it."""
    ffi, lib = load_library()
    handle = ffi.new(f"{kind} *")
    check(getattr(lib, f"{kind}_{maker}")(handle, *arguments))
    return ffi.gc(handle, getattr(lib, f"{kind}_free"))


def import_csr(sparse: Sparse, values: np.ndarray, real: str) -> Any:
    ffi, lib = load_library()
    indices = [each.astype(np.uint64) for each in (sparse.pointers, sparse.indices[0])]
    arrays = [ffi.from_buffer("GrB_Index[]", each) for each in indices]
    arrays.append(ffi.from_buffer("float[]" if real == "FP32" else "double[]", values))
    number, lengths = getattr(lib, f"GrB_{real}"), map(len, arrays)
    matrix = new("GrB_Matrix", f"import_{real}", number, *sparse.shape, *arrays, *lengths, lib.GrB_CSR_FORMAT)
    check(lib.GrB_Matrix_wait(sparse_only(matrix)[0], lib.GrB_MATERIALIZE))
    return matrix


def sparse_only(matrix: Any) -> Any:
    """Left alone, GraphBLAS turns a fairly full matrix into a bitmap, which its vector kernels don't take."""
    _, lib = load_library()
    check(lib.GxB_Matrix_Option_set_INT32(matrix[0], lib.GxB_SPARSITY_CONTROL, lib.GxB_SPARSE))
    return matrix
