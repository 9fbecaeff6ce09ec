"""WACO's search: one feature of the pattern, a walk by predicted cost, and a race of the finalists."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter as clock

from waco.model import load_model
from waco.search.economics import COMPILE, RANKING, WORTH_THREADS, Economics
from waco.search.modes import is_other_mode, search_as_named
from waco.search.ranking import Finalists, Forecast, forecast, nearest_operation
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

_SECOND_RACE = 0.3  # The share of the finalists that are picked once the others have been timed.
_MOST_SWELLING = 4  # Times the bytes of CSR. A larger format isn't worth filling.
_VECTOR_WIDTH = 8
_ROOM_FOR_CSR = 5  # Measurements. With fewer, none is spared for a safeguard.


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
    again = partial(search, target=target, measure=measure, model=model, seed=seed, calls=calls)
    if is_other_mode(problem):
        return search_as_named(sparse, problem, target, partial(again, budget=budget))
    economics, bare = Economics(sparse, problem, target, measure, calls), _without_epilogue(problem)
    allowed = economics.allowed(budget)
    if is_turned(problem):
        affordable = allowed > economics.racing + (0 if banked_choices(bare, target) else COMPILE * measure)
        worth_threads = economics.csr_seconds > WORTH_THREADS
        return search_turned(sparse, problem, bare, target, measure, seed, affordable, worth_threads)
    # The bank has only a few kernels that select, and the best sums of a thin product are padded.
    alike = bool(problem.width) and target.has_compiler
    alike = alike if problem.expression.selects else not banked_choices(problem, target)
    if alike and measure and allowed > 2 * COMPILE and banked_choices(bare, target):
        return _with_epilogue(again(sparse, bare, budget=allowed - COMPILE), sparse, problem, target, seed)
    return _Search(economics, allowed).run(model, seed)


class _Search:
    def __init__(self, economics: Economics, allowed: float) -> None:
        sparse, problem, target = economics.sparse, economics.problem, economics.target
        self._economics, self._about, self._allowed = economics, (sparse, problem, target), allowed
        self._phases, self._space = Phases(), Space(sparse, problem, target)
        self._banked = banked_choices(problem, target)
        # Within a tight budget, a whole race of banked kernels is worth more than a few compiled ones.
        self._compiling = economics.compiles and (
            not self._banked or allowed > 2 * COMPILE * economics.measure
        )
        self._building = COMPILE if self._compiling else 0.0
        packing, csr_seconds = economics.packing, economics.csr_seconds
        self._plain = plain_schedule(problem, parallel=target.threads > 1 and csr_seconds > WORTH_THREADS)
        self._batch_seconds = self._building + target.threads * (packing + 10 * csr_seconds)
        # The last round and packing follow.
        self._deadline = clock() + allowed - (packing + 20 * csr_seconds)

    def run(self, path: Path | None, seed: int) -> Tuning:
        economics, phases = self._economics, self._phases
        if self._allowed < RANKING + self._building + 2 * economics.packing:
            return replace(conclude(*self._about, self._plain, phases), hurried=True)
        with phases("feature"):
            model = load_model(nearest_operation(economics.problem), path)
        expected = forecast(model, self._space, economics, self._compiling, phases)
        with phases("walk"):
            finalists = Finalists(self._space, expected, economics)
        finish = partial(conclude, *self._about, phases=phases, model_hash=model.hash if model else None)
        if economics.measure and clock() + self._batch_seconds <= self._deadline:
            objective, finished = self._race_finalists(finalists, expected, seed)
            tuning = finish(objective)
        else:
            tuning = _first_admitted(finish, finalists.cheapest_first()) or finish(self._plain)
            with phases("pack"):
                tuning = replace(tuning, kernel=pooled_unraced(tuning.kernel))
            finished = not economics.measure
        predicted = (
            {one: expected.costs[choice] for one, choice in finalists.choices.items()} if model else {}
        )
        return replace(tuning, hurried=not finished, predicted=predicted)

    def _race_finalists(self, finalists: Finalists, expected: Forecast, seed: int) -> tuple[Objective, bool]:
        """Also says whether there was time for them all. They are fewer than `measure` where it is sure."""
        (sparse, problem, _), measure, space = self._about, self._economics.measure, self._space
        # These calls are most of a tuning's time, and more of them seldom change the winner.
        brief = problem.order == 2 and (problem.width or 0) >= WIDE and not self._compiling
        # Plain CSR has no vectors along the width, so there it would only be the race's slowest call.
        guarded = measure >= _ROOM_FOR_CSR and ((problem.width or 0) < _VECTOR_WIDTH or not self._banked)
        later = 0 if brief and expected.is_at_home else int(_SECOND_RACE * measure)
        with self._phases("walk"):
            chosen = finalists.next(max(1, measure - guarded - later), {})
        pools = redundancies(sparse, problem)
        objective = Objective(*self._about, seed, self._phases, _MOST_SWELLING, pools, brief)
        finished = self._race(objective, [*chosen[:1], *[self._plain] * guarded, *chosen[1:]])
        with self._phases("walk"):
            room = measure - len(objective.results)
            second = finalists.next(room if later or not objective.ranking() else 0, objective.results)
        finished = finished and self._race(
            objective, with_variants(second, room, space, objective, self._usable)
        )
        if not objective.ranking():
            objective.measure([self._plain])
        leaders = [
            one for one in objective.ranking()[: 2 if pools else 1] if original(one) in finalists.choices
        ]
        if finished and leaders and "threads" in expected.doubted and measure >= _ROOM_FOR_CSR:
            variants = _thread_variants(space, finalists.choices[original(leaders[0])])
            variants = [pooled_like(leaders[0], one) for one in variants] if pools else variants
            finished = self._race(objective, list(filter(self._usable, variants)))
        objective.handicaps = finalists.handicaps(objective.results)
        if finished and clock() + self._batch_seconds <= self._deadline:
            objective.run_off()
        return objective, finished

    def _race(self, objective: Objective, schedules: list[Schedule]) -> bool:
        """Measure in order while there is time for another batch. Returns whether all were measured."""
        schedules, expected = list(dict.fromkeys(schedules)), self._batch_seconds
        step = max(1, len(schedules)) if math.isinf(self._deadline) else self._economics.target.threads
        for start in range(0, len(schedules), step):
            began = clock()
            if objective.results and began + expected > self._deadline:
                return False
            objective.measure(schedules[start : start + step])
            expected = max(expected, clock() - began)
        return True

    def _usable(self, schedule: Schedule) -> bool:
        sparse, problem, target = self._about
        return self._compiling or at_hand(schedule, problem, sparse.shape, target)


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


def _thread_variants(space: Space, choice: Choice) -> list[Schedule]:
    """The model can be wrong about these by any factor, so they are timed beyond the finalists."""
    return [
        space.fitted(each) for each in space.neighbours(choice) if "threads" in dict(set(each) - set(choice))
    ]
