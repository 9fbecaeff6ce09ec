"""WACO's search: one feature of the pattern, a walk by predicted cost, and a race of the finalists."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter as clock

from waco.model import CostModel, load_model
from waco.search.modes import is_other_mode, search_as_named
from waco.search.ranking import Finalists, nearest_operation, predicted, promising, scored
from waco.search.tuning import Tuning, conclude
from waco.search.turned import search_turned
from waco.search.variants import pooled_like, pooled_unraced, with_variants
from waco_kernels.errors import InputError
from waco_kernels.kernel import at_hand, banked_choices
from waco_kernels.measure.objective import Objective
from waco_kernels.measure.sampling import WIDE
from waco_kernels.notation.problem import Problem
from waco_kernels.notation.tree import Total, accesses
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.families.turned import is_turned
from waco_kernels.space.families.variants import original
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

# Rough costs in seconds. They plan the search, and choose no schedule but between one thread and several.
_COMPILE = 0.25
_RANKING = 3e-3
_PACK_NONZERO = 5e-9
_CSR_NONZERO, _CSR_BYTE = 1e-9, 4e-11
_WORTH_THREADS = 1e-5
_EXPECTED_SAVING = 0.5  # Of CSR's time.
_BANK_REGRET = 0.03  # The share of a call's time that a kernel from outside the bank is expected to save.
_USUAL_CALLS = 1000
_WORTH_BUNDLES = 10_000  # Calls. Finding SpMV's bundles takes 60 ns a nonzero, and saves a tenth of each.
_RACED_CALLS = 3  # What timing a finalist takes, in calls of plain CSR on one thread.
_SECOND_RACE = 0.3  # The share of the finalists that are picked once the others have been timed.
_MOST_SWELLING = 4  # Times the bytes of CSR. A larger format isn't worth filling.
_VECTOR_WIDTH = 8
_CANDIDATES = 5  # For each finalist.
# Which of their values is fastest depends most on the CPU.
_HARDWARE_KNOBS = frozenset({"gather", "masked", "registers", "span", "stream"})


def compiles(sparse: Sparse, problem: Problem, target: Target, measure: int, calls: int | None) -> bool:
    """Whether the search looks beyond the bank: where that has too little, or compiling should pay."""
    if len(banked := banked_choices(problem, target)) < max(1, measure):
        return not banked or target.has_compiler
    call_seconds = (1 - _EXPECTED_SAVING) * _csr_seconds(sparse, problem) / target.threads
    saving = _BANK_REGRET * call_seconds * (_USUAL_CALLS if calls is None else calls)
    return measure > 0 and saving > _COMPILE * math.ceil(measure / target.threads) and target.has_compiler


def tries_bundles(problem: Problem, calls: int | None) -> bool:
    return bool(problem.width) or (_USUAL_CALLS if calls is None else calls) >= _WORTH_BUNDLES


def search(
    sparse: Sparse,
    problem: Problem,
    target: Target,
    *,
    measure: int = 10,
    model: Path | None = None,
    seed: int = 0,
    budget: float | None = None,
    calls: int | None = None,
) -> Tuning:
    """With `measure=0` the model alone decides. Plain CSR is built however small the budget."""
    if is_other_mode(problem):
        again = partial(
            search, target=target, measure=measure, model=model, seed=seed, budget=budget, calls=calls
        )
        return search_as_named(sparse, problem, target, again)
    phases, space = Phases(), Space(sparse, problem, target)
    csr_seconds, banked = _csr_seconds(sparse, problem), banked_choices(problem, target)
    if not tries_bundles(problem, calls):
        banked = [choice for choice in banked if choice[0] != ("family", "bundles")]
    allowed = math.inf if budget is None else budget
    if calls is not None:
        allowed = min(allowed, _EXPECTED_SAVING * calls * csr_seconds / target.threads)
    deadline = clock() + allowed
    bare = _without_epilogue(problem)
    if is_turned(problem):
        race_seconds = _RANKING + measure * (_PACK_NONZERO * sparse.nnz + _RACED_CALLS * csr_seconds)
        affordable = allowed > race_seconds + (0 if banked_choices(bare, target) else _COMPILE * measure)
        worth_threads = csr_seconds > _WORTH_THREADS
        return search_turned(sparse, problem, bare, target, measure, seed, affordable, worth_threads)
    # The bank has only a few kernels that select, and the best sums of a thin product are padded.
    alike = bool(problem.width) and target.has_compiler if problem.expression.selects else not banked
    if alike and measure and allowed > 2 * _COMPILE and banked_choices(bare, target):
        found = search(
            sparse,
            bare,
            target,
            budget=allowed - _COMPILE,
            measure=measure,
            model=model,
            seed=seed,
            calls=calls,
        )
        return _with_epilogue(found, sparse, problem, target, seed)
    compiling = compiles(sparse, problem, target, measure, calls)
    # Within a tight budget, a whole race of banked kernels is worth more than a few compiled ones.
    compiling &= not banked or allowed > 2 * _COMPILE * measure
    packing, building = _PACK_NONZERO * sparse.nnz, _COMPILE if compiling else 0.0
    plain = plain_schedule(problem, parallel=target.threads > 1 and csr_seconds > _WORTH_THREADS)
    if allowed < _RANKING + building + 2 * packing:
        return replace(conclude(sparse, problem, target, plain, phases), hurried=True)

    with phases("feature"):
        cost_model = load_model(nearest_operation(problem), model)
        feature = cost_model.feature(sparse, problem, target) if cost_model else None
    with phases("walk"):
        if cost_model is None or feature is None:
            costs = dict.fromkeys(reversed(space.shortlist()) if compiling else banked, 0.0)
        else:
            costs = scored(cost_model, feature, banked) if banked else {}
            costs |= predicted(cost_model, feature, space) if compiling else {}
        batch_seconds = building + target.threads * (packing + 10 * csr_seconds)
        reserve = packing + 20 * csr_seconds  # For the last round, and packing the winner.
        racing = measure > 0 and clock() + batch_seconds + reserve <= deadline
        doubted = _untrained_knobs(cost_model, target, csr_seconds) if cost_model else set()
        finalists = Finalists(space, promising(costs, max(1, _CANDIDATES * measure)), doubted)
        # These calls are most of a tuning's time, and more of them seldom change the winner.
        brief = problem.order == 2 and (problem.width or 0) >= WIDE and not compiling
        later = 0 if brief and not doubted & _HARDWARE_KNOBS else int(_SECOND_RACE * measure)
        # Plain CSR has no vectors along the width, so there it would only be the race's slowest call.
        safeguard = [plain] if (problem.width or 0) < _VECTOR_WIDTH or not banked else []
        chosen = finalists.next(max(1, measure - len(safeguard) - later), {}) if racing else []
    finish = partial(
        conclude, sparse, problem, target, phases=phases, model_hash=cost_model.hash if cost_model else None
    )

    def usable(schedule: Schedule) -> bool:
        return compiling or at_hand(schedule, problem, sparse.shape, target)

    finished = not measure
    if racing:
        pools = redundancies(sparse, problem)
        objective = Objective(sparse, problem, target, seed, phases, _MOST_SWELLING, pools, brief)
        race = partial(_race, objective, target.threads, deadline - reserve, batch_seconds)
        finished = race(first := list(dict.fromkeys([*chosen[:1], *safeguard, *chosen])))
        with phases("walk"):
            second = finalists.next(measure - len(first), objective.results)
        finished = finished and race(with_variants(second, space, objective, usable))
        if not objective.ranking():
            objective.measure([plain])
        leaders = [
            one for one in objective.ranking()[: 2 if pools else 1] if original(one) in finalists.choices
        ]
        if finished and leaders and "threads" in doubted:
            variants = _thread_variants(space, finalists.choices[original(leaders[0])])
            variants = [pooled_like(leaders[0], one) for one in variants] if pools else variants
            finished = race(list(filter(usable, variants)))
        tuning = finish(objective)
    else:
        tuning = _first_admitted(finish, finalists.cheapest_first()) or finish(plain)
        with phases("pack"):
            tuning = replace(tuning, kernel=pooled_unraced(tuning.kernel))
    return replace(
        tuning,
        hurried=not finished,
        predicted={one: costs[choice] for one, choice in finalists.choices.items()} if cost_model else {},
    )


def _without_epilogue(problem: Problem) -> Problem:
    expression = problem.expression
    read = dict.fromkeys(access.name for factor in expression.factors for access in accesses(factor))
    bare = replace(expression, epilogue=Total(), operands=tuple(read), reduction="sum")
    return replace(problem, expression=bare) if bare.dense_indices == expression.dense_indices else problem


def _with_epilogue(bare: Tuning, sparse: Sparse, problem: Problem, target: Target, seed: int) -> Tuning:
    """An epilogue or another reduction costs alike under most schedules, so only the winner gets it.

    A maximum or a minimum allows no padding, and takes the fastest schedule that has none.
    """
    phases, space = Phases(), Space(sparse, problem, target)
    timed = {one.schedule: one.seconds for one in bare.measurements if one.seconds}
    ranked = [bare.schedule, *sorted(timed, key=timed.__getitem__)]
    phases.seconds = bare.phases
    objective = Objective(sparse, problem, target, seed, phases)
    if objective.measure([next(filter(space.is_legal, ranked), bare.schedule)])[0].failure:
        objective.measure([plain_schedule(problem)])
    return replace(bare, kernel=objective.winning_kernel(), already_compiled=objective.already_compiled)


def _first_admitted(finish: Callable[[Schedule], Tuning], schedules: Iterable[Schedule]) -> Tuning | None:
    """The matrix may not admit a padded format."""
    for schedule in schedules:
        with suppress(InputError):
            return finish(schedule)
    return None


def _csr_seconds(sparse: Sparse, problem: Problem) -> float:
    """About one thread's time for a call in plain CSR."""
    dense_bytes = (problem.width or 0) ** len(problem.expression.dense_indices) * problem.dtype.itemsize
    return (sparse.nnz + sparse.shape[0]) * (_CSR_NONZERO + _CSR_BYTE * dense_bytes)


def _race(
    objective: Objective, threads: int, deadline: float, expected: float, schedules: list[Schedule]
) -> bool:
    """Measure in order while there is time for another batch. Returns whether all were measured."""
    step = max(1, len(schedules)) if math.isinf(deadline) else threads
    for start in range(0, len(schedules), step):
        began = clock()
        if objective.results and began + expected > deadline:
            return False
        objective.measure(schedules[start : start + step])
        expected = max(expected, clock() - began)
    return True


def _untrained_knobs(model: CostModel, target: Target, csr_seconds: float) -> set[str]:
    """Those that the model's training can't speak for here."""
    knobs: set[str] = set()
    if target.threads > model.trained_threads[1] or csr_seconds < 5 * _WORTH_THREADS:
        knobs.add("threads")
    if not model.knows(target.cpu):
        knobs |= _HARDWARE_KNOBS
    return knobs


def _thread_variants(space: Space, choice: Choice) -> list[Schedule]:
    """The model can be wrong about these by any factor, so they are timed beyond the finalists."""
    return [
        space.fitted(each) for each in space.neighbours(choice) if "threads" in dict(set(each) - set(choice))
    ]
