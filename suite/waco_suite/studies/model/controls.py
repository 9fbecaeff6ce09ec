"""Searches with no cost model, which the quality study sets against it at equal numbers of measurements."""

import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from waco_baselines.tuners import bayes
from waco_baselines.tuners.best_format.method import ranked_formats
from waco_baselines.tuners.search.knobs import Knobs
from waco_baselines.tuners.search.trials import Trials
from waco_kernels.errors import InputError
from waco_kernels.kernel import bank_compiler, banked_choices
from waco_kernels.measure.objective import Objective
from waco_kernels.notation.problem import Problem
from waco_kernels.runtime.target import Target
from waco_kernels.space.families.plain import plain_schedule
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse
from waco_suite.collect.completion import log_slowdowns, often_measured
from waco_suite.store.samples import Samples

UNIFORM, SAMPLER, BAYES = "uniform random", "sampler's random", "Bayesian"
FIXED_LIST, BEST_FORMAT = "fixed list", "best-format"
CONTROLS = (UNIFORM, SAMPLER, BAYES, FIXED_LIST, BEST_FORMAT)
_POOL = 2  # Draws for each measurement of the largest budget. All patterns share them, to compile fewer.

Picks = dict[str, str]  # From "ARM at BUDGET" to a schedule.


def fixed_list(samples: Samples, problem: Problem, target: Target, count: int) -> list[Choice]:
    """Each next choice is the one that lowers the train split's mean best time most."""
    here = (problem.label, problem.dtype.name, target.threads, target.unit.bytes, "seeded", False)
    cases = [
        times
        for (origin, one), trials in samples.trials.items()
        if (one.op, one.dtype, one.threads, one.vector_bytes, one.values, one.result_unread) == here
        and origin.split not in ("test", "validation")
        and (times := {choice: trial.seconds for choice, trial in trials.items() if trial.seconds})
    ]
    if not (choices := often_measured(cases)):
        raise InputError(f"the samples hold too few of {problem.label} on this target to choose a fixed list")
    logs, best, chosen = log_slowdowns(cases, choices), np.full((len(cases), 1), np.inf), list[int]()
    for _ in range(min(count, len(choices))):
        means = np.minimum(best, logs).mean(axis=0)
        means[chosen] = np.inf
        chosen.append(int(means.argmin()))
        best = np.minimum(best, logs[:, chosen[-1:]])
    return [choices[number] for number in chosen]


class Controls:
    def __init__(
        self, sparse: Sparse, problem: Problem, target: Target, seed: int, budgets: Sequence[int]
    ) -> None:
        self._about, self._seed, self._budgets = (sparse, problem, target), seed, sorted(budgets)
        self._space, self._own_seed = Space(sparse, problem, target), f"{seed} {sparse.pattern_hash}"

    def searches(self) -> Picks:
        """Those that learn nothing from samples."""
        size, generator, knobs = _POOL * self._budgets[-1], random.Random(self._seed), Knobs(self._space)
        sampled = list(islice(self._space.draws(self._seed), size))
        pools = {UNIFORM: [knobs.draw(generator, uniform=True) for _ in range(size)], SAMPLER: sampled}
        picks: Picks = {}
        for arm, pool in pools.items():
            picks |= self.in_order(arm, random.Random(f"{arm} {self._own_seed}").sample(pool, size))
        for budget in self._budgets:
            objective = Objective(*self._about, self._seed)
            trials = Trials(
                self._space, objective.measure, budget, random.Random(self._own_seed).getrandbits(32)
            )
            trials.knobs = _Pooled(
                self._space, [*sampled, *banked_choices(*self._about[1:])], self._is_banked
            )
            bayes.search(trials)
            picks[f"{BAYES} at {budget}"] = self._winner(objective)
        return picks

    def best_format(self) -> Picks:
        return self.in_order(BEST_FORMAT, ranked_formats(*self._about))

    def in_order(self, arm: str, choices: Iterable[Choice]) -> Picks:
        """Each budget's winner among the first so many that the pattern admits."""
        objective, waiting, picks = Objective(*self._about, self._seed), iter(choices), {}
        trials = Trials(self._space, objective.measure, self._budgets[-1], self._seed)
        for budget in self._budgets:
            trials.measure(trials.claim(waiting, budget - len(trials.seconds)))
            picks[f"{arm} at {budget}"] = self._winner(objective)
        return picks

    def _winner(self, objective: Objective) -> str:
        objective.run_off()  # As the tuner does.
        return str(objective.winner() or plain_schedule(self._about[1]))

    def _is_banked(self, choice: Choice) -> bool:
        sparse, problem, target = self._about
        with suppress(InputError):
            return bank_compiler(self._space.build(choice), problem, sparse.shape, target) is not None
        return False


class _Pooled(Knobs):
    """Proposes only what needs no new compiling: a pool, and banked neighbours."""

    def __init__(self, space: Space, pool: Sequence[Choice], is_banked: Callable[[Choice], bool]) -> None:
        super().__init__(space)
        self._pool, self._usable = pool, partial(filter, is_banked)

    def draw(self, generator: random.Random, *, uniform: bool = False) -> Choice:
        return generator.choice(self._pool)

    def neighbours(self, choice: Choice) -> list[Choice]:
        return list(self._usable(super().neighbours(choice)))
