"""Charging a call with one read of its result, which streaming stores leave in memory for the caller."""

from collections.abc import Callable
from typing import Any

import numpy as np

from waco_kernels.notation.problem import Problem
from waco_kernels.runtime import _launch
from waco_kernels.runtime.target import Target

_WORTH_THREADS = 2**16  # Bytes.


def is_read_back(problem: Problem) -> bool:
    """Whether the result is a dense matrix. Smaller kinds of result stay in the cache however written."""
    return bool(problem.width) and not problem.expression.sparse_output and problem.order == 2


def then_read(call: Callable[..., Any], target: Target) -> Callable[..., None]:
    """`call(*operands, out=out)`, after which each of the team reads an equal share of `out`."""
    threads, openmp, read = target.threads, target.openmp, _launch.read_lines

    def call_and_read(*operands: Any, out: np.ndarray) -> None:
        call(*operands, out=out)
        read(out, threads if out.nbytes >= _WORTH_THREADS else 1, openmp)

    return call_and_read
