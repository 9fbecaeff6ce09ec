"""WACO as a method: the operator that `waco.tune` returns, on the threads that its users get."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from waco_baselines.method import Prepared
from waco_kernels.kernel import generate
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.tensor.sparse import Sparse


@dataclass(frozen=True)
class WacoSearch:
    model: Path | None = None
    seed: int = 0
    name = "waco"
    description = "Format and schedule chosen together by the cost model, with its finalists measured"
    peer = False

    def supports(self, problem: Problem) -> bool:
        return True

    def prepare(self, sparse: Sparse, problem: Problem, target: Target) -> Prepared:
        from waco.api import tuned_operator
        from waco.dispatch.pattern import Policy
        from waco.dispatch.settings import Settings

        # As `waco.tune` goes on once it has read its arguments. That takes no compiler and no seed.
        settings = Settings(target.threads, cache=False, model=self.model)
        operator = tuned_operator(sparse, problem, Policy(settings, target, raced=problem, seed=self.seed))
        decision = operator._state.decision
        return Prepared(
            operator,
            dict(decision.phases),
            schedule=str(decision.schedule),
            already_compiled=decision.already_compiled,
            threads=decision.schedule.threads(target.threads),
            notes={"flags": " ".join(target.flags), "model": decision.model_hash or "none"}
            | ({"calibrated": "to this machine, by waco calibrate"} if decision.calibrated else {}),
            trace=tuple(seconds for seconds, _ in decision.standings.race.values()),
            own_team=not operator._state.matrix.pattern.team[1],
            code=lambda: generate(decision.schedule, problem, sparse.shape, target.unit).text,
        )
