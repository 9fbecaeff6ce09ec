"""The checks that a call must pass, before and after it is timed, for its time to count."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import xxhash

from waco_kernels.measure.operands import seeded_operands
from waco_kernels.measure.reference import Reference
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.memory import aligned_empty
from waco_kernels.tensor.sparse import Sparse

Call = Callable[..., object]

REMEMBERS = "it remembers its answer: a call on new values takes far longer than one on the timed values"
_MARGIN_BYTES, _MARGIN_FILL = 4096, 0xA5
_SLOWER, _CLOCK_SECONDS = 1.5, 1e-6
_SUSPECT_PAIRS, _CLEAN_PAIRS = 20, 3
# A call this long is too steady to need a second pair.
_STEADY_SECONDS = 0.005


class WrongResult(Exception):
    pass


class Checks(ABC):
    """One case's operands and output, which all its methods share, and their float64 reference.

    Each call gets `check` before the timing. After it comes `check_recomputes`, then one `renew`, and then
    `check_again`.
    """

    def __init__(
        self, sparse: Sparse, operands: Sequence[Any], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._sparse, self.operands = sparse, tuple(operands)
        padded = aligned_empty((math.prod(shape) * dtype.itemsize + 2 * _MARGIN_BYTES,), np.uint8)
        self.out = padded[_MARGIN_BYTES:-_MARGIN_BYTES].view(dtype).reshape(shape)
        self._margins = padded[:_MARGIN_BYTES], padded[-_MARGIN_BYTES:]
        for margin in self._margins:
            margin.fill(_MARGIN_FILL)
        self._intact = self._fingerprint()

    @abstractmethod
    def _renew(self) -> None:
        """Refill the operands, and take their reference."""

    @abstractmethod
    def _mismatch(self) -> str | None:
        """Where the last call's result is wrong, if it is."""

    def adapted(self, call: Call) -> Call:
        """A method's call as `call(*operands, out=out)`."""
        return call

    def check(self, call: Call, *, reads_output: bool = False) -> float:
        """On an output of NaNs, so that all of it must be written. Gives the seconds of that call."""
        self.out.fill(0 if reads_output else np.nan)
        return self._verify(call, "")

    def check_recomputes(self, call: Call) -> None:
        if remembers(partial(self._time_scaled, call)):
            raise WrongResult(REMEMBERS)

    def renew(self) -> None:
        """Put new values into the same operand arrays."""
        self._renew()
        self._intact = self._fingerprint()

    def check_again(self, call: Call, *, reads_output: bool = False) -> None:
        """First with the output holding the call's own answer for other values."""
        self.out.fill(0)
        self._time_scaled(call, -1.0, warm_up=False)
        self._verify(call, "on new values, ")
        self.check(call, reads_output=reads_output)

    def damage(self) -> str | None:
        """What has been done to the shared arrays, if anything."""
        if any((margin != _MARGIN_FILL).any() for margin in self._margins):
            return "it wrote outside its output"
        return "it changed its inputs" if self._fingerprint() != self._intact else None

    def _verify(self, call: Call, circumstances: str) -> float:
        seconds = time_batch(call, self.operands, self.out, 1)
        if mismatch := self._mismatch():
            raise WrongResult(circumstances + mismatch)
        return seconds

    def _time_scaled(self, call: Call, factor: float, *, warm_up: bool = True) -> float:
        """A power of two scales exactly, so the operand comes back as it was."""
        if warm_up:
            call(*self.operands, out=self.out)
        first = next(array for array in arrays_of(self.operands) if array.dtype == self.out.dtype)
        first *= factor
        try:
            return time_batch(call, self.operands, self.out, 1)
        finally:
            first /= factor

    def _fingerprint(self) -> list[object]:
        inputs = (*self._sparse.coordinates, self._sparse.values, *arrays_of(self.operands))
        forms = [(each.shape, each.strides, each.dtype, each.flags.writeable) for each in (*inputs, self.out)]
        return [*forms, *(xxhash.xxh3_64_intdigest(np.ascontiguousarray(each).data) for each in inputs)]


class Verifier(Checks):
    """For index notation. `work` bounds the reference's cost, as in `Reference`."""

    def __init__(self, problem: Problem, sparse: Sparse, seed: int, work: int | None = None) -> None:
        operands = seeded_operands(problem, sparse, seed)
        super().__init__(sparse, operands, problem.output_shape(sparse), problem.dtype)
        self.problem, self._seed, self._work = problem, seed, work
        self._reference = Reference(problem, sparse, operands, work)

    def _renew(self) -> None:
        del self._reference  # Several times the output's size.
        fresh = seeded_operands(self.problem, self._sparse, self._seed + 1)
        for operand, values in zip(self.operands, fresh, strict=True):
            operand[...] = values
        self._reference = Reference(self.problem, self._sparse, self.operands, self._work)

    def _mismatch(self) -> str | None:
        return self._reference.mismatch(self.out)


def arrays_of(operands: Iterable[Any]) -> list[np.ndarray]:
    """A CSR array is its values, its columns and its pointers."""
    parts = (
        (one,) if isinstance(one, np.ndarray) else (one.data, one.indices, one.indptr) for one in operands
    )
    return [array for part in parts for array in part]


def remembers(time_scaled: Callable[[float], float]) -> bool:
    """Whether a call skips its work on values that it has seen. Its answers are right, so only time tells.

    `time_scaled(factor)` makes one call on the timed values, and gives the seconds of the next, for which
    an operand is multiplied by `factor`. Noise slows either side, so nearly every pair must agree.
    """
    shuffler, suspect, clean = random.Random(0), 0, 0
    while suspect < _SUSPECT_PAIRS:
        factors = (1.0, 2.0 ** (1 + suspect + clean))
        seconds = {factor: time_scaled(factor) for factor in shuffler.sample(factors, 2)}
        seen, new = (seconds[factor] for factor in factors)
        if new > _SLOWER * seen + _CLOCK_SECONDS:
            suspect += 1
        elif (clean := clean + 1) == _CLEAN_PAIRS or (not suspect and seen > _STEADY_SECONDS):
            return False
    return True
