"""The limit of a case: the least time that any kernel could take on it, with warm caches.

It is the longer of two loops, which are timed on the case's own arrays, so no cache's size is assumed:

- One reads the values and as many dense rows as the nonzeros touch, and writes the output, each once.
  Indices and padding count for nothing, since a format may do without them.
- The other does one multiply-add for each nonzero and each column of the dense width.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from waco_kernels.measure import loops
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.tree import Access, accesses
from waco_kernels.runtime.launch import wake_team
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse

_BATCH_SECONDS = 2e-4
_SETTLING_BATCHES, _SETTLING_SECONDS = 12, 0.015
_LONE_SECONDS = 2e-5  # A loop that a team finishes sooner may be faster on fewer threads.
_SPILLING_BYTES = 2**18  # A smaller output stays in a cache, and needs no special stores.
_STREAMS = 4  # One thread gets more from memory when it reads in several places at once.


@dataclass(frozen=True)
class Work:
    flops: int
    bytes: int
    elements: dict[str, int]
    """Those of each dense operand that must be read."""


class Limit:
    """Each `sample` can only lower `seconds`, since a disturbance only ever slows a loop. It spoils `out`.

    Without `reads_values` the values count for nothing, as they must where a format could compress them.
    """

    def __init__(
        self,
        problem: Problem,
        sparse: Sparse,
        operands: Sequence[np.ndarray],
        out: np.ndarray,
        target: Target,
        reads_values: bool = True,
    ) -> None:
        self.work, self._target = work(problem, sparse), target
        named = zip(problem.expression.operands, operands, strict=True)
        used = [array.reshape(-1)[: self.work.elements[name]] for name, array in named]
        used += [sparse.values] * reads_values
        pieces = [piece for array in used for piece in np.array_split(array, _STREAMS)]
        stores = (loops.STREAMING, loops.LIBRARY) if out.nbytes >= _SPILLING_BYTES else ()

        # The best time so far of each way to run each loop.
        self._ways: tuple[dict[loops.Loop, float], ...] = ({}, {})
        transfers, arithmetic = self._ways
        wake_team(target.threads, target.openmp)
        for team in _teams(target):
            for kind in (loops.ORDINARY, *stores):
                for inputs in (used, pieces):
                    loop = loops.transfer(inputs, out, team, kind)
                    transfers[loop] = _seconds(loop)
            loop = loops.arithmetic(self.work.flops // 2, problem.dtype, team)
            arithmetic[loop] = _seconds(loop)
            if self.seconds > _LONE_SECONDS:
                break
        self._samples = 0

    @property
    def seconds(self) -> float:
        return max(min(ways.values()) for ways in self._ways)

    def sample(self) -> None:
        """Times the loop that sets the limit again: its best way, and every other time each way in turn."""
        ways = max(self._ways, key=lambda each: min(each.values()))
        turn, is_best = divmod(self._samples, 2)
        loop = min(ways, key=ways.__getitem__) if is_best else list(ways)[turn % len(ways)]
        self._samples += 1
        wake_team(self._target.threads, self._target.openmp)
        ways[loop] = min(ways[loop], _seconds(loop))


def _teams(target: Target) -> list[Target]:
    counts = dict.fromkeys(max(1, target.threads // divisor) for divisor in (1, 4, 16, target.threads))
    return [replace(target, threads=count) for count in counts]


def _seconds(loop: loops.Loop) -> float:
    """The least of several batches. A last cache takes ten runs or so to learn what to keep."""
    first = max(loop(1), 1e-7)
    calls, batches = 1 + int(_BATCH_SECONDS / first), 1 + int(_SETTLING_SECONDS / first)
    return min(loop(calls) for _ in range(min(batches, _SETTLING_BATCHES)))


def work(problem: Problem, sparse: Sparse) -> Work:
    expression, extents = problem.expression, problem.extents(sparse.shape)
    modes = dict(zip(expression.sparse.indices, sparse.coordinates, strict=True))

    def touched(access: Access) -> int:
        shared = [index for index in access.indices if index in modes]
        row = math.prod(extents[index] for index in access.indices if index not in modes)
        return row * _distinct([modes[index] for index in shared], [extents[index] for index in shared])

    # An epilogue reads its operands wherever there is output, whether or not there is a nonzero.
    elements: dict[str, int] = {}
    outer = set() if expression.sparse_output else set(accesses(expression.epilogue))
    for access in expression.dense_accesses:
        count = math.prod(map(extents.__getitem__, access.indices)) if access in outer else touched(access)
        elements[access.name] = max(count, elements.get(access.name, 0))
    total = sparse.nnz + sum(elements.values()) + math.prod(problem.output_shape(sparse))
    width = 1 if problem.width is None else problem.width
    return Work(2 * sparse.nnz * width, total * problem.dtype.itemsize, elements)


def _distinct(coordinates: list[np.ndarray], sides: list[int]) -> int:
    if len(coordinates) != 1:
        return np.unique(np.stack(coordinates), axis=1).shape[1] if coordinates else 1
    seen = np.zeros(sides[0], bool)
    seen[coordinates[0]] = True
    return int(np.count_nonzero(seen))
