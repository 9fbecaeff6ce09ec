"""The libraries' solves with a lower triangular matrix. GraphBLAS has none."""

import numpy as np
import scipy

from waco_baselines.common import native
from waco_baselines.common.csr import pack_csr
from waco_baselines.libraries import mkl
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import make_launcher, threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


def with_scipy(sparse: Sparse, target: Target) -> Prepared:
    """SuperLU's solve, with factors that are the matrix itself.

    `spsolve_triangular` ends in the same code, but copies and scales the matrix in every call.
    """
    from scipy.sparse.linalg import splu

    phases = Phases()
    with phases("pack"):
        factors = splu(sparse.to_scipy().tocsc(), "NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)

    def call(operand: np.ndarray, *, out: np.ndarray) -> None:
        out[...] = factors.solve(operand)

    return Prepared(call, dict(phases.seconds), threads=1, notes={"version": scipy.__version__})


def with_mkl(sparse: Sparse, target: Target, *, inspect: bool) -> Prepared:
    # Its arrays are those of SpMV.
    library, phases, problem = mkl.load_library(), Phases(), Problem.parse("spmv", sparse.values.dtype)
    shim, _ = native.build_with_openmp("libraries/mkl.c", problem, target, ("-O2",))
    with phases("pack"):
        csr = pack_csr(sparse, problem.dtype)
        matrix = mkl.create("csr", csr, problem, mkl.ZERO_BASED, *sparse.shape)
    with mkl.thread_limit(library, target.threads):
        threads = threads_obtained(library.MKL_Get_Max_Threads())
        if inspect:
            with phases("inspect"):
                mkl.optimize(library, matrix, "sv", mkl.LOWER_TRIANGLE)
    arguments = [
        native.function_address(library, f"mkl_sparse_{native.blas_letter(problem)}_trsv"),
        matrix.value or 0,
        native.function_address(library, "MKL_Set_Num_Threads_Local"),
        threads,
    ]
    call = make_launcher(shim.address("solve"), arguments, problem, sparse, keep=(shim, csr, matrix))
    # After the inspector, a NaN in the output often spreads to the solution, though no finite number does.
    notes = mkl.describe(library) | ({"checked on": "finite outputs"} if inspect else {})
    return Prepared(call, dict(phases.seconds), threads=threads, notes=notes, reads_output=inspect)
