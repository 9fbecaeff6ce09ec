"""The worker's side of collecting: measure the schedules of one pattern."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from waco.model import load_model
from waco.search.walk import walk
from waco_kernels.measure.objective import Objective
from waco_kernels.measure.operands import seeded_values
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.space import Space
from waco_suite.running.channel import Channel
from waco_suite.running.collect_plan import plan

if TYPE_CHECKING:
    from waco_kernels.schedule.knobs import Choice

# Enough to compile in parallel, and few enough that a crash loses little.
_BATCH = 16


@dataclass(frozen=True)
class Batch:
    """Sent twice: without `results` before it is measured, so that a crash can be blamed, and then with."""

    op: str
    reason: str
    schedules: Mapping[Choice, str]
    # Each schedule's seconds and failure.
    results: tuple[tuple[float | None, str | None], ...] | None = None


@dataclass(frozen=True)
class CollectJob:
    pattern: Sparse
    # For each operation's label, what is already measured.
    known: Mapping[str, Mapping[Choice, float | None]]
    dtype: str
    target: Target
    count: int
    seed: int
    model: Path | None = None
    singly: bool = False

    def __call__(self, channel: Channel) -> None:
        for op, known in self.known.items():
            channel.begin(op)
            self._collect(op, dict(known), channel)

    def _collect(self, op: str, seconds: dict[Choice, float | None], channel: Channel) -> None:
        problem = Problem.parse(op, self.dtype)
        sparse = seeded_values(self.pattern, problem.dtype, self.seed)
        space = Space(sparse, problem, self.target)
        objective = Objective(sparse, problem, self.target, seed=self.seed)
        # Patterns draw different choices, or the model would see one small corner of the space.
        seed = self.seed ^ int(self.pattern.pattern_hash[:15], 16)
        size = 1 if self.singly else _BATCH
        for reason, choices in plan(space, seconds, self.count, seed, self._predict(space, problem, seed)):
            for start in range(0, len(choices), size):
                schedules = {choice: space.build(choice) for choice in choices[start : start + size]}
                texts = {choice: str(schedule) for choice, schedule in schedules.items()}
                channel.begin(op)
                channel.send(Batch(op, reason, texts))
                measured = {one.schedule: one for one in objective.measure(list(schedules.values()))}
                results = tuple((measured[one].seconds, measured[one].failure) for one in schedules.values())
                seconds.update(zip(schedules, (time for time, _ in results), strict=True))
                channel.send(Batch(op, reason, texts, results))

    def _predict(self, space: Space, problem: Problem, seed: int) -> list[Choice]:
        """The model's favourites, cheapest first, among its own graph and choices that it has never met."""
        if self.model is None or (model := load_model(str(problem.name), self.model)) is None:
            return []
        feature = model.feature(self.pattern, problem, self.target)
        drawn = space.choices(5 * self.count, seed)
        costs = dict(zip(drawn, model.score(feature, drawn).tolist(), strict=True))
        costs.update(walk(model, feature, 2 * self.count))
        return sorted(
            (choice for choice, cost in costs.items() if not math.isnan(cost)), key=costs.__getitem__
        )
