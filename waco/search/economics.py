"""Rough costs in seconds. They plan a search, and choose no schedule but between one thread and several."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from waco_kernels.kernel import banked_choices
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

COMPILE = 0.25
RANKING = 3e-3
WORTH_THREADS = 1e-5
_PACK_NONZERO = 5e-9
_CSR_NONZERO, _CSR_BYTE = 1e-9, 4e-11
_EXPECTED_SAVING = 0.5  # Of CSR's time.
_BANK_REGRET = 0.03  # The share of a call's time that a kernel from outside the bank is expected to save.
_RACED_CALLS = 3  # What timing a finalist takes, in calls of plain CSR on one thread.
# Unless the caller says, so many calls must repay compiling, and so many a format that is slow to pack.
_USUAL_CALLS, _MANY_CALLS = 1000, 10_000
_SURE = 0.003  # With ten measurements, a finalist must be expected to save this share of the time.


@dataclass(frozen=True)
class Economics:
    sparse: Sparse
    problem: Problem
    target: Target
    measure: int
    calls: int | None

    @cached_property
    def csr_seconds(self) -> float:
        """About one thread's time for a call in plain CSR."""
        problem, sparse = self.problem, self.sparse
        dense_bytes = (problem.width or 0) ** len(problem.expression.dense_indices) * problem.dtype.itemsize
        return (sparse.nnz + sparse.shape[0]) * (_CSR_NONZERO + _CSR_BYTE * dense_bytes)

    @property
    def packing(self) -> float:
        return _PACK_NONZERO * self.sparse.nnz

    @property
    def racing(self) -> float:
        """For all the finalists."""
        return RANKING + self.measure * (self.packing + _RACED_CALLS * self.csr_seconds)

    @property
    def is_thrifty(self) -> bool:
        """Whether so few calls are promised that formats which are slow to pack lose their chance."""
        return not self.problem.width and self.calls is not None and self.calls < _MANY_CALLS

    def allowed(self, budget: float | None) -> float:
        """Within the budget, and within what the calls are expected to save."""
        saving = math.inf if self.calls is None else _EXPECTED_SAVING * self.calls * self.csr_seconds
        return min(math.inf if budget is None else budget, saving / self.target.threads)

    @cached_property
    def compiles(self) -> bool:
        """Whether the search looks beyond the bank: where that has too little, or compiling should pay."""
        measure, target = self.measure, self.target
        if len(banked := banked_choices(self.problem, target)) < max(1, measure):
            return not banked or target.has_compiler
        saving = _BANK_REGRET * self._running(_USUAL_CALLS)
        return measure > 0 and saving > COMPILE * math.ceil(measure / target.threads) and target.has_compiler

    def prices(self, space: Space, choices: Iterable[Choice]) -> dict[Choice, float]:
        """The share of a call's time that each must be expected to save, to be worth trying."""
        least = _SURE * min(1, 10 / max(1, self.measure)) ** 2
        share = self.sparse.nnz / max(self._running(_MANY_CALLS), 1e-12)
        return {choice: least + share * space.slow_packing(choice) for choice in choices}

    def _running(self, unless_given: int) -> float:
        """The seconds of all the tuned calls."""
        calls = unless_given if self.calls is None else self.calls
        return calls * (1 - _EXPECTED_SAVING) * self.csr_seconds / self.target.threads
