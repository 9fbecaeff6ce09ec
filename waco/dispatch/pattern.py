"""A sparsity pattern, with the schedules chosen for it. Matrices that differ only in values share one."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any, cast

import numpy as np

from waco.affinity import affinity_kept
from waco.dispatch.fallback import Fallback, warn_of_fallback
from waco.dispatch.lazy import lazy
from waco.dispatch.settings import Settings
from waco.model.calibrated import calibrated_model
from waco.search.plans import planned_search
from waco.search.ranking import nearest_operation
from waco.search.tuner import search
from waco.search.tuning import Standings
from waco_kernels.errors import InputError, NoCompilerError
from waco_kernels.kernel import Kernel, build
from waco_kernels.measure.timer import collector_paused
from waco_kernels.notation.orders import row_major
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.runtime import machine
from waco_kernels.runtime._launch import Launcher, thread_limit
from waco_kernels.runtime.launch import Call
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.text import read
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.families.variants import original
from waco_kernels.tensor.reading import Team
from waco_kernels.tensor.sparse import Sparse

# Two searches at once would spoil each other's timings.
_choosing = threading.RLock()
os.register_at_fork(after_in_child=lambda: globals().update(_choosing=threading.RLock()))


@dataclass(frozen=True)
class Decision:
    """A schedule, how it was arrived at, and what that cost."""

    schedule: Schedule
    how: str = "given"
    seconds: float = 0.0
    stored_bytes: int | None = None
    phases: Mapping[str, float] = field(default_factory=dict)
    standings: Standings = field(default_factory=Standings)
    already_compiled: bool | None = None
    model_hash: str | None = None
    calibrated: bool = False  # Whether the model was one of `waco calibrate`.


@dataclass(frozen=True)
class Policy:
    """How to get a kernel for a problem that the pattern meets for the first time."""

    settings: Settings
    target: Target
    raced: Problem | None = None  # In any order. No other is timed. With None, all are raced.
    given: Schedule | None = None  # Replaces the search. Where it is illegal, plain CSR does.
    openmp: bool = False
    seed: int = 0


class TunedPattern:
    """Chooses a schedule for each problem when it is first met, and packs any values under it."""

    def __init__(self, sparse: Sparse, policy: Policy) -> None:
        self.sparse = sparse.with_values(np.broadcast_to(np.float32(1), sparse.nnz))
        self.policy = policy
        self.decisions: dict[Problem, Decision] = {}
        self.uncompiled: set[Problem] = set()  # Those whose kernel needs a compiler, and finds none.
        self._refillers: dict[tuple[Problem, Schedule], Callable[[np.ndarray], Kernel]] = {}

    @lazy
    def transposition(self) -> tuple[TunedPattern | None, np.ndarray]:
        """The transposed pattern, or None if it is this one, and the entry here of each of its entries."""
        sparse = self.sparse
        numbered = sparse.with_values(np.arange(sparse.nnz)).to_scipy().T.tocsr().tocoo(copy=False)
        coordinates = tuple(np.ascontiguousarray(mode, np.int32) for mode in numbered.coords)
        if numbered.shape == sparse.shape and all(map(np.array_equal, coordinates, sparse.coordinates)):
            return None, numbered.data
        return TunedPattern(
            Sparse.from_coordinates(sparse.shape[::-1], coordinates, numbered.data), self.policy
        ), numbered.data

    def bind(self, problem: Problem, values: np.ndarray) -> Call:
        """The call for these values, which must not change afterwards."""
        if problem not in self.uncompiled:
            try:
                return self._kernel_call(problem, values)
            except NoCompilerError as error:
                warn_of_fallback(error)
                self.decisions.setdefault(
                    problem, Decision(plain_schedule(problem, parallel=False), "untuned")
                )
                self.uncompiled.add(problem)
        return Fallback(self.sparse.with_values(values), problem)

    def _kernel_call(self, problem: Problem, values: np.ndarray) -> Call:
        target, call = self.policy.target, None
        if problem not in self.decisions:
            with _choosing, affinity_kept(), collector_paused():
                if problem not in self.decisions:
                    call, decision = self._decide(problem, self.sparse.with_values(values), target)
                    self.decisions[problem] = decision
        schedule = self.decision_for(problem, values).schedule

        @cache
        def unpadded() -> Call:
            plain = plain_schedule(problem, parallel=schedule.threads(target.threads) > 1)
            return self.hosted(self._pack(problem, plain, values, target))

        def redo(*operands: Any, out: np.ndarray) -> np.ndarray:
            return unpadded()(*operands, out=out)

        return self.hosted(call or self._pack(problem, schedule, values, target), redo=redo)

    def decision_for(self, problem: Problem, values: np.ndarray) -> Decision:
        """A pool is right for any values, but slower unless they are as redundant as those it was tuned for.

        Other values get the fastest finalist that has no pool.
        """
        decision = self.decisions[problem]
        relied_on = {part.values for part in decision.schedule.parts} - {""}
        if not relied_on or self.policy.given is not None:
            return decision
        if relied_on <= set(redundancies(self.sparse.with_values(values), problem)):
            return decision
        timed = sorted((seconds, text) for text, (seconds, _) in decision.standings.race.items() if seconds)
        apart = (
            one for one in (read(text) for _, text in timed) if not any(part.values for part in one.parts)
        )
        return replace(
            decision, schedule=next(apart, original(decision.schedule)), how="changed", stored_bytes=None
        )

    def hosted(self, call: Call, convert: Call | None = None, redo: Call | None = None) -> Call:
        """The same kernel, on the team that suits the host and within the limits that it sets."""
        return cast(Launcher, call).as_guest(
            self._shares_openmp(), machine.available_threads(), convert, redo
        )

    def _shares_openmp(self) -> bool:
        return self.policy.openmp or machine.is_pinned(self.policy.target.threads)

    @property
    def team(self) -> Team:
        return self.policy.target.threads, self._shares_openmp()

    def team_size(self, problem: Problem, schedule: Schedule) -> int:
        """The threads of a call, under the limits that the host has set just now."""
        if problem in self.uncompiled:
            return 1
        threads, limit = schedule.threads(self.policy.target.threads), thread_limit()
        return min(threads, limit) if limit < machine.available_threads() else threads

    def _pack(self, problem: Problem, schedule: Schedule, values: np.ndarray, target: Target) -> Call:
        if refill := self._refillers.get((problem, schedule)):
            return refill(values).call
        target = replace(target, openmp=self._shares_openmp())
        kernel = build(self.sparse.with_values(values), problem, schedule, target)
        self._refillers[problem, schedule] = kernel.refiller()
        return kernel.call

    def _decide(self, problem: Problem, sparse: Sparse, target: Target) -> tuple[Call, Decision]:
        policy, settings, start = self.policy, self.policy.settings, perf_counter()
        # Finalists race on the team that the winner will run on. On busy cores OpenMP's is far slower.
        target = replace(target, openmp=self._shares_openmp())
        if policy.given is not None or problem.width == 0:
            kernel = None
            with contextlib.suppress(InputError):
                kernel = build(sparse, problem, policy.given, target) if policy.given else None
            kernel = kernel or build(sparse, problem, plain_schedule(problem), target)
            self._refillers[problem, kernel.schedule] = kernel.refiller()
            return kernel.call, Decision(
                kernel.schedule, "given", perf_counter() - start, kernel.stored_bytes
            )
        calibrated = calibrated_model(nearest_operation(problem), target) if settings.model is None else None
        tuning = (planned_search if settings.cache else partial(search, seed=policy.seed))(
            sparse,
            problem,
            target,
            measure=int(settings.measure) if policy.raced in (None, problem, row_major(problem)) else 0,
            model=calibrated if settings.model is None else Path(settings.model),
            budget=settings.budget,
            calls=settings.calls,
        )
        how = "raced" if tuning.measurements else "hurried" if tuning.hurried else "predicted"
        decision = Decision(tuning.schedule, "stored" if tuning.earlier else how, perf_counter() - start)
        self._refillers[problem, tuning.schedule] = tuning.kernel.refiller()
        return tuning.call, replace(
            decision,
            stored_bytes=tuning.kernel.stored_bytes,
            phases=tuning.phases,
            standings=tuning.standings,
            already_compiled=tuning.already_compiled,
            model_hash=tuning.model_hash,
            calibrated=calibrated is not None,
        )
