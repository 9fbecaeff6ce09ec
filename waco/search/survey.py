"""The best that the space offers, found by measuring many schedules and asking no model."""

import random
from collections.abc import Iterable

from waco.search.tuning import Tuning, conclude
from waco.search.variants import challenger, every_variant, is_shared, pooled_like
from waco_kernels.measure.objective import Objective
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.redundancy import redundancies
from waco_kernels.phases import Phases
from waco_kernels.runtime.target import Target
from waco_kernels.schedule.value import MIRRORED, Schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse

_ROUND, _LEADERS = 6, 3


def survey(sparse: Sparse, problem: Problem, target: Target, *, trials: int, seed: int = 0) -> Tuning:
    """Measure the shortlist and a sample for half of the trials, then the neighbours of the fastest.

    The leaders' variants count among the trials, and what follows a leader stores its values as that does.
    """
    phases, space, generator = Phases(), Space(sparse, problem, target), random.Random(seed)
    objective = Objective(sparse, problem, target, seed, phases, pools=redundancies(sparse, problem))
    challenged = MIRRORED in objective.pools and objective.is_sampled and trials > 1
    trials -= challenged
    tried: dict[Schedule, Choice] = {}

    def measure(candidates: Iterable[tuple[Schedule, Choice]], most: int) -> int:
        fresh: dict[Schedule, Choice] = {}
        for schedule, choice in candidates:
            if len(fresh) < min(most, trials - len(tried)) and schedule not in tried:
                fresh[schedule] = choice
        tried.update(fresh)
        objective.measure(fresh)
        return len(fresh)

    def built(choices: list[Choice], like: list[Schedule]) -> list[tuple[Schedule, Choice]]:
        found = [(space.build(choice), choice) for choice in choices]
        return [(pooled_like(like[0], one), choice) for one, choice in found] if like else found

    def laid_out() -> list[Schedule]:
        """The leaders that follow from a choice."""
        return [one for one in objective.ranking() if not is_shared(one)][:_LEADERS]

    def variants() -> list[tuple[Schedule, Choice]]:
        leaders = [*objective.ranking()[:1], *laid_out()]
        return [(twin, tried[one]) for one in leaders for twin in every_variant(one, space, objective)]

    measure(built(space.shortlist(), []), trials)
    measure(variants(), trials)
    with phases("walk"):
        sampled = space.choices(max(0, trials // 2 - len(tried)), seed)
    measure(built(sampled, laid_out()), trials)
    while len(tried) < trials:
        nearby, leaders = variants(), laid_out()
        for leader in leaders:
            # A step in the paper's family can multiply the work, so those are only sampled.
            if (choice := tried[leader])[0] != ("family", "paper"):
                neighbours = space.neighbours(choice)
                nearby += built(generator.sample(neighbours, len(neighbours)), [leader])
        if not measure(nearby, _ROUND) and not measure(built(space.choices(trials, seed), leaders), _ROUND):
            break
    if challenged:
        objective.challenger = challenger(space, objective)
    return conclude(sparse, problem, target, objective, phases)
