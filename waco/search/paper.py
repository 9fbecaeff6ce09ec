"""WACO as published: the paper's space, its network, its walk, and a race of ten finalists."""

from pathlib import Path

from waco.model import load_model
from waco.search.tuning import Tuning, conclude
from waco.search.walk import walk
from waco_kernels.errors import InputError
from waco_kernels.measure.objective import Objective
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.space.artifact import ArtifactSpace
from waco_kernels.tensor.sparse import Sparse

FINALISTS = 10
_WALKED = 200


def search_as_published(
    sparse: Sparse, problem: Problem, target: Target, *, model: Path | None = None, seed: int = 0
) -> Tuning:
    """The finalists are simply the cheapest distinct schedules that the matrix admits, and plain CSR."""
    phases, space = Phases(), ArtifactSpace(sparse, problem, target)
    with phases("feature"):
        cost_model = load_model(problem.name, model, paper=True) if problem.name else None
        if cost_model is None:
            raise InputError(f"there is no model of the paper's space for {problem.label}")
        feature = cost_model.feature(sparse, problem, target)
    finalists = [space.build(choice) for choice in space.shortlist()]
    with phases("walk"):
        for choice, _ in walk(cost_model, feature, _WALKED):
            if (schedule := space.build(choice)) not in finalists and space.admits(schedule):
                finalists.append(schedule)
            if len(finalists) == FINALISTS:
                break
    objective = Objective(sparse, problem, target, seed, phases)
    objective.measure(finalists)
    return conclude(sparse, problem, target, objective, phases, cost_model.hash)
