"""Building this package's C files, and reaching into vendors' libraries."""

import ctypes
import shutil
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from types import SimpleNamespace
from typing import Any

import numpy as np

from waco_kernels.errors import CompilerError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime import _launch
from waco_kernels.runtime.build import Library, build_library
from waco_kernels.runtime.target import Target
from waco_kernels.runtime.toolchain import Compiler

_PROCESS = ctypes.CDLL(None)
EXPECTED_CALLS = 1_000_000
"""What inspectors are told. It is high so that they never skip an optimisation to save set-up time."""


# icc, which the published baselines used, reorders sums by default, and without that no reduction is
# vectorised. -ffast-math would allow it too, but makes the whole process flush subnormals to zero.
REORDERING = ("-O3", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math", "-ffp-contract=fast")


def source(file_name: str, problem: Problem, **constants: int) -> str:
    """A C file by its path in `waco_baselines`, with `real` as the number type and `constants` as macros."""
    real = "float" if problem.dtype == np.float32 else "double"
    macros = "".join(f"#define {name} {int(value)}\n" for name, value in constants.items())
    return f"typedef {real} real;\n{macros}" + files("waco_baselines").joinpath(file_name).read_text("utf-8")


def build(
    file_name: str, problem: Problem, target: Target, flags: tuple[str, ...], **constants: int
) -> Library:
    return build_library(source(file_name, problem, **constants), target.compiler, flags)


def build_with_openmp(
    file_name: str, problem: Problem, target: Target, flags: tuple[str, ...]
) -> tuple[Library, tuple[str, ...]]:
    """With OpenMP if the compiler has gcc's. Also gives the flags that were used."""
    # Clang's OpenMP would be a second pool of threads, spinning while the other methods are timed.
    if target.compiler.name == "gcc":
        with suppress(CompilerError):
            return build(file_name, problem, target, (*flags, "-fopenmp")), (*flags, "-fopenmp")
    return build(file_name, problem, target, flags), flags


def build_cxx(text: str, flags: tuple[str, ...]) -> Library:
    """A library's C++ templates, always by g++, whose OpenMP is the one that the other methods share."""
    return build_library(text, Compiler.find("g++"), ("-std=c++17", "-fopenmp", *flags))


def missing_cxx() -> str | None:
    return None if shutil.which("g++") else "it needs g++; run apt-get install g++"


def share_openmp() -> None:
    """Call before loading a wheel that brings its own OpenMP, so that its calls bind to the launcher's.

    A second pool would spin while other methods are timed, as theirs would while it is.
    """
    ctypes.CDLL(_launch.__file__, ctypes.RTLD_GLOBAL)


def blas_letter(problem: Problem) -> str:
    return "s" if problem.dtype == np.float32 else "d"


def function_address(library: ctypes.CDLL, name: str) -> int:
    """Zero if neither the library nor one that it links has that function."""
    return ctypes.cast(getattr(library, name, 0), ctypes.c_void_p).value or 0


def pointer(array: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def checked(library: ctypes.CDLL, name: str, *arguments: object) -> None:
    """Call a function whose result is a status, with zero for success."""
    if status := getattr(library, name)(*arguments):
        raise RuntimeError(f"{name} failed with status {status}")


def zero_product(*operands: np.ndarray, out: np.ndarray) -> None:
    """The product with a matrix of no entries, which vendors' libraries refuse or leave unwritten."""
    out.fill(0)


class Handle(ctypes.c_void_p):
    """A library's opaque object, released with the last call that can use it."""

    release: Callable[["Handle"], object] | None = None

    def __del__(self) -> None:
        if self.value and self.release:
            self.release(self)


def allocated(address: int) -> Handle:
    """Memory from `malloc`, which is freed with the handle."""
    handle = Handle(address)
    handle.release = _PROCESS.free
    return handle


def adopted(address: int, count: int, dtype: Any, owner: object) -> np.ndarray:
    """A library's array, with no copy. It keeps `owner` alive."""
    if not count:
        return np.empty(0, dtype)
    interface = {"shape": (count,), "typestr": np.dtype(dtype).str, "data": (address, False), "version": 3}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))


def loop_flags(problem: Problem, target: Target) -> tuple[str, ...]:
    """For plain loops that the compiler must vectorise, as TACO's are."""
    flags = (*REORDERING, *target.unit.flags)
    # Tuning for the CPU helps the dense loops, but turns SpMV's loads into gathers, which measure slower.
    if target.unit.name.startswith("avx") and problem.name != "spmv":
        flags += ("-mtune=native",)
    if target.unit.bytes == 64:
        flags += ("-mprefer-vector-width=512",)
    return flags
