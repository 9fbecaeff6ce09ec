"""The libraries' products of two sparse matrices.

Each call takes B as a SciPy CSR array, finds the pattern and the values of the product, and returns it as
one, with its rows in whatever order the library leaves them. No result is copied.
"""

import ctypes
from functools import partial
from importlib import metadata
from typing import Any

import numpy as np
import scipy
from scipy.sparse import csr_array

from waco_baselines.common import native
from waco_baselines.common.csr import Csr, pack_csr
from waco_baselines.libraries import graphblas, mkl
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


def with_scipy(sparse: Sparse, target: Target) -> Prepared:
    phases = Phases()
    with phases("pack"):
        matrix = sparse.to_scipy()
    return Prepared(matrix.__matmul__, dict(phases.seconds), threads=1, notes={"version": scipy.__version__})


def with_mkl(sparse: Sparse, target: Target) -> Prepared:
    """`mkl_sparse_spmm`, for which the inspector has no hint."""
    if sparse.nnz == 0:
        return with_scipy(sparse, target)
    library, phases, dtype = mkl.load_library(), Phases(), sparse.values.dtype
    numbers = Problem.parse("spmv", dtype)
    with phases("pack"):
        csr = pack_csr(sparse, dtype)
        left = mkl.create("csr", csr, numbers, mkl.ZERO_BASED, *sparse.shape)
    export, threads = f"mkl_sparse_{native.blas_letter(numbers)}_export_csr", threads_obtained(target.threads)

    def call(operand: Any, kept: Csr = csr) -> Any:
        arrays = Csr(operand.indptr, operand.indices, operand.data)
        right, product = mkl.create("csr", arrays, numbers, mkl.ZERO_BASED, *operand.shape), native.Handle()
        product.release = library.mkl_sparse_destroy
        former = library.MKL_Set_Num_Threads_Local(threads)
        try:
            native.checked(library, "mkl_sparse_spmm", mkl.NON_TRANSPOSE, left, right, ctypes.byref(product))
        finally:
            library.MKL_Set_Num_Threads_Local(former)
        sizes, places = [ctypes.c_int() for _ in range(3)], [ctypes.c_void_p() for _ in range(4)]
        native.checked(library, export, product, *map(ctypes.byref, (*sizes, *places)))
        starts, ends, columns, values = (place.value or 0 for place in places)
        if ends != starts + 4:
            raise RuntimeError("MKL gave the rows' ends apart from their starts")
        pointers = native.adopted(starts, sparse.shape[0] + 1, np.int32, product)
        adopt = partial(native.adopted, count=int(pointers[-1]), owner=product)
        result = adopt(values, dtype=dtype), adopt(columns, dtype=np.int32), pointers
        return csr_array(result, (sparse.shape[0], operand.shape[1]))

    return Prepared(call, dict(phases.seconds), threads=threads, notes=mkl.describe(library))


def with_graphblas(sparse: Sparse, target: Target) -> Prepared:
    """`GrB_mxm`. B goes in and the product comes out through a container, which copies nothing."""
    if sparse.nnz == 0:
        return with_scipy(sparse, target)
    (ffi, lib), phases, dtype = graphblas.load_library(), Phases(), sparse.values.dtype
    real = "FP32" if dtype == np.float32 else "FP64"
    number, check = getattr(lib, f"GrB_{real}"), graphblas.check
    new = partial(graphblas.new, "GrB_Matrix", "new", number)
    semiring, context = getattr(lib, f"GrB_PLUS_TIMES_SEMIRING_{real}"), graphblas.new_context(target.threads)
    with phases("pack"), graphblas.engaged(context):
        left = graphblas.import_csr(sparse, sparse.values, real)

    def lend(vector: Any, array: np.ndarray, kind: Any) -> None:
        data = ffi.new("void **", ffi.cast("void *", array.ctypes.data))
        check(
            lib.GxB_Vector_load(vector, data, kind, len(array), array.nbytes, lib.GxB_IS_READONLY, ffi.NULL)
        )

    def take(vector: Any) -> np.ndarray:
        data, kind, sizes = ffi.new("void **"), ffi.new("GrB_Type *"), ffi.new("uint64_t[2]")
        check(lib.GxB_Vector_unload(vector, data, kind, sizes, sizes + 1, ffi.new("int *"), ffi.NULL))
        address = int(ffi.cast("intptr_t", data[0]))
        index = np.int32 if kind[0] in (lib.GrB_INT32, lib.GrB_UINT32) else np.int64
        return native.adopted(
            address, sizes[0], dtype if kind[0] == number else index, native.allocated(address)
        )

    def call(operand: Any) -> Any:
        shape, held = (sparse.shape[0], operand.shape[1]), graphblas.new("GxB_Container", "new")
        right, product = (graphblas.sparse_only(new(*sides)) for sides in (operand.shape, shape))
        box = held[0]
        (box.nrows, box.ncols), box.nvals = operand.shape, operand.nnz
        box.nrows_nonempty = box.ncols_nonempty = -1
        box.format, box.orientation, box.iso, box.jumbled = lib.GxB_SPARSE, lib.GrB_ROWMAJOR, False, False
        lend(box.p, operand.indptr, lib.GrB_UINT32)
        lend(box.i, operand.indices, lib.GrB_UINT32)
        lend(box.x, operand.data, number)
        with graphblas.engaged(context):
            check(lib.GxB_load_Matrix_from_Container(right[0], box, ffi.NULL))
            check(lib.GrB_mxm(product[0], ffi.NULL, ffi.NULL, semiring, left[0], right[0], ffi.NULL))
            check(lib.GxB_unload_Matrix_into_Container(product[0], box, ffi.NULL))
        if not box.nvals:
            return csr_array(shape, dtype=dtype)
        values = np.repeat(take(box.x), box.nvals) if box.iso else take(box.x)
        return csr_array((values, take(box.i), take(box.p)), shape)

    notes = {"version": metadata.version("suitesparse-graphblas")}
    return Prepared(call, dict(phases.seconds), threads=threads_obtained(target.threads), notes=notes)
