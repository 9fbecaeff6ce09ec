"""Calling the functions of `method.h`, wherever they were compiled."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files

from waco_baselines.common import native
from waco_baselines.common.csr import index_array, pack_csr
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.build import Library
from waco_kernels.runtime.launch import Call, make_launcher
from waco_kernels.tensor.sparse import Sparse

_FENV_BYTES = 256  # More than any system's fenv_t.


def header(name: str = "method.h") -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


class _Sparse(ctypes.Structure):
    _fields_ = (
        ("shape", ctypes.c_int64 * 3),
        ("nnz", ctypes.c_int64),
        ("width", ctypes.c_int32),
        ("threads", ctypes.c_int32),
        *((name, ctypes.c_void_p) for name in ("pointers", "columns", "layers", "values", "state")),
    )


class _Operand:
    """A `waco_sparse` and its arrays, torn down with the last call that can use it."""

    def __init__(self, sparse: Sparse, problem: Problem, threads: int) -> None:
        self._tear_down = None
        csr = pack_csr(sparse, problem.dtype)
        layers = index_array(sparse.indices[1]) if sparse.order == 3 else None
        self._arrays = (csr.pointers, csr.columns, layers, csr.values)
        addresses = (None if array is None else array.ctypes.data for array in self._arrays)
        self.fields = _Sparse((*sparse.shape, 1)[:3], sparse.nnz, problem.width or 1, threads, *addresses)

    def set_up(self, code: ctypes.CDLL, suffix: str) -> None:
        if hasattr(code, f"waco_setup{suffix}"):
            native.checked(code, f"waco_setup{suffix}", ctypes.byref(self.fields))
        self._tear_down = getattr(code, f"waco_teardown{suffix}", None)

    def __del__(self) -> None:
        if self._tear_down:
            self._tear_down(ctypes.byref(self.fields))


def bind(
    code: ctypes.CDLL,
    launch: Library,
    sparse: Sparse,
    problem: Problem,
    threads: int,
    phases: Phases,
    suffix: str = "",
) -> Call:
    """`launch` holds `launch.h`, and `suffix` ends the names of the functions in `code`."""
    with phases("pack"):
        operand = _Operand(sparse, problem, threads)
    with phases("inspect"):
        operand.set_up(code, suffix)
    function = native.function_address(code, f"waco_{problem.name}{suffix}")
    arguments = [function, ctypes.addressof(operand.fields), len(problem.expression.operands)]
    return make_launcher(launch.address("waco_launch"), arguments, problem, sparse, keep=operand)


@contextmanager
def keeping_subnormals() -> Iterator[None]:
    """Loading a library that was linked with -ffast-math would make every method flush them to zero."""
    process, saved = ctypes.CDLL(None), ctypes.create_string_buffer(_FENV_BYTES)
    process.fegetenv(saved)
    try:
        yield
    finally:
        process.fesetenv(saved)
