"""Intel MKL's sparse BLAS, from PyPI's `mkl`, with and without its inspector.

With it, a symmetric matrix is also tried as one triangle, and the faster way is kept.
"""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from waco_baselines.common import native, variants
from waco_baselines.common.csr import Csr, pack_csr
from waco_baselines.common.layouts import is_column_major, strides
from waco_baselines.method import Prepared
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.launch import make_launcher, threads_obtained
from waco_kernels.runtime.memory import aligned_copy
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

ZERO_BASED, NON_TRANSPOSE, _MEMORY_AGGRESSIVE, _ROW_MAJOR, _COLUMN_MAJOR = 0, 10, 81, 101, 102
_INTERFACE_LP64, _THREADING_GNU = 0, 3
_GENERAL, _SYMMETRIC, _TRIANGULAR, _LOWER, _UPPER, _NON_UNIT = 20, 21, 23, 40, 41, 50


class _Description(ctypes.Structure):
    _fields_ = (("type", ctypes.c_int), ("mode", ctypes.c_int), ("diagonal", ctypes.c_int))


LOWER_TRIANGLE = _Description(_TRIANGULAR, _LOWER, _NON_UNIT)


@dataclass(frozen=True)
class Mkl:
    inspect: bool
    peer = True

    @property
    def name(self) -> str:
        return "mkl" if self.inspect else "mkl-naive"

    @property
    def description(self) -> str:
        return f"Intel MKL on CSR, {'with hints and' if self.inspect else 'without'} its inspector"

    def supports(self, problem: Problem) -> bool:
        return problem.name in ("spmv", "spmm") or is_column_major(problem)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        if sparse.nnz == 0 or problem.width == 0:
            return Prepared(native.zero_product, {}, threads=1)
        phases = Phases()
        matrices = _compressed_rows(sparse, problem, phases, self.inspect)
        return fastest_of(matrices, sparse, problem, target, phases, self.inspect)


@dataclass(frozen=True)
class Matrix:
    """One way to give MKL the operand. Blocks may make `shape` larger than the operand's."""

    name: str
    handle: native.Handle
    arrays: Csr
    shape: tuple[int, ...]
    is_triangle: bool

    @property
    def type(self) -> int:
        return _SYMMETRIC if self.is_triangle else _GENERAL


def _compressed_rows(sparse: Sparse, problem: Problem, phases: Phases, inspect: bool) -> Iterator[Matrix]:
    storages = variants.storages(sparse, phases) if inspect else {variants.GENERAL: sparse}
    for storage, stored in storages.items():
        with phases("pack"):
            csr = pack_csr(stored, problem.dtype)
            handle = create("csr", csr, problem, ZERO_BASED, *sparse.shape)
        yield Matrix(storage, handle, csr, sparse.shape, storage == variants.SYMMETRIC)


def fastest_of(
    matrices: Iterator[Matrix],
    sparse: Sparse,
    problem: Problem,
    target: Target,
    phases: Phases,
    inspect: bool,
) -> Prepared:
    library, calls = load_library(), {}
    shim, _ = native.build_with_openmp("libraries/mkl.c", problem, target, ("-O2",))
    kind = "mv" if problem.name == "spmv" else "mm"
    product = f"mkl_sparse_{native.blas_letter(problem)}_{kind}"
    order = _COLUMN_MAJOR if is_column_major(problem) else _ROW_MAJOR
    # The inspector fixes its partition by the thread count that it sees.
    with thread_limit(library, target.threads):
        threads = threads_obtained(library.MKL_Get_Max_Threads())
        for matrix in matrices:
            if inspect:
                with phases("inspect"):
                    description = _Description(matrix.type, _UPPER, _NON_UNIT)
                    dense = (order, problem.width) if problem.width else ()
                    optimize(library, matrix.handle, kind, description, *dense)
            arguments = [
                native.function_address(library, product),
                matrix.handle.value or 0,
                native.function_address(library, "MKL_Set_Num_Threads_Local"),
                threads,
                matrix.type,
                problem.width or 0,
                *_padding(sparse.shape[1], matrix.shape[1], problem),
                *_padding(sparse.shape[0], matrix.shape[0], problem),
                order,
                *strides(sparse, problem),
            ]
            address = shim.address("product")
            calls[matrix.name] = make_launcher(address, arguments, problem, sparse, keep=(shim, matrix))
    best = variants.fastest(calls, sparse, problem, target, phases)
    return Prepared(
        calls[best], dict(phases.seconds), schedule=best, threads=threads, notes=describe(library)
    )


