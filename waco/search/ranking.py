"""From the model's costs to a few finalists."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from waco.model import CostModel
from waco.model.cost import USUAL_ERROR
from waco.model.sites import find_sites
from waco.search.economics import WORTH_THREADS, Economics
from waco.search.surrogate import Surrogate
from waco.search.walk import walk
from waco_kernels.errors import InputError
from waco_kernels.kernel import banked_choices
from waco_kernels.measure.objective import Measurement
from waco_kernels.notation.problem import Problem
from waco_kernels.packing.redundancy import has_equal_values
from waco_kernels.phases import Phases
from waco_kernels.schedule.value import Schedule
from waco_kernels.space.families.variants import original
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space

_WALKED = 300
_RACE_ERROR, _MOST_SAY = 0.06, 0.5  # In log time, and as a share of a measurement's weight.
_CANDIDATES, _OF_EACH_FAMILY = 5, 4  # The first is for each finalist.
# Which of their values is fastest depends most on the CPU.
_HARDWARE_KNOBS = frozenset({"gather", "masked", "registers", "span", "stream"})


def nearest_operation(problem: Problem) -> str:
    """The named operation that the expression most resembles, whose model serves it."""
    expression = problem.expression
    if problem.order == 3:
        return "mttkrp"
    if not expression.dense_indices:
        return "spmv"
    return "sddmm" if expression.sparse_output else "spmm"


@dataclass(frozen=True)
class Forecast:
    """Log times up to a constant, their typical error, and the knobs that training can't speak for here."""

    costs: Mapping[Choice, float]
    error: float = USUAL_ERROR
    doubted: frozenset[str] = frozenset()

    @property
    def is_at_home(self) -> bool:
        return not self.doubted & _HARDWARE_KNOBS


def forecast(
    model: CostModel | None, space: Space, economics: Economics, compiling: bool, phases: Phases
) -> Forecast:
    """Of the bank. When `compiling`, also of what the walk finds, and of each family's shortlist."""
    sparse, problem, target = economics.sparse, economics.problem, economics.target
    banked = banked_choices(problem, target)
    if model is None:
        return Forecast(dict.fromkeys(reversed(space.shortlist()) if compiling else banked, 0.0))
    with phases("feature"):
        named = model.read(sparse, problem, target, has_equal_values(sparse, problem))
        feature = model.described(find_sites(sparse, model.architecture), named)
    with phases("walk"):
        costs = scored(model, feature, banked) if banked else {}
        if compiling:
            costs |= scored(model, feature, space.shortlist())
            costs |= {choice: model.cost_scale * cost for choice, cost in walk(model, feature, _WALKED)}
    error, doubted = model.error * (1 + min(1, model.strangeness(named))), frozenset[str]()
    if target.threads > model.trained_threads[1] or economics.csr_seconds < 5 * WORTH_THREADS:
        doubted |= {"threads"}
    if not model.knows(target.cpu) or problem.name != model.operation:
        error, doubted = max(error, USUAL_ERROR), doubted | _HARDWARE_KNOBS
    return Forecast(costs, error, doubted)


def scored(model: CostModel, feature: np.ndarray, choices: Sequence[Choice]) -> dict[Choice, float]:
    """Their log times, up to a constant. One that the model can't score counts as the dearest."""
    scores = model.score(feature, choices)
    scores[np.isnan(scores)] = np.nanmax(scores, initial=-np.inf) if np.isfinite(scores).any() else 0
    return dict(zip(choices, (model.cost_scale * scores).tolist(), strict=True))


def promising(costs: Mapping[Choice, float], count: int) -> dict[Choice, float]:
    """The `count` cheapest, and the cheapest few of each family."""
    kept, taken = {}, Counter[tuple[str, str]]()
    for rank, choice in enumerate(sorted(costs, key=costs.__getitem__)):
        if rank < count or taken[choice[0]] < _OF_EACH_FAMILY:
            kept[choice] = costs[choice]
            taken[choice[0]] += 1
    return kept


class Finalists:
    """Hands out distinct schedules, a few at a time, each lot in the light of what was measured before."""

    def __init__(self, space: Space, expected: Forecast, economics: Economics) -> None:
        costs = promising(expected.costs, max(1, _CANDIDATES * economics.measure))
        self._surrogate = Surrogate(costs, expected.doubted, expected.error, economics.prices(space, costs))
        self._space, self._expected = space, expected
        self.choices: dict[Schedule, Choice] = {}

    def next(self, count: int, results: Mapping[Schedule, Measurement]) -> list[Schedule]:
        """Fewer than `count` where no other is expected to repay its measurement.

        Admitting a padded format means packing it, so that is left to whoever packs it anyway. Only the
        paper's family can be hopelessly slow within the cap on bytes.
        """
        seconds = {choice: results[one].seconds for one, choice in self.choices.items() if one in results}
        taken: list[Choice] = []
        fresh: list[Schedule] = []
        for choice in self._surrogate.proposals(seconds, taken) if count > 0 else ():
            # The model may be another expression's, whose knobs differ.
            with suppress(InputError):
                schedule = self._space.fitted(choice)
                known = schedule in self.choices or schedule in results
                allows = self._space.admits if choice[0] == ("family", "paper") else self._space.is_legal
                if not known and allows(schedule):
                    self.choices[schedule] = choice
                    taken.append(choice)
                    fresh.append(schedule)
            if len(fresh) == count:
                break
        return fresh

    def handicaps(self, schedules: Iterable[Schedule]) -> dict[Schedule, float]:
        """A short race errs too, so the model has a say between close times, the more the surer it is."""
        costs = {one: self._expected.costs[choice] for one, choice in self.choices.items()}
        least, most = min(costs.values(), default=0), max(costs.values(), default=0)
        say = min(_MOST_SAY, (_RACE_ERROR / self._expected.error) ** 2)
        return {one: math.exp(say * min(1, costs.get(original(one), most) - least)) for one in schedules}

    def cheapest_first(self) -> Iterator[Schedule]:
        while fresh := self.next(1, {}):
            yield fresh[0]
