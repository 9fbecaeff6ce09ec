"""What every tuner minimises: a schedule's verified seconds."""

from __future__ import annotations

import statistics
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from waco_kernels.errors import InputError
from waco_kernels.kernel import Kernel, build, compile_source, generate
from waco_kernels.measure.operands import aligned_empty, seeded_operands, seeded_values
from waco_kernels.measure.phases import Phases
from waco_kernels.measure.reference import Reference
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.packing import native
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.value import Schedule

_CHECKED_PRODUCTS = 1 << 21
_BATCH = 5e-4  # Seconds.
_CONTENDERS = 4
_PACKED_AT_ONCE = 8_000_000  # Nonzeros.
_HOPELESS, _CLOSE = 3.0, 1.25  # Times the best so far.


@dataclass(frozen=True)
class Measurement:
    schedule: Schedule
    seconds: float | None
    failure: str | None = None


class Objective:
    """Times schedules on seeded values, since the matrix's own may be all ones, or not finite."""

    def __init__(
        self, sparse: Sparse, problem: Problem, target: Target, seed: int = 0, phases: Phases | None = None
    ) -> None:
        self.phases = phases or Phases()
        self.already_compiled = True
        self.results: dict[Schedule, Measurement] = {}
        self._problem, self._target = problem, target
        self._contenders: list[tuple[float, Kernel]] = []
        with self.phases("measure"):
            self._sparse = seeded_values(sparse, problem.dtype, seed)
            self._operands = seeded_operands(problem, sparse, seed)
            self._out = aligned_empty(problem.output_shape(sparse), problem.dtype)
            self._reference = Reference(problem, self._sparse, self._operands, _CHECKED_PRODUCTS)

    def measure(self, schedules: Iterable[Schedule]) -> list[Measurement]:
        schedules = list(schedules)
        new = [schedule for schedule in dict.fromkeys(schedules) if schedule not in self.results]
        self._compile(new)
        legal = [schedule for schedule in new if schedule not in self.results]
        # Threads pack a few at once, unless their copies of the matrix would strain the memory.
        step = min(self._target.threads, 1 + _PACKED_AT_ONCE // (1 + self._sparse.nnz))
        with ThreadPoolExecutor(step) as pool:
            for start in range(0, len(legal), step):
                with self.phases("pack"):
                    kernels = list(pool.map(self._build, legal[start : start + step]))
                for kernel in filter(None, kernels):
                    self.results[kernel.schedule] = self._measure(kernel)
        return [self.results[schedule] for schedule in schedules]

    def fastest(self) -> Schedule | None:
        return self._contenders[0][1].schedule if self._contenders else None

    def winner(self) -> Schedule | None:
        """The fastest, after the closest few have raced again in interleaved rounds."""
        if not self._contenders:
            return None
        close = [each for each in self._contenders if each[0] <= _CLOSE * self._contenders[0][0]]
        times: list[list[float]] = [[] for _ in close]
        with self.phases("measure"):
            for _ in range(0 if len(close) == 1 else 7 if close[0][0] < 5e-3 else 3):
                for samples, (seconds, kernel) in zip(times, close, strict=True):
                    kernel.call(*self._operands, out=self._out)
                    samples.append(time_batch(kernel.call, self._operands, self._out, _calls(seconds)))
        medians = [statistics.median(samples or [0.0]) for samples in times]
        return close[medians.index(min(medians))][1].schedule

    def _compile(self, schedules: list[Schedule]) -> None:
        """All at once and in parallel, so that no compiler runs beside a timing."""
        sources = set()
        with self.phases("compile"), ThreadPoolExecutor(self._target.threads) as pool:
            for schedule in schedules:
                try:
                    sources.add(generate(schedule, self._problem, self._sparse.shape, self._target.unit))
                except InputError as error:
                    self.results[schedule] = Measurement(schedule, None, str(error))
            pool.submit(native.load, self._target.compiler)
            for library in pool.map(partial(compile_source, target=self._target), sources):
                self.already_compiled &= library.was_cached

    def _build(self, schedule: Schedule) -> Kernel | None:
        try:
            return build(self._sparse, self._problem, schedule, self._target)
        except InputError as error:
            self.results[schedule] = Measurement(schedule, None, str(error))
            return None

    def _measure(self, kernel: Kernel) -> Measurement:
        schedule = kernel.schedule
        timed = partial(time_batch, kernel.call, self._operands, self._out)
        best = self._contenders[0][0] if self._contenders else np.inf
        with self.phases("measure"):
            self._out.fill(np.nan)
            seconds = timed(1)
            if wrong := self._reference.mismatch(self._out):
                return Measurement(schedule, None, f"wrong result: {wrong}")
            if seconds < 0.02 or seconds < _HOPELESS * best:
                seconds = min(seconds, timed(1))
                seconds = timed(_calls(seconds)) if seconds < _BATCH else seconds
            if seconds < _HOPELESS * best and seconds < 0.02:
                # Other work on the machine only ever adds time, so the least of a few batches is steadiest.
                seconds = min(seconds, *(timed(_calls(seconds)) for _ in range(4 if seconds < 2e-3 else 2)))
        self._contenders = sorted([*self._contenders, (seconds, kernel)], key=lambda each: each[0])[
            :_CONTENDERS
        ]
        return Measurement(schedule, seconds)


def _calls(seconds: float) -> int:
    return 1 + int(_BATCH / max(seconds, 1e-7))
