"""Eigen's row-major sparse matrices, from the system's headers.

They are compiled for the CPU's vector unit and the exact width, with OpenMP. Eigen uses one thread for small
products, and for a symmetric one from a triangle.
"""

import ctypes
import sys
from pathlib import Path

from waco_baselines.common import native, variants
from waco_baselines.common.csr import pack_csr
from waco_baselines.common.layouts import is_column_major
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import make_launcher, threads_obtained
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

PREFIXES = (sys.prefix, "/usr/local", "/opt/homebrew", "/usr")


class Eigen:
    name = "eigen"
    description = "Eigen on row-major compressed storage"
    peer = True

    def supports(self, problem: Problem) -> bool:
        return problem.name in ("spmv", "spmm") or is_column_major(problem)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        if sparse.nnz == 0 or problem.width == 0:
            return Prepared(native.zero_product, {}, threads=1)
        phases, calls = Phases(), {}
        flags = (*native.REORDERING, *target.unit.flags, "-DNDEBUG")
        with phases("compile"):
            dense = {"WIDTH": problem.width or 1, "BY_COLUMNS": is_column_major(problem)}
            text = native.source("libraries/eigen.cpp", problem, **dense)
            shim = native.build_cxx(text, (*flags, f"-I{_headers()}"))
        threads = threads_obtained(target.threads)
        for storage, stored in variants.storages(sparse, phases).items():
            with phases("pack"):
                csr = pack_csr(stored, problem.dtype)
            address = shim.address("general" if storage == variants.GENERAL else "symmetric")
            arrays, sizes = (csr.pointers, csr.columns, csr.values), (*sparse.shape, stored.nnz, threads)
            calls[storage] = make_launcher(address, [*arrays, *sizes], problem, sparse, keep=shim)
        best = variants.fastest(calls, sparse, problem, target, phases)
        version = ".".join(map(str, (ctypes.c_int * 3).in_dll(shim.handle, "version")))
        return Prepared(
            calls[best],
            dict(phases.seconds),
            schedule=best,
            already_compiled=shim.was_cached,
            threads=threads,
            notes={"version": version, "flags": " ".join(flags)},
        )


def unavailable() -> str | None:
    return native.missing_cxx() if _headers() else "Eigen isn't installed; run apt-get install libeigen3-dev"


def _headers() -> Path | None:
    folders = (Path(prefix, "include", "eigen3") for prefix in PREFIXES)
    return next((folder for folder in folders if (folder / "Eigen" / "SparseCore").is_file()), None)
