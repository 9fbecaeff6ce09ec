"""A compiled function as `call(*operands, out=out)`."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime import _launch
from waco_kernels.tensor.sparse import Sparse

Call = Callable[..., np.ndarray]
threads_obtained = _launch.team_size
_AWAKE, _MOST_WAKING = 2e-4, 0.05  # Seconds.


def wake_team(threads: int, openmp: bool = True) -> None:
    """A thread that wakes can land on its waker's CPU, and each call then takes a tick until it moves."""
    deadline, prompt = time.perf_counter() + _MOST_WAKING, 0
    while prompt < 3 and (began := time.perf_counter()) < deadline:
        threads_obtained(threads, openmp)
        prompt = prompt + 1 if time.perf_counter() - began < _AWAKE else 0


def _failed(*operands: Any, out: np.ndarray) -> np.ndarray:
    raise RuntimeError("the kernel returned a failure")


def make_launcher(
    address: int,
    arguments: Sequence[int | np.ndarray],
    problem: Problem | Signature,
    sparse: Sparse,
    *,
    threads: int = 1,
    keep: object = (),
    phases: int = 1,
    scratch_bytes: int = 0,
    redo: Call = _failed,
    openmp: bool = True,
) -> Call:
    """Wrap `int f(const int64_t *arguments, void *const *operands, int phase, int thread, int team)`.

    Arrays among `arguments` are passed as addresses. `operands` holds the inputs, the output, and then
    this call's scratch memory, whose first `COUNTER_BYTES` are zero. If any thread returns other than 0,
    `redo` answers the call.
    """
    signature = problem if isinstance(problem, Signature) else Signature.of(problem, sparse)
    every = (*signature.shapes, signature.output)
    shapes = np.array([number for shape in every for number in (len(shape), *shape)], np.int64)
    words = np.array(
        [each.ctypes.data if isinstance(each, np.ndarray) else each for each in arguments], np.int64
    )
    return _launch.Launcher(
        address,
        words.ctypes.data,
        shapes.ctypes.data,
        len(every),
        problem.dtype.num,
        threads,
        phases,
        scratch_bytes,
        signature.convert,
        redo,
        (words, shapes, tuple(arguments), keep),
        openmp,
    )


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    output: tuple[int, ...]
    dtype: np.dtype

    @staticmethod
    def of(problem: Problem, sparse: Sparse) -> Signature:
        shapes = problem.operand_shapes(sparse.shape)
        return Signature(problem.expression.operands, shapes, problem.output_shape(sparse), problem.dtype)

    def convert(self, launcher: Call, *operands: Any, out: np.ndarray | None = None) -> np.ndarray:
        """Answer a call that the extension can't take as it is."""
        arrays = self.inputs(operands)
        if out is None:
            return launcher(*arrays)
        check_output(out, self.output, self.dtype)
        plain = out.flags.c_contiguous and out.flags.aligned
        if plain and not any(np.may_share_memory(out, array) for array in arrays):
            return launcher(*arrays, out=out)
        out[...] = launcher(*arrays)
        return out

    def inputs(self, operands: Sequence[Any]) -> list[np.ndarray]:
        """The operands as the kernel takes them."""
        arrays = dense_operands(self.names, operands)
        check_shapes(self.names, self.shapes, arrays)
        for name, array in zip(self.names, arrays, strict=True):
            if array.dtype.kind == "c":
                raise InputError(f"{name} must be a dense array of real numbers, not {array.dtype}")
        return [np.require(array, self.dtype, ["C", "A"]) for array in arrays]


def dense_operands(names: Sequence[str], operands: Sequence[Any]) -> list[np.ndarray]:
    if len(operands) != len(names):
        raise InputError(f"expected {len(names)} operand(s) ({', '.join(names)}), not {len(operands)}")
    return list(map(dense_array, names, operands))


def dense_array(name: str, given: Any) -> np.ndarray:
    if getattr(given, "requires_grad", False):
        raise InputError(f"{name} is a tensor that needs a gradient, which only waco.torch gives")
    try:
        array = np.asarray(given)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a dense array of numbers: {error}") from error
    if array.dtype.kind not in "biufc":
        found = array.dtype if isinstance(given, np.ndarray | list) else type(given).__name__
        raise InputError(f"{name} must be a dense array of numbers, not {found}")
    return array


def check_shapes(
    names: Sequence[str], shapes: Sequence[tuple[int, ...]], arrays: Sequence[np.ndarray]
) -> None:
    for name, shape, array in zip(names, shapes, arrays, strict=True):
        if array.shape != shape:
            raise InputError(f"{name} must have shape {shape}, not {array.shape}")


def check_output(out: Any, shape: tuple[int, ...], dtype: np.dtype) -> None:
    if not isinstance(out, np.ndarray) or out.shape != shape or out.dtype != dtype:
        found = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
        raise InputError(f"out must be a {dtype} array of shape {shape}, not {found}")
    if not out.flags.writeable:
        raise InputError("out is read-only")
