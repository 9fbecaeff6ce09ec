"""Calling the functions of `method.h`, wherever they were compiled."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from waco_baselines.common import native
from waco_baselines.common.csr import index_array, pack_csr
from waco_baselines.method import PluginProblem
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.build import Library
from waco_kernels.runtime.launch import Call, Signature, make_launcher
from waco_kernels.tensor.sparse import Sparse

# The name of the function of any operation, a plug-in's too.
OPERATION_FUNCTION = r"\bwaco_(?!setup|teardown|sparse|launch)\w+"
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

    def __init__(self, sparse: Sparse, problem: Problem | PluginProblem, threads: int) -> None:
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
    problem: Problem | PluginProblem,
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
    if isinstance(problem, PluginProblem):
        shapes = tuple(each[1] for each in problem.operands if each and each[0] == problem.dtype)
        if problem.sparse_output or len(shapes) != len(problem.operands) or len(shapes) > 2:
            return _plain_call(ctypes.CFUNCTYPE(None)(function), operand, problem)
        signature = Signature(("B", "C")[: len(shapes)], shapes, problem.output, problem.dtype)
    else:
        signature = Signature.of(problem, sparse)
    arguments = [function, ctypes.addressof(operand.fields), len(signature.shapes)]
    return make_launcher(launch.address("waco_launch"), arguments, signature, sparse, keep=operand)


def _plain_call(function: Callable[..., object], matrix: _Operand, problem: PluginProblem) -> Call:
    """For what the launcher doesn't take. A sparse operand or result is a `waco_sparse`."""

    def described(shape: tuple[int, ...], nnz: int, *arrays: int | None) -> _Sparse:
        return _Sparse((*shape, 1), nnz, matrix.fields.width, matrix.fields.threads, *arrays)

    def argument(array: Any) -> object:
        if isinstance(array, np.ndarray):
            return native.pointer(array)
        pointers, columns, values = (each.ctypes.data for each in (array.indptr, array.indices, array.data))
        return ctypes.byref(described(array.shape, array.nnz, pointers, columns, None, values))

    def writing(*operands: Any, out: np.ndarray) -> np.ndarray:
        function(ctypes.byref(matrix.fields), *map(argument, (*operands, out)))
        return out

    def returning(*operands: Any) -> Any:
        made = described(problem.output, 0)
        function(ctypes.byref(matrix.fields), *map(argument, operands), ctypes.byref(made))
        addresses = made.pointers, made.columns, made.values
        owner = list(map(native.allocated, addresses))
        pointers = (
            native.adopted(made.pointers, problem.output[0] + 1, np.int32, owner) if made.pointers else None
        )
        if pointers is None or (pointers[-1] and not all(addresses)):
            raise InputError("it left the result's pointers, columns or values null")
        adopt = partial(native.adopted, count=int(pointers[-1]), owner=owner)
        arrays = adopt(made.values, dtype=problem.dtype), adopt(made.columns, dtype=np.int32), pointers
        return csr_array(arrays, problem.output)

    return returning if problem.sparse_output else writing


@contextmanager
def keeping_subnormals() -> Iterator[None]:
    """Loading a library that was linked with -ffast-math would make every method flush them to zero."""
    process, saved = ctypes.CDLL(None), ctypes.create_string_buffer(_FENV_BYTES)
    process.fegetenv(saved)
    try:
        yield
    finally:
        process.fesetenv(saved)
