"""The worker's side of collecting: measure the schedules of one pattern."""

import math
import statistics
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from waco_kernels.errors import InputError
from waco_kernels.kernel import bank_compiler, banked_choices
from waco_kernels.measure.labels import Labeller
from waco_kernels.measure.operands import valued
from waco_kernels.schedule.value import REPEATED, Schedule
from waco_kernels.space.artifact import ArtifactSpace
from waco_kernels.space.families.variants import pooled
from waco_kernels.space.knobs import Choice
from waco_kernels.space.space import Space
from waco_kernels.tensor.sparse import Sparse
from waco_suite.collect.contexts import Context
from waco_suite.collect.plan import Banked, Planner
from waco_suite.workers.supervisor import Channel

# Times compare best within a batch, and a crash loses one.
_BATCH = 256
_FAVOURITES = 5
_YARDSTICKS = 5


@dataclass(frozen=True)
class Batch:
    """Sent twice: without `results` before it is measured, so that a crash can be blamed, and then with."""

    context: Context
    reasons: Mapping[Choice, str]
    schedules: Mapping[Choice, str]
    bank_compilers: Mapping[Choice, str | None]
    # Seconds and failure, for the schedules that the pattern admits.
    results: Mapping[Choice, tuple[float | None, str | None]] | None = None


@dataclass(frozen=True)
class CollectJob:
    pattern: Sparse
    # For each context, what is already measured.
    known: Mapping[Context, Mapping[Choice, float | None]]
    count: int
    seed: int
    model: Path | None = None
    family: str | None = None
    pools: int | None = None
    explore: float = 0.0
    singly: bool = False

    def __call__(self, channel: Channel) -> None:
        for context, known in self.known.items():
            channel.begin(str(context))
            self._collect(context, dict(known), channel)

    def _collect(self, context: Context, seconds: dict[Choice, float | None], channel: Channel) -> None:
        problem, target = context.problem, context.target
        space = (ArtifactSpace if self.family == "paper" else Space)(self.pattern, problem, target)
        if self.family not in (None, *(families := space.knobs[0].values)):
            raise InputError(f"{context.op} has no family {self.family!r}; it has {', '.join(families)}")
        pattern = valued(self.pattern, "ones", problem.dtype, 0) if context.values == "ones" else self.pattern
        pools = (REPEATED,) if context.values == "ones" else ()
        labeller = Labeller(pattern, problem, target, self.seed, pools)
        built_by = cache(partial(bank_compiler, problem=problem, shape=pattern.shape, target=target))
        listed = banked_choices(problem, target)
        banked = Banked(lambda one: built_by(one) is not None, listed, self.explore if listed else 1.0)

        def build(choice: Choice) -> Schedule:
            """Equal values are pooled wherever the tuner can do that."""
            schedule = space.build(choice)
            return twin if pools and banked.holds(twin := pooled(schedule, REPEATED)) else schedule

        drift = _drift(labeller, build, seconds, banked.holds, target.has_compiler)
        # Patterns draw different choices, or the model would see one small corner of the space.
        # Those of one pool draw the same, which are then compiled once.
        pool = int(self.pattern.pattern_hash[:15], 16) % (self.pools or 1 << 60)
        predicted = self._predict(space, context, pattern, banked)
        rounds = Planner(space, seconds, self.count, self.seed << 60 | pool, predicted, self.family, banked)
        size = 1 if self.singly else _BATCH
        for reasons in rounds:
            choices = list(reasons)
            for start in range(0, len(choices), size):
                schedules = {choice: build(choice) for choice in choices[start : start + size]}
                texts = {choice: str(schedule) for choice, schedule in schedules.items()}
                batch = Batch(context, reasons, texts, {one: built_by(schedules[one]) for one in schedules})
                channel.begin(str(context))
                channel.send(batch)
                measured = zip(schedules, labeller.measure(list(schedules.values())), strict=True)
                results = {
                    choice: (one.seconds and drift * one.seconds, one.failure)
                    for choice, one in measured
                    if one.seconds or space.admits(space.build(choice))
                }
                seconds.update((choice, time) for choice, (time, _) in results.items())
                channel.send(replace(batch, results=results))

    def _predict(self, space: Space, context: Context, pattern: Sparse, banked: Banked) -> list[Choice]:
        """The model's favourites, cheapest first. Beyond the bank are its graph and their neighbours."""
        if self.model is None:
            return []
        from waco.model import load_model
        from waco.search.walk import walk

        if (model := load_model(str(context.problem.name), self.model, paper=self.family == "paper")) is None:
            return []
        feature = model.feature(pattern, context.problem, context.target, context.values == "ones")
        costs = dict(zip(banked.listed, model.score(feature, banked.listed).tolist(), strict=True))
        if banked.explore:
            walked, nearby = dict(walk(model, feature, 2 * self.count)), []
            for favourite in list(walked)[:_FAVOURITES]:
                # A model of another width or an older space may name a choice that this one lacks.
                with suppress(InputError):
                    nearby += space.neighbours(favourite)
            costs |= walked | dict(zip(nearby, model.score(feature, nearby).tolist(), strict=True))
        scored = [choice for choice, cost in costs.items() if not math.isnan(cost)]
        return sorted(scored, key=costs.__getitem__)


def _drift(
    labeller: Labeller,
    build: Callable[[Choice], Schedule],
    seconds: Mapping[Choice, float | None],
    is_banked: Callable[[Schedule], bool],
    has_compiler: bool,
) -> float:
    """What brings new times to the scale of stored ones, a few of which run again for that.

    Those are simply the first, banked ones before others. Any that were picked for their speed would owe
    some of it to luck.
    """
    stored: dict[Schedule, float] = {}
    for choice, time in seconds.items():
        if time:
            with suppress(InputError):
                stored[build(choice)] = time
    usable = [one for one in stored if has_compiler or is_banked(one)]
    again = labeller.measure(sorted(usable, key=is_banked, reverse=True)[:_YARDSTICKS]) if usable else []
    return statistics.median([stored[one.schedule] / one.seconds for one in again if one.seconds] or [1])
