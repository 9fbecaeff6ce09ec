"""Column-major arrays, which kernels take where they lie: as their transposes, in another problem."""

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from waco_kernels.kernel import banked_choices
from waco_kernels.notation.orders import column_major, transposable, transposed
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.launch import Call
from waco_kernels.runtime.target import Target
from waco_kernels.space.families.turned import is_turned

_WORTH_A_KERNEL = 1 << 12  # Elements. Fewer are copied in the time that a call takes to start.


class Route(NamedTuple):
    """A problem, and for each operand and then the output, whether it takes that one's transpose."""

    problem: Problem
    flips: tuple[bool, ...]

    def follow(self, call: Call, arrays: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
        given = [array.T if flip else array for array, flip in zip(arrays, self.flips, strict=False)]
        if out is None or not self.flips[-1]:
            return call(*given, out=out)
        call(*given, out=out.T)
        return out


def signature(problem: Problem, operands: Sequence[Any], out: Any) -> Hashable:
    """Equal for calls that pass the same checks and take the same route. None unless all are plain arrays."""
    arrays = operands if out is None else (*operands, out)
    facts = [(each.shape, each.strides, each.dtype) for each in arrays if type(each) is np.ndarray]
    return (problem, len(operands), *facts) if len(facts) == len(arrays) else None


def lies_by_column(array: np.ndarray | None, dtype: np.dtype) -> bool:
    """Whether a kernel of this type can take its transpose as it is, and should."""
    if array is None or not array.flags.fnc:
        return False
    return array.ndim == 2 and array.size >= _WORTH_A_KERNEL and array.dtype == dtype and array.flags.aligned


def route(problem: Problem, arrays: Sequence[np.ndarray], out: np.ndarray | None, target: Target) -> Route:
    """Arrays that no kernel takes as they lie stay as they are, and the call copies them."""
    return _route(problem, tuple([lies_by_column(each, problem.dtype) for each in (*arrays, out)]), target)


@lru_cache(maxsize=128)
def _route(problem: Problem, by_column: tuple[bool, ...], target: Target) -> Route:
    if any(by_column):
        names, allowed = problem.expression.operands, transposable(problem.expression)
        operands = [name for name, flip in zip(names, by_column, strict=False) if flip and name in allowed[0]]
        output = by_column[-1] and allowed.output
        other = transposed(problem, operands, output)
        fast = is_turned(other) or not any(column_major(other.expression))
        if fast and (banked_choices(other, target) or target.has_compiler):
            return Route(other, (*(name in operands for name in names), output))
    return Route(problem, (False,) * len(by_column))
