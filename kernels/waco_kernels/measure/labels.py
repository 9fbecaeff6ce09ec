"""Timing schedules for a model to learn from, which needs the slow ones too, and the fast ones exactly."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median, stdev

from waco_kernels.measure.objective import Objective
from waco_kernels.measure.race import Batch
from waco_kernels.measure.reading import is_read_back
from waco_kernels.measure.sampling import gains_from_warming
from waco_kernels.measure.timer import time_batch
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.arena import Arena
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.value import Schedule
from waco_kernels.tensor.sparse import Sparse

_ROUNDS, _COLD_ROUNDS = 3, 5  # At least.
_STEADY = 0.015  # The standard error of a typical log time, at which more rounds are not worth their cost.
_BATCHES = 3  # In each turn. The first finds the cache cold.
_BATCH = 2e-5  # Seconds that dwarf reading the clock.
_SLOW = 3e-4  # Calls this long are most of what a sample costs.
# Before each round, how many times slower than the best a slow call may be and still run again.
_MARGINS = (4.0, 2.5, 2.0, 1.7, 1.5, 1.4, 1.3, 1.3)

# Fresh pages cost a third of packing, so a worker's patterns all use the same.
_ARENA = Arena()


class Labeller(Objective):
    """Packs and checks as a tuner does, but times even the losers well. One at a time in a process."""

    _anchor_count = 4

    def __init__(
        self, sparse: Sparse, problem: Problem, target: Target, seed: int, pools: Sequence[str] = ()
    ) -> None:
        super().__init__(sparse, problem, target, seed, pools=pools)
        self._arena = _ARENA
        self._arena.reset()

    def _race(self, guesses: dict[Schedule, float], anchors: int = 0) -> dict[Schedule, float]:
        bed, width = self._testbed, self._problem.width
        batches = [partial(time_batch, self._calls[one], bed.operands, bed.out) for one in guesses]
        # A sample must come from memory, as the whole does.
        cold = self._sampled and width is None
        earlier = [0.0] * anchors + list(guesses.values())[anchors:]
        warming = gains_from_warming(self._sparse, self._problem) or is_read_back(self._problem)
        times = typical_times(batches, self._settle, earlier, cold=cold, warming=warming)
        return dict(zip(guesses, times, strict=True))


def typical_times(
    batches: Sequence[Batch],
    settle: Callable[[], None],
    guesses: Sequence[float],
    *,
    cold: bool = False,
    warming: bool = True,
) -> list[float]:
    """Each call's seconds over interleaved rounds, of which a noisy machine gets more.

    `settle` precedes each turn. `guesses` are the times of one earlier call, or 0 for one that must run in
    every round. With `cold`, no call warms the cache for itself. Without `warming`, a slow one doesn't.
    """
    logs: list[list[float]] = [[] for _ in batches]
    known = [guess or math.inf for guess in guesses]
    for done, margin in enumerate(_MARGINS, start=1):
        hopeless = max(_SLOW, margin * min(known))
        running = [n for n, guess in enumerate(guesses) if not guess or known[n] <= hopeless]
        for entrant in running:
            settle()
            seconds = batches[entrant](1)
            for _ in range(0 if cold else _BATCHES - 1 if seconds < _SLOW else warming):
                seconds = min(seconds, batches[entrant](1 + int(_BATCH / max(seconds, 1e-7))))
            logs[entrant].append(math.log(max(seconds, 1e-9)))
            known[entrant] = _typical(logs[entrant])
        if done >= (_COLD_ROUNDS if cold else _ROUNDS):
            spreads = [stdev(logs[entrant]) for entrant in running if len(logs[entrant]) > 1]
            if median(spreads or [0]) < _STEADY * math.sqrt(done):
                break
    return known


def _typical(logs: list[float]) -> float:
    """The slowest third may be stalls. The least alone would be luck, where neighbours share the cache."""
    return math.exp(fmean(sorted(logs)[: max(1, round(2 * len(logs) / 3))]))
