"""AMD's AOCL-Sparse, from the user's own install under AOCL_ROOT, with and without its inspector.

The library is `lib/libaoclsparse.so` or `lib_LP64/libaoclsparse.so` there. Its SpMM reads the output even
when beta is 0, so it is checked on finite numbers. Its recorded threads are those that it may use; some of
its SpMV kernels use one. With the inspector, a symmetric matrix is also tried as one triangle.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from waco_baselines.common import native, variants
from waco_baselines.common.csr import Csr, pack_csr
from waco_baselines.common.layouts import is_column_major, strides
from waco_baselines.method import Prepared
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.cache import expanded
from waco_kernels.runtime.launch import make_launcher
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

_ZERO_BASED, _MEMORY_UNRESTRICTED, _NO_TRANSPOSE = 0, 1, 111
_SYMMETRIC, _UPPER, _ROW_MAJOR, _COLUMN_MAJOR = 1, 1, 0, 1
_FOLDERS = ("lib_LP64", "lib/LP64", "lib", "lib64")
_INSTALL = "install AOCL-Sparse (github.com/amd/aocl-sparse) and set AOCL_ROOT to its folder"


@dataclass(frozen=True)
class Aocl:
    inspect: bool
    peer = True

    @property
    def name(self) -> str:
        return "aocl" if self.inspect else "aocl-naive"

    @property
    def description(self) -> str:
        return f"AMD AOCL-Sparse on CSR, {'with hints and' if self.inspect else 'without'} its inspector"

    def supports(self, problem: Problem) -> bool:
        return problem.name in ("spmv", "spmm") or is_column_major(problem)

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        if sparse.nnz == 0 or problem.width == 0:
            return Prepared(native.zero_product, {}, threads=1)
        library, phases, calls = _library(_library_path()), Phases(), {}
        shim = native.build("libraries/aocl.c", problem, target, ("-O2",))
        product = f"aoclsparse_{native.blas_letter(problem)}{'mv' if problem.name == 'spmv' else 'csrmm'}"
        storages = variants.storages(sparse, phases) if self.inspect else {variants.GENERAL: sparse}
        with _thread_limit(library, target.threads):
            threads, notes = _state(library)
            for storage, stored in storages.items():
                with phases("pack"):
                    csr = pack_csr(stored, problem.dtype)
                    matrix, description = _create(library, csr, stored, problem)
                if storage == variants.SYMMETRIC:
                    native.checked(library, "aoclsparse_set_mat_type", description, _SYMMETRIC)
                    native.checked(library, "aoclsparse_set_mat_fill_mode", description, _UPPER)
                if self.inspect:
                    with phases("inspect"):
                        _inspect(library, matrix, description, problem)
                arguments = [
                    native.function_address(library, product),
                    matrix.value or 0,
                    description.value or 0,
                    problem.width or 0,
                    native.function_address(library, "omp_get_max_threads"),
                    native.function_address(library, "omp_set_num_threads"),
                    target.threads,
                    _COLUMN_MAJOR if is_column_major(problem) else _ROW_MAJOR,
                    *strides(sparse, problem),
                ]
                address, kept = shim.address(problem.name or "spmm"), (shim, csr, matrix, description)
                calls[storage] = make_launcher(address, arguments, problem, sparse, keep=kept)
        best = variants.fastest(calls, sparse, problem, target, phases)
        if reads_output := problem.name != "spmv":
            notes["caveat"] = "AOCL's SpMM reads its output, so it is checked on zeros and not on NaNs."
        return Prepared(
            calls[best], dict(phases.seconds), best, threads=threads, notes=notes, reads_output=reads_output
        )


def unavailable() -> str | None:
    if not os.environ.get("AOCL_ROOT"):
        return f"AOCL_ROOT isn't set; {_INSTALL}"
    return None if _library_path() else f"AOCL_ROOT holds no lib/libaoclsparse.so; {_INSTALL}"


def _library_path() -> Path | None:
    root = Path(expanded(os.environ["AOCL_ROOT"]))
    paths = (path for folder in _FOLDERS for path in sorted((root / folder).glob("libaoclsparse.so*")))
    return next(paths, None)


@cache
def _library(path: Path) -> ctypes.CDLL:
    try:
        library = ctypes.CDLL(str(path))
    except OSError as error:
        raise InputError(f"AOCL-Sparse doesn't load ({error}); check LD_LIBRARY_PATH") from None
    library.aoclsparse_get_version.restype = ctypes.c_char_p
    return library


@contextmanager
def _thread_limit(library: ctypes.CDLL, threads: int) -> Iterator[None]:
    if not hasattr(library, "omp_set_num_threads"):
        yield
        return
    former = library.omp_get_max_threads()
    library.omp_set_num_threads(threads)
    try:
        yield
    finally:
        library.omp_set_num_threads(former)


def _create(
    library: ctypes.CDLL, csr: Csr, sparse: Sparse, problem: Problem
) -> tuple[native.Handle, native.Handle]:
    matrix, description = native.Handle(), native.Handle()
    sizes = map(int, (*sparse.shape, sparse.nnz))
    arrays = map(native.pointer, (csr.pointers, csr.columns, csr.values))
    create = f"aoclsparse_create_{native.blas_letter(problem)}csr"
    native.checked(library, create, ctypes.byref(matrix), _ZERO_BASED, *sizes, *arrays)
    matrix.release = lambda handle: library.aoclsparse_destroy(ctypes.byref(handle))
    native.checked(library, "aoclsparse_create_mat_descr", ctypes.byref(description))
    description.release = library.aoclsparse_destroy_mat_descr
    return matrix, description


def _inspect(
    library: ctypes.CDLL, matrix: native.Handle, description: native.Handle, problem: Problem
) -> None:
    hint = "aoclsparse_set_mv_hint" if problem.name == "spmv" else "aoclsparse_set_mm_hint"
    native.checked(library, "aoclsparse_set_memory_hint", matrix, _MEMORY_UNRESTRICTED)
    native.checked(library, hint, matrix, _NO_TRANSPOSE, description, native.EXPECTED_CALLS)
    native.checked(library, "aoclsparse_optimize", matrix)


def _state(library: ctypes.CDLL) -> tuple[int, dict[str, str]]:
    """The threads that AOCL will allow itself, and the notes on its version and code."""
    instructions, local_instructions, architecture = (ctypes.create_string_buffer(64) for _ in range(3))
    threads, updated = ctypes.c_int64(), ctypes.c_bool()
    results = (instructions, ctypes.byref(threads), local_instructions, ctypes.byref(updated), architecture)
    native.checked(library, "aoclsparse_debug_get", *results)
    return threads.value, {
        "version": library.aoclsparse_get_version().decode(),
        "code path": (architecture.value + b" " + instructions.value).decode().strip(),
    }
