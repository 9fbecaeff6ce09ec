"""From the model's costs to a few finalists that differ in ways that matter."""

from pathlib import Path

import numpy as np

from waco.model import CostModel, load_model
from waco.search.walk import walk
from waco_kernels.errors import InputError
from waco_kernels.notation.problem import Problem
from waco_kernels.schedule.knobs import Choice
from waco_kernels.schedule.space import Space
from waco_kernels.schedule.value import Schedule

_WALKED = 300
# These seldom move a kernel's speed by more than a few percent, so alone they don't make a finalist new.
_MINOR = frozenset({"bits", "unroll", "long", "threads"})
# The cost, in the ranking loss's margins, added to a choice for each finalist that it closely resembles.
_REPULSION = 2.0


def model_for(problem: Problem, path: Path | None) -> CostModel | None:
    """The model of the named operation that the expression most resembles."""
    expression = problem.expression
    if problem.order == 3:
        return load_model("mttkrp", path)
    if not expression.dense_indices:
        return load_model("spmv", path)
    return load_model("sddmm" if expression.sparse_output else "spmm", path)


def predicted(model: CostModel, feature: np.ndarray, space: Space) -> dict[Choice, float]:
    """What the walk finds, and the shortlist, which keeps every family in the running."""
    costs = dict(walk(model, feature, _WALKED))
    shortlist = space.shortlist()
    scores = np.nan_to_num(model.score(feature, shortlist), nan=max(costs.values(), default=0.0))
    return dict(zip(shortlist, scores.tolist(), strict=True)) | costs


def diverse(space: Space, costs: dict[Choice, float], count: int, vetted: bool) -> dict[Schedule, Choice]:
    """Take the cheapest admitted choice again and again, each making those like it dearer.

    Admitting a padded format means packing it. Unless `vetted`, that is left to the race, which packs it
    anyway and refuses it there. Only the paper's family can be hopelessly slow within the cap on bytes.
    """
    costs = dict(costs)
    finalists: dict[Schedule, Choice] = {}
    while costs and len(finalists) < count:
        choice = min(costs, key=costs.__getitem__)
        del costs[choice]
        try:
            schedule = space.build(choice)
        except InputError:  # The model is another expression's, whose knobs differ.
            continue
        doubtful = vetted or dict(choice)["family"] == "paper"
        if schedule in finalists or (doubtful and not space.admits(schedule)):
            continue
        finalists[schedule] = choice
        for other in costs:
            costs[other] += _REPULSION * _likeness(choice, other)
    return finalists


def _likeness(one: Choice, other: Choice) -> float:
    mine, theirs = dict(one), dict(other)
    if mine["family"] != theirs["family"]:
        return 0.0
    distance = sum(0.3 if name in _MINOR else 1.0 for name, value in one if theirs.get(name) != value)
    return 0.2 + 0.8 * 0.4**distance
