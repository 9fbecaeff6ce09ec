"""WACO's search: one feature of the pattern, a walk by predicted cost, and a race of the finalists."""

from collections import Counter
from pathlib import Path

from waco.model import load_model
from waco.search.tuning import Tuning, conclude
from waco.search.walk import walk
from waco_kernels.errors import InputError
from waco_kernels.measure.objective import Objective
from waco_kernels.measure.phases import Phases
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.sparse import Sparse
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.knobs import Choice
from waco_kernels.schedule.space import Space
from waco_kernels.schedule.value import Schedule

__all__ = ["Tuning", "search"]

_WALKED = 200


def search(
    sparse: Sparse,
    problem: Problem,
    target: Target,
    *,
    measure: int = 10,
    model: Path | None = None,
    seed: int = 0,
) -> Tuning:
    """With `measure=0` the model alone decides. An expression with no model races the shortlist."""
    phases, space = Phases(), Space(sparse, problem, target)
    with phases("feature"):
        cost_model = load_model(problem.name, model) if problem.name else None
        feature = cost_model.feature(sparse, problem, target) if cost_model else None
    with phases("walk"):
        if cost_model is None or feature is None:
            ranked = space.shortlist()
        else:
            ranked = [choice for choice, _ in walk(cost_model, feature, _WALKED)]
        finalists = _finalists(space, ranked, measure)
    model_hash = cost_model.hash if cost_model else None
    if not measure:
        return conclude(sparse, problem, target, finalists[0], phases, model_hash)
    objective = Objective(sparse, problem, target, seed, phases)
    objective.measure(finalists)
    return conclude(sparse, problem, target, objective, phases, model_hash)


def _finalists(space: Space, ranked: list[Choice], count: int) -> list[Schedule]:
    return [space.build(choice) for choice in ranked[: max(1, count)]]
