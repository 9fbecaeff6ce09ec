"""A compiled function as `call(*operands, out=out)`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime import _launch
from waco_kernels.runtime.memory import aligned_empty

Call = Callable[..., np.ndarray]
threads_obtained = _launch.team_size


def _failed(*operands: Any, out: np.ndarray) -> np.ndarray:
    raise RuntimeError("the kernel returned a failure")


def make_launcher(
    address: int,
    arguments: Sequence[int | np.ndarray],
    problem: Problem,
    sparse: Sparse,
    *,
    threads: int = 1,
    keep: object = (),
    phases: int = 1,
    scratch_bytes: int = 0,
    redo: Call = _failed,
) -> Call:
    """Wrap `int f(const int64_t *arguments, void *const *operands, int phase, int thread, int team)`.

    Arrays among `arguments` are passed as addresses. `operands` holds the inputs, the output, and then
    this call's scratch memory, whose first `COUNTER_BYTES` are zero. If any thread returns other than 0,
    `redo` answers the call.
    """
    signature = _Signature(
        problem.expression.operands,
        problem.operand_shapes(sparse.shape),
        problem.output_shape(sparse),
        problem.dtype,
    )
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
    )


@dataclass(frozen=True)
class _Signature:
    names: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]
    output: tuple[int, ...]
    dtype: np.dtype

    def convert(self, launcher: Call, *operands: Any, out: np.ndarray | None = None) -> np.ndarray:
        """Answer a call that the extension can't take as it is."""
        if len(operands) != len(self.names):
            names = ", ".join(self.names)
            raise InputError(f"expected {len(self.names)} operand(s) ({names}), not {len(operands)}")
        arrays = list(map(self._operand, self.names, self.shapes, operands))
        if out is None:
            return launcher(*arrays, out=aligned_empty(self.output, self.dtype))
        if not isinstance(out, np.ndarray) or out.shape != self.output or out.dtype != self.dtype:
            found = f"{out.dtype} of shape {out.shape}" if isinstance(out, np.ndarray) else type(out).__name__
            raise InputError(f"out must be a {self.dtype} array of shape {self.output}, not {found}")
        if not out.flags.writeable:
            raise InputError("out is read-only")
        plain = out.flags.c_contiguous and out.flags.aligned
        if plain and not any(np.may_share_memory(out, array) for array in arrays):
            return launcher(*arrays, out=out)
        out[...] = launcher(*arrays, out=aligned_empty(self.output, self.dtype))
        return out

    def _operand(self, name: str, shape: tuple[int, ...], given: Any) -> np.ndarray:
        array = np.asarray(given)
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} must be a dense array of real numbers, not {array.dtype}")
        if array.shape != shape:
            raise InputError(f"{name} must have shape {shape}, not {array.shape}")
        return np.require(array, self.dtype, ["C", "A"])
