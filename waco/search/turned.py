"""The search for column-major arrays. The models know none of its few kernels, so a rule orders them."""

import math
from contextlib import suppress
from dataclasses import replace

from waco.search.tuning import Tuning, conclude
from waco_kernels.errors import InputError
from waco_kernels.kernel import banked_choices
from waco_kernels.measure.objective import Objective
from waco_kernels.notation.problem import Problem
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.space.families.frame import Frame
from waco_kernels.space.families.turned import is_turned, panel_width
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

_MOST_SWELLING = 3  # Times the bytes of CSR.
_FEW_THREADS = 2  # With more, what each would transpose again outweighs what sharing a copy costs.
_BUSY = 0.7  # Of the threads' time, for panels to divide well enough.
_NARROW = 8


def search_turned(
    sparse: Sparse,
    problem: Problem,
    bare: Problem,
    target: Target,
    measure: int,
    seed: int,
    affordable: bool,
    worth_threads: bool,
) -> Tuning:
    """`bare` lacks the epilogue. If the bank has its kernels, they race, and only the winner is compiled.

    A race that isn't `affordable` is left out.
    """
    phases, space, frame = Phases(), Space(sparse, problem, target), Frame(problem, target.unit)
    banked = banked_choices(bare, target) if is_turned(bare) else ()
    doubts = {
        choice: _doubt(choice, frame, target.threads, worth_threads) for choice in banked or space.shortlist()
    }
    likely = sorted((choice for choice in doubts if doubts[choice] < math.inf), key=doubts.__getitem__)
    schedules = list(filter(space.is_legal, dict.fromkeys(map(space.build, likely))))
    entrants = schedules[:measure]
    hurried = len(entrants) > 1 and not affordable
    if len(entrants) > 1 and not hurried:
        raced = bare if banked else problem
        objective = Objective(sparse, raced, target, seed, phases, _MOST_SWELLING, brief=True)
        objective.measure(entrants)
        if raced == problem:
            return conclude(sparse, problem, target, objective, phases)
        schedules[:0] = objective.ranking()
    for schedule in schedules[:-1]:
        with suppress(InputError):  # The matrix may not admit a padded format.
            return replace(conclude(sparse, problem, target, schedule, phases), hurried=hurried)
    return conclude(sparse, problem, target, schedules[-1], phases)


def _doubt(choice: Choice, frame: Frame, threads: int, worth_threads: bool) -> float:
    """The least for the choice to take unraced, and infinite for one that isn't worth a race."""
    settings, width = dict(choice), frame.problem.width or 0
    parallel = settings["threads"] != "one"
    if settings["family"] == "plain" or (threads > 1 and worth_threads and not parallel):
        return math.inf
    doubt = 4.0 * (parallel != worth_threads)
    if settings["family"] != "turned":
        return doubt + 3 if width <= _NARROW else math.inf
    if settings["panel"] == "shared":
        return doubt + 1
    if frame.problem.expression.sparse_output or not (columns := panel_width(frame, settings)):
        return doubt + 2 * (threads > _FEW_THREADS)
    busy = width / (math.ceil(width / columns / threads) * columns * threads)
    return doubt + 1 - busy + 2 * (busy < _BUSY)
