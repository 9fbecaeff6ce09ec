"""MTTKRP along another mode is the named one on a transposed tensor, and is searched for as that.

So the model reads the pattern as the kernel will walk it, and the race has its cheap checks and samples.
"""

from collections.abc import Callable
from dataclasses import replace

from waco.search.tuning import Tuning
from waco_kernels.bank.catalogue import PROBLEMS, operation_like
from waco_kernels.kernel import build
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.counting import transposed
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.value import Axis, Part, Schedule
from waco_kernels.tensor.sparse import Sparse


def is_other_mode(problem: Problem) -> bool:
    """Or the first mode, under other names."""
    return problem.order == 3 and problem.name is None and operation_like(problem.expression) is not None


def search_as_named(
    sparse: Sparse, problem: Problem, target: Target, search: Callable[[Sparse, Problem], Tuning]
) -> Tuning:
    expression, phases = problem.expression, Phases()
    named = PROBLEMS[operation_like(expression) or ""].expression
    modes = tuple(map(expression.sparse.indices.index, expression.indices[: problem.order]))
    with phases("pack"):
        turned = transposed(sparse, modes, (target.threads, target.openmp))
    found = search(turned, replace(problem, expression=named))
    names = dict(zip(named.indices, expression.indices, strict=True))

    def own(schedule: Schedule) -> Schedule:
        return replace(schedule, parts=tuple(_renamed(part, names) for part in schedule.parts))

    sorting, phases.seconds = phases.seconds["pack"], found.phases
    phases.seconds["pack"] = phases.seconds.get("pack", 0.0) + sorting
    return replace(
        found,
        kernel=build(sparse, problem, own(found.schedule), target, phases),
        measurements=tuple(replace(each, schedule=own(each.schedule)) for each in found.measurements),
        predicted={own(schedule): cost for schedule, cost in found.predicted.items()},
    )


def _renamed(part: Part, names: dict[str, str]) -> Part:
    def axis(old: Axis) -> Axis:
        return Axis(names[old.index], old.kind)

    return replace(
        part,
        levels=tuple(replace(level, axis=axis(level.axis)) for level in part.levels),
        loops=tuple(replace(loop, axis=axis(loop.axis)) for loop in part.loops),
        splits=tuple((names[index], size) for index, size in part.splits),
    )