def _padding(rows: int, padded_rows: int, problem: Problem) -> tuple[int | np.ndarray, int]:
    """A longer array if one is needed, and the bytes of the caller's."""
    width = problem.width or 1
    longer = aligned_copy(np.zeros((padded_rows, width), problem.dtype)) if padded_rows > rows else 0
    return longer, rows * width * problem.dtype.itemsize


def unavailable() -> str | None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return "MKL is supported on x86-64 Linux only"
    return None if _library_path() else "MKL isn't installed; run pip install 'waco-bench[peers]'"


def _library_path() -> Path | None:
    # The wheel has no unversioned name and isn't on the loader's path, so only its own record finds it.
    try:
        installed = metadata.files("mkl") or []
    except metadata.PackageNotFoundError:
        return None
    return next((Path(file.locate()) for file in installed if file.name.startswith("libmkl_rt.so")), None)


@cache
def load_library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_library_path()))
    library.MKL_Set_Interface_Layer(_INTERFACE_LP64)
    # Left alone, MKL starts Intel's OpenMP, a second pool that would compete with our kernels' own.
    library.MKL_Set_Threading_Layer(_THREADING_GNU)
    # Left alone, it counts physical cores, and would get fewer threads than the other methods.
    library.MKL_Set_Dynamic(0)
    # One tiny product loads the CPU's code, which is no part of any matrix's tuning cost.
    one = (ctypes.c_double * 1)(1)
    library.cblas_dscal(1, ctypes.c_double(2), one, 1)
    return library


@contextmanager
def thread_limit(library: ctypes.CDLL, threads: int) -> Iterator[None]:
    former = library.MKL_Set_Num_Threads_Local(threads_obtained(threads))
    try:
        yield
    finally:
        library.MKL_Set_Num_Threads_Local(former)


def create(kind: str, csr: Csr, problem: Problem, *settings: int) -> native.Handle:
    """`settings` are the arguments of MKL's function that come before the arrays."""
    library, handle = load_library(), native.Handle()
    arrays = map(native.pointer, (csr.pointers, csr.pointers[1:], csr.columns, csr.values))
    function = f"mkl_sparse_{native.blas_letter(problem)}_create_{kind}"
    native.checked(library, function, ctypes.byref(handle), *map(int, settings), *arrays)
    handle.release = library.mkl_sparse_destroy
    return handle


def optimize(library: ctypes.CDLL, matrix: native.Handle, kind: str, *hint: object) -> None:
    """Run the inspector for "mv", "mm" or "sv". `hint` is the description, and then what "mm" adds."""
    native.checked(library, "mkl_sparse_set_memory_hint", matrix, _MEMORY_AGGRESSIVE)
    native.checked(
        library, f"mkl_sparse_set_{kind}_hint", matrix, NON_TRANSPOSE, *hint, native.EXPECTED_CALLS
    )
    native.checked(library, "mkl_sparse_optimize", matrix)


def describe(library: ctypes.CDLL) -> dict[str, str]:
    version = ctypes.create_string_buffer(256)
    library.MKL_Get_Version_String(version, len(version) - 1)
    loaded = set(re.findall(r"/(libmkl_\w+)\.so", Path("/proc/self/maps").read_text(errors="replace")))
    code = sorted(name for name in loaded if re.fullmatch(r"libmkl_(def|mc\d*|avx\w*)", name))
    notes = {
        "version": version.value.decode().strip(),
        "code path": ", ".join(code) or "unknown",
        "threading": ", ".join(sorted(name for name in loaded if name.endswith(("_thread", "_sequential")))),
    }
    if "libmkl_def" in code:
        notes["caveat"] = "MKL runs its generic code on this CPU, so its times say little about Intel's."
    return notes
